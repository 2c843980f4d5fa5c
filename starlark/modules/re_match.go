package modules

import (
	"fmt"
	"strconv"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// span is a range of bytes. Both ends are -1 for a group that did not participate.
type span struct{ start, end int }

type match struct {
	text       string
	groupNames []string
	spans      []span
}

func (m match) getText(group int) string {
	return m.text[max(m.spans[group].start, 0):max(m.spans[group].end, 0)]
}

// listGroups returns the text of each group, including group 0, or fallback for one that did not participate.
func (m match) listGroups(fallback value.Value) value.List {
	groups := make(value.List, len(m.spans))
	for group, span := range m.spans {
		if groups[group] = fallback; span.start >= 0 {
			groups[group] = value.String(m.getText(group))
		}
	}
	return groups
}

func (m match) toFindallItem() value.Value {
	groups := m.listGroups(value.String(""))
	if len(groups) <= 2 {
		return groups[len(groups)-1]
	}
	return groups[1:]
}

const matchType = "re.Match"

func (m match) toObject() value.Value {
	spans, names := make(value.List, len(m.spans)), value.Dict{}
	for group, span := range m.spans {
		spans[group] = value.List{value.Int(span.start), value.Int(span.end)}
		if _, err := strconv.Atoi(m.groupNames[group]); err != nil {
			names = append(names, value.Entry{Key: m.groupNames[group], Value: value.Int(group)})
		}
	}
	return newObject(matchType,
		value.Entry{Key: "groups", Value: m.listGroups(value.None{})}, value.Entry{Key: "spans", Value: spans}, value.Entry{Key: "names", Value: names})
}

func matchMethods() map[string]*Function {
	receiver := newRequiredParam("match", action.Dict, "")
	groupParams := []action.Param{receiver, {Name: "group", Type: action.Int | action.String, Default: value.Int(0)}}
	defaultParams := []action.Param{receiver, {Name: "default", Type: action.Any}}
	methods := map[string]*Function{
		"group":     {Params: groupParams, run: selectGroupItem("groups")},
		"span":      {Params: groupParams, run: selectGroupItem("spans")},
		"start":     {Params: groupParams, run: selectSpanEnd(0)},
		"end":       {Params: groupParams, run: selectSpanEnd(1)},
		"groups":    {Params: defaultParams, run: func(args action.Args) (value.Value, error) { return listGroupsOrDefault(args)[1:], nil }},
		"groupdict": {Params: defaultParams, run: mapNamedGroups},
	}
	for name, method := range methods {
		method.Name = matchType + "." + name
	}
	return methods
}

func getMatchFields(args action.Args) action.Args { return action.Args(args.Dict("match")) }

// selectGroupItem returns a method that looks up its group argument in a list field of the match.
func selectGroupItem(field string) func(action.Args) (value.Value, error) {
	return func(args action.Args) (value.Value, error) {
		key, items := args.Get("group"), getMatchFields(args).List(field)
		if name, isName := key.(value.String); isName {
			key = getMatchFields(args).Dict("names").Get(string(name))
		}
		if index, isInt := key.(value.Int); isInt && index >= 0 && int64(index) < int64(len(items)) {
			return items[index], nil
		}
		return nil, fmt.Errorf("the pattern has no group %s", args.String("group"))
	}
}

func selectSpanEnd(index int) func(action.Args) (value.Value, error) {
	return func(args action.Args) (value.Value, error) {
		span, err := selectGroupItem("spans")(args)
		if err != nil {
			return nil, err
		}
		return span.(value.List)[index], nil
	}
}

func listGroupsOrDefault(args action.Args) (groups value.List) {
	for _, group := range getMatchFields(args).List("groups") {
		if value.IsNone(group) {
			group = args.Get("default")
		}
		groups = append(groups, group)
	}
	return groups
}

func mapNamedGroups(args action.Args) (value.Value, error) {
	groups, named := listGroupsOrDefault(args), value.Dict{}
	for _, entry := range getMatchFields(args).Dict("names") {
		named = append(named, value.Entry{Key: entry.Key, Value: groups[entry.Value.(value.Int)]})
	}
	return named, nil
}
