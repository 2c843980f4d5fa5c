package starlark

import (
	"slices"
	"testing"
)

func TestTriggerMustSupplyRequiredParams(t *testing.T) {
	for source, expected := range map[string]string{
		`flow(triggers = [trigger.file("*.csv", param = "path")])`:                                  "must declare with type string",
		`flow(triggers = [trigger.flow("a", param = "runs")]); param("runs")`:                       "must declare with type dict",
		`flow(triggers = [trigger.file("*.csv", param = "path")]); param("path"); param("another")`: "required parameter another",
	} {
		p := newProject(t, source)
		p.Describe = true
		p.expectLoadError(expected)
	}
}

func TestWaitUntilDependsOnActionAndCheck(t *testing.T) {
	const prefix = "a = step('a', shell('a'))\nb = step('b', shell('b'))\n"
	load := func(arguments string) (fingerprint string, needs []string) {
		wait := newProject(t, prefix+"step('wait', wait_until("+arguments+"))").loadFlow().Steps[2]
		return string(wait.Fingerprint), wait.Needs
	}
	original, needs := load(`shell(["ls", a.output]), lambda r: r.output == b.output`)
	if !slices.Equal(needs, []string{"a", "b"}) {
		t.Errorf("the needs are %v, expected a and b", needs)
	}
	for arguments, isEqual := range map[string]bool{
		`shell(["ls", a.output]), lambda r: r.output == b.output, every = "1h"`: true,
		`shell(["cat", a.output]), lambda r: r.output == b.output`:              false,
		`shell(["ls", a.output]), lambda r: r.output != b.output`:               false,
	} {
		if fingerprint, _ := load(arguments); (fingerprint == original) != isEqual {
			t.Errorf("with %s, expected the equality of the fingerprints to be %v", arguments, isEqual)
		}
	}
}
