package starlark

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// describeTaint lists the strings in v with their origins.
func describeTaint(v starlark.Value) (description string) {
	if s, isString := v.(starlark.String); isString {
		return fmt.Sprint(s, taint.GetLevel(s), taint.IsInput(s), " ")
	}
	_ = visitChildren(v, func(child starlark.Value) error {
		description += describeTaint(child)
		return nil
	})
	return description
}

func TestDecodeJSONEqualsParseAndImport(t *testing.T) {
	for _, text := range []string{
		`[{"z": 9007199254740993, "a b": 1.0, "": ""}, {"z": 0.1234567890123456789, "a\u0020b": "$(x)\n\ud83d\ude00"}]`,
		`[123456789012345678901234567890, -0, -0.0, 1e3, 1E400, 1.50, null, true, false, [], {}, [[1, 2], [3]], "é"]`,
		`{"rows": [1, [2], 3], "next": [4]}`, `"text"`, strings.Repeat("[", 1000) + strings.Repeat("]", 1000),
		``, `[1,]`, `[1] 2`, `{"a": 1, "\u0061": 2}`, `{"a"}`, `{1: 2}`, `[1}`, "[\"\xff\"]", `["\ud83d"]`, `[1e99999]`, `[`,
		strings.Repeat("[", 1001) + strings.Repeat("]", 1001),
	} {
		parsed, expectedErr := value.ParseJSON([]byte(text))
		decoded, err := new(stepFunction).DecodeJSON(strings.NewReader(text))
		if (err == nil) != (expectedErr == nil) {
			t.Errorf("%.60s: got the error %v, expected %v", text, err, expectedErr)
		} else if err == nil {
			actual := decoded.(importedArgument).Value
			exported, _ := Export(actual)
			expectEqual(t, formatStored(exported), formatStored(parsed))
			expectEqual(t, describeTaint(actual), describeTaint(importTainted(parsed)))
		}
	}
}

func TestStreamedValueEqualsStoredForm(t *testing.T) {
	const row = `{"z": 9007199254740993, "a": [1 << 70, 1.0, 1e300, float("nan"), None, True, "é\n\"", "é"[:1], b"x", decimal("1.50")],
        "tagged": {"$a": 1}, "empty": [{}, []], "other": (struct(a = 1), set([2]))}`
	call := func(result string, allowsStreaming bool) (engine.Expansion, error) {
		function := newProject(t, `step("a", call(lambda: [`+row+`] * 4000 + `+result+`))`).loadLastStep().Work.Action.Function
		return function.Call(t.Context(), engine.Invocation{Step: "a", AllowsStreaming: allowsStreaming})
	}
	expected, _ := call("[]", false)
	streamed, err := call("[]", true)
	if err != nil || streamed.WriteValue == nil {
		t.Fatalf("the value is not streamed: %v", err)
	}
	var actual strings.Builder
	if err := streamed.WriteValue(&actual); err != nil || actual.String() != formatStored(expected.Value) {
		t.Errorf("got %.400s, %v; expected %.400s", &actual, err, formatStored(expected.Value))
	}
	_, err = call("[{1: 2}]", true)
	expectError(t, err, "requires string keys")
	if expansion, err := call("[{'a': run.error}]", true); err == nil && expansion.WriteValue != nil {
		t.Error("a value with a reference is streamed")
	}
}

