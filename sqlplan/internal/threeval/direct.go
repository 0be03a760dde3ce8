package threeval

import (
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// A group whose every call has a widener is present in every world, and nothing relates its
// results. If they go unchanged to the label it needs no terms: its bounds are printed as they are.

// emitDirect offers the label a group that has sure rows, and no strays.
func (a *aggregation) emitDirect(g *group, sure []types.Value) (taken bool, err error) {
	for i := range a.calls {
		if !a.widen(i, sure, g.members) {
			return false, nil
		}
	}
	for i := range a.keys {
		a.widened[i].Shown, a.widened[i].Exact = g.key[i].Shown(), true
	}
	return a.printer.printGroup(a.widened, withBlameOf(nil, g.members))
}

// printGroup prints a candidate of the plan's Printed aggregate at once, and so not after the sure rows.
func (l *labelling) printGroup(group []nullsem.Estimate, blame nullsem.Blame) (taken bool, err error) {
	text := append(l.text[:0], '{')
	for _, key := range l.boundKeys {
		if v := &group[l.state.Places[key.at]]; !v.Exact {
			if taken = true; l.state.WantsBounds {
				text = l.appendBounds(text, key, v.Low, v.High, false)
			}
		}
	}
	if !taken {
		return false, nil
	}
	bounds := l.endBounds(text)
	stats, err := l.statsOf(blame)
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
