package admission

import (
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

var simulatedPools = map[string]engine.Pool{
	"db":     {Size: 3, Shared: true},
	"api":    {Size: 4, Rate: 5, Period: 10 * time.Second, Shared: true},
	"tenant": {Size: 1, PerKey: true, Shared: true},
	"cpu":    {Size: 2},
	"own":    {Rate: 2, Period: 3 * time.Second},
}

// cluster runs real deciders and brokers against one SharedTable, in virtual time and with delayed
// messages. An owner updates the table only when a Reply tells it to, so a lost wake-up stalls the test.
type cluster struct {
	*testing.T
	random    *rand.Rand
	now       time.Time
	callbacks []callback
	table     SharedTable
	runs      map[string]*simulatedRun
	// held and starts record the true use of each pool.
	held   map[engine.PoolID]int
	starts map[engine.PoolID][]time.Time
}

type callback struct {
	at  time.Time
	run func()
}

type simulatedRun struct {
	*cluster
	id                                      string
	plan                                    *engine.Plan
	state                                   *engine.State
	broker                                  *Broker
	history                                 []engine.Event
	running                                 map[string]bool
	sequence                                int
	watch, dead                             []string
	isKilled, isFinished, isUpdating, isDue bool
}

func (c *cluster) scheduleAt(at time.Time, run func()) {
	index := len(c.callbacks)
	for index > 0 && c.callbacks[index-1].at.After(at) {
		index--
	}
	c.callbacks = slices.Insert(c.callbacks, index, callback{at, run})
}

func (r *simulatedRun) scheduleWithin(maxDelay time.Duration, run func()) {
	r.scheduleAt(r.now.Add(time.Duration(r.random.Int64N(int64(maxDelay)))), func() {
		if !r.isKilled {
			run()
		}
	})
}

func cloneJSON[T any](t *testing.T, original T) (clone T) {
	data, err := json.Marshal(original, engine.RecordOptions())
	if err == nil {
		err = json.Unmarshal(data, &clone, engine.RecordOptions())
	}
	if err != nil {
		t.Fatal(err)
	}
	return clone
}

func (c *cluster) addRun(id string) {
	plan := &engine.Plan{Revision: engine.CurrentRevision, Run: engine.RunInfo{ID: id}, Settings: engine.Settings{Parallel: 1 + c.random.IntN(5), Pools: simulatedPools}}
	for i := range 12 {
		step := &engine.Step{Name: fmt.Sprint(i), Template: &engine.Template{Kind: engine.KindWork, PoolKey: fmt.Sprint(c.random.IntN(2)), Retries: 1}, PoolWeights: map[string]int{}}
		for range c.random.IntN(3) {
			name := []string{"db", "api", "tenant", "cpu", "own"}[c.random.IntN(5)]
			step.PoolWeights[name] = 1 + c.random.IntN(max(simulatedPools[name].Size, 1))
		}
		plan.Steps = append(plan.Steps, step)
	}
	r := &simulatedRun{cluster: c, id: id, plan: plan, state: engine.NewState(), running: map[string]bool{}}
	r.broker, c.runs[id] = NewBroker(r.state), r
	r.scheduleWithin(10*time.Second, func() {
		r.applyEvent(engine.Event{Kind: engine.RunStarted, Plan: plan})
		cancelRun := func() { r.applyEvent(engine.Event{Kind: engine.RunCancelled}) }
		r.scheduleWithin(30*time.Second, []func(){r.killProcess, cancelRun, r.continueAsNew, r.continueAsNew}[c.random.IntN(4)])
	})
}

func (r *simulatedRun) applyEvent(event engine.Event) {
	event.Time = r.now
	decision := r.broker.Apply(event)
	r.history, r.isFinished = append(r.history, decision.Events...), r.isFinished || decision.Finished
	for _, timer := range decision.Timers {
		r.scheduleAt(timer.At, func() {
			r.scheduleWithin(time.Millisecond, func() { r.applyEvent(engine.Event{Kind: engine.TimerFired, Step: timer.Step}) })
		})
	}
	for _, task := range decision.Start {
		r.scheduleWithin(2*time.Second, func() { r.runTask(task.Step) })
	}
	if len(r.state.Running()) > r.plan.Settings.Parallel {
		r.Fatalf("run %s has more running steps than slots", r.id)
	}
	if len(r.broker.Outbox) > 0 {
		r.sendUpdate()
	}
}

// countUse adds the weights of step to held, and checks each limit.
func (r *simulatedRun) countUse(step string, sign int) {
	snapshot, _ := r.state.Snapshot(step)
	r.running[step] = sign > 0
	for name, weight := range snapshot.Step.PoolWeights {
		id, pool := engine.PoolID{Name: name}, simulatedPools[name]
		if !pool.Shared {
			id.Run = r.id
		} else if pool.PerKey {
			id.Key = snapshot.Step.PoolKey
		}
		if r.held[id] += sign * weight; pool.Size > 0 && r.held[id] > pool.Size {
			r.Fatalf("%d permits of %v are in use", r.held[id], id)
		}
		if sign > 0 && pool.Rate > 0 {
			r.starts[id] = append(r.starts[id], slices.Repeat([]time.Time{r.now}, weight)...)
			if index := len(r.starts[id]) - pool.Rate - 1; index >= 0 && r.now.Sub(r.starts[id][index]) < pool.Period {
				r.Fatalf("the rate of %v is exceeded", id)
			}
		}
	}
}

func (r *simulatedRun) runTask(step string) {
	if r.countUse(step, +1); r.broker.MarkStarted(step, r.now) {
		r.applyEvent(WakeEvent())
	}
	r.scheduleWithin(4*time.Second, func() {
		r.countUse(step, -1)
		outcomes := []engine.Outcome{{Kind: engine.OutcomeLost}, {Kind: engine.OutcomeFailed, Delay: 5 * time.Second}, {Kind: engine.OutcomeSucceeded}}
		r.applyEvent(engine.Event{Kind: engine.TaskEnded, Step: step, Outcome: &outcomes[min(r.random.IntN(12), 2)]})
	})
}

func (r *simulatedRun) sendUpdate() {
	if r.isDue = r.isUpdating; r.isUpdating {
		return
	}
	r.sequence++
	update := Update{Owner: r.id, Sequence: r.sequence, Time: r.now, Changes: cloneJSON(r.T, r.broker.TakeChanges()), Dead: r.dead, Forget: true}
	r.isUpdating, r.dead = true, nil
	r.scheduleWithin(100*time.Millisecond, func() {
		if r.random.IntN(8) == 0 {
			r.table = cloneJSON(r.T, r.table)
		}
		reply := r.table.ApplyUpdate(update)
		for _, owner := range reply.Notify {
			r.runs[owner].scheduleWithin(100*time.Millisecond, r.runs[owner].sendUpdate)
		}
		r.scheduleWithin(100*time.Millisecond, func() { r.handleReply(reply) })
	})
}

func (r *simulatedRun) handleReply(reply Reply) {
	r.isUpdating, r.watch = false, reply.Watch
	if sequence := r.sequence; !reply.Wake.IsZero() {
		r.scheduleAt(reply.Wake, func() {
			if r.sequence == sequence {
				r.scheduleWithin(time.Millisecond, r.sendUpdate)
			}
		})
	}
	r.broker.ReceiveAnswers(reply.Answers)
	if r.applyEvent(WakeEvent()); r.isDue {
		r.sendUpdate()
	}
	r.checkWatched()
}

func (r *simulatedRun) checkWatched() {
	for _, owner := range r.watch {
		if r.runs[owner].isKilled && !r.isKilled {
			r.dead = append(r.dead, owner)
			r.sendUpdate()
		}
	}
}

func (r *simulatedRun) killProcess() {
	for step, isRunning := range r.running {
		if isRunning {
			r.countUse(step, -1)
		}
	}
	r.isKilled = true
	for i := range len(r.runs) {
		r.runs[fmt.Sprint(i)].checkWatched()
	}
}

func (r *simulatedRun) continueAsNew() {
	saved := cloneJSON(r.T, r.broker.BrokerState)
	r.state = engine.NewState()
	for _, event := range r.history {
		r.state.Replay(event)
	}
	r.broker = NewBroker(r.state)
	r.broker.Restore(saved, r.now)
	r.applyEvent(WakeEvent())
}

func TestRandomRunsKeepEveryLimitAndFinish(t *testing.T) {
	for seed := range uint64(40) {
		c := &cluster{
			T: t, random: rand.New(rand.NewPCG(seed, 0)), now: epoch,
			runs: map[string]*simulatedRun{}, held: map[engine.PoolID]int{}, starts: map[engine.PoolID][]time.Time{},
		}
		for i := range 5 {
			c.addRun(fmt.Sprint(i))
		}
		for len(c.callbacks) > 0 {
			next := c.callbacks[0]
			if c.callbacks = c.callbacks[1:]; next.at.After(c.now) {
				c.now = next.at
			}
			next.run()
		}
		for id, r := range c.runs {
			if !r.isFinished && !r.isKilled {
				t.Fatalf("seed %d: run %s is stalled: %+v", seed, id, r.state.Progress())
			}
			if !r.isKilled && slices.ContainsFunc(c.table.Requests, func(request *Request) bool { return request.Owner == id }) {
				t.Fatalf("seed %d: run %s leaked a permit", seed, id)
			}
		}
	}
}
