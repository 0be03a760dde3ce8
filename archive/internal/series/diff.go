package series

import (
	"lacuna/internal/vector"
)

// diffRows is about the most rows that Diff gathers before emitting them.
const diffRows = 1 << 16

// SameRuns reports at a glance whether two series share their list of runs.
func SameRuns(a, b Series) bool {
	return len(a.runs) == len(b.runs) && (len(a.runs) == 0 || &a.runs[0] == &b.runs[0])
}

// Diff appends to removed and added the rows that turn a into b, in order, decoding
// only the spans that they don't share. It calls flush, unless that is nil, whenever
// the batches have grown large; flush must empty them.
func (w *Worker) Diff(a, b Series, removed, added *vector.Batch, flush func() error) error {
	if gained, known := b.gainedSince(a); known {
		b.tail.appendTo(added, w.Layout, b.tail.rows()-gained)
		return nil
	}
	left := cursor{worker: w, series: a, rows: All(Reset(&w.old, w.Layout.Types))}
	right := cursor{worker: w, series: b, rows: All(Reset(&w.merged, w.Layout.Types))}
	for {
		leftKey, hasLeft := left.peek()
		rightKey, hasRight := right.peek()
		var err error
		switch {
		case !hasLeft && !hasRight:
			return nil
		case !hasRight || (hasLeft && leftKey < rightKey):
			err = left.take(removed, rightKey, hasRight)
		case !hasLeft || rightKey < leftKey:
			err = right.take(added, leftKey, hasLeft)
		case left.atSameSpan(&right):
			left.span++
			right.span++
		default:
			if err = left.load(); err == nil {
				err = right.load()
			}
			if err == nil {
				w.diffEqualKeys(&left.rows, &right.rows, removed, added)
			}
		}
		if err == nil && flush != nil && removed.Len+added.Len >= diffRows {
			err = flush()
		}
		if err != nil {
			return err
		}
	}
}

// diffEqualKeys consumes rows for as long as both sides have the same key.
func (w *Worker) diffEqualKeys(left, right *Rows, removed, added *vector.Batch) {
	for left.Len() > 0 && right.Len() > 0 && left.Keys()[0] == right.Keys()[0] {
		if same := w.Layout.identicalPrefix(*left, *right); same > 0 {
			left.From, right.From = left.From+same, right.From+same
			continue
		}
		before, after := left.nextKey(), right.nextKey()
		matched := make([]bool, after.Len())
		next := 0 // both sides are mostly in the same order, so the search goes on from the last match
		for i := before.From; i < before.To; i++ {
			tried := 0
			for ; tried < len(matched) && (matched[next] || !w.Layout.Identical(before.Batch, i, after.Batch, after.From+next)); tried++ {
				next = (next + 1) % len(matched)
			}
			if tried < len(matched) {
				matched[next] = true
			} else {
				w.Layout.Append(removed, Rows{before.Batch, i, i + 1})
			}
		}
		for j, same := range matched {
			if !same {
				w.Layout.Append(added, Rows{after.Batch, after.From + j, after.From + j + 1})
			}
		}
	}
}

// nextKey removes and returns the rows that share the first key.
func (r *Rows) nextKey() Rows {
	keys, n := r.Keys(), 1
	for n < len(keys) && keys[n] == keys[0] {
		n++
	}
	r.From += n
	return Rows{r.Batch, r.From - n, r.From}
}

// cursor walks a series, decoding a span only when its rows are needed.
type cursor struct {
	worker *Worker
	series Series
	// rows is what is left of the span before span.
	rows Rows
	span int
}

func (c *cursor) peek() (int64, bool) {
	switch {
	case c.rows.Len() > 0:
		return c.rows.Keys()[0], true
	case c.span < c.series.Spans():
		first, _, _ := c.series.Bounds(c.span)
		return first, true
	}
	return 0, false
}

func (c *cursor) atSameSpan(other *cursor) bool {
	if c.rows.Len()+other.rows.Len() > 0 {
		return false
	}
	run, tail := c.series.identify(c.span)
	otherRun, otherTail := other.series.identify(other.span)
	if run != nil && otherRun != nil && run.page == nil && otherRun.page == nil {
		return run.Serial == otherRun.Serial
	}
	return run == otherRun && tail == otherTail
}

func (c *cursor) load() error {
	if c.rows.Len() > 0 {
		return nil
	}
	if c.series.isPage(c.span) {
		// The other side may have most of its runs.
		runs, err := appendOpened(nil, c.series.runs[c.span:][:1])
		if err != nil {
			return err
		}
		c.series.runs, c.span = append(runs, c.series.runs[c.span+1:]...), 0
	}
	err := c.worker.AppendSpan(Reset(c.rows.Batch, c.worker.Layout.Types), c.series, c.span)
	c.rows = All(c.rows.Batch)
	c.span++
	return err
}

// take moves the next span's rows to dst, or if limited those below limit.
func (c *cursor) take(dst *vector.Batch, limit int64, limited bool) error {
	if err := c.load(); err != nil {
		return err
	}
	taken := c.rows
	if limited {
		taken.To = taken.From + Below(taken.Keys(), limit)
	}
	c.worker.Layout.Append(dst, taken)
	c.rows.From = taken.To
	return nil
}

// DiffRuns calls visit for each run that only a has, and each that only b has.
func DiffRuns(a, b Series, visit func(run *Run, added bool)) {
	if SameRuns(a, b) {
		return
	}
	left, right := a.runs, b.runs
	for len(left)+len(right) > 0 {
		switch {
		case len(left) > 0 && len(right) > 0 && left[0] == right[0]:
			left, right = left[1:], right[1:]
		case len(right) == 0 || (len(left) > 0 && left[0].First <= right[0].First):
			visit(left[0], false)
			left = left[1:]
		default:
			visit(right[0], true)
			right = right[1:]
		}
	}
}
