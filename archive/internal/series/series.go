// Package series is the one structure that holds data: an immutable list of rows,
// ordered by their first column, an integer. A channel is a series by time, a table
// a series by row id, and a unique index a series by hash.
//
// A series is compressed runs and then a short tail of rows as they were written.
// Old runs are joined into pages. All these are its spans. Invariants:
//   - spans are in order and don't overlap, so readers never merge;
//   - rows with the same first column lie in one span;
//   - a change makes a new series, which shares every run that it leaves alone.
package series

import (
	"math"
	"sort"

	"lacuna/archive/internal/block"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Layout describes the rows of a series. Columns are only ever appended to it.
type Layout struct {
	Types []types.Type
	// Dropped columns read as NULL.
	Dropped []bool
	// Timed is whether the first column is a time, and Numbered whether the second
	// is a sequence number, which then orders rows of the same time.
	Timed, Numbered bool
	// MaxRows is about the most that a run holds.
	MaxRows int
}

// Series is immutable. The zero Series is empty. Readers pass it by pointer, since copies would cost more than a short read.
type Series struct {
	runs  []*Run
	tail  tail
	count int64
	// lineage, unless it is 0, is shared by versions of which each came from the one before by an append.
	lineage uint64
}

// Rows is rows [From, To) of a batch. The zero Rows is empty.
type Rows struct {
	Batch    *vector.Batch
	From, To int
}

// All returns the rows of a whole batch.
func All(batch *vector.Batch) Rows { return Rows{batch, 0, batch.Len} }

// Len returns the number of rows.
func (r Rows) Len() int { return r.To - r.From }

// Keys returns the first column.
func (r Rows) Keys() []int64 {
	if r.From == r.To {
		return nil
	}
	return r.Batch.Cols[0].Ints[r.From:r.To]
}

// Split returns the rows whose keys are at most key, and the rest.
func (r Rows) Split(key int64) (Rows, Rows) {
	at := r.From + UpTo(r.Keys(), key)
	return Rows{r.Batch, r.From, at}, Rows{r.Batch, at, r.To}
}

// Below returns how many of the ordered keys are less than key.
func Below(keys []int64, key int64) int {
	return sort.Search(len(keys), func(i int) bool { return keys[i] >= key })
}

// UpTo returns how many of the ordered keys are at most key.
func UpTo(keys []int64, key int64) int {
	return sort.Search(len(keys), func(i int) bool { return keys[i] > key })
}

// Of returns the series of some runs, and whether they are in order and apart.
func Of(runs []*Run) (Series, bool) {
	s := Series{runs: runs}
	for i, run := range runs {
		if i > 0 && runs[i-1].Last >= run.First {
			return Series{}, false
		}
		s.count += int64(run.Count)
	}
	return s, true
}

// Count returns the number of rows.
func (s *Series) Count() int64 { return s.count }

// Runs returns every span but the tail. Some may be pages.
func (s *Series) Runs() []*Run { return s.runs }

// HasTail reports whether some rows are not in runs yet.
func (s *Series) HasTail() bool { return s.tail.exists() }

// Spans returns the number of spans.
func (s *Series) Spans() int {
	if s.tail.exists() {
		return len(s.runs) + 1
	}
	return len(s.runs)
}

// Bounds returns the first and last key of a span, and its number of rows.
func (s *Series) Bounds(span int) (first, last int64, count int) {
	if span < len(s.runs) {
		run := s.runs[span]
		return run.First, run.Last, run.Count
	}
	return s.tail.first(), s.tail.last(), s.tail.rows()
}

// EndsBefore reports whether every key is less than key.
func (s *Series) EndsBefore(key int64) bool {
	if s.tail.exists() {
		return s.tail.last() < key
	}
	return len(s.runs) == 0 || s.runs[len(s.runs)-1].Last < key
}

// Search returns the first span that reaches key, or Spans.
func (s *Series) Search(key int64) int {
	if s.EndsBefore(key) {
		return s.Spans()
	}
	if len(s.runs) == 0 || s.runs[0].Last >= key {
		return 0
	}
	return sort.Search(len(s.runs), func(i int) bool { return s.runs[i].Last >= key })
}

// Overlapping returns the range of spans that reach into [from, to].
func (s *Series) Overlapping(from, to int64) (int, int) {
	start, end := s.Search(from), s.Search(to)
	if end < s.Spans() {
		if first, _, _ := s.Bounds(end); first <= to {
			end++
		}
	}
	if from > to {
		return start, start
	}
	return start, end
}

// Summarize describes a column, not the first, of a span without decoding it. If the
// summary is not complete, it has at most Count and Nulls.
func (s *Series) Summarize(summary *block.Summary, layout *Layout, span, column int) (complete bool) {
	switch {
	case span == len(s.runs):
		*summary = s.tail.summary(layout, column)
		return true
	case s.isPage(span):
		*summary = block.Summary{}
		return false
	}
	summaries, _ := s.runs[span].notes()
	return summary.Read(summaries, column, layout.Types[column].Rep(), s.runs[span].Count)
}

// AllKnown reports whether a column of a span is seen, without decoding it, to have no NULL and no NaN.
func (s *Series) AllKnown(layout *Layout, span, column int) bool {
	if span == len(s.runs) {
		summary := s.tail.summary(layout, column)
		return summary.Nulls == 0 && !math.IsNaN(summary.Sum)
	}
	summaries, _ := s.runs[span].notes()
	return block.AllKnown(summaries, column, layout.Types[column].Rep())
}

// MergeRuns adds to a total with no NaN the summaries of a column, from span start on. It returns the first span that it
// left: one that is no run, ends after last, or whose summary is incomplete or may hold a NaN.
func (s *Series) MergeRuns(total *block.Summary, layout *Layout, start, column int, last int64) int {
	for rep := layout.Types[column].Rep(); start < len(s.runs); start++ {
		run := s.runs[start]
		if run.page != nil || run.Last > last {
			break
		}
		if summaries, _ := run.notes(); !total.MergeStored(summaries, column, rep, run.Count) {
			break
		}
	}
	return start
}

// AppendRange is Vector.AppendRange, quicker for a few numbers.
func AppendRange(dst, src *vector.Vector, from, to int) {
	switch {
	case len(dst.Nulls)+len(src.Nulls) > 0:
		dst.AppendRange(src, from, to)
	case len(src.Ints) > 0:
		dst.Ints = append(dst.Ints, src.Ints[from:to]...)
	case len(src.Floats) > 0:
		dst.Floats = append(dst.Floats, src.Floats[from:to]...)
	default:
		dst.AppendRange(src, from, to)
	}
}
