package survey

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"lacuna/internal/types"
)

// rhythm is the period that a series of intervals suggests, and how well they keep it.
type rhythm struct {
	// period is in microseconds.
	period float64
	// onBeat is the share of intervals that are near one period, and onGrid near any whole number of them.
	onBeat, onGrid float64
}

// tolerance is how far from a multiple of the period an interval may be, in periods.
const tolerance = 0.21

func (s *sample) intervals(channels ...[]int32) (intervals []int64) {
	for _, rows := range channels {
		for i := 1; i < len(rows); i++ {
			if interval := s.times[rows[i]] - s.times[rows[i-1]]; interval > 0 {
				intervals = append(intervals, interval)
			}
		}
	}
	return intervals
}

func measureRhythm(intervals []int64) (r rhythm) {
	if len(intervals) == 0 {
		return r
	}
	slices.Sort(intervals)
	// Loss only lengthens intervals, so even under heavy loss the lower quartile is one period.
	seed := float64(intervals[len(intervals)/4])
	beats := slices.DeleteFunc(slices.Clone(intervals), func(n int64) bool { return float64(n) < 0.7*seed || float64(n) > 1.45*seed })
	r.period = typicalInterval(beats)
	share := 1 / float64(len(intervals))
	for _, interval := range intervals {
		periods := float64(interval) / r.period
		// Over a long gap, drift adds up to more than the tolerance.
		if whole := math.Round(periods); whole >= 1 && math.Abs(periods-whole) <= tolerance || whole > 10 {
			if r.onGrid += share; whole == 1 {
				r.onBeat += share
			}
		}
	}
	return r
}

// typicalInterval returns the roundest number within the error of the sorted intervals' mean,
// so that jitter around 10 s gives 10 s while a clock that really runs at 607.56 s gives that.
func typicalInterval(beats []int64) float64 {
	median := beats[len(beats)/2]
	first, _ := slices.BinarySearch(beats, median)
	end, _ := slices.BinarySearch(beats, median+1)
	if 3*(end-first) > 2*len(beats) {
		return float64(median)
	}
	var sum, squares float64
	for _, beat := range beats {
		sum += float64(beat - median)
		squares += float64(beat-median) * float64(beat-median)
	}
	n := float64(len(beats))
	mean, spread := float64(median)+sum/n, math.Sqrt(max(squares/n-sum*sum/n/n, 0))
	slack := max(2*spread/math.Sqrt(n), mean*1e-5)
	for _, unit := range []float64{types.MicrosPerDay, types.MicrosPerHour, types.MicrosPerMinute, 10e6, 1e6, 1e5, 1e4, 1e3, 100, 10} {
		if rounded := math.Round(mean/unit) * unit; rounded > 0 && math.Abs(rounded-mean) <= slack {
			return rounded
		}
	}
	return math.Round(mean)
}

func (f *File) inferPeriod(s *sample, channels [][]int32, zone *time.Location, hasSequence bool) string {
	const leastToJudgeChannel = 8
	without := func(reason string, args ...any) string {
		if !hasSequence {
			f.Notef(reason+", so no period was declared; --period declares one", args...)
		}
		return ""
	}
	channels = s.withoutEvents(channels)
	if months := s.monthsApart(channels, zone); months == 1 {
		return "1 month"
	} else if months > 1 {
		return strconv.Itoa(months) + " months"
	}
	intervals := s.intervals(channels...)
	if len(intervals) < 2 {
		return without("the file has too few readings a channel")
	}
	all := measureRhythm(intervals)
	for _, rows := range channels {
		if len(rows) <= leastToJudgeChannel {
			continue
		}
		if own := measureRhythm(s.intervals(rows)); own.onBeat > 0.8 && math.Abs(own.period/all.period-1) > 2*tolerance {
			return without("some channels report every %s and others every %s", periodText(all.period), periodText(own.period))
		}
	}
	for _, rows := range channels {
		if other := otherRate(s.intervals(rows), all.period, intervals); other != 0 && all.onBeat >= 0.3 {
			return without("the readings come every %s for a time, and every %s for another", periodText(all.period), periodText(other))
		}
	}
	// Months are near enough to one length to pass for a rhythm, which would drift.
	unevenMonths := all.period > 27*types.MicrosPerDay && slices.ContainsFunc(intervals, func(n int64) bool { return n%int64(all.period) != 0 })
	if unevenMonths || all.onGrid < 0.8 || all.onBeat < 0.3 || all.onBeat*float64(len(intervals)) < 1.5 {
		return without("the readings come at no steady rate")
	}
	return periodText(all.period)
}

