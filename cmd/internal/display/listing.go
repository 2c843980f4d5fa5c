package display

import (
	"bytes"
	"encoding/json/v2"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// listingFormat must change with the encoding or the text of a Listing, so that stored ones are replaced.
const listingFormat = 1

// Listing is what PrintRun prints about the steps of a run. It depends neither on the terminal nor on the location of the
// workspace, so it can be stored.
type Listing struct {
	Format  int     `json:"format"`
	Outcome Outcome `json:"outcome"`
	// Widths has the widest cell of each column of the step table.
	Widths [len(stepTitles)]int `json:"widths"`
	// stepRows and artifactRows have a line for each row, with escaped fields that are separated by tabs.
	stepRows, artifactRows string
}

func NewListing(report *engine.Report) Listing {
	listing := Listing{Format: listingFormat, Outcome: newOutcome(report)}
	var stepRows, artifactRows strings.Builder
	const typicalRowBytes = 40
	stepRows.Grow(typicalRowBytes * listing.Outcome.StepCount)
	for step := range report.AllSteps() {
		row := buildStepRow(report, step)
		for column := range row {
			row[column].Text = EscapeLine(row[column].Text)
			listing.Widths[column] = max(listing.Widths[column], measureText(row[column].Text))
		}
		writeFields(&stepRows, row[0].Text, row[1].Text, string(row[1].Attribute), row[2].Text, row[3].Text)
		if step.Result == nil {
			continue
		}
		for _, files := range [...][]engine.Artifact{step.Result.Artifacts, step.Result.Outputs} {
			for _, file := range files {
				writeFields(&artifactRows, row[0].Text, EscapeLine(file.Path), strconv.FormatInt(file.Size, 10))
			}
		}
	}
	listing.stepRows, listing.artifactRows = stepRows.String(), artifactRows.String()
	return listing
}

func writeFields(rows *strings.Builder, fields ...string) {
	for i, field := range fields {
		if i > 0 {
			rows.WriteByte('\t')
		}
		rows.WriteString(field)
	}
	rows.WriteByte('\n')
}

// splitFields assigns the fields of line to fields. They are too short for strings.Cut to be faster.
func splitFields(line string, fields []string) {
	for i, start, end := 0, 0, 0; end < len(line) && i < len(fields); end++ {
		if line[end] == '\t' || line[end] == '\n' {
			fields[i], i, start = line[start:end], i+1, end+1
		}
	}
}

// listingSeparator separates the JSON header and the two tables of an encoded Listing. None of them can contain it.
const listingSeparator = "\x00"

// AppendListing appends the encoded Listing of report to buffer.
func AppendListing(buffer []byte, report *engine.Report) []byte {
	listing := NewListing(report)
	header, _ := json.Marshal(&listing, engine.RecordOptions()) // it has only strings and integers
	encoded := bytes.NewBuffer(buffer)
	encoded.Grow(len(header) + len(listing.stepRows) + len(listing.artifactRows) + 2*len(listingSeparator))
	encoded.Write(header)
	for _, rows := range [...]string{listing.stepRows, listing.artifactRows} {
		encoded.WriteString(listingSeparator)
		encoded.WriteString(rows)
	}
	return encoded.Bytes()
}

// ParseListing decodes the result of AppendListing. isValid is false if encoded is empty or has another format.
func ParseListing(encoded []byte) (listing Listing, isValid bool) {
	header, rows, _ := bytes.Cut(encoded, []byte(listingSeparator))
	if len(header) == 0 || json.Unmarshal(header, &listing, engine.RecordOptions()) != nil || listing.Format != listingFormat {
		return Listing{}, false
	}
	listing.stepRows, listing.artifactRows, isValid = strings.Cut(string(rows), listingSeparator)
	return listing, isValid
}

func (p *Page) printListedSteps(listing Listing) {
	if listing.stepRows == "" {
		return
	}
	var row stepRow
	widths := listing.Widths[:]
	for column, title := range stepTitles {
		row[column], widths[column] = Cell{title, Faint}, min(max(widths[column], len(title)), p.getMaxColumnWidth())
	}
	p.printRow(row[:], widths)
	var fields [5]string
	for line := range strings.Lines(listing.stepRows) {
		splitFields(line, fields[:])
		row = stepRow{{Text: fields[0]}, {fields[1], Attribute(fields[2])}, {Text: fields[3]}, {Text: fields[4]}}
		p.printRow(row[:], widths)
	}
	p.Printf("")
}

func (p *Page) printListedArtifacts(listing Listing, artifactDir string) {
	var rows [][]Cell
	var fields [3]string
	for line := range strings.Lines(listing.artifactRows) {
		splitFields(line, fields[:])
		size, _ := strconv.ParseInt(fields[2], 10, 64) // NewListing wrote an integer
		rows = append(rows, []Cell{{Text: fields[0]}, {Text: p.formatArtifact(view.Artifact{Path: host.Resolve(artifactDir, fields[1]), Size: size})}})
	}
	if len(rows) > 0 {
		p.PrintTable([]string{"STEP", "ARTIFACT"}, rows)
		p.Printf("")
	}
}
