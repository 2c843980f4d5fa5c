package shell

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

type args = actiontest.Args

// Each script prints <§>.
var everyPosition = []struct {
	script   string
	bashOnly bool
}{
	{script: `printf %s \<§\>`},
	{script: `printf '<%s>' §`},
	{script: `printf %s "<§>"`},
	{script: `printf %s '<§>'`},
	{script: `printf %s "$(printf '<%s>' §)"`},
	{script: `printf %s "$(printf %s "<§>")"`},
	{script: `x=§; printf '<%s>' "$x"`},
	{script: `f() { printf '<%s>' "$@"; }; for x in §; do f "$x"; done`},
	{script: `open='<'; case § in §) printf %s "$open"'§>';; esac`},
	{script: "printf %s \"$(cat <<END\n<§>\nEND\n)\""},
	{script: `printf %s $'\x3c§\x3e'`, bashOnly: true},
	{script: `a=(§); [[ § == "${a[0]}" ]] && printf '<%s>' "${a[@]}"`, bashOnly: true},
	{script: `export x=§; printf %s "$(cat <<< "<$x>")"`, bashOnly: true},
}

func generateSpecialText(random *rand.Rand) string {
	pieces := []string{"'", `"`, `\`, "$", "`", " ", "\n", "\t", "\r", "*", "?", "[a]", "~", "#", ";", "&", "|", "!", "{a,b}", "-n", "%s",
		"$(touch injected)", "`touch injected`", "; touch injected", "\nEND\n", "${HOME}", "é", "\xff", "\x01", "\x7f", "ruflo1_", "+ruflo1_", "a", "/"}
	var text strings.Builder
	for range random.IntN(6) {
		if random.IntN(4) == 0 {
			text.WriteByte(byte(1 + random.IntN(255)))
		} else {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
	}
	return text.String()
}

func TestAnyBytesArriveFromEveryPosition(t *testing.T) {
	actiontest.RequireProgram(t, "bash")
	run, random := actiontest.New(t, Action), rand.New(rand.NewPCG(1, 2))
	for _, position := range everyPosition {
		for i := range 24 {
			val := generateSpecialText(random)
			call := args{"command": actiontest.Splice(position.script+"; printf .", value.OriginReference, val)}
			switch {
			case i%3 == 0:
				call["env"] = args{"LC_ALL": "C.UTF-8"}
			case i%3 == 1 && !position.bashOnly:
				call["shell"] = "sh"
			}
			run.ExpectOutput(call, "<"+val+">.")
		}
	}
	if run.Exists("injected") {
		t.Error("a value ran as code")
	}
}

func TestOutsideTextArrivesFromEveryPosition(t *testing.T) {
	actiontest.RequireProgram(t, "bash")
	run, random := actiontest.New(t, Action), rand.New(rand.NewPCG(3, 4))
	for _, position := range everyPosition {
		for range 24 {
			val := generateSpecialText(random)
			run.ExpectOutput(args{"command": actiontest.Splice(position.script+"; printf .", value.OriginTainted, val)}, "<"+val+">.")
		}
	}
	if run.Exists("injected") {
		t.Error("a value ran as code")
	}
}

func checkSpliced(script string, origin value.Origin, value string) error {
	return checkArguments(action.Args(args{"command": actiontest.Splice(script, origin, value)}.Dict()))
}

func TestAllowedReferencePositions(t *testing.T) {
	for script, expected := range map[string]string{
		`§`:                            "the whole command",
		`echo $((§ + 1))`:              "arithmetic",
		`(( "§" > 1 ))`:                "arithmetic",
		`let x=§`:                      "arithmetic",
		`[[ § -gt 1 ]]`:                "arithmetic",
		`echo "${x:§}"`:                "",
		`echo "${x:-§}"`:               "inside ${ }",
		`a["§"]=1`:                     "args= or env=",
		`declare -i n=§`:               "args= or env=",
		`export §`:                     "args= or env=",
		`[[ -v § ]]`:                   "args= or env=",
		`echo hi >&§`:                  "args= or env=",
		"cat <<'E'\n§\nE":              "quoted delimiter",
		"cat <<\\E\n§\nE":              "quoted delimiter",
		"bash <<E\necho §\nE":          "input of another shell",
		"ssh host <<< §":               "input of another shell",
		"echo # §":                     "comment",
		"echo `echo §`":                "backquotes",
		`echo \§`:                      `directly after \ or $`,
		`echo "$§"`:                    `directly after \ or $`,
		`eval "echo §"`:                "eval",
		`trap 'rm §' EXIT`:             "trap",
		`sudo /bin/bash -ec "echo §"`:  "another shell",
		`xargs sh -o errexit -c 'x §'`: "another shell",
		`su postgres -c "psql §"`:      "another shell",
		`ssh -p 22 host ls §`:          "remote shell",
		`echo "§`:                      "does not parse",
		`ls ~§`:                        "directly after ~",
		`echo {1..§}`:                  "seq 1",
		`echo {§..9}`:                  "seq 1",
		"cat <<E\n  §\n  E\necho next": "never ends",
		`cp f{,.§} ../{a,§} "{1..§}"`:  "allowed",
		`§/bin/tool --help`:            "allowed",
		`[ § -gt 1 ]`:                  "allowed",
		`echo $(( $(wc -l < §) + 1 ))`: "allowed",
		`sh -c 'echo "$1"' sh §`:       "allowed",
		`bash § -c x`:                  "allowed",
		`ssh -i § § uptime`:            "allowed",
		`ssh host 'cat > f' <<< §`:     "allowed",
		`grep eval § > §.txt`:          "allowed",
		`echo "\$§" \\§ "$HOME§" '\§'`: "allowed",
	} {
		err := checkSpliced(script, value.OriginReference, "")
		if expected == "allowed" && err != nil || expected != "allowed" && (err == nil || !strings.Contains(err.Error(), expected)) {
			t.Errorf("%s: got %v, expected %q", script, err, expected)
		}
	}
}

// TestOutsideTextThatIsInserted covers the positions where a variable cannot be used.
func TestOutsideTextThatIsInserted(t *testing.T) {
	for _, c := range []struct {
		script, text string
		allowed      bool
	}{
		{`cat §`, "my file", false},
		{`cat "§"`, "my file (1)'s", true},
		{`cat '§'`, `a "b" $c`, true},
		{`cat '§'`, "it's", false},
		{`cat "§"`, "$HOME", false},
		{`cat §`, "*.csv", false},
		{`cat §`, "~/x", false},
		{`cat §`, "#1", false},
		{`cat §`, "a#1~", true},
		{`cd § && ls`, "", false},
		{`echo §>out`, "2", false},
		{`echo {x,§}`, "a,b", false},
		{`echo $((§ + 1))`, "-5", true},
		{`echo $((§ + 1))`, "a[$(id)]", false},
		{`sh -c "echo '§'"`, "a b", false},
		{"cat <<'E'\n§\nE", "$x `y`\n'z'", true},
		{"cat <<'E'\n§\nE", "a\nE\nid\ncat <<'E'", false},
		{"echo # §", "a\nid", false},
	} {
		template := actiontest.Splice(c.script, value.OriginTainted, c.text)
		nested := value.List{value.String("sh"), value.String("-c"), template}
		if err := checkArguments(action.Args{{Key: "command", Value: nested}}); (err == nil) != c.allowed {
			t.Errorf("%q in the nested script %s: %v", c.text, c.script, err)
		}
		acceptsData := checkSpliced(c.script, value.OriginReference, "") == nil
		if err := checkSpliced(c.script, value.OriginTainted, c.text); (err == nil) != (c.allowed || acceptsData) {
			t.Errorf("%q in %s: %v", c.text, c.script, err)
		}
	}
}

func TestEmptyValueIsNotAPathSegment(t *testing.T) {
	actiontest.RequireProgram(t, "bash")
	run := actiontest.New(t, Action)
	for _, origin := range []value.Origin{value.OriginTainted, value.OriginReference} {
		for _, script := range []string{
			`echo data/§`, `echo §/data`, `echo "data/§/x"`, `echo 'data'/'§'/*`, `echo data/§§`, `echo "$PWD"/§`,
			`echo --dir=§/x`, `echo host:§/`, `x=data/§; echo "$x"`, `echo "$(echo data/§)"`, `for x in data/§/*; do :; done`,
		} {
			run.ExpectFailure(args{"command": actiontest.Splice(script, origin, "")}, "is empty and is a whole path segment")
		}
		for script, expected := range map[string]string{
			`echo data/a§`: "data/a\n", `echo data/§.csv`: "data/.csv\n", `echo data/ § /x`: "data/  /x\n", `echo "a §/b"`: "a /b\n",
			"cat <<E\ndata/§\nE": "data/\n", `x=b; echo a/§$x`: "a/b\n",
		} {
			run.ExpectOutput(args{"command": actiontest.Splice(script, origin, "")}, expected)
		}
	}
	run.ExpectFailure(args{"command": actiontest.Splice(`sh -c "echo data/§ && true"`, value.OriginTainted, "")}, "whole path segment")
}

func TestHintForOutsideTextThatIsOneWord(t *testing.T) {
	actiontest.RequireProgram(t, "bash")
	run := actiontest.New(t, Action)
	for val, expectsHint := range map[string]bool{"-l -a": true, "*.csv": true, "": true, "missing": false, "it's": false} {
		message := run.ExpectFailure(args{"command": actiontest.Splice("ls -- §", value.OriginTainted, val)}, "exit code").Error
		if hasHint := strings.Contains(message, "raw(") && strings.Contains(message, ".split()"); hasHint != expectsHint {
			t.Errorf("%q: %s", val, message)
		}
	}
}

func TestValuesAreNotInShellArguments(t *testing.T) {
	actiontest.RequireProgram(t, "ps")
	run := actiontest.New(t, Action)
	output := run.ExpectSuccess(args{"command": actiontest.Splice(`x=§; ps -ww -o args= -p $$; :`, value.OriginReference, "hunter22")}).Output
	if !strings.Contains(output, "ps -ww") || strings.Contains(output, "hunter22") {
		t.Errorf("ps shows %q", output)
	}
}

func TestLargeValuesAndNUL(t *testing.T) {
	actiontest.RequireProgram(t, "bash")
	run := actiontest.New(t, Action)
	large := "a" + strings.Repeat("é€ ", 35_000)
	run.ExpectOutput(args{"command": actiontest.Splice(`printf %s §`, value.OriginReference, large), "env": args{"LC_ALL": "C.UTF-8"}}, large)
	run.ExpectOutput(args{"command": "cat", "stdin": large + "\x00"}, large+"\x00")
	const hint = "stdin=, or pass the path of the step's .output_file"
	huge := strings.Repeat("x", 8<<20)
	run.ExpectFailure(args{"command": actiontest.Splice(`echo §`, value.OriginReference, huge)}, hint)
	run.ExpectFailure(args{"command": []string{"echo", huge}}, hint)
	run.ExpectFailure(args{"command": []string{"echo", huge}}, "argument 1,")
	run.ExpectFailure(args{"command": "true", "env": args{"PAYLOAD": huge}}, "the variable PAYLOAD,")
	run.ExpectFailure(args{"command": actiontest.Splice(`echo §`, value.OriginReference, "a\x00b")}, "NUL byte")
	// Whether one argument can be this long depends on the system.
	result := run.Execute(args{"command": actiontest.Splice(`/bin/echo §`, value.OriginReference, large)})
	if result.Output != large+"\n" && !strings.Contains(result.Error, hint) {
		t.Errorf("expected the output or the hint, got: %q", result.Error)
	}
}

func TestHereDocumentMustEnd(t *testing.T) {
	for script, ends := range map[string]bool{
		"\n  cat <<E\n  hi\n  E\n  echo skipped\n": false, "cat <<E\nhi\nE \necho skipped": false,
		"cat <<E\nhi\nE": true, "cat <<-E\n\thi\n\tE\n": true, "x=$(cat <<'E'\nit's\nE\n)": true, "echo $((1 << 2)) '<<' <<< x": true,
	} {
		if err := checkArguments(action.Args(args{"command": script}.Dict())); (err == nil) != ends {
			t.Errorf("%q: %v", script, err)
		}
	}
}
