package modeltest

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ruflo-engine/ruflo/engine"
)

// applyRandomEdit changes a source file, an input file or .env while no run is active.
func (s *scenario) applyRandomEdit() {
	edits := []func(*node) bool{
		s.changeStep, s.changeStep, s.changeInput, s.changeInput, s.changeVariable, s.changeVariable,
		s.addStep, s.removeStep, s.shiftMessage, s.rotateSecret,
	}
	for range 8 {
		if n := s.random.pickItem(s.nodes); s.isEditable(n.stepSpec) && s.random.pickItem(edits)(n) {
			s.edited = true
			s.writeProject()
			return
		}
	}
}

// isEditable is false inside a subflow whose child run has succeeded, which a resume keeps.
func (s *scenario) isEditable(step *stepSpec) bool {
	for _, n := range s.nodes {
		for ancestor := n.parent; n.stepSpec == step && ancestor != nil; ancestor = ancestor.parent {
			if s.succeededSubflows[ancestor.key] {
				return false
			}
		}
	}
	return true
}

func (s *scenario) getBody(n *node) *flowSpec {
	if n.parent == nil {
		return s.root
	}
	return n.parent.body
}

func (s *scenario) changeStep(n *node) bool {
	s.logf("edit: change %s", n.name)
	if n.version = s.random.nextVersion(); n.kind == kindMessage {
		n.message = s.random.nextMessage()
	}
	s.allowRerunAfterSourceEdit(n)
	return true
}

func (s *scenario) changeInput(n *node) bool {
	if n.inputVersion == 0 {
		return false
	}
	s.logf("edit: change %s", n.inputFile())
	n.inputVersion = s.random.nextVersion()
	s.allowRerunOfInstances(n.stepSpec)
	return true
}

func (s *scenario) changeVariable(n *node) bool {
	if n.variableVersion == 0 {
		return false
	}
	s.logf("edit: change %s in .env", n.variableName())
	n.variableVersion = s.random.nextVersion()
	s.allowRerunOfInstances(n.stepSpec)
	return true
}

func (s *scenario) rotateSecret(n *node) bool {
	if n.variableVersion == 0 {
		return false
	}
	s.logf("edit: rotate API_TOKEN in .env")
	s.secretVersion++
	return true
}

// addStep inserts an action before n, or at the end of the root flow.
func (s *scenario) addStep(n *node) bool {
	body := s.getBody(n)
	index := slices.Index(body.steps, n.stepSpec)
	if n.parent == nil {
		index++
	}
	added := s.random.generateStep(s.random.pickItem([]stepKind{kindRow, kindResource, kindMessage}), body.steps[:index], scope{})
	s.logf("edit: add %s", added.name)
	body.steps = slices.Insert(body.steps, index, added)
	s.allowRerunOfFunctions(n.parent)
	return true
}

func (s *scenario) removeStep(n *node) bool {
	body := s.getBody(n)
	// A removed once step leaves nothing for shiftMessage's new step to be compared with.
	if len(body.steps) == 1 || n.parent != nil && body.lastStep() == n.stepSpec || n.kind == kindMessage && len(s.shiftedSteps) > 0 {
		return false
	}
	s.logf("edit: remove %s", n.name)
	body.steps = slices.DeleteFunc(body.steps, func(step *stepSpec) bool { return step == n.stepSpec })
	for _, step := range body.steps {
		if index := slices.IndexFunc(step.needs, func(need dependency) bool { return need.step == n.stepSpec }); index >= 0 {
			step.needs, step.version = slices.Delete(step.needs, index, index+1), s.random.nextVersion()
			if step.table == n.stepSpec {
				step.table = nil
			}
			s.allowRerunOfInstances(step)
		}
	}
	s.allowRerunOfFunctions(n.parent)
	return true
}

// shiftMessage models an insertion into a list from which once steps are named
// by index: a finished step gets a new message, and a new step gets the sent one.
func (s *scenario) shiftMessage(n *node) bool {
	if n.kind != kindMessage || n.parent != nil || n.hook != "" || s.snapshot.getStatus(n.key) != engine.Success || !s.world.messages[n.messageID()] {
		return false
	}
	added := *n.stepSpec
	added.name, added.needs, added.inputVersion, added.variableVersion = s.random.nextName(), slices.Clone(n.needs), 0, 0
	s.logf("edit: move %s from %s to the new step %s", n.message, n.name, added.name)
	n.message = s.random.nextMessage()
	s.root.steps = append(s.root.steps, &added)
	s.shiftedSteps = append(s.shiftedSteps, added.name)
	s.allowRerunOfInstances(n.stepSpec)
	return true
}

// deleteOutput removes a random declared output, which a new run must write again.
func (s *scenario) deleteOutput() {
	if n := s.random.pickItem(s.nodes); n.kind == kindFile && os.Remove(filepath.Join(s.world.dir, outputFile(n.key))) == nil {
		s.logf("delete %s", outputFile(n.key))
	}
}

// writeProject writes the files whose content has changed, and updates s.nodes.
func (s *scenario) writeProject() {
	s.nodes, s.nodesByKey = expandFlow(s.root), map[string]*node{}
	for _, n := range s.nodes {
		s.nodesByKey[n.key] = n
	}
	files := renderProject(s.root, s.secretVersion)
	for name, content := range files {
		if s.files[name] != content {
			s.requireNoError(s.writeAfterStop(name, content))
		}
	}
	s.logChangedLines(files)
	s.files = files
}

// writeAfterStop writes a file until its change time, which the kernel takes
// from a coarse clock, is later than the end of the last execution.
func (s *scenario) writeAfterStop(name, content string) error {
	path := filepath.Join(s.world.dir, name)
	for {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil || s.stopTime.IsZero() || filepath.Ext(name) == ".star" {
			return err
		}
		var info unix.Stat_t
		if err := unix.Stat(path, &info); err != nil || time.Unix(info.Ctim.Unix()).After(s.stopTime) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}
