package devices

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"lacuna/conformance/internal/answer"
	"lacuna/conformance/internal/dice"
	"lacuna/conformance/internal/held"
)

// window is a history clause.
type window struct {
	// end is zero for the present. It is set as lacuna.history_end if bySetting.
	end       time.Time
	bySetting bool
	// length is 0 for ALL and for rows. A tile is written FROM ... TO.
	length time.Duration
	tile   bool
	rows   int
	latest bool
}

func newWindow(d *dice.Dice, w *world) window {
	// An edge falls on a true reading, or just beside one, or anywhere.
	edge := func() time.Time {
		at := w.start.Add(-3 * w.period).Add(time.Duration(d.Below(1000)) * (w.end.Sub(w.start) + 3*w.period) / 1000)
		if v := dice.Pick(d, w.devices...); d.Chance(60) && len(v.readings) > 0 {
			at = dice.Pick(d, v.readings...).at.Add(dice.Pick(d, 0, 0, time.Millisecond, -time.Millisecond, v.period/10, -v.period/10, v.period/2))
		}
		if at.After(w.end) {
			return w.end
		}
		return at.Round(time.Millisecond)
	}
	from, end := edge(), edge()
	if end.Before(from) {
		from, end = end, from
	}
	win := window{end: end, bySetting: d.Chance(25)}
	if w.live {
		end, win.end, win.bySetting = w.end, time.Time{}, false
	}
	switch form := d.Weighted(36, 22, 18, 12, 7, 5); form {
	case 0, 1:
		win.length, win.tile = max(end.Sub(from), w.period/2), form == 1 && !w.live
	case 2:
		win.length = w.period * time.Duration(dice.Pick(d, 3, 5, 10, 25, 50, 100)) / 10
	case 4:
		win.rows = dice.Pick(d, 2, 1, 5, 10)
	case 5:
		win.rows, win.latest, win.bySetting = 1, true, !w.live
	}
	return win
}

func (win window) name() string {
	switch {
	case win.latest:
		return "LATEST"
	case win.rows > 0:
		return "n ROWS"
	case win.length == 0:
		return "ALL"
	case win.tile:
		return "FROM TO"
	}
	return "length"
}

func (win window) clause(w *world) string {
	ending := ""
	if !win.end.IsZero() && !win.bySetting {
		ending = " ENDING " + w.instant(win.end)
	}
	switch {
	case win.latest:
		return "WITH LATEST"
	case win.rows > 0:
		return fmt.Sprintf("WITH HISTORY %d ROWS%s", win.rows, ending)
	case win.length == 0:
		return "WITH HISTORY ALL" + ending
	case win.tile:
		return fmt.Sprintf("WITH HISTORY FROM %s TO %s", w.instant(win.end.Add(-win.length)), w.instant(win.end))
	}
	return "WITH HISTORY " + interval(win.length) + ending
}

// on returns the first and last instants of the window on a device. If it has no stated end, from is the
// earliest that it may start, and they are unsure when they turn on the very moment at which the query was asked.
func (win window) on(v *device, asked span) (from, end time.Time, sure bool) {
	if win.end.IsZero() {
		if end, sure = v.endAt(asked); win.length == 0 {
			return from, end, sure
		}
		return win.starts(v, asked).from, end, sure
	}
	switch {
	case win.length == 0:
		return from, win.end, true
	case win.tile:
		return win.end.Add(-win.length), win.end.Add(-time.Microsecond), true
	}
	return win.end.Add(-win.length + time.Microsecond), win.end, true
}

// starts returns when a window with a length and no stated end may start on a device. It keeps its length, and
// unless a reading is overdue, it ends somewhere from the last reading that arrived to just before the next.
func (win window) starts(v *device, asked span) span {
	ends := asked
	if last, _ := v.endAt(asked); last.Before(asked.from) && !last.IsZero() && v.family != eventLog {
		ends.from = last
		next := slices.IndexFunc(v.readings, func(r reading) bool { return r.at.After(last) })
		if _, regular := v.intervals(); v.family <= calendar && (v.scheduled || regular >= showing && v.change == 0) {
			if due := v.readings[next].at.Add(2 * v.wobble); due.Before(asked.until) {
				ends.until = due
			}
		}
	}
	return span{ends.from.Add(-win.length + time.Microsecond), ends.until.Add(-win.length + time.Microsecond)}
}

// query is a shape, with its blanks filled.
type query struct {
	shape
	window window
	// names are the devices that it names by constants.
	names       []string
	certainOnly bool
	// outside is whether it has no history clause, and reads the stream through a view that has.
	outside  bool
	blanks   *strings.Replacer
	question held.Question
}

