package lang

import (
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine/spelling"
)

// hintRule matches a common mistake by regular expressions for the interpreter's message and for the source line.
type hintRule struct{ messagePattern, linePattern, hint string }

const (
	// CallHint explains how to use the value of a reference.
	CallHint = "to work with the value, pass it to a function that runs as a step: step(name, call(fn, reference))"
	// LayoutHint explains the layout argument of a time's format method.
	LayoutHint         = `a layout is the reference time 2006-01-02 15:04:05 in the required format: .format("2006-01-02") for a date, .format("15:04") for a time`
	syntaxErrorPattern = `^got |^unexpected |^want |^invalid |does not associate|^not an identifier`
)

func listHintRules() []hintRule {
	return []hintRule{
		{`\breference\b`, ``, "a reference has no value until its step has run; " + CallHint},
		{`invalid escape|non-ASCII (hex|octal) escape|truncated escape`, ``, `a backslash must be doubled, or the string written raw: r"\d+"`},
		{syntaxErrorPattern, `\b[fF]["']`, `there are no f-strings; write "text %s" % value or "text {}".format(value)`},
		{syntaxErrorPattern, `^\s*(try|except|finally)\b`, `there is no try; set retries= or allow_failure= on the step, or add a dependent step with run_on = "failure"`},
		{syntaxErrorPattern, `^\s*raise\b`, `stop with fail("message")`},
		{syntaxErrorPattern, `^\s*assert\s`, `stop with fail("message"); a test has assert.eq(got, want) and assert.true(condition)`},
		{syntaxErrorPattern, `^\s*(import|from)\b`, `there is no import; modules such as json, yaml, csv, re, math and time are predeclared, and load("lib.star", "name") reads another file`},
		{syntaxErrorPattern, `^\s*class\b`, "there are no classes; use functions and struct(name = value)"},
		{syntaxErrorPattern, `^\s*with\b`, "there is no with; read_file(path) reads a file, and a step's cleanup= releases resources"},
		{syntaxErrorPattern, `^\s*del\b`, "there is no del; use .pop(key)"},
		{syntaxErrorPattern, `^\s*(global|nonlocal)\b`, "a function cannot rebind an outer variable; return the value"},
		{syntaxErrorPattern, `^\s*yield\b`, "there are no generators; build and return a list"},
		{syntaxErrorPattern, `^\s*@`, "there are no decorators; declare a step with step(name, action)"},
		{syntaxErrorPattern, `^\s*def .*(->|\w\s*:\s*\w.*\))`, "there are no type annotations"},
		{`^got (is|illegal token)`, `\bis\b`, "there is no is; write == None or != None"},
		{`^got '?\*\*?'?, want primary`, ``, "* and ** unpack only in a call; join lists with + and dicts with |, and split a list with slices"},
		{`^got '?\*\*`, ``, "there is no **; use math.pow(x, y), or 1 << n"},
		{`does not associate`, `[&|]`, "& and | bind tighter than comparisons; write (a == 1) & (b == 2)"},
		{`does not associate`, ``, "comparisons do not chain; write a < b and b < c"},
		{`^got for, want ':'`, ``, "there are no set comprehensions; write set([x for x in items])"},
		{`^got for`, ``, "there are no generator expressions; put the comprehension in [ ]"},
		{`^got string literal`, ``, "adjacent string literals are not joined; put + or a comma between them"},
		{`^got '[,}]', want ':'`, `\{`, "there are no set literals; write set([a, b])"},
		{`want '[,)\]}]'|^got end of file`, ``, "look for a missing comma or an unclosed bracket, here or on a line above"},
		{`want indent|^got indent|unindent`, ``, "the lines of a block must have the same indentation, deeper than the line that opens it"},
		{`^got newline, want ':'`, ``, "end the line with a colon"},
		{`unexpected input character`, `[“”‘’]`, "use straight quotes"},
		{`unexpected input character`, `&&|\|\||!`, "write and, or and not"},
		{`unexpected newline in string`, ``, `close the quote; a multiline string requires """triple quotes"""`},
		{`^time.time has no .(strftime|date|isoformat)`, ``, LayoutHint},
		{`^parsing time `, ``, `pass its layout, as in time.parse_time(text, format = "2006-01-02")`},
		{`^unknown binary op: time.time [-+] `, ``, "add or subtract a duration, as in run.time - 24 * time.hour; @std/dates.star counts in days"},
		{`^builtin_function_or_method has no `, `\bhttp\.`, `http is one function: http(url), or http(url, method = "PUT", json = ...)`},
		{`^load statement must import`, ``, `list the names to import: load("lib.star", "name")`},
		{`^module has no `, `\bassert\.`, "there are assert.eq, assert.ne, assert.true, assert.contains and assert.fails"},
		{`^module has no `, `\b(yaml|toml|csv|xml|base64)\.`, `the functions are named decode and encode, as in yaml.decode(text); "ruflo doc MODULE" lists them`},
		{`^builtin_function_or_method has no `, `\burllib\.`, "write urllib.quote(text), urllib.unquote(text) or urllib.parse(url)"},
		{`^string has no .hexdigest `, ``, "hashlib.sha256(text) already returns the hexadecimal digest"},
		{`^unhandled index operation struct`, `\bre\.|\bm(atch)?\[`, "read a group of a match with .group(index)"},
		{`^module has no .(dumps?|loads?) `, ``, "write json.encode(value) or json.decode(text)"},
		{`^list has no .(sort|reverse) `, ``, "write items = sorted(items) or items = reversed(items)"},
		{`^(list|dict|set) has no .copy `, ``, "copy it with list(x), dict(x) or set(x)"},
		{`^list has no .count `, ``, "write len([x for x in items if x == target])"},
		{`^string has no .(zfill|ljust|rjust) |^undefined: (format|hex)\b`, ``, `format with %, as in "%05d" % n, "%x" % n or "%-10s" % text`},
		{`^builtin_function_or_method has no `, `\bstr\.`, "a method belongs to a value; write lambda s: s.lower()"},
		{`^(min|max): unexpected keyword argument "default"`, ``, "pass the default as a list: max(items or [0])"},
		{`unexpected keyword arguments$`, ``, "pass its arguments by position, not by keyword"},
		{`^unknown binary op: (int [-+*] bool|bool [-+*] )`, ``, "a bool is not a number; convert it with int()"},
		{`during iteration$`, ``, "loop over a copy: list(items), or a dict's .keys() or .items()"},
		{`^%[A-Z] format requires|unknown conversion|incomplete format|not enough arguments for format`, ``, "in a string formatted with %, a literal % is written %%"},
		{`^format: `, ``, "in a .format() string, literal braces are written {{ and }}"},
		{`frozen`, ``, "a value can no longer change once a function passed to call() or loop() uses it, or once its file has been loaded; " +
			"change it earlier, or work on a copy such as list(x) or dict(x)"},
		{`^string value is not iterable|got string, want iterable`, ``, "loop over .split(), .splitlines() or .elems()"},
		{`^unknown (binary op: bool [&|] bool|unary op: ~ bool)`, ``, "&, | and ~ are for references; for plain values write and, or and not"},
		{`^undefined: (true|false|null|nil|none)\b`, ``, "the constants are True, False and None"},
		{`^undefined: (map|filter)\b`, ``, "use a comprehension: [f(x) for x in items if keep(x)]"},
		{`^undefined: isinstance\b`, ``, `write type(x) == "string"`},
		{`^undefined: open\b`, ``, "read_file(path) reads a file now; file.read and file.write are actions"},
		{`^undefined: (os|sys|subprocess)\b`, ``, "use env(name), param(name), glob(pattern) or a shell() step"},
		{`^undefined: (pow|sqrt|floor|ceil)\b`, ``, "it is in the math module"},
	}
}

