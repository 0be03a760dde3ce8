package archive

import (
	"encoding/binary"
	"math"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

// Motion is what a measure of a channel did in a range of time, by its known values.
// Its steps include those into the range and out of it: see their fields Steepest,
// SteepestAt, Falls and FallsAt.
type Motion struct {
	series.Steps
	// Min and Max are NULL if the range has no known value.
	Min, Max types.Value
	// Removed is whether a reading that took part is gone, or can't be read. It may have done anything.
	Removed bool
}

// Outruns reports whether a step was steeper than a measure's max_change.
func (m Motion) Outruns(declared catalog.Measure) bool {
	const rounding = 1 + 0x1p-48
	return declared.MaxChangePer > 0 && m.Steepest*float64(declared.MaxChangePer.Microseconds()) > declared.MaxChange*rounding
}

// Motion describes a measure in [from, to]. It decodes a run only the first time that it meets all of it.
func (s *snap) Motion(stream *catalog.Relation, channel ChannelID, column int, from, to int64) (Motion, error) {
	if s.Spread() {
		a, err := s.ask(stream, channel, question{kind: askMotion, from: from, to: to, columns: []int{column}})
		return a.motion, err
	}
	from, to = max(from, -Horizon), min(to, Horizon)
	r, err := s.readChannel(stream, channel, []int{column}, from, to)
	if err != nil {
		return Motion{}, err
	}
	defer r.Release()
	m, err := s.readMeasure(&r, column)
	if err != nil {
		return Motion{}, err
	}
	within, err := m.digestOf(from, to)
	if err != nil {
		return Motion{}, err
	}
	before, first, err := m.beside(catalog.Always, from-1, -1)
	if err != nil {
		return Motion{}, err
	}
	after, last, err := m.beside(to+1, catalog.Forever, 1)
	before.Append(within, r.types[0])
	before.Append(after, r.types[0])
	return Motion{Steps: before.Steps, Min: within.Min, Max: within.Max, Removed: r.removedAny(first, last)}, err
}

func (m *measureRead) digestOf(from, to int64) (total series.Digest, _ error) {
	start, end := m.rows.Overlapping(from, to)
	for span := start; span < end; span++ {
		first, last, err := m.Within(m.rows, span, from, to)
		if err != nil {
			return total, err
		}
		digest, err := m.digest(span, first, last)
		if err != nil {
			return total, err
		}
		total.Append(digest, m.Layout.Types[m.place])
	}
	return total, nil
}

// beside returns the digest of the nearest known value and its time, or else the far end of the search.
func (m *measureRead) beside(from, to int64, step int) (series.Digest, int64, error) {
	switch known, found, err := m.nearest(from, to, step); {
	case found:
		v := known.Value
		return series.Digest{Summary: Summary{Count: 1, Min: v, Max: v}, First: v, Last: v, FirstAt: known.Time, LastAt: known.Time}, known.Time, nil
	case step < 0:
		return series.Digest{}, from, err
	default:
		return series.Digest{}, to, err
	}
}

// removedAny reports whether a reading in [from, to] was deleted, rejected or discarded.
func (r *channelRead) removedAny(from, to int64) bool {
	state := r.state
	return state != nil && (state.discarded != nil && state.discarded.Last.Time >= from || len(state.deletions.Within(from, to)) > 0)
}

func appendMotion(dst []byte, m Motion) []byte {
	dst = appendFlag(appendFlag(appendInts(dst, m.SteepestAt, m.FallsAt), m.Falls), m.Removed)
	return binary.LittleEndian.AppendUint64(appendValues(dst, []types.Value{m.Min, m.Max}), math.Float64bits(m.Steepest))
}

func readMotion(in *block.Input, t types.Type) (m Motion) {
	m.SteepestAt, m.FallsAt, m.Falls, m.Removed = in.Int(), in.Int(), readFlag(in), readFlag(in)
	m.Min, m.Max, m.Steepest = readValue(in, t), readValue(in, t), math.Float64frombits(in.Word())
	return m
}
