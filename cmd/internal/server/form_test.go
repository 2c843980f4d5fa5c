package server

import (
	"fmt"
	"strings"
	"testing"
)

var formFlows = map[string]string{
	"dependent.star": `
region = param("region", choices = ["eu", "us"], default = "eu")
bucket = param("bucket", default = "reports-" + region)
if region == "us":
    param("state", help = "Two letters")
param("count", default = 3)
param("api_token", default = "not-for-the-browser")
step("s", call(lambda: bucket))
`,
	"required.star": `
table = param("config", type = "dict")["table"]
day = time.parse_time(param("day"), format = "2006-01-02")
param("label", default = "nightly")
step("s", call(lambda: table))
`,
	"late.star":  "param(\"config\", type = \"dict\")[\"table\"]\nflow(schedule = \"@daily\")",
	"list.star":  `step("s", call(lambda names: names, param("names", type = "list")))`,
	"state.star": `step("s", state.set("last", param("since", default = state.get("last", 0)) + 1))`,
}

// formatForm returns "name=text" for each field with its error, followed by the state of the form.
func (s testServer) formatForm(flow, textParams string) string {
	s.t.Helper()
	evaluated := decodeJSON[form](s.t, s.expectResponse(200, "POST /api/flow/form", fmt.Sprintf(`{"flow": %q, "text_params": %s}`, flow, textParams)))
	var parts []string
	for _, field := range evaluated.Params {
		part := field.Name
		if field.Text != nil {
			part += "=" + *field.Text
		}
		if field.Error != "" {
			part += " (" + field.Error + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ") + fmt.Sprintf("; %t%s", evaluated.Complete, evaluated.Error)
}

func TestFormFollowsTheValuesEntered(t *testing.T) {
	s := newTestServer(t, formFlows)
	for _, test := range []struct{ flow, textParams, expected string }{
		{"dependent", `{}`, "region=eu, bucket=reports-eu, count=3, api_token; true"},
		{"dependent", `{"region": "us"}`, "region=us, bucket=reports-us, state, count=3, api_token; false"},
		{"dependent", `{"state": "NY"}`, "region=eu, bucket=reports-eu, count=3, api_token; true"},
		{"dependent", `{"count": "x"}`, `region=eu, bucket=reports-eu, count=x (the parameter count must be an integer, not "x"), api_token; false`},
		{"required", `{}`, "config; false"},
		{"required", `{"config": "{}"}`, `config={} (key "table" not in dict); false`},
		{"required", `{"config": "{\"table\": 1}"}`, `config={"table": 1}, day; false`},
		{"required", `{"config": "{\"table\": 1}", "day": "2030-01-31"}`, `config={"table": 1}, day=2030-01-31, label=nightly; true`},
	} {
		expectEqual(t, s.formatForm(test.flow, test.textParams), test.expected)
	}
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "state"}`)
	expectEqual(t, s.formatForm("state", "{}"), "since=1; true")
}

func TestFlowListHasEveryParameter(t *testing.T) {
	s := newTestServer(t, formFlows)
	flows := s.awaitFlows("dependent late list required state")
	for name, expected := range map[string]string{"dependent": "region bucket count api_token state?", "required": "config day? label?"} {
		var names []string
		for _, param := range flows[name].Params {
			if names = append(names, param.Name); param.Conditional {
				names[len(names)-1] += "?"
			}
		}
		expectEqual(t, strings.Join(names, " ")+flows[name].Error, expected)
	}
	expectEqual(t, flows["required"].Incomplete, true)
	expectContains(t, flows["late"].Error, "table")
}

func TestStartErrorNamesItsParameter(t *testing.T) {
	s := newTestServer(t, formFlows)
	for textParams, expected := range map[string]string{
		`{}`: "config", `{"config": "["}`: "config", `{"config": "{\"table\": 1}", "day": "Friday"}`: "day", `{"config": "{\"table\": 1}"}`: "day",
	} {
		failure := decodeJSON[errorResponse](t, s.expectResponse(400, "POST /api/runs", `{"flow": "required", "text_params": `+textParams+`}`))
		if failure.Param != expected || strings.Contains(failure.Message, "param(") || !strings.Contains(failure.Error, "required.star:") {
			t.Errorf("%s: the error is %+v, expected one for %s", textParams, failure, expected)
		}
	}
}

func TestPastedColumnIsAList(t *testing.T) {
	s := newTestServer(t, formFlows)
	for text, expected := range map[string]string{
		"a\r\nb\r\n\r\n": `["a","b"]`, "Doe, Ann\nRoe, Bob": `["Doe, Ann","Roe, Bob"]`, "a, b,\nc": `["a","b","c"]`, "a,b\n": `["a","b"]`,
	} {
		expectContains(t, s.expectResponse(201, "POST /api/runs?wait", fmt.Sprintf(`{"flow": "list", "text_params": {"names": %q}}`, text)), `"value":`+expected)
	}
}
