// Package lsp is ruflo's language server. It evaluates files as "ruflo validate" does, so it runs no step, and it
// downloads no library.
//
//   - server.go has [Serve] and the open documents; connection.go and protocol.go are JSON-RPC and the message types.
//   - document.go converts positions, and repair.go parses incomplete text.
//   - symbols.go lists the names in scope, catalog.go the predeclared ones, and resolve.go follows names across load().
//   - diagnostics.go, completion.go, hover.go, signature.go and definition.go implement the features.
package lsp

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/library"
)

type server struct {
	connection
	actions []*action.Definition
	catalog *catalog
	// documents is indexed by URI. Only the goroutine of Serve uses it.
	documents map[string]*document
	// publishMutex orders each cancelDiagnostics call with the publications that it makes obsolete.
	publishMutex      sync.Mutex
	cancelDiagnostics context.CancelFunc
}

// Serve answers the messages from in until the client sends exit or closes in.
func Serve(ctx context.Context, in io.Reader, out io.Writer, actions []*action.Definition) (err error) {
	ctx, cancel := context.WithCancel(library.ForbidDownloads(ctx))
	defer cancel()
	s := &server{connection: connection{in: bufio.NewReader(in), out: out}, actions: actions, documents: map[string]*document{}, cancelDiagnostics: func() {}}
	if s.catalog, err = newCatalog(ctx, actions); err != nil {
		return err
	}
	for {
		body, err := s.readBody()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot read a message from the editor: %w", err)
		}
		var request message
		if err = decodeJSON(body, &request); err != nil {
			err = s.writeMessage(message{ID: jsontext.Value("null"), Error: &responseError{codeParseError, err.Error()}})
		} else if request.Method == "exit" {
			return nil
		} else {
			err = s.handleMessage(ctx, request)
		}
		if err != nil {
			return err
		}
	}
}

// handleMessage calls request's handler, and sends a response unless request is a notification.
func (s *server) handleMessage(ctx context.Context, request message) error {
	result, err := s.dispatchMethod(ctx, request)
	if request.ID == nil {
		return nil
	}
	response := message{ID: request.ID}
	if err == nil {
		response.Result, err = encodeJSON(result)
	}
	if err != nil && !errors.As(err, &response.Error) {
		response.Error = &responseError{codeRequestFailed, err.Error()}
	}
	return s.writeMessage(response)
}

func (s *server) dispatchMethod(ctx context.Context, request message) (result any, err error) {
	defer func() {
		if panicValue := recover(); panicValue != nil {
			err = fmt.Errorf("internal error: %v", panicValue)
		}
	}()
	var params documentParams
	if request.Params != nil {
		if err := decodeJSON(request.Params, &params); err != nil {
			return nil, &responseError{codeInvalidParams, err.Error()}
		}
	}
	switch request.Method {
	case "initialize":
		return jsontext.Value(initializeResult), nil
	case "shutdown":
		return nil, nil
	case "textDocument/didOpen":
		s.updateDocument(ctx, params, params.TextDocument.Text)
	case "textDocument/didChange":
		for _, change := range params.ContentChanges {
			s.updateDocument(ctx, params, change.Text)
		}
	case "textDocument/didSave", "workspace/didChangeWatchedFiles":
		s.startDiagnostics(ctx, params.TextDocument.URI)
	case "textDocument/didClose":
		delete(s.documents, params.TextDocument.URI)
		s.startDiagnostics(ctx, "")
		return nil, s.sendNotification(publishMethod, publishDiagnosticsParams{URI: params.TextDocument.URI})
	default:
		return s.answerQuery(ctx, request.Method, params)
	}
	return nil, nil
}

func (s *server) updateDocument(ctx context.Context, params documentParams, text string) {
	doc := newDocument(parseFileURI(params.TextDocument.URI), text)
	doc.uri, doc.version = params.TextDocument.URI, params.TextDocument.Version
	s.documents[doc.uri] = doc
	s.startDiagnostics(ctx, doc.uri)
}

// getUnsavedFiles returns the texts of the open documents, by path.
func (s *server) getUnsavedFiles() map[string]string {
	files := make(map[string]string, len(s.documents))
	for _, doc := range s.documents {
		files[doc.path] = doc.text
	}
	return files
}

// query is a request about a position in a document.
type query struct {
	*resolver
	document *document
	// offset is the cursor's index in document.text.
	offset int
}

func (s *server) answerQuery(ctx context.Context, method string, params documentParams) (any, error) {
	handle := map[string]func(query) (any, error){
		"textDocument/completion":    listCompletions,
		"textDocument/hover":         getHover,
		"textDocument/signatureHelp": getSignatureHelp,
		"textDocument/definition":    findDefinition,
		"textDocument/formatting":    formatDocument,
	}[method]
	if handle == nil {
		return nil, &responseError{codeMethodNotFound, "unsupported method " + method}
	}
	doc := s.documents[params.TextDocument.URI]
	if doc == nil {
		return nil, &responseError{codeInvalidParams, params.TextDocument.URI + " is not open"}
	}
	return handle(query{&resolver{ctx: ctx, catalog: s.catalog, unsavedFiles: s.getUnsavedFiles()}, doc, doc.getOffset(params.Position)})
}

func formatDocument(q query) (any, error) {
	doc := q.document
	formatted, err := lang.Format(doc.path, doc.text)
	if err != nil || formatted == doc.text {
		return []textEdit{}, err
	}
	return []textEdit{{textRange{End: doc.getPosition(len(doc.text))}, formatted}}, nil
}
