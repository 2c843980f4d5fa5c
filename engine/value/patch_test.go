package value_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/value"
)

func generateValue(random *rand.Rand, depth int) value.Value {
	decimal, _ := value.ParseDecimal("1.50")
	scalars := []value.Value{
		value.None{}, value.Int(1), value.Float(1), value.Float(0), value.Float(math.Copysign(0, -1)), value.Float(math.NaN()),
		value.Int(9007199254740993), decimal, value.String("a\n"), value.Bytes("a\n"), value.String("\xff"),
	}
	if depth == 0 || random.IntN(4) == 0 {
		return scalars[random.IntN(len(scalars))]
	}
	entries := make([]value.Entry, random.IntN(4))
	for i := range entries {
		entries[i] = generateEntry(random, depth-1)
	}
	switch random.IntN(3) {
	case 0:
		return value.Dict(entries)
	case 1:
		return value.Struct(entries)
	}
	return value.MapList(entries, func(entry value.Entry) value.Value { return entry.Value })
}

func generateEntry(random *rand.Rand, depth int) value.Entry {
	return value.Entry{Key: []string{"$", "a", "b", "c", "d"}[random.IntN(5)] + strconv.Itoa(random.Int()), Value: generateValue(random, depth)}
}

// editSlice returns a copy of elements with random insertions, removals and edits.
func editSlice[S ~[]T, T any](random *rand.Rand, elements S, generate func() T, edit func(T) T) S {
	elements = slices.Clone(elements)
	for range random.IntN(3) {
		switch index := random.IntN(len(elements) + 1); {
		case index == len(elements) || random.IntN(4) == 0:
			elements = slices.Insert(elements, index, generate())
		case random.IntN(3) == 0:
			elements = slices.Delete(elements, index, index+1)
		default:
			elements[index] = edit(elements[index])
		}
	}
	return elements
}

func editValue(random *rand.Rand, v value.Value) value.Value {
	newEntry := func() value.Entry { return generateEntry(random, 2) }
	editEntry := func(entry value.Entry) value.Entry {
		return value.Entry{Key: entry.Key, Value: editValue(random, entry.Value)}
	}
	switch v := v.(type) {
	case value.List:
		return editSlice(random, v, func() value.Value { return generateValue(random, 2) }, func(item value.Value) value.Value { return editValue(random, item) })
	case value.Dict:
		return editSlice(random, v, newEntry, editEntry)
	case value.Struct:
		return editSlice(random, v, newEntry, editEntry)
	}
	return generateValue(random, 1)
}

func TestPatchReproducesValueAndSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		before := value.List{generateValue(random, 3), generateValue(random, 3)}
		after := editValue(random, editValue(random, before))
		original, expected := value.AppendStored(nil, before), value.AppendStored(nil, after)
		patch, growth, ok := value.CreatePatch(before, after, math.MaxInt)
		if !ok || growth != len(expected)-len(original) {
			t.Fatalf("from %s to %s: ok is %v and growth is %d, expected %d", original, expected, ok, growth, len(expected)-len(original))
		}
		patched, err := value.ParseStored(original)
		if err == nil {
			patched, err = value.ApplyPatch(patched, patch)
		}
		if err != nil || !value.AreEqual(patched, after) {
			t.Fatalf("%s with the patch %s is %s, %v; expected %s", original, patch, value.AppendStored(nil, patched), err, expected)
		}
	}
}

func TestPatchContainsOnlyTheChanges(t *testing.T) {
	before, _ := value.ParseJSON([]byte(`{"page": 1, "rows": [1, 2, 3]}`))
	after, _ := value.ParseJSON([]byte(`{"page": 2, "rows": [1, 2, 3, 4]}`))
	const expected = `[[[],0,1,["page",2]],[[1],3,3,[4]]]`
	if patch, _, _ := value.CreatePatch(before, after, 100); string(patch) != expected {
		t.Errorf("got %s, expected %s", patch, expected)
	}
	if _, _, ok := value.CreatePatch(before, after, 20); ok {
		t.Error("a patch exceeds maxBytes")
	}
	if _, err := value.ApplyPatch(value.List{}, []byte(expected)); err == nil {
		t.Error("a patch applies to another value")
	}
}

func TestDocumentSelectsElements(t *testing.T) {
	document := value.NewDocument([]byte(` {"b\u00e9" : [ 9007199254740993 , {"z": 0.1234567890123456789, "a": 1.0} ], "0": []} `))
	for expected, keys := range map[string][]value.Value{
		`9007199254740993`:                    {value.String("bé"), value.Int(0)},
		`{"z":0.1234567890123456789,"a":1.0}`: {value.String("bé"), value.Int(-1)},
		"missing key":                         {value.String("b")},
		"missing index":                       {value.String("bé"), value.Int(2)},
		"missing negative index":              {value.String("bé"), value.Int(-3)},
		"missing index of a dict":             {value.Int(0)},
		"missing key of a list":               {value.String("bé"), value.String("0")},
		"missing index of a number":           {value.String("bé"), value.Int(0), value.Int(0)},
	} {
		element, found := document, true
		for i := 0; found && i < len(keys); i++ {
			element, found = element.Select(keys[i])
		}
		if found != (expected[0] != 'm') {
			t.Errorf("%s: found is %v", expected, found)
		} else if found {
			parsed, err := element.Parse()
			if actual, _ := value.AppendJSON(nil, parsed); err != nil || string(actual) != expected {
				t.Errorf("got %s, %v; expected %s", actual, err, expected)
			}
		}
	}
	for _, text := range []string{`[1, 2`, `[1, 2,]`, `[1] [2]`, `[1, {"a": 1, "a": 2}]`, "[1, \"\xff\"]", `[1}`} {
		if _, found := value.NewDocument([]byte(text)).Select(value.Int(0)); found {
			t.Errorf("selected an item of the invalid JSON %s", text)
		}
	}
}
