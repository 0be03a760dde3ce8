package threeval

import (
	"slices"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// unwatchedGroups is what readings in unwatched time could do to an aggregate's members in
// one run. A group that they reach is worked out twice, and the second results are its wider values.
type unwatchedGroups struct {
	// wanted is whether anything above has a use for phantom groups.
	wanted bool
	// overUnion is whether a stranger may join a group, as other phantoms do.
	overUnion bool
	// marked is whether any member had marks.
	marked    bool
	phantoms  nullsem.RowIndex
	strangers []nullsem.Row
	ungrouped *nullsem.RowIndex
	// listed holds the keys of the groups that phantoms join and that every world has.
	listed map[string]bool
	key    []nullsem.Value
}

// noteUnwatched keeps a phantom member. One whose key could change becomes frail, and leaves a phantom.
func (a *aggregation) noteUnwatched(member nullsem.Row) nullsem.Row {
	u := &a.unwatched
	u.marked = true
	moves := slices.ContainsFunc(member.Wider(), func(w nullsem.Wider) bool { return w.At < a.keys })
	switch {
	case member.IsStranger() && !u.overUnion:
		u.strangers = append(u.strangers, member.AsPhantom(nil))
	case member.IsPhantom() || moves:
		phantom := member.AsPhantom(nil)
		u.phantoms.Add(phantom.Values[:a.keys], phantom)
	}
	if moves {
		return member.AsFrail(nil)
	}
	return member
}

// phantomMayJoin is for row i of a batch of groups.
func (a *aggregation) phantomMayJoin(batch *vector.Batch, i int) bool {
	u := &a.unwatched
	u.key = u.key[:0]
	for _, column := range batch.Cols[:a.keys] {
		u.key = append(u.key, nullsem.Exact(column.Value(i)))
	}
	return u.phantoms.MayHave(u.key)
}

// emitWitnessed is emitGroup, with marks on the group's row.
func (a *aggregation) emitWitnessed(g *group, sure []types.Value, hasSure bool, ungrouped *ungroupedRows, out *writer) error {
	u := &a.unwatched
	if !u.marked {
		return a.emitGroup(g, sure, hasSure, ungrouped, out)
	}
	if u.ungrouped == nil {
		u.ungrouped, u.listed = &nullsem.RowIndex{}, map[string]bool{}
		for _, member := range a.ungrouped {
			u.ungrouped.Add(member.Values[:a.keys], member)
		}
	}
	phantoms := u.phantoms.WithKey(g.key)
	members := slices.Concat(g.members, u.ungrouped.WithKey(g.key), phantoms)
	if slices.ContainsFunc(members, func(member nullsem.Row) bool { return member.Unwatched != nil }) {
		var found nullsem.MarkedMatches
		widened := make([]nullsem.Row, len(members))
		for m, member := range members {
			found.Add(member, nullsem.True)
			widened[m] = member.Widened()
		}
		if len(phantoms) > 0 && (hasSure || found.Solid) {
			u.listed[string(nullsem.AppendKey(nil, g.key))] = true
		}
		printer := a.printer
		defer func() { a.printer, out.mark = printer, nil }()
		a.printer, out.mark = nil, a.marker(members, a.result(g.key, sure, widened, 0, !hasSure).Values[a.keys:], !hasSure && found.MayLose())
	}
	return a.emitGroup(g, sure, hasSure, ungrouped, out)
}

// marker returns a function that marks the row of a group, given its members and its calls' wider results.
func (a *aggregation) marker(members []nullsem.Row, results []nullsem.Value, frail bool) func(nullsem.Row) nullsem.Row {
	var blame nullsem.Blame
	decided := make([]bool, len(a.calls))
	for _, member := range members {
		blame = blame.Union(member.UnwatchedBlame())
		for i := range a.calls {
			decided[i] = decided[i] || a.calls[i].isDecidedBy(member)
		}
	}
	return func(row nullsem.Row) nullsem.Row {
		var wider []nullsem.Wider
		for i, v := range results {
			if nullsem.Differs(v, row.Values[a.keys+i]) {
				wider = append(wider, nullsem.Wider{At: a.keys + i, Value: v, Decided: decided[i]})
			}
		}
		if row = row.WithWider(wider, blame); frail {
			return row.AsFrail(blame)
		}
		return row
	}
}

// isDecidedBy reports whether a member brings to the call a condition that unwatched readings could
// overturn: the call is one itself, as bool_and is, or it counts rows that passed one, such as all-clears.
func (c *aggregateCall) isDecidedBy(member nullsem.Row) bool {
	if member.Unwatched == nil || c.plain.Output.Type.Is(types.Bool) {
		return member.Unwatched != nil
	}
	seen := member.Values[c.filter].MayBeTrue() && (c.plain.Func.TakesNull || !slices.ContainsFunc(member.Values[c.args:c.end], nullsem.Value.MustBeNull))
	return seen && member.IsFrail() && !member.IsPhantom() ||
		slices.ContainsFunc(member.Wider(), func(w nullsem.Wider) bool { return w.Decided && c.filter <= w.At && w.At < c.end })
}

// emitUnlisted emits the groups that ungrouped rows may found, and those that phantoms may. Neither has
// a sure row, so bounds that hold for any choice of the other members will do for them all.
func (a *aggregation) emitUnlisted(ungrouped *ungroupedRows, out *writer) error {
	u := &a.unwatched
	if !u.marked || a.keys == 0 || len(a.ungrouped) == 0 && !u.wanted {
		return ungrouped.emitOwnGroups(out)
	}
	members := slices.Concat(a.ungrouped, u.phantoms.Rows, u.strangers)
	for _, g := range a.groups.all() {
		members = append(members, g.members...)
	}
	choice := make([]nullsem.Row, len(members))
	for m, member := range members {
		choice[m], _ = member.Widened().WithCopies(nullsem.Count{Max: nullsem.Unbounded})
	}
	results := a.result(make([]nullsem.Value, a.keys), a.none, choice, 0, true).Values[a.keys:]
	mark := a.marker(slices.Concat(a.ungrouped, u.phantoms.Rows), results, slices.ContainsFunc(a.ungrouped, nullsem.Row.IsFrail))
	anyMarked := slices.ContainsFunc(a.ungrouped, func(member nullsem.Row) bool { return member.Unwatched != nil })
	out.mark = func(row nullsem.Row) nullsem.Row {
		if anyMarked || u.phantoms.MayHave(row.Values[:a.keys]) {
			return mark(row)
		}
		return row
	}
	err := ungrouped.emitOwnGroups(out)
	if out.mark = nil; err != nil || !u.wanted {
		return err
	}
	for _, phantom := range slices.Concat(u.phantoms.Rows, u.strangers) {
		values := slices.Clone(phantom.Values[:a.keys])
		if nullsem.AllExact(values) && u.listed[string(nullsem.AppendKey(nil, values))] {
			continue
		}
		for _, v := range results {
			values = append(values, v.Detached(v.Bounds()))
		}
		if err := out.row(phantom.WithValues(values)); err != nil {
			return err
		}
	}
	return nil
}
