package threeval

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/functions"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/optimize"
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
	folder  *gapFolder // may be nil
	// sure gives each group's keys, its calls' results over the sure rows, and their helpers'.
	sure exec.Operator
	// none is what sure would give for a group with no rows.
	none []types.Value

	// For one run: the members with exact keys, by group, and the others.
	groups    groups
	ungrouped []nullsem.Row
	// unwatched is what readings in unwatched time could do to those.
	unwatched unwatchedGroups
	// seen is a buffer for the members that one call sees.
	seen []nullsem.Row
	// found is a buffer for whether a group with no sure row has a member.
	found nullsem.Matches
	// widened is a buffer for a group's keys and results.
	widened []nullsem.Estimate
	// printer, if set, is offered those before they become a row.
	printer *labelling
}

type aggregateCall struct {
	// bounder is nil if the call can only be estimated.
	bounder *functions.Bounder
	// filter and args are places in a member's values, and helpersAt one in a row of sure.
	filter, args, end int
	helpersAt         int
	plain             plan.AggregateCall
	// followsInput is whether it takes its order from a sorted input, in which doubtful rows have no place.
	followsInput bool
	// bounds and lost are reused from group to group.
	bounds nullsem.Accumulator
	lost   nullsem.Lost
}

func (b *builder) aggregate(n *plan.Aggregate) (relation, error) {
	if merge, ok := b.state.Merges[n]; ok && len(b.outer) == 0 {
		return b.mergeBuckets(n, merge)
	}
	b.noteSteps(n)
	calls := n.Calls
	computes := slices.ContainsFunc(calls, func(c plan.AggregateCall) bool {
		return b.isDoubtful(c.Filter) || b.anyDoubtful(c.Args) || b.bounderOf(c) == nil
	})
	below := b.wants.below(n.Input, b.state.tested.Judges(n))
	fold, folds := b.state.Folds[n]
	if folds && !computes && len(b.outer) == 0 {
		below.folder = &gapFolder{}
	}
	input, err := b.buildWanting(below, n.Input)
	if err != nil {
		return relation{}, err
	}
	if computes {
		if input, calls, err = b.computeArguments(input, n); err != nil {
			return relation{}, err
		}
	}
	a := &aggregation{builder: b, keys: len(n.Keys), input: input, folder: below.folder, groups: newGroups(n.Keys, b.NewMemory())}
	a.groups.absorbs = b.FastPaths && a.keys == 0
	a.unwatched = unwatchedGroups{wanted: b.wants.phantoms, overUnion: hasUnion(n.Input)}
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
		c.followsInput = len(call.OrderBy) == 0 && plan.IsSorted(n.Input)
		if c.bounds = newAccumulator(c.bounder, call.Output.Type); c.bounder != nil {
			helpers = append(helpers, b.helpersOf(call, c.bounder)...)
		} else {
			exprs = append(exprs, plan.Refs(plan.SortColumns(call.OrderBy))...)
		}
		for i := at; i < len(exprs); i++ {
			seriesOK = append(seriesOK, i > at && c.bounder != nil && c.bounder.TakesSeries)
		}
		a.calls, own = append(a.calls, c), append(own, call)
	}
	if a.members, err = b.compileSharing(exprs, input.sure.Columns()); err != nil {
		return relation{}, err
	}
	a.members.seriesOK = seriesOK
	if a.folder != nil {
		if err := a.folder.prepare(a, fold, exprs); err != nil {
			return relation{}, err
		}
	}
	err = a.planSure(&plan.Aggregate{Input: input.sure, Keys: n.Keys, Calls: append(own, helpers...)})
	if a.widened = make([]nullsem.Estimate, a.keys+len(calls)); n == b.state.Printed {
		a.printer = b.state.printer
	}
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

// bounderOf returns nil for an aggregate that we can only estimate.
func (b *builder) bounderOf(call plan.AggregateCall) *functions.Bounder {
	bound := functions.Of(call.Func).Bound
	if bound == nil {
		return nil
	}
	return bound(call, func(e plan.Expr) (v types.Value) {
		if len(plan.FreeColumns(e)) == 0 && !b.isDoubtful(e) {
			// The plain aggregate raises the error again.
			v, _ = b.Value(plainExpr(e))
		}
		return v
	})
}

