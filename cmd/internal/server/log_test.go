package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/runlog"
)

func formatLines(page runlog.Page) string {
	var texts []string
	for _, line := range page.Lines {
		texts = append(texts, strings.TrimSpace(line.Text))
	}
	return strings.Join(texts, "|")
}

func TestLogHasEveryAttemptAndStream(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": `
step("print", shell('test -e marker && { seq 200000; exit; }; touch marker; echo "First \\"Try\\" Ärger" >&2; exit 1'), retries = 1, retry_delay = "1ms")
step("files", shell('cd "$RUFLO_OUT" && for i in $(seq 250); do : > f$i; done'))
`})
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "r"}`)
	const stdout = "/api/runs/r/log?step=print&stream=stdout"
	for path, expected := range map[string]string{
		stdout + "&limit=2": "199999|200000", stdout + "&limit=2&after=0": "1|2", stdout + "&search=99999": "99999|199999", stdout + "&attempt=1": "",
		"/api/runs/r/log?stream=stderr&attempt=1&search=%22try%22+%C3%A4rger": `First "Try" Ärger`,
	} {
		expectEqual(t, formatLines(s.getJSON[runlog.Page](path)), expected)
	}
	hit, _ := s.getJSON[runlog.Page](stdout + "&search=123456").Lines[0].Cursor.MarshalText()
	expectEqual(t, formatLines(s.getJSON[runlog.Page](stdout+"&limit=2&before="+string(hit))), "123454|123455")
	expectEqual(t, formatLines(s.getJSON[runlog.Page](stdout+"&limit=2&after="+string(hit))), "123456|123457")
	expectEqual(t, s.expectResponse(200, "GET /api/runs/r/log.txt?step=print&stream=stderr", ""), "First \"Try\" Ärger\n")
	expectEqual(t, strings.Count(s.expectResponse(200, "GET /api/runs/r/log.txt?step=print&stream=stdout", ""), "\n"), 200_000)
	s.expectResponse(400, "GET /api/runs/r/log?after=x", "")

	files := s.getJSON[filePage]("/api/runs/r/files?step=files&offset=240")
	expectEqual(t, []int{files.Total, len(files.Files)}, []int{250, 10})
	s.expectResponse(200, "GET "+files.Files[9].URL, "")
}

func TestLogAboveItsLimitIsReadFromTheOutputFile(t *testing.T) {
	const lineCount = 20_000 // of 1,000 bytes each
	s := newTestServer(t, map[string]string{".env": "KEY=a-secret-for-this-test\n", "flow.star": fmt.Sprintf(`
PRINT = "seq -f %%999.0f %d"
step("plain", shell(PRINT))
step("secret", shell(PRINT + '; echo "$KEY"; ' + PRINT + " | tail -n 100", env = {"KEY": secret("KEY")}))
`, lineCount)})
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "r"}`)
	lines := strings.Fields(s.expectResponse(200, "GET /api/runs/r/log.txt?step=plain&stream=stdout", ""))
	expectEqual(t, len(lines), lineCount)
	for i, line := range lines {
		if line != fmt.Sprint(i+1) {
			t.Fatalf("line %d is %q", i+1, line)
		}
	}
	expectEqual(t, formatLines(s.getJSON[runlog.Page]("/api/runs/r/log?step=plain&search=19000")), "19000")
	expectEqual(t, formatLines(s.getJSON[runlog.Page]("/api/runs/r/log?search=a-secret-for")), "")
	expectContains(t, formatLines(s.getJSON[runlog.Page]("/api/runs/r/log?search=limited")), "the log is limited")
}
