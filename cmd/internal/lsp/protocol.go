package lsp

// The subset of the Language Server Protocol 3.17 that the server uses.

// position is zero-based. Character counts UTF-16 code units.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

type textRange struct {
	Start position `json:"start"`
	End   position `json:"end"`
}

type location struct {
	URI   string    `json:"uri"`
	Range textRange `json:"range"`
}

// documentParams is the union of the parameters of the textDocument methods.
type documentParams struct {
	TextDocument struct {
		URI     string `json:"uri"`
		Version int    `json:"version"`
		Text    string `json:"text"`
	} `json:"textDocument"`
	Position       position `json:"position"`
	ContentChanges []struct {
		Text string `json:"text"`
	} `json:"contentChanges"`
}

type diagnostic struct {
	Range    textRange `json:"range"`
	Severity int       `json:"severity"`
	Source   string    `json:"source"`
	Message  string    `json:"message"`
}

const severityError = 1

type publishDiagnosticsParams struct {
	URI         string       `json:"uri"`
	Version     int          `json:"version"`
	Diagnostics []diagnostic `json:"diagnostics"`
}

type markupContent struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

type completionItem struct {
	Label         string        `json:"label"`
	Kind          int           `json:"kind"`
	Detail        string        `json:"detail,omitzero"`
	Documentation markupContent `json:"documentation,omitzero"`
	SortText      string        `json:"sortText"`
	InsertText    string        `json:"insertText,omitzero"`
}

// The values of completionItem.Kind.
const (
	kindFunction = 3
	kindField    = 5
	kindVariable = 6
	kindModule   = 9
	kindProperty = 10
)

type hover struct {
	Contents markupContent `json:"contents"`
	Range    textRange     `json:"range"`
}

type signatureHelp struct {
	Signatures []signatureInformation `json:"signatures"`
	// ActiveParameter is the number of parameters if the argument matches none.
	ActiveParameter int `json:"activeParameter"`
}

type signatureInformation struct {
	Label         string                 `json:"label"`
	Documentation markupContent          `json:"documentation,omitzero"`
	Parameters    []parameterInformation `json:"parameters"`
}

type parameterInformation struct {
	// Label is the parameter's start and end in the signature's label, in UTF-16 code units.
	Label         [2]int `json:"label"`
	Documentation string `json:"documentation,omitzero"`
}

type textEdit struct {
	Range   textRange `json:"range"`
	NewText string    `json:"newText"`
}

const initializeResult = `{
	"serverInfo": {"name": "ruflo"},
	"capabilities": {
		"positionEncoding": "utf-16",
		"textDocumentSync": {"openClose": true, "change": 1, "save": true},
		"completionProvider": {"triggerCharacters": ["."]},
		"signatureHelpProvider": {"triggerCharacters": ["(", ","]},
		"hoverProvider": true,
		"definitionProvider": true,
		"documentFormattingProvider": true
	}
}`
