package eval

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

type compiler struct {
	input []plan.Column
	scope *Scope
	space *workspace
}

func (c *compiler) compile(e plan.Expr) (Node, error) {
	out := vector.Vector{Type: e.Type()}
	switch e := e.(type) {
	case *plan.Const:
		return &uniform{space: c.space, source: &e.Value, out: out}, nil
	case *plan.Param:
		if e.Index >= len(c.scope.Params) {
			return nil, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", e.Index+1)
		}
		return &uniform{space: c.space, source: &c.scope.Params[e.Index], out: out}, nil
	case *plan.Ref:
		if i := plan.Position(c.input, e.Column.ID); i >= 0 {
			return &column{space: c.space, index: i, out: out}, nil
		}
		if value := c.scope.outerValue(e.Column.ID); value != nil {
			return &uniform{space: c.space, source: value, scope: c.scope, out: out}, nil
		}
		return nil, sqlerr.New(sqlerr.InternalError, "column %s (#%d) is not in the plan's input", e.Column.Name, e.Column.ID)
	case *plan.Call:
		return c.call(e)
	case *plan.Compare:
		return c.combine(e, []plan.Expr{e.Left, e.Right}, func(args []Node) Node { return newComparison(e.Op, args[0], args[1]) })
	case *plan.And:
		return c.combine(e, e.Terms, func(args []Node) Node { return newJunction(args, false) })
	case *plan.Or:
		return c.combine(e, e.Terms, func(args []Node) Node { return newJunction(args, true) })
	case *plan.Not:
		return c.combine(e, []plan.Expr{e.Arg}, func(args []Node) Node { return &negation{arg: args[0], filter: pickerOf(args[0]), out: out} })
	case *plan.IsNull:
		return c.combine(e, []plan.Expr{e.Arg}, func(args []Node) Node { return &nullTest{arg: args[0], out: out} })
	case *plan.Case:
		var parts []plan.Expr
		for _, when := range e.Whens {
			parts = append(parts, when.Cond, when.Then)
		}
		return c.combine(e, append(parts, e.Else), func(args []Node) Node { return newChoice(args, e.Type()) })
	case *plan.Coalesce:
		return c.combine(e, e.Args, func(args []Node) Node { return &coalesce{args: args, out: newAssembly(e.Type())} })
	case *plan.In:
		return c.combine(e, append([]plan.Expr{e.Arg}, e.List...), func(args []Node) Node { return c.in(args[0], args[1:]) })
	case *plan.AnyElement:
		return c.anyElement(e)
	case *plan.Subquery:
		return c.subquery(e)
	}
	return nil, sqlerr.New(sqlerr.InternalError, "cannot evaluate an expression of type %T", e)
}

// combine compiles a node over args, to be computed once if they all are.
func (c *compiler) combine(e plan.Expr, args []plan.Expr, build func([]Node) Node) (Node, error) {
	nodes, err := c.compileAll(args)
	if err != nil {
		return nil, err
	}
	if allUniform(nodes) {
		return c.once(build(nodes), e.Type()), nil
	}
	return build(nodes), nil
}

func (c *compiler) compileAll(exprs []plan.Expr) ([]Node, error) {
	nodes := make([]Node, len(exprs))
	for i, e := range exprs {
		var err error
		if nodes[i], err = c.compile(e); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (c *compiler) once(n Node, t types.Type) Node {
	return &uniform{space: c.space, inner: n, scope: c.scope, out: vector.Vector{Type: t}}
}

func (c *compiler) call(e *plan.Call) (Node, error) {
	if e.Func.Scalar == nil && e.Func.Kernel == nil {
		if e.Func.Kind == builtin.KindHistory {
			return nil, sqlerr.New(sqlerr.FeatureNotSupported, "function %s is allowed only in a history query", e.Func.Name)
		}
		return nil, sqlerr.Unsupported("calling %s here", e.Func.Name)
	}
	args, err := c.compileAll(e.Args)
	if err != nil {
		return nil, err
	}
	n := newCall(e.Func, c.scope.Env, args, c.space)
	if e.Func.Volatility != builtin.Volatile && allUniform(args) {
		n.once = true
		return c.once(n, e.Type()), nil
	}
	return n, nil
}

func (c *compiler) subquery(e *plan.Subquery) (Node, error) {
	if c.scope.Subquery == nil {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "cannot use subquery here")
	}
	n, err := c.scope.Subquery(e, c.input, c.scope)
	if err != nil {
		return nil, err
	}
	c.space.volatile = c.space.volatile || IsVolatile(e) || HasVolatile(e.Input)
	if c.isUniform(e) {
		return c.once(n, e.Type()), nil
	}
	return n, nil
}

// isUniform reports whether e is the same for all rows.
func (c *compiler) isUniform(e plan.Expr) bool {
	return len(Among(plan.FreeColumns(e), c.input)) == 0 && !IsVolatile(e)
}

func isUniform(n Node) bool {
	_, ok := n.(*uniform)
	return ok
}

func allUniform(nodes []Node) bool {
	return !slices.ContainsFunc(nodes, func(n Node) bool { return !isUniform(n) })
}

// Among returns the positions of the columns that are in the set.
func Among(set plan.ColumnSet, columns []plan.Column) []int {
	var positions []int
	for i, c := range columns {
		if set.Has(c.ID) {
			positions = append(positions, i)
		}
	}
	return positions
}

// IsVolatile reports whether e calls a volatile function, outside its subqueries' plans.
func IsVolatile(e plan.Expr) bool { return plan.Holds(e, plan.IsVolatileCall) }

// HasVolatile reports whether a plan, with its subqueries, calls a volatile function.
func HasVolatile(node plan.Node) bool { return plan.NodeHolds(node, plan.IsVolatileCall) }
