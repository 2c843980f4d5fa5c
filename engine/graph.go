package engine

import (
	"context"
	"io"
	"time"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// MaxSteps is the maximum number of steps in one run.
const MaxSteps = 1_000_000

// maxStages limits recursion through returned call() actions, and maxNesting recursion through children.
const maxStages, maxNesting = 1000, 100

// Flow is an evaluated script.
type Flow struct {
	Settings Settings
	// File is the absolute path of the flow file.
	File string
	// Project is the evaluation of the nearest project file.
	Project Project
	// Workdir is absolute: the flow file's directory unless flow(workdir=) is set.
	Workdir string
	// Env is flow(env=). Its values are strings, or expressions over secrets.
	Env value.Dict
	// Steps are in declaration order, with the handlers last.
	Steps  []*Step
	Params []Param
	// Triggers is flow(triggers=).
	Triggers []TriggerSpec
	// Placeholders names the required parameters that got a placeholder, with LoadRequest.Describe.
	Placeholders []string
	// UnreachedParams are the param() calls in File that the evaluation did not execute, with LoadRequest.Form.
	UnreachedParams []Param
	// DeclaresAutomaticStart is true if a flow() call in File has schedule or triggers, with LoadRequest.Form.
	DeclaresAutomaticStart bool
	// Secrets names every secret() that the evaluation requested.
	Secrets []string
	// FunctionSecrets names the secrets that function bodies pass to secret() as literals.
	FunctionSecrets []string
	// Files is flow(files=): paths and patterns, relative to Workdir, that a cluster run uploads.
	Files []string
	// Inputs is sufficient to evaluate the flow to the same graph again.
	Inputs   Inputs
	Operator value.Operator
	// LoadEarlier evaluates an element of Inputs.Earlier. It returns nil if none is for that execution.
	LoadEarlier func(ctx context.Context, execution int) (*Flow, error)
}

// Settings are the options of flow().
type Settings struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	Version     string `json:"version,omitzero"`
	// Parallel is 0 if the flow uses the back end's default.
	Parallel int           `json:"parallel,omitzero"`
	Timeout  time.Duration `json:"timeout,omitzero"`
	// Pools contains the pools of the flow and of its project. Format 1 stored only sizes, as "pools".
	Pools    map[string]Pool `json:"limits,omitzero"`
	Schedule string          `json:"schedule,omitzero"`
	Timezone string          `json:"timezone,omitzero"`
	Catchup  string          `json:"catchup,omitzero"`
	Overlap  Overlap         `json:"overlap,omitzero"`
	// OverlapKey is flow(overlap_key=). RunInfo has the key by which a run was admitted.
	OverlapKey string        `json:"-"`
	KeepRuns   int           `json:"keep_runs,omitzero"`
	KeepFor    time.Duration `json:"keep_for,omitzero"`
	// Deadline and ExpectSuccessEvery are the thresholds of late alerts, or 0.
	Deadline           time.Duration `json:"deadline,omitzero"`
	ExpectSuccessEvery time.Duration `json:"expect_success_every,omitzero"`
}

// Overlap is the policy for starting a run while another run of the flow is active.
type Overlap string

const (
	OverlapAllow Overlap = "allow"
	OverlapSkip  Overlap = "skip"
	OverlapQueue Overlap = "queue"
)

type Param struct {
	Name, Type, Help string
	// Default is nil when the parameter is required.
	Default value.Value
	Choices value.List
	// Error describes an invalid value, with LoadRequest.Form.
	Error string
}

// Inputs records the external values that an evaluation read.
type Inputs struct {
	// Params contains every parameter's typed value, including defaults.
	Params value.Dict `json:"params,omitzero"`
	// Env, Globs and State contain the results of env(), glob() and state.get(), by name, pattern or key. An unset
	// value is None.
	Env   value.Dict `json:"env,omitzero"`
	Globs value.Dict `json:"globs,omitzero"`
	State value.Dict `json:"state,omitzero"`
	// ParamSecrecy has the value of secret= for each param() that sets it.
	ParamSecrecy value.Dict `json:"param_secrecy,omitzero"`
	// NonSecretEnv names the variables that were read with env(secret=False).
	NonSecretEnv []string `json:"non_secret_env,omitzero"`
	// FixedStateKeys are the keys of State that an earlier execution read, and that admission does not read again.
	FixedStateKeys []string `json:"fixed_state_keys,omitzero"`
	// Sources contains the flow file, the modules that it loads and its read_file() files, then those of the project file.
	Sources []Source `json:"sources,omitzero"`
	// ResolvedPaths contains the results of path searches: for loads through RUFLO_PATH, for ruflo.lock, and for each
	// library's directory.
	ResolvedPaths value.Dict `json:"found,omitzero"`
	// Scripts are the absolute paths named by python() or here().
	Scripts []string `json:"scripts,omitzero"`
	// ExactNumbers is false for a run that was stored in format 1. Its JSON numbers
	// stay floats, because its steps' fingerprints were computed from those.
	ExactNumbers bool `json:"exact_numbers,omitzero"`
	// Execution counts the run's starts and resumes up to the one that these inputs are for.
	Execution int `json:"execution,omitzero"`
	// Earlier contains the inputs of the earlier executions that declare a pending hook.
	Earlier []Inputs `json:"earlier,omitzero"`
}

