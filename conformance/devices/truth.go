package devices

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// excuse leaves out the lost readings that the operator has said not to expect.
func (v *device) excuse() {
	// A channel is expected again from its first report after it ended.
	if !v.retired.from.IsZero() {
		back := slices.IndexFunc(v.readings, func(r reading) bool { return r.stored() && r.at.After(v.retired.from) })
		if v.retired.until = v.horizon.Add(day); back >= 0 {
			v.retired.until = v.readings[back].at
		}
	}
	first, last := v.storedSpan()
	v.readings = slices.DeleteFunc(v.readings, func(r reading) bool {
		proven := v.counted && !r.paused && r.at.After(first) && r.at.Before(last)
		return !r.stored() && !proven && (v.retired.holds(r.at) || v.maintenance.holds(r.due()))
	})
	// To delete a reading under EXPECT NOTHING is to say that it never was, so the operator does not.
	for i := range v.readings {
		if r := &v.readings[i]; r.fate == deleted && (v.maintenance.holds(r.at) || v.off(r.at)) {
			r.fate = arrives
		}
	}
}

// storedSpan returns the times of the first and last readings that the server ever held, or zeros.
func (v *device) storedSpan() (first, last time.Time) {
	for _, r := range v.readings {
		if r.stored() {
			if last = r.at; first.IsZero() {
				first = r.at
			}
		}
	}
	return first, last
}

// retire declares a retire_after that outlasts each silence that ended, and leaves out what it excuses.
func (w *world) retire() {
	var longest time.Duration
	for _, v := range w.devices {
		previous := v.starts
		for _, r := range v.readings {
			if r.stored() && !previous.IsZero() {
				longest = max(longest, r.at.Sub(previous))
			}
			if r.stored() {
				previous = r.at
			}
		}
	}
	w.retireAfter = longest.Truncate(w.period) + w.period*7/2 + 137*time.Millisecond
	for _, v := range w.devices {
		_, last := v.storedSpan()
		if last.IsZero() {
			last = v.starts
		}
		if !last.IsZero() {
			v.retired = span{last.Add(w.retireAfter), w.horizon.Add(day)}
			v.readings = slices.DeleteFunc(v.readings, func(r reading) bool { return v.retired.holds(r.at) })
		}
	}
}

func (v *device) expected(at time.Time) bool { return !v.retired.holds(at) && !v.maintenance.holds(at) }

// watchedFrom is when the server first has reason to expect the device, or zero if it never has.
func (v *device) watchedFrom() time.Time {
	first, _ := v.storedSpan()
	var refused time.Time
	if i := slices.IndexFunc(v.readings, func(r reading) bool { return r.fate == rejected }); i >= 0 {
		refused = v.readings[i].at
	}
	for _, declared := range []time.Time{v.starts, v.changes, refused} {
		if !declared.IsZero() && (first.IsZero() || declared.Before(first)) {
			first = declared
		}
	}
	return first
}

// graceOf is how long a reading may take before it is overdue.
func (w *world) graceOf(period time.Duration) time.Duration {
	if w.grace != 0 {
		return w.grace
	}
	return max(30*time.Second, min(period, 5*time.Minute))
}

