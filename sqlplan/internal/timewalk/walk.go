package timewalk

import (
	"errors"
	"slices"

	"lacuna/archive"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/nullsem/timefold"
	"lacuna/sqlplan/internal/exec"
)

// walk is one pass over a channel's slots in and around some spans.
type walk struct {
	*Walker
	folds      []timefold.Fold
	spans      []span
	start, end int64
	// wanted is how many more readings each track needs on the side of the spans that is being read.
	wanted []int

	// reached is the time of the last reading told, and previous that of the last that lacked nothing.
	reached, previous int64
	// gaps and idle are those up to the end of the batch that are yet to be told.
	gaps      []archive.Gap
	idle      []schedule.Idle
	idleUntil int64
	// missing is the first unknown slot since previous, or nullsem.NoneMissing. The spans before marked need no more marks.
	missing int64
	marked  int
	fixed   vector.Vector
}

func newWalk(w *Walker, folds []timefold.Fold, spans []span) *walk {
	return &walk{
		Walker: w, folds: slices.Clone(folds), spans: spans, start: spans[0].from, end: spans[len(spans)-1].until, wanted: make([]int, len(folds)),
		reached: -archive.Horizon, previous: -archive.Horizon, idleUntil: -archive.Horizon, missing: nullsem.NoneMissing,
	}
}

func (w *walk) run() error {
	if err := w.lookBack(); err != nil {
		return err
	}
	if err := w.scan(w.reached, w.end, w.batch); err != nil {
		return err
	}
	horizon, err := w.lookAhead()
	if err == nil && w.reached <= horizon {
		if err = w.fetch(horizon); err == nil {
			err = w.hole(timefold.Never)
		}
	}
	w.mark(timefold.Never)
	for _, fold := range w.folds {
		if fold != nil {
			fold.End()
		}
	}
	return err
}

func (w *walk) scan(from, to int64, use exec.Sink) error {
	spec := archive.ScanSpec{Columns: w.Read.Source, Channels: []archive.Channel{w.channel}, From: from, To: to}
	return archive.ScanEach(w.Builder.Snapshot, w.Scan.Relation, spec, use)
}

// want sets how many readings beyond the spans each track needs: a Follower's own number, and else least.
func (w *walk) want(least int) bool {
	for i, fold := range w.folds {
		if follower, ok := fold.(timefold.Follower); ok {
			w.wanted[i] = follower.Neighbours()
		} else if w.wanted[i] = 0; fold != nil {
			w.wanted[i] = least
		}
	}
	return w.wants()
}

func (w *walk) wants() bool { return slices.ContainsFunc(w.wanted, func(n int) bool { return n > 0 }) }

// count takes a batch of readings off those wanted. A Follower has no use for NULL.
func (w *walk) count(batch *vector.Batch) error {
	return w.eachRun(batch, func(run *vector.Batch) error {
		for i, fold := range w.folds {
			if _, follows := fold.(timefold.Follower); !follows || w.wanted[i] <= 0 {
				w.wanted[i] -= run.Len
				continue
			}
			values, err := w.evaluate(i, run)
			if err != nil {
				return err
			}
			for row := range run.Len {
				if !values.IsNull(row) {
					w.wanted[i]--
				}
			}
		}
		return nil
	}, func(int) error { return nil })
}

// lookBack sets reached to a time from which the readings are enough to know the values at the start.
func (w *walk) lookBack() error {
	w.reached = w.start
	w.want(1)
	for to, n := w.start, int64(slices.Max(w.wanted)); w.wants(); n = min(4*n, vector.BatchRows) {
		batch, err := w.Builder.Snapshot.LastReadings(w.Scan.Relation, w.channel.ID, to, n, w.Read.Source)
		if err != nil || batch == nil || batch.Len == 0 {
			w.reached = -archive.Horizon
			return err
		}
		if err := w.count(batch); err != nil {
			return err
		}
		w.reached = batch.Cols[w.time].Ints[0]
		to = w.reached - 1
	}
	return nil
}