// withoutEvents drops the rows that have no measure, if they are few: a logger writes its events at any time.
func (s *sample) withoutEvents(channels [][]int32) [][]int32 {
	if !slices.Contains(s.blank, true) {
		return channels
	}
	kept, left := make([][]int32, len(channels)), 0
	for i, rows := range channels {
		kept[i] = slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return s.blank[row] })
		left += len(kept[i])
	}
	if 3*left < 2*len(s.times) {
		return channels
	}
	return kept
}

// otherRate finds a run of like intervals, other than the period, that is too long to be chance losses
// or a burst. It takes one channel's intervals in their order, and those of all channels sorted.
func otherRate(intervals []int64, period float64, all []int64) float64 {
	const shortestRun, longestBurst = 4, 8
	var end int
	for start := 0; start < len(intervals); start = end {
		length := float64(intervals[start])
		slack := max(tolerance*min(length, period), 0.02*length)
		for end = start + 1; end < len(intervals) && math.Abs(float64(intervals[end])-length) <= slack; {
			end++
		}
		run := end - start
		if run < shortestRun || math.Abs(length/period-1) <= 2*tolerance || length < period && run <= longestBurst && 10*run < len(intervals) {
			continue
		}
		from, _ := slices.BinarySearch(all, int64(length-slack))
		to, _ := slices.BinarySearch(all, int64(length+slack)+1)
		// However heavy the loss, at most 1 in 2k of the intervals are k periods long.
		chance := min(float64(to-from-run+1)/float64(len(all)-run+2), 1/(2*max(length/period, 2)))
		if float64(len(all))*math.Pow(chance, float64(run)) < 0.01 {
			return typicalInterval(slices.Sorted(slices.Values(intervals[start:end])))
		}
	}
	return 0
}

func periodText(micros float64) string {
	for _, unit := range []struct {
		micros float64
		name   string
	}{{types.MicrosPerDay, "d"}, {types.MicrosPerHour, "h"}, {types.MicrosPerMinute, " min"}} {
		if math.Mod(micros, unit.micros) == 0 {
			return strconv.FormatFloat(micros/unit.micros, 'f', -1, 64) + unit.name
		}
	}
	return strconv.FormatFloat(micros/types.MicrosPerSecond, 'f', -1, 64) + "s"
}

var sequenceName = regexp.MustCompile(`(^|_)(f_?cnt(_?up)?|seq|sequence|(frame|packet|message|msg|uplink)_?(count|counter|cnt))(_?(no|num|number|id))?$`)

// inferSequence needs both the name and the behaviour, since a meter's register or a row number also rises by 1.
func (f *File) inferSequence(s *sample, channels [][]int32, key []*column) []*column {
	for _, c := range s.columns {
		if c.isText || !sequenceName.MatchString(c.name) || slices.Contains(key, c.column) || 2*c.values() < f.Rows {
			continue
		}
		var steps, byOne, back int
		for _, rows := range channels {
			last := int64(-1)
			for _, row := range rows {
				if c.codes[row] < 0 {
					continue
				}
				number, _ := strconv.ParseInt(c.texts[c.codes[row]], 10, 64) // What is no number counts against the column.
				if last >= 0 {
					if steps++; number == last+1 {
						byOne++
					} else if number < last {
						back++
					}
				}
				last = number
			}
		}
		if byOne > 0 && 2*byOne >= steps && 20*back <= steps {
			return []*column{c.column}
		}
	}
	return nil
}
