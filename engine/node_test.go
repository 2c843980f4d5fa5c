package engine

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// TestSharedFieldsAreWrittenThroughEditMethods finds each write to a node that could modify zeroLinks, zeroDetails or
// zeroHistory.
func TestSharedFieldsAreWrittenThroughEditMethods(t *testing.T) {
	fileSet, info, files := checkPackageTypes(t)
	check := func(target ast.Expr) {
		for selector, ok := target.(*ast.SelectorExpr); ok; selector, ok = selector.X.(*ast.SelectorExpr) {
			if name := findSharedStruct(info.Selections[selector]); name != "" {
				t.Errorf("%s: %s is written without edit%s", fileSet.Position(selector.Sel.Pos()), selector.Sel, strings.TrimPrefix(name, "step"))
			}
			if field, _ := reflect.TypeFor[node]().FieldByName(selector.Sel.Name); info.Selections[selector] == nil && len(field.Index) > 1 {
				t.Errorf("%s: the type of the operand of %s depends on an import; declare it", fileSet.Position(selector.Sel.Pos()), selector.Sel)
			}
			if _, isPointer := info.TypeOf(selector.X).(*types.Pointer); isPointer {
				return
			}
		}
	}
	for _, file := range files {
		for syntax := range ast.Preorder(file) {
			for _, target := range listWriteTargets(info, syntax) {
				check(target)
			}
		}
	}
}

// checkPackageTypes ignores imports, and the errors that this causes.
func checkPackageTypes(t *testing.T) (fileSet *token.FileSet, info *types.Info, files []*ast.File) {
	fileSet = token.NewFileSet()
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(fileSet, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	info = &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Selections: map[*ast.SelectorExpr]*types.Selection{}}
	_, _ = (&types.Config{Error: func(error) {}}).Check("engine", fileSet, files, info)
	if len(info.Selections) == 0 {
		t.Fatal("the type checker resolved no selector")
	}
	return fileSet, info, files
}

// listWriteTargets returns the operands that syntax assigns, takes the address of, or passes as a pointer receiver.
func listWriteTargets(info *types.Info, syntax ast.Node) []ast.Expr {
	switch syntax := syntax.(type) {
	case *ast.AssignStmt:
		return syntax.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{syntax.X}
	case *ast.UnaryExpr:
		if syntax.Op == token.AND {
			return []ast.Expr{syntax.X}
		}
	case *ast.SelectorExpr:
		if selection := info.Selections[syntax]; selection != nil && selection.Kind() == types.MethodVal {
			if _, isPointer := selection.Obj().(*types.Func).Signature().Recv().Type().(*types.Pointer); isPointer {
				return []ast.Expr{syntax}
			}
		}
	}
	return nil
}

// findSharedStruct returns the name of the shared struct through which selection is promoted, or "".
func findSharedStruct(selection *types.Selection) string {
	if selection == nil {
		return ""
	}
	current, path := selection.Recv(), selection.Index()
	for _, index := range path[:len(path)-1] {
		if pointer, isPointer := current.(*types.Pointer); isPointer {
			current = pointer.Elem()
		}
		field := current.Underlying().(*types.Struct).Field(index)
		if slices.Contains([]string{"stepLinks", "stepDetails", "stepHistory"}, field.Name()) {
			return field.Name()
		}
		current = field.Type()
	}
	return ""
}

func TestOrdinaryStepsAllocateNoOptionalFields(t *testing.T) {
	state, result := NewState(), &Result{Fields: value.Dict{{Key: "value", Value: value.Int(1)}}}
	step := &Step{Name: "a", Template: &Template{Action: "call", Kind: KindFunction}}
	state.Apply(Event{Kind: RunStarted, Plan: &Plan{Revision: CurrentRevision, Steps: []*Step{step}}})
	state.Apply(Event{Kind: TaskEnded, Step: "a", Outcome: &Outcome{Kind: OutcomeSucceeded, Result: result}})
	if n := state.nodes["a"]; n.status != Success || n.stepLinks != zeroLinks || n.stepDetails != zeroDetails || n.stepHistory != zeroHistory || n.result != nil {
		t.Errorf("the node is %+v, expected a success with only shared fields", n)
	}
	if snapshot, _ := state.Snapshot("a"); !reflect.DeepEqual(snapshot.Result, result) {
		t.Errorf("the result is %+v, expected %+v", snapshot.Result, result)
	}
}
