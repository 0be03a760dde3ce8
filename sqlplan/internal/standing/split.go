// Package standing finds out, from a bound plan, what is needed to keep its answer up to date:
// whether each channel's rows can be computed alone, which readings could give a channel a row,
// and which columns tell one row from another.
package standing

import (
	"maps"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// Constant returns the value of an expression that has no columns, or NULL if it can't.
type Constant func(plan.Expr) types.Value

// Split describes a history query whose answer is the union of its answers over each channel of its one stream.
type Split struct {
	Scan   *plan.Scan
	Window plan.HistoryWindow
	// Key says where each part of a row's channel's key is found.
	Key []KeyPart
	// Needs are conditions over the scan. In each world, a channel has a row only if one of its slots meets them all.
	Needs []plan.Expr
	// NamesKeys is whether the query may name channels in a condition that Needs lacks.
	NamesKeys bool
	// holds is whether that slot may lie before the window, and hold into it.
	holds bool
}

// KeyPart is a column of the answer, or if that is -1, a value.
type KeyPart struct {
	Column int
	Value  types.Value
}

// SplitOf returns nil for any other plan.
func SplitOf(root plan.Node, constant Constant) *Split {
	f := splitter{constant}.flowOf(root, nil)
	if f == nil || len(f.fixed) == 0 {
		return nil
	}
	split := &Split{Scan: f.scan, Window: *f.window, Needs: f.needs, NamesKeys: f.hidden, holds: f.overTime}
	if f.overTime {
		split.Needs = f.needsOverTime()
		split.NamesKeys = f.hidden || len(split.Needs) < len(f.needs)
	}
	for part, value := range f.fixed {
		column := slices.IndexFunc(root.Columns(), func(c plan.Column) bool { return f.holds(c, part) })
		if column < 0 && value.IsNull() {
			return nil
		}
		split.Key = append(split.Key, KeyPart{column, value})
	}
	return split
}

// flow is what is known of the rows that a node gives.
type flow struct {
	scan   *plan.Scan
	window *plan.HistoryWindow
	// parts gives the place in the key of each column that holds one, and fixed the values that conditions set there.
	parts map[plan.ColumnID]int
	fixed []types.Value
	// ofSlot has, over the scan, the columns that are the same for all the slots that a row comes from.
	ofSlot map[plan.ColumnID]plan.Expr
	// ofGroup has the aggregates of those slots, until one of them has been used for needs.
	ofGroup map[plan.ColumnID]plan.AggregateCall
	// hidden is whether a condition on a key is not among needs.
	grouped, hidden bool
	needs           []plan.Expr
	// overTime is whether there is an aggregate over time, and follows whether one may look beyond the slots that hold.
	overTime, follows bool
}

func (f *flow) holds(column plan.Column, part int) bool {
	at, ok := f.parts[column.ID]
	return ok && at == part
}

// keepsApart reports whether rows that are equal in some columns are of one channel.
func (f *flow) keepsApart(columns []plan.Column) bool {
	for part, value := range f.fixed {
		if value.IsNull() && !slices.ContainsFunc(columns, func(c plan.Column) bool { return f.holds(c, part) }) {
			return false
		}
	}
	// With no columns, an aggregate gives a row even of no channel.
	return len(columns) > 0
}

type splitter struct{ constant Constant }

// flowOf is given the window of the nearest history clause above.
func (s splitter) flowOf(node plan.Node, window *plan.HistoryWindow) (f *flow) {
	queries := false
	plan.Visit(node, func(plan.Node) {}, func(e plan.Expr) { queries = queries || plan.QueriesStream(e) })
	if queries {
		return nil
	}
	apart := func(input plan.Node, columns []plan.Column) *flow {
		if f := s.flowOf(input, window); f != nil && f.keepsApart(columns) {
			return f
		}
		return nil
	}
	switch n := node.(type) {
	case *plan.Scan:
		if n.Relation.Stream != nil && n.Rollup == nil && window != nil {
			return scanFlow(n, window)
		}
	case *plan.History:
		if f = s.flowOf(n.Input, &n.Window); f == nil || n.Count != nil || n.Offset != nil {
			return nil
		}
		// What is outside sees printed values, and the rows that are in no world.
		if f.ofSlot, f.ofGroup = nil, nil; n.Answers == plan.AnswersWithImpossible {
			f.needs = nil
		}
	case *plan.Filter:
		if f = s.flowOf(n.Input, window); f != nil {
			s.filter(f, n.Cond)
		}
	case *plan.Project:
		if f = s.flowOf(n.Input, window); f != nil {
			f.project(n)
		}
	case *plan.Aggregate:
		if f = apart(n.Input, n.Keys); f != nil {
			f.group(n)
		}
	case *plan.Join:
		return s.join(n, window)
	case *plan.Window:
		return apart(n.Input, n.Partition)
	case *plan.DistinctOn:
		return apart(n.Input, n.Keys)
	case *plan.Sort:
		return s.flowOf(n.Input, window)
	case *plan.Materialize:
		return s.flowOf(n.Input, window)
	}
	return f
}

func scanFlow(n *plan.Scan, window *plan.HistoryWindow) *flow {
	key := n.Relation.Stream.Key
	f := &flow{scan: n, window: window, parts: map[plan.ColumnID]int{}, fixed: make([]types.Value, len(key)), ofSlot: map[plan.ColumnID]plan.Expr{}}
	for i, column := range n.Output {
		f.ofSlot[column.ID] = column.Ref()
		if part := slices.Index(key, n.Source[i]); part >= 0 {
			f.parts[column.ID] = part
		}
	}
	return f
}

// join takes a stream that is joined to tables, so long as each row needs a slot of the stream.
func (s splitter) join(n *plan.Join, window *plan.HistoryWindow) *flow {
	stream, other := n.Left, n.Right
	if n.Kind == plan.InnerJoin && !plan.ReadsStream(stream) {
		stream, other = other, stream
	}
	if n.Kind == plan.FullJoin || n.Lateral || plan.ReadsStream(other) {
		return nil
	}
	f := s.flowOf(stream, window)
	if f == nil {
		return nil
	}
	if f.hidden = true; n.Kind == plan.InnerJoin {
		s.filter(f, &plan.And{Terms: n.On})
	}
	return f
}

func (s splitter) filter(f *flow, cond plan.Expr) {
	for _, term := range plan.Conjuncts(cond) {
		for _, sides := range equated(term) {
			column, isColumn := columnOf(sides[0])
			part, isKey := f.parts[column.ID]
			if other, ok := columnOf(sides[1]); isColumn && isKey && ok {
				f.parts[other.ID] = part
			} else if isColumn && isKey && f.fixed[part].IsNull() {
				f.fixed[part] = s.constant(sides[1])
			}
		}
		if need := f.overScan(term); need != nil {
			f.needs = append(f.needs, need)
		} else if need := s.ofMember(f, term); need != nil {
			// Another condition on the group may be met by another of its slots.
			f.needs, f.ofGroup = append(f.needs, need), nil
		}
		for id := range plan.FreeColumns(term) {
			_, isKey := f.parts[id]
			f.hidden = f.hidden || isKey && f.overScan(term) == nil
		}
	}
}

func (f *flow) project(n *plan.Project) {
	for i, e := range n.Exprs {
		id := n.Output[i].ID
		if column, ok := columnOf(e); ok {
			if part, ok := f.parts[column.ID]; ok {
				f.parts[id] = part
			}
		}
		if ref, ok := e.(*plan.Ref); ok {
			if call, ok := f.ofGroup[ref.Column.ID]; ok {
				f.ofGroup[id] = call
			}
		}
		if over := f.overScan(e); over != nil && f.ofSlot != nil {
			f.ofSlot[id] = over
		}
	}
}

func (f *flow) group(n *plan.Aggregate) {
	f.ofGroup = map[plan.ColumnID]plan.AggregateCall{}
	for _, call := range n.Calls {
		f.overTime, f.follows = f.overTime || isOverTime(call), f.follows || isOverTime(call) && !isDuration(call)
		if over, ok := f.overScan(&plan.And{Terms: append(slices.Clone(call.Args), orTrue(call.Filter))}).(*plan.And); ok && !f.grouped {
			call.Args = over.Terms[:len(call.Args)]
			if call.Filter != nil {
				call.Filter = over.Terms[len(call.Args)]
			}
			f.ofGroup[call.Output.ID] = call
		}
	}
	f.grouped = true
	maps.DeleteFunc(f.ofSlot, func(id plan.ColumnID, _ plan.Expr) bool { return plan.Position(n.Keys, id) < 0 })
}

func orTrue(cond plan.Expr) plan.Expr {
	if cond == nil {
		return plan.AllOf(nil)
	}
	return cond
}

// overScan returns an expression over the scan's columns, or nil if a slot alone does not settle it for good.
func (f *flow) overScan(e plan.Expr) plan.Expr {
	for id := range plan.FreeColumns(e) {
		if f.ofSlot[id] == nil {
			return nil
		}
	}
	if len(plan.Subqueries(e)) > 0 || calls(e, moves) {
		return nil
	}
	return plan.Substitute(e, f.ofSlot)
}

// columnOf returns the column whose value an expression has.
func columnOf(e plan.Expr) (plan.Column, bool) {
	switch e := e.(type) {
	case *plan.Ref:
		return e.Column, true
	case *plan.Call:
		if e.Func.Relabel {
			return columnOf(e.Args[0])
		}
	}
	return plan.Column{}, false
}

// equated returns the sides of an equality, both ways round.
func equated(term plan.Expr) [][2]plan.Expr {
	if c, ok := term.(*plan.Compare); ok && c.Op == plan.Eq {
		return [][2]plan.Expr{{c.Left, c.Right}, {c.Right, c.Left}}
	}
	return nil
}

// moves reports whether a function may give another result with no change to a relation that the query reads.
func moves(f builtin.Resolved) bool {
	return f.Volatility == builtin.Volatile || f.Uses&(builtin.UsesClock|builtin.UsesSession) != 0
}

func calls(e plan.Expr, is func(builtin.Resolved) bool) bool {
	return plan.Holds(e, func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		return ok && is(call.Func)
	})
}

// IsConstant reports whether an expression has one value for as long as the query stands.
func IsConstant(e plan.Expr) bool {
	return len(plan.FreeColumns(e)) == 0 && len(plan.Subqueries(e)) == 0 && !calls(e, moves) && !plan.CallsHistory(e)
}

// Drifts reports whether a plan's rows may change though no slot enters or leaves its windows.
func Drifts(root plan.Node) bool {
	return plan.Contains(root, func(node plan.Node) (drifts bool) {
		switch n := node.(type) {
		case *plan.VirtualScan, *plan.OverTime:
			return true
		case *plan.Scan:
			// Buckets expire, and leave a window, by the clock.
			drifts = n.Rollup != nil
		case *plan.Aggregate:
			drifts = slices.ContainsFunc(n.Calls, isOverTime)
		}
		plan.Visit(node, func(plan.Node) {}, func(e plan.Expr) { drifts = drifts || calls(e, moves) })
		return drifts
	})
}