// Source is the content of a file that an evaluation read.
type Source struct {
	// Path is absolute, or starts with "@" for a library's file.
	Path    string `json:"path"`
	Content []byte `json:"content"`
}

// Kind selects how the decider schedules an action.
type Kind string

const (
	// KindWork has side effects: it occupies a slot, and the results of its needs are synced first.
	KindWork Kind = "work"
	// KindFunction has no side effects: call(), state.set(), or the resolution of a returned value.
	KindFunction Kind = "function"
	// KindLoop runs each iteration of its function as a child step.
	KindLoop Kind = "loop"
	// KindWait is sleep() or wait_for().
	KindWait Kind = "wait"
	// KindSubflow has side effects but occupies no slot.
	KindSubflow Kind = "subflow"
)

func (k Kind) HasSideEffects() bool { return k == KindWork || k == KindSubflow }

// RunOn selects the statuses of a step's needs for which the step runs.
type RunOn string

// The values of run_on. The zero value is "success".
const (
	OnSuccess    RunOn = ""
	OnNoFailure  RunOn = "no_failure"
	OnAnySuccess RunOn = "any_success"
	OnFailure    RunOn = "failure"
	OnAlways     RunOn = "always"
)

// Role marks a step that the decider starts for a reason other than its needs.
type Role string

// The roles. A handler is named after its role; a hook is named
// "owner/undo" or "owner/cleanup".
const (
	RoleOnSuccess Role = "on_success"
	RoleOnFailure Role = "on_failure"
	RoleUndo      Role = "undo"
	RoleCleanup   Role = "cleanup"
)

// Step is a node of the graph. The decider reads, and the history stores, only the JSON fields; Work is restored by
// evaluating the run's sources.
type Step struct {
	// Name is the full name: a child's starts with its parent's and "/".
	Name string `json:"name"`
	// Template is never nil. Steps may share it, so write to it only through EditTemplate.
	*Template
	// Needs are full names without repeats: those declared, and every step
	// that the action, when, inputs, outputs or a hook refers to. A child needs
	// only its siblings and steps that an ancestor needs.
	Needs []string `json:"needs,omitzero"`
	// Reads are the needs of which the step references a field other than status, ok, error, attempts, exit_code or
	// status_code.
	Reads []string `json:"reads,omitzero"`
	// PoolWeights is set instead of Pool if the option is a dict.
	PoolWeights map[string]int `json:"pool_weights,omitzero"`
	Fingerprint Fingerprint    `json:"fingerprint"`
	Undo        *Step          `json:"undo,omitzero"`
	Cleanup     *Step          `json:"cleanup,omitzero"`

	Work *Work `json:"-"`
}

// Template contains the fields that are usually equal for all the steps that one line of a flow declares.
type Template struct {
	Role   Role   `json:"role,omitzero"`
	Action string `json:"action"`
	Kind   Kind   `json:"kind"`
	RunOn  RunOn  `json:"run_on,omitzero"`
	// When is empty when the step is unconditional, "false" for a literal
	// False, and otherwise the Digest of its reference.
	When string `json:"when,omitzero"`
	Policy
	PoolKey string `json:"pool_key,omitzero"`
	// Position is "file:line:column" of the step() call.
	Position    string `json:"position,omitzero"`
	Description string `json:"description,omitzero"`
	// Cached is true if Work.Cache is set.
	Cached bool `json:"cached,omitzero"`
	// IsSensorTry is true for a try of wait_until(), whose failure only means that the wait continues.
	IsSensorTry bool `json:"sensor_try,omitzero"`
}

