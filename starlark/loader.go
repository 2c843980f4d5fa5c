package starlark

import (
	"context"
	"path/filepath"
	"sync"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// Loader returns a flow loader for actions. Its errors are of type [*lang.Error], except for context cancellation.
func Loader(actions []*action.Definition) engine.Loader {
	return func(ctx context.Context, request engine.LoadRequest) (*engine.Flow, error) {
		return newEvaluation(actions, request).evaluateFile(ctx)
	}
}

// evaluation is the state of one evaluation of a flow. It is immutable once finished, so function steps read it without locks.
type evaluation struct {
	actions     []*action.Definition
	request     engine.LoadRequest
	limits      limits
	flow        *engine.Flow
	predeclared starlark.StringDict
	// allFields is the union of the result fields of all actions.
	allFields []string
	top       *scope

	// modules is indexed by path, and modulesByName by File.Name.
	modules, modulesByName map[string]*module
	loadStack              []*module
	sources                map[string][]byte
	// reusableModules contains the compiled modules of a finished evaluation.
	reusableModules map[string]*module
	libraryDirs     map[string]string

	// idleThreads caches threads for function steps, because creating one costs more than most calls.
	idleThreads *sync.Pool

	flowOptions
	recorded    recordedInputs
	environment func() (secret.Environment, error)
	// maskText masks the secrets that the script read as text. It is set before the steps are completed.
	maskText func(string) string
	// hasFixedEnvironment is true if environment replaces the process environment and the .env files.
	hasFixedEnvironment bool
	// isProjectFile is true if request.File is evaluated as the project file, and projectCall is then its project() call.
	isProjectFile bool
	projectCall   lang.Position
	// listedNames is the set of (kind, name) pairs that the flow's lists contain.
	listedNames map[[2]string]bool
}

func newEvaluation(actions []*action.Definition, request engine.LoadRequest) *evaluation {
	dir := filepath.Dir(request.File)
	e := &evaluation{
		actions:       actions,
		request:       request,
		limits:        limits{steps: defaultStepLimit, memory: defaultMemoryLimit},
		idleThreads:   new(sync.Pool),
		flow:          &engine.Flow{File: request.File, Workdir: dir, Operator: applyDeferredOp},
		allFields:     listResultFields(actions...),
		modules:       map[string]*module{},
		modulesByName: map[string]*module{},
		sources:       map[string][]byte{},
		listedNames:   map[[2]string]bool{},
		defaults:      newDefaultOptions(),
		recorded:      newRecordedInputs(request),
		environment:   sync.OnceValues(func() (secret.Environment, error) { return secret.ReadEnvironment(dir) }),
	}
	e.flow.Settings = engine.Settings{Name: request.GetDefaultName(), Overlap: engine.OverlapAllow}
	e.selectNumberMode()
	e.predeclared = e.buildPredeclared()
	e.top = &scope{evaluation: e}
	return e
}

func (e *evaluation) importFile(thread *starlark.Thread) error {
	_, err := e.importModule(thread, e.request.File)
	return err
}

func (e *evaluation) evaluateFile(ctx context.Context) (*engine.Flow, error) {
	flow, err := e.evaluateFlow(ctx, e.importFile)
	if err != nil || e.zone == nil || !e.timeReadBeforeZone {
		return flow, err
	}
	// The script read the time before flow() set the zone, so evaluate it again with the zone.
	retry := newEvaluation(e.actions, e.request)
	retry.zone, retry.environment, retry.hasFixedEnvironment, retry.recorded = e.zone, e.environment, e.hasFixedEnvironment, e.recorded
	return retry.evaluateFile(ctx)
}

func (e *evaluation) evaluateFlow(ctx context.Context, build func(*starlark.Thread) error) (*engine.Flow, error) {
	err := e.loadProject(ctx)
	if err == nil && !e.request.ProjectOnly && e.flow.Project.File != e.request.File {
		err = e.declareSteps(ctx, build)
		e.addProjectInputs()
	}
	if e.attributeError(err); e.request.Form {
		e.recordUnreachedCalls()
	}
	if err != nil && !e.request.Describe {
		return nil, err
	}
	return e.flow, err
}

func (e *evaluation) declareSteps(ctx context.Context, build func(*starlark.Thread) error) error {
	return e.top.runThread(ctx, e.request.Print, func(thread *starlark.Thread) (err error) {
		if err := build(thread); err != nil {
			return err
		}
		if err := e.checkGivenParams(); err != nil {
			return err
		}
		if err := e.checkTriggers(); err != nil {
			return err
		}
		if err := e.maskDeclarations(); err != nil {
			return err
		}
		e.flow.FunctionSecrets = e.listFunctionSecrets()
		e.attachPreviousInputs()
		e.top.declarations = append(e.top.declarations, e.handlers...)
		e.flow.Steps, err = e.top.finalizeSteps()
		return err
	})
}

// scope collects the steps of the flow file, or of one call of a function step.
type scope struct {
	*evaluation
	// prefix is prepended to step names. It is empty for the top-level scope.
	prefix       string
	declarations []*stepDecl
	stepIndexes  map[string]int
	// templates has the latest template for each key. spareTemplate is one that no step uses, or nil.
	templates          map[templateKey]*engine.Template
	spareTemplate      *engine.Template
	scriptFingerprints map[string]engine.Fingerprint
	// herePaths are the paths that here() returned to a function step.
	herePaths []string
	// buffer is reused for each fingerprint.
	buffer []byte
	captures
	// resolve and results implement the handles that were passed to a function step.
	resolve func(value.Value) (value.Value, error)
	results map[string]*stepResult
}

func (s *scope) inFunction() bool { return s != s.top }

func (e *evaluation) diagnoseError(err, stopCause error) *lang.Error {
	getSource := func(fileName string) string {
		if m := e.modulesByName[fileName]; m != nil {
			return m.Text
		}
		return ""
	}
	return lang.Diagnoser{GetSource: getSource, FindLoad: findStandardLoad, Predeclared: e.predeclared}.Diagnose(err, stopCause)
}
