package starlark

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

func (s *scope) finalizeSteps() ([]*engine.Step, error) {
	if err := s.finalizeFunctions(); err != nil {
		return nil, err
	}
	steps := make([]*engine.Step, len(s.declarations))
	for i, d := range s.declarations {
		if err := s.completeStep(d); err != nil {
			return nil, d.position.Wrap(err)
		}
		steps[i] = d.step
	}
	err := s.checkCycles()
	s.declarations, s.stepIndexes, s.templates, s.buffer = nil, nil, nil, nil
	return steps, err
}

func (s *scope) completeStep(d *stepDecl) error {
	step := d.step
	if index, exists := s.stepIndexes[step.Name]; exists && step.Role != "" {
		return fmt.Errorf("%s runs as a step named %q, and the step at %s has the same name", step.Role, step.Name, s.declarations[index].position)
	}
	template, previous := s.copyTemplate(step), s.templates[templateKey{d.position, step.Role}]
	template.Action, template.Kind, step.Fingerprint = d.action.Name, d.action.Kind, s.computeFingerprint(d.action)
	if previous != nil {
		template.Position = previous.Position
	} else {
		template.Position = d.position.String()
	}
	opts := s.defaults.selectInherited(step)
	for _, o := range d.options {
		if err := opts.setOption(o); err != nil {
			return err
		}
	}
	if err := opts.resolveConflicts(d); err != nil {
		return err
	}
	// The run's timeout does not apply to hooks and handlers, so they keep the default timeout.
	if opts.DefaultTimeout && (opts.Heartbeat > 0 || s.flow.Settings.Timeout > 0 && step.Role == "") {
		opts.Timeout = 0
	}
	template.Policy, template.RunOn, step.Work.Cache = opts.Policy, opts.runOn, opts.cache
	template.Cached, template.HasOutputs = opts.cache != nil, step.Work.Outputs != nil
	for _, hook := range d.hooks {
		if err := s.completeStep(hook); err != nil {
			return err
		}
		if hook.step.Role == engine.RoleUndo {
			step.Undo = hook.step
		} else {
			step.Cleanup = hook.step
		}
	}
	if err := s.setStepPools(d, opts); err != nil {
		return err
	}
	if previous != nil && *previous == *step.Template {
		step.Template, s.spareTemplate = previous, step.Template
	} else {
		putLazily(&s.templates, templateKey{d.position, step.Role}, step.Template)
	}
	return s.linkDependencies(d)
}

// copyTemplate is step.EditTemplate, but reuses s.spareTemplate.
func (s *scope) copyTemplate(step *engine.Step) *engine.Template {
	if s.spareTemplate == nil {
		return step.EditTemplate()
	}
	*s.spareTemplate = *step.Template
	step.Template, s.spareTemplate = s.spareTemplate, nil
	return step.Template
}

// templateKey is equal for the steps that are likely to have equal templates.
type templateKey struct {
	position lang.Position
	role     engine.Role
}

func (s *scope) linkDependencies(d *stepDecl) error {
	step := d.step
	var needs []string
	for _, n := range d.needs {
		if _, exists := s.stepIndexes[n.step]; n.isByName && !exists {
			return s.newUnknownStepError(n.step)
		}
		needs = append(needs, n.step)
	}
	used, reads := listUsedSteps(step.Work.Action.Args, step.Work.When, step.Work.Inputs, step.Work.Outputs)
	needs = append(needs, used...)
	for _, hook := range d.hooks {
		isOwner := func(name string) bool { return name == step.Name }
		needs = append(needs, slices.DeleteFunc(slices.Clone(hook.step.Needs), isOwner)...)
		reads = append(reads, slices.DeleteFunc(slices.Clone(hook.step.Reads), isOwner)...)
	}
	step.Needs, step.Reads = removeDuplicates(needs), removeDuplicates(reads)
	return nil
}

// listUsedSteps returns the steps that values refer to, and the subset whose result data, not only status, they read.
func listUsedSteps(values ...value.Value) (used, read []string) {
	for _, v := range values {
		value.Walk(v, func(v value.Value) {
			ref, isRef := v.(value.Ref)
			if !isRef {
				return
			}
			used = append(used, ref.Step)
			switch ref.Field {
			case "status", "ok", "error", "attempts", "exit_code", "status_code":
			default:
				read = append(read, ref.Step)
			}
		})
	}
	return used, read
}

// removeDuplicates removes duplicates from items in place, preserving order.
func removeDuplicates[T comparable](items []T) []T {
	if len(items) < 2 {
		return items
	}
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

func (s *scope) newUnknownStepError(fullName string) error {
	name := strings.TrimPrefix(fullName, s.prefix)
	var names, hints []string
	for _, d := range s.declarations {
		names = append(names, strings.TrimPrefix(d.step.Name, s.prefix))
	}
	if s.inFunction() {
		hints = append(hints, "inside a function, a name refers to a child step; for any other step, use its handle")
	}
	return lang.NewError(fmt.Sprintf("there is no step named %q%s", name, lang.FormatSuggestion(name, names)), hints...)
}

// checkCycles uses an iterative depth-first search, because a dependency chain may have a million steps.
func (s *scope) checkCycles() error {
	const onPath, visited = 1, 2
	type visit struct{ draft, nextNeed int }
	marks := make([]uint8, len(s.declarations))
	var path []visit
	for start := range s.declarations {
		for path = append(path, visit{draft: start}); len(path) > 0; {
			last := &path[len(path)-1]
			needs := s.declarations[last.draft].step.Needs
			if marks[last.draft] == visited || last.nextNeed == len(needs) {
				marks[last.draft], path = visited, path[:len(path)-1]
				continue
			}
			marks[last.draft] = onPath
			next, isSibling := s.stepIndexes[needs[last.nextNeed]]
			last.nextNeed++
			if isSibling && marks[next] == onPath {
				var cycle []*stepDecl
				for _, v := range path[slices.IndexFunc(path, func(v visit) bool { return v.draft == next }):] {
					cycle = append(cycle, s.declarations[v.draft])
				}
				return newCycleError(cycle)
			}
			if isSibling {
				path = append(path, visit{draft: next})
			}
		}
	}
	return nil
}

func newCycleError(cycle []*stepDecl) error {
	const maxNames = 12
	var names, hints []string
	for _, d := range cycle {
		names = append(names, d.step.Name)
	}
	if len(names) > maxNames {
		names = slices.Replace(names, maxNames-2, len(names)-1, "...")
	}
	if slices.ContainsFunc(cycle, func(d *stepDecl) bool { return d.action.function != nil }) {
		hints = append(hints, "a step also depends on every step whose handle its function uses")
	}
	return cycle[0].position.Wrap(lang.NewError("these steps form a dependency cycle: "+strings.Join(append(names, names[0]), " -> "), hints...))
}
