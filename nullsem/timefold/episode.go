package timefold

import (
	"slices"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// Peaks finds the greatest value that holds for some time in each level of a condition, and then
// the condition's episodes. No span may cross the edge of a level. It has no parts.
type Peaks struct {
	stepper
	noParts
	levels []Level
	peaks  []peak
	// level is that of the time in hand.
	level int
}

// NewPeaks returns the fold for some Levels with Truth.
func NewPeaks(levels []Level) *Peaks {
	return &Peaks{levels: levels, peaks: slices.Repeat([]peak{{value: vacant, each: nothing}}, len(levels))}
}

// Begin implements Fold.
func (p *Peaks) Begin(spans []Span) { p.begin(p, spans) }

func (p *Peaks) readings(span int, times []int64, values *vector.Vector, offset int) {
	var best types.Value
	for i := range len(times) - 1 {
		if times[i] < times[i+1] {
			best = greater(best, values.Value(offset+i))
		}
	}
	if !best.IsNull() {
		p.stretch(span, &stretch{from: times[0], value: nullsem.Only(best), shown: best})
	}
}

func (p *Peaks) stretch(_ int, s *stretch) {
	for p.levels[p.level].Until <= s.from {
		p.level++
	}
	p.peaks[p.level].raise(s.value, s.shown)
}

func greater(a, b types.Value) types.Value {
	if a.IsNull() || !b.IsNull() && less(a, b) {
		return b
	}
	return a
}

// peak is the greatest of some values, and each holds every one of them.
type peak struct {
	value, each nullsem.Bounds
	shown       types.Value
}

// raise makes g the greater of itself and another value, passing over NULL.
func (g *peak) raise(value nullsem.Bounds, shown types.Value) {
	shares := make([]nullsem.Share, 0, 2)
	for _, b := range [...]nullsem.Bounds{g.value, value} {
		if share := (nullsem.Share{Bounds: b.NotNull(), Count: nullsem.Exactly(1)}); !b.NoValue {
			if b.OrNull {
				share.Count.Min = 0
			}
			shares = append(shares, share)
		}
	}
	g.value, g.each, g.shown = nullsem.MaxRule(shares), g.each.Hull(value), greater(g.shown, shown)
}

// Episode stands for some of the unbroken times in which a condition held.
type Episode struct {
	// Start and End are times, and Length is in microseconds.
	Start, End, Length, Peak nullsem.Value
	// Copies is how many episodes it stands for.
	Copies nullsem.Count
	// They lie within [From, Until).
	From, Until int64
}

// Episodes passes on the condition's episodes.
//
// An episode that holds a level in which the condition is known to be true is told by the first such level.
// Any others lie within one unknown level. So in every world each episode is passed on just once.
func (p *Peaks) Episodes(use func(Episode) error) error {
	for start := 0; start < len(p.levels); {
		end := start
		for end < len(p.levels) && mayBeTrue(p.levels[end].Value) {
			end++
		}
		if err := episodesIn(p.levels[start:end], p.peaks[start:end], use); err != nil {
			return err
		}
		start = end + 1
	}
	return nil
}

// episodesIn takes levels that are known to be true and unknown by turns.
func episodesIn(levels []Level, peaks []peak, use func(Episode) error) error {
	// later[i] holds the peaks of the levels from i on.
	later := make([]nullsem.Bounds, len(levels)+1)
	later[len(levels)] = vacant
	for i, peak := range slices.Backward(peaks) {
		later[i] = later[i+1].Hull(peak.each)
	}
	instant := func(earliest, latest, estimate int64) nullsem.Value {
		return within(nullsem.Range(types.NewInt(earliest), types.NewInt(latest)), types.NewInt(estimate))
	}
	for i, level := range levels {
		e, peak := Episode{Copies: nullsem.Exactly(1), From: level.From, Until: level.Until}, peaks[i]
		length := level.Until - level.From
		if level.IsKnown() {
			if e.Until = levels[len(levels)-1].Until; i > 0 {
				e.From = levels[i-1].From
				peak.raise(peaks[i-1].each.Hull(vacant), types.Null)
			}
			if peak.raise(later[i+1], types.Null); i > 1 {
				// It may be a part of the one before.
				e.Copies.Min = 0
			}
			e.Start, e.End = instant(e.From, level.From, level.From), instant(level.Until, e.Until, level.Until)
			e.Length = micros{length, length, e.Until - e.From}.value()
		} else {
			// An episode of its own needs a slot that fails between it and each neighbour.
			spare := level.slots - int64(min(i, 1)+min(len(levels)-1-i, 1))
			if e.Copies = (nullsem.Count{Max: nullsem.Unbounded}); spare <= 0 {
				continue
			} else if spare <= 2 {
				e.Copies.Max = 1
			}
			// The greatest of them all says nothing of how low the peak of one may be.
			peak.value = peak.each
			e.Start, e.End = instant(e.From, e.Until-1, e.From), instant(e.From+1, e.Until, e.Until)
			e.Length = within(nullsem.Count{Min: 1, Max: length}.Bounds(), types.Null)
		}
		e.Peak = within(peak.value, peak.shown)
		if err := use(e); err != nil {
			return err
		}
	}
	return nil
}
