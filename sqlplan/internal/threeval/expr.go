package threeval

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/nullsem/shape"
	"lacuna/sqlplan/functions"
)

// evaluation is the working out of expressions for one row.
type evaluation struct {
	row []nullsem.Value
	// guarded is whether some worlds never get this far, and so would raise no error here.
	guarded bool
	// several is whether the row may stand for more than one.
	several bool
	// blame gathers the channels that subqueries turned on.
	blame nullsem.Blame

	// terms are those of the last AND or OR that was left undecided.
	terms []nullsem.Value

	// wide is whether the worlds with readings in unwatched time count too.
	wide bool
	// shaken is whether such readings could change a subquery, and unwatched on which channels.
	shaken    bool
	unwatched nullsem.Blame
	// decided is whether, being wide, it has come upon a condition that they could overturn.
	decided bool
}

// expr is a compiled three-valued expression.
type expr func(ev *evaluation) (nullsem.Value, error)

// program computes some expressions of a doubtful row.
type program struct {
	exprs []expr
	state *state
	// seriesOK says which results may be a Series. If nil, all may.
	seriesOK   []bool
	evaluation evaluation
	// shares is set by compileSharing. Picked is then where the results are among the input, if they
	// are just some of its columns that lie together, or else -1. Last is the latest list of one result.
	shares bool
	picked int
	last   []nullsem.Value
	// widening is for rows that readings in unwatched time could change.
	widening
}

func (b *builder) compile(exprs []plan.Expr, input []plan.Column) (*program, error) {
	compiled, err := (&compiler{builder: b, input: input}).all(exprs)
	wide := widening{source: exprs, input: input, forgetful: slices.Clone(compiled)}
	for i := 0; err == nil && i < len(exprs); i++ {
		if positions := ownArguments(exprs[i], input); positions != nil {
			compiled[i] = remembering(compiled[i], positions)
		}
	}
	return &program{exprs: compiled, state: b.state, widening: wide}, err
}

// compileSharing is compile for a caller that changes neither the results nor the rows' values, so that lists can be shared.
func (b *builder) compileSharing(exprs []plan.Expr, input []plan.Column) (*program, error) {
	p, err := b.compile(exprs, input)
	p.shares = true
	for i, e := range exprs {
		at := -1
		if ref, ok := e.(*plan.Ref); ok {
			at = plan.Position(input, ref.Column.ID)
		}
		if i == 0 {
			p.picked = at
		} else if at != p.picked+i {
			p.picked = -1
		}
	}
	return p, err
}

// ownArguments returns the places of the columns that e is computed from, or nil
// if it is a mere column or depends on anything else that may change.
func ownArguments(e plan.Expr, input []plan.Column) (positions []int) {
	_, impure := e.(*plan.Ref)
	plan.Walk(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Ref:
			positions = append(positions, plan.Position(input, e.Column.ID))
		case *plan.Call:
			impure = impure || e.Func.Volatility == builtin.Volatile || functions.Of(e.Func).Guards
		case *plan.Subquery:
			impure = true
		}
		return !impure
	})
	if impure || slices.Contains(positions, -1) {
		return nil
	}
	return positions
}

// remembering reuses e's last result while its arguments stay the same, as they do from gap to gap.
func remembering(e expr, positions []int) expr {
	var last nullsem.Value
	var terms []nullsem.Value
	var known, guarded bool
	args := make([]nullsem.Value, len(positions))
	return func(ev *evaluation) (_ nullsem.Value, err error) {
		same := known && guarded == ev.guarded
		for i, position := range positions {
			same, args[i] = same && args[i].Is(ev.row[position]), ev.row[position]
		}
		if !same {
			last, err = e(ev)
			known, guarded, terms = err == nil, ev.guarded, ev.terms
		}
		ev.terms = terms
		return last, err
	}
}

// each gives use the parts of a row in which no result varies, with the results.
func (p *program) each(row nullsem.Row, use func(part nullsem.Row, values []nullsem.Value) error) error {
	return p.eachComputed(row, func(part nullsem.Row, result computed) error { return use(part, result.values) })
}

