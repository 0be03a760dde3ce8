package threeval

import (
	"maps"

	"lacuna/internal/plan"
	"lacuna/nullsem"
)

var relations = map[plan.CompareOp]nullsem.Relation{
	plan.Eq: nullsem.Equal,
	plan.Ne: nullsem.Less | nullsem.Greater,
	plan.Lt: nullsem.Less,
	plan.Le: nullsem.Less | nullsem.Equal,
	plan.Gt: nullsem.Greater,
	plan.Ge: nullsem.Greater | nullsem.Equal,
}

func comparison(op plan.CompareOp) func(args ...nullsem.Value) nullsem.Value {
	if op == plan.Same {
		return func(args ...nullsem.Value) nullsem.Value { return nullsem.Same(args[0], args[1]) }
	}
	relation := relations[op]
	return func(args ...nullsem.Value) nullsem.Value { return nullsem.Compare(relation, args[0], args[1]) }
}

// guardedly evaluates e, which only some worlds reach if guarded.
func (ev *evaluation) guardedly(e expr, guarded bool) (nullsem.Value, error) {
	before := ev.guarded
	ev.guarded = before || guarded
	v, err := e(ev)
	ev.guarded = before
	return v, err
}

// connective compiles AND or OR, which stop at a term that is exactly the deciding value.
func (c *compiler) connective(terms []plan.Expr, join func(...nullsem.Value) nullsem.Value, deciding bool) (expr, error) {
	compiled, err := c.all(terms)
	buffer := make([]nullsem.Value, len(terms))
	return func(ev *evaluation) (nullsem.Value, error) {
		values, undecided, blame := make([]nullsem.Value, 0, len(compiled)), false, ev.blame
		for _, term := range compiled {
			v, err := ev.guardedly(term, undecided)
			if err != nil {
				return v, err
			}
			if v.IsExact() && !v.Shown().IsNull() && v.Shown().Bool() == deciding {
				ev.blame = blame
				return v, nil
			}
			values, undecided = append(values, v), undecided || !v.IsExact()
		}
		ev.terms = values
		return nullsem.Estimated(append(buffer[:0], values...), join), nil
	}, err
}

func (c *compiler) choice(whens []plan.When, otherwise plan.Expr) (expr, error) {
	if len(whens) == 0 {
		return c.one(otherwise)
	}
	first, err := c.all([]plan.Expr{whens[0].Cond, whens[0].Then})
	if err != nil {
		return nil, err
	}
	rest, err := c.choice(whens[1:], otherwise)
	return func(ev *evaluation) (nullsem.Value, error) {
		cond, err := first[0](ev)
		if err != nil {
			return cond, err
		}
		return ev.choose(cond, first[1], rest)
	}, err
}

func (c *compiler) coalesce(args []plan.Expr) (expr, error) {
	first, err := c.one(args[0])
	if err != nil || len(args) == 1 {
		return first, err
	}
	rest, err := c.coalesce(args[1:])
	return func(ev *evaluation) (nullsem.Value, error) {
		v, err := first(ev)
		if err != nil || !v.Bounds().OrNull {
			return v, err
		}
		other, err := ev.guardedly(rest, !v.IsExact())
		if err != nil {
			return other, err
		}
		return nullsem.Estimated([]nullsem.Value{v, other}, func(args ...nullsem.Value) nullsem.Value {
			return nullsem.Coalesce(args[0], args[1])
		}), nil
	}, err
}

// choose evaluates the branches that some world takes.
func (ev *evaluation) choose(cond nullsem.Value, then, otherwise expr) (nullsem.Value, error) {
	switch decided := nullsem.Decide(cond); {
	case decided.MustBeTrue():
		return then(ev)
	case !decided.MayBeTrue():
		return otherwise(ev)
	}
	args := []nullsem.Value{cond}
	for _, branch := range []expr{then, otherwise} {
		v, err := ev.guardedly(branch, true)
		if err != nil {
			return v, err
		}
		args = append(args, v)
	}
	return nullsem.Estimated(args, func(args ...nullsem.Value) nullsem.Value { return nullsem.If(args[0], args[1], args[2]) }), nil
}

// withLocals returns a compiler in which columns take their values from the returned slice.
func (c *compiler) withLocals(columns []plan.Column) (*compiler, []nullsem.Value) {
	inner := &compiler{builder: c.builder, input: c.input, inCondition: c.inCondition, locals: map[plan.ColumnID]*nullsem.Value{}}
	maps.Copy(inner.locals, c.locals)
	values := make([]nullsem.Value, len(columns))
	for i, column := range columns {
		inner.locals[column.ID] = &values[i]
	}
	return inner, values
}

func (c *compiler) anyElement(e *plan.AnyElement) (expr, error) {
	array, err := c.one(e.Array)
	if err != nil {
		return nil, err
	}
	inner, element := c.withLocals([]plan.Column{e.Element})
	test, err := inner.one(e.Test)
	return func(ev *evaluation) (nullsem.Value, error) {
		list, err := array(ev)
		switch {
		case err != nil || list.IsExact() && list.Shown().IsNull():
			return list, err
		case !list.IsExact():
			return nullsem.Depending(nullsem.AnyTruth(), list), nil
		}
		var tests []nullsem.Value
		for _, item := range list.Shown().Array().Values {
			element[0] = nullsem.Exact(item)
			passed, err := test(ev)
			if err != nil || passed.MustBeTrue() {
				return passed, err
			}
			tests = append(tests, passed)
		}
		return nullsem.Estimated(tests, nullsem.Or), nil
	}, err
}
