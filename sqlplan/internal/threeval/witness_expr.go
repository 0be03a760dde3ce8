package threeval

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/streamview"
)

// widening is what a program needs to compute its results again, over the worlds with readings in unwatched time too.
type widening struct {
	source    []plan.Expr
	input     []plan.Column
	forgetful []expr
	// Set when first needed: the places that each expression reads, and whether it has a subquery over a stream.
	reads   [][]int
	queries []bool
}

func (p *program) widen(row nullsem.Row, result *computed) error {
	for _, e := range p.source[len(p.reads):] {
		p.reads, p.queries = append(p.reads, eval.Among(plan.FreeColumns(e), p.input)), append(p.queries, plan.QueriesStream(e))
	}
	ev, wide := &p.evaluation, row.Widened().Values
	shaken, several := ev.shaken, ev.several
	for i, e := range p.forgetful {
		wider := row.IsWiderAt(p.reads[i]...)
		if !wider && (!shaken || !p.queries[i]) {
			continue
		}
		*ev = evaluation{row: wide, guarded: true, several: several, wide: true}
		v, err := e(ev)
		if sqlerr.Is(err, sqlerr.FeatureNotSupported) {
			v, ev.decided = nullsem.Unreliable(), true
		} else if err != nil {
			return err
		}
		if !wider && !ev.shaken || !nullsem.Differs(v, result.values[i]) {
			continue
		}
		if v.Varies() {
			v = v.Detached(v.Bounds())
		}
		decided := ev.decided || slices.ContainsFunc(row.Wider(), func(w nullsem.Wider) bool { return w.Decided && slices.Contains(p.reads[i], w.At) })
		result.wider = append(result.wider, nullsem.Wider{At: i, Value: v, Decided: decided})
		result.unwatched = result.unwatched.Union(ev.unwatched).Union(row.UnwatchedBlame())
	}
	return nil
}

// isRefusedInVain reports whether err refuses a row of unwatched time, which must not make a query fail.
func isRefusedInVain(row nullsem.Row, err error) bool {
	return sqlerr.Is(err, sqlerr.FeatureNotSupported) && (row.IsPhantom() || streamview.BlamesAbsent(row))
}

func (p *program) eachOrUnknown(ev *evaluation) []nullsem.Value {
	values := make([]nullsem.Value, len(p.exprs))
	for i, e := range p.exprs {
		var err error
		if values[i], err = e(ev); err != nil {
			values[i] = nullsem.Unreliable()
		}
	}
	return values
}

// condition compiles a whole condition, which tells a wide evaluation if it comes out otherwise than just before.
func (c *compiler) condition(e plan.Expr) (expr, error) {
	inner := *c
	inner.inCondition = true
	test, err := inner.one(e)
	var narrow nullsem.Value
	return func(ev *evaluation) (nullsem.Value, error) {
		v, err := test(ev)
		if !ev.wide {
			narrow = v
		} else if nullsem.Differs(narrow, v) && nullsem.Differs(narrow, nullsem.Decide(v)) {
			ev.decided = true
		}
		return v, err
	}, err
}

// where emits the row as far as the one result is true of it. If phantoms are wanted,
// it also emits one for a row that readings in unwatched time could let through.
func (c computed) where(row nullsem.Row, phantoms bool, emit rowSink) error {
	cond := c.values[0]
	if c.wider != nil {
		wide := nullsem.Decide(c.wider[0].Value)
		if phantoms && !cond.MustBeTrue() && wide.MayBeTrue() {
			if err := (computed{values: []nullsem.Value{wide}}).where(row.AsPhantom(c.unwatched), true, emit); err != nil {
				return err
			}
		}
		if !wide.MustBeTrue() {
			row = row.AsFrail(c.unwatched)
		}
	}
	if row.IsStranger() {
		if c.terms != nil && cond.MayBeTrue() {
			return emitAll(row.Meeting(c.terms...), emit)
		}
		return emitAll(row.Meeting(cond), emit)
	}
	if row, ok := row.Where(cond); ok {
		return emit(row)
	}
	return nil
}

