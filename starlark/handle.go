package starlark

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

func listResultFields(definitions ...*action.Definition) []string {
	var fields []string
	for _, definition := range definitions {
		if definition.Output {
			fields = append(fields, "output", "lines", "json", "output_file")
		}
		for _, field := range definition.Fields {
			fields = append(fields, field.Name)
		}
	}
	return removeDuplicates(append(fields, "status", "ok", "error", "attempts", "dir"))
}

// handle is the result of step(). Its fields are references.
type handle struct {
	step   string
	fields []string
}

func (h *handle) Type() string          { return "step" }
func (h *handle) String() string        { return fmt.Sprintf("<step %q>", h.step) }
func (h *handle) Freeze()               {}
func (h *handle) Truth() starlark.Bool  { return true }
func (h *handle) Hash() (uint32, error) { return starlark.String(h.step).Hash() }
func (h *handle) AttrNames() []string   { return slices.Clone(h.fields) }

func (h *handle) Attr(name string) (starlark.Value, error) {
	if err := h.checkField(name); err != nil {
		return nil, err
	}
	return &reference{value.Ref{Step: h.step, Field: name}, 1}, nil
}

func (h *handle) checkField(name string) error {
	if slices.Contains(h.fields, name) {
		return nil
	}
	suggestion := lang.FormatSuggestion(name, h.fields)
	if name == "stdout" || name == "body" || name == "text" {
		suggestion = lang.FormatSuggestion("output", h.fields)
	}
	return lang.NewError(fmt.Sprintf("step %q has no field .%s%s", h.step, name, suggestion),
		"its fields are "+strings.Join(h.fields, ", "))
}

func (h *handle) newNotValueError() error {
	return lang.NewError(fmt.Sprintf("step %q itself is not a value", h.step),
		"use one of its fields: ."+strings.Join(h.fields, ", ."))
}

// Binary rejects every operator, with a hint to use a field of the handle.
func (h *handle) Binary(op syntax.Token, _ starlark.Value, _ starlark.Side) (starlark.Value, error) {
	if op == syntax.GTGT || op == syntax.LTLT {
		return nil, lang.NewError("steps are not ordered with "+op.String(), "declare the dependency with needs: step(name, action, needs = earlier)")
	}
	return nil, h.newNotValueError()
}

// stepResult is a handle that was passed to a function step. Its fields are values, resolved lazily.
type stepResult struct {
	handle
	resolve      func(value.Value) (value.Value, error)
	cachedFields starlark.StringDict
}

// getResult returns the scope's own stepResult for step. A child function may capture its
// parent's, but runs later and concurrently with its siblings.
func (s *scope) getResult(step string) starlark.Value {
	if s.results[step] == nil {
		putLazily(&s.results, step, &stepResult{handle{step, s.allFields}, s.resolve, starlark.StringDict{}})
	}
	return s.results[step]
}

func (r *stepResult) Attr(name string) (starlark.Value, error) {
	if v, known := r.cachedFields[name]; known {
		return v, nil
	}
	if err := r.checkField(name); err != nil {
		return nil, err
	}
	resolved, err := r.resolve(value.Ref{Step: r.step, Field: name})
	if err != nil {
		return nil, err
	}
	r.cachedFields[name] = importTainted(resolved)
	return r.cachedFields[name], nil
}

func asHandle(v starlark.Value) *handle {
	switch v := v.(type) {
	case *handle:
		return v
	case *stepResult:
		return &v.handle
	}
	return nil
}
