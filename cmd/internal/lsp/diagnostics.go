package lsp

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/sim"
	"github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/flowtest"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

const (
	publishMethod = "textDocument/publishDiagnostics"
	// diagnosticsDelay is the time without a change after which the documents are evaluated.
	diagnosticsDelay = 150 * time.Millisecond
)

// startDiagnostics cancels the running evaluations, and evaluates all open documents in the background, because any of
// them may load the changed one. That one is first.
func (s *server) startDiagnostics(ctx context.Context, changedURI string) {
	s.publishMutex.Lock()
	defer s.publishMutex.Unlock()
	s.cancelDiagnostics()
	ctx, s.cancelDiagnostics = context.WithCancel(ctx)
	documents, unsavedFiles := slices.Collect(maps.Values(s.documents)), s.getUnsavedFiles()
	if index := slices.Index(documents, s.documents[changedURI]); index > 0 {
		documents[0], documents[index] = documents[index], documents[0]
	}
	go func() {
		_ = host.Sleep(ctx, diagnosticsDelay) // the loop checks ctx
		for _, doc := range documents {
			if ctx.Err() == nil {
				s.publishDiagnostics(ctx, doc, s.evaluateDocument(ctx, doc, unsavedFiles))
			}
		}
	}()
}

// evaluateDocument evaluates the top level of doc. It calls no test function.
func (s *server) evaluateDocument(ctx context.Context, doc *document, unsavedFiles map[string]string) (err error) {
	if host.IsTestFile(doc.path) {
		suite := flowtest.Suite{Actions: s.actions, Simulate: sim.Simulator(s.actions), File: doc.path, UnsavedFiles: unsavedFiles}
		_, err = suite.Tests(ctx)
		return err
	}
	now := time.Now()
	_, err = starlark.Loader(s.actions)(ctx, engine.LoadRequest{
		File: doc.path, RunID: "preview", Time: now, Started: now, Describe: true, UnsavedFiles: unsavedFiles, Print: func(string) {},
	})
	return err
}

func (s *server) publishDiagnostics(ctx context.Context, doc *document, err error) {
	params := publishDiagnosticsParams{URI: doc.uri, Version: doc.version}
	if failure, ok := errors.AsType[*lang.Error](err); ok {
		for _, failure := range append([]*lang.Error{failure}, failure.Others...) {
			params.Diagnostics = append(params.Diagnostics, newDiagnostic(doc, failure))
		}
	} else if err != nil {
		params.Diagnostics = append(params.Diagnostics, newDiagnostic(doc, &lang.Error{Message: err.Error()}))
	}
	s.publishMutex.Lock()
	defer s.publishMutex.Unlock()
	if ctx.Err() == nil {
		_ = s.sendNotification(publishMethod, params) // Serve ends when the editor is gone
	}
}

// newDiagnostic locates failure in doc. An error in another file is shown at the load or call that reached it.
func newDiagnostic(doc *document, failure *lang.Error) diagnostic {
	result := diagnostic{Severity: severityError, Source: "ruflo", Message: strings.Join(append([]string{failure.Message}, failure.Hints...), "\nhint: ")}
	for _, frame := range append(slices.Clip(failure.Stack), failure.Location) {
		if doc.isFile(frame.File) {
			result.Range = doc.getTokenRange(frame.Line, frame.Column)
		}
	}
	if failure.Position != "" && !doc.isFile(failure.Location.File) {
		result.Message = failure.Position + ": " + result.Message
	}
	return result
}

// isFile reports whether name, a file name in an error's position, is d.
func (d *document) isFile(name string) bool {
	path, err := filepath.Abs(name)
	return err == nil && path == d.path
}
