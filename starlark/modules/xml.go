package modules

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/format"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newXMLModule() Module {
	searchParams := []action.Param{
		newRequiredParam("element", action.Dict, "An element that xml.decode returned, or one of its descendants."),
		newRequiredParam("path", action.String, `Tags from element's children downward, such as "channel/item". * matches any tag, and // any depth.`),
	}
	return Module{Name: "xml", Functions: []*Function{{
		Name:   "xml.decode",
		Doc:    "Parses an XML document and returns its root element: a dict with the keys tag, namespace, attributes, text, children and tail.",
		Params: []action.Param{newTextParam("The document.")},
		run:    func(args action.Args) (value.Value, error) { return format.DecodeXML(args.String("text")) },
	}, {
		Name: "xml.find", Doc: "Returns the first element at a path, or None.",
		Params: searchParams,
		run: func(args action.Args) (value.Value, error) {
			elements, err := findElements(args)
			if len(elements) == 0 {
				return value.None{}, err
			}
			return elements[0], nil
		},
	}, {
		Name: "xml.findall", Doc: "Returns the list of elements at a path, in document order.",
		Params: searchParams,
		run:    func(args action.Args) (value.Value, error) { return findElements(args) },
	}}}
}

func findElements(args action.Args) (value.List, error) {
	element, path := args.Dict("element"), args.String("path")
	if _, isElement := element.Get("children").(value.List); !isElement {
		return nil, errors.New("element has no list of children; pass a dict that xml.decode returned")
	}
	steps := strings.Split(strings.TrimPrefix(path, "./"), "/")
	if strings.ContainsAny(path, "[]@:{}()") || strings.Contains(path, "..") || steps[len(steps)-1] == "" || path[0] == '/' && steps[1] != "" {
		return nil, fmt.Errorf(`path %q is not supported; write relative tags without a prefix, * and //, as in "channel/item" or "//item"`, path)
	}
	return appendDescendants(value.List{}, element, steps, map[int]bool{0: true}), nil
}

// appendDescendants appends the descendants of parent that match steps. pending
// contains the indexes of the steps that a child may match. An empty step is "//".
func appendDescendants(found value.List, parent value.Dict, steps []string, pending map[int]bool) value.List {
	children, _ := parent.Get("children").(value.List)
	for _, child := range children {
		element, _ := child.(value.Dict)
		next := map[int]bool{}
		for index := range pending {
			if steps[index] == "" {
				next[index] = true
			}
			for steps[index] == "" {
				index++
			}
			if steps[index] == "*" || element.Get("tag") == value.String(steps[index]) {
				next[index+1] = true
			}
		}
		if next[len(steps)] {
			found = append(found, element)
			delete(next, len(steps))
		}
		if len(next) > 0 {
			found = appendDescendants(found, element, steps, next)
		}
	}
	return found
}
