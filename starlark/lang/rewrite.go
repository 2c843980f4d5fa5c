package lang

import "go.starlark.net/syntax"

// The names of the hidden builtins, which the evaluator must predeclare. They start with a
// character that the scanner rejects, so a script can neither call nor shadow them.
const (
	HiddenPrefix    = "$"
	HiddenCondition = "$condition"
	HiddenDiscard   = "$discard"
	HiddenFunction  = "$function"
	HiddenKey       = "$key"
	HiddenReceiver  = "$receiver"
	HiddenSlice     = "$slice"
	HiddenSpread    = "$spread"
)

// IsCheckedOperator reports whether the binary operator op becomes a call to HiddenPrefix + op.
// These operators ignore a reference's methods, copy text, or can allocate a huge value.
func IsCheckedOperator(op syntax.Token) bool {
	switch op {
	case syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE, syntax.IN, syntax.NOT_IN, syntax.PLUS, syntax.STAR, syntax.PERCENT:
		return true
	}
	return false
}

func newHiddenCall(name string, position syntax.Position, args ...syntax.Expr) syntax.Expr {
	return &syntax.CallExpr{Fn: &syntax.Ident{NamePos: position, Name: name}, Lparen: position, Args: args, Rparen: position}
}

func rewriteStatements(statements []syntax.Stmt) []syntax.Stmt {
	var rewritten []syntax.Stmt
	for _, statement := range statements {
		rewriteStatement(statement)
		rewritten = append(rewritten, statement)
		if def, ok := statement.(*syntax.DefStmt); ok {
			name := func() syntax.Expr { return &syntax.Ident{NamePos: def.Name.NamePos, Name: def.Name.Name} }
			rewritten = append(rewritten, &syntax.AssignStmt{
				OpPos: def.Def, Op: syntax.EQ, LHS: name(), RHS: newHiddenCall(HiddenFunction, def.Def, name()),
			})
		}
	}
	return rewritten
}

func rewriteStatement(statement syntax.Stmt) {
	switch s := statement.(type) {
	case *syntax.ExprStmt:
		if _, isDocstring := s.X.(*syntax.Literal); !isDocstring {
			start := syntax.Start(s.X)
			s.X = newHiddenCall(HiddenDiscard, start, rewriteExpression(s.X))
		}
	case *syntax.AssignStmt:
		rewriteTarget(s.LHS)
		s.RHS = rewriteExpression(s.RHS)
		if s.Op == syntax.PLUS_EQ || s.Op == syntax.STAR_EQ || s.Op == syntax.PERCENT_EQ {
			s.Op, s.RHS = syntax.PLUS_EQ, newHiddenCall(HiddenPrefix+s.Op.String(), s.OpPos, s.RHS)
		}
	case *syntax.DefStmt:
		rewriteExpressions(s.Params)
		s.Body = rewriteStatements(s.Body)
	case *syntax.IfStmt:
		s.Cond, s.True, s.False = rewriteCondition(s.Cond), rewriteStatements(s.True), rewriteStatements(s.False)
	case *syntax.WhileStmt:
		s.Cond, s.Body = rewriteCondition(s.Cond), rewriteStatements(s.Body)
	case *syntax.ForStmt:
		rewriteTarget(s.Vars)
		s.X, s.Body = rewriteExpression(s.X), rewriteStatements(s.Body)
	case *syntax.ReturnStmt:
		s.Result = rewriteExpression(s.Result)
	}
}

// rewriteTarget rewrites only the subexpressions that the assignment target reads.
func rewriteTarget(target syntax.Expr) {
	var targets []syntax.Expr
	switch e := target.(type) {
	case *syntax.IndexExpr:
		e.X, e.Y = rewriteExpression(e.X), rewriteKey(e.Y)
	case *syntax.DotExpr:
		e.X = rewriteExpression(e.X)
	case *syntax.ParenExpr:
		rewriteTarget(e.X)
	case *syntax.TupleExpr:
		targets = e.List
	case *syntax.ListExpr:
		targets = e.List
	}
	for _, target := range targets {
		rewriteTarget(target)
	}
}

func rewriteCondition(e syntax.Expr) syntax.Expr {
	if name, ok := e.(*syntax.Ident); ok && name.Name == "True" {
		return e
	}
	start := syntax.Start(e)
	return newHiddenCall(HiddenCondition, start, rewriteExpression(e))
}

