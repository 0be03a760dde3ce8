package held

import (
	"math"
	"slices"
	"strings"

	"lacuna/conformance/internal/answer"
)

// Function is an aggregate over time.
type Function struct {
	Name string
	// sql has {v} for the value, and {x} for a limit.
	sql string
	// Bridges is whether it has a result wherever there are values on both sides.
	Bridges bool
	// Follows is whether it depends on the next reading.
	Follows bool
	// compute returns the least and the greatest result, or NaN for NULL.
	compute func(rs Readings, from, until int64, limit float64) (low, high float64)
}

// SQL returns a call of the function.
func (f *Function) SQL(value, limit string) string {
	return strings.NewReplacer("{v}", value, "{x}", limit).Replace(f.sql)
}

// Functions are all of them.
var Functions = []*Function{
	{Name: "duration_where", sql: "duration_where({v} > {x})", compute: overRuns(func(total, run float64) float64 { return total + run })},
	{Name: "longest_run", sql: "longest_run({v} > {x})", compute: overRuns(math.Max)},
	{Name: "time_avg", sql: "time_avg({v})", compute: overArea(false, true)},
	{Name: "linear time_avg", sql: "time_avg({v}, 'linear')", Follows: true, compute: overArea(true, true)},
	{Name: "integral", sql: "integral({v}, 'second')", compute: overArea(false, false)},
	{Name: "linear integral", sql: "integral({v}, 'second', 'linear')", Follows: true, compute: overArea(true, false)},
	{Name: "increase", sql: "increase({v})", Bridges: true, Follows: true, compute: gained},
	{Name: "rate", sql: "rate({v})", Bridges: true, Follows: true, compute: func(rs Readings, from, until int64, _ float64) (low, high float64) {
		seconds := rs.covered(from, until)
		if low, high = gained(rs, from, until, 0); seconds == 0 {
			return null, null
		}
		return low / seconds, high / seconds
	}},
	{Name: "delta", sql: "delta({v})", Bridges: true, compute: func(rs Readings, from, until int64, _ float64) (low, high float64) {
		if !rs.hasValueBy(until) {
			return null, null
		}
		return rs.change(from, until), rs.change(from, until)
	}},
}

var null = math.NaN()

func (rs Readings) hasValueBy(time int64) bool {
	return slices.ContainsFunc(rs, func(r Reading) bool { return r.counts() && r.At <= time })
}

func gained(rs Readings, from, until int64, _ float64) (low, high float64) {
	if !rs.hasValueBy(until) {
		return null, null
	}
	return rs.gain(from, until)
}

func overRuns(add func(result, run float64) float64) func(Readings, int64, int64, float64) (low, high float64) {
	return func(rs Readings, from, until int64, limit float64) (result, _ float64) {
		for _, run := range rs.runs(from, until, limit) {
			result = add(result, run.seconds())
		}
		return result, result
	}
}

func overArea(linear, mean bool) func(Readings, int64, int64, float64) (low, high float64) {
	return func(rs Readings, from, until int64, _ float64) (low, high float64) {
		area, seconds := rs.area(from, until, linear)
		if seconds == 0 {
			return null, null
		} else if mean {
			area /= seconds
		}
		return area, area
	}
}

// Window is the time that a query covers on a channel.
type Window struct {
	// The readings in [First, Last] are in it, and values hold over [Start, End).
	First, Last, Start, End int64
}

// Question is a query about one channel. Its rows begin with the channel's key.
type Question struct {
	// Function is nil for the episodes above Limit: their start, end, length and peak.
	*Function
	Limit float64
	// Width is that of a bucket, whose start is then the second column, or 0. One bucket starts at Origin.
	Width, Origin int64
	// Stamp returns a time as the stream has it.
	Stamp func(int64) answer.Value
}

// Unbounded stands for a gain that has no upper limit.
const Unbounded = 1e15

// Answers returns the rows with the least results, and those with the greatest.
func (q *Question) Answers(key string, rs Readings, w Window) (low, high []answer.Row) {
	if len(rs) == 0 {
		return nil, nil
	}
	channel := answer.ParseRow([][]byte{[]byte(key)})[0]
	if w.Start = max(w.Start, rs[0].At); q.Function == nil {
		for _, run := range rs.runs(w.Start, w.End, q.Limit) {
			low = append(low, answer.Row{channel, q.Stamp(run.from), q.Stamp(run.until), number(run.seconds()), number(run.Value)})
		}
		return low, low
	}
	start, width := w.Start, int64(Never)
	if q.Width > 0 {
		start, width = w.Start-((w.Start-q.Origin)%q.Width+q.Width)%q.Width, q.Width
	}
	for ; start <= w.Last; start += width {
		from, until, keys := max(start, w.Start), min(start+width, w.End), answer.Row{channel}
		lies := func(r Reading) bool {
			return !r.LeftOut && max(start, w.First) <= r.At && r.At <= min(start+width-1, w.Last)
		}
		holds := func(p piece) bool { return !p.LeftOut }
		if !slices.ContainsFunc(rs, lies) && !slices.ContainsFunc(rs.pieces(from, until), holds) && (!q.Bridges || rs.covered(from, until) == 0) {
			continue
		}
		if q.Width > 0 {
			keys = append(keys, q.Stamp(start))
		}
		least, most := q.compute(rs, from, until, q.Limit)
		low, high = append(low, append(slices.Clip(keys), number(least))), append(high, append(slices.Clip(keys), number(min(most, Unbounded))))
	}
	return low, high
}

func number(n float64) answer.Value {
	if math.IsNaN(n) {
		return answer.Value{Null: true, Text: "NULL"}
	}
	return answer.Number(n)
}
