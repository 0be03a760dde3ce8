package series

import (
	"errors"
	"math"
	"slices"

	"lacuna/archive/internal/block"
)

const (
	// minRunRows is the fewest rows that are worth a run's notes. A run with more ends
	// with its hour, so that hourly roll-ups can be answered from summaries.
	minRunRows  = 200
	maxRunBytes = 512 << 10
	hour        = 3600_000_000
	// runBytes is the memory that a run takes beyond its rows.
	runBytes = 128
)

// ErrAbsent is the error of removing a row that the series does not hold.
var ErrAbsent = errors.New("a row to be removed is not stored")

// Apply returns s without the removed rows and with the added ones. Each list is in
// order and has the layout's columns. It keeps neither batch.
func (w *Worker) Apply(s Series, removed, added Rows) (Series, error) {
	if removed.Len() > 0 || (added.Len() > 0 && !s.EndsBefore(added.Keys()[0])) {
		if s.count == 0 {
			return s, ErrAbsent
		}
		var late Rows
		var err error
		_, last, _ := s.Bounds(s.Spans() - 1)
		late, added = added.Split(last)
		if s, err = w.rewrite(s, removed, late); err != nil {
			return s, err
		}
	}
	if added.Len() == 0 {
		return s, nil
	}
	return w.Append(s, added), nil
}

// Fold returns the same rows with none in a tail.
func (w *Worker) Fold(s Series) Series {
	if !s.tail.exists() {
		return s
	}
	return w.fold(s, Rows{})
}

// fold compresses the tail and rows that follow it, with the last run if that has room.
func (w *Worker) fold(s Series, added Rows) Series {
	kept := len(s.runs)
	var next int64
	if s.tail.exists() {
		next = s.tail.first()
	} else {
		next = added.Keys()[0]
	}
	merged := Reset(&w.merged, w.Layout.Types)
	if kept > 0 && w.Layout.HasRoom(s.runs[kept-1], next) {
		if w.AppendSpan(merged, s, kept-1) == nil {
			kept--
		} else {
			// A damaged run is for its readers to report. It must not stop new rows.
			Reset(merged, w.Layout.Types)
		}
	}
	s.tail.appendTo(merged, w.Layout, 0)
	rows := added
	if merged.Len > 0 {
		w.Layout.Append(merged, added)
		rows = All(merged)
	}
	return Series{runs: w.appendRuns(slices.Clip(s.runs[:kept]), rows, true), count: s.count + int64(added.Len())}
}

// HasRoom reports whether a series' last run would take in a row with the next key.
func (l *Layout) HasRoom(run *Run, next int64) bool {
	switch {
	case run.Count >= l.MaxRows || run.Length() > maxRunBytes/8 || run.page != nil:
		return false
	case l.Timed && run.Count >= minRunRows:
		return next <= endOfHour(run.Last)
	}
	return true
}

func endOfHour(t int64) int64 {
	into := t % hour
	if into < 0 {
		into += hour
	}
	return t - into + hour - 1
}

// rewrite encodes again each span that the changes touch.
func (w *Worker) rewrite(s Series, removed, added Rows) (Series, error) {
	next := Series{runs: make([]*Run, 0, len(s.runs)+1), tail: s.tail, count: s.count - int64(removed.Len()) + int64(added.Len())}
	done, last := 0, s.Spans()-1
	for removed.Len()+added.Len() > 0 {
		key := int64(math.MaxInt64)
		for _, rows := range [...]Rows{removed, added} {
			if rows.Len() > 0 {
				key = min(key, rows.Keys()[0])
			}
		}
		span := min(s.Search(key), last)
		if span > done && key <= w.reach(s, span-1) {
			span--
		}
		if s.isPage(span) {
			var err error
			if s, err = s.split(span, key); err != nil {
				return s, err
			}
			last = s.Spans() - 1
			continue
		}
		// A tail takes the last run with it, if that has room.
		through := span
		if s.tail.exists() && span >= last-1 && last-1 >= done && w.Layout.HasRoom(s.runs[last-1], s.tail.first()) {
			span, through = last-1, last
		}
		old := Reset(&w.old, w.Layout.Types)
		for i := span; i <= through; i++ {
			if err := w.AppendSpan(old, s, i); err != nil {
				return s, err
			}
		}
		var gone, come Rows
		gone, removed = removed.Split(w.reach(s, through))
		come, added = added.Split(w.reach(s, through))
		merged, err := w.merge(All(old), gone, come)
		if err != nil {
			return s, err
		}
		next.runs = w.appendRuns(append(next.runs, s.runs[done:span]...), merged, through == last)
		if done = through + 1; through == last {
			next.tail = tail{}
		}
	}
	next.runs = append(next.runs, s.runs[min(done, len(s.runs)):]...)
	return next, nil
}

// reach returns the greatest key that belongs in a span.
func (w *Worker) reach(s Series, span int) int64 {
	if span == s.Spans()-1 {
		return math.MaxInt64
	}
	last := s.runs[span].Last
	if !w.Layout.Timed {
		return last
	}
	following, _, _ := s.Bounds(span + 1)
	return min(endOfHour(last), following-1)
}