// checkTypeTest rejects type(x) == int and type(x) in ("str", list). They are always false,
// because type() returns a name such as "string".
func checkTypeTest(test *syntax.BinaryExpr) error {
	call, isCall := test.X.(*syntax.CallExpr)
	if !isCall || getTokenText(call.Fn) != "type" || !slices.Contains([]syntax.Token{syntax.EQL, syntax.NEQ, syntax.IN, syntax.NOT_IN}, test.Op) {
		return nil
	}
	operands := []syntax.Expr{test.Y}
	if parenthesized, ok := test.Y.(*syntax.ParenExpr); ok {
		operands[0] = parenthesized.X
	}
	switch listed := operands[0].(type) {
	case *syntax.TupleExpr:
		operands = listed.List
	case *syntax.ListExpr:
		operands = listed.List
	}
	for _, operand := range operands {
		if tokenText := getTokenText(operand); slices.Contains([]string{"bool", "bytes", "dict", "float", "int", "list", "set", "str", "tuple", "'str'", `"str"`}, tokenText) {
			name := strings.Replace(strings.Trim(tokenText, `'"`), "str", "string", 1)
			return PositionOf(syntax.Start(operand)).Wrap(NewError("type() never returns "+tokenText, `it returns the type's name as a string; write "`+name+`"`))
		}
	}
	return nil
}

