package mvcc

import (
	"cmp"
	"slices"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
)

func (w *streamWrite) markIn(id archive.ChannelID, rows series.Rows) error {
	if rows.Len() == 0 {
		return nil
	}
	a, err := w.newArrival(id, w.channel(id), w.draft.Rows(uint32(id)), rows)
	if err != nil {
		return err
	}
	unmarked := a.unmarkedByTime
	if w.def.Layout.Numbered {
		unmarked = a.unmarkedByNumber
	}
	places, err := unmarked()
	if err == nil && len(places) > 0 {
		w.setMarks(id, a.state.Deletions.With(places))
	}
	return err
}

func (w *streamWrite) setMarks(id archive.ChannelID, marks schedule.Deletions) {
	w.draft.Set(uint32(id), w.draft.Rows(uint32(id)), w.channel(id).withDeletions(marks))
}

// unmarkedByTime returns the places of the rows that have neither a reading nor a mark.
func (a *arrival) unmarkedByTime() (places []schedule.Point, err error) {
	times := a.rows.Keys()
	for _, place := range subtractPoints(a.def.pointsOf(a.rows), a.state.Deletions.Within(times[0], times[len(times)-1])) {
		found, err := a.worker.Find(a.stored, place.Time, place.Time)
		if err != nil {
			return nil, err
		}
		if found.Len() == 0 {
			places = append(places, place)
		}
	}
	return places, nil
}

// unmarkedByNumber is unmarkedByTime where a rejected reading may be sent again at a later time.
func (a *arrival) unmarkedByNumber() (places []schedule.Point, err error) {
	window, times := a.def.repeatWindow(), a.rows.Keys()
	near, err := a.storedNear(window)
	if err != nil {
		return nil, err
	}
	stored, marked := map[int64][]sighting{}, map[int64][]int64{}
	for row := range near.Len {
		s := sightingOf(near, row, true)
		stored[s.number] = append(stored[s.number], s)
	}
	for _, mark := range a.state.Deletions.Within(times[0]-window, times[len(times)-1]+window) {
		marked[mark.Number] = append(marked[mark.Number], mark.Time)
	}
	for _, place := range a.def.pointsOf(a.rows) {
		resent := slices.ContainsFunc(marked[place.Number], func(t int64) bool { return distance(t, place.Time) <= window })
		if !resent && !slices.ContainsFunc(stored[place.Number], func(s sighting) bool { return a.occupies(s, place) }) {
			places, marked[place.Number] = append(places, place), append(marked[place.Number], place.Time)
		}
	}
	return places, nil
}

func distance(s, t int64) int64 { return max(s, t) - min(s, t) }

// move is an update, after its old readings have been deleted and so marked. Each reading
// that it then stores clears at most one mark, so a channel never has fewer slots for it:
//
//   - the mark at its very place;
//   - else the mark of its own number, if it has passed no reading that stayed;
//   - else the nearest mark, if that is within half a period.
type move struct {
	before *Content
	// left has the places of the old readings, in order.
	left map[archive.ChannelID][]schedule.Point
}

// into is insertInto for an update's new readings.
func (m move) into(w *streamWrite, id archive.ChannelID, rows series.Rows) error {
	marks, stayed, left := w.channel(id).Deletions, w.draft.Rows(uint32(id)), m.left[id]
	w.rewritten = left
	if err := w.insertInto(id, rows); err != nil || len(marks) == 0 {
		return err
	}
	var arrived []schedule.Point
	for row := rows.From; row < rows.To; row++ {
		if w.Outcomes[w.origin(row)] == archive.Stored {
			arrived = append(arrived, w.def.pointOf(rows.Batch, row))
		}
	}
	moved := subtractPoints(slices.Clone(arrived), left)
	if len(moved) == 0 {
		return nil
	}
	timeline, err := w.env.timeline(w.def, id)
	if err != nil {
		return err
	}
	from, to := arrived[0].Time, arrived[len(arrived)-1].Time
	if len(left) > 0 {
		from, to = min(from, left[0].Time), max(to, left[len(left)-1].Time)
	}
	from, to = from-timeline.At(from).Period().Microseconds(), to+timeline.At(to).Period().Microseconds()
	open := marks.Within(from, to)
	moved, open = subtractPoints(moved, open), subtractPoints(open, arrived)
	c := clearing{streamWrite: w, marks: open, cleared: make([]bool, len(open))}
	if w.def.Layout.Numbered {
		if moved, err = c.byNumber(moved, left, stayed); err != nil {
			return err
		}
	}
	if err := c.byTime(timeline, moved, m.before.Rows(uint32(id))); err != nil {
		return err
	}
	marks, _ = marks.Without(from, to, func(schedule.Point) bool { return true })
	w.setMarks(id, marks.With(c.remaining()))
	return nil
}

