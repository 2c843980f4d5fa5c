package store

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
)

func TestSoakKilledWriters(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const writerCount = 4
	kills := 32
	if os.Getenv("RUFLO_SOAK") != "" {
		kills = 1000
	}
	s, random := newStore(t), rand.New(rand.NewPCG(1, 2))
	for round := range kills / writerCount {
		var writers [writerCount]writer
		for i := range writers {
			writers[i] = startWriter(t, s.Workspace(), fmt.Sprint(round, "-", i))
		}
		for i, w := range writers {
			acknowledged := w.readAcknowledged(t, random.IntN(8))
			time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond)
			check(t, w.Process.Kill())
			acknowledged = max(acknowledged, w.readAcknowledged(t, math.MaxInt))
			_ = w.Wait()
			if acknowledged > 0 {
				checkInterrupted(t, s, fmt.Sprint(round, "-", i), acknowledged)
			}
		}
	}
}

func checkInterrupted(t *testing.T, s *Store, id string, acknowledged int) {
	t.Helper()
	stored := readEvents(t, s, id)
	if len(stored) < acknowledged {
		t.Fatalf("run %s: %d events were acknowledged, but %d are stored", id, acknowledged, len(stored))
	}
	for i, event := range stored {
		assertEqual(t, "event", event.Step, newNumberedEvent(i).Step)
	}
	assertEqual(t, "status", must(s.Runs.Summary(id))(t).Status, engine.Interrupted)
}

func TestSuspendedWriterReleasesLease(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	s := newStore(t)
	w := startWriter(t, s.Workspace(), "busy", "STORE_TEST_STEADY=1")
	for range 3 {
		w.readAcknowledged(t, 20)
		assertEqual(t, "status during writes", must(s.Runs.Summary("busy"))(t).Status, engine.Running)
		check(t, s.Close())
		w.readAcknowledged(t, 20)
		check(t, w.Process.Signal(syscall.SIGTSTP))
		var status syscall.WaitStatus
		must(syscall.Wait4(w.Process.Pid, &status, syscall.WUNTRACED, nil))(t)
		if host.IsLocked(s.path("locks", "lease")) || host.IsLocked(s.path("locks", "queue")) {
			t.Fatal("the suspended process holds a lock")
		}
		assertEqual(t, "status while suspended", must(s.Runs.Summary("busy"))(t).Status, engine.Running)
		check(t, w.Process.Signal(syscall.SIGCONT))
	}
}

func TestLockProbeDoesNotFailClaim(t *testing.T) {
	s := newStore(t)
	check(t, s.Create())
	var finished atomic.Bool
	var prober sync.WaitGroup
	defer prober.Wait()
	defer finished.Store(true)
	prober.Go(func() {
		for !finished.Load() {
			s.Locks.IsAlive("run")
		}
	})
	for range 300 {
		claim := must(s.Locks.Claim("run"))(t)
		if _, err := s.Locks.Claim("run"); !errors.Is(err, ErrAlive) {
			t.Fatalf("a second claim returned %v", err)
		}
		claim.Release()
	}
}

func TestConcurrentAdmissionAdmitsOneRun(t *testing.T) {
	dir := newStore(t).Workspace()
	// Two stores are two leases, as in two processes.
	stores := []*Store{openStore(t, dir), openStore(t, dir)}
	var all sync.WaitGroup
	for i := range 12 {
		claim := must(stores[i%2].Locks.Claim(strconv.Itoa(i)))(t)
		defer claim.Release()
		all.Go(func() {
			run := engine.RunInfo{ID: strconv.Itoa(i), Flow: "f"}
			if _, _, err := claim.Admit(Admission{Run: run, Overlap: engine.OverlapSkip}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	assertEqual(t, "running", len(must(stores[0].Runs.List(backend.Filter{Status: engine.Running}))(t)), 1)
	assertEqual(t, "skipped", len(must(stores[0].Runs.List(backend.Filter{Status: engine.Skipped}))(t)), 11)
}

func TestQueueIsFIFO(t *testing.T) {
	s := newStore(t)
	request := func(id string) Admission {
		return Admission{Run: engine.RunInfo{ID: id, Flow: "f"}, Overlap: engine.OverlapQueue}
	}
	tryAdmit := func(claim *Claim) string {
		summary, blockingRun, err := claim.Admit(request(claim.id))
		check(t, err)
		return string(summary.Status) + " " + blockingRun.ID
	}
	first, summary := admitRun(t, s, request("first"))
	second, _ := admitRun(t, s, request("second"))
	third, _ := admitRun(t, s, request("third"))
	defer third.Release()

	summary.Status, summary.Parked = engine.Waiting, true
	check(t, first.Commit(Commit{Summary: &summary}))
	first.Release()
	assertEqual(t, "second run, first is parked", tryAdmit(second), "queued first")
	first = must(s.Locks.Claim("first"))(t)
	assertEqual(t, "resumed parked run", tryAdmit(first), "running ")
	first.Release()
	assertEqual(t, "third run, second is queued", tryAdmit(third), "queued second")
	assertEqual(t, "after an interrupted run", tryAdmit(second), "running ")
	second.Release()
	assertEqual(t, "third run, queue is empty", tryAdmit(third), "running ")
}
