package lsp

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/flowtest"
)

// catalog has the predeclared names, with their help from the manual.
type catalog struct {
	actions []*action.Definition
	// flowNames are predeclared in every file, and testNames in a test file.
	flowNames, testNames []*symbol
	// members is indexed by module name.
	members map[string][]*symbol
}

func newCatalog(ctx context.Context, actions []*action.Definition) (*catalog, error) {
	manual, err := starlark.Manual(ctx, actions, flowtest.ListBuiltins())
	if err != nil {
		return nil, err
	}
	entries := map[string]starlark.Entry{}
	for _, chapter := range manual {
		for _, entry := range chapter.Entries {
			if !strings.HasPrefix(chapter.Title, "@") {
				entries[entry.Name] = entry
			}
		}
	}
	c := &catalog{actions: actions, members: map[string][]*symbol{}}
	c.flowNames = c.addNames(starlark.ListPredeclared(actions, nil), entries)
	c.testNames = c.addNames(starlark.ListPredeclared(actions, flowtest.ListBuiltins()), entries)
	return c, nil
}

// addNames returns the symbols for the keys of membersByName, and records their members.
func (c *catalog) addNames(membersByName map[string][]string, entries map[string]starlark.Entry) (symbols []*symbol) {
	newSymbol := func(name, qualifiedName string) *symbol {
		sym := &symbol{Entry: entries[qualifiedName], kind: kindFunction}
		sym.Name = name
		return sym
	}
	for _, name := range slices.Sorted(maps.Keys(membersByName)) {
		sym := newSymbol(name, name)
		symbols, c.members[name] = append(symbols, sym), nil
		for _, member := range membersByName[name] {
			sym.kind, c.members[name] = kindModule, append(c.members[name], newSymbol(member, name+"."+member))
		}
	}
	return symbols
}

func (c *catalog) listNames(path string) []*symbol {
	if host.IsTestFile(path) {
		return c.testNames
	}
	return c.flowNames
}

// listFields returns the fields of a step that runs the action with this name. If it is unknown, or is a function, which
// may return any action, they are those of all actions.
func (c *catalog) listFields(actionName string) (fields []*symbol) {
	definitions := c.actions
	index := slices.IndexFunc(definitions, func(d *action.Definition) bool { return d.Name == actionName })
	if actionName == action.Join.Name {
		definitions = nil
	} else if index >= 0 && actionName != action.Call.Name && actionName != action.Loop.Name {
		definitions = definitions[index : index+1]
	}
	for _, field := range starlark.ListFieldHelp(definitions...) {
		fields = append(fields, &symbol{Entry: starlark.Entry{Name: field.Name, Signature: "." + field.Name, Doc: field.Doc}, kind: kindField})
	}
	return fields
}
