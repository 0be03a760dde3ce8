// Package overtime turns a grouping that has aggregates over time into an ordinary one over a plan.OverTime.
//
// All that depends on a stream's time or measures, between the grouping and the scan, moves into that node,
// since only there is it known for how long a value holds. The rest of the plan stays where it is.
// This comes before the optimiser: such an aggregate adds groups, even if its result is not used.
package overtime

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/optimize"
)

// Lower returns the plan with no aggregate over time left, but in a plan.History.
func Lower(node plan.Node, ids *plan.IDs) (plan.Node, error) {
	if !plan.Contains(node, groupsOverTime) {
		return node, nil
	}
	l := &lowerer{ids: ids}
	lowered := l.node(node)
	return lowered, l.err
}

// lowerer keeps the first error, so that it can be a plain map of the tree.
type lowerer struct {
	ids *plan.IDs
	err error
}

func (l *lowerer) node(node plan.Node) plan.Node {
	if _, ok := node.(*plan.History); ok || l.err != nil {
		return node
	}
	node = plan.Map(node, l.node, func(e plan.Expr) plan.Expr { return plan.MapSubqueries(e, l.node) })
	if n, ok := node.(*plan.Aggregate); ok && l.err == nil && groupsOverTime(n) {
		lowered, err := l.aggregate(n)
		if l.err = err; err == nil {
			return lowered
		}
	}
	return node
}

func groupsOverTime(node plan.Node) bool {
	n, ok := node.(*plan.Aggregate)
	return ok && slices.ContainsFunc(n.Calls, isOverTime)
}

func isOverTime(call plan.AggregateCall) bool { return call.Func.Kind == builtin.KindTimeAggregate }

func (l *lowerer) aggregate(n *plan.Aggregate) (plan.Node, error) {
	m := &move{}
	var ordinary []plan.AggregateCall
	for _, call := range n.Calls {
		switch {
		case !isOverTime(call):
			ordinary = append(ordinary, call)
		case call.Distinct:
			return nil, sqlerr.Unsupported("DISTINCT in %s", call.Func.Name)
		default:
			call.OrderBy = nil
			m.node.Calls = append(m.node.Calls, call)
		}
	}
	if err := m.findScan(n.Input); err != nil {
		return nil, err
	}
	channel := l.ids.NewColumn("channel", types.Bytea)
	m.added = []plan.Column{channel}
	for _, key := range plan.UsedColumns(n.Keys, m.varyingRefs(n.Input)) {
		m.node.Keys, m.added = append(m.node.Keys, key.Ref()), append(m.added, key)
	}
	parts := []plan.Column{channel}

	grouping := &plan.Aggregate{Keys: n.Keys}
	results := &plan.Project{Input: grouping, Output: n.Columns(), Exprs: plan.Refs(n.Columns())}
	combiner := functions.Combiner{Channel: channel.Ref(), Add: func(call plan.AggregateCall) plan.Expr {
		call.Output = l.ids.NewColumn(call.Func.Name, call.Func.ResultType)
		grouping.Calls = append(grouping.Calls, call)
		return call.Output.Ref()
	}}
	for _, call := range m.node.Calls {
		definition := functions.Of(call.Func).OverTime
		combiner.Parts = nil
		for _, part := range definition.Parts {
			column := l.ids.NewColumn(call.Func.Name+"_"+part.Name, part.Type)
			parts, combiner.Parts = append(parts, column), append(combiner.Parts, column.Ref())
		}
		results.Exprs[plan.Position(results.Output, call.Output.ID)] = definition.Combine(combiner)
	}
	m.added = append(m.added, parts[1:]...)

	spans, err := m.down(n.Input)
	if err == nil {
		err = m.check()
	}
	if grouping.Input = spans; err != nil || len(ordinary) == 0 && !m.groupsByMeasure() {
		return results, err
	}
	l.addReadings(grouping, n.Input, parts, ordinary)
	return results, nil
}

