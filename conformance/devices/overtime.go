package devices

import (
	"slices"
	"time"

	"lacuna/conformance/internal/answer"
	"lacuna/conformance/internal/held"
)

var timeShapes = shapesOverTime()

// shapesOverTime asks each aggregate over time by device, and by bucket too.
func shapesOverTime() []shape {
	shapes := []shape{
		{name: "episodes", byDevice: true, overTime: true, sql: "SELECT dev AS c1, started AS c2, ended AS c3, duration AS c4, peak AS c5 FROM episodes(s, " + warm + ", value)"},
		{name: "HAVING duration_where", byDevice: true, overTime: true, function: held.Functions[0], clears: 1, aboutChannels: true,
			sql: "SELECT dev AS c1 FROM s GROUP BY dev HAVING duration_where(" + warm + ") < '1 ms'"},
	}
	for _, f := range held.Functions {
		// A counter is in doubt at an edge between two readings, and so is a line to one that is not due yet.
		whole := shape{name: f.Name, overTime: true, function: f, byDevice: !f.Follows}
		call, bucketed := f.SQL("value", "{x}"), whole
		whole.sql = "SELECT dev AS c1, " + call + " AS c2 FROM s GROUP BY dev"
		bucketed.name, bucketed.buckets, bucketed.sql = f.Name+" by bucket", 2, "SELECT dev AS c1, {bin} AS c2, "+call+" AS c3 FROM s GROUP BY 1, 2"
		shapes = append(shapes, whole, bucketed)
	}
	return shapes
}

// answersOverTime returns the true rows with the least results, and those with the greatest.
func (q *query) answersOverTime(w *world, inside history) (low, high []answer.Row) {
	for d, v := range w.devices {
		from, last, _ := q.window.on(v, span{w.end, w.end})
		window := held.Window{First: from.UnixMicro(), Last: last.UnixMicro(), Start: from.Round(time.Millisecond).UnixMicro(), End: q.window.end.UnixMicro()}
		since := v.watchedFrom()
		if len(inside[d]) > 0 {
			first := v.readings[inside[d][0]].at
			if since.IsZero() || first.Before(since) {
				since = first
			}
			if q.window.rows > 0 {
				window.First, window.Start = first.UnixMicro(), first.UnixMicro()
			}
		} else if since.IsZero() || q.window.rows > 0 {
			continue
		}
		least, most := q.question.Answers(v.name, v.course(since), window)
		low, high = append(low, least...), append(high, most...)
	}
	if q.clears > 0 {
		low = slices.DeleteFunc(low, func(row answer.Row) bool { return !row[1].Equal(answer.Number(0)) })
		for i := range low {
			low[i] = low[i][:1]
		}
		return low, low
	}
	return low, high
}

// course returns the device's readings from a time on.
func (v *device) course(since time.Time) (readings held.Readings) {
	for _, r := range v.readings {
		if !r.at.Before(since) {
			readings = append(readings, held.Reading{At: r.at.UnixMicro(), Lapses: v.lapses(r.at), Value: r.value})
		}
	}
	// The device reports again after a maintenance that outlasts the simulated history.
	if back, n := v.maintenance.until, len(readings); n > 0 && readings[n-1].At < back.UnixMicro() && v.expected(back) {
		readings = append(readings, held.Reading{At: back.UnixMicro(), Lapses: held.Never, Value: readings[n-1].Value})
	}
	return readings
}

// lapses returns when the operator has said to expect nothing of the device, from a time on.
func (v *device) lapses(at time.Time) int64 {
	breaks := []span{v.maintenance, v.retired}
	if v.retireAfter == 0 {
		breaks[1].from = v.retired.from.Add(-time.Millisecond)
	}
	if v.closed != nil && v.closed.declared {
		closes := at.Truncate(15 * time.Minute)
		for !v.closed.cover(closes.In(v.zone)) {
			closes = closes.Add(15 * time.Minute)
		}
		breaks = append(breaks, span{closes, closes.Add(time.Hour)})
	}
	lapses := int64(held.Never)
	for _, b := range breaks {
		if at.Before(b.until) {
			lapses = min(lapses, max(at.UnixMicro(), b.from.UnixMicro()))
		}
	}
	return lapses
}

// judgeOverTime holds the answer to the least true results, and then to the greatest.
func (h *hearing) judgeOverTime() {
	low, high := h.query.answersOverTime(h.world, h.truths.watched)
	if h.truths.whole != nil {
		h.whole, _ = h.query.answersOverTime(h.world, h.truths.whole)
	}
	for _, h.watched = range [][]answer.Row{low, high} {
		if h.fault = h.judge(); h.fault != nil {
			return
		}
	}
}

// stampOf returns an instant as the time column holds it.
func (w *world) stampOf(micros int64) answer.Value {
	return answer.ParseRow([][]byte{[]byte(w.stamp(time.UnixMicro(micros)))})[0]
}