// EditTemplate replaces the template of s with a copy, and returns it.
func (s *Step) EditTemplate() *Template {
	s.Template = new(*s.Template)
	return s.Template
}

// WhenFalse is Step.When for a literal False.
const WhenFalse = "false"

// Policy contains a step's options with flow(defaults=) and the built-in defaults applied. An Own field is true if the
// step itself sets the option, which then also applies to waits and parents.
type Policy struct {
	// Timeout is 0 for no limit.
	Timeout    time.Duration `json:"timeout,omitzero"`
	OwnTimeout bool          `json:"own_timeout,omitzero"`
	Retries    int           `json:"retries,omitzero"`
	OwnRetries bool          `json:"own_retries,omitzero"`
	// RetryDelay, Backoff and MaxDelay are set only when Retries is.
	RetryDelay   time.Duration `json:"retry_delay,omitzero"`
	Backoff      float64       `json:"backoff,omitzero"`
	MaxDelay     time.Duration `json:"max_delay,omitzero"`
	AllowFailure bool          `json:"allow_failure,omitzero"`
	Pool         string        `json:"pool,omitzero"`
	Heartbeat    time.Duration `json:"heartbeat,omitzero"`
	Once         bool          `json:"once,omitzero"`
	Sensitive    bool          `json:"sensitive,omitzero"`
	Queue        string        `json:"queue,omitzero"`
	OwnHeartbeat bool          `json:"own_heartbeat,omitzero"`
	// DefaultTimeout is true if neither the step nor the flow set Timeout.
	DefaultTimeout bool `json:"default_timeout,omitzero"`
	// Incremental is true if the step may leave its outputs unmodified or incomplete.
	Incremental bool `json:"incremental,omitzero"`
	// HasOutputs is true if Work.Outputs is set.
	HasOutputs bool `json:"has_outputs,omitzero"`
}

// Work is the part of a step that only the executor uses.
type Work struct {
	Action *Action
	// When is the reference to check, or nil.
	When value.Value
	// Cache is nil when the step is not cached.
	Cache *CachePolicy
	// Inputs and Outputs are nil or resolve to a path or a list of paths.
	Inputs, Outputs value.Value
}

type CachePolicy struct {
	// MaxAge is 0 for no limit.
	MaxAge time.Duration
	// Own is false if the policy is from flow(defaults=).
	Own bool
}

// Action is the operation that a step executes, with its arguments.
type Action struct {
	Name string
	Kind Kind
	// Args contains the supplied arguments by parameter name. For call() they are "args" (a List), "kwargs" (a Dict)
	// and "captured" (a List of the references that the function captures); for loop(), "state", "limit" and
	// "captured". An empty "captured" may be absent.
	Args value.Dict
	// Function is set for call() and loop().
	Function Function
}

// Function is the code of a call() or loop(). It has no side effects, and may
// be called from several goroutines and any number of times.
type Function interface {
	Call(ctx context.Context, in Invocation) (Expansion, error)
}

// JSONDecoder is implemented by a Function that can decode an argument faster than it converts a parsed value.
type JSONDecoder interface {
	// DecodeJSON returns an opaque value that is valid as an element of Args or Kwargs in one call.
	DecodeJSON(text io.Reader) (value.Value, error)
}

type Invocation struct {
	// Step is the full name under which children are declared.
	Step string
	// Args and Kwargs are resolved values, except that a handle remains a Ref with no Field, whose fields Resolve
	// returns on demand.
	Args    value.List
	Kwargs  value.Dict
	Resolve func(value.Value) (value.Value, error)
	// Round is true in a loop(), where done() may be returned.
	Round bool
	// Cache, if not nil, is storage that the function may use from one round of a loop to the next.
	Cache *any
	// AllowsStreaming is true if the function may set Expansion.WriteValue.
	AllowsStreaming bool
	Print           func(line string)
}

// Expansion contains the return value of a Function and the steps that it declared.
type Expansion struct {
	// Children are validated like a flow's steps: no duplicates, cycles or unknown needs.
	Children []*Step
	// Action is set if the function returned an action. Otherwise Value is its return value, which may contain
	// references.
	Action *Action
	Value  value.Value
	// IsResolved is true if Value is known to contain no references.
	IsResolved bool
	// WriteValue, if set, replaces Value and writes its stored form. There are then no Children.
	WriteValue func(io.Writer) error
	// Done is true if the value was wrapped in done().
	Done bool
	// Scripts are the paths that here() returned to the function.
	Scripts []string
}