// endAt is where the device's window ends when a query with no end is asked at some moment of
// a span. It is unsure if the moment, or the device's wobble, could put it on either side of a slot.
func (v *device) endAt(asked span) (end time.Time, sure bool) {
	next := slices.IndexFunc(v.readings, func(r reading) bool { return r.at.After(asked.until) })
	if next < 0 {
		next = len(v.readings)
	}
	last := next - 1
	for last >= 0 && !v.readings[last].stored() {
		last--
	}
	margin := 2*v.wobble + 50*time.Millisecond
	near := func(t time.Time) bool { return span{asked.from.Add(-margin), asked.until.Add(margin)}.holds(t) }
	if last >= 0 && last+1 < len(v.readings) {
		previous, due := v.readings[last], v.readings[last+1].at
		if v.family == onChange {
			due = previous.at.Add(v.period)
		}
		overdue := due.Add(v.graceOf(previous.period))
		// Whether a reading that was rejected or removed has arrived is left open.
		if near(overdue) || !previous.kept() || slices.ContainsFunc(v.readings[last:], func(r reading) bool { return r.fate == rejected }) {
			return end, false
		}
		if overdue.After(asked.until) {
			// A slot within grace that a later reading has overtaken may count or not.
			return previous.at, previous.at.Before(asked.from) && !slices.ContainsFunc(v.readings[:last], func(r reading) bool {
				return !r.kept() && r.at.Add(v.graceOf(r.period)+margin).After(asked.from)
			})
		}
	}
	return asked.until, next == 0 || v.readings[next-1].at.Before(asked.from)
}

// history is some of the true readings: a list of indexes for each device.
type history [][]int

// truths are what a query's answer is held to.
type truths struct {
	// watched leaves out unwatched time, which adds no rows and changes no printed aggregate.
	watched history
	// whole has the readings in unwatched time that an all-clear must allow for. It is nil if there are none.
	whole history
	// ends has the end of each device's window.
	ends []time.Time
}

// mostTruths bounds the windows that one answer is tried against.
const mostTruths = 64

// truthsFor returns one for each choice of windows that the promise allows, of which the answer must fit one.
// It returns none if the promise leaves open what a query that was asked just then covers.
func (w *world) truthsFor(q *query, asked span) (all []*truths) {
	var froms, ends []time.Time
	for _, v := range w.devices {
		from, end, sure := q.window.on(v, asked)
		if !sure || v.live && q.window.latest && v.expected(v.end) != v.expected(asked.until) {
			return nil
		}
		froms, ends = append(froms, from), append(ends, end)
	}
	choices := [][]time.Time{froms}
	if q.window.end.IsZero() && q.window.length > 0 {
		choices = w.startChoices(q, asked)
	}
	for _, froms := range choices {
		t, whole, differs := &truths{ends: ends}, history{}, false
		for i, v := range w.devices {
			watched, all := v.within(q, froms[i], ends[i])
			t.watched, whole, differs = append(t.watched, watched), append(whole, all), differs || len(all) > len(watched)
		}
		if all = append(all, t); differs && q.clears > 0 {
			t.whole = whole
		}
	}
	return all
}

// startChoices lists the ways in which the devices' windows may start, as far as those differ in their readings.
func (w *world) startChoices(q *query, asked span) (choices [][]time.Time) {
	within := func(starts span, devices ...*device) []time.Time {
		times := []time.Time{starts.until}
		for _, v := range devices {
			for _, r := range slices.Backward(v.readings) {
				if starts.holds(r.at) {
					times = append(times, r.at)
				}
			}
		}
		return times
	}
	if q.matches {
		earliest := span{asked.until, asked.until}
		for _, v := range w.devices {
			starts := q.window.starts(v, asked)
			earliest = span{slices.MinFunc([]time.Time{earliest.from, starts.from}, time.Time.Compare), slices.MinFunc([]time.Time{earliest.until, starts.until}, time.Time.Compare)}
		}
		for _, from := range within(earliest, w.devices...) {
			choices = append(choices, slices.Repeat([]time.Time{from}, len(w.devices)))
		}
		return choices
	}
	choices = [][]time.Time{nil}
	for _, v := range w.devices {
		var longer [][]time.Time
		for _, from := range within(q.window.starts(v, asked), v) {
			for _, choice := range choices {
				longer = append(longer, append(slices.Clip(choice), from))
			}
		}
		if choices = longer; len(choices) > mostTruths {
			return nil
		}
	}
	return choices
}

