package threeval

import (
	"math"
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

func (l *labelling) printAll(answers []answer) error {
	for _, a := range answers {
		if l.state.Answers == plan.AnswersCertain && a.class != certain {
			continue
		}
		if err := l.print(a); err != nil {
			return err
		}
	}
	return nil
}

// print writes a row for each slot and copy. A gap of unknown size gives one.
func (l *labelling) print(a answer) error {
	copies := a.Copies.Max
	if copies == nullsem.Unbounded {
		copies = max(1, a.Copies.Min)
	}
	for slot := int64(0); slot < a.Slots; slot++ {
		if slot == l.most {
			slot = max(slot, a.Slots-l.most)
		}
		part := a.Part(slot, slot+1)
		if a.class == candidate && l.repeats != nil && !a.showsUnknown(l.state.Visible) && l.repeats.has(part.Values) {
			if err := l.state.tick(); err != nil {
				return err
			}
			continue
		}
		row := nullsem.ShownValues(part.Values, l.printed)
		for i, v := range part.Values {
			if a.class == certain && !v.IsExact() {
				row[i] = types.Null
			}
		}
		stats, err := statsOf(part.Blame)
		if err != nil {
			return err
		}
		row = append(row, types.NewString(a.class), a.bounds, stats)
		l.printed = row
		for range min(copies, l.most) {
			if err := l.out.values(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// boundsOf returns value_bounds.
func (l *labelling) boundsOf(row nullsem.Row) types.Value {
	if !l.state.WantsBounds {
		return types.Null
	}
	var members []types.JSONMember
	for i, v := range row.Values[:l.state.Visible] {
		if v.IsExact() || v.IsSeries() {
			continue
		}
		t, bounds := l.columns[i].Type, nullsem.Narrow(v, row.Present)
		// Minus infinity below, and infinity or NaN above, are no bound.
		if !isFinite(bounds.Low) && asFloat(bounds.Low) < 0 {
			bounds.Low = types.Null
		}
		if !isFinite(bounds.High) && (asFloat(bounds.High) > 0 || math.IsNaN(asFloat(bounds.High))) {
			bounds.High = types.Null
		}
		items := []*types.JSONValue{l.state.jsonOf(t, bounds.Low), l.state.jsonOf(t, bounds.High)}
		if bounds.OrNull {
			items = append(items, types.NewJSONString("or null"))
		}
		members = append(members, types.JSONMember{Key: l.state.BoundNames[i], Value: types.NewJSONArray(items)})
	}
	if members == nil {
		return types.Null
	}
	return types.NewObject(types.NewJSONObject(members))
}

// statsOf returns channel_stats.
func statsOf(blame nullsem.Blame) (types.Value, error) {
	if len(blame) == 0 {
		return types.Null, nil
	}
	items := slices.Grow([]*types.JSONValue(nil), len(blame))
	for _, cause := range blame.WorstFirst() {
		channel, _ := cause.Channel.(*watchedChannel)
		item, err := channel.describe(cause.FirstMissing)
		if err != nil {
			return types.Null, err
		}
		items = append(items, item)
	}
	return types.NewObject(types.NewJSONArray(items)), nil
}