// A slot after a nightly or weekly pause is at most this far beyond the next that its period gives.
const longestPause = 8 * types.MicrosPerDay

// lookAhead tells the readings after the spans that a Follower needs, and returns up to when lost slots matter.
func (w *walk) lookAhead() (horizon int64, _ error) {
	if !w.want(0) {
		return min(w.end, max(w.covered.Last, w.covered.End-1)), nil
	}
	enough := exec.NewStop()
	for from, reach := w.end+1, int64(0); ; reach = 4*reach + 1000 {
		next, found, err := w.Builder.Snapshot.KnownAfter(w.Scan.Relation, w.channel.ID, -1, from)
		if err != nil {
			return 0, err
		} else if !found {
			break
		}
		to := min(next.Time+min(reach, archive.Horizon/4), archive.Horizon)
		err = w.scan(next.Time, to, func(batch *vector.Batch) error {
			if err := w.count(batch); err != nil {
				return err
			}
			if err := w.batch(batch); err != nil || w.wants() {
				return err
			}
			return enough
		})
		if from, reach = to+1, min(reach, archive.Horizon/4); errors.Is(err, enough) {
			return w.reached - 1, nil
		} else if err != nil {
			return 0, err
		}
	}
	if w.covered.Open {
		return max(w.covered.Last, w.covered.End-1), nil
	}
	status, err := w.Builder.Snapshot.Status(w.Scan.Relation, w.channel.ID, w.end)
	return min(max(w.reached, w.end)+2*status.Period.Microseconds()+longestPause, archive.Horizon-1), err
}

// fetch finds the gaps and the idle times from the last reading told up to a time. A gap
// that ends at a reading must not be cut down to an instant, which would seem to follow it.
func (w *walk) fetch(to int64) (err error) {
	var due schedule.Due
	if w.Doubts != nil {
		due, err = w.Doubts.Due(max(w.reached-1, -archive.Horizon), to)
	} else if schedule.MayIdle(w.stream) {
		due, err = w.Builder.Snapshot.Due(w.Scan.Relation, w.channel.ID, schedule.Window{From: w.reached, To: to, End: to, Idle: true})
		due.Gaps = nil
	}
	// The idle time before the last reading has been told.
	w.gaps, w.idle = due.Gaps, lists.Filter(due.Idle, func(idle schedule.Idle) bool { return idle.Until > w.reached })
	if len(w.idle) > 0 {
		w.idle[0].From = max(w.idle[0].From, w.reached)
	}
	return err
}

// batch tells some readings, and all that lies before the last of them.
func (w *walk) batch(batch *vector.Batch) error {
	times := batch.Cols[w.time].Ints
	if err := w.fetch(times[batch.Len-1] + 1); err != nil {
		return err
	}
	if err := w.eachRun(batch, w.known, func(row int) error { return w.lacking(batch, row) }); err != nil {
		return err
	}
	if presence, ok := w.folds[0].(*timefold.Presence); ok && presence.IsSettled() {
		w.folds[0] = nil
	}
	held := w.spanBytes
	for _, fold := range w.folds {
		if levels, ok := fold.(*timefold.Levels); ok {
			held += int64(len(levels.List)) * levelBytes
		}
	}
	if err := w.memory.Resize(held); err != nil {
		return err
	}
	return w.Builder.Err()
}

// eachRun gives whole the runs of readings that lack nothing, and single each other reading.
func (w *walk) eachRun(batch *vector.Batch, whole exec.Sink, single func(row int) error) (err error) {
	var lacking []int32
	if w.Options.Tracks == nil {
		lacking = lists.Positions[int32](batch.Len)
	} else if w.lacks != nil {
		lacking, err = w.lacks.Select(batch)
	}
	if err != nil {
		return err
	} else if len(lacking) == 0 {
		return whole(batch)
	}
	from := 0
	for _, row := range lacking {
		if from < int(row) {
			err = whole(batch.Slice(from, int(row)))
		}
		if from = int(row) + 1; err == nil {
			err = single(int(row))
		}
		if err != nil {
			return err
		}
	}
	if from == batch.Len {
		return nil
	}
	return whole(batch.Slice(from, batch.Len))
}

