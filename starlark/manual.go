package starlark

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
	"github.com/ruflo-engine/ruflo/starlark/modules"
)

// Chapter is a group of builtins, or the public functions of one file.
type Chapter struct {
	Title   string  `json:"title"`
	Doc     string  `json:"doc"`
	Entries []Entry `json:"entries"`
}

// Entry is the help for one name.
type Entry struct {
	Name      string `json:"name"`
	Signature string `json:"signature"`
	Doc       string `json:"doc"`
	// Params and Fields are empty for a function defined in Starlark.
	Params []Term `json:"params,omitempty"`
	Fields []Term `json:"fields,omitempty"`
}

// Term documents a parameter or a result field.
type Term struct {
	Name string `json:"name"`
	Doc  string `json:"doc"`
}

// Manual returns the help for the builtins, actions, modules, testBuiltins and @std.
func Manual(ctx context.Context, actions []*action.Definition, testBuiltins []Builtin) ([]Chapter, error) {
	work := Chapter{Title: "Actions", Doc: "The operations that a step can run. Every step also has .status, .ok, .error, .attempts and .dir."}
	for _, definition := range actions {
		work.Entries = append(work.Entries, newActionEntry(definition))
	}
	standard, err := Document(ctx, "/", "@std", nil)
	return append([]Chapter{
		newBuiltinChapter("Builtins", "The names that are predeclared in every file, in addition to Starlark's.", listBuiltins()),
		work,
		newModulesChapter(),
		newBuiltinChapter("Tests", "The additional names in a _test.star file.", testBuiltins),
	}, standard...), err
}

func findStandardLoad(name string) string {
	standard, _ := Document(context.Background(), "/", "@std", nil) // an error only omits the hint
	for _, chapter := range standard {
		if slices.ContainsFunc(chapter.Entries, func(entry Entry) bool { return entry.Name == name }) {
			return fmt.Sprintf("load(%q, %q)", chapter.Title, name)
		}
	}
	return ""
}

func newBuiltinChapter(title, doc string, names []Builtin) Chapter {
	chapter := Chapter{Title: title, Doc: doc}
	for _, b := range names {
		chapter.Entries = append(chapter.Entries, Entry{Name: b.Name, Signature: b.Signature, Doc: b.Doc, Params: listKeywordHelp(b.Name)})
	}
	return chapter
}

func newActionEntry(definition *action.Definition) Entry {
	entry := Entry{Name: definition.Name, Doc: definition.Doc}
	var params []string
	switch definition {
	case action.Call:
		params = []string{"fn", "*args", "**kwargs"}
	case action.Loop:
		params = []string{"fn", "state = None", "limit = 1000"}
	case action.WaitUntil:
		params = []string{"action", "check = None", `every = "1m"`, "limit = 10000"}
	}
	for _, param := range definition.Params {
		params, entry.Params = append(params, formatParam(param)), append(entry.Params, Term{param.Name, param.Doc})
	}
	entry.Signature = definition.Name + "(" + strings.Join(params, ", ") + ")"
	if definition.Output {
		entry.Fields = []Term{{".output", "Its output as text. Also .lines, .json, and .output_file for the exact bytes."}}
	}
	for _, field := range definition.Fields {
		entry.Fields = append(entry.Fields, Term{"." + field.Name, field.Doc})
	}
	return entry
}

func formatParam(param action.Param) string {
	switch {
	case param.Required:
		return param.Name
	case value.IsNone(param.Default):
		return param.Name + " = None"
	}
	if secret, isSecret := param.Default.(value.Secret); isSecret {
		return fmt.Sprintf("%s = secret(%q)", param.Name, secret.Name)
	}
	return param.Name + " = " + importTainted(param.Default).String()
}

// Document returns the help for the file that load(name) resolves to from dir, or for each
// file of the library "@name". It evaluates nothing.
func Document(ctx context.Context, dir, name string, printNotice func(string)) ([]Chapter, error) {
	e := newEvaluation(nil, engine.LoadRequest{File: filepath.Join(dir, "flow.star"), Print: printNotice})
	chapters, err := e.documentPath(ctx, name)
	if err != nil {
		return nil, e.diagnoseError(err, nil)
	}
	return chapters, nil
}

func (e *evaluation) documentPath(ctx context.Context, name string) (chapters []Chapter, err error) {
	path, err := e.resolveLoadPath(ctx, e.request.File, name)
	if err != nil {
		return nil, err
	}
	paths := []string{path}
	if lib, file := splitLibraryPath(path); file == "." {
		if paths, err = e.listLibraryModules(lib); err != nil {
			return nil, err
		}
	}
	for _, path := range paths {
		chapter, err := e.newFileChapter(path)
		if err != nil {
			return nil, err
		}
		chapters = append(chapters, chapter)
	}
	return chapters, nil
}

func (e *evaluation) listLibraryModules(name string) (paths []string, err error) {
	err = e.withLibrary(name, func(files fs.FS) error {
		return fs.WalkDir(files, ".", func(file string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(file, ".star") && !host.IsTestFile(file) {
				paths = append(paths, "@"+name+"/"+file)
			}
			return err
		})
	})
	return paths, err
}

func (e *evaluation) newFileChapter(path string) (Chapter, error) {
	text, err := e.readText(path)
	if err != nil {
		return Chapter{}, err
	}
	m := &module{path: path, Name: formatPath("", path), Text: text}
	e.modulesByName[m.Name] = m
	file, err := m.Parse()
	if err != nil {
		return Chapter{}, err
	}
	chapter := Chapter{Title: m.Name, Doc: lang.GetDocstring(file.Stmts), Entries: []Entry{}}
	for _, statement := range file.Stmts {
		if def, ok := statement.(*syntax.DefStmt); ok && !strings.HasPrefix(def.Name.Name, "_") {
			chapter.Entries = append(chapter.Entries, Entry{Name: def.Name.Name, Signature: m.FormatSignature(def), Doc: lang.GetDocstring(def.Body)})
		}
	}
	return chapter, nil
}

func newModulesChapter() Chapter {
	chapter := Chapter{Title: "Modules", Doc: "Predeclared functions without side effects. If an argument is a reference, so is the result."}
	for _, module := range modules.Modules() {
		for _, function := range module.Functions {
			chapter.Entries = append(chapter.Entries, newActionEntry(&action.Definition{Name: function.Name, Doc: function.Doc, Params: function.Params}))
		}
	}
	return chapter
}
