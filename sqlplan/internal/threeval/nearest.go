package threeval

import (
	"slices"
	"sort"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// nearestSearch runs the right side of an ASOF join, which is
//
//	SELECT ... FROM (base LIMIT ALL) WHERE left.time >= time ORDER BY time DESC LIMIT 1
//
// or its mirror image. Run as it stands, that reads all of base for each left row. So base is read and sorted
// once for each key, and the rest of the plan gets only the few rows that may be the nearest in some world.
type nearestSearch struct {
	*builder
	base, rest *correlated
	// leftTime and time are the places of the two sides of the inequality, and output those of the result's columns in base.
	leftTime, time int
	output         []int
	// sign is 1 if a match lies before the left row, and else -1. Least is 1 if it may not tie with that, and else 0.
	sign, least int

	lines map[string]*nearLine
	// kept is the memory of the lines, and bytes its size.
	kept  *exec.Memory
	bytes int64
	key   []byte
	// contenders is what rest reads.
	contenders candidates
}

// nearLine is the rows of base for one key, each kind with the farthest first.
type nearLine struct {
	stored
	// result has the output's columns of the sure rows.
	result *vector.Batch
	// spans has an entry for each doubtful row, in order of its far end.
	spans []nearSpan
}

// nearSpan is the times that a doubtful row may have. An end is NULL if it has no bound.
type nearSpan struct {
	row       int32
	far, near types.Value
	// reach is the nearest end of this span and those before it.
	reach types.Value
	// solid is whether every world has the row, with a time.
	solid bool
}

// nearestSearch returns nil unless a join's right side has that form.
func (b *builder) nearestSearch(n *plan.Join, wanted wants) *nearestSearch {
	limit, isLimit := belowPicks(n.Right).(*plan.Limit)
	if !isLimit || limit.Offset != nil || len(limit.Ties) > 0 {
		return nil
	}
	sorted, isSort := belowPicks(limit.Input).(*plan.Sort)
	if count, ok := limit.Count.(*plan.Const); !ok || count.Value.Int() != 1 || !isSort || len(sorted.Keys) != 1 {
		return nil
	}
	filter, isFilter := belowPicks(sorted.Input).(*plan.Filter)
	if !isFilter {
		return nil
	}
	fence, isFence := filter.Input.(*plan.Limit)
	near, isCompare := filter.Cond.(*plan.Compare)
	if !isFence || fence.Count != nil || fence.Offset != nil || !isCompare {
		return nil
	}
	left, columns, order := n.Left.Columns(), fence.Columns(), sorted.Keys[0]
	s := &nearestSearch{builder: b, leftTime: placeOfRef(near.Left, left), time: placeOfRef(near.Right, columns), sign: -1, kept: b.NewMemory()}
	ops := []plan.CompareOp{plan.Le, plan.Lt}
	if order.Descending {
		s.sign, ops = 1, []plan.CompareOp{plan.Ge, plan.Gt}
	}
	if s.least = slices.Index(ops, near.Op); s.least < 0 || s.leftTime < 0 || s.time < 0 || columns[s.time].ID != order.Column.ID {
		return nil
	}
	s.output, s.lines = placesOf(n.Right.Columns(), columns), map[string]*nearLine{}
	s.base = b.correlate(&plan.Sort{Input: fence.Input, Keys: []plan.SortKey{{Column: order.Column, Descending: !order.Descending, NullsFirst: true}}}, left)
	s.base.wants = wants{phantoms: true, strangers: wanted.strangers}
	contenders := &plan.Filter{Input: &built{b.serial(columns, s.emitContenders)}, Cond: near}
	first := &plan.Limit{Input: &plan.Sort{Input: contenders, Keys: sorted.Keys}, Count: limit.Count}
	s.rest = b.correlate(&plan.Project{Input: first, Output: n.Right.Columns(), Exprs: plan.Refs(n.Right.Columns())}, left)
	s.rest.wants = wanted
	return s
}

// belowPicks passes over the projections that only leave columns out.
func belowPicks(node plan.Node) plan.Node {
	project, ok := node.(*plan.Project)
	for i := 0; ok && i < len(project.Exprs); i++ {
		ok = placeOfRef(project.Exprs[i], project.Output[i:i+1]) == 0
	}
	if !ok {
		return node
	}
	return belowPicks(project.Input)
}

// placeOfRef returns -1 unless e is one of the columns.
func placeOfRef(e plan.Expr, columns []plan.Column) int {
	if ref, ok := e.(*plan.Ref); ok {
		return plan.Position(columns, ref.Column.ID)
	}
	return -1
}

func (s *nearestSearch) forget() {
	clear(s.lines)
	s.kept.Release()
	s.bytes, s.contenders = 0, candidates{}
}

// match returns the right side's rows for a left row.
func (s *nearestSearch) match(row []nullsem.Value, memory *exec.Memory) (candidates, error) {
	line, err := s.lineFor(row, memory)
	if err != nil {
		return candidates{}, err
	}
	time := row[s.leftTime]
	var floor types.Value
	if s.contenders, floor = s.contendersIn(line, time.Bounds()); time.IsExact() && len(s.contenders.doubtfulRows) == 0 {
		return candidates{sure: line.result, sureRows: s.contenders.sureRows}, s.state.tick()
	} else if s.areTooMany() {
		return candidates{doubtful: []nullsem.Row{s.anyContender(time.Bounds(), floor)}, doubtfulRows: []int32{0}}, s.Err()
	}
	return s.rest.all(row, memory)
}

// mostContenders is how many possible matches are told apart. Each slot of a long silence may be the match of each
// left row after it, so one row stands for more than that. It has no marks, and so the contenders must have none.
const mostContenders = 3

func (s *nearestSearch) areTooMany() bool {
	count := nullsem.Exactly(int64(s.contenders.len()))
	for _, i := range s.contenders.doubtfulRows {
		row := s.contenders.doubtful[i]
		if row.Unwatched != nil {
			return false
		}
		count = count.Plus(nullsem.Count{Max: max(0, row.Count().Max-row.Count().Min-1)})
	}
	return count.Max > mostContenders
}

// anyContender returns a row whose bounds hold whichever is the match. There surely is one if floor is not NULL.
func (s *nearestSearch) anyContender(left nullsem.Bounds, floor types.Value) nullsem.Row {
	match, hulls := nullsem.SureRow(nil), slices.Repeat([]nullsem.Bounds{{NoValue: true}}, len(s.output))
	for i := range s.contenders.len() {
		row := s.contenders.at(i)
		match.Blame = match.Blame.Union(row.Blame)
		for c, at := range s.output {
			hulls[c] = hulls[c].Hull(row.Values[at].Bounds())
		}
	}
	if c := slices.Index(s.output, s.time); c >= 0 && s.sign > 0 {
		hulls[c] = hulls[c].Intersect(nullsem.Range(floor, left.High))
	} else if c >= 0 {
		hulls[c] = hulls[c].Intersect(nullsem.Range(left.Low, floor))
	}
	if match.Values = lists.Map(hulls, nullsem.Unknown); floor.IsNull() || left.OrNull {
		match.Present = nullsem.Perhaps()
	}
	return match
}

func (s *nearestSearch) lineFor(row []nullsem.Value, memory *exec.Memory) (*nearLine, error) {
	key := s.base.outerValues(row)
	exact := nullsem.AllExact(key)
	if s.key = nullsem.AppendKey(s.key[:0], key); exact && s.lines[string(s.key)] != nil {
		return s.lines[string(s.key)], nil
	}
	rows, err := s.base.all(row, memory)
	if err != nil {
		return nil, err
	}
	line := s.newLine(stored{rows.sure, rows.doubtful})
	if !exact {
		return line, nil
	}
	size := exec.BatchBytes(line.sure) + int64(1+len(line.doubtful))*rowBytes(len(line.sure.Cols))
	memory.Release()
	// The sure left rows come a key at a time, so the other lines are seldom needed again.
	if s.bytes+size > s.Env.Memory.Share()/4 {
		s.forget()
	}
	s.lines[string(s.key)], s.bytes = line, s.bytes+size
	return line, s.kept.Resize(s.bytes)
}

func (s *nearestSearch) newLine(rows stored) *nearLine {
	line := &nearLine{stored: rows, result: &vector.Batch{Cols: lists.Pick(nil, rows.sure.Cols, s.output), Len: rows.sure.Len}}
	for i, row := range rows.doubtful {
		if bounds := row.Widened().Values[s.time].Bounds(); !bounds.NoValue {
			span := nearSpan{row: int32(i), solid: row.Unwatched == nil && row.Count().Min > 0 && !bounds.OrNull}
			span.far, span.near = s.ends(bounds)
			line.spans = append(line.spans, span)
		}
	}
	slices.SortStableFunc(line.spans, func(a, b nearSpan) int { return s.compareFar(a.far, b.far) })
	for i := range line.spans {
		span := &line.spans[i]
		if span.reach = span.near; i > 0 && !s.fallsShort(line.spans[i-1].reach, span.near) && !span.near.IsNull() {
			span.reach = line.spans[i-1].reach
		}
	}
	return line
}

func (s *nearestSearch) ends(b nullsem.Bounds) (far, near types.Value) {
	if s.sign < 0 {
		return b.High, b.Low
	}
	return b.Low, b.High
}

// compareFar puts the farther of two far ends first.
func (s *nearestSearch) compareFar(a, b types.Value) int {
	switch {
	case a.IsNull() && b.IsNull():
		return 0
	case a.IsNull():
		return -1
	case b.IsNull():
		return 1
	}
	return s.sign * types.Compare(a, b)
}

// fallsShort reports whether a near end is farther than a time. Neither is, if it is NULL.
func (s *nearestSearch) fallsShort(near, time types.Value) bool {
	return !near.IsNull() && !time.IsNull() && s.sign*types.Compare(near, time) < 0
}

// contendersIn returns the rows that may meet the inequality, and that no nearer row must meet.
// Unless floor is NULL, every world has a match that is at least so near.
func (s *nearestSearch) contendersIn(line *nearLine, left nullsem.Bounds) (found candidates, floor types.Value) {
	found = candidates{sure: line.sure, doubtful: line.doubtful}
	if left.NoValue {
		return found, floor
	}
	far, near := s.ends(left)
	meets := func(left, right types.Value) bool { return s.sign*types.Compare(left, right) >= s.least }
	mayMeet := func(time types.Value) bool { return near.IsNull() || time.IsNull() || meets(near, time) }
	mustMeet := func(time types.Value) bool { return !far.IsNull() && !time.IsNull() && meets(far, time) }

	times := line.sure.Cols[s.time]
	for i := sort.Search(line.sure.Len, func(i int) bool { return !mayMeet(times.Value(i)) }) - 1; i >= 0 && floor.IsNull() && !times.IsNull(i); i-- {
		if found.sureRows = append(found.sureRows, int32(i)); mustMeet(times.Value(i)) {
			floor = times.Value(i)
		}
	}
	for i := sort.Search(len(line.spans), func(i int) bool { return !mayMeet(line.spans[i].far) }) - 1; i >= 0 && !s.fallsShort(line.spans[i].reach, floor); i-- {
		if span := &line.spans[i]; !s.fallsShort(span.near, floor) {
			if found.doubtfulRows = append(found.doubtfulRows, span.row); span.solid && mustMeet(span.near) && s.compareFar(floor, span.far) < 0 {
				floor = span.far
			}
		}
	}
	return found, floor
}

func (s *nearestSearch) emitContenders(out *writer) error {
	for i := range s.contenders.len() {
		if err := out.row(s.contenders.at(i)); err != nil {
			return err
		}
	}
	return nil
}