// merge returns old without removed and with added.
func (w *Worker) merge(old, removed, added Rows) (Rows, error) {
	keys := old.Keys()
	var skipped []int
	for i, key := range removed.Keys() {
		at := Below(keys, key)
		for at < len(keys) && keys[at] == key && (!w.Layout.Identical(old.Batch, at, removed.Batch, removed.From+i) || skippedAlready(skipped, at, keys)) {
			at++
		}
		if at == len(keys) || keys[at] != key {
			return Rows{}, ErrAbsent
		}
		skipped = append(skipped, at)
	}
	slices.Sort(skipped)
	merged := Reset(&w.merged, w.Layout.Types)
	copyOld := func(until int) {
		for ; len(skipped) > 0 && skipped[0] < until; skipped = skipped[1:] {
			w.Layout.Append(merged, Rows{old.Batch, old.From, skipped[0]})
			old.From = skipped[0] + 1
		}
		w.Layout.Append(merged, Rows{old.Batch, old.From, until})
		old.From = until
	}
	for added.Len() > 0 {
		at := old.From + Below(old.Keys(), added.Keys()[0])
		for at < old.To && !w.before(added, added.From, old, at) {
			at++
		}
		copyOld(at)
		end := added.From + 1
		for end < added.To && (at == old.To || w.before(added, end, old, at)) {
			end++
		}
		w.Layout.Append(merged, Rows{added.Batch, added.From, end})
		added.From = end
	}
	copyOld(old.To)
	return All(merged), nil
}

// skippedAlready looks among the latest skipped rows, those with the same key.
func skippedAlready(skipped []int, row int, keys []int64) bool {
	for i := len(skipped) - 1; i >= 0 && keys[skipped[i]] == keys[row]; i-- {
		if skipped[i] == row {
			return true
		}
	}
	return false
}

func (w *Worker) before(a Rows, i int, b Rows, j int) bool {
	left, right := a.Batch.Cols[0].Ints[i], b.Batch.Cols[0].Ints[j]
	if left == right && w.Layout.Numbered {
		return a.Batch.Cols[1].Ints[i] < b.Batch.Cols[1].Ints[j]
	}
	return left < right
}

// appendRuns cuts rows into runs. Only at the end of a series may the last be a stub,
// since only there will it grow.
func (w *Worker) appendRuns(runs []*Run, rows Rows, atEnd bool) []*Run {
	for rows.Len() > 0 {
		keys := rows.Keys()
		n := min(len(keys), w.Layout.MaxRows)
		if w.Layout.Timed && n > minRunRows {
			n = UpTo(keys[:n], endOfHour(keys[minRunRows-1]))
		}
		if !atEnd && len(keys)-n < min(minRunRows, w.Layout.MaxRows/2) {
			n = len(keys)
		}
		for n > 1 && Size(Rows{rows.Batch, rows.From, rows.From + n}) > maxRunBytes {
			n /= 2
		}
		for n < len(keys) && keys[n] == keys[n-1] {
			n++
		}
		runs = append(runs, w.encode(Rows{rows.Batch, rows.From, rows.From + n}))
		rows.From += n
	}
	return runs
}

func (w *Worker) encode(rows Rows) *Run {
	keys := rows.Keys()
	w.data = w.encoder.AppendRows(w.data[:0], rows.Batch, rows.From, rows.To)
	run := InMemory(block.Entry{First: keys[0], Last: keys[len(keys)-1], Count: len(keys), Notes: slices.Clone(w.Notes(rows))}, slices.Clone(w.data))
	w.Grown += int64(runBytes + len(w.data) + len(run.Notes))
	return run
}

// Notes returns the summaries and breaks of some rows, valid until the next call.
func (w *Worker) Notes(rows Rows) []byte {
	summaries := w.encoder.AppendSummaries(w.notes[:0], rows.Batch, rows.From, rows.To)
	w.notes = block.AppendBytes(summaries, summaries)
	if w.Layout.Timed {
		var numbers []int64
		if w.Layout.Numbered {
			numbers = rows.Batch.Cols[1].Ints[rows.From:rows.To]
		}
		w.notes = w.encoder.AppendBreaks(w.notes, rows.Keys(), numbers)
	}
	return w.notes[len(summaries):]
}

// DropThrough returns s without the rows whose keys are at most key. It decodes one run at most.
func (w *Worker) DropThrough(s Series, key int64) (Series, error) {
	_, spans := s.Overlapping(math.MinInt64, key)
	if spans == 0 {
		return s, nil
	}
	old := Reset(&w.old, w.Layout.Types)
	if _, last, _ := s.Bounds(spans - 1); last > key && s.isPage(spans-1) {
		split, err := s.split(spans-1, key+1)
		if err != nil {
			return s, err
		}
		return w.DropThrough(split, key)
	} else if last > key {
		if err := w.AppendSpan(old, s, spans-1); err != nil {
			return s, err
		}
	}
	_, rest := All(old).Split(key)
	next := Series{runs: w.appendRuns(nil, rest, false), count: s.count + int64(rest.Len())}
	for span := range spans {
		_, _, count := s.Bounds(span)
		next.count -= int64(count)
	}
	if spans <= len(s.runs) {
		next.runs, next.tail = append(next.runs, s.runs[spans:]...), s.tail
	}
	return next, nil
}
