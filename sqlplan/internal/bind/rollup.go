package bind

import (
	"cmp"
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
)

// rollup binds the use of a roll-up, which is read as a stream is.
func (b *binder) rollup(syntax *ast.TableRef, stored *catalog.Relation) relation {
	if syntax.Window != nil {
		b.fail(syntax.Window, sqlerr.Unsupported("a window on a roll-up").WithHint("Choose its buckets with WHERE, or with WITH HISTORY."))
		return noRelation()
	}
	wasInHistory := b.inHistory
	b.inHistory = true
	defined := b.view(syntax, stored)
	if b.inHistory = wasInHistory; b.err != nil {
		return noRelation()
	}
	rollup, err := RollupOf(keep(defined.node, planColumns(defined.columns)), b.facts.IDs, stored)
	if err != nil {
		b.fail(syntax, sqlerr.New(sqlerr.InvalidObjectDefinition, "the query of %q is no longer a roll-up", stored.Name).WithDetail("%s", err.Reason))
		return noRelation()
	}
	b.facts.Rollups = append(b.facts.Rollups, rollup)
	scan, columns := b.scan(stored)
	scan.Relation, scan.Rollup, scan.Guard = rollup.Relation, rollup, plan.Guards(defined.node)
	return relation{node: scan, columns: columns}
}

// NotRollup says in a sentence why a query is not a roll-up.
type NotRollup struct{ Reason string }

// rollupShape takes a query apart. It sees through projections, so its expressions
// are over the scan's columns or, above the grouping, over the aggregate's.
type rollupShape struct {
	ids           *plan.IDs
	scan          *plan.Scan
	grouping      *plan.Aggregate
	meaning       map[plan.ColumnID]plan.Expr
	where, having []plan.Expr
	refusal       string
}

// RollupOf returns the roll-up that a query is. The relation has the query's columns.
func RollupOf(query plan.Node, ids *plan.IDs, relation *catalog.Relation) (*plan.Rollup, *NotRollup) {
	s := &rollupShape{ids: ids, meaning: map[plan.ColumnID]plan.Expr{}}
	if s.walk(query); s.grouping == nil {
		s.refuse("A roll-up groups by a bucket of time, such as time_bucket('1h', ts).")
	}
	if s.refusal != "" {
		return nil, &NotRollup{s.refusal}
	}
	r := &plan.Rollup{Relation: new(*relation), Root: s.scan.Relation, Source: s.scan.Rollup}
	r.Relation.Columns = append(slices.Clip(relation.Columns), catalog.Column{Name: "readings", Type: types.Int8})
	r.Relation.Stream = &catalog.Stream{Keyed: true, Time: -1, Sequence: -1}
	if r.Source != nil {
		r.Root, r.Measures, r.OverTime = r.Source.Root, r.Source.Measures, r.Source.OverTime
		r.Conditional, r.Frail = r.Source.Conditional, r.Source.Frail
	}
	r.Relation.Stream.Zone = r.Root.Stream.Zone
	outputs := lists.Map(query.Columns(), func(c plan.Column) plan.Expr { return s.inline(c.Ref()) })
	if s.findKeys(r, outputs); s.refusal == "" {
		s.findConditions(r)
		s.findValues(r, outputs)
	}
	if s.refusal != "" {
		return nil, &NotRollup{s.refusal}
	}
	r.Definition, _ = s.withTally(query)
	return r, nil
}

func (s *rollupShape) refuse(reason string) {
	s.refusal = cmp.Or(s.refusal, reason)
}

func (s *rollupShape) walk(node plan.Node) {
	plan.Visit(node, s.walk, s.checkRepeatable)
	switch n := node.(type) {
	case *plan.Scan:
		if s.scan = n; n.Relation.Stream == nil {
			s.refuse("A roll-up reads one stream, or one other roll-up, and no table.")
		}
	case *plan.Project:
		for i, e := range lists.Map(n.Exprs, s.inline) {
			s.meaning[n.Output[i].ID] = e
		}
	case *plan.Filter:
		if terms := plan.Conjuncts(s.inline(n.Cond)); s.grouping == nil {
			s.where = append(s.where, terms...)
		} else {
			s.having = append(s.having, terms...)
		}
	case *plan.Aggregate:
		if s.grouping != nil {
			s.refuse("A roll-up groups once.")
		}
		s.grouping = n
	default:
		s.refuse("A roll-up only filters and groups one stream, or one other roll-up: it has no join, window function, ORDER BY, LIMIT or history clause.")
	}
}

func (s *rollupShape) checkRepeatable(e plan.Expr) {
	plan.Walk(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Subquery:
			s.refuse("A roll-up has no subquery in an expression.")
		case *plan.Call:
			if !e.Func.IsRepeatable() {
				s.refuse("The result of " + e.Func.Name + " could change after a bucket is stored.")
			}
		}
		return true
	})
}

func (s *rollupShape) inline(e plan.Expr) plan.Expr { return plan.Substitute(e, s.meaning) }

