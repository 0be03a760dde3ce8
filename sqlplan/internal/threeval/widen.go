package threeval

import (
	"cmp"
	"slices"

	"lacuna/internal/types"
	"lacuna/nullsem"
)

// emitGroup emits a group with an exact key. Sure is its row of the plain plan, if hasSure.
func (a *aggregation) emitGroup(g *group, sure []types.Value, hasSure bool, ungrouped *ungroupedRows, out *writer) error {
	g.done = true
	members := g.members
	if len(a.ungrouped) > 0 {
		members = append(members, ungrouped.joining(g.key)...)
	} else if hasSure && a.printer != nil {
		if taken, err := a.emitDirect(g, sure); taken || err != nil {
			return err
		}
	}
	if hasSure {
		return cmp.Or(a.state.tick(), out.row(a.result(g.key, sure, members, len(g.members), false)))
	}
	found := &a.found
	found.Reset()
	for m := range members {
		found.Add(members[m], nullsem.True)
	}
	present, blame := found.Result()
	row := a.result(g.key, sure, members, len(g.members), true)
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
	blamesAll := false
	for i := range a.calls {
		call, seen := &a.calls[i], a.seen[:0]
		if !needsMember && a.widen(i, sure, members) {
			v := a.widened[a.keys+i].Value()
			if row.Values = append(row.Values, v); !blamesAll && call.blames(v) {
				row.Blame, blamesAll = row.Blame.UnionAll(members), true
			}
			continue
		}
		allCount, allFed := needsMember, true
		for m := range members {
			member := &members[m]
			args, passes := member.Values[call.args:call.end], member.Values[call.filter].MustBeTrue()
			allCount = allCount && passes && !slices.ContainsFunc(args, nullsem.Value.MayBeNull)
			if !call.plain.Func.TakesNull && slices.ContainsFunc(args, nullsem.Value.MustBeNull) {
				continue
			}
			if counted, ok := member.Where(member.Values[call.filter]); ok {
				seen, allFed = append(seen, counted), allFed && call.bounder == nil && m < fed && call.isKnownTo(*member)
			}
		}
		a.seen = seen
		v := nullsem.Exact(sure[a.keys+i])
		if !allFed || call.bounder != nil && v.MustBeNull() {
			v = call.bound(v.Shown(), sure[call.helpersAt:], seen, allCount)
			if listed := asListed(seen); listed != nil {
				v = v.WithEstimate(call.bound(sure[a.keys+i], sure[call.helpersAt:], listed, false).Shown())
			}
		}
		if row.Values = append(row.Values, v); call.blames(v) {
			row.Blame = row.Blame.UnionAll(seen)
		}
	}
	return row
}

// blames reports whether a result depends on the members that the call saw.
func (c *aggregateCall) blames(result nullsem.Value) bool {
	return !result.IsExact() || c.bounder != nil && c.bounder.AlwaysBlames
}

// bound adds a group's doubtful members to the results over its sure rows.
func (c *aggregateCall) bound(own types.Value, helpers []types.Value, members []nullsem.Row, nonEmpty bool) nullsem.Value {
	c.bounds.Reset(own, helpers)
	for m := range members {
		c.bounds.Add(members[m], members[m].Values[c.args:c.end])
	}
	switch result := c.bounds.Result(); {
	case c.bounder == nil:
		return result.WithEstimate(own)
	case nonEmpty:
		return nullsem.Within(result, c.bounder.NonEmpty)
	default:
		return result
	}
}

// widen sets call i's place in widened, if its Widener covers the members of a group that has sure rows.
func (a *aggregation) widen(i int, sure []types.Value, members []nullsem.Row) bool {
	call := &a.calls[i]
	return a.FastPaths && call.bounder != nil && call.bounder.Widen != nil && call.lost.Find(members, call.filter, call.end) &&
		call.bounder.Widen(sure[a.keys+i], sure[call.helpersAt:], &call.lost, &a.widened[a.keys+i])
}

// A group whose every call has a widener is present in every world, and nothing relates its
// results. If they go unchanged to the label it needs no terms: its bounds are printed as they are.

// emitDirect offers the label a group that has sure rows, and no ungrouped rows.
func (a *aggregation) emitDirect(g *group, sure []types.Value) (taken bool, err error) {
	for i := range a.calls {
		if !a.widen(i, sure, g.members) {
			return false, nil
		}
	}
	for i := range a.keys {
		a.widened[i].Shown, a.widened[i].Exact = g.key[i].Shown(), true
	}
	return a.printer.printGroup(a.widened, nullsem.Blame(nil).UnionAll(g.members))
}