func (p *program) eachComputed(row nullsem.Row, use func(nullsem.Row, computed) error) error {
	if row.Slots > 1 {
		return nullsem.Cut(row, p.compute, func(part nullsem.Row, result computed) error {
			part.Blame = part.Blame.Union(result.blame)
			return use(part, result)
		})
	}
	result, _, err := p.compute(row)
	if err != nil {
		return err
	}
	if result.blame != nil {
		row.Blame = row.Blame.Union(result.blame)
	}
	return use(row, result)
}

type computed struct {
	values []nullsem.Value
	blame  nullsem.Blame
	// terms are those of the one result, if it is an AND. A long one forgets them, and a stranger needs them.
	terms []nullsem.Value
	// wider lists the values that readings in unwatched time could change, and unwatched on which channels.
	wider     []nullsem.Wider
	unwatched nullsem.Blame
}

// as returns the row with the results for its values.
func (c computed) as(row nullsem.Row) nullsem.Row {
	if row.Slots == 1 && row.Unwatched == nil && c.wider == nil {
		row.Values = c.values
		return row
	}
	return row.WithValues(c.values).WithWider(c.wider, c.unwatched)
}

func (p *program) compute(row nullsem.Row) (result computed, varies bool, err error) {
	if err := p.state.tick(); err != nil {
		return result, false, err
	}
	if end := p.picked + len(p.exprs); p.shares && p.picked >= 0 && row.Unwatched == nil {
		result.values = row.Values[p.picked:end:end]
		return result, p.varies(result.values), nil
	}
	ev := &p.evaluation
	*ev = evaluation{row: row.Values, guarded: row.Copies.Min == 0 || !row.Present.MustBeTrue(), several: row.Slots > 1 || row.Copies.Max > 1}
	if result.values, err = p.results(ev); err != nil {
		if !isRefusedInVain(row, err) {
			return result, false, err
		}
		result.values, err = p.eachOrUnknown(ev), nil
	}
	if len(p.source) == 1 && !result.values[0].IsExact() {
		if _, ok := p.source[0].(*plan.And); ok {
			result.terms = ev.terms
		}
	}
	if result.blame = ev.blame; ev.shaken || len(row.Wider()) > 0 {
		err = p.widen(row, &result)
	}
	return result, p.varies(result.values), err
}

func (p *program) results(ev *evaluation) ([]nullsem.Value, error) {
	if !p.shares || len(p.exprs) != 1 {
		return ev.all(p.exprs)
	}
	v, err := p.exprs[0](ev)
	if p.last == nil || !v.Is(p.last[0]) {
		p.last = []nullsem.Value{v}
	}
	return p.last, err
}

func (p *program) varies(results []nullsem.Value) bool {
	for i := range results {
		if v := &results[i]; v.Varies() && (!v.IsSeries() || p.seriesOK != nil && !p.seriesOK[i]) {
			return true
		}
	}
	return false
}

func (ev *evaluation) all(exprs []expr) ([]nullsem.Value, error) {
	return ev.into(make([]nullsem.Value, len(exprs)), exprs)
}

