package server

import (
	"context"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/overview"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/secret"
)

// contextLineCount is the number of source lines shown before and after a step's line.
const contextLineCount = 4

type stepDetail struct {
	view.Step
	Source    *excerpt   `json:"source,omitzero"`
	Downloads []download `json:"downloads"`
	FileCount int        `json:"file_count"`
	// Scope and Node locate the step in the run's graphs.
	Scope string `json:"scope"`
	Node  string `json:"node"`
}

type excerpt struct {
	File      string   `json:"file"`
	Line      int      `json:"line"`
	FirstLine int      `json:"first_line"`
	Lines     []string `json:"lines"`
}

// findStep returns the state of run id, and the position in it of the step that the query parameter "step" names.
func (s *Server) findStep(r *http.Request, id string) (index *overview.Index, position int, err error) {
	if index, err = s.inspector.ReadIndex(r.Context(), id); err != nil {
		return nil, 0, err
	}
	name := r.URL.Query().Get("step")
	position, found := index.FindStep(name)
	if !found {
		return nil, 0, runs.NewStepNotFoundError(id, name)
	}
	return index, position, nil
}

// materializeStep returns a copy of report that contains only the step at position, with its files on disk.
func (s *Server) materializeStep(ctx context.Context, report *engine.Report, position int) (*engine.Report, error) {
	report = new(*report)
	report.Steps = report.Steps[position : position+1]
	return report, s.Service.Materialize(ctx, report)
}

func (s *Server) getStep(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	includesFiles, err := parseQueryBool(r, "files", true)
	if err != nil {
		return err
	}
	index, position, err := s.findStep(r, run.ID)
	if err != nil {
		return err
	}
	report, err := s.materializeStep(r.Context(), index.Report, position)
	if err != nil {
		return err
	}
	step := &report.Steps[0]
	downloads := listDownloads(step.Result)
	detail := stepDetail{Step: view.FromStep(report, step), FileCount: len(downloads)}
	if detail.Scope, detail.Node = index.Locate(position); includesFiles {
		detail.Downloads = setDownloadURLs(downloads, run.ID, detail.Name)
	} else {
		detail.Artifacts = nil
	}
	if s.registry.Contains(run.File) {
		inputs, err := s.Service.ReadInputs(r.Context(), run.ID)
		if err != nil {
			return err
		}
		detail.Source = findExcerpt(&engine.Flow{File: run.File, Inputs: *inputs}, step.Step.Position)
	}
	return writeJSON(w, http.StatusOK, detail)
}

// findExcerpt finds position in the run's stored sources. Its path is relative to the working directory of the
// process that started the run.
func findExcerpt(flow *engine.Flow, position string) *excerpt {
	parts := strings.Split(position, ":")
	if len(parts) < 3 {
		return nil
	}
	file := strings.Join(parts[:len(parts)-2], ":")
	line, _ := strconv.Atoi(parts[len(parts)-2])
	var found engine.Source
	for _, source := range flow.Inputs.Sources {
		matches := strings.HasSuffix("/"+source.Path, filepath.Join("/", file))
		if matches && (found.Path == "" || len(source.Path) < len(found.Path)) {
			found = source
		}
	}
	environment, _ := secret.ReadEnvironment(filepath.Dir(flow.File)) // the run reports errors in .env
	text := strings.ReplaceAll(strings.TrimPrefix(string(found.Content), "\ufeff"), "\r\n", "\n")
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if found.Path == "" || line < 1 || line > len(lines) {
		return nil
	}
	first := max(1, line-contextLineCount)
	shown := secret.NewMask(flow, environment).Text(strings.Join(lines[first-1:min(len(lines), line+contextLineCount)], "\n"))
	return &excerpt{File: file, Line: line, FirstLine: first, Lines: strings.Split(shown, "\n")}
}
