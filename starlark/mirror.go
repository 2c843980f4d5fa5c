package starlark

import (
	"context"
	"slices"
	"unsafe"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/taint"
)

// mirror is a loop's state in both representations, so that a round converts only the parts that it changed. The
// function may modify imported, so children record its contents at the time of the import.
type mirror struct {
	exported value.Value
	// imported is the result of importTainted(exported). key is that of the entry's key, in a dict or a struct.
	imported, key starlark.Value
	children      []mirror
	// weight is the sizeCounter.weight of the value.
	weight int
	// isFrozen is true if imported cannot be modified, and so needs no comparison with children.
	isFrozen bool
	// items is exported for a list, with spare capacity for the next round.
	items value.List
}

// minFreezeLength is the number of children from which a container's unchanged children are frozen.
const minFreezeLength = 64

// loopCache is the engine.Invocation.Cache of a loop. It assumes that the function does not modify the old elements
// of a large container, and freezes them. If a round then fails, it is repeated with an ordinary copy of the state.
type loopCache struct {
	state mirror
	// isValid is false from the start of a round until state represents its return value.
	isValid bool
	// hasFrozenParts is true if state may contain frozen values. isFreezeDisabled is true once a round was repeated.
	hasFrozenParts, isFreezeDisabled bool
}

// callRound calls f with the cached state if that represents the argument in in.
func (f *stepFunction) callRound(ctx context.Context, in engine.Invocation) (engine.Expansion, error) {
	cache, isCached := (*in.Cache).(*loopCache)
	if !isCached {
		cache = &loopCache{}
		*in.Cache = cache
	}
	if cache.isValid && isSameObject(cache.state.exported, in.Args[0]) {
		cached, printLine, printedCount := in, in.Print, 0
		cached.Args, cache.isValid = value.List{importedArgument{cache.state.imported}}, false
		cached.Print = func(line string) { printedCount++; printLine(line) }
		expansion, err := f.callOnce(ctx, cached, cache)
		if err == nil || !cache.hasFrozenParts || ctx.Err() != nil {
			return expansion, err
		}
		cache.isFreezeDisabled = true
		in.Print = func(line string) {
			if printedCount--; printedCount < 0 { // the function is deterministic, so the earlier lines are in the log
				printLine(line)
			}
		}
	}
	*cache = loopCache{isFreezeDisabled: cache.isFreezeDisabled}
	return f.callOnce(ctx, in, cache)
}

// isSameObject compares the types and addresses in two interfaces. Unlike ==, it distinguishes a tainted string from an equal literal.
func isSameObject[T value.Value](a, b T) bool {
	return *(*[2]unsafe.Pointer)(unsafe.Pointer(&a)) == *(*[2]unsafe.Pointer)(unsafe.Pointer(&b))
}

// isUnchanged reports whether v is m.imported, and nothing in it was modified.
func (m *mirror) isUnchanged(v starlark.Value) bool {
	return isSameObject(m.imported, v) && (m.isFrozen || m.children == nil || m.hasSameChildren())
}

func (m *mirror) hasSameChildren() bool {
	isSame, children := true, m.children
	switch v := m.imported.(type) {
	case *starlark.List:
		isSame = v.Len() == len(children)
		for i := 0; isSame && i < len(children); i++ {
			isSame = children[i].isUnchanged(v.Index(i))
		}
	case *starlark.Dict:
		if v.Len() != len(children) {
			return false
		}
		v.Entries()(func(key, item starlark.Value) bool {
			isSame, children = isSameObject(children[0].key, key) && children[0].isUnchanged(item), children[1:]
			return isSame
		})
	default: // a struct is immutable, but its fields may not be
		for i := 0; isSame && i < len(children); i++ {
			isSame = children[i].isUnchanged(children[i].imported)
		}
	}
	return isSame
}

// mirrorUpdater converts a round's return value. It uses each old mirror at most once, so no two parts of the new state share a container.
type mirrorUpdater struct {
	exporter
	importer
	cache *loopCache
}

// updateState makes c.state represent returned, and reports whether that is valid data without references.
func (c *loopCache) updateState(returned starlark.Value) bool {
	u := mirrorUpdater{importer: importer{level: taint.Untrusted}, cache: c}
	c.isValid = u.updateValue(&c.state, returned, 0)
	return c.isValid
}