func emitAll(rows []nullsem.Row, emit rowSink) error {
	for _, row := range rows {
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

// wideAnswer is a subquery's answer over the worlds with readings in unwatched time too.
type wideAnswer struct {
	subqueryAnswer
	unwatched nullsem.Blame
	// decided is whether a condition that they could overturn has a part in it.
	decided bool
	// For Any: the rows with marks. The wide answer's own rows are the others.
	marked nullsem.RowIndex
}

// loadWide takes the marks off the rows of the narrow answer, and makes the wide one if there were any.
func (s *subquery) loadWide() error {
	marked, plain := lists.Split(s.narrow.rows.doubtful, func(row nullsem.Row) bool { return row.Unwatched != nil })
	if len(marked) == 0 {
		return nil
	}
	wide := &wideAnswer{subqueryAnswer: subqueryAnswer{rows: stored{sure: s.narrow.rows.sure, doubtful: slices.Clone(plain)}}}
	for _, row := range marked {
		switch widened := row.Widened(); {
		case s.Kind == plan.Any:
			var key []nullsem.Value
			if s.wanted != nil && !widened.Values[0].MayBeNull() {
				key = widened.Values
			}
			// It keeps its marks for their blame alone.
			widened.Unwatched = row.Unwatched
			wide.marked.Add(key, widened)
		case row.IsStranger():
			continue
		default:
			wide.rows.doubtful, wide.unwatched = append(wide.rows.doubtful, widened), wide.unwatched.Union(row.UnwatchedBlame())
			wide.decided = wide.decided || row.IsFrail() || slices.ContainsFunc(row.Wider(), func(w nullsem.Wider) bool { return w.Decided })
		}
		if s.wide = wide; !row.IsPhantom() {
			row.Unwatched = nil
			plain = append(plain, row)
		}
	}
	if s.narrow.rows.doubtful = plain; s.wide == nil {
		return nil
	}
	err := s.settle(&wide.subqueryAnswer)
	if sqlerr.Is(err, sqlerr.CardinalityViolation) {
		// The narrow answer raises it too.
		return nil
	}
	return err
}

func (s *subquery) evaluateWide(ev *evaluation) (nullsem.Value, error) {
	if s.Kind != plan.Any {
		ev.unwatched, ev.decided = ev.unwatched.Union(s.wide.unwatched), ev.decided || s.wide.decided
		return s.wide.value, nil
	}
	var key []nullsem.Value
	if s.wanted != nil {
		wanted, err := s.wanted(ev)
		if err != nil {
			return wanted, err
		}
		if !wanted.MayBeNull() {
			key = []nullsem.Value{wanted}
		}
	}
	rows := s.wide.rows
	rows.doubtful = slices.Clip(rows.doubtful)
	for _, at := range s.wide.marked.Find(key) {
		row := s.wide.marked.Rows[at]
		copy(s.candidate, row.Values)
		test, err := ev.guardedly(s.test, true)
		if err != nil {
			return test, err
		}
		parts := []nullsem.Row{row}
		if row.IsStranger() {
			parts = row.Meeting(test)
		}
		for _, part := range parts {
			if !part.IsStranger() && (test.MayBeTrue() || test.MayBeNull() || !part.IsPhantom()) {
				ev.unwatched, part.Unwatched = ev.unwatched.Union(part.UnwatchedBlame()), nil
				rows.doubtful = append(rows.doubtful, part)
			}
		}
	}
	return s.any(ev, rows)
}

// anyNumberOf returns any number of copies of a row, with unknowns for the further columns.
func anyNumberOf(row nullsem.Row, columns []plan.Column) nullsem.Row {
	row, _ = withUnknowns(row, columns).WithCopies(nullsem.Count{Max: nullsem.Unbounded})
	return row
}

// withUnknowns returns a row with unknowns for the columns that it lacks.
func withUnknowns(row nullsem.Row, columns []plan.Column) nullsem.Row {
	values := slices.Clip(row.Values)
	for _, column := range columns[len(values):] {
		values = append(values, nullsem.AnyValue(column.Type))
	}
	return row.WithValues(values)
}