func (ev *evaluation) into(values []nullsem.Value, exprs []expr) (_ []nullsem.Value, err error) {
	for i, e := range exprs {
		if values[i], err = e(ev); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// failed deals with an error of exact arguments. One that only some worlds would
// raise is not raised: the value has no bounds, and its row is a candidate.
func (ev *evaluation) failed(err error) (nullsem.Value, error) {
	if code := string(sqlerr.From(err).Code); ev.guarded && (strings.HasPrefix(code, "21") || strings.HasPrefix(code, "22")) {
		return nullsem.Unreliable(), nil
	}
	return nullsem.Value{}, err
}

type compiler struct {
	*builder
	input []plan.Column
	// locals are the columns that an enclosing ANY binds.
	locals map[plan.ColumnID]*nullsem.Value
	// inCondition is whether the expression is part of a condition.
	inCondition bool
}

func (c *compiler) all(exprs []plan.Expr) ([]expr, error) { return lists.TryMap(exprs, c.one) }

func (c *compiler) one(e plan.Expr) (expr, error) {
	if _, constant := e.(*plan.Const); !constant && !c.inCondition && e.Type().Is(types.Bool) {
		return c.condition(e)
	}
	switch e := e.(type) {
	case *plan.Const:
		return func(*evaluation) (nullsem.Value, error) { return nullsem.Exact(e.Value), nil }, nil
	case *plan.Param:
		return c.outside(e)
	case *plan.Ref:
		return c.ref(e)
	case *plan.Call:
		if e.Func.Kind == builtin.KindHistory {
			return c.historyCall(e)
		}
		return c.call(e)
	case *plan.Compare:
		return c.strict(comparison(e.Op), e.Left, e.Right)
	case *plan.Not:
		return c.strict(func(args ...nullsem.Value) nullsem.Value { return nullsem.Not(args[0]) }, e.Arg)
	case *plan.IsNull:
		return c.strict(func(args ...nullsem.Value) nullsem.Value { return nullsem.IsNull(args[0]) }, e.Arg)
	case *plan.In:
		return c.strict(nullsem.In, append([]plan.Expr{e.Arg}, e.List...)...)
	case *plan.And:
		return c.connective(e.Terms, nullsem.And, false)
	case *plan.Or:
		return c.connective(e.Terms, nullsem.Or, true)
	case *plan.Case:
		return c.choice(e.Whens, e.Else)
	case *plan.Coalesce:
		return c.coalesce(e.Args)
	case *plan.AnyElement:
		return c.anyElement(e)
	case *plan.Subquery:
		return c.subquery(e)
	}
	return nil, sqlerr.New(sqlerr.InternalError, "cannot bound an expression of type %T", e)
}

func (c *compiler) ref(e *plan.Ref) (expr, error) {
	held := c.locals[e.Column.ID]
	if i := plan.Position(c.input, e.Column.ID); held == nil && i >= 0 {
		return func(ev *evaluation) (nullsem.Value, error) { return ev.row[i], nil }, nil
	}
	if held == nil {
		held = c.outer[e.Column.ID]
	}
	if held == nil {
		return c.outside(e)
	}
	return func(*evaluation) (nullsem.Value, error) { return *held, nil }, nil
}

// outside compiles a parameter, or a column of a plain query around the history query.
func (c *compiler) outside(e plan.Expr) (expr, error) {
	plain, err := c.Compile(e, nil)
	return func(*evaluation) (nullsem.Value, error) {
		v, err := plain.Value()
		return nullsem.Exact(v), err
	}, err
}

// strict compiles an operation that needs all its operands, and does not keep the list.
func (c *compiler) strict(f func(args ...nullsem.Value) nullsem.Value, operands ...plan.Expr) (expr, error) {
	args, err := c.all(operands)
	buffer := make([]nullsem.Value, len(args))
	return func(ev *evaluation) (nullsem.Value, error) {
		values, err := ev.into(buffer, args)
		if err != nil {
			return nullsem.Value{}, err
		}
		return nullsem.Estimated(values, f), nil
	}, err
}

func (c *compiler) call(e *plan.Call) (expr, error) {
	args, err := c.all(e.Args)
	op := c.state.function(e.Func)
	return func(ev *evaluation) (nullsem.Value, error) {
		values, err := ev.all(args)
		if err != nil {
			return nullsem.Value{}, err
		}
		// Each member would draw its own value from a volatile function.
		if !nullsem.AllExact(values) || ev.several && e.Func.Volatility == builtin.Volatile {
			return op.Derive(values), nil
		}
		result, err := op.Exactly(nullsem.ShownValues(values, nil))
		if err != nil {
			return ev.failed(err)
		}
		return nullsem.Exact(result), nil
	}, err
}

func (c *compiler) historyCall(e *plan.Call) (expr, error) {
	args, err := c.all(e.Args)
	f := functions.Of(e.Func)
	if f.TellsAbsence {
		return func(ev *evaluation) (nullsem.Value, error) { return nullsem.Exact(types.NewBool(ev.guarded)), nil }, err
	}
	return func(ev *evaluation) (nullsem.Value, error) {
		values, err := ev.all(args)
		if err != nil {
			return nullsem.Value{}, err
		}
		if f.Guards && (!f.SparesBlank || !values[0].Shown().IsNull()) && !nullsem.Decide(nullsem.IsTrue(values[0])).IsExact() {
			ev.blame = ev.blame.Union(unlabelled)
		}
		return f.Apply(values, e.Type())
	}, err
}

func (s *state) function(f builtin.Resolved) *shape.Function {
	key := fmt.Sprintf("%p %v %v", f.Function, f.ArgTypes, f.ResultType)
	if s.calls[key] == nil {
		s.calls[key] = shape.New(f, s.query.Env)
	}
	return s.calls[key]
}