// sourceOf returns the column of the scanned relation that e is, or -1.
func (s *rollupShape) sourceOf(e plan.Expr) int {
	if ref, ok := e.(*plan.Ref); ok {
		if at := plan.Position(s.scan.Output, ref.Column.ID); at >= 0 {
			return s.scan.Source[at]
		}
	}
	return -1
}

// sourcesOf returns the columns of the scanned relation that some expressions use.
func (s *rollupShape) sourcesOf(exprs ...plan.Expr) []int {
	return lists.Map(plan.UsedColumns(s.scan.Output, lists.Map(exprs, s.inline)), func(c plan.Column) int { return s.sourceOf(c.Ref()) })
}

func (s *rollupShape) isBucket(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	if !ok || call.Func.Shape != builtin.Bucket && call.Func.Shape != builtin.Bin {
		return false
	}
	others := slices.Delete(slices.Clone(call.Args), 1, 2)
	return s.sourceOf(call.Args[1]) == s.scan.Relation.Stream.Time && len(s.sourcesOf(others...)) == 0
}

// findKeys lists the key in the order of the source's, so that a cluster keeps a channel's buckets beside its readings.
func (s *rollupShape) findKeys(r *plan.Rollup, outputs []plan.Expr) {
	source, stream := s.scan.Relation.Stream, r.Relation.Stream
	selected := func(key plan.Expr) int {
		at := slices.IndexFunc(outputs, func(e plan.Expr) bool { return e == key || s.sourceOf(e) >= 0 && s.sourceOf(e) == s.sourceOf(key) })
		if at < 0 {
			s.refuse("A roll-up selects each key column that it groups by, and its bucket, unchanged.")
		}
		return at
	}
	keys := lists.Map(plan.Refs(s.grouping.Keys), s.inline)
	for part, column := range source.Key {
		if at := slices.IndexFunc(keys, func(key plan.Expr) bool { return s.sourceOf(key) == column }); at >= 0 {
			stream.Key, r.RootKey = append(stream.Key, selected(keys[at])), append(r.RootKey, s.rootKey(part))
		}
	}
	keys = slices.DeleteFunc(keys, func(key plan.Expr) bool { return slices.Contains(source.Key, s.sourceOf(key)) })
	if len(keys) != 1 || !s.isBucket(keys[0]) {
		s.refusal = "A roll-up groups by one bucket of the time column, such as time_bucket('1h', ts), and otherwise only by key columns."
		return
	}
	r.Bucket, r.Time, stream.Time = keys[0], keys[0].(*plan.Call).Args[1].(*plan.Ref).Column, selected(keys[0])
}

// rootKey returns the column of the root stream that a part of the source's key is.
func (s *rollupShape) rootKey(part int) int {
	if s.scan.Rollup != nil {
		return s.scan.Rollup.RootKey[part]
	}
	return s.scan.Relation.Stream.Key[part]
}

func (s *rollupShape) findConditions(r *plan.Rollup) {
	source := s.scan.Relation.Stream
	if r.Channels = (&plan.Scan{Relation: r.Root}); r.Source != nil {
		r.Channels = new(*r.Source.Channels)
	}
	for _, cond := range s.where {
		if slices.ContainsFunc(s.sourcesOf(cond), func(column int) bool { return !slices.Contains(source.Key, column) }) || plan.CallsHistory(cond) {
			onValues := slices.ContainsFunc(s.sourcesOf(cond), source.IsMeasure)
			r.Conditional, r.Frail = r.Conditional || onValues, r.Frail || onValues && r.Source != nil
		} else {
			r.Channels.Filter = append(slices.Clip(r.Channels.Filter), cond)
		}
	}
	for _, column := range plan.UsedColumns(s.scan.Output, r.Channels.Filter) {
		r.Channels.Output = append(slices.Clip(r.Channels.Output), column)
		r.Channels.Source = append(slices.Clip(r.Channels.Source), s.rootKey(slices.Index(source.Key, s.sourceOf(column.Ref()))))
	}
	if len(s.having) > 0 {
		r.Conditional, r.Frail = true, true
	}
	if slices.ContainsFunc(slices.Concat(s.where, s.having), s.needsHistory) {
		s.refuse("The functions of history queries cannot choose a roll-up's rows, since a plain query reads them too.")
	}
	if r.Source == nil {
		r.Measures = slices.DeleteFunc(s.sourcesOf(slices.Concat(s.where, s.grouping.Reads())...), func(column int) bool { return !source.IsMeasure(column) })
	}
}

// callsIn returns the aggregates that an expression uses.
func (s *rollupShape) callsIn(e plan.Expr) []plan.AggregateCall {
	free := plan.FreeColumns(e)
	return lists.Filter(s.grouping.Calls, func(call plan.AggregateCall) bool { return free.Has(call.Output.ID) })
}

func (s *rollupShape) inputsOf(call plan.AggregateCall) plan.Expr {
	return s.inline(&plan.And{Terms: (&plan.Aggregate{Calls: []plan.AggregateCall{call}}).Reads()})
}

