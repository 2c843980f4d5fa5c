package runs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Simulator runs a flow without side effects. It returns an error for an invalid request, such as a mock
// that matches no step, but not for a failed run.
type Simulator func(ctx context.Context, request Simulation) (*Simulated, error)

// Simulation is an evaluated flow with its mocks.
type Simulation struct {
	Flow *engine.Flow
	Run  engine.RunInfo
	// Mocks and Signals are as a test wrote them.
	Mocks, Signals value.Dict
	// Env contains the values of secrets. Missing ones get placeholders.
	Env map[string]string
	// CancelAfter, unless nil, is the simulated time after which the run is cancelled.
	CancelAfter *time.Duration
	Print       func(line string)
	// Fault is injected, unless it is the zero value.
	Fault Fault
	// IsUnattended is true if no test wrote Mocks and Signals. Those that fit no step are then ignored, and a wait_for()
	// without a signal receives True.
	IsUnattended bool
}

// FaultKind is the type of a Fault.
type FaultKind string

const (
	// FaultFailure fails every attempt.
	FaultFailure FaultKind = "failure"
	// FaultTimeout times out every attempt, after its side effect.
	FaultTimeout FaultKind = "timeout"
	// FaultCancel cancels the run while the step runs.
	FaultCancel FaultKind = "cancel"
	// FaultCrash ends the process after the step's side effect and before its result is recorded, then resumes the run.
	FaultCrash FaultKind = "crash"
)

// Fault is a fault in one step of a simulation.
type Fault struct {
	Kind FaultKind `json:"kind"`
	Step string    `json:"step"`
	// Stage is the Task.Stage of the step's task that has the fault.
	Stage int `json:"-"`
}

func (f Fault) String() string { return fmt.Sprintf("%s in step %q", f.Kind, f.Step) }

type Simulated struct {
	Report *engine.Report
	// Calls contains the resolved arguments of each attempt, by step.
	Calls map[string][]value.Dict
	// Tasks has each step's last task that ran an action.
	Tasks map[string]engine.Task
	// EffectCounts counts each step's attempts whose side effect was applied: those that succeeded, timed out or crashed.
	EffectCounts map[string]int
	// State contains the changes that the run would commit to the flow state.
	State value.Dict
	// Field reads a result as a reference to it would.
	Field func(step, field string) (value.Value, error)
}

// Plan returns the plan of the simulation, which does not depend on the machine.
func (s Simulation) Plan() (plan *engine.Plan, err error) {
	plan = &engine.Plan{Revision: engine.CurrentRevision, Run: s.Run, Settings: s.Flow.Settings}
	plan.Settings.Parallel = cmp.Or(s.Run.Parallel, plan.Settings.Parallel, defaultParallel)
	plan.Run.SetDeadline(plan.Settings)
	plan.Steps, err = selectSteps(s.Flow.Steps, s.Run.Only)
	plan.Partial = countSteps(plan.Steps) < countSteps(s.Flow.Steps)
	return plan, err
}