func rewriteKey(e syntax.Expr) syntax.Expr {
	if _, isLiteral := e.(*syntax.Literal); isLiteral {
		return e
	}
	start := syntax.Start(e)
	return newHiddenCall(HiddenKey, start, rewriteExpression(e))
}

func rewriteExpressions(list []syntax.Expr) {
	for i, e := range list {
		list[i] = rewriteExpression(e)
	}
}

// rewriteExpression returns the replacement for expr, which may be nil.
func rewriteExpression(expr syntax.Expr) syntax.Expr {
	switch e := expr.(type) {
	case *syntax.BinaryExpr:
		return rewriteBinary(e)
	case *syntax.UnaryExpr:
		if e.Op == syntax.NOT {
			e.X = rewriteCondition(e.X)
		} else {
			e.X = rewriteExpression(e.X)
		}
	case *syntax.CondExpr:
		e.Cond, e.True, e.False = rewriteCondition(e.Cond), rewriteExpression(e.True), rewriteExpression(e.False)
	case *syntax.CallExpr:
		rewriteCall(e)
	case *syntax.DotExpr:
		e.X = newHiddenCall(HiddenReceiver, e.Dot, rewriteExpression(e.X))
	case *syntax.IndexExpr:
		e.X, e.Y = rewriteExpression(e.X), rewriteKey(e.Y)
	case *syntax.SliceExpr:
		return rewriteSlice(e)
	case *syntax.LambdaExpr:
		rewriteExpressions(e.Params)
		e.Body = rewriteExpression(e.Body)
		return newHiddenCall(HiddenFunction, e.Lambda, e)
	case *syntax.Comprehension:
		rewriteComprehension(e)
	case *syntax.ParenExpr:
		e.X = rewriteExpression(e.X)
	case *syntax.DictEntry:
		e.Key, e.Value = rewriteKey(e.Key), rewriteExpression(e.Value)
	case *syntax.DictExpr:
		rewriteExpressions(e.List)
	case *syntax.ListExpr:
		rewriteExpressions(e.List)
	case *syntax.TupleExpr:
		rewriteExpressions(e.List)
	}
	return expr
}

func rewriteBinary(e *syntax.BinaryExpr) syntax.Expr {
	e.X, e.Y = rewriteExpression(e.X), rewriteExpression(e.Y)
	if e.Op == syntax.AND || e.Op == syntax.OR {
		e.X = newHiddenCall(HiddenCondition, e.OpPos, e.X)
	}
	if IsCheckedOperator(e.Op) {
		return newHiddenCall(HiddenPrefix+e.Op.String(), e.OpPos, e.X, e.Y)
	}
	return e
}

func rewriteCall(e *syntax.CallExpr) {
	// The interpreter reports a call at Lparen, so move that to the callee's name.
	switch callee := e.Fn.(type) {
	case *syntax.Ident:
		e.Lparen = callee.NamePos
	case *syntax.DotExpr:
		e.Lparen = callee.Name.NamePos
		if module, ok := callee.X.(*syntax.Ident); ok {
			e.Lparen = module.NamePos
		}
	}
	e.Fn = rewriteExpression(e.Fn)
	rewriteExpressions(e.Args)
	for _, arg := range e.Args {
		if spread, ok := arg.(*syntax.UnaryExpr); ok && spread.Op == syntax.STAR {
			spread.X = newHiddenCall(HiddenSpread, spread.OpPos, spread.X)
		}
	}
}

func rewriteSlice(e *syntax.SliceExpr) syntax.Expr {
	args := []syntax.Expr{e.X, e.Lo, e.Hi, e.Step}
	for i, arg := range args {
		if args[i] = rewriteExpression(arg); arg == nil {
			args[i] = &syntax.Ident{NamePos: e.Lbrack, Name: HiddenPrefix + "None"}
		}
	}
	return newHiddenCall(HiddenSlice, e.Lbrack, args...)
}

func rewriteComprehension(e *syntax.Comprehension) {
	e.Body = rewriteExpression(e.Body)
	for _, clause := range e.Clauses {
		switch clause := clause.(type) {
		case *syntax.ForClause:
			rewriteTarget(clause.Vars)
			clause.X = rewriteExpression(clause.X)
		case *syntax.IfClause:
			clause.Cond = rewriteCondition(clause.Cond)
		}
	}
}
