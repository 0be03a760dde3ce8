package timewalk

import (
	"slices"

	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/nullsem/timefold"
)

// aggregates emits a row for each of the channel's spans that has a value.
func (w *Walker) aggregates(emit func(Row) error) error {
	folds := make([]timefold.Fold, len(w.tracks))
	for i := range 1 + len(w.Calls) {
		folds[i] = w.tracks[i].fold
	}
	presence, _ := folds[0].(*timefold.Presence)
	head := nullsem.ExactValues(w.channel.Key)
	head = append(head, nullsem.Exact(types.NewString(string(nullsem.AppendKey(nil, head)))))
	return w.eachWalk(folds, func(spans []span) error {
		for i := range spans {
			must, may := presence.Has(i)
			for _, fold := range folds {
				if bridge, ok := fold.(timefold.Bridge); ok {
					covered := bridge.Covered(i)
					must, may = must || covered.Min > 0, may || covered.Max > 0
				}
			}
			if may && w.counts(&spans[i], 0) {
				if err := w.emitSpan(head, &spans[i], i, must, emit); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (w *Walker) emitSpan(head []nullsem.Value, s *span, at int, must bool, emit func(Row) error) error {
	values, levels, vague := append(make([]nullsem.Value, 0, len(w.Output)), head...), s.levels, w.isVague(s)
	for _, key := range w.keys {
		if key.followed {
			values, levels = append(values, nullsem.Unknown(levels[0])), levels[1:]
		} else {
			values = append(values, nullsem.Exact(s.clocks[key.at]))
		}
	}
	for i := range w.Calls {
		start, fold := len(values), w.tracks[1+i].fold
		if vague {
			values = fold.Vague(values, nullsem.Anything(), s.until-s.from, w.covered.End-w.covered.Start)
		} else {
			values = fold.Parts(values, at)
		}
		if !w.counts(s, 1+i) {
			clear(values[start:])
		}
	}
	row := nullsem.SureRow(values)
	if vague {
		return w.emitVague(row, func(row nullsem.Row) error { return emit(Row{Row: row, FirstMissing: min(s.firstMissing, s.from)}) })
	}
	if !must {
		row.Present = nullsem.Perhaps()
	}
	return emit(Row{Row: row, FirstMissing: s.firstMissing})
}

// emitVague emits a row whose time may go to any number of groups. One row holds all of its parts, which
// would have no upper bound if it could repeat. If its keys are unknown, another with no parts stands for the groups.
func (w *Walker) emitVague(row nullsem.Row, emit func(nullsem.Row) error) error {
	keys := len(w.stream.Key) + 1 + len(w.keys)
	row.Generic = true
	row, _ = row.WithCopies(nullsem.Count{Max: 1})
	if err := emit(row); err != nil || nullsem.AllExact(row.Values[keys-len(w.keys):keys]) {
		return err
	}
	row.Values, row.Copies = slices.Clone(row.Values), nullsem.Count{Max: nullsem.Unbounded}
	clear(row.Values[keys:])
	return emit(row)
}

// Unseen emits what holds the node's rows over any slots that a row stands for, which hold within [from, until).
// Its values are the channel's key, then the plan's Clocks, then its Tracks.
func (w *Walker) Unseen(row nullsem.Row, from, until int64, window Range, emit func(nullsem.Row) error) error {
	key := row.Values[:len(w.stream.Key)]
	clocks, tracks := row.Values[len(key):len(key)+len(w.Clocks)], row.Values[len(key)+len(w.Clocks):]
	r := window.within(w.asked)
	if from <= r.First {
		from = r.Start
	}
	first, last := max(from, r.Start), min(until, r.End)
	row, possible := row.Where(nullsem.And(clocks[0], tracks[0]))
	if !possible || first > last || r.isEmpty() {
		return nil
	}
	length, whole := nullsem.Unbounded, nullsem.Unbounded
	var start types.Value
	if first > Always.Start {
		length, start = last-first, types.NewInt(first)
	}
	if r.Start > Always.Start {
		whole = r.End - r.Start
	}
	values := slices.Clone(key)
	if w.Episodes {
		time := nullsem.Range(start, types.NewInt(last))
		values = append(values, nullsem.Unknown(time), nullsem.Unknown(time), asInterval(nullsem.Unknown(nullsem.Count{Min: 1, Max: max(1, length)}.Bounds())))
		if w.Peak != nil {
			values = append(values, nullsem.Unknown(nullsem.Narrow(tracks[1], row.Present)))
		}
		return emit(row.WithValues(values))
	}
	values = append(values, nullsem.Unknown(nullsem.Bounds{}))
	for _, key := range w.keys {
		if key.followed {
			values = append(values, tracks[key.at])
		} else {
			values = append(values, clocks[key.at])
		}
	}
	for i := range w.Calls {
		values = w.tracks[1+i].fold.Vague(values, nullsem.Narrow(tracks[1+i], row.Present), length, whole)
	}
	if row = row.WithValues(values); !nullsem.AllExact(key) {
		return emit(row)
	}
	return w.emitVague(row, emit)
}

// episodes goes through the channel once for the times at which the conditions held, and again for the peaks.
func (w *Walker) episodes(emit func(Row) error) error {
	levels, folds := &timefold.Levels{Truth: true}, make([]timefold.Fold, len(w.tracks))
	folds[0] = levels
	none := func([]span) error { return nil }
	if err := w.eachWalk(folds, none); err != nil {
		return err
	}
	levels.Doubt(w.covered.SureFrom)
	peaks := timefold.NewPeaks(levels.List)
	if err := w.refine(levels.List, false); err != nil {
		return err
	}
	// This walk also finds the unknown slots of each level.
	if folds[0] = nil; w.Peak != nil {
		folds[1] = peaks
	}
	if w.Peak != nil || slices.ContainsFunc(levels.List, func(level timefold.Level) bool { return !level.IsKnown() }) {
		if err := w.eachWalk(folds, none); err != nil {
			return err
		}
	}
	key, spans := nullsem.ExactValues(w.channel.Key), w.spans
	peak, isColumn := w.Peak.(*plan.Ref)
	neverNull := isColumn && slices.Contains(w.tracks[1].needs, plan.Position(w.Scan.Output, peak.Column.ID))
	return peaks.Episodes(func(e timefold.Episode) error {
		if neverNull && !e.Peak.Bounds().NoValue {
			e.Peak = e.Peak.Detached(e.Peak.Bounds().NotNull())
		}
		values := append(slices.Clip(key), e.Start, e.End, asInterval(e.Length))
		if w.Peak != nil {
			values = append(values, e.Peak)
		}
		row := Row{FirstMissing: nullsem.NoneMissing, Opens: w.begins && e.From == w.covered.Start}
		row.Row, _ = nullsem.SureRow(values).WithCopies(e.Copies)
		for len(spans) > 0 && spans[0].until <= e.From {
			spans = spans[1:]
		}
		for i := 0; i < len(spans) && spans[i].from < e.Until && row.FirstMissing == nullsem.NoneMissing; i++ {
			row.FirstMissing = spans[i].firstMissing
		}
		return emit(row)
	})
}

// asInterval turns microseconds into an interval.
func asInterval(micros nullsem.Value) nullsem.Value {
	convert := func(v types.Value) types.Value {
		if v.IsNull() {
			return v
		}
		return types.NewObject(types.Duration{Micros: v.Int()})
	}
	bounds := micros.Bounds()
	return nullsem.Unknown(nullsem.Range(convert(bounds.Low), convert(bounds.High))).WithEstimate(convert(micros.Shown()))
}
