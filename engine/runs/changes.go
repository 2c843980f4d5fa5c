package runs

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/cache"
)

// maxChangeNotices bounds the notices about changes that rerun nothing.
const maxChangeNotices = 3

// newResumeHashCache does not write to s.HashTable, because only a task knows which of its files are private.
func (s *Service) newResumeHashCache() *artifact.HashCache {
	return &artifact.HashCache{Table: s.HashTable, IsReadOnly: true}
}

// findInvalidArtifacts lists the succeeded steps whose files are not as they were recorded.
func findInvalidArtifacts(artifactDir string, steps []engine.StepRecord, hashes *artifact.HashCache) (invalid []engine.InvalidArtifact) {
	hasRedactedResult := slices.ContainsFunc(steps, func(step engine.StepRecord) bool { return step.Result != nil && step.Result.Redacted })
	patches := artifact.PatchVerifier{Root: artifactDir}
	for _, step := range steps {
		if step.Status != engine.Success || step.Result == nil {
			continue
		}
		if hasRedactedResult && artifact.PointsToPrivateFiles(step.Result) {
			invalid = append(invalid, engine.InvalidArtifact{Step: step.Step.Name, Reason: "it names a file of a sensitive step, which runs again"})
		}
		if artifactDir != "" {
			invalid = append(invalid, hashes.Verify(artifactDir, step.Step.Name, step.Result)...)
			if err := patches.Verify(step.Result); err != nil {
				invalid = append(invalid, engine.InvalidArtifact{Step: step.Step.Name, Reason: err.Error()})
			}
		}
	}
	return invalid
}

// changeFinder finds, in a run and all the runs below it, the steps that a resume must redo.
type changeFinder struct {
	service *Service
	hashes  *artifact.HashCache
	// id becomes the ID of each ChildDirective.
	id string
	// activity is that of the run being resumed. Without it, no dependency record is compared.
	activity []engine.Interval
	// notices describe the changes that rerun nothing.
	notices []string
	// unchanged holds the steps, named from the top, whose recorded inputs all have the same content now.
	unchanged map[string]bool
	// keepsApprovals is ResumeRequest.KeepsApprovals.
	keepsApprovals bool
}

// inspectRun completes directive, which has the --rerun and --mark-done names for the run
// of state. prefix is the path of subflow steps that leads to that run.
func (f *changeFinder) inspectRun(ctx context.Context, state *engine.State, prefix string, directive *engine.ChildDirective) error {
	steps := state.StepRecords()
	if f.activity != nil {
		if err := f.compareDependencies(ctx, state.Summary().File, steps, prefix, directive); err != nil {
			return err
		}
	}
	for _, step := range steps {
		if step.ChildRun == "" {
			continue
		}
		name := step.Step.Name
		child := engine.ChildDirective{
			ID: f.id, Created: f.service.Now(), Step: name, Rerun: takeNamesBelow(&directive.Rerun, name, steps), MarkDone: takeNamesBelow(&directive.MarkDone, name, steps),
		}
		if err := f.inspectChild(ctx, step.ChildRun, prefix+name+"/", &child); err != nil {
			return err
		}
		if child.Reason = explainDirective(child); child.Reason != "" {
			directive.Children = append(directive.Children, child)
		}
	}
	if f.keepsApprovals {
		return checkMarkedActions(directive.MarkDone, prefix, steps)
	}
	return nil
}

// ErrSkipsApproval is the error for a resume that could bypass the approvers of a wait.
var ErrSkipsApproval = errors.New("marking it done could skip an approval, which requires the role admin")

// checkMarkedActions returns an ErrSkipsApproval unless each of names is one of steps and runs a plain action.
func checkMarkedActions(names []string, prefix string, steps []engine.StepRecord) error {
	for _, name := range names {
		if !slices.ContainsFunc(steps, func(step engine.StepRecord) bool { return step.Step.Name == name && step.Step.Kind == engine.KindWork }) {
			return fmt.Errorf("%s is not a step of this run with an action such as shell() or http(): %w", prefix+name, ErrSkipsApproval)
		}
	}
	return nil
}

