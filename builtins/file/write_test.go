package file

import (
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/value"
)

func parseJSON(t *testing.T, text string) value.Value {
	t.Helper()
	value, err := value.ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestWriteFollowsExtensionOrFormat(t *testing.T) {
	const jsonRows = `[{"zip":"00123","name":"a, \"b\""},{"zip":"","total":12345678901234567.89,"name":"x, y"}]`
	const csvRows = "zip,name,total\n00123,\"a, \"\"b\"\"\",\n\"\",\"x, y\",12345678901234567.89\n"
	run, rows := startRun(t, "file.write"), parseJSON(t, jsonRows)
	for _, c := range []struct {
		arguments args
		expected  string
	}{
		{args{"path": "out.CSV", "content": rows}, csvRows},
		{args{"path": "out.txt", "content": rows, "format": "csv"}, csvRows},
		{args{"path": "out.tsv", "content": rows}, "zip\tname\ttotal\n00123\t\"a, \"\"b\"\"\"\t\n\"\"\tx, y\t12345678901234567.89\n"},
		{args{"path": "out.jsonl", "content": parseJSON(t, `[{"a": 1}, [2]]`)}, "{\"a\":1}\n[2]\n"},
		{args{"path": "out.yml", "content": parseJSON(t, `{"a": [1], "b": "x"}`)}, "a:\n- 1\nb: x\n"},
		{args{"path": "out.txt", "content": rows}, jsonRows},
		{args{"path": "out.csv", "content": rows, "format": "json"}, jsonRows},
		{args{"path": "out.xlsx", "content": "text stays text"}, "text stays text"},
		{args{"path": "out.csv", "content": parseJSON(t, `[[1, {"a": null}], [true, null]]`)}, "1,\"{\"\"a\"\":null}\"\ntrue,\n"},
		{args{"path": "out.csv", "content": parseJSON(t, `[{"a": 1, "b": 2}]`), "columns": []string{"b", "c", "a"}}, "b,c,a\n2,,1\n"},
		{args{"path": "out.csv", "content": value.List{}, "columns": []string{"a", "b"}}, "a,b\n"},
		{args{"path": "out.csv", "content": value.List{}}, ""},
	} {
		run.ExpectSuccess(c.arguments)
		if actual := run.ReadFile(c.arguments["path"].(string)); actual != c.expected {
			t.Errorf("%v wrote %q, expected %q", c.arguments, actual, c.expected)
		}
	}
}

func TestInvalidContentLeavesTheFile(t *testing.T) {
	run := startRun(t, "file.write")
	run.WriteFile("out.csv", "before", 0o644)
	for expected, arguments := range map[string]args{
		"expects a list of rows":        {"content": parseJSON(t, `{"a": 1}`)},
		"row 2: the row is of type int": {"content": parseJSON(t, `[{"a": 1}, 2]`)},
		`the key "b" is not in columns`: {"content": parseJSON(t, `[{"b": 1}]`), "columns": []string{"a"}},
		"has 1 values but columns":      {"content": parseJSON(t, `[[1]]`), "columns": []string{"a", "b"}},
		"not valid UTF-8":               {"content": value.List{value.List{value.String("\xff")}}},
		"written exactly":               {"content": "[]", "format": "json"},
		"columns applies only":          {"content": "a", "columns": []string{"a"}},
		`format is "xls"`:               {"content": value.List{}, "format": "xls"},
	} {
		arguments["path"] = "out.csv"
		if !run.ExpectFailure(arguments, expected).Permanent || run.ReadFile("out.csv") != "before" {
			t.Errorf("%q would be retried, or changed the file", expected)
		}
	}
}

func TestWriteFormulas(t *testing.T) {
	run := startRun(t, "file.write")
	buildRows := func(text string) value.List { return value.List{value.List{value.Int(-1), value.String(text)}} }
	for _, text := range []string{"=1+1", "\t=A1", "@SUM(1)", "+cmd|' /C calc'!A0", "-2+Sheet2!A1", "-LOG10(5)"} {
		run.ExpectFailure(args{"path": "new.tsv", "content": buildRows(text)}, "row 1, column 2: a spreadsheet would evaluate")
	}
	run.ExpectFailure(args{"path": "new.tsv", "content": parseJSON(t, `[{"=A1": 1}]`)}, "the header, column 1")
	run.ExpectFailure(args{"path": "new.tsv", "content": buildRows("a"), "formulas": "no"}, `expected "escape" or "keep"`)
	if run.Exists("new.tsv") {
		t.Error("a rejected file was written")
	}
	for _, c := range []struct{ formulas, text, prefix string }{
		{"", "+49 (0)30 123-45", ""}, {"", "+1(555)0100", ""}, {"", "-1.5", ""}, {"", "-", ""}, {"", "=", ""}, {"", "- item (note)", ""},
		{"", "@ann thanks!", ""}, {"", "a=f(x)", ""}, {"keep", "=1+1", ""}, {"escape", "=1+1", "'"}, {"escape", "-1.5", ""},
	} {
		run.ExpectSuccess(args{"path": "out.csv", "content": buildRows(c.text), "formulas": c.formulas})
		if actual := run.ReadFile("out.csv"); actual != "-1,"+c.prefix+c.text+"\n" {
			t.Errorf("%v wrote %q", c, actual)
		}
	}
}

func TestWriteNeverPutsJSONInAnotherFormat(t *testing.T) {
	run, rows := startRun(t, "file.write"), parseJSON(t, `[{"a": 1}]`)
	for _, path := range []string{"out.xls", "out.Parquet", "out.toml", "out.tar.gz"} {
		run.ExpectFailure(args{"path": path, "content": rows}, "cannot be written as .")
		run.ExpectSuccess(args{"path": path, "content": "text"})
		run.ExpectSuccess(args{"path": path, "content": rows, "format": "json"})
	}
	for path, expected := range map[string]string{"out.csv.gz": "a\n1\n", "out.json.GZ": `[{"a":1}]`} {
		run.ExpectSuccess(args{"path": path, "content": rows})
		reader, err := gzip.NewReader(strings.NewReader(run.ReadFile(path)))
		run.RequireNoError(err)
		if actual, err := io.ReadAll(reader); err != nil || string(actual) != expected {
			t.Errorf("%s contains %q: %v", path, actual, err)
		}
	}
}
