package everyworld

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"lacuna/conformance/internal/answer"
	"lacuna/conformance/internal/dice"
	"lacuna/conformance/internal/held"
)

// timeQuery asks one question about time of each channel of a stream. The channels'
// worlds are listed apart, so that most can be listed in full and the bounds held to them.
type timeQuery struct {
	query
	held.Question
	stream  *stream
	measure int
	// gated is whether it leaves out the readings whose other measure is not above 0.
	gated bool
	// counts is whether it counts the episodes.
	counts bool
}

func micros(seconds int) int64 { return int64(max(seconds, -1<<32)) * 1e6 }

func newTimeQuery(d *dice.Dice, a *archive) *timeQuery {
	index := d.Below(2)
	q := &timeQuery{query: query{limit: -1}, stream: &a.streams[index], measure: d.Weighted(80, 20), gated: d.Chance(12)}
	q.uses[index].read, q.window = true, newWindow(d.Part(), &q.query, a.end)
	q.Limit, q.Stamp = float64(d.Below(3)), func(t int64) answer.Value { return answer.Time(epoch.Add(time.Duration(t) * time.Microsecond)) }
	value, gate := q.stream.measures[q.measure].name, "true"
	if q.gated {
		gate = q.stream.measures[1-q.measure].name + " > 0"
	}
	if d.Chance(85) {
		q.Function = dice.Pick(d, held.Functions...)
		call := q.SQL(value, fmt.Sprint(q.Limit))
		q.lacuna = fmt.Sprintf("SELECT k AS c1, %s AS c2 FROM %s WHERE %s GROUP BY 1", call, q.stream.name, gate)
		if width := dice.Pick(d, 0, 0, 10, 20, 15, 4); width > 0 {
			q.Width = micros(width)
			q.lacuna = fmt.Sprintf("SELECT k AS c1, date_bin('%ds', ts, %s) AS c2, %s AS c3 FROM %s WHERE %s GROUP BY 1, 2", width, instant(0), call, q.stream.name, gate)
		}
	} else if episodes := fmt.Sprintf("episodes(%s, %s AND %s > %v, %[3]s)", q.stream.name, gate, value, q.Limit); d.Chance(70) {
		q.lacuna = "SELECT * FROM " + episodes + " e (c1, c2, c3, c4, c5)"
	} else {
		q.lacuna, q.counts = "SELECT k AS c1, count(*) AS c2 FROM "+episodes+" GROUP BY 1", true
	}
	q.lacuna += " " + q.window.clause
	return q
}

func (q *timeQuery) name() string {
	if q.Function == nil {
		return "episodes"
	}
	return q.Name
}

// channelWorlds is a channel's answers. Each world gives two, with its least and its greatest results.
type channelWorlds struct {
	answers  [][]answer.Row
	readings []held.Readings
	// complete is whether no world was left out.
	complete bool
}

func (q *timeQuery) worlds(c *channel, limit int) (w channelWorlds) {
	l := &lister{worlds: worlds{complete: true}, window: q.window, limit: limit, random: rand.New(rand.NewPCG(1, 1))}
	l.complete = !l.vague(q.stream, c) && !c.removed() && len(c.loose) == 0
	c = c.withNextSlot(q.stream)
	lists := [][][]slot{c.timings()}
	for _, gap := range c.loose {
		lists = append(lists, gap.fillings(c.key))
	}
	uses := usage{measures: [2]bool{q.measure == 0 || q.gated, q.measure == 1 || q.gated}}
	fillings := product(l, lists)
	l.limit = max(4, 2*limit/len(fillings))
	for _, filled := range fillings {
		slots := slices.Concat(filled...)
		slices.SortFunc(slots, func(a, b slot) int { return cmp.Compare(a.time, b.time) })
		window, covered := q.window.over(c, slots)
		all := make([]int, len(slots))
		for i := range all {
			all[i] = i
		}
		for _, values := range product(l, [][][]cell{l.column(q.stream, 0, uses, slots, all), l.column(q.stream, 1, uses, slots, all)}) {
			var readings held.Readings
			for i, s := range slots[:dice.Only(covered, len(slots))] {
				own, other := values[q.measure][i], values[1-q.measure][i]
				readings = append(readings, held.Reading{
					At: micros(s.time), Lapses: min(micros(c.lapses(s.time)), held.Never), Value: own.value, Null: own.state != known,
					LeftOut: q.gated && (other.state != known || other.value <= 0), Arrived: s.cells[q.measure].state == known && (!q.gated || s.cells[1-q.measure].state == known),
				})
			}
			low, high := q.Answers(strconv.Itoa(c.key), readings, window)
			if q.counts && len(low) > 0 {
				low = []answer.Row{{low[0][0], answer.Number(float64(len(low)))}}
				high = low
			}
			w.answers, w.readings = append(w.answers, low, high), append(w.readings, readings, readings)
		}
	}
	w.complete = l.complete
	return w
}

