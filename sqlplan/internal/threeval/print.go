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
			if a.class == certain && !v.IsExact() {
				row = append(row, types.Null)
			} else {
				row = append(row, v.Printed())
			}
		}
		stats, err := l.statsOf(part.Blame)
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

// boundsOf returns value_bounds.
func (l *labelling) boundsOf(row nullsem.Row) types.Value {
	if !l.state.WantsBounds {
		return types.Null
	}
	text := append(l.text[:0], '{')
	for _, key := range l.boundKeys {
		v := row.Values[key.at]
		if v.IsExact() || v.IsSeries() {
			continue
		}
		bounds := nullsem.Narrow(v, row.Present)
		text = l.appendBounds(text, key, bounds.Low, bounds.High, bounds.OrNull)
	}
	return l.endBounds(text)
}

func (l *labelling) appendBounds(text []byte, key jsonKey, low, high types.Value, orNull bool) []byte {
	// Minus infinity below, and infinity or NaN above, are no bound.
	if !low.IsFinite() && low.AsFloat() < 0 {
		low = types.Null
	}
	if !high.IsFinite() && (high.AsFloat() > 0 || math.IsNaN(high.AsFloat())) {
		high = types.Null
	}
	t := l.columns[key.at].Type
	text = l.state.appendJSON(append(append(appendComma(text), key.text...), '['), t, low)
	if text = l.state.appendJSON(append(text, ", "...), t, high); orNull {
		text = append(text, `, "or null"`...)
	}
	return append(text, ']')
}

func (l *labelling) endBounds(text []byte) types.Value {
	if l.text = append(text, '}'); len(text) == len("{") {
		return types.Null
	}
	return l.state.jsonb("", l.text)
}

// statsOf returns channel_stats.
func (l *labelling) statsOf(blame nullsem.Blame) (types.Value, error) {
	if len(blame) == 0 {
		return types.Null, nil
	}
	head, text := "", l.text[:0]
	for i, cause := range blame.WorstFirst() {
		channel, _ := cause.Channel.(*watchedChannel)
		described, err := channel.description()
		if err != nil {
			return types.Null, err
		}
		if i == 0 {
			head = described
		} else {
			text = append(append(text, ", "...), described[len("["):]...)
		}
		text = channel.appendFirstMissing(text, cause.FirstMissing)
	}
	l.text = append(text, ']')
	return l.state.jsonb(head, l.text), nil
}