// evaluate works out a track on readings that lack nothing.
func (w *walk) evaluate(track int, run *vector.Batch) (*vector.Vector, error) {
	if w.timed {
		w.fixed.Type = run.Cols[w.time].Type
		eval.Fill(&w.fixed, types.NewInt(w.spans[0].cutAt), run.Len)
		run = &vector.Batch{Cols: slices.Clone(run.Cols), Len: run.Len}
		run.Cols[w.time] = &w.fixed
	}
	return w.tracks[track].program.Eval(run)
}

// known tells readings that lack nothing, and what lies among them.
func (w *walk) known(run *vector.Batch) (err error) {
	times, values := run.Cols[w.time].Ints, make([]*vector.Vector, len(w.folds))
	for i, fold := range w.folds {
		if fold != nil && err == nil {
			values[i], err = w.evaluate(i, run)
		}
	}
	for from := 0; from < run.Len && err == nil; {
		if err = w.hole(times[from]); err != nil {
			break
		}
		to, _ := slices.BinarySearch(times[from+1:], w.nextEvent(times[from]))
		to += from + 1
		for i, fold := range w.folds {
			if fold != nil {
				fold.Known(times[from:to], values[i].Slice(from, to))
			}
		}
		w.mark(times[from])
		from, w.reached, w.previous = to, times[to-1], times[to-1]
	}
	return err
}

// lacking tells a reading that may lack a value.
func (w *walk) lacking(batch *vector.Batch, row int) error {
	at := batch.Cols[w.time].Ints[row]
	if err := w.hole(at); err != nil {
		return err
	}
	if w.reached = at; w.Doubts == nil {
		return w.blank(batch.Slice(row, row+1))
	}
	columns, err := w.Doubts.Reading(batch, row)
	if err != nil {
		return err
	}
	values, err := w.tracksOf(columns)
	for i := 0; err == nil && i < len(w.folds); i++ {
		t := &w.tracks[i]
		switch {
		case w.folds[i] == nil || slices.ContainsFunc(t.needs, func(at int) bool { return columns[at].MustBeNull() }):
		case values[i].IsExact():
			one := vector.New(t.expr.Type())
			one.Append(values[i].Shown())
			w.folds[i].Known([]int64{at}, one)
		default:
			w.unknown(i, timefold.At(at, nullsem.Bounds{}, types.Null), values[i])
		}
	}
	return err
}

// blank tells one reading of a plain query to the tracks that have a value in it.
func (w *walk) blank(reading *vector.Batch) error {
	for i, fold := range w.folds {
		if fold == nil || slices.ContainsFunc(w.tracks[i].needs, func(at int) bool { return reading.Cols[at].IsNull(0) }) {
			continue
		}
		value, err := w.evaluate(i, reading)
		if err != nil {
			return err
		}
		fold.Known(reading.Cols[w.time].Ints, value)
	}
	return nil
}

func (w *walk) tracksOf(columns []nullsem.Value) ([]nullsem.Value, error) {
	columns[w.time] = nullsem.Exact(types.NewInt(w.spans[0].cutAt))
	return w.Doubts.Tracks(columns)
}

// mark gives the first unknown slot since the previous known reading to the spans from that to the next.
func (w *walk) mark(next int64) {
	if w.missing == nullsem.NoneMissing {
		return
	}
	for ; w.marked < len(w.spans) && w.spans[w.marked].from <= next; w.marked++ {
		if s := &w.spans[w.marked]; s.until > w.previous {
			s.firstMissing = min(s.firstMissing, max(w.missing, min(s.from, next)))
		}
	}
	w.missing = nullsem.NoneMissing
}
