package lsp

import (
	"slices"

	"go.starlark.net/syntax"

	"github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// source is a parsed document.
type source struct {
	*document
	tree *syntax.File
}

// symbol is a name: predeclared, a field, or bound in a source.
type symbol struct {
	starlark.Entry
	kind int
	// source and binding are nil for a predeclared name.
	source  *source
	binding *syntax.Ident
	// value is the assigned expression, def the function's definition, and load the statement that imports the name.
	// At most one is set.
	value syntax.Expr
	def   *syntax.DefStmt
	load  *syntax.LoadStmt
}

// findPath returns the nodes that contain cursor or end at it, outermost first.
func (s *source) findPath(cursor syntax.Position) (path []syntax.Node) {
	for _, statement := range s.tree.Stmts {
		syntax.Walk(statement, func(node syntax.Node) bool {
			if node == nil || len(path) > lang.MaxSyntaxDepth || lang.ComparePositions(syntax.Start(node), cursor) > 0 || lang.ComparePositions(cursor, syntax.End(node)) > 0 {
				return false
			}
			path = append(path, node)
			return true
		})
	}
	return path
}

// listSymbols returns the symbols that are in scope at cursor, innermost first. A name with several bindings has the last
// one before cursor, or else the first.
func (s *source) listSymbols(cursor syntax.Position) (visible []*symbol) {
	isShadowed := map[string]bool{}
	for _, scope := range slices.Backward(append([]syntax.Node{s.tree}, s.findPath(cursor)...)) {
		indexes := map[string]int{}
		for _, sym := range s.listBindings(scope) {
			if index, isBound := indexes[sym.Name]; isBound && lang.ComparePositions(sym.binding.NamePos, cursor) <= 0 {
				visible[index] = sym
			} else if !isShadowed[sym.Name] {
				indexes[sym.Name], isShadowed[sym.Name], visible = len(visible), true, append(visible, sym)
			}
		}
	}
	return visible
}

// listBindings returns the names that scope binds, in source order. It is empty for a node that is not a scope.
func (s *source) listBindings(scope syntax.Node) []*symbol {
	c := bindingCollector{source: s}
	switch scope := scope.(type) {
	case *syntax.File:
		c.addStatements(scope.Stmts)
	case *syntax.DefStmt:
		c.addParameters(scope.Params)
		c.addStatements(scope.Body)
	case *syntax.LambdaExpr:
		c.addParameters(scope.Params)
	case *syntax.Comprehension:
		for _, clause := range scope.Clauses {
			if loop, isLoop := clause.(*syntax.ForClause); isLoop {
				c.addTargets(loop.Vars)
			}
		}
	}
	return c.symbols
}

type bindingCollector struct {
	source  *source
	symbols []*symbol
}

func (c *bindingCollector) addName(name *syntax.Ident) *symbol {
	sym := &symbol{Entry: starlark.Entry{Name: name.Name}, kind: kindVariable, source: c.source, binding: name}
	c.symbols = append(c.symbols, sym)
	return sym
}

func (c *bindingCollector) addStatements(statements []syntax.Stmt) {
	for _, statement := range statements {
		switch statement := statement.(type) {
		case *syntax.AssignStmt:
			if name, isName := statement.LHS.(*syntax.Ident); isName && statement.Op == syntax.EQ {
				c.addName(name).value = statement.RHS
			} else if statement.Op == syntax.EQ {
				c.addTargets(statement.LHS)
			}
		case *syntax.DefStmt:
			sym := c.addName(statement.Name)
			sym.kind, sym.def = kindFunction, statement
		case *syntax.LoadStmt:
			for _, name := range statement.To {
				c.addName(name).load = statement
			}
		case *syntax.ForStmt:
			c.addTargets(statement.Vars)
			c.addStatements(statement.Body)
		case *syntax.WhileStmt:
			c.addStatements(statement.Body)
		case *syntax.IfStmt:
			c.addStatements(statement.True)
			c.addStatements(statement.False)
		}
	}
}

func (c *bindingCollector) addTargets(targets ...syntax.Expr) {
	for _, target := range targets {
		switch target := target.(type) {
		case *syntax.Ident:
			c.addName(target)
		case *syntax.ParenExpr:
			c.addTargets(target.X)
		case *syntax.TupleExpr:
			c.addTargets(target.List...)
		case *syntax.ListExpr:
			c.addTargets(target.List...)
		}
	}
}

func (c *bindingCollector) addParameters(params []syntax.Expr) {
	for _, param := range params {
		switch param := param.(type) {
		case *syntax.BinaryExpr: // name = default
			c.addTargets(param.X)
		case *syntax.UnaryExpr: // *args or **kwargs
			c.addTargets(param.X)
		default:
			c.addTargets(param)
		}
	}
}

// getKeyword returns the name and the value of a keyword argument, or nil and argument.
func getKeyword(argument syntax.Node) (*syntax.Ident, syntax.Expr) {
	if pair, isPair := argument.(*syntax.BinaryExpr); isPair && pair.Op == syntax.EQ {
		name, _ := pair.X.(*syntax.Ident)
		return name, pair.Y
	}
	expr, _ := argument.(syntax.Expr)
	return nil, expr
}

func findSymbol(symbols []*symbol, name string) *symbol {
	if index := slices.IndexFunc(symbols, func(sym *symbol) bool { return sym.Name == name }); index >= 0 {
		return symbols[index]
	}
	return nil
}
