package starlark

import (
	"fmt"
	"reflect"
	"strconv"
	"time"
	"unsafe"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// summary describes a frozen value, excluding the values reachable from its functions.
type summary struct {
	digest    string
	functions []*Function
	// references are the step fields, handles and secrets in the value.
	references []value.Value
	runInputs  []string
	scripts    []string
}

// summaryKey identifies a container or a long string, whose summary is cached.
type summaryKey struct {
	address unsafe.Pointer
	length  int
}

func newSummaryKey(v starlark.Value) (key summaryKey) {
	const minCachedLength = 256
	switch v := v.(type) {
	case *starlark.List, *starlark.Dict, *starlark.Set, *starlarkstruct.Struct:
		key.address = reflect.ValueOf(v).UnsafePointer()
	case starlark.Tuple:
		if len(v) > 0 {
			key = summaryKey{unsafe.Pointer(&v[0]), len(v)}
		}
	case starlark.String:
		if len(v) >= minCachedLength {
			key = summaryKey{unsafe.Pointer(unsafe.StringData(string(v))), len(v)}
		}
	}
	return key
}

// summarizeValue returns the summary of v, which is at this nesting depth, and freezes v.
func (s *scope) summarizeValue(v starlark.Value, depth int) (*summary, error) {
	key := newSummaryKey(v)
	if key.address != nil {
		for _, summaries := range [...]map[summaryKey]*summary{s.top.summaries, s.summaries} {
			if known := summaries[key]; known != nil {
				return known, nil
			}
		}
	}
	if depth > value.MaxValueDepth {
		return nil, errTooDeep
	}
	sum := new(summary)
	content := append([]byte(v.Type()+" "), serializeLeaf(v, sum)...)
	var order map[*Function]int
	visit := func(child starlark.Value) error {
		inner, err := s.summarizeValue(child, depth+1)
		if err != nil {
			return err
		}
		content = append(append(content, ' '), inner.digest...)
		for _, fn := range inner.functions {
			if _, isSeen := order[fn]; !isSeen {
				putLazily(&order, fn, len(sum.functions))
				sum.functions = append(sum.functions, fn)
			}
			content = strconv.AppendInt(append(content, '#'), int64(order[fn]), 10)
		}
		sum.references, sum.runInputs = append(sum.references, inner.references...), append(sum.runInputs, inner.runInputs...)
		sum.scripts = append(sum.scripts, inner.scripts...)
		return nil
	}
	if err := visitChildren(unwrapValue(v), visit); err != nil {
		return nil, err
	}
	sum.digest = engine.Digest(content)
	sum.references, sum.runInputs, sum.scripts = removeDuplicates(sum.references), removeDuplicates(sum.runInputs), removeDuplicates(sum.scripts)
	v.Freeze()
	if key.address != nil {
		putLazily(&s.summaries, key, sum)
	}
	return sum, nil
}

// unwrapValue returns the values that the non-container v wraps as a tuple, or else v.
func unwrapValue(v starlark.Value) starlark.Value {
	switch v := v.(type) {
	case *starlark.Builtin:
		if v.Receiver() != nil {
			return starlark.Tuple{v.Receiver()}
		}
	case *doneValue:
		return starlark.Tuple{v.value}
	case *actionValue:
		if v.function != nil {
			return starlark.Tuple{v.function.callee()}
		}
	}
	return v
}

// serializeLeaf encodes v without its children, and adds v's functions, references and run inputs to sum.
func serializeLeaf(v starlark.Value, sum *summary) []byte {
	var data value.Value
	switch v := v.(type) {
	case *starlark.List, starlark.Tuple, *starlark.Dict, *starlark.Set, *starlarkstruct.Struct:
		return nil
	case starlark.String:
		return []byte(v)
	case startime.Time:
		return fmt.Append(nil, time.Time(v).Format(time.RFC3339Nano), time.Time(v).Location())
	case *Function:
		sum.functions = []*Function{v}
		return nil
	case runInfo:
		sum.runInputs = lang.ListRunInputs("run", "")
	case *starlarkstruct.Module:
		sum.runInputs = lang.ListRunInputs(v.Name, "")
	case *starlark.Builtin:
		if v.Name() == "time.now" {
			sum.runInputs = []string{v.Name()}
		}
	case *handle, *stepResult:
		data = value.Ref{Step: asHandle(v).step}
	case *reference:
		data = v.value
	case *actionValue:
		data, sum.scripts = describeAction(v), listScripts(v.definition, v.Args)
	}
	if data == nil {
		return []byte(v.String())
	}
	value.Walk(data, func(part value.Value) {
		switch part.(type) {
		case value.Ref, value.Secret, value.RunError:
			sum.references = append(sum.references, part)
		}
	})
	return value.AppendStored(nil, data)
}

func describeAction(a *actionValue) value.Value {
	description := value.List{value.String(a.Name)}
	for _, arg := range a.Args {
		if arg.Key != capturedArgument {
			description = append(description, value.Dict{arg})
		}
	}
	return description
}