func (s *rollupShape) needsHistory(e plan.Expr) bool {
	return plan.CallsHistory(e) || slices.ContainsFunc(s.callsIn(e), func(call plan.AggregateCall) bool {
		return call.Func.Kind == builtin.KindHistoryAggregate || plan.CallsHistory(s.inputsOf(call))
	})
}

func (s *rollupShape) findValues(r *plan.Rollup, outputs []plan.Expr) {
	for column, e := range outputs {
		if !r.Relation.Stream.IsMeasure(column) {
			continue
		}
		value := plan.RollupValue{Column: column, HistoryOnly: s.needsHistory(e), Decided: hasCondition(e)}
		for _, call := range s.callsIn(e) {
			inputs := s.inputsOf(call)
			if _, bare := e.(*plan.Ref); bare && s.keepsTrend(r, call) {
				value.WithReadings = call.Func.WithRows
			}
			if r.Source != nil && len(s.sourcesOf(inputs)) > 0 {
				value.Decided = value.Decided || slices.ContainsFunc(inputs.(*plan.And).Terms, hasCondition) || slices.ContainsFunc(r.Source.Values,
					func(v plan.RollupValue) bool { return v.Decided && slices.Contains(s.sourcesOf(inputs), v.Column) })
			}
			value.Decided = value.Decided || r.Source != nil && r.Frail
		}
		r.Values = append(r.Values, value)
	}
	r.Values = append(r.Values, plan.RollupValue{Column: r.Tally()})
	for _, call := range s.grouping.Calls {
		if overTime := functions.Of(call.Func).OverTime; overTime != nil {
			r.OverTime = true
			s.checkOverTime(r, call, overTime.Follows(call))
		}
	}
}

// checkOverTime refuses a call whose result in a bucket could depend on readings at any distance.
func (s *rollupShape) checkOverTime(r *plan.Rollup, call plan.AggregateCall, follows bool) {
	skips := slices.ContainsFunc(s.where, s.usesMeasure) || call.Filter != nil && s.usesMeasure(call.Filter)
	switch {
	case r.Source != nil:
		s.refuse("An aggregate over time needs readings, not buckets. Put it in the first roll-up, and add up its results here.")
	case follows && (skips || !isArithmetic(s.inline(call.Args[0]))):
		s.refuse("In a roll-up, " + call.Func.Name + " goes from each reading to the next, so it takes only arithmetic on columns, and no condition on a measure.")
	}
}

func (s *rollupShape) usesMeasure(e plan.Expr) bool {
	return slices.ContainsFunc(s.sourcesOf(e), s.scan.Relation.Stream.IsMeasure)
}

// isArithmetic reports whether an expression is only columns, constants, and functions whose shape is known.
func isArithmetic(e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Ref, *plan.Const:
		return true
	case *plan.Call:
		return (e.Func.Shape != builtin.NoShape || e.Func.Relabel) && !slices.ContainsFunc(e.Args, func(arg plan.Expr) bool { return !isArithmetic(arg) })
	}
	return false
}

func hasCondition(e plan.Expr) bool {
	return plan.Holds(e, func(e plan.Expr) bool { return !plan.Is[*plan.Const](e) && e.Type().Is(types.Bool) })
}

// keepsTrend reports whether more readings move a call as more rows do. Over a roll-up they also move its arguments.
func (s *rollupShape) keepsTrend(r *plan.Rollup, call plan.AggregateCall) bool {
	return r.Source == nil || !r.Frail && call.Filter == nil && !slices.ContainsFunc(call.Args, func(arg plan.Expr) bool {
		return !call.Func.Idempotent || !slices.ContainsFunc(r.Source.Values, func(v plan.RollupValue) bool {
			return v.Column == s.sourceOf(s.inline(arg)) && v.WithReadings == call.Func.WithRows
		})
	})
}

// withTally returns the query with one more column: what counts readings at that place in it, if anything does.
func (s *rollupShape) withTally(node plan.Node) (plan.Node, plan.Column) {
	var tally plan.Column
	wider := plan.MapInputs(node, func(input plan.Node) (with plan.Node) {
		with, tally = s.withTally(input)
		return with
	})
	switch n := wider.(type) {
	case *plan.Scan:
		if n.Rollup != nil {
			tally = s.ids.NewColumn("readings", types.Int8)
			return plan.Edit(n, func(c *plan.Scan) {
				c.Output, c.Source = append(slices.Clip(c.Output), tally), append(slices.Clip(c.Source), n.Rollup.Tally())
			}), tally
		}
	case *plan.Aggregate:
		call := functions.Aggregate("count")
		if tally.ID != 0 {
			call = functions.Aggregate("sum", tally.Ref())
		}
		call.Output = s.ids.NewColumn("readings", call.Func.ResultType)
		n.Calls, tally = append(n.Calls, call), call.Output
	case *plan.Project:
		if below := tally; below.ID != 0 {
			tally = s.ids.NewColumn("readings", types.Int8)
			n.Output, n.Exprs = append(slices.Clip(n.Output), tally), append(n.Exprs, plan.CastNumber(below.Ref(), types.Int8))
		}
	}
	return wider, tally
}