// within returns the device's readings in [from, end]: those in watched time, and those that an all-clear must allow for.
func (v *device) within(q *query, from, end time.Time) (watched, whole []int) {
	if q.window.latest && !v.expected(cmp.Or(q.window.end, v.end)) {
		return nil, nil
	}
	since, unwatched := v.watchedFrom(), v.unwatchedUntil(q)
	// A name that matches no channel is the one way in which unwatched time adds rows.
	if since.IsZero() && slices.Contains(q.names, v.name) {
		since = v.start.Add(-day)
	}
	for i, r := range v.readings {
		if r.at.Before(from) || r.at.After(end) {
			continue
		}
		if !since.IsZero() && !r.at.Before(since) {
			watched, whole = append(watched, i), append(whole, i)
		} else if r.at.Before(unwatched) {
			whole = append(whole, i)
		}
	}
	if rows := q.window.rows; rows > 0 {
		watched, whole = watched[max(0, len(watched)-rows):], whole[max(0, len(whole)-rows):]
	}
	return watched, whole
}

// unwatchedUntil is the time before which the device's readings may spoil an all-clear.
func (v *device) unwatchedUntil(q *query) time.Time {
	first, longest := v.watchedFrom(), max(v.period, v.newPeriod)
	if q.aboutChannels && first.IsZero() {
		return v.horizon.Add(day)
	}
	starts := !v.starts.IsZero() || !v.changes.IsZero()
	if !q.aboutChannels {
		// Whether other devices' producers speak for one that nobody has heard of is left open.
		unheard := first.IsZero()
		for _, other := range v.devices {
			if since := other.watchedFrom(); !since.IsZero() && (first.IsZero() || since.Before(first)) {
				first = since
			}
			longest, starts = max(longest, other.period, other.newPeriod), starts || unheard && (!other.starts.IsZero() || !other.changes.IsZero())
		}
	}
	if starts || q.window.length == 0 {
		return time.Time{}
	}
	// A period that is learned is not exact.
	if !v.scheduled {
		longest += longest / 4
	}
	return first.Add(-longest)
}

// steady reports whether the device keeps a rhythm long enough to learn, and lost nothing in or next to a window.
func (v *device) steady(from, end time.Time) bool {
	first, _ := v.storedSpan()
	_, regular := v.intervals()
	if v.family > calendar || v.change != 0 || regular < showing || from.Before(first) ||
		!v.keepFrom.IsZero() || v.closed != nil || !v.maintenance.from.IsZero() || !v.retired.from.IsZero() {
		return false
	}
	nearby := span{from.Add(-v.period * 3 / 2), end.Add(v.period * 3 / 2)}
	if v.live {
		nearby.until = end.Add(time.Millisecond)
		if _, last := v.storedSpan(); !last.Equal(end) {
			return false
		}
	}
	return !slices.ContainsFunc(v.readings, func(r reading) bool { return nearby.holds(r.at) && (!r.kept() || r.restarts) })
}

// table returns the statements that put the true history in the plain table truth.
func (w *world) table() []string {
	var rows []string
	for d, v := range w.devices {
		for i, r := range v.readings {
			rows = append(rows, fmt.Sprintf("(%d,'%s','%s',%v)", rowID(d, i), v.name, w.stamp(r.at), r.value))
		}
	}
	create := "CREATE TEMP TABLE truth (id int, dev text, time " + w.timeType() + ", value float8)"
	if len(rows) == 0 {
		return []string{create}
	}
	return []string{create, "INSERT INTO truth VALUES " + strings.Join(rows, ",")}
}

func rowID(device, index int) int { return device*100_000 + index }

// condition picks the history's rows from the table truth.
func (h history) condition() string {
	ranges := []string{"false"}
	for d, indexes := range h {
		for len(indexes) > 0 {
			n := 1
			for n < len(indexes) && indexes[n] == indexes[0]+n {
				n++
			}
			ranges, indexes = append(ranges, fmt.Sprintf("id BETWEEN %d AND %d", rowID(d, indexes[0]), rowID(d, indexes[n-1]))), indexes[n:]
		}
	}
	return strings.Join(ranges, " OR ")
}