// TestCachedRoundsEqualUncachedRounds runs each body as a loop's function, with and without engine.Invocation.Cache.
func TestCachedRoundsEqualUncachedRounds(t *testing.T) {
	for name, body := range map[string]string{
		"append":            `rows.append(row)`,
		"concatenate":       `rows = rows + [row]`,
		"prepend":           `rows = [row] + rows`,
		"sliding window":    `rows = rows[1:] + [row]`,
		"shrink and grow":   `rows = rows[:-3] if n % 2 else rows + [row]`,
		"reverse":           `rows = reversed(rows)`,
		"modify every time": `rows[n]["tags"].append("a b")`,
		"modify late":       `rows[0]["tags"].extend(["a b"] if n > 3 else []) if n > 3 else None`,
		"equal literal":     `rows[0]["name"] = "a b"`,
		"equal literal key": `rows[0]["tags"] = rows[0].pop("tags")`,
		"key order":         `rows[0]["id"] = rows[0].pop("id")`,
		"equal number":      `rows[0]["id"] = [0, 0.0, -0.0, decimal("0.00")][n % 4]`,
		"shared row":        `rows += [rows[-1], row, row]; rows[-4]["tags"].append(n)`,
		"shared list":       `rows[1]["tags"] = rows[0]["tags"] if n == 2 else rows[1]["tags"] + [n]; rows[0]["tags"].append(n) if n > 2 else None`,
		"tuple and set":     `rows.append({"tags": (n, set([n]))}) if n % 2 == 0 else rows[-1]["tags"][1].append(type(rows[-1]["tags"]))`,
		"struct":            `rows.append(struct(tags = [n])) if n == 0 else rows[-1].tags.append("")`,
		"large dict":        `rows[0] = {"k%d" % i: [i] for i in range(70)} if n == 0 else rows[0]; rows[0]["k1"].append(n) if n > 4 else None`,
		"captured":          `rows.append(row); unused = call(lambda: rows) if n == 4 else None`,
		"changed type":      `rows[0] = [[1, 2], {"a": 1}, [1, 2, 3], "a b"][n % 4]`,
	} {
		t.Run(name, func(t *testing.T) {
			function := newProject(t, `
def new_row(n):
    return {"id": n, "name": "a b", "tags": []}

def update(rows, n):
    row = new_row(n)
    `+body+`
    return rows

def advance(state):
    n, rows = state or (0, [new_row(i) for i in range(80)])
    print("before", n)
    rows = update(rows, n)
    print("after", n)
    return (n + 1, rows)

step("a", loop(advance))`).loadLastStep().Work.Action.Function
			if actual, expected := traceRounds(t, function, new(any)), traceRounds(t, function, nil); !slices.Equal(actual, expected) {
				t.Errorf("got      %.3000q\nexpected %.3000q", actual, expected)
			}
		})
	}
}

// traceRounds returns the printed lines and the values of eight rounds, and checks the cached state after each.
func traceRounds(t *testing.T, function engine.Function, cache *any) (trace []string) {
	states := value.List{value.None{}}
	for round := range 8 {
		expansion, err := function.Call(t.Context(), engine.Invocation{
			Step: "a", Round: true, Args: value.List{states[round]}, Cache: cache, Print: func(line string) { trace = append(trace, line) },
		})
		if err != nil {
			t.Fatal(err)
		}
		if states = append(states, expansion.Value); cache != nil && (*cache).(*loopCache).isValid {
			actual, expected := (*cache).(*loopCache).state.imported, importTainted(expansion.Value)
			expectEqual(t, actual.String()+describeTaint(actual), expected.String()+describeTaint(expected))
		}
	}
	for _, state := range states { // a later round must not have changed an earlier value
		trace = append(trace, formatStored(state))
	}
	return trace
}

func TestOperationsWithoutImportEqualTheInterpreter(t *testing.T) {
	containers := parseJSON(t, `[[1, 2, 3], [], {"a": 1, "": 2}, "abc", null]`).(value.List)
	arguments := parseJSON(t, `[null, 0, 1, -1, 3, -4, 9, 4294967296, "a", "b", 1.0]`).(value.List)
	check := func(name string, operands ...value.Value) {
		if actual, isComputed := computeWithoutImport(name, operands); isComputed {
			result, err := computeOperation(name, new(importer).importList(operands))
			if err != nil {
				t.Fatalf("%s of %s: %v", name, formatStored(value.List(operands)), err)
			}
			expected, _ := Export(result)
			expectEqual(t, formatStored(actual), formatStored(expected))
		}
	}
	for _, container := range containers {
		check(opCall, value.String("len"), value.List{container}, value.Dict{})
		check("+", container)
		for _, other := range containers {
			check("+", container, other)
		}
		for _, first := range arguments {
			check(opMethod, container, value.String("get"), value.List{first}, value.Dict{})
			for _, second := range arguments {
				check(opMethod, container, value.String("get"), value.List{first, second}, value.Dict{})
				check(opSlice, container, first, second, value.None{})
				check(opSlice, container, first, value.None{}, second)
			}
		}
	}
}

func TestIntsCompareExactlyWithFloats(t *testing.T) {
	newProject(t, `
expect([9007199254740993 > 9007199254740992.0, 9007199254740992.0 == 9007199254740993, -9007199254740993 < -9007199254740992.0], [True, False, True])
expect([1 == 1.0, 0.5 < 1, 2 <= 1.5, -0.0 == 0, 1 < float("nan"), float("inf") > 1], [True, True, False, True, True, True])
`).loadFlow()
}
