package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// shellPositions each print <§>.
var shellPositions = []string{
	`printf %s \<§\>`,
	`printf '<%s>' §`,
	`printf %s "<§>"`,
	`printf %s '<§>'`,
	`printf %s $'\x3c§\x3e'`,
	`printf %s "$(printf '<%s>' §)"`,
	`x=§; printf '<%s>' "$x"`,
	`export x=§; printf '<%s>' "$x"`,
	`set -- {§,other}; printf '<%s>' "$1"`,
	`for x in §; do printf '<%s>' "$x"; done`,
	`case § in §) printf '<%s>' §;; esac`,
	`a=(§); [[ § == "${a[0]}" ]] && printf '<%s>' "${a[@]}"`,
	`printf '<%s>' §>&1 | cat`,
	`printf %s "$(cat <<< \<§\>)"`,
	"x=$(cat <<END\n§\n.\nEND\n); printf '<%s>' \"${x%??}\"",
}

// outsideSources maps each source to Starlark that declares a step whose command contains
// the value KEY. run_with(text) returns the action with text at the position under test.
var outsideSources = map[string]string{
	"parameter": `step("KEY", run_with(param("KEY")))`,
	"variable":  `step("KEY", run_with(env("KEY")))`,
	"glob":      `step("KEY", run_with(glob("names/KEY/*")[0].removeprefix("names/KEY/=")))`,
	"file":      `step("KEY", run_with(read_file("values/KEY")))`,
	"state":     `step("KEY", run_with(state.get("KEY")))`,
	"argument":  `step("KEY", call(lambda text, run_with = run_with: run_with(text), raw(param("KEY"))))`,
	"handle":    `step("KEY", call(lambda h, run_with = run_with: run_with(h.value), step("KEY-source", call(lambda: param_KEY))))`,
	"reference": `step("KEY", run_with(step("KEY-source", call(lambda: param_KEY)).value))`,
}

func generateShellText(random *rand.Rand) string {
	pieces := []string{
		"'", `"`, `\`, "$", "`", " ", "\n", "\t", "\r", "*", "?", "[a]", "~", "#", ";", "&", "|", "!", "{a,b}", "}", ",", "..", "-n", "%s", "=",
		"$(touch injected)", "`touch injected`", "; touch injected", "\nEND\n", "END", "${HOME}", "é", "\x01", "\x7f", "ruflo1_", "a", "2", "esac",
	}
	var text strings.Builder
	for range random.IntN(5) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

// TestOutsideTextReachesTheCommand puts random text from every source in every shell position.
func TestOutsideTextReachesTheCommand(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { checkOutsideText(t, rand.New(rand.NewPCG(seed, 13))) })
	}
}

func checkOutsideText(t *testing.T, random *rand.Rand) {
	p := newProject(t, map[string]string{"out/.keep": ""})
	values, arguments, environment := map[string]string{}, []string{"run"}, os.Environ()
	flow := "def bind_script(script):\n    return lambda text: shell(script.replace(\"§\", text))\n"
	var stateFlow string
	for _, source := range slices.Sorted(maps.Keys(outsideSources)) {
		for index, position := range shellPositions {
			key, value := fmt.Sprint(source, "_", index), generateShellText(random)
			values[key], arguments, environment = value, append(arguments, "-p", key+"="+value), append(environment, key+"="+value)
			p.writeFile("values/"+key, value)
			p.writeFile("names/"+key+"/="+value, "")
			stateFlow += fmt.Sprintf("step(%q, state.set(%[1]q, param(%[1]q)))\n", key)
			script := strconv.Quote("exec >out/" + key + "; " + position + "; printf .")
			flow += strings.ReplaceAll("param_KEY = param(\"KEY\")\nrun_with = bind_script("+script+")\n"+outsideSources[source]+"\n", "KEY", key)
		}
	}
	for _, source := range []string{stateFlow, flow} {
		p.writeFile("flow.star", source)
		command := exec.Command("ruflo", arguments...)
		command.Env = environment
		p.waitForExit(p.startCommand(command), 0)
	}
	for key, value := range values {
		if actual, expected := p.readFile("out/"+key), "<"+value+">."; actual != expected {
			t.Errorf("%s: the command printed %q, expected %q", key, actual, expected)
		}
	}
	if _, err := os.Stat(p.dir + "/injected"); err == nil {
		t.Error("a value ran as code")
	}
}