// addReadings gives a grouping of spans the readings too, which the ordinary calls alone see.
func (l *lowerer) addReadings(grouping *plan.Aggregate, readings plan.Node, parts []plan.Column, calls []plan.AggregateCall) {
	read := plan.UsedColumns(readings.Columns(), (&plan.Aggregate{Calls: calls}).Reads())
	read = slices.DeleteFunc(read, func(c plan.Column) bool { return plan.Position(grouping.Keys, c.ID) >= 0 })
	isReading := l.ids.NewColumn("is_reading", types.Bool)
	union := &plan.SetOp{Kind: plan.UnionAll, SameChannels: true, Output: slices.Concat(grouping.Keys, read, parts, []plan.Column{isReading})}
	branch := func(input plan.Node, lacks []plan.Column, reading bool) plan.Node {
		project := &plan.Project{Input: input}
		for _, column := range union.Output {
			var e plan.Expr = column.Ref()
			if column == isReading {
				e = plan.Bool(reading)
			} else if plan.Position(lacks, column.ID) >= 0 {
				e = &plan.Const{Of: column.Type}
			}
			project.Output, project.Exprs = append(project.Output, l.ids.NewColumn(column.Name, column.Type)), append(project.Exprs, e)
		}
		return project
	}
	union.Inputs = []plan.Node{branch(readings, parts, true), branch(grouping.Input, read, false)}
	for _, call := range calls {
		if call.Filter == nil {
			call.Filter = isReading.Ref()
		} else {
			call.Filter = &plan.And{Terms: []plan.Expr{isReading.Ref(), call.Filter}}
		}
		grouping.Calls = append(grouping.Calls, call)
	}
	grouping.Input = union
}

func (m *move) groupsByMeasure() bool {
	return slices.ContainsFunc(m.node.Keys, func(key plan.Expr) bool { return UsesMeasure(m.scan, key) })
}

// check refuses what has no meaning over time, once the expressions are the scan's.
func (m *move) check() error {
	for _, call := range m.node.Calls {
		name := call.Func.Name
		for _, option := range call.Args[1:] {
			if len(plan.UsedColumns(m.scan.Output, []plan.Expr{option})) > 0 || plan.QueriesStream(option) {
				return sqlerr.Unsupported("%s with a unit or a method that depends on the readings", name)
			}
		}
	}
	if eval.HasVolatile(&m.node) {
		return sqlerr.Unsupported("%s with a volatile function of the readings", m.name())
	}
	return m.checkGuard()
}

// checkGuard refuses what could tell of the readings that a view hides.
func (m *move) checkGuard() error {
	refusal := sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s over this view", m.name())
	if m.scan.Guard&plan.NoOverTime != 0 {
		return refusal.WithDetail("The view hides a part of a channel, and a value holds across that part.").WithHint("Its owner can put the aggregate in a view.")
	}
	mayTell := func(e plan.Expr) bool { return len(plan.FreeColumns(e)) > 0 && optimize.MayTell(e, m.scan) }
	computed := slices.Concat(m.node.Conds, (&plan.Aggregate{Calls: m.node.Calls}).Reads(), slices.DeleteFunc(slices.Clone(m.node.Keys), m.isBucket))
	if m.scan.Guard&plan.ChosenAbove != 0 && slices.ContainsFunc(computed, mayTell) {
		return refusal.WithDetail("It would compute an expression for channels that the view hides.").WithHint("Apply it to a plain column, and compute with its result.")
	}
	return nil
}

// isBucket reports whether e makes another time of the reading's own, and of nothing else that varies.
func (m *move) isBucket(e plan.Expr) bool {
	time := m.scan.ColumnOf(m.scan.Relation.Stream.Time)
	call, ok := e.(*plan.Call)
	return ok && e.Type().Is(time.Type.Base()) && !slices.ContainsFunc(call.Args, func(arg plan.Expr) bool {
		ref, isRef := arg.(*plan.Ref)
		return len(plan.FreeColumns(arg)) > 0 && (!isRef || ref.Column.ID != time.ID)
	})
}

// UsesMeasure reports whether e needs a column of a stream's scan other than the key and the time.
func UsesMeasure(scan *plan.Scan, e plan.Expr) bool {
	stream := scan.Relation.Stream
	return slices.ContainsFunc(eval.Among(plan.FreeColumns(e), scan.Output), func(at int) bool {
		return scan.Source[at] != stream.Time && !slices.Contains(stream.Key, scan.Source[at])
	})
}
