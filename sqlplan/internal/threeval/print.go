package threeval

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

func (l *labelling) printAll(answers []answer) error {
	for i := range answers {
		a := &answers[i]
		if l.state.Answers == plan.AnswersCertain && a.class != certain {
			continue
		}
		var guarded bool
		if a.Blame, guarded = withoutGuard(a.Blame); guarded && a.class == candidate {
			return errUnlabelled()
		}
		write := l.print
		if l.lister != nil {
			write = l.list
		}
		if err := write(a); err != nil {
			return err
		}
	}
	return nil
}

// print writes a row for each slot and copy. A gap of unknown size gives one.
func (l *labelling) print(a *answer) error {
	copies := printedCopies(a.Row)
	rough := slices.ContainsFunc(a.Values, nullsem.Value.IsRough)
	for slot := int64(0); slot < a.Slots; slot++ {
		if slot == l.most {
			slot = max(slot, a.Slots-l.most)
		}
		part := a.Part(slot, slot+1)
		if rough {
			a.bounds = l.boundsOf(part)
		}
		if a.class == candidate && l.repeats != nil && !a.showsUnknown(l.state.Visible) && l.repeats.has(part.Values) {
			if err := l.state.tick(); err != nil {
				return err
			}
			continue
		}
		row := l.printed[:0]
		for _, v := range part.Values {
			if a.class == certain && !v.IsExact() && l.state.Answers != plan.AnswersByPresence {
				row = append(row, types.Null)
			} else {
				row = append(row, v.Printed())
			}
		}
		stats, err := l.json.Stats(part.Blame)
		if err != nil {
			return err
		}
		row = append(row, types.NewString(a.class), a.bounds, stats)
		for _, flag := range l.state.Flags {
			v := part.Values[flag.At]
			row = append(row, types.NewBool(!v.IsExact() && (v.Shown().IsNull() || a.class == certain)))
		}
		l.printed = row
		for range min(copies, l.most) {
			if err := l.out.values(row); err != nil {
				return err
			}
		}
	}
	return nil
}

func printedCopies(row nullsem.Row) int64 {
	if row.Copies.Max == nullsem.Unbounded || row.Capped {
		return max(1, row.Copies.Min)
	}
	return row.Copies.Max
}

// boundsOf returns value_bounds.
func (l *labelling) boundsOf(row nullsem.Row) types.Value {
	if !l.state.WantsBounds {
		return types.Null
	}
	return l.json.Bounds(func(at int) (nullsem.Bounds, bool) {
		if v := row.Values[at]; !v.IsExact() && !v.IsSeries() {
			return nullsem.Narrow(v, row.Present), true
		}
		return nullsem.Bounds{}, false
	})
}

// printGroup prints a candidate of the plan's Printed aggregate at once, and so not after the sure rows.
func (l *labelling) printGroup(group []nullsem.Estimate, blame nullsem.Blame) (taken bool, err error) {
	if !slices.ContainsFunc(l.state.Places[:len(l.state.BoundNames)], func(place int) bool { return !group[place].Exact }) {
		return false, nil
	}
	bounds := types.Null
	if l.state.WantsBounds {
		bounds = l.json.Bounds(func(at int) (nullsem.Bounds, bool) {
			v := &group[l.state.Places[at]]
			return nullsem.Bounds{Low: v.Low, High: v.High}, !v.Exact
		})
	}
	stats, err := l.json.Stats(blame)
	if err != nil {
		return false, err
	}
	row := l.printed[:0]
	for _, place := range l.state.Places {
		row = append(row, group[place].Shown)
	}
	l.printed = append(row, types.NewString(candidate), bounds, stats)
	for _, flag := range l.state.Flags {
		v := &group[l.state.Places[flag.At]]
		l.printed = append(l.printed, types.NewBool(!v.Exact && v.Shown.IsNull()))
	}
	return true, l.out.values(l.printed)
}
