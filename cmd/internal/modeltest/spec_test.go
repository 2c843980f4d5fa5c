package modeltest

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

type stepKind int

const (
	kindCompute  stepKind = iota // returns a value and has no effect
	kindRow                      // writes a row of the world, idempotently
	kindFile                     // writes a declared output
	kindResource                 // acquires a new resource in every attempt
	kindMessage                  // sends a message, with once = True
	kindWait
	kindCall
	kindLoop
	kindSubflow
)

var effectNames = map[stepKind]string{
	kindCompute: "compute", kindRow: "put_row", kindFile: "write_file", kindResource: "acquire", kindMessage: "send",
}

const loopRoundCount = 2

// stepSpec is one step() call. Its name is unique in the case.
type stepSpec struct {
	name    string
	kind    stepKind
	version int
	needs   []dependency
	retries int
	cached  bool
	// hook is "undo", "cleanup" or empty. functionHook makes it a function of the result.
	hook         string
	functionHook bool
	// inputVersion and variableVersion are the contents of the step's input
	// file and .env variable, or 0 if it has none.
	inputVersion, variableVersion int
	// declaresLog adds logFile to inputs; appendsLog changes that file during the run.
	declaresLog, appendsLog bool
	// table is the dependency whose undo also deletes this step's row.
	table *stepSpec
	// message identifies the effect of a kindMessage step.
	message string
	// sharesSignal gives a wait the signal name that other waits use too.
	sharesSignal bool
	// body has the steps of a call, loop or subflow. The last one gives its value.
	body *flowSpec
}

type dependency struct {
	step *stepSpec
	mode dependencyMode
}

type dependencyMode int

const (
	byReference dependencyMode = iota // the value is an argument
	byWorld                           // the action reads the row, file or resource
	byOrder                           // needs= only
)

// flowSpec is a flow file or a function body, in topological order.
type flowSpec struct {
	steps []*stepSpec
	// cacheByDefault and parallel apply to a flow file.
	cacheByDefault bool
	parallel       int
}

func (f *flowSpec) lastStep() *stepSpec { return f.steps[len(f.steps)-1] }

func (f *flowSpec) containsKind(kind stepKind) bool {
	return slices.ContainsFunc(f.steps, func(step *stepSpec) bool { return step.containsKind(kind) })
}

func (s *stepSpec) containsKind(kind stepKind) bool {
	return s.kind == kind || s.body != nil && s.body.containsKind(kind)
}

func (s *stepSpec) isAction() bool       { return s.kind <= kindMessage }
func (s *stepSpec) inputFile() string    { return s.name + ".in" }
func (s *stepSpec) variableName() string { return "VAR_" + strings.ToUpper(s.name) }

// exportedStep returns the action whose value is that of s, and its key relative to the prefix of s.
func (s *stepSpec) exportedStep() (step *stepSpec, key string) {
	switch s.kind {
	case kindCall, kindSubflow:
		return s.body.lastStep(), s.name + "." + s.body.lastStep().name
	case kindLoop:
		return s.body.lastStep(), fmt.Sprintf("%s.%d.%s", s.name, loopRoundCount-1, s.body.lastStep().name)
	}
	return s, s.name
}

// node is an instance of a stepSpec: a loop has one of each body step for each round.
type node struct {
	*stepSpec
	// key is prefix + name: the step's path through the run tree, joined by dots.
	key, prefix  string
	parent       *node
	dependencies []*node
	// expectedValue is the step's value in a clean run.
	expectedValue string
}

func (n *node) messageID() string { return n.prefix + n.message }

func (n *node) isInside(ancestor *node) bool { return strings.HasPrefix(n.key, ancestor.key+".") }

// expandFlow evaluates a clean run of root. A node follows its dependencies and its body.
func expandFlow(root *flowSpec) []*node { return expandBody(nil, root, nil, "", "") }

func expandBody(nodes []*node, body *flowSpec, parent *node, prefix, seed string) []*node {
	siblings := map[*stepSpec]*node{}
	for _, step := range body.steps {
		n := &node{stepSpec: step, key: prefix + step.name, prefix: prefix, parent: parent}
		siblings[step] = n
		arguments, reads := fmt.Sprintf("v%d", step.version), ""
		if len(step.needs) == 0 {
			arguments += seed
		}
		for _, need := range step.needs {
			n.dependencies = append(n.dependencies, siblings[need.step])
			switch need.mode {
			case byReference:
				arguments += siblings[need.step].expectedValue
			case byWorld:
				reads += siblings[need.step].expectedValue
			}
		}
		nodes = append(evaluateNode(nodes, n, arguments, reads), n)
	}
	return nodes
}

// evaluateNode sets n.expectedValue and appends the nodes of its body.
func evaluateNode(nodes []*node, n *node, arguments, reads string) []*node {
	switch n.kind {
	case kindWait:
		n.expectedValue = arguments
	case kindCall, kindSubflow:
		nodes = expandBody(nodes, n.body, n, n.key+".", arguments)
		n.expectedValue = nodes[len(nodes)-1].expectedValue
	case kindLoop:
		n.expectedValue = arguments
		for round := range loopRoundCount {
			nodes = expandBody(nodes, n.body, n, fmt.Sprintf("%s.%d.", n.key, round), n.expectedValue)
			n.expectedValue = nodes[len(nodes)-1].expectedValue
		}
	default:
		n.expectedValue = hashValue(n.key, arguments, reads, formatContent(n.inputVersion), formatContent(n.variableVersion))
	}
	return nodes
}

// formatContent returns the content of an input file or variable, which is empty for version 0.
func formatContent(version int) string {
	if version == 0 {
		return ""
	}
	return fmt.Sprintf("c%03d", version)
}

func hashValue(parts ...string) string {
	digest := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return fmt.Sprintf("h%x", digest[:5])
}
