package threeval

import (
	"cmp"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// aggregation groups the sure rows with the plain executor, and then widens the
// results of each group that doubtful rows touch.
//
// A doubtful row is kept as a member: its keys, then each call's filter and arguments.
type aggregation struct {
	*builder
	keys  int
	calls []aggregateCall
	input relation
	// members computes a member's values.
	members *program
	// sure gives each group's keys, its calls' results over the sure rows, and their helpers'.
	sure exec.Operator
	// none is what sure would give for a group with no rows.
	none []types.Value

	// For one run: the members with exact keys, by group, and the others.
	groups map[string]*group
	order  []*group
	strays []nullsem.Row
}

type aggregateCall struct {
	*bounder // nil if the call can only be estimated
	// filter and args are places in a member's values, and helpersAt one in a row of sure.
	filter, args, end int
	helpersAt         int
	plain             plan.AggregateCall
	// followsInput is whether it takes its order from a sorted input, in which doubtful rows have no place.
	followsInput bool
}

type group struct {
	key     []nullsem.Value
	members []nullsem.Row
	done    bool
}

func (b *builder) aggregate(input relation, n *plan.Aggregate) (_ relation, err error) {
	calls := n.Calls
	if slices.ContainsFunc(calls, func(c plan.AggregateCall) bool {
		return b.isDoubtful(c.Filter) || b.anyDoubtful(c.Args) || b.bounderOf(c) == nil
	}) {
		if input, calls, err = b.computeArguments(input, n); err != nil {
			return relation{}, err
		}
	}
	a := &aggregation{builder: b, keys: len(n.Keys), input: input}
	exprs, seriesOK := plan.Refs(n.Keys), make([]bool, len(n.Keys))
	var own, helpers []plan.AggregateCall
	for _, call := range calls {
		filter := call.Filter
		if filter == nil {
			filter = plan.AllOf(nil)
		}
		at := len(exprs)
		exprs = append(append(exprs, filter), call.Args...)
		call.Args, call.Filter = plainExprs(call.Args), plainExpr(call.Filter)
		c := aggregateCall{bounder: b.bounderOf(call), filter: at, args: at + 1, end: len(exprs), helpersAt: a.keys + len(calls) + len(helpers), plain: call}
		c.followsInput = len(call.OrderBy) == 0 && isSorted(n.Input)
		if c.bounder != nil {
			helpers = append(helpers, c.helpers...)
		} else {
			exprs = append(exprs, plan.Refs(sortColumns(call.OrderBy))...)
		}
		for i := at; i < len(exprs); i++ {
			seriesOK = append(seriesOK, i > at && c.bounder != nil && c.takesSeries)
		}
		if call.Func.Kind == builtin.KindHistoryAggregate {
			call = b.helper(call, "count", call.Args[0])
		}
		a.calls, own = append(a.calls, c), append(own, call)
	}
	if a.members, err = b.compile(exprs, input.sure.Columns()); err != nil {
		return relation{}, err
	}
	a.members.seriesOK = seriesOK
	err = a.planSure(&plan.Aggregate{Input: input.sure, Keys: n.Keys, Calls: append(own, helpers...)})
	return b.serial(n.Columns(), a.run), err
}

// computeArguments gives each call's filter and arguments columns of their own.
func (b *builder) computeArguments(input relation, n *plan.Aggregate) (relation, []plan.AggregateCall, error) {
	output, exprs := slices.Clone(n.Keys), plan.Refs(n.Keys)
	add := func(e plan.Expr) plan.Column {
		output, exprs = append(output, b.state.ids.NewColumn("argument", e.Type())), append(exprs, e)
		return output[len(output)-1]
	}
	calls := slices.Clone(n.Calls)
	for i := range calls {
		call := &calls[i]
		filter := plan.AllOf(nil)
		if call.Filter != nil {
			filter = call.Filter
		}
		call.Args, call.OrderBy = slices.Clone(call.Args), slices.Clone(call.OrderBy)
		for j, arg := range call.Args {
			if len(plan.FreeColumns(arg)) == 0 && !b.isDoubtful(arg) {
				continue
			}
			if call.Filter != nil {
				// A row that the filter leaves out raises no error.
				arg = &plan.Case{Whens: []plan.When{{Cond: filter, Then: arg}}, Else: constant(types.Null, arg.Type())}
			}
			call.Args[j] = add(arg).Ref()
		}
		for j, key := range call.OrderBy {
			call.OrderBy[j].Column = add(key.Column.Ref())
		}
		call.Filter = add(filter).Ref()
	}
	rel, err := b.project(input, output, exprs)
	return rel, calls, err
}

func sortColumns(keys []plan.SortKey) []plan.Column {
	columns := make([]plan.Column, len(keys))
	for i, key := range keys {
		columns[i] = key.Column
	}
	return columns
}

func (a *aggregation) planSure(sure *plan.Aggregate) (err error) {
	a.none = make([]types.Value, a.keys+len(sure.Calls))
	estimates := false
	for i, call := range a.calls {
		if call.bounder == nil {
			estimates = true
			empty := call.plain.Func.NewAccumulator(&builtin.Call{Resolved: call.plain.Func, Env: a.Env})
			empty.Grow(1)
			if a.none[a.keys+i], err = empty.Result(0); err != nil {
				return err
			}
		}
	}
	if estimates {
		columns := sure.Input.Columns()
		known := &feed{columns: columns, run: func(sinks []exec.Sink) error { return a.feedKnown(sure.Keys, columns, sinks[0]) }}
		sure.Input = &plan.SetOp{Kind: plan.UnionAll, Output: columns, Inputs: []plan.Node{sure.Input, known}}
	}
	a.sure, err = a.Build(sure)
	return err
}

// isKnownTo reports whether a call gets the same from a member in every world.
func (c aggregateCall) isKnownTo(member nullsem.Row) bool {
	return !c.followsInput && member.Count().IsExact() && member.Values[c.filter].MustBeTrue() && nullsem.AllExact(member.Values[c.args:c.end+len(c.plain.OrderBy)])
}

// feedKnown gives the calls that have no bounds what they can know of the doubtful rows.
func (a *aggregation) feedKnown(keys, columns []plan.Column, sink exec.Sink) error {
	out := &writer{query: a.Query, batch: exec.NewBatch(columns), sink: sink}
	row := make([]types.Value, len(columns))
	set := func(e plan.Expr, v nullsem.Value) {
		if ref, ok := e.(*plan.Ref); ok {
			row[plan.Position(columns, ref.Column.ID)] = v.Shown()
		}
	}
	for _, g := range a.order {
		for _, member := range g.members {
			clear(row)
			copies := int64(0)
			for i, key := range keys {
				set(key.Ref(), g.key[i])
			}
			for _, call := range a.calls {
				if call.bounder == nil && call.isKnownTo(member) {
					copies = member.Count().Min
					for i, e := range slices.Concat([]plan.Expr{call.plain.Filter}, call.plain.Args, plan.Refs(sortColumns(call.plain.OrderBy))) {
						set(e, member.Values[call.filter+i])
					}
				}
			}
			for range copies {
				if err := out.values(row); err != nil {
					return err
				}
			}
		}
	}
	return out.flush()
}

func (a *aggregation) run(out *writer) error {
	memory := a.NewMemory()
	defer memory.Release()
	a.groups, a.order, a.strays = map[string]*group{}, nil, nil
	var hash []byte
	err := a.input.open(func(row nullsem.Row) error {
		return a.members.each(row, func(member nullsem.Row, values []nullsem.Value) error {
			member = member.WithValues(values).Pinned(a.keys)
			key := member.Values[:a.keys]
			if !nullsem.AllExact(key) {
				a.strays = append(a.strays, member)
				return memory.Grow(rowBytes(len(values)))
			}
			hash = appendKey(hash[:0], key)
			g := a.groups[string(hash)]
			if g == nil {
				g = &group{key: key}
				a.groups[string(hash)], a.order = g, append(a.order, g)
			}
			g.members = append(g.members, member)
			return memory.Grow(rowBytes(len(values)))
		})
	})
	if err != nil {
		return err
	}
	return a.finish(out)
}

func (a *aggregation) finish(out *writer) error {
	var strays *strayRows
	needsTally := slices.ContainsFunc(a.calls, func(c aggregateCall) bool { return c.plain.Func.Kind == builtin.KindHistoryAggregate })
	var hash []byte
	var row []types.Value
	err := a.sure.Run([]exec.Sink{func(batch *vector.Batch) error {
		if strays == nil {
			strays = a.newStrayRows()
		}
		if len(a.groups) == 0 && len(a.strays) == 0 && !needsTally {
			return out.rows(&vector.Batch{Cols: batch.Cols[:a.keys+len(a.calls)], Len: batch.Len})
		}
		for i := range batch.Len {
			row, hash = batch.Row(i, row), hash[:0]
			for _, v := range row[:a.keys] {
				hash = v.AppendKey(hash)
			}
			g := a.groups[string(hash)]
			if g == nil && (needsTally || len(a.strays) > 0) {
				g = &group{key: exactValues(row[:a.keys])}
			}
			var err error
			if g == nil {
				err = out.values(row[:a.keys+len(a.calls)])
			} else {
				err = a.emitGroup(g, row, true, strays, out)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}})
	if strays == nil {
		strays = a.newStrayRows()
	}
	for i := 0; err == nil && i < len(a.order); i++ {
		if !a.order[i].done {
			err = a.emitGroup(a.order[i], a.none, false, strays, out)
		}
	}
	if err != nil {
		return err
	}
	return strays.emitOwnGroups(out)
}

// emitGroup emits a group with an exact key. Sure is its row of the plain plan, if hasSure.
func (a *aggregation) emitGroup(g *group, sure []types.Value, hasSure bool, strays *strayRows, out *writer) error {
	g.done = true
	members := append(g.members, strays.joining(g.key)...)
	found := matches{certain: hasSure}
	for _, member := range members {
		found.add(member, nullsem.True)
	}
	present, blame := found.result()
	row := a.result(g.key, sure, members, len(g.members), !hasSure)
	row.Blame = row.Blame.Union(blame)
	if row, ok := row.Where(present); ok {
		return cmp.Or(a.state.tick(), out.row(row))
	}
	return nil
}

// result computes the calls of one group. The first fed members went to feedKnown.
// If the group needsMember, it exists only in worlds where one is present.
func (a *aggregation) result(key []nullsem.Value, sure []types.Value, members []nullsem.Row, fed int, needsMember bool) nullsem.Row {
	row := nullsem.SureRow(append(make([]nullsem.Value, 0, a.keys+len(a.calls)), key...))
	var seen []nullsem.Row
	for i, call := range a.calls {
		seen = seen[:0]
		allCount, allFed := needsMember, true
		for m, member := range members {
			args := member.Values[call.args:call.end]
			allCount = allCount && member.Values[call.filter].MustBeTrue() && !slices.ContainsFunc(args, mayBeNull)
			if !call.plain.Func.TakesNull && slices.ContainsFunc(args, isNull) {
				continue
			}
			if counted, ok := member.Where(member.Values[call.filter]); ok {
				seen, allFed = append(seen, counted), allFed && call.bounder == nil && m < fed && call.isKnownTo(member)
			}
		}
		v := nullsem.Exact(sure[a.keys+i])
		if call.bounder != nil {
			v = call.bound(sure[a.keys+i], sure[call.helpersAt:], seen, allCount)
		} else if !allFed {
			t := estimateTally{of: call.plain.Output.Type, mayBeNaN: !isFinite(v.Shown())}
			for _, member := range seen {
				t.add(member, member.Values[call.args:call.end])
			}
			v = t.result().WithEstimate(v.Shown())
		}
		for _, member := range seen {
			if !v.IsExact() || call.plain.Func.Name == "count" {
				row.Blame = row.Blame.Union(member.Blame)
			}
		}
		row.Values = append(row.Values, v)
	}
	return row
}

func (c aggregateCall) bound(own types.Value, helpers []types.Value, members []nullsem.Row, hasValue bool) nullsem.Value {
	if len(members) == 0 && !own.IsNull() && c.plain.Func.Kind != builtin.KindHistoryAggregate {
		return nullsem.Exact(own)
	}
	t := c.start(own, helpers)
	for _, member := range members {
		t.add(member, member.Values[c.args:c.end])
	}
	if hasValue {
		return nullsem.Within(t.result(), c.ofSome)
	}
	return t.result()
}

func mayBeNull(v nullsem.Value) bool { return v.Bounds().OrNull }

func isNull(v nullsem.Value) bool { return v.IsExact() && v.Shown().IsNull() }
