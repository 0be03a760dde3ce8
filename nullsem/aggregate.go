package nullsem

import (
	"slices"

	"lacuna/internal/types"
)

// Share is part of an aggregate's input: Count values, none NULL, each within Bounds.
type Share struct {
	Bounds Bounds
	Count  Count
}

// IsKnown reports whether the share is the same in every world.
func (s Share) IsKnown() bool { return s.Count.IsExact() && s.Bounds.isPoint() }

// Rule gives an aggregate's bounds over shares, each with Count.Max above 0.
// If every share is known, the result is exact. It must not keep or change shares.
type Rule func(shares []Share) Bounds

// An aggregate over few values remembers them, so that the solver can relate it to them.
const (
	maxLinked       = 12
	maxLinkedShares = 64
)

// Input collects what one aggregate sees of one group.
type Input struct {
	fixed []Share
	// linked[i] holds when args[2i] is true, and is the value args[2i+1].
	linked []Share
	args   []Value
	// guessed holds, for the estimate alone, what inexact shares print as.
	guessed []Share
}

// AddShare adds values that have nothing to do with other unknowns.
func (in *Input) AddShare(share Share) {
	if share.Count.Max == 0 || share.Bounds.NoValue {
		return
	}
	if last := len(in.fixed) - 1; last >= 0 && in.fixed[last].Bounds.Covers(share.Bounds) && share.Bounds.Covers(in.fixed[last].Bounds) &&
		in.fixed[last].Count.IsExact() == share.Count.IsExact() {
		in.fixed[last].Count = in.fixed[last].Count.Plus(share.Count)
		return
	}
	in.fixed = append(in.fixed, share)
}

// AddKnown adds one value that every world has.
func (in *Input) AddKnown(v types.Value) { in.AddShare(Share{Bounds: Only(v), Count: Exactly(1)}) }

// AddBetween adds values that every world has, and of which only the range was kept. They print as its low end.
func (in *Input) AddBetween(low, high types.Value, count int64) {
	share := Share{Bounds: Range(low, high), Count: Exactly(count)}
	if in.AddShare(share); count > 0 && !share.IsKnown() {
		in.guessed = append(in.guessed, Share{Bounds: Only(low), Count: share.Count})
	}
}

// Reset empties the input. Results that it has given stay as they are.
func (in *Input) Reset() {
	in.fixed, in.guessed, in.linked, in.args = in.fixed[:0], in.guessed[:0], nil, in.args[:0]
}

// resultWith is Result as if there were one more share.
func (in *Input) resultWith(share Share, rule Rule) Value {
	n := len(in.fixed)
	var last Count
	if n > 0 {
		last = in.fixed[n-1].Count
	}
	in.AddShare(share)
	result := in.Result(rule)
	if in.fixed = in.fixed[:n]; n > 0 {
		in.fixed[n-1].Count = last
	}
	return result
}

// Add adds v, a value of the row that is no Series, for each member that is present.
func (in *Input) Add(row Row, v Value) {
	share := shareOf(row.Members(), row.Present.Bounds(), Narrow(v, row.Present))
	if share.Count.Max == 0 {
		return
	}
	if present := row.Count().Min; present > 0 && !share.IsKnown() && !v.shown.IsNull() {
		in.guessed = append(in.guessed, Share{Bounds: Only(v.shown), Count: Exactly(present)})
	}
	if !row.IsSingle() || share.IsKnown() || len(in.linked) == maxLinked {
		in.AddShare(share)
		return
	}
	in.linked, in.args = append(in.linked, share), append(in.args, row.Present, v)
}

func shareOf(members Count, present, value Bounds) Share {
	counted := members.Where(present).Where(truths(!value.NoValue, value.OrNull, false))
	return Share{Bounds: value.NotNull(), Count: counted}
}

// Result returns the aggregate. Unless exact, it prints as its value over what its input prints as.
func (in *Input) Result(rule Rule) Value {
	result := in.Unestimated(rule)
	if result.IsExact() {
		return result
	}
	known := in.guessed
	for i := range in.fixed {
		if in.fixed[i].IsKnown() {
			known = append(known, in.fixed[i])
		}
	}
	in.guessed = known[:len(in.guessed)]
	estimate, _ := rule(known).Exact()
	return result.WithEstimate(estimate)
}

// Unestimated is Result without the estimate.
func (in *Input) Unestimated(rule Rule) Value {
	if len(in.linked) == 0 {
		return Unknown(rule(in.fixed))
	}
	if len(in.fixed) > maxLinkedShares {
		return Unknown(rule(slices.Concat(in.fixed, in.linked)))
	}
	return Derive(&aggregation{rule: rule, fixed: slices.Clone(in.fixed), linked: in.linked}, in.args...)
}

type aggregation struct {
	rule          Rule
	fixed, linked []Share
}

func (a *aggregation) Apply(args []Bounds) Bounds {
	shares := append(make([]Share, 0, len(a.fixed)+len(a.linked)), a.fixed...)
	for i, linked := range a.linked {
		linked.Bounds.OrNull = true
		if share := shareOf(Exactly(1), args[2*i], args[2*i+1].Intersect(linked.Bounds)); share.Count.Max > 0 {
			shares = append(shares, share)
		}
	}
	return a.rule(shares)
}

func totalCount(shares []Share) Count {
	var total Count
	for _, share := range shares {
		total = total.Plus(share.Count)
	}
	return total
}

func allKnown(shares []Share) bool {
	return !slices.ContainsFunc(shares, func(s Share) bool { return !s.IsKnown() })
}

// Within returns v, for a row that is present only in worlds where v is within
// the bounds. In the other worlds the result is left open.
func Within(v Value, bounds Bounds) Value {
	if bounds.Covers(v.Bounds()) {
		return v
	}
	clipped := Derive(&clip{bounds}, v)
	if v.estimated {
		return clipped.WithEstimate(v.shown)
	}
	return clipped
}

type clip struct{ to Bounds }

func (c *clip) Apply(args []Bounds) Bounds {
	if bounds := args[0].Intersect(c.to); !bounds.IsEmpty() {
		return bounds
	}
	return Anything()
}
