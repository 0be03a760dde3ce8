package threeval

import (
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// A group whose every call has a widener is present in every world, and nothing relates its
// results. If they go unchanged to the label it needs no terms: its bounds are printed as they are.

// groupColumns says that a relation's rows are an aggregate's, and which of its columns they have.
type groupColumns struct {
	of     *aggregation
	places []int
}

// projected returns nil unless every expression is one of the columns.
func (g *groupColumns) projected(exprs []plan.Expr, columns []plan.Column) *groupColumns {
	if g == nil {
		return nil
	}
	places := make([]int, len(exprs))
	for i, e := range exprs {
		ref, ok := e.(*plan.Ref)
		if !ok || plan.Position(columns, ref.Column.ID) < 0 {
			return nil
		}
		places[i] = g.places[plan.Position(columns, ref.Column.ID)]
	}
	return &groupColumns{of: g.of, places: places}
}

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
	return a.direct(a.widened, withBlameOf(nil, g.members))
}

// takeGroups has an aggregate's candidates printed as they come, and so not after the sure rows.
func (l *labelling) takeGroups(from *groupColumns) {
	if from == nil || l.state.Answers != plan.AnswersPossible {
		return
	}
	from.of.direct = func(group []nullsem.Estimate, blame nullsem.Blame) (taken bool, err error) {
		text := append(l.text[:0], '{')
		for _, key := range l.boundKeys {
			if v := &group[from.places[key.at]]; !v.Exact {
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
		for _, place := range from.places {
			row = append(row, group[place].Shown)
		}
		l.printed = append(row, types.NewString(candidate), bounds, stats)
		for _, flag := range l.state.Flags {
			v := &group[from.places[flag.At]]
			l.printed = append(l.printed, types.NewBool(!v.Exact && v.Shown.IsNull()))
		}
		return true, l.out.values(l.printed)
	}
}
