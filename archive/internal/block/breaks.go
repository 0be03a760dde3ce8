package block

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"lacuna/internal/schedule"
)

// A run's breaks are the places where a gap may lie: an unusually long step in time,
// or a sequence number that is not the next. With them goes the longest of the other
// steps, so a reader can tell under any declarations whether they are all it needs.
// That makes them a cache of gaps that no ALTER can leave stale. The shortest of those
// steps comes last, unless it is the same, so that a schedule can be learned from them too.

// AppendBreaks stores the breaks of readings in order of time. Numbers is nil if there
// is no sequence. Nothing is stored if breaks are about as many as readings.
func (e *Encoder) AppendBreaks(dst []byte, times, numbers []int64) []byte {
	limit := usualStep(times)
	limit += limit / 5 * 2
	longest, shortest := int64(0), limit
	e.present = e.present[:0]
	for i := 1; i < len(times); i++ {
		if step := times[i] - times[i-1]; step > limit || (numbers != nil && (numbers[i] != numbers[i-1]+1 || numbers[i] < numbers[i-1])) {
			e.present = append(e.present, int32(i))
		} else {
			longest, shortest = max(longest, step), min(shortest, step)
		}
	}
	if len(e.present) > 8+len(times)/2 {
		return dst
	}
	dst = AppendCount(binary.AppendUvarint(dst, uint64(longest)), len(e.present))
	previous := schedule.Point{Time: times[0]}
	appendPoint := func(i int) {
		dst = binary.AppendUvarint(dst, uint64(times[i]-previous.Time))
		previous.Time = times[i]
		if numbers != nil {
			dst = binary.AppendVarint(dst, numbers[i]-previous.Number)
			previous.Number = numbers[i]
		}
	}
	appendPoint(0)
	for _, i := range e.present {
		appendPoint(int(i) - 1)
		appendPoint(int(i))
	}
	if appendPoint(len(times) - 1); shortest < longest {
		dst = binary.AppendUvarint(dst, uint64(shortest))
	}
	return dst
}

// usualStep is the median of a sample of steps, or 0 if there are too few to tell.
func usualStep(times []int64) int64 {
	if len(times) < 4 {
		return 0
	}
	var sample [9]int64
	for i := range sample {
		at := i * (len(times) - 1) / len(sample)
		sample[i] = times[at+1] - times[at]
	}
	slices.Sort(sample[:])
	return sample[len(sample)/2]
}

// AppendStretches adds the stretches between the breaks of a run that begins at first.
// It reports false, and adds none, unless every step within them is at most safeStep.
func AppendStretches(dst []schedule.Stretch, breaks []byte, first int64, numbered bool, safeStep int64) ([]schedule.Stretch, bool) {
	in := Input{Data: breaks}
	if len(breaks) == 0 || int64(in.Uint()) > safeStep {
		return dst, false
	}
	return readStretches(dst, &in, first, numbered)
}

// EvenStep returns the one step of a run of count readings that lasts some time, or 0 unless its breaks show that there is just one.
func EvenStep(breaks []byte, elapsed int64, count int) int64 {
	in := Input{Data: breaks}
	// With no break no step is longer than this one, so none is shorter if they add up to so much.
	if step := in.Uint(); in.Uint() == 0 && !in.failed {
		if over, sum := bits.Mul64(step, uint64(count-1)); over == 0 && sum == uint64(elapsed) {
			return int64(step)
		}
	}
	return 0
}

// ReadSteps adds the stretches of a run of count readings, and sums up the steps within
// them. It reports false if the breaks don't say that much.
func ReadSteps(dst []schedule.Stretch, breaks []byte, first int64, count int, numbered bool) (_ []schedule.Stretch, steps schedule.Steps, ok bool) {
	in, start := Input{Data: breaks}, len(dst)
	steps.Longest = int64(in.Uint())
	if dst, ok = readStretches(dst, &in, first, numbered); !ok {
		return dst, steps, false
	}
	for _, stretch := range dst[start:] {
		steps.Sum += stretch.Last.Time - stretch.First.Time
	}
	if steps.Count, steps.Shortest = int64(count-len(dst[start:])), steps.Longest; len(in.Data) > 0 {
		steps.Shortest = int64(in.Uint())
		return dst, steps, !in.failed
	}
	return dst, steps, steps.Sum == steps.Count*steps.Longest
}

func readStretches(dst []schedule.Stretch, in *Input, first int64, numbered bool) ([]schedule.Stretch, bool) {
	start := len(dst)
	point := schedule.Point{Time: first}
	for range in.Count(len(in.Data)) + 1 {
		var ends [2]schedule.Point
		for i := range ends {
			if point.Time += int64(in.Uint()); numbered {
				point.Number += in.Int()
			}
			ends[i] = point
		}
		dst = append(dst, schedule.Stretch{First: ends[0], Last: ends[1]})
	}
	if in.failed {
		return dst[:start], false
	}
	return dst, true
}
