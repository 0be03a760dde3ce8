package timewalk

import (
	"slices"

	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/nullsem/timefold"
)

// span is a time in which the clocks, and the keys that are followed, keep their values.
type span struct {
	// A slot lies in it from from up to and with last.
	from, until, last int64
	// cutAt is an instant of its cut, and clocks their values there.
	cutAt  int64
	clocks []types.Value
	// levels has the value of each key that is followed.
	levels []nullsem.Bounds
	// firstMissing is the first unknown slot that its results may depend on.
	firstMissing int64
}

// About how much memory a span takes for each track, and a level.
const (
	trackBytes = 400
	levelBytes = 300
)

func (w *Walker) addSpan(s span) error {
	s.firstMissing = nullsem.NoneMissing
	if w.spans = append(w.spans, s); len(w.spans)%1024 != 0 {
		return nil
	}
	w.spanBytes = int64(len(w.spans)*len(w.tracks)) * trackBytes
	return w.memory.Resize(w.spanBytes)
}

// cut makes the channel's spans from the clocks. The last is empty if a slot at the very end begins a cut.
func (w *Walker) cut() error {
	if w.spans, w.spanBytes = w.spans[:0], 0; w.cutsByKey {
		clear(w.cutter.cache)
	}
	r := w.covered
	err := w.cutter.each(w.channel.Key, r.Start, max(r.Last, r.End-1), func(from int64, c cut) error {
		return w.addSpan(span{from: from, until: min(c.last+1, r.End), last: c.last, cutAt: from, clocks: c.values})
	})
	if err == nil && r.SureFrom > r.Start {
		err = w.refine([]timefold.Level{{From: r.Start, Until: r.SureFrom}, {From: r.SureFrom, Until: r.End}}, false)
	}
	return err
}

// refine cuts the spans where some levels change. The levels cover them all.
func (w *Walker) refine(levels []timefold.Level, keep bool) error {
	coarse := w.spans
	w.spans = nil
	for _, s := range coarse {
		for whole := s; ; s.from = s.until {
			for len(levels) > 1 && levels[0].Until <= s.from {
				levels = levels[1:]
			}
			if s.until = whole.until; len(levels) > 1 {
				s.until = min(s.until, levels[0].Until)
			}
			if s.last = whole.last; s.until < whole.until {
				s.last = s.until - 1
			}
			if keep && len(levels) > 0 {
				s.levels = append(slices.Clip(whole.levels), levels[0].Value)
			}
			if err := w.addSpan(s); err != nil {
				return err
			}
			if s.until == whole.until {
				break
			}
		}
	}
	return nil
}

// cutByKeys goes through the channel once beforehand, to cut the spans where a key that uses measures changes.
func (w *Walker) cutByKeys() error {
	folds := make([]timefold.Fold, len(w.tracks))
	var all []*timefold.Levels
	for _, key := range w.keys {
		if key.followed {
			all = append(all, &timefold.Levels{})
			folds[key.at] = all[len(all)-1]
		}
	}
	if err := w.eachWalk(folds, func([]span) error { return nil }); err != nil {
		return err
	}
	for _, levels := range all {
		if len(levels.List) == 0 {
			// No time passes, and the readings themselves make the groups.
			w.spans = w.spans[:0]
		}
		if err := w.refine(levels.List, true); err != nil {
			return err
		}
	}
	return nil
}

// eachWalk tells the channel's slots to the folds, which are by track and may be nil. If a track
// uses the time, that is once for each cut. After each walk it gives done its spans.
func (w *Walker) eachWalk(folds []timefold.Fold, done func([]span) error) error {
	for start, end := 0, 0; start < len(w.spans); start = end {
		for end < len(w.spans) && (!w.timed || w.spans[end].cutAt == w.spans[start].cutAt) {
			end++
		}
		for i, fold := range folds {
			if t := &w.tracks[i]; fold != nil {
				t.spans = t.spans[:0]
				for at := start; at < end; at++ {
					s := &w.spans[at]
					t.spans = append(t.spans, timefold.Span{From: s.from, Until: s.until, Off: !w.counts(s, i), Joined: at > 0 && w.joins(&w.spans[at-1], s, i)})
				}
				fold.Begin(t.spans)
			}
			// Where a measure makes the groups, the readings are grouped beside the spans.
			if presence, ok := fold.(*timefold.Presence); ok && !w.followsKeys() {
				presence.Count(max(w.covered.First, w.spans[start].from), min(w.covered.Last, w.spans[end-1].last))
			}
		}
		if err := newWalk(w, folds, w.spans[start:end]).run(); err != nil {
			return err
		}
		if err := done(w.spans[start:end]); err != nil {
			return err
		}
	}
	return nil
}

// counts reports whether a span's time meets the conditions, and those of a track's call.
func (w *Walker) counts(s *span, track int) bool {
	return s.clocks[0].Bool() && (track > len(w.Calls) || s.clocks[track].Bool())
}

// isVague reports whether it is open which groups a span's time belongs to, if any.
func (w *Walker) isVague(s *span) bool {
	return s.from < w.covered.SureFrom || slices.ContainsFunc(s.levels, func(level nullsem.Bounds) bool {
		_, exact := level.Exact()
		return !exact
	})
}

// joins reports whether a track's time goes on from one span into the next in the same group.
func (w *Walker) joins(before, next *span, track int) bool {
	if !w.counts(before, track) || w.isVague(before) || !slices.EqualFunc(before.levels, next.levels, nullsem.Bounds.Covers) {
		return false
	}
	return !slices.ContainsFunc(w.keys, func(key keyPlace) bool {
		return !key.followed && !sameValue(before.clocks[key.at], next.clocks[key.at])
	})
}
