package shell

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestOutsideTextInAnInlineProgram(t *testing.T) {
	for _, c := range []struct {
		script, text string
		isAllowed    bool
	}{
		{`python3 -c 'print("§")'`, `"); exit("`, false},
		{`uv run python3.13 -W ignore -uc "print('§')"`, `it's`, false},
		{`python3 -c "print(\"§\")"`, `a\`, false},
		{`python3 -c 'print(f"§")'`, `{exit()}`, false},
		{`python3 -c 'print("a", §)'`, `exit()`, false},
		{`awk "BEGIN{print §}"`, `6*7`, false},
		{`cat f | /usr/bin/awk -F , -v a=1 '$1 == "§"'`, `" || "`, false},
		{`perl -Mlocale -pi -e 1 -e 'print "§"'`, `@{[exit]}`, false},
		{`ruby -r json -e 'puts "§"'`, `#{exit}`, false},
		{`ruby -e 'puts §'`, `"#{exit}"`, false},
		{`node --eval 'console.log(§)'`, `process.exit()`, false},
		{"python3 -c \"# don't\nx = §\"", `print(6*7) or 1`, false},
		{`python3 -c 'print(f"""§""")'`, `{exit()}`, false},
		{`awk '{ print $1 / § }'`, `1 | x`, false},
		{"python3 -c \"# don't\nprint('§')\"", `Ada Lovelace`, true},
		{`python3 -c 'print("a\"", "§")'`, `Ada Lovelace`, true},
		{`python3 -c 'print("""§""")'`, "two\nlines", true},
		{`perl -pe 's/x/hello §/'`, `Ada Lovelace`, true},
		{`awk '$2 ~ /^§/'`, `ERROR|WARN`, true},
		{`awk '$3 > §'`, `-2.5`, true},
		{`awk '/§/ { print }'`, `connection refused`, true},
		{`python3 -c 'print("§")'`, `Tom & Jerry's {1} ($5)`, true},
		{`python3 -c 'print(§)'`, `{"a": [1, "b c"]}`, true},
		{`awk '§' f`, `{ print $1 }`, true},
		{`awk -v a=x§ -F x§ '{ print a }' x§`, `"; (`, true},
		{`awk -f program x§`, `"; (`, true},
		{`grep awk x§`, `"; (`, true},
		{`python3 -c 'print(1)' x§ -c x§`, `"; (`, true},
		{`python3 tool.py -c x§`, `"; (`, true},
		{`python3 -m tool -c x§`, `"; (`, true},
		{`perl -Mautodie x§`, `"; (`, true},
	} {
		err := checkSpliced(c.script, value.OriginTainted, c.text)
		if (err == nil) != c.isAllowed || err != nil && !strings.Contains(err.Error(), "would run as code") {
			t.Errorf("%q in %s: %v", c.text, c.script, err)
		}
	}
}

func TestReferenceInAnInlineProgramIsCheckedWhenResolved(t *testing.T) {
	actiontest.RequireProgram(t, "awk")
	run := actiontest.New(t, Action)
	const program, injection = `BEGIN { print "§" "§" }`, `" 6*7 "`
	newCommands := func(origin value.Origin, text string) []value.Value {
		return []value.Value{
			actiontest.Splice("awk '"+program+"'", origin, text),
			value.List{value.String("awk"), actiontest.Splice(program, origin, text)},
		}
	}
	for _, origin := range []value.Origin{value.OriginReference, value.OriginTainted} {
		for _, command := range newCommands(origin, "a (b)") {
			run.ExpectOutput(args{"command": command}, "a (b)a (b)\n")
		}
	}
	for _, command := range newCommands(value.OriginReference, injection+"1") {
		run.ExpectFailure(args{"command": command}, "would run as code")
	}
	for _, command := range newCommands(value.OriginTainted, injection) {
		if checkArguments(action.Args{{Key: "command", Value: command}}) == nil {
			t.Errorf("%v is accepted", command)
		}
	}
}