// updateValue makes m represent v, whose container has siblingCount children.
func (u *mirrorUpdater) updateValue(m *mirror, v starlark.Value, siblingCount int) (isValid bool) {
	if m.isUnchanged(v) {
		if !m.isFrozen && siblingCount >= minFreezeLength && !u.cache.isFreezeDisabled {
			m.imported.Freeze()
			m.isFrozen, u.cache.hasFrozenParts = true, true
		}
		u.weight += m.weight
		return u.weight <= maxItems
	}
	m.isFrozen = false
	weightBefore := u.weight
	switch v := v.(type) {
	case *starlark.Dict:
		isValid = u.updateDict(m, v)
	case *starlarkstruct.Struct:
		isValid = u.updateStruct(m, v)
	case *starlark.List:
		isValid = u.updateList(m, v)
	case starlark.Iterable:
		isValid = checkLength(v) == nil && u.updateList(m, asTuple(v))
	default:
		exported, err := u.exportValue(v)
		if isValid = err == nil && !value.HasReference(exported); isValid {
			m.exported, m.imported, m.children, m.items = exported, u.importValue(exported), nil, nil
		}
	}
	m.weight = u.weight - weightBefore
	return isValid
}

// resizeChildren inserts or removes children before the last suffixLength, so that there are count. Only a scalar has nil children.
func (m *mirror) resizeChildren(count, suffixLength int) {
	if end := len(m.children) - suffixLength; count < len(m.children) {
		m.children = slices.Delete(m.children, count-suffixLength, end)
	} else if m.children == nil {
		m.children = make([]mirror, count)
	} else {
		m.children = slices.Insert(m.children, end, make([]mirror, count-len(m.children))...)
	}
}

func (u *mirrorUpdater) updateList(m *mirror, list starlark.Indexable) bool {
	if u.enterValue(list) != nil {
		return false
	}
	defer u.leaveValue()
	count, suffixLength := list.Len(), 0
	for suffixLength < min(count, len(m.children)) && isSameObject(m.children[len(m.children)-1-suffixLength].imported, list.Index(count-1-suffixLength)) {
		suffixLength++
	}
	m.resizeChildren(count, suffixLength)
	imported, prefixLength := make([]starlark.Value, count, count+1), 0
	for i := range m.children {
		child := &m.children[i]
		if !u.updateValue(child, list.Index(i), count) {
			return false
		}
		if imported[i] = child.imported; prefixLength == i && i < len(m.items) && isSameObject(m.items[i], child.exported) {
			prefixLength++
		}
	}
	if prefixLength < len(m.items) || m.items == nil { // the previous list is immutable up to its length
		m.items = append(make(value.List, 0, count), m.items[:prefixLength]...)
	}
	for i := prefixLength; i < count; i++ {
		m.items = append(m.items, m.children[i].exported)
	}
	m.exported, m.imported = slices.Clip(m.items), starlark.NewList(imported)
	return true
}

// updateEntries updates the children of m from the keys and values of container, and returns them as entries.
func (u *mirrorUpdater) updateEntries(m *mirror, container starlark.Value, pairs []starlark.Tuple) (_ []value.Entry, isValid bool) {
	if u.enterValue(container) != nil {
		return nil, false
	}
	defer u.leaveValue()
	m.resizeChildren(len(pairs), 0)
	entries := make([]value.Entry, len(pairs))
	for i, pair := range pairs {
		child := &m.children[i]
		key, isString := pair[0].(starlark.String)
		if !isString || !u.updateValue(child, pair[1], len(pairs)) {
			return nil, false
		}
		if child.key != pair[0] {
			child.key = u.importString(string(key))
		}
		entries[i] = value.Entry{Key: string(key), Value: child.exported}
	}
	return entries, true
}

func (u *mirrorUpdater) updateDict(m *mirror, dict *starlark.Dict) bool {
	entries, isValid := u.updateEntries(m, dict, dict.Items())
	imported := starlark.NewDict(len(entries))
	for i := range entries {
		_ = imported.SetKey(m.children[i].key, m.children[i].imported) // cannot fail: the dict is new and the key is a string
	}
	m.exported, m.imported = value.Dict(entries), imported
	return isValid
}

func (u *mirrorUpdater) updateStruct(m *mirror, object *starlarkstruct.Struct) bool {
	entries, isValid := u.updateEntries(m, object, listStructFields(object))
	fields := make(starlark.StringDict, len(entries))
	for i, entry := range entries {
		fields[entry.Key] = m.children[i].imported
	}
	m.exported, m.imported = value.Struct(entries), starlarkstruct.FromStringDict(getStructConstructor(entries), fields)
	return isValid
}
