package threeval

import (
	"cmp"
	"errors"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// subquery holds a subquery's rows for as long as its outer values stay the same.
type subquery struct {
	*plan.Subquery
	input  *correlated
	memory *exec.Memory

	valid bool
	run   int
	outer []nullsem.Value
	// narrow is its answer, and wide that over all worlds, if readings in unwatched time could change it.
	narrow subqueryAnswer
	wide   *wideAnswer
	// earlier are unknown results for other outer values. Rows that share one are known
	// to agree, which must not depend on their coming one after another.
	earlier []earlierResult

	// For Any: test reads the subquery's row from candidate. If test is an equality,
	// wanted is its other side and exact holds the keys of the sure rows.
	test, wanted expr
	candidate    []nullsem.Value
	exact        map[string]bool
	// byOrder is whether test is another comparison, which the least and greatest rows settle.
	byOrder bool
}

type subqueryAnswer struct {
	rows stored
	// value and blame are the result, for the kinds that need nothing more of the enclosing row.
	value nullsem.Value
	blame nullsem.Blame
}

type earlierResult struct {
	outer []nullsem.Value
	value nullsem.Value
	blame nullsem.Blame
}

const maxEarlierResults = 16

func (c *compiler) subquery(e *plan.Subquery) (expr, error) {
	for id := range plan.OuterColumns(e.Input) {
		if c.locals[id] != nil {
			return nil, refuse("a subquery in the test of ANY or ALL")
		}
	}
	input := e.Input
	if e.Kind == plan.Exists {
		input = &plan.Project{Input: e.Input}
	}
	s := &subquery{Subquery: e, input: c.correlate(input, c.input), memory: c.NewMemory()}
	if s.input.wants = c.state.wantsOf(e); e.Kind == plan.Any {
		if err := s.compileTest(c); err != nil {
			return nil, err
		}
	}
	return s.evaluate, nil
}

func (s *subquery) compileTest(c *compiler) (err error) {
	columns := s.Input.Columns()
	inner, candidate := c.withLocals(columns)
	s.candidate = candidate
	if s.test, err = inner.one(s.Test); err != nil {
		return err
	}
	if compare, ok := s.Test.(*plan.Compare); ok && compare.Op != plan.Same && len(columns) == 1 {
		if ref, ok := compare.Right.(*plan.Ref); ok && ref.Column.ID == columns[0].ID && !plan.FreeColumns(compare.Left).Has(ref.Column.ID) {
			if s.byOrder = compare.Op != plan.Eq; !s.byOrder {
				s.wanted, err = c.one(compare.Left)
			}
		}
	}
	return err
}

func (s *subquery) evaluate(ev *evaluation) (nullsem.Value, error) {
	outer := s.input.outerValues(ev.row)
	if slices.ContainsFunc(outer, nullsem.Value.Varies) {
		return nullsem.Depending(nullsem.Anything(), outer...), nil
	}
	run := s.input.parent.state.runs
	if s.input.reachesOut && s.run != run {
		s.valid, s.earlier = false, nil
	}
	if !s.valid || !slices.EqualFunc(outer, s.outer, nullsem.Value.Is) {
		for _, result := range s.earlier {
			if slices.EqualFunc(outer, result.outer, nullsem.Value.Is) {
				ev.blame = ev.blame.Union(result.blame)
				return result.value, nil
			}
		}
		if s.valid && s.Kind != plan.Any && s.wide == nil && !s.narrow.value.IsExact() && len(s.earlier) < maxEarlierResults {
			s.earlier = append(s.earlier, earlierResult{s.outer, s.narrow.value, s.narrow.blame})
		}
		s.valid, s.run, s.outer = false, run, outer
		if err := s.load(ev.row); err != nil {
			return ev.failed(err)
		}
		s.valid = true
	}
	if s.wide != nil {
		if ev.shaken = true; ev.wide {
			return s.evaluateWide(ev)
		}
	}
	if s.Kind == plan.Any {
		return s.any(ev, s.narrow.rows)
	}
	ev.blame = ev.blame.Union(s.narrow.blame)
	return s.narrow.value, nil
}

func (s *subquery) load(row []nullsem.Value) error {
	rows, err := s.input.bind(row)
	if err != nil {
		return err
	}
	s.memory.Release()
	s.narrow, s.wide = subqueryAnswer{}, nil
	if s.Kind == plan.Exists {
		return s.loadExists(rows)
	}
	if s.narrow.rows, err = rows.collect(s.memory); err != nil {
		return err
	}
	if s.Kind == plan.Any {
		s.loadKeys(s.narrow.rows.sure)
		s.keepEnds(&s.narrow.rows)
	}
	if err := s.loadWide(); err != nil {
		return err
	}
	return s.settle(&s.narrow)
}

func (s *subquery) settle(answer *subqueryAnswer) error {
	switch s.Kind {
	case plan.Scalar:
		return answer.loadScalar(s.memory)
	case plan.Array:
		answer.loadArray(plan.IsSorted(s.Input))
	default:
		answer.rows.doubtful = condensed(answer.rows.doubtful)
	}
	return nil
}

func (s *subquery) loadExists(rows source) error {
	var found nullsem.MarkedMatches
	errFound := exec.NewStop()
	err := rows.run(func(row nullsem.Row) error {
		found.Add(row, nullsem.True)
		return nil
	}, func(*vector.Batch) error { return errFound })
	if errors.Is(err, errFound) {
		s.narrow.value = nullsem.True
		return nil
	}
	if s.narrow.value, s.narrow.blame = found.Result(); found.MayLose() || found.MayGain() {
		s.wide = &wideAnswer{subqueryAnswer: subqueryAnswer{value: nullsem.Perhaps()}, unwatched: found.Unwatched}
	}
	return err
}

// loadScalar gives the value of whichever row is there, or NULL if none is.
func (s *subqueryAnswer) loadScalar(memory *exec.Memory) error {
	rows, err := s.rows.all(memory)
	if err != nil {
		return err
	}
	var present nullsem.Input
	s.value = nullsem.Value{}
	for _, row := range rows {
		present.Add(row, nullsem.True)
		v := row.Values[0]
		if !row.IsSingle() {
			v = v.Detached(nullsem.Narrow(v, row.Present))
		}
		s.value = nullsem.Estimated([]nullsem.Value{row.Some(nullsem.True), v, s.value}, func(args ...nullsem.Value) nullsem.Value {
			return nullsem.If(args[0], args[1], args[2])
		})
		s.blame = s.blame.Union(row.Blame)
	}
	switch several := nullsem.Decide(nullsem.Compare(nullsem.Greater, present.Unestimated(nullsem.CountRule), nullsem.Exact(types.NewInt(1)))); {
	case several.MustBeTrue():
		return sqlerr.New(sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression")
	case several.MayBeTrue():
		s.value = nullsem.Unreliable()
	}
	return nil
}

// loadArray gives the array of the sure rows, as an estimate if there are others.
func (s *subqueryAnswer) loadArray(sorted bool) {
	column := s.rows.sure.Cols[0]
	items := make([]types.Value, s.rows.sure.Len)
	for i := range items {
		items[i] = column.Value(i)
	}
	for _, row := range s.rows.doubtful {
		// Only unwatched time made such a row doubtful, and it changes no value.
		if !sorted && row.IsSure() {
			items = append(items, row.Values[0].Shown())
		}
	}
	s.value = nullsem.Exact(builtin.NewList(column.Type, items))
	if len(items) < s.rows.sure.Len+len(s.rows.doubtful) || column.Type.IsArray() {
		s.value = nullsem.Unknown(nullsem.Bounds{}).WithEstimate(s.value.Shown())
	}
	for _, row := range s.rows.doubtful {
		s.blame = s.blame.Union(row.Blame)
	}
}

func (s *subquery) loadKeys(sure *vector.Batch) {
	if s.wanted == nil {
		return
	}
	s.exact = make(map[string]bool, sure.Len)
	for i := range sure.Len {
		s.exact[string(sure.Cols[0].Value(i).AppendKey(nil))] = true
	}
}

// keepEnds leaves as few sure rows as the test can tell apart, since every enclosing row meets them all.
func (s *subquery) keepEnds(rows *stored) {
	if s.byOrder {
		var least, greatest types.Value
		ends, column := exec.NewBatch(s.Input.Columns()), rows.sure.Cols[0]
		for i := range rows.sure.Len {
			switch v := column.Value(i); {
			case v.IsNull() && ends.Len == 0:
				ends.AppendRow([]types.Value{v})
			case v.IsNull():
			case least.IsNull():
				least, greatest = v, v
			case types.Compare(v, least) < 0:
				least = v
			case types.Compare(v, greatest) > 0:
				greatest = v
			}
		}
		if !least.IsNull() {
			ends.AppendRow([]types.Value{least})
			ends.AppendRow([]types.Value{greatest})
		}
		rows.sure = ends
	}
}

// condensed does the same for doubtful rows.
func condensed(rows []nullsem.Row) []nullsem.Row {
	if len(rows) <= maxCompared {
		return rows
	}
	series, others := lists.Split(rows, func(row nullsem.Row) bool { return row.Slots > 1 })
	return append(nullsem.MergeByBounds(others), series...)
}

// any is the OR of the test over the rows that are present: true if one is true,
// else NULL if one is NULL.
func (s *subquery) any(ev *evaluation, rows stored) (nullsem.Value, error) {
	var passed, null nullsem.Matches
	varying := nullsem.Value{}
	try := func(row nullsem.Row) error {
		return nullsem.Cut(row, func(part nullsem.Row) (nullsem.Value, bool, error) {
			copy(s.candidate, part.Values)
			v, err := ev.guardedly(s.test, part.Count().Min == 0)
			if v.Varies() && slices.ContainsFunc(ev.row, nullsem.Value.Varies) && part.Slots == row.Slots {
				varying = v
				return v, false, err
			}
			return v, v.Varies(), cmp.Or(err, s.input.parent.state.tick())
		}, func(part nullsem.Row, v nullsem.Value) error {
			passed.Add(part, v)
			null.Add(part, nullsem.IsNull(v))
			return nil
		})
	}
	hashed, err := s.lookUp(ev, &passed, &null)
	for i := 0; err == nil && !hashed && !passed.Certain && !varying.Varies() && i < rows.sure.Len; i++ {
		err = try(rowAt(rows.sure, i))
	}
	for i := 0; err == nil && !passed.Certain && !varying.Varies() && i < len(rows.doubtful); i++ {
		err = try(rows.doubtful[i])
	}
	if err != nil || varying.Varies() {
		return nullsem.Depending(nullsem.AnyTruth(), varying), err
	}
	found, blame := passed.Result()
	if !found.MustBeTrue() {
		isNull, nullBlame := null.Result()
		found, blame = nullsem.Or(found, nullsem.And(isNull, nullsem.Value{})), blame.Union(nullBlame)
	}
	ev.blame = ev.blame.Union(blame)
	return found, nil
}

// lookUp tests all the sure rows at once, if the test is equality with an exact value.
func (s *subquery) lookUp(ev *evaluation, passed, null *nullsem.Matches) (bool, error) {
	if s.wanted == nil || s.narrow.rows.sure.Len == 0 {
		return false, nil
	}
	v, err := s.wanted(ev)
	if err != nil || !v.IsExact() {
		return false, err
	}
	passed.Certain = !v.Shown().IsNull() && s.exact[string(v.Shown().AppendKey(nil))]
	null.Certain = v.Shown().IsNull() || s.exact[string(types.Null.AppendKey(nil))]
	return true, nil
}
