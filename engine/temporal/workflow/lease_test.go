package workflow

import (
	"fmt"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

const seedCount, stepCount = 40, 20

// startRandomRun starts a random graph, and schedules continue-as-new at random times.
func startRandomRun(s *simulation, onceStep string) {
	plan := &engine.Plan{Revision: engine.CurrentRevision, Run: engine.RunInfo{ID: "run"}, Settings: engine.Settings{Parallel: stepCount}}
	for i := range stepCount {
		step := &engine.Step{Name: fmt.Sprint("step", i), Template: &engine.Template{Action: "shell", Kind: engine.KindWork}}
		if step.Once = step.Name == onceStep; i > 0 && s.random.IntN(3) > 0 {
			step.Needs = []string{fmt.Sprint("step", s.random.IntN(i))}
		}
		plan.Steps, s.needs[step.Name] = append(plan.Steps, step), step.Needs
	}
	s.applyEvent(engine.Event{Kind: engine.RunStarted, Plan: plan})
	for range 3 {
		s.scheduleCall(s.pickDuration(time.Minute), func() { s.dispatcher.startDraining() })
	}
}

func schedulePartition(s *simulation, w *fakeWorker, maxDuration time.Duration) {
	s.scheduleCall(s.pickDuration(30*time.Second), func() { w.partitionEnd = s.now.Add(s.pickDuration(maxDuration)) })
}

// runSeeds calls scenario with one simulation for each seed, and returns them.
func runSeeds(t *testing.T, scenario func(*testing.T, *simulation)) (simulations []*simulation) {
	for seed := range uint64(seedCount) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			s := newSimulation(t, seed)
			scenario(t, s)
			if leases := s.dispatcher.leases; len(leases.byToken)+len(leases.byStep)+len(leases.suspects) > 0 {
				t.Errorf("the run has ended with leases for %v", sortKeys(leases.byStep))
			}
			simulations = append(simulations, s)
		})
	}
	return simulations
}

func requireCoverage(t *testing.T, simulations []*simulation, name string, getCount func(*simulation) int) {
	total := 0
	for _, s := range simulations {
		total += getCount(s)
	}
	if t.Logf("%d %s", total, name); total == 0 && len(simulations) == seedCount {
		t.Errorf("expected some seeds to have %s", name)
	}
}

func TestShortPartitionsRepeatNoStep(t *testing.T) {
	simulations := runSeeds(t, func(t *testing.T, s *simulation) {
		startRandomRun(s, "")
		for _, w := range s.workers {
			schedulePartition(s, w, 5*time.Second)
		}
		s.runToEnd()
		if status := s.state.Summary().Status; status != engine.Success {
			t.Errorf("the run's status is %s, expected success", status)
		}
		for step := range s.needs {
			if s.startCounts[step] != 1 || s.successCounts[step] != 1 {
				t.Errorf("%s started %d times and succeeded %d times, expected 1", step, s.startCounts[step], s.successCounts[step])
			}
		}
	})
	requireCoverage(t, simulations, "reclaims", func(s *simulation) int { return s.reclaimCount })
	requireCoverage(t, simulations, "continuations", func(s *simulation) int { return s.continuationCount })
}

func TestCrashesRepeatOnlyLostTasks(t *testing.T) {
	const onceStep = "step7"
	simulations := runSeeds(t, func(t *testing.T, s *simulation) {
		startRandomRun(s, onceStep)
		schedulePartition(s, s.workers[0], time.Minute)
		s.scheduleCall(s.pickDuration(30*time.Second), func() { s.workers[1].crashed = true; s.addWorker() })
		s.runToEnd()
		repeatCount, summary := 0, s.state.Summary()
		for _, step := range s.state.Report().Steps {
			name := step.Step.Name
			repeatCount += max(s.startCounts[name]-1, 0)
			if step.Status == engine.Success && s.successCounts[name] == 0 {
				t.Errorf("%s has the status success, but no worker completed it", name)
			}
			if name == onceStep && (s.startCounts[name] > 1 || step.Status == engine.Success && summary.Status != engine.Success) {
				t.Errorf("the once step started %d times and has the status %s; the run's error is %q", s.startCounts[name], step.Status, summary.Error)
			}
		}
		if repeatCount > s.lostCount {
			t.Errorf("%d steps were repeated, but only %d tasks were lost", repeatCount, s.lostCount)
		}
	})
	requireCoverage(t, simulations, "lost tasks", func(s *simulation) int { return s.lostCount })
	requireCoverage(t, simulations, "dropped tasks", func(s *simulation) int { return s.dropCount })
}

func TestCancellationStopsEveryTask(t *testing.T) {
	runSeeds(t, func(t *testing.T, s *simulation) {
		startRandomRun(s, "")
		schedulePartition(s, s.workers[0], 5*time.Second)
		var cancelTime time.Time
		s.scheduleCall(s.pickDuration(15*time.Second), func() {
			cancelTime = s.now
			s.applyEvent(engine.Event{Kind: engine.RunCancelled})
		})
		s.runToEnd()
		if delay := s.now.Sub(cancelTime); !cancelTime.IsZero() && delay > 25*time.Second {
			t.Errorf("the run ended %s of virtual time after its cancellation", delay)
		}
		for _, w := range s.workers {
			if count := countRunning(w); count > 0 {
				t.Errorf("%s still runs %d tasks after the run has ended", w.name, count)
			}
		}
	})
}
