package runlog

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
)

// generateLog returns a log whose last entry is incomplete, and its lines.
func generateLog(t *testing.T, random *rand.Rand) (Log, []Line) {
	var encoded []byte
	var lines []Line
	words := []string{"Error", `a"b\c`, "ÉTÉ", "\t", strings.Repeat("\x01", 400), ""}
	for range 60 {
		entry := engine.LogEntry{Step: []string{"a", "ab", `é"`}[random.IntN(3)], Attempt: 1 + 10*random.IntN(2), Stream: []string{"stdout", "stderr"}[random.IntN(2)]}
		for range []int{1, 1, 3, 400}[random.IntN(4)] {
			text := fmt.Sprint(len(lines), " ", words[random.IntN(len(words))])
			entry.Message += text + "\n"
			lines = append(lines, Line{Step: entry.Step, Attempt: entry.Attempt, Stream: entry.Stream, Text: text})
		}
		line, err := json.Marshal(entry)
		if err != nil {
			t.Fatal(err)
		}
		encoded = append(append(encoded, line...), '\n')
	}
	encoded = append(encoded, `{"message":"incompl`...)
	return Log{Entries: io.NewSectionReader(bytes.NewReader(encoded), 0, int64(len(encoded)))}, lines
}

func readAllPages(t *testing.T, log Log, query Query) (texts []string) {
	for {
		page, err := log.ReadPage(t.Context(), query)
		if err != nil {
			t.Fatal(err)
		}
		var pageTexts []string
		for _, line := range page.Lines {
			pageTexts = append(pageTexts, line.Text)
		}
		if query.Backward {
			texts, query.Cursor = append(pageTexts, texts...), page.Start
		} else {
			texts, query.Cursor = append(texts, pageTexts...), page.End
		}
		if !page.More {
			return texts
		}
	}
}

func TestPagesHaveEachMatchingLineOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	log, lines := generateLog(t, random)
	for _, filter := range []Filter{
		{}, {Step: "a"}, {Step: `é"`, Stream: "stderr"}, {Attempt: 1}, {Search: "eRRor"}, {Search: `A"B\`}, {Search: "été"}, {Search: "7 \t"},
	} {
		var expected []string
		for _, line := range lines {
			if (filter.Step == "" || filter.Step == line.Step) && (filter.Stream == "" || filter.Stream == line.Stream) &&
				(filter.Attempt == 0 || filter.Attempt == line.Attempt) && strings.Contains(strings.ToLower(line.Text), strings.ToLower(filter.Search)) {
				expected = append(expected, line.Text)
			}
		}
		limit := 100 + random.IntN(300)
		for _, query := range []Query{{Filter: filter, Limit: limit}, {Filter: filter, Limit: limit, Cursor: End, Backward: true}} {
			if actual := readAllPages(t, log, query); len(expected) == 0 || !slices.Equal(actual, expected) {
				t.Errorf("%+v: got %d lines, expected %d", query, len(actual), len(expected))
			}
		}
	}
}
