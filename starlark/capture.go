package starlark

import (
	"fmt"
	"math"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// captures tracks the functions passed to call() and loop() in a scope. They run later, so
// reachable containers are frozen and rebinding a captured variable is an error.
type captures struct {
	functions map[*Function]*stepFunction
	// constantFunctions has the first instance of each function that reads no variable and has no default.
	constantFunctions map[*lang.Function]*Function
	// orderedFunctions makes the first reported error deterministic.
	orderedFunctions []*stepFunction
	// incompleteActions have a function that reads a variable that is not yet assigned.
	incompleteActions []*actionValue
	summaries         map[summaryKey]*summary
}

// closure is a function together with every value reachable from it.
type closure struct {
	position     lang.Position
	fingerprint  engine.Fingerprint
	references   value.List
	scripts      []string
	variables    []capturedVariable
	isIncomplete bool
}

// capturedVariable is a variable and its value when the function was passed to call() or loop().
type capturedVariable struct {
	owner *Function
	lang.Variable
	value starlark.Value
}

func (s *scope) captureFunction(fn *Function, position lang.Position) (*stepFunction, error) {
	if known := s.top.functions[fn]; known != nil && s.inFunction() {
		return known, nil
	}
	fn = s.internFunction(fn)
	if known := s.functions[fn]; known != nil {
		if err := known.closure.checkRebinding(); err != nil || !known.closure.isIncomplete {
			return known, err
		}
	}
	c, err := s.buildClosure(fn, position)
	captured := &stepFunction{evaluation: s.evaluation, fn: fn, closure: c}
	putLazily(&s.functions, fn, captured)
	s.orderedFunctions = append(s.orderedFunctions, captured)
	return captured, err
}

// internFunction returns an earlier function that is equivalent to fn, or fn. The steps of a loop then share one closure.
func (s *scope) internFunction(fn *Function) *Function {
	if len(fn.code.Variables) > 0 {
		return fn
	}
	for i := range fn.NumParams() {
		if fn.ParamDefault(i) != nil {
			return fn
		}
	}
	if s.constantFunctions[fn.code] == nil {
		putLazily(&s.constantFunctions, fn.code, fn)
	}
	return s.constantFunctions[fn.code]
}

// finalizeFunctions completes the closures after the scope has finished executing.
func (s *scope) finalizeFunctions() (err error) {
	for _, f := range s.orderedFunctions {
		if err := f.closure.checkRebinding(); err != nil {
			return err
		}
		if f.closure.isIncomplete {
			if f.closure, err = s.buildClosure(f.callee(), f.closure.position); err != nil {
				return f.closure.position.Wrap(err)
			}
		}
		f.closure.variables = nil
	}
	for _, a := range s.incompleteActions {
		a.Args[len(a.Args)-1].Value = a.function.closure.references
	}
	s.orderedFunctions, s.incompleteActions = nil, nil
	return nil
}

func (c *closure) checkRebinding() error {
	var globals globalsReader
	for _, p := range c.variables {
		if !isIdentical(p.value, globals.readVariable(p.owner, p.Variable)) {
			return p.Position.Wrap(lang.NewError(
				fmt.Sprintf("%s changes after the step at %s captures this function, which runs later and would read only its last value", p.Name, c.position),
				fmt.Sprintf("pass the value as an argument, call(fn, %s), or bind it with a default: lambda %[1]s = %[1]s: ...", p.Name)))
		}
	}
	return nil
}

func isIdentical(a, b starlark.Value) bool {
	switch a := a.(type) {
	case starlark.Tuple:
		b, ok := b.(starlark.Tuple)
		return ok && len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
	case starlark.Float:
		b, ok := b.(starlark.Float)
		return ok && math.Float64bits(float64(a)) == math.Float64bits(float64(b))
	}
	return a == b
}

// globalsReader caches the globals of the executing module, which the interpreter copies on each access.
type globalsReader struct {
	owner   *module
	globals starlark.StringDict
}

// readVariable returns the value of v in fn, or nil if v is unassigned.
func (g *globalsReader) readVariable(fn *Function, v lang.Variable) starlark.Value {
	if v.FreeIndex >= 0 {
		_, value := fn.FreeVar(v.FreeIndex)
		return value
	}
	if m := fn.module; m.globals != nil {
		return m.globals[v.Name]
	} else if g.owner != m {
		g.owner, g.globals = m, fn.Globals()
	}
	return g.globals[v.Name]
}

type closureBuilder struct {
	*scope
	closure
	globals          globalsReader
	fingerprintParts strings.Builder
	// queue contains the reachable functions, and visited maps each to its index in queue.
	queue   []*Function
	visited map[*Function]int
	refs    []value.Value
}

func (s *scope) buildClosure(callee starlark.Callable, position lang.Position) (*closure, error) {
	c := closureBuilder{scope: s, position: position, visited: map[*Function]int{}}
	if fn, isFunction := callee.(*Function); isFunction {
		c.queue, c.visited[fn] = []*Function{fn}, 0
	} else if err := c.addVariable(callee.Name(), callee); err != nil {
		return &closure{position: position}, err
	}
	for next := 0; next < len(c.queue); next++ {
		if err := c.addFunction(c.queue[next]); err != nil {
			return &closure{position: position}, err
		}
	}
	result := c.closure
	result.fingerprint, result.references = engine.Fingerprint(c.fingerprintParts.String()), removeDuplicates(c.refs)
	return &result, nil
}

func (c *closureBuilder) addFunction(fn *Function) error {
	c.fingerprintParts.WriteString(string(fn.code.Fingerprint))
	c.addRunInputs(fn.code.RunInputs)
	c.addScripts(fn)
	for i := range fn.NumParams() {
		if fallback := fn.ParamDefault(i); fallback != nil {
			name, _ := fn.Param(i)
			if err := c.addVariable(name, fallback); err != nil {
				return err
			}
		}
	}
	for _, v := range fn.code.Variables {
		value := c.globals.readVariable(fn, v)
		if value == nil {
			c.isIncomplete = true
			continue
		}
		if v.FreeIndex >= 0 || fn.module.globals == nil {
			c.variables = append(c.variables, capturedVariable{fn, v, value})
		}
		if err := c.addVariable(v.Name, value); err != nil {
			return err
		}
	}
	return nil
}

func (c *closureBuilder) addRunInputs(inputs []string) {
	for _, input := range inputs {
		var content string
		switch input {
		case "run.id":
			content = c.request.RunID
		case "run.flow":
			content = c.readFlowName(input)
		case "run.time":
			content = c.request.Time.UTC().Format(time.RFC3339Nano) + c.flow.Settings.Timezone
		case "time.now":
			content = c.request.Started.UTC().Format(time.RFC3339Nano) + c.flow.Settings.Timezone
		}
		c.fingerprintParts.WriteString(string(engine.FingerprintPart(input, []byte(content))))
	}
}

func (c *closureBuilder) addVariable(name string, value starlark.Value) error {
	sum, err := c.summarizeValue(value, 0)
	if err != nil {
		return fmt.Errorf("the function uses %s: %w", name, err)
	}
	content, repeats := []byte(sum.digest), false
	for _, fn := range sum.functions {
		if index, seen := c.visited[fn]; seen {
			content, repeats = fmt.Appendf(content, " %d", index), true
			continue
		}
		content = append(content, " new"...)
		c.visited[fn], c.queue = len(c.queue), append(c.queue, fn)
	}
	// A function that is visited for the first time adds its own fingerprint part.
	if _, isFunction := value.(*Function); !isFunction || repeats {
		c.fingerprintParts.WriteString(string(engine.FingerprintPart("variable "+name, content)))
	}
	c.addRunInputs(sum.runInputs)
	c.refs, c.scripts = append(c.refs, sum.references...), append(c.scripts, sum.scripts...)
	return nil
}
