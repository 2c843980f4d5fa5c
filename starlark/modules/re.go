package modules

import (
	"errors"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func newReModule() Module {
	var constants value.Dict
	for _, flag := range regexFlags {
		constants = append(constants, value.Entry{Key: flag.name, Value: flag.value}, value.Entry{Key: strings.ToUpper(flag.letter), Value: flag.value})
	}
	functions := append(newSearchFunctions(), &Function{
		Name: "re.compile", Doc: "Returns a pattern object, whose methods are the functions above without pattern and flags.",
		Params: []action.Param{patternParam, flagsParam},
		check:  checkPattern,
		run: func(args action.Args) (value.Value, error) {
			source, err := getPatternSource(args)
			if err == nil {
				_, err = compilePattern(source, unanchored)
			}
			return newObject(patternType, value.Entry{Key: "pattern", Value: value.String(source)}), err
		},
	}, &Function{
		Name: "re.escape", Doc: "Returns a pattern that matches text literally.",
		Params: []action.Param{newRequiredParam("text", action.String, "The text to match.")},
		run: func(args action.Args) (value.Value, error) {
			return value.String(escapePattern(args.String("text"))), nil
		},
	})
	return Module{Name: "re", Functions: functions, Constants: constants}
}

var (
	patternParam = action.Param{Name: "pattern", Type: action.String | action.Dict, Required: true, Doc: "A regular expression in Python's syntax, or a result of re.compile."}
	stringParam  = action.Param{Name: "string", Type: action.String, Required: true, Doc: "The text to search."}
	flagsParam   = action.Param{Name: "flags", Type: action.Int, Default: value.Int(0), Doc: "re.IGNORECASE, re.MULTILINE, re.DOTALL and re.VERBOSE, joined with |."}
)

// newSearchFunctions returns the functions that are also methods of a pattern object.
func newSearchFunctions() []*Function {
	params := []action.Param{patternParam, stringParam, flagsParam}
	newLimitParam := func(name, doc string) action.Param {
		return action.Param{Name: name, Type: action.Int, Default: value.Int(0), Doc: doc}
	}
	functions := []*Function{{
		Name: "re.search", Doc: "Returns the first match, or None. A match has the methods group, groups, groupdict, start, end and span.",
		Params: params, run: findFirstMatch(unanchored),
	}, {
		Name: "re.match", Doc: "Returns the match at the start of string, or None.",
		Params: params, run: findFirstMatch(anchoredAtStart),
	}, {
		Name: "re.fullmatch", Doc: "Returns the match that spans all of string, or None.",
		Params: params, run: findFirstMatch(anchoredAtBothEnds),
	}, {
		Name: "re.findall", Doc: "Returns a list with the text of each match: of its group if the pattern has one, or a list of its groups if it has several.",
		Params: params, run: mapMatches(match.toFindallItem),
	}, {
		Name: "re.finditer", Doc: "Returns the list of all matches.",
		Params: params, run: mapMatches(match.toObject),
	}, {
		Name: "re.sub", Doc: "Returns string with its matches replaced.",
		Params: []action.Param{
			patternParam, newRequiredParam("repl", action.String, `The replacement, in which \1 and \g<name> refer to groups.`), stringParam,
			newLimitParam("count", "The maximum number of replacements, or 0 for all."), flagsParam,
		},
		run: replaceMatches,
	}, {
		Name: "re.split", Doc: "Returns the parts of string between the matches, and the text of each match's groups.",
		Params: []action.Param{patternParam, stringParam, newLimitParam("maxsplit", "The maximum number of splits, or 0 for all."), flagsParam},
		run:    splitAtMatches,
	}}
	for _, function := range functions {
		function.check = checkPattern
	}
	return functions
}

const patternType = "re.Pattern"

func patternMethods() map[string]*Function {
	methods := map[string]*Function{}
	for _, function := range newSearchFunctions() {
		function.Params = function.Params[:len(function.Params)-1] // the object stores the flags
		methods[strings.TrimPrefix(function.Name, "re.")] = function
	}
	return methods
}

func checkPattern(args action.Args) error {
	if value.HasReference(value.List{args.Get("pattern"), args.Get("flags")}) {
		return nil
	}
	_, err := getPattern(args, unanchored)
	return err
}

// getPatternSource returns the pattern argument with the flags argument as inline flags.
func getPatternSource(args action.Args) (string, error) {
	source := args.String("pattern")
	if ObjectType(args.Get("pattern")) == patternType {
		source = action.Args(args.Dict("pattern")).String("pattern")
	} else if args.Get("pattern").Type() != "string" {
		return "", errors.New("pattern must be a string or a result of re.compile")
	}
	if !args.Has("flags") {
		return source, nil
	}
	flags, isInt := args.Get("flags").(value.Int)
	for _, flag := range regexFlags {
		if flags&flag.value != 0 {
			source, flags = "(?"+flag.letter+")"+source, flags&^flag.value
		}
	}
	if !isInt || flags != 0 {
		return "", errors.New("flags must combine re.IGNORECASE, re.MULTILINE, re.DOTALL and re.VERBOSE")
	}
	return source, nil
}

func getPattern(args action.Args, anchoring anchoring) (*pattern, error) {
	source, err := getPatternSource(args)
	if err != nil {
		return nil, err
	}
	return compilePattern(source, anchoring)
}

func findFirstMatch(anchoring anchoring) func(action.Args) (value.Value, error) {
	return func(args action.Args) (result value.Value, err error) {
		compiled, err := getPattern(args, anchoring)
		if err != nil {
			return nil, err
		}
		result = value.None{}
		err = compiled.forEachMatch(args.String("string"), 1, func(m match) error {
			result = m.toObject()
			return nil
		})
		return result, err
	}
}

func mapMatches(convert func(match) value.Value) func(action.Args) (value.Value, error) {
	return func(args action.Args) (value.Value, error) {
		compiled, err := getPattern(args, unanchored)
		if err != nil {
			return nil, err
		}
		items := value.List{}
		err = compiled.forEachMatch(args.String("string"), 0, func(m match) error {
			items = append(items, convert(m))
			return nil
		})
		return items, err
	}
}

func replaceMatches(args action.Args) (value.Value, error) {
	compiled, patternErr := getPattern(args, unanchored)
	limit, limitErr := getInt(args, "count")
	if err := errors.Join(patternErr, limitErr); err != nil {
		return nil, err
	}
	replacement, err := compiled.parseReplacement(args.String("repl"))
	if err != nil {
		return nil, err
	}
	var result strings.Builder
	text, offset := args.String("string"), 0
	err = compiled.forEachMatch(text, limit, func(m match) error {
		result.WriteString(text[offset:m.spans[0].start])
		offset = m.spans[0].end
		for _, part := range replacement {
			if result.WriteString(part.expand(m)); result.Len() > value.MaxValueBytes {
				return errTooLarge
			}
		}
		return nil
	})
	return value.String(result.String() + text[offset:]), err
}

func splitAtMatches(args action.Args) (value.Value, error) {
	compiled, patternErr := getPattern(args, unanchored)
	limit, limitErr := getInt(args, "maxsplit")
	if err := errors.Join(patternErr, limitErr); err != nil {
		return nil, err
	}
	var parts value.List
	text, offset := args.String("string"), 0
	err := compiled.forEachMatch(text, limit, func(m match) error {
		parts = append(append(parts, value.String(text[offset:m.spans[0].start])), m.listGroups(value.None{})[1:]...)
		offset = m.spans[0].end
		return nil
	})
	return append(parts, value.String(text[offset:])), err
}