// clearing pairs moved readings with a channel's marks. Both are in order.
type clearing struct {
	*streamWrite
	marks   []schedule.Point
	cleared []bool
}

// byNumber returns the readings that clear no mark of their number.
func (c clearing) byNumber(moved, left []schedule.Point, stayed series.Series) (rest []schedule.Point, err error) {
	own := map[int64][]int{}
	for i, mark := range c.marks {
		if hasPoint(left, mark) {
			own[mark.Number] = append(own[mark.Number], i)
		}
	}
	for _, p := range moved {
		if queue := own[p.Number]; len(queue) > 0 {
			from := c.marks[queue[0]].Time
			_, next, err := c.neighbours(stayed, min(from, p.Time))
			if err != nil {
				return nil, err
			}
			if next > max(from, p.Time) {
				c.cleared[queue[0]], own[p.Number] = true, queue[1:]
				continue
			}
		}
		rest = append(rest, p)
	}
	return rest, nil
}

func (c clearing) byTime(timeline *schedule.Timeline, moved []schedule.Point, before series.Series) (err error) {
	// Earlier holds the open marks before a reading, and later is the first open one after those.
	var earlier []int
	later := 0
	for _, p := range moved {
		for ; later < len(c.marks) && (c.cleared[later] || c.marks[later].Time < p.Time); later++ {
			if !c.cleared[later] {
				earlier = append(earlier, later)
			}
		}
		nearest := later
		if n := len(earlier); n > 0 && (later == len(c.marks) || p.Time-c.marks[earlier[n-1]].Time <= c.marks[later].Time-p.Time) {
			nearest = earlier[n-1]
		}
		if nearest == len(c.marks) {
			return nil
		}
		t := c.marks[nearest].Time
		period := timeline.At(t).Period().Microseconds()
		if period == 0 {
			if period, err = c.spacing(before, t); err != nil {
				return err
			}
		}
		if c.cleared[nearest] = distance(t, p.Time) <= period/2; c.cleared[nearest] && nearest != later {
			earlier = earlier[:len(earlier)-1]
		}
	}
	return nil
}

func (c clearing) remaining() (marks []schedule.Point) {
	for i, mark := range c.marks {
		if !c.cleared[i] {
			marks = append(marks, mark)
		}
	}
	return marks
}

// spacing stands in for a period where none is declared: the time from t to the nearest other reading.
func (w *streamWrite) spacing(rows series.Series, t int64) (shortest int64, err error) {
	previous, next, err := w.neighbours(rows, t)
	if previous != catalog.Always {
		shortest = t - previous
	}
	if next != catalog.Forever {
		shortest = min(cmp.Or(shortest, next-t), next-t)
	}
	return cmp.Or(shortest, w.def.repeatWindow()), err
}

// neighbours returns the times of the readings before and after t, or the ends of time.
func (w *streamWrite) neighbours(rows series.Series, t int64) (previous, next int64, err error) {
	previous, next = catalog.Always, catalog.Forever
	if _, end := rows.Overlapping(catalog.Always, t-1); end > 0 {
		times, err := w.worker.Column(&rows, end-1, timeColumn)
		if err != nil {
			return 0, 0, err
		}
		previous = times.Ints[series.Below(times.Ints, t)-1]
	}
	if span := rows.Search(t + 1); span < rows.Spans() {
		times, err := w.worker.Column(&rows, span, timeColumn)
		if err != nil {
			return 0, 0, err
		}
		next = times.Ints[series.UpTo(times.Ints, t)]
	}
	return previous, next, nil
}