// getTokenText returns the source text of an identifier or a literal, and otherwise "".
func getTokenText(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Ident:
		return e.Name
	case *syntax.Literal:
		return e.Raw
	}
	return ""
}

// addHints returns message, an error from the interpreter, with a suggestion or hints.
func (d Diagnoser) addHints(message, line string, position Position) (string, []string) {
	if userMessage, isUserMessage := strings.CutPrefix(message, "fail: "); isUserMessage {
		return userMessage, nil
	}
	for _, rule := range listHintRules() {
		if regexp.MustCompile(rule.messagePattern).MatchString(message) && regexp.MustCompile(rule.linePattern).MatchString(line) {
			return message, []string{rule.hint}
		}
	}
	if name := d.findShadowedName(message, line, position); name != "" {
		return message, []string{"a variable named " + name + " shadows the predeclared one; rename the variable"}
	}
	if name, undefined := strings.CutPrefix(message, "undefined: "); undefined && !strings.Contains(name, " ") {
		knownNames := slices.Concat(d.Predeclared.Keys(), starlark.Universe.Keys())
		for _, match := range regexp.MustCompile(`(?m)^(?:def )?(\w+)(?: *=|\(.*:$)`).FindAllStringSubmatch(d.GetSource(position.File), -1) {
			knownNames = append(knownNames, match[1])
		}
		if slices.Contains(knownNames, name) {
			return message, []string{"it is defined later in the file; move the definition above this line"}
		}
		if load := d.FindLoad(name); load != "" {
			return message, []string{"the standard library has a function of that name: " + load}
		}
		return message + FormatSuggestion(name, slices.DeleteFunc(knownNames, func(s string) bool { return strings.HasPrefix(s, HiddenPrefix) })), nil
	}
	return message, nil
}

// findShadowedName returns the predeclared name, such as file, that line uses although a variable shadows it, or "".
func (d Diagnoser) findShadowedName(message, line string, position Position) string {
	for _, use := range regexp.MustCompile(`(\w+)(?:\.(\w+)|\()`).FindAllStringSubmatch(line, -1) {
		name, member := use[1], use[2]
		receiver, hasMembers := d.Predeclared[name].(starlark.HasAttrs)
		if hasMembers && slices.Contains(receiver.AttrNames(), member) && strings.Contains(message, "has no ."+member+" ") {
			return name
		}
		bindingPattern := regexp.MustCompile(`(?m)(^\s*|\bfor )` + name + `( *=[^=]| in )`)
		if d.Predeclared.Has(name) && member == "" && strings.HasPrefix(message, "invalid call of non-function") && bindingPattern.MatchString(d.GetSource(position.File)) {
			return name
		}
	}
	return ""
}

func FormatSuggestion(name string, knownNames []string) string {
	if match := spelling.FindNearest(name, knownNames); match != "" {
		return " (did you mean " + match + "?)"
	}
	return ""
}