// helpersOf returns a bounder's helpers, over the rows that its call sees.
func (b *builder) helpersOf(call plan.AggregateCall, bounder *functions.Bounder) []plan.AggregateCall {
	helpers := slices.Clone(bounder.Helpers)
	for i, helper := range helpers {
		helpers[i].Output, helpers[i].Filter = b.state.ids.NewColumn(helper.Func.Name, helper.Func.ResultType), call.Filter
	}
	return helpers
}

func newAccumulator(bounder *functions.Bounder, result types.Type) nullsem.Accumulator {
	if bounder == nil {
		return &nullsem.OpenAccumulator{Of: result}
	}
	return bounder.New()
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
		known := &exec.Feed{Output: columns, Run: func(sinks []exec.Sink) error { return a.feedKnown(sure.Keys, columns, sinks[0]) }}
		sure.Input = &plan.SetOp{Kind: plan.UnionAll, Output: columns, Inputs: []plan.Node{sure.Input, known}}
	}
	a.sure, err = a.buildSure(optimize.ShareCalls(sure, &a.state.ids))
	return err
}

// isKnownTo reports whether a call gets the same from a member in every world.
func (c *aggregateCall) isKnownTo(member nullsem.Row) bool {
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
	for _, g := range a.groups.all() {
		for _, member := range g.members {
			clear(row)
			copies := int64(0)
			for i, key := range keys {
				set(key.Ref(), g.key[i])
			}
			for _, call := range a.calls {
				if call.bounder == nil && call.isKnownTo(member) {
					copies = member.Count().Min
					for i, e := range slices.Concat([]plan.Expr{call.plain.Filter}, call.plain.Args, plan.Refs(plan.SortColumns(call.plain.OrderBy))) {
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
	defer a.groups.reset()
	if a.ungrouped = nil; a.folder != nil {
		a.folder.channel = nil
	}
	a.unwatched = unwatchedGroups{wanted: a.unwatched.wanted, overUnion: a.unwatched.overUnion}
	var key []types.Value
	keyPlaces := lists.Positions[int](a.keys)
	add := func(member nullsem.Row) error {
		if member.Unwatched != nil {
			if member = a.noteUnwatched(member); member.IsPhantom() {
				return a.groups.memory.Grow(rowBytes(len(member.Values)))
			}
		}
		if !nullsem.AllExact(member.Values[:a.keys]) {
			a.ungrouped = append(a.ungrouped, member)
			return a.groups.memory.Grow(rowBytes(len(member.Values)))
		}
		key = nullsem.ShownValues(member.Values[:a.keys], key)
		return a.groups.add(key, &member)
	}
	err := a.input.open(func(row nullsem.Row) error {
		return a.members.eachComputed(row, func(member nullsem.Row, result computed) error {
			if nullsem.AllExact(result.values[:a.keys]) {
				return add(result.as(member))
			}
			return nullsem.SplitByTime(result.as(member).Pinned(a.keys, nil), keyPlaces, add)
		})
	})
	if err != nil {
		return err
	}
	return a.finish(out)
}

func (a *aggregation) finish(out *writer) error {
	var ungrouped *ungroupedRows
	var row []types.Value
	err := a.sure.Run([]exec.Sink{func(batch *vector.Batch) error {
		if ungrouped == nil {
			ungrouped = a.newUngroupedRows()
		}
		groups, touchesAll, hasPhantoms := a.groups.all(), len(a.ungrouped) > 0, len(a.unwatched.phantoms.Rows) > 0
		if len(groups) == 0 && !touchesAll && !hasPhantoms {
			return out.rows(&vector.Batch{Cols: batch.Cols[:a.keys+len(a.calls)], Len: batch.Len})
		}
		for i, at := range a.groups.find(batch) {
			var err error
			switch {
			case at >= 0:
				row = batch.Row(i, row)
				err = a.emitWitnessed(&groups[at], row, true, ungrouped, out)
			case touchesAll || hasPhantoms && a.phantomMayJoin(batch, i):
				row = batch.Row(i, row)
				err = a.emitWitnessed(&group{key: nullsem.ExactValues(row[:a.keys])}, row, true, ungrouped, out)
			default:
				err = out.rowOf(batch, i)
			}
			if err != nil {
				return err
			}
		}
		out.settle()
		return nil
	}})
	if ungrouped == nil {
		ungrouped = a.newUngroupedRows()
	}
	for i := 0; err == nil && i < len(a.groups.all()); i++ {
		if g := &a.groups.all()[i]; !g.done {
			err = a.emitWitnessed(g, a.none, false, ungrouped, out)
		}
	}
	if err != nil {
		return err
	}
	return a.emitUnlisted(ungrouped, out)
}
