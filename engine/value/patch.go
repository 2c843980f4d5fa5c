package value

import (
	"errors"
	"math"
	"slices"
)

// A patch is the stored form of a list of edits. An edit is [path, start, end, items]: it replaces the items or entries
// from start to end in the container that path, a list of indexes, selects.

// CreatePatch returns the patch that converts before to after, and the number of bytes by which the stored form grows.
// ok is false if they are not containers of one type, or if the patch would exceed maxBytes. Parts that share memory
// are not traversed.
func CreatePatch(before, after Value, maxBytes int) (patch []byte, growth int, ok bool) {
	b := patchBuilder{patch: []byte{'['}, maxBytes: maxBytes}
	if !b.diffContainers(before, after) || b.isFull() {
		return nil, 0, false
	}
	return append(b.patch, ']'), b.growth, true
}

type patchBuilder struct {
	patch            []byte
	path             List
	growth, maxBytes int
}

func (b *patchBuilder) isFull() bool { return len(b.patch) >= b.maxBytes }

// diffContainers adds the edits that convert before to after, or returns false if their stored forms differ in type.
func (b *patchBuilder) diffContainers(before, after Value) bool {
	switch before := before.(type) {
	case List:
		after, isList := after.(List)
		if isList {
			diffElements(b, before, after, areSame, b.diffContainers, func(items []Value) Value { return List(items) })
		}
		return isList
	case Dict:
		after, isDict := after.(Dict)
		return isDict && before.requiresTag() == after.requiresTag() && b.diffEntries(before, after)
	case Struct:
		after, isStruct := after.(Struct)
		return isStruct && b.diffEntries(before, after)
	}
	return false
}

func (b *patchBuilder) diffEntries(before, after []Entry) bool {
	diffEntry := func(before, after Entry) bool {
		return before.Key == after.Key && b.diffContainers(before.Value, after.Value)
	}
	// Keys and values in a list take as many bytes as the entries of a dict.
	diffElements(b, before, after, areSameEntries, diffEntry, func(entries []Entry) Value { return List(FlattenEntries(entries)) })
	return true
}

// diffElements pairs the elements between the common prefix and suffix by index. toList converts elements to the items of an edit.
func diffElements[T any](b *patchBuilder, before, after []T, isSame, diffElement func(T, T) bool, toList func([]T) Value) {
	index, beforeEnd, afterEnd := 0, len(before), len(after)
	if commonLength := min(beforeEnd, afterEnd); isSameSlice(before[:commonLength], after[:commonLength]) {
		index = commonLength
	}
	for index < min(beforeEnd, afterEnd) && isSame(before[index], after[index]) {
		index++
	}
	for index < min(beforeEnd, afterEnd) && isSame(before[beforeEnd-1], after[afterEnd-1]) {
		beforeEnd, afterEnd = beforeEnd-1, afterEnd-1
	}
	for ; index < min(beforeEnd, afterEnd) && !b.isFull(); index++ {
		b.path = append(b.path, Int(index))
		isDone := isSame(before[index], after[index]) || diffElement(before[index], after[index])
		if b.path = b.path[:len(b.path)-1]; !isDone {
			b.addEdit(index, index+1, toList(before[index:index+1]), toList(after[index:index+1]))
		}
	}
	if beforeEnd != afterEnd && !b.isFull() {
		b.addEdit(index, beforeEnd, toList(before[index:beforeEnd]), toList(after[index:afterEnd]))
		if len(before) > 0 && len(after) > 0 { // the elements have one more separator in the container than in the edit
			b.growth += min(afterEnd-index, 1) - min(beforeEnd-index, 1)
		}
	}
}

func (b *patchBuilder) addEdit(start, end int, removed, added Value) {
	if len(b.patch) > len("[") {
		b.patch = append(b.patch, ',')
	}
	b.patch = AppendStored(b.patch, List{b.path, Int(start), Int(end)})
	b.patch[len(b.patch)-1] = ','
	addedStart := len(b.patch)
	b.patch = AppendStored(b.patch, added)
	b.growth += len(b.patch) - addedStart - len(AppendStored(nil, removed))
	b.patch = append(b.patch, ']')
}

// areSame is AreEqual without encoding, and in constant time for containers that share memory.
func areSame(a, b Value) bool {
	switch a := a.(type) {
	case List:
		b, isList := b.(List)
		return isList && (isSameSlice(a, b) || slices.EqualFunc(a, b, areSame))
	case Dict:
		b, isDict := b.(Dict)
		return isDict && (isSameSlice(a, b) || slices.EqualFunc(a, b, areSameEntries))
	case Struct:
		b, isStruct := b.(Struct)
		return isStruct && (isSameSlice(a, b) || slices.EqualFunc(a, b, areSameEntries))
	case Float:
		b, isFloat := b.(Float)
		return isFloat && math.Float64bits(float64(a)) == math.Float64bits(float64(b))
	case None, Bool, Int, String, Bytes, Decimal:
		return a == b
	}
	return AreEqual(a, b)
}

func areSameEntries(a, b Entry) bool { return a.Key == b.Key && areSame(a.Value, b.Value) }

// isSameSlice reports whether a and b are both empty, or have the same elements in the same memory.
func isSameSlice[S ~[]T, T any](a, b S) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}

var errInvalidPatch = errors.New("the patch does not match the value")

// ApplyPatch returns v with the edits of patch. It modifies the containers of v, which must not be shared.
func ApplyPatch(v Value, patch []byte) (Value, error) {
	parsed, err := ParseStored(patch)
	if err != nil {
		return nil, err
	}
	for _, encoded := range WrapInList(parsed) {
		edit := WrapInList(encoded)
		if len(edit) != 4 {
			return nil, errInvalidPatch
		}
		if v, err = applyEdit(v, WrapInList(edit[0]), edit[1], edit[2], WrapInList(edit[3])); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func applyEdit(container Value, path List, start, end Value, items List) (_ Value, err error) {
	switch container := container.(type) {
	case List:
		return editElements(container, path, start, end, items, items, func(item *Value) *Value { return item })
	case Dict:
		return editElements(container, path, start, end, items, pairEntries(items), getEntryValue)
	case Struct:
		return editElements(container, path, start, end, items, pairEntries(items), getEntryValue)
	}
	return nil, errInvalidPatch
}

func getEntryValue(entry *Entry) *Value { return &entry.Value }

// editElements applies an edit to elements or, if path is not empty, to one of them. added is items as elements.
func editElements[S ~[]T, T any](elements S, path List, start, end Value, items List, added []T, getValue func(*T) *Value) (_ S, err error) {
	if len(path) > 0 {
		index, isInt := path[0].(Int)
		if !isInt || index < 0 || int(index) >= len(elements) {
			return nil, errInvalidPatch
		}
		child := getValue(&elements[index])
		*child, err = applyEdit(*child, path[1:], start, end, items)
		return elements, err
	}
	from, _ := start.(Int)
	to, isInt := end.(Int)
	if !isInt || from < 0 || from > to || int(to) > len(elements) {
		return nil, errInvalidPatch
	}
	return slices.Replace(elements, int(from), int(to), added...), nil
}