func newQuery(d *dice.Dice, w *world) *query {
	q := &query{window: newWindow(d, w), shape: dice.Pick(d, shapes...)}
	// How long a slot holds up to the present is not the truth's to say.
	if !w.live && d.Chance(20) {
		q.shape = dice.Pick(d, timeShapes...)
	}
	q.certainOnly = d.Chance(6)
	v, other := dice.Pick(d, w.devices...), dice.Pick(d, deviceNames...)
	if strings.Contains(q.sql, "{dev}") {
		q.names = append(q.names, v.name)
	}
	if strings.Contains(q.sql, "{other}") {
		q.names = append(q.names, other)
	}
	// The hardest threshold is one that the readings that arrived just keep to.
	from, end, _ := q.window.on(v, span{w.end, w.end})
	x, hardest := float64(d.Below(60)-30), d.Chance(60)
	inside, _ := v.within(q, from, end)
	if inside = slices.DeleteFunc(inside, func(i int) bool { return hardest && !v.readings[i].kept() }); len(inside) > 0 {
		x = v.readings[dice.Pick(d, inside...)].value
		for _, i := range inside[:dice.Only(hardest, len(inside))] {
			x = max(x, v.readings[i].value)
		}
	}
	bucket := "time_bucket(" + interval(w.period*time.Duration(dice.Pick(d, 6, 1, 2, 30))) + ", time)"
	if w.family == calendar || w.closed != nil {
		width := dice.Pick(d, "1 day", "7 days", "1 month")
		bucket = dice.Pick(d, fmt.Sprintf("time_bucket('%s', time, '%s')", width, w.zone), fmt.Sprintf("(time AT TIME ZONE '%s')::date", w.zone))
	}
	middle := end.Add(-w.period * time.Duration(d.Below(40)) / 4).Round(time.Millisecond)
	width := w.period * time.Duration(dice.Pick(d, 12, 2, 5, 60, 1)) / 2
	q.question = held.Question{Function: q.function, Limit: x, Origin: middle.UnixMicro(), Stamp: w.stampOf}
	if q.buckets > 0 {
		q.question.Width = width.Microseconds()
	}
	// Its buckets are of one length, since a day's would follow the zone.
	hours, last := fmt.Sprintf("interval '%d ms'", min(width, 7*time.Hour).Milliseconds()), "("+w.columnTime(middle)+")::"+w.timeType()
	gapfill := fmt.Sprintf("time_bucket_gapfill(%[1]s, time, %[2]s - 4 * %[1]s, %[2]s + interval '1 us')", hours, last)
	q.blanks = strings.NewReplacer("{gapfill}", gapfill, "{width}", hours, "{last}", last, "{bin}", fmt.Sprintf("date_bin(%s, time, %s)", interval(width), w.columnTime(middle)), "{x}", fmt.Sprint(x), "{dev}", "'"+v.name+"'", "{other}", "'"+other+"'", "{bucket}", bucket,
		"{n}", fmt.Sprint(1+d.Below(8)), "{time}", w.columnTime(middle))
	q.outside = d.Chance(25) && !q.certainOnly && !q.overTime && q.oracle == ""
	return q
}

// outputColumn finds a shape's columns. Its group is set for a text.
var outputColumn = regexp.MustCompile(`(dev|'clear')? AS c\d`)

// statements are what Lacuna is asked.
func (q *query) statements(w *world) []string {
	setting := "RESET lacuna.history_end"
	if q.window.bySetting {
		// SET takes no expression, but only a live world's instants are expressions.
		setting = "SET lacuna.history_end = " + w.instant(q.window.end)
	} else if !w.askedAt.IsZero() {
		setting = "SELECT set_config('lacuna.history_end', (" + w.instant(w.askedAt) + ")::text, false)"
	}
	clause := q.window.clause(w)
	if q.certainOnly {
		clause += " ANSWERS CERTAIN"
	}
	if q.outside {
		var bounded []bool
		for _, column := range outputColumn.FindAllStringSubmatch(q.sql, -1) {
			bounded = append(bounded, column[1] == "")
		}
		return []string{setting, q.blanks.Replace("WITH s AS (SELECT * FROM s " + clause + ") " + answer.WithLabels(q.sql, bounded) + " " + q.order)}
	}
	return []string{setting, strings.TrimSpace(q.blanks.Replace(q.sql + " " + clause + " " + q.order))}
}

// plain is the query that answers it over some true readings.
func (q *query) plain(h history) string {
	return fmt.Sprintf("WITH s AS (SELECT * FROM truth WHERE %s) SELECT * FROM (%s %s) q", h.condition(), q.blanks.Replace(cmp.Or(q.oracle, q.sql)), q.blanks.Replace(q.order))
}