func (f *changeFinder) inspectChild(ctx context.Context, id, prefix string, directive *engine.ChildDirective) error {
	if f.activity == nil && len(directive.Rerun)+len(directive.MarkDone) == 0 {
		return nil
	}
	child, err := f.service.readHistory(ctx, id)
	if errors.Is(err, backend.ErrNotFound) {
		child.State, err = engine.NewState(), nil // it was pruned, or never started
	}
	if err == nil {
		err = f.inspectRun(ctx, child.State, prefix, directive)
	}
	if err != nil {
		return err
	}
	var known []string
	for _, step := range child.State.StepRecords() {
		known = append(known, step.Step.Name)
	}
	return checkStepNames(directive.Rerun, directive.MarkDone, prefix, known)
}

func (f *changeFinder) compareDependencies(ctx context.Context, file string, steps []engine.StepRecord, prefix string, directive *engine.ChildDirective) (err error) {
	var detector *cache.ChangeDetector
	for _, step := range steps {
		name := step.Step.Name
		if step.Dependencies == nil || slices.Contains(directive.Rerun, name) {
			continue
		}
		if detector == nil {
			if detector, err = cache.NewChangeDetector(filepath.Dir(file), f.activity, f.hashes, func() ([]byte, error) { return f.service.ReadHashKey(ctx) }); err != nil {
				return err
			}
		}
		changes, err := detector.FindChanges(ctx, step.Dependencies, step.Started)
		if err != nil {
			return err
		}
		if index := slices.IndexFunc(changes, func(change cache.Change) bool { return !change.IsDuringRun }); index >= 0 && step.Completed {
			f.notices = append(f.notices, fmt.Sprintf("%s changed, but %s is a once step, so it is kept; --rerun %[2]s runs it again",
				changes[index].Subject, prefix+name))
		} else if index >= 0 {
			directive.InvalidArtifacts = append(directive.InvalidArtifacts, engine.InvalidArtifact{Step: name, Reason: changes[index].Subject + " changed", Input: true})
		} else if len(changes) > 0 && step.Status == engine.Success {
			f.notices = append(f.notices, fmt.Sprintf("%s changed while the run was active, so step %s is kept; --rerun %[2]s runs it again",
				changes[0].Subject, prefix+name))
		}
		f.unchanged[prefix+name] = len(changes) == 0 && len(step.Dependencies.Inputs) > 0
	}
	return nil
}

// takeNamesBelow removes from names those of the form subflow/step that are not among
// steps, and returns them without the prefix.
func takeNamesBelow(names *[]string, subflow string, steps []engine.StepRecord) (taken []string) {
	*names = slices.DeleteFunc(slices.Clone(*names), func(name string) bool {
		rest, isBelow := strings.CutPrefix(name, subflow+"/")
		if isBelow = isBelow && !slices.ContainsFunc(steps, func(step engine.StepRecord) bool { return step.Step.Name == name }); isBelow {
			taken = append(taken, rest)
		}
		return isBelow
	})
	return taken
}

// explainDirective returns the reason to continue a child run, or "" if directive is empty.
func explainDirective(directive engine.ChildDirective) string {
	switch {
	case len(directive.Rerun) > 0:
		return "--rerun asked for its step " + directive.Rerun[0]
	case len(directive.MarkDone) > 0:
		return "--mark-done names its step " + directive.MarkDone[0]
	case len(directive.InvalidArtifacts) > 0:
		return directive.InvalidArtifacts[0].Reason
	case len(directive.Children) > 0:
		return directive.Children[0].Reason
	}
	return ""
}

// keepGeneratedScripts keeps the fingerprint of a succeeded step whose script is still what
// it ran. The two differ if an earlier step wrote the script after the flow was evaluated.
func (f *changeFinder) keepGeneratedScripts(declared []*engine.Step, records []engine.StepRecord) {
	previous := map[string]engine.Fingerprint{}
	for _, record := range records {
		if f.unchanged[record.Step.Name] && record.Status == engine.Success && record.Step.Kind == engine.KindWork {
			previous[record.Step.Name] = record.Step.Fingerprint
		}
	}
	for _, step := range declared {
		if fingerprint, found := previous[step.Name]; found && fingerprint.WithoutScripts() == step.Fingerprint.WithoutScripts() {
			step.Fingerprint = fingerprint
		}
	}
}

func (f *changeFinder) notify(session backend.Session) {
	for _, notice := range f.notices[:min(len(f.notices), maxChangeNotices)] {
		session.Notify(notice)
	}
	if omitted := len(f.notices) - maxChangeNotices; omitted > 0 {
		session.Notify(fmt.Sprintf("%d more steps are kept although their dependencies changed", omitted))
	}
}
