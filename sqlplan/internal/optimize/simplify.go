package optimize

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

func (o *optimizer) simplifyAll(node plan.Node) plan.Node {
	return mapNode(node, o.simplifyAll, o.simplify)
}

// simplify folds what is constant. What would raise an error is left for the
// executor, which raises it only if a row gets there.
func (o *optimizer) simplify(e plan.Expr) plan.Expr {
	if and, ok := e.(*plan.And); ok && plan.CallsHistory(e) {
		return plan.MapArgs(and, o.simplify)
	} else if plan.CallsHistory(e) {
		return e
	}
	return o.fold(e)
}

func (o *optimizer) fold(e plan.Expr) plan.Expr {
	constant := true
	e = plan.MapArgs(e, func(arg plan.Expr) plan.Expr {
		arg = o.fold(arg)
		constant = constant && plan.Is[*plan.Const](arg)
		return arg
	})
	switch e := e.(type) {
	case *plan.Call:
		if constant && e.Func.Volatility == builtin.Immutable {
			return o.evaluate(e)
		}
	case *plan.Compare, *plan.IsNull:
		if constant {
			return o.evaluate(e)
		}
	case *plan.In:
		if constant {
			return o.evaluate(e)
		}
		if len(e.List) == 1 {
			return &plan.Compare{Op: plan.Eq, Left: e.Arg, Right: e.List[0]}
		}
	case *plan.Not:
		return negate(e.Arg)
	case *plan.And:
		return conjunction(e.Terms)
	case *plan.Or:
		return o.disjunction(e.Terms)
	case *plan.Case:
		return foldCase(e)
	case *plan.Coalesce:
		return foldCoalesce(e)
	}
	return e
}

func (o *optimizer) evaluate(e plan.Expr) plan.Expr {
	if value, err := eval.Value(e, &eval.Scope{Env: o.env}); err == nil && o.folded.Grow(int64(value.Bytes())) == nil {
		return &plan.Const{Value: value, Of: e.Type()}
	}
	return e
}

func negate(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Const:
		if e.Value.IsNull() {
			return e
		}
		return plan.Bool(!e.Value.Bool())
	case *plan.Not:
		return e.Arg
	case *plan.Compare:
		if e.Op != plan.Same {
			return &plan.Compare{Op: e.Op.Opposite(), Left: e.Left, Right: e.Right}
		}
	case *plan.Or:
		return conjunction(plan.MapArgs(e, negate).(*plan.Or).Terms)
	}
	return &plan.Not{Arg: e}
}

func conjunction(terms []plan.Expr) plan.Expr {
	switch terms = conjuncts(terms...); {
	case len(terms) == 0:
		return plan.Bool(true)
	case slices.ContainsFunc(terms, func(term plan.Expr) bool { return isBool(term, false) }):
		return plan.Bool(false)
	}
	return plan.AllOf(terms)
}

// disjunction also takes out what every term requires, so that the equality in
// (a = b AND x) OR (a = b AND y) can be hashed.
func (o *optimizer) disjunction(terms []plan.Expr) plan.Expr {
	var flat []plan.Expr
	for _, term := range terms {
		switch or, nested := term.(*plan.Or); {
		case nested:
			flat = append(flat, or.Terms...)
		case isBool(term, true):
			return term
		case !isBool(term, false):
			flat = append(flat, term)
		}
	}
	if len(flat) < 2 {
		return plan.AnyOf(flat)
	}
	common, _ := lists.Split(conjuncts(flat[0]), cannotFail)
	for _, term := range flat[1:] {
		parts := conjuncts(term)
		common, _ = lists.Split(common, func(e plan.Expr) bool { return !o.stopped() && includes(parts, e) })
	}
	if len(common) == 0 {
		return &plan.Or{Terms: flat}
	}
	for i, term := range flat {
		_, own := lists.Split(conjuncts(term), func(e plan.Expr) bool { return !o.stopped() && includes(common, e) })
		flat[i] = conjunction(own)
	}
	return conjunction(append(common, o.disjunction(flat)))
}

// cannotFail reports whether e may be computed for rows that would not have needed it.
func cannotFail(e plan.Expr) bool {
	return !plan.Holds(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Call:
			return !e.Func.Relabel && (e.Func.Kind != builtin.KindCast || !widens(e.Args[0].Type(), e.Type()))
		case *plan.Subquery:
			return true
		}
		return false
	})
}

func widens(from, to types.Type) bool {
	ladder := []types.Type{types.Int2, types.Int4, types.Int8, types.Numeric, types.Float8}
	i, j := slices.Index(ladder, from), slices.Index(ladder, to)
	return 0 <= i && i < j && from != types.Numeric || from == types.Float4 && to == types.Float8
}

func foldCase(e *plan.Case) plan.Expr {
	folded := &plan.Case{Else: e.Else}
	for _, when := range e.Whens {
		if isBool(when.Cond, true) {
			folded.Else = when.Then
			break
		}
		if !plan.Is[*plan.Const](when.Cond) {
			folded.Whens = append(folded.Whens, when)
		}
	}
	if len(folded.Whens) == 0 {
		return folded.Else
	}
	return folded
}

func foldCoalesce(e *plan.Coalesce) plan.Expr {
	_, args := lists.Split(e.Args, plan.IsNullConst)
	if last := slices.IndexFunc(args, plan.Is[*plan.Const]); last >= 0 {
		args = args[:last+1]
	}
	switch len(args) {
	case 0:
		return e.Args[0]
	case 1:
		return args[0]
	}
	return &plan.Coalesce{Args: args}
}