// withNextSlot adds the first slot that is due after the archive's end, which bounds a counter there.
func (c *channel) withNextSlot(s *stream) *channel {
	if !s.periodic || len(c.slots) == 0 {
		return c
	}
	longer, last := *c, c.slots[len(c.slots)-1]
	for time := last.time + period; time <= last.time+8*period; time += period {
		if c.expects(time) {
			longer.slots = append(slices.Clip(c.slots), missingSlot(c.key, last.number+1, time))
			break
		}
	}
	return &longer
}

// lapses returns the first second, from a slot's on, at which a value no longer holds.
func (c *channel) lapses(time int) int {
	lapses := math.MaxInt32
	if time < c.quietUntil && c.quietUntil != 0 {
		lapses = max(time, c.quietFrom)
	}
	if c.ends != 0 && (c.resumes == 0 || time < c.resumes) {
		lapses = min(lapses, max(time, c.ends))
	}
	return lapses
}

// start is when the window begins on a channel, if it has any time there.
func (w window) start(c *channel, slots []slot) (start int, covered bool) {
	if w.rows == 0 {
		// Only a window FROM a time holds the instant at which it begins.
		return max(w.first, -1<<32) - dice.Only(w.end == w.last, 1), true
	}
	visible := w.visible(c, slots)
	if len(visible) == 0 {
		return 0, false
	}
	return slots[visible[0]].time, true
}

func (w window) over(c *channel, slots []slot) (held.Window, bool) {
	start, covered := w.start(c, slots)
	over := held.Window{First: micros(start), Last: micros(w.end), Start: micros(start), End: micros(w.end)}
	if w.end != w.last {
		over.Last--
	} else if w.rows == 0 {
		over.First++
	}
	return over, covered
}

// tightness counts the results that are in doubt and whose worlds were all listed, and those of them whose bounds some world reaches.
type tightness struct{ doubtful, tightest int }

// timeOutcome is what became of a timeQuery.
type timeOutcome struct {
	tightness
	// fault and loose are a script that shows a broken promise, and one that shows bounds wider than need be.
	fault, loose string
}

func (b *bench) tryOverTime(ctx context.Context, a *archive, q *timeQuery) (result timeOutcome, err error) {
	if err := b.load(ctx, a); err != nil {
		return result, err
	}
	o := &outcome{hearing: hearing{query: &q.query, worlds: worlds{doubt: true}}}
	if err = b.askLacuna(ctx, o); err == nil && o.fault == nil {
		o.fault, err = b.askNodes(ctx, o)
	}
	if o.fault != nil || err != nil {
		result.fault = replay(a, o)
		return result, err
	}
	for i := range q.stream.channels {
		c := &q.stream.channels[i]
		w := q.worlds(c, b.maxWorlds)
		h := o.hearing
		h.answers = w.answers
		h.rows = slices.DeleteFunc(slices.Clone(o.rows), func(r *answer.Labelled) bool { return r.Values[0].Text != strconv.Itoa(c.key) })
		if f := h.judge(); f != nil {
			result.fault = fmt.Sprintf("-- %s: %s\n%s", f.kind, f.detail, replay(a, o))
			if f.world >= 0 {
				result.fault += fmt.Sprintf("-- With the readings %+v\n-- the answer is %v\n", w.readings[f.world], w.answers[f.world])
			}
			return result, nil
		}
		for _, r := range h.rows {
			if !w.complete || q.Function == nil || r.Certain() {
				continue
			}
			result.doubtful++
			if low, high, tight := reached(r, w.answers); tight {
				result.tightest++
			} else {
				result.loose = fmt.Sprintf("-- loose: %s, where the worlds run from %s to %s\n%s", r, low, high, replay(a, o))
			}
		}
	}
	return result, nil
}

// reached returns the least and the greatest result of a row's group in any world, and whether those are its bounds.
func reached(r *answer.Labelled, answers [][]answer.Row) (low, high answer.Value, tight bool) {
	last := len(r.Values) - 1
	var results []answer.Value
	for _, row := range slices.Concat(answers...) {
		if row[:last].Equal(r.Values[:last]) && !row[last].Null {
			results = append(results, row[last])
		}
	}
	bounds := cmp.Or(r.Bounds[last], &answer.Bounds{Low: r.Values[last], High: r.Values[last]})
	if len(results) == 0 {
		return low, high, r.Bounds[last] == nil && r.Values[last].Null
	}
	low, high = slices.MinFunc(results, answer.Value.Compare), slices.MaxFunc(results, answer.Value.Compare)
	return low, high, bounds.Low.Equal(low) && (bounds.High.Equal(high) || bounds.High.Null && high.Equal(answer.Number(held.Unbounded)))
}
