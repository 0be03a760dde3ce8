package nullsem

import "lacuna/internal/types"

// Accumulator bounds one aggregate over one group of rows.
type Accumulator interface {
	// Reset begins a group with its sure rows. It is given what the aggregate itself makes of
	// them, and what any helper aggregates do. If there are no sure rows, all may be NULL.
	Reset(own types.Value, helpers []types.Value)
	// Add takes a doubtful row, and the aggregate's arguments in it.
	Add(row Row, args []Value)
	// Result returns the aggregate so far. More rows may be added after it.
	Result() Value
}

// RuleAccumulator applies a Rule to the last argument, which must be no Series.
type RuleAccumulator struct {
	Rule Rule
	// Known adds the values of the sure rows. If it is nil, the aggregate's own result stands for them.
	Known func(helpers []types.Value, into *Input)
	input Input
}

// Reset implements Accumulator.
func (a *RuleAccumulator) Reset(own types.Value, helpers []types.Value) {
	if a.input.Reset(); a.Known != nil {
		a.Known(helpers, &a.input)
	} else {
		a.input.AddKnown(own)
	}
}

// Add implements Accumulator.
func (a *RuleAccumulator) Add(row Row, args []Value) { a.input.Add(row, args[len(args)-1]) }

// Result implements Accumulator.
func (a *RuleAccumulator) Result() Value { return a.input.Result(a.Rule) }

// CountAccumulator counts rows, or the values of an argument.
type CountAccumulator struct{ input Input }

// Reset implements Accumulator.
func (a *CountAccumulator) Reset(own types.Value, _ []types.Value) {
	a.input.Reset()
	a.input.AddShare(Share{Bounds: True.Bounds(), Count: Exactly(own.Int())})
}

// Add implements Accumulator.
func (a *CountAccumulator) Add(row Row, args []Value) {
	counted := True
	if len(args) > 0 && args[0].MayBeNull() {
		counted = If(IsNull(args[0]), Value{}, True)
	}
	a.input.Add(row, counted)
}

// Result implements Accumulator.
func (a *CountAccumulator) Result() Value { return a.input.Result(CountRule) }

// ExtremeAccumulator finds the least or the greatest value.
type ExtremeAccumulator struct {
	Greatest bool
	known    types.Value
	input    Input
}

// Reset implements Accumulator.
func (a *ExtremeAccumulator) Reset(own types.Value, _ []types.Value) {
	a.known = own
	a.input.Reset()
}

// Add implements Accumulator.
func (a *ExtremeAccumulator) Add(row Row, args []Value) {
	v, s := args[0], side(a.Greatest)
	if v.IsRough() && row.Count().Min > 0 {
		// The slots keep their order, so one of them decides.
		row.Slots, v = 1, v.End(a.Greatest)
	}
	if row.Count().Min > 0 && (v.IsExact() || v.IsSeries()) {
		if best := s.of(v.Bounds()); !best.IsNull() && (a.known.IsNull() || s.beyond(best, a.known)) {
			a.known = best
		}
		return
	}
	if v.IsSeries() {
		v = v.Detached(v.Bounds())
	}
	a.input.Add(row, v)
}

// Result implements Accumulator.
func (a *ExtremeAccumulator) Result() Value {
	rule := MinRule
	if a.Greatest {
		rule = MaxRule
	}
	return a.input.resultWith(Share{Bounds: Only(a.known), Count: Exactly(1)}, rule)
}

// OpenAccumulator knows nothing of its aggregate, but for whether it may be NaN.
type OpenAccumulator struct {
	Of       types.Type
	mayBeNaN bool
}

// Reset implements Accumulator.
func (a *OpenAccumulator) Reset(own types.Value, _ []types.Value) { a.mayBeNaN = !own.IsFinite() }

// Add implements Accumulator.
func (a *OpenAccumulator) Add(_ Row, args []Value) {
	for _, arg := range args {
		a.mayBeNaN = a.mayBeNaN || arg.Bounds().HasNonFiniteEnd()
	}
}

// Result implements Accumulator.
func (a *OpenAccumulator) Result() Value {
	if a.mayBeNaN {
		return AnyValue(a.Of)
	}
	return Unknown(Anything())
}
