package starlark

import (
	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// bindFunction returns a step function that is implemented in Go. values are the script's values that
// implementation uses: like a function's variables, they are frozen, fingerprinted and searched for references.
func (s *scope) bindFunction(name string, position lang.Position, values starlark.Tuple, implementation func(Call) (starlark.Value, error)) (*stepFunction, error) {
	bound := &stepFunction{evaluation: s.evaluation, builtin: newBuiltin(name, implementation).BindReceiver(values)}
	var err error
	bound.closure, err = s.buildClosure(bound.builtin, position)
	s.orderedFunctions = append(s.orderedFunctions, bound)
	return bound, err
}
