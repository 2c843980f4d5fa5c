package lang

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/engine"
)

// MaxSyntaxDepth limits the depth of a syntax tree, which is traversed recursively.
const MaxSyntaxDepth = 10_000

var errTooDeep = NewError("this is nested deeper than the limit of 10,000", "use a list and a loop")

// Function is the static information about a def or lambda.
type Function struct {
	node syntax.Node
	// Fingerprint excludes comments, docstrings, formatting and position.
	Fingerprint engine.Fingerprint
	// Variables are the global and free variables that the body reads, in order of first use.
	Variables []Variable
	// RunInputs are the run properties that the body reads, such as "run.time".
	RunInputs []string
	// Calls are the body's calls to predeclared names.
	Calls []*syntax.CallExpr
}

// Variable is a function's first use of a global or free variable.
type Variable struct {
	Name     string
	Position Position
	// FreeIndex is the index among the function's free variables, or -1 for a global.
	FreeIndex int
}

// collectFunctions sets f.Functions. It is the first traversal of tree, so it
// also enforces MaxSyntaxDepth and applies checkTypeTest.
func (f *File) collectFunctions(tree *syntax.File) (err error) {
	f.Functions = map[Position]*Function{}
	depth := 0
	var lastPosition syntax.Position
	syntax.Walk(tree, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil:
			depth--
			return true
		case *syntax.BinaryExpr:
			lastPosition, err = node.OpPos, cmp.Or(err, checkTypeTest(node))
		case *syntax.Ident:
			lastPosition = node.NamePos
		case *syntax.DefStmt:
			f.Functions[PositionOf(node.Def)] = &Function{node: node}
		case *syntax.LambdaExpr:
			f.Functions[PositionOf(node.Lambda)] = &Function{node: node}
		}
		if depth++; depth > MaxSyntaxDepth && err == nil {
			err = PositionOf(lastPosition).Wrap(errTooDeep)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	for _, function := range f.Functions {
		name := "lambda"
		if def, ok := function.node.(*syntax.DefStmt); ok {
			name = def.Name.Name
		}
		function.Fingerprint = engine.FingerprintPart("function "+name, serializeSyntax(function.node))
	}
	return nil
}

// serializeSyntax returns a canonical encoding of root that omits parentheses and docstrings.
func serializeSyntax(root syntax.Node) (out []byte) {
	var visit func(syntax.Node) bool
	visit = func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil:
			out = append(out, ')')
			return true
		case *syntax.ParenExpr:
			syntax.Walk(node.X, visit)
			return false
		case *syntax.ExprStmt:
			if _, isDocstring := node.X.(*syntax.Literal); isDocstring {
				return false
			}
		}
		out = fmt.Appendf(out, "(%T %q", node, getNodeAttributes(node))
		return true
	}
	syntax.Walk(root, visit)
	return out
}

func getNodeAttributes(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.Ident:
		return node.Name
	case *syntax.Literal:
		return fmt.Sprint(node.Token, " ", node.Value)
	case *syntax.BinaryExpr:
		return node.Op.String()
	case *syntax.UnaryExpr:
		return node.Op.String()
	case *syntax.AssignStmt:
		return node.Op.String()
	case *syntax.BranchStmt:
		return node.Token.String()
	case *syntax.IfStmt:
		return fmt.Sprint(len(node.False))
	case *syntax.Comprehension:
		return fmt.Sprint(node.Curly)
	case *syntax.SliceExpr:
		return fmt.Sprint(node.Lo != nil, node.Hi != nil, node.Step != nil)
	}
	return ""
}

// findVariables sets Variables, RunInputs and Calls. The tree must be resolved.
func (f *Function) findVariables() {
	var resolved *resolve.Function
	switch node := f.node.(type) {
	case *syntax.DefStmt:
		resolved = node.Function.(*resolve.Function)
	case *syntax.LambdaExpr:
		resolved = node.Function.(*resolve.Function)
	}
	for _, statement := range resolved.Body {
		syntax.Walk(statement, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.CallExpr:
				if callee, ok := node.Fn.(*syntax.Ident); ok && isPredeclared(callee) && !strings.HasPrefix(callee.Name, HiddenPrefix) {
					f.Calls = append(f.Calls, node)
				}
			case *syntax.DotExpr:
				if receiver, ok := getReceiver(node).(*syntax.Ident); ok && isPredeclared(receiver) {
					f.RunInputs = append(f.RunInputs, ListRunInputs(receiver.Name, node.Name.Name)...)
					return false
				}
			case *syntax.Ident:
				f.recordUse(node, resolved)
			}
			return true
		})
	}
}

func getReceiver(dot *syntax.DotExpr) syntax.Expr {
	if hidden, ok := dot.X.(*syntax.CallExpr); ok && len(hidden.Args) == 1 {
		if callee, ok := hidden.Fn.(*syntax.Ident); ok && callee.Name == HiddenReceiver {
			return hidden.Args[0]
		}
	}
	return dot.X
}

func isPredeclared(name *syntax.Ident) bool {
	binding, _ := name.Binding.(*resolve.Binding)
	return binding != nil && binding.Scope == resolve.Predeclared
}

// ListRunInputs returns the run properties that receiver.member reads. An empty member matches all.
func ListRunInputs(receiver, member string) []string {
	return slices.DeleteFunc([]string{"run.id", "run.flow", "run.time", "time.now"}, func(input string) bool {
		inputReceiver, inputMember, _ := strings.Cut(input, ".")
		return receiver != inputReceiver || member != "" && member != inputMember
	})
}

func (f *Function) recordUse(name *syntax.Ident, enclosing *resolve.Function) {
	binding, _ := name.Binding.(*resolve.Binding)
	if binding == nil {
		return
	}
	use := Variable{name.Name, PositionOf(name.NamePos), -1}
	switch binding.Scope {
	case resolve.Predeclared:
		f.RunInputs = append(f.RunInputs, ListRunInputs(name.Name, "")...)
		return
	case resolve.Free:
		// A nested function's free variable may be a local of this one.
		if use.FreeIndex = slices.IndexFunc(enclosing.FreeVars, func(b *resolve.Binding) bool { return b.First == binding.First }); use.FreeIndex < 0 {
			return
		}
	case resolve.Global:
	default:
		return
	}
	if !slices.ContainsFunc(f.Variables, func(v Variable) bool { return v.Name == use.Name && v.FreeIndex == use.FreeIndex }) {
		f.Variables = append(f.Variables, use)
	}
}
