package check

import "github.com/yuin/gopher-lua/ast"

// block walks statements in a scope of their own.
func (c *checker) block(stmts []ast.Stmt) {
	defer c.enter()()
	c.statements(stmts)
}

func (c *checker) statements(stmts []ast.Stmt) {
	for _, stmt := range stmts {
		c.statement(stmt)
	}
}

func (c *checker) statement(stmt ast.Stmt) {
	switch s := stmt.(type) {
	case *ast.LocalAssignStmt:
		c.local(s)
	case *ast.AssignStmt:
		c.expressions(s.Rhs...)
		for i, target := range s.Lhs {
			c.assign(target, nth(s.Rhs, i))
		}
	case *ast.FuncDefStmt:
		if s.Name.Func != nil {
			c.assign(s.Name.Func, s.Func)
			c.function(s.Func)
		} else {
			c.expressions(s.Name.Receiver)
			c.function(s.Func, "self")
		}
	case *ast.FuncCallStmt:
		c.expressions(s.Expr)
	case *ast.ReturnStmt:
		c.expressions(s.Exprs...)
	case *ast.DoBlockStmt:
		c.block(s.Stmts)
	case *ast.IfStmt:
		c.expressions(s.Condition)
		c.block(s.Then)
		c.block(s.Else)
	case *ast.WhileStmt:
		c.expressions(s.Condition)
		c.block(s.Stmts)
	case *ast.RepeatStmt:
		defer c.enter()() // the condition sees the body's locals
		c.statements(s.Stmts)
		c.expressions(s.Condition)
	case *ast.NumberForStmt:
		c.expressions(s.Init, s.Limit, s.Step)
		defer c.enter()()
		c.declare(s.Name, unknown)
		c.statements(s.Stmts)
	case *ast.GenericForStmt:
		c.expressions(s.Exprs...)
		defer c.enter()()
		for i, name := range s.Names {
			c.declare(name, c.loopValue(s, i))
		}
		c.statements(s.Stmts)
	}
}

func (c *checker) local(s *ast.LocalAssignStmt) {
	// The parser gives "local function f", in which f sees itself, this form too.
	if f, ok := nth(s.Exprs, 0).(*ast.FunctionExpr); ok && len(s.Names) == 1 {
		c.declare(s.Names[0], f)
		c.expressions(s.Exprs...)
		return
	}
	c.expressions(s.Exprs...)
	for i, name := range s.Names {
		c.declare(name, nth(s.Exprs, i))
	}
}

// nth returns what the ith target of an assignment gets.
func nth(values []ast.Expr, i int) ast.Expr {
	switch {
	case i < len(values):
		return values[i]
	case len(values) == 0:
		return &ast.NilExpr{}
	default:
		return unknown // one of several results, perhaps
	}
}

func (c *checker) assign(target, value ast.Expr) {
	switch target := target.(type) {
	case *ast.IdentExpr:
		if v := c.resolve(target); v != nil {
			v.values = append(v.values, value)
		} else {
			c.report(target.Line(), Global, "%s is assigned without local, and Redis allows no globals", target.Value)
		}
	case *ast.AttrGetExpr:
		c.expressions(target.Object, target.Key)
		if table, ok := target.Object.(*ast.IdentExpr); ok {
			c.assignField(table)
		}
	}
}

func (c *checker) assignField(table *ast.IdentExpr) {
	if v := c.resolve(table); v != nil {
		v.values = append(v.values, unknown) // it may now hold anything
	} else if table.Value != "KEYS" && table.Value != "ARGV" && globals[table.Value] {
		c.report(table.Line(), Global, "%s is changed, and Redis keeps its libraries read-only", table.Value)
	}
}

func (c *checker) function(f *ast.FunctionExpr, implicit ...string) {
	defer c.enter()()
	if f.ParList.HasVargs {
		implicit = append(implicit, "arg")
	}
	for _, name := range append(implicit, f.ParList.Names...) {
		c.declare(name, unknown)
	}
	c.statements(f.Stmts)
}

// expressions keeps a stack of its own, since a chain such as a + b + c is as deep as it is long.
func (c *checker) expressions(exprs ...ast.Expr) {
	var stack []ast.Expr
	push := func(exprs ...ast.Expr) { stack = append(stack, exprs...) }
	for push(exprs...); len(stack) > 0; {
		expr := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		switch e := expr.(type) {
		case *ast.IdentExpr:
			if c.resolve(e) == nil {
				c.global(e)
			}
		case *ast.AttrGetExpr:
			c.member(e)
			push(e.Object, e.Key)
		case *ast.FuncCallExpr:
			push(e.Func, e.Receiver)
			push(e.Args...)
			c.calls = append(c.calls, e)
		case *ast.FunctionExpr:
			c.function(e)
		case *ast.TableExpr:
			for _, field := range e.Fields {
				push(field.Key, field.Value)
			}
		case *ast.LogicalOpExpr:
			if defaultsNewerName(e) {
				push(e.Rhs)
			} else {
				push(e.Lhs, e.Rhs)
			}
		case *ast.RelationalOpExpr:
			push(e.Lhs, e.Rhs)
		case *ast.StringConcatOpExpr:
			push(e.Lhs, e.Rhs)
		case *ast.ArithmeticOpExpr:
			push(e.Lhs, e.Rhs)
		case *ast.UnaryMinusOpExpr:
			push(e.Expr)
		case *ast.UnaryNotOpExpr:
			push(e.Expr)
		case *ast.UnaryLenOpExpr:
			push(e.Expr)
		}
	}
}
