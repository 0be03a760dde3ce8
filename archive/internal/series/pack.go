package series

import (
	"slices"

	"lacuna/archive/internal/block"
)

const (
	// recent is how much of a series' end stays out of pages: a day, and some to spare.
	recent = 26 * hour
	// A page is complete at about so many bytes, however few its runs.
	pageBytes = 128 << 10
)

// pageRuns are the sizes of pages. Runs first make small ones, so that few are left waiting, and those make large ones.
var pageRuns = [...]int{16, 128}

// Pack returns the same rows with old runs joined into pages, which are in no block yet. It adds their size to Grown.
func (w *Worker) Pack(s Series, now int64) Series {
	for _, size := range pageRuns {
		var packed []*Run
		done := 0
		for start, end := s.nextPage(0, size, now); start < end; start, end = s.nextPage(end, size, now) {
			// A damaged run is for its readers to report. It must not stop a seal.
			if joined, err := join(s.runs[start:end]); err == nil {
				packed, done = append(append(packed, s.runs[done:start]...), joined), end
				w.Grown += int64(joined.Size())
			}
		}
		if packed != nil {
			s.runs = slices.Concat(packed, s.runs[done:])
		}
	}
	return s
}

// CanPack reports whether Pack has anything to do.
func (s Series) CanPack(now int64) bool {
	return slices.ContainsFunc(pageRuns[:], func(size int) bool {
		start, end := s.nextPage(0, size, now)
		return start < end
	})
}

// nextPage returns the first spans from start on that would make a page of some size, or none. Each must be
// far smaller than that, or else a page would be copied again whenever one of its runs changed.
func (s Series) nextPage(start, size int, now int64) (int, int) {
	if len(s.runs) < 4 {
		return 0, 0
	}
	old := min(s.runs[len(s.runs)-1].Last, now) - recent
	var runs, bytes int
	for i := start; s.runs[i].Last < old; i++ {
		run := s.runs[i]
		if run.Slots() > size/4 || run.Size() > pageBytes/2 {
			start, runs, bytes = i+1, 0, 0
		} else if runs, bytes = runs+run.Slots(), bytes+run.Size(); runs >= size || bytes >= pageBytes {
			return start, i + 1
		}
	}
	return 0, 0
}

func join(spans []*Run) (_ *Run, err error) {
	joined := &Run{First: spans[0].First, Last: spans[len(spans)-1].Last}
	var runs, length, size int
	for _, span := range spans {
		joined.Count, joined.Serial = joined.Count+span.Count, joined.Serial+span.Serial
		runs, length, size = runs+span.Slots(), length+span.Length(), size+span.Size()
	}
	entries, data := make([]block.Entry, 0, runs), make([]byte, 0, length)
	for _, span := range spans {
		if entries, data, err = span.AppendTo(entries, data, 0); err != nil {
			return nil, err
		}
	}
	joined.page = newPage(runs, size-length)
	joined.place.Store(inMemory(source{data: data, entries: entries}))
	return joined, nil
}

// Carry returns the rows of later, which is a change to base. It keeps what it can of
// rearranged, which has the rows of base in other spans.
func (w *Worker) Carry(base, rearranged, later Series) Series {
	if gained, ok := later.gainedSince(base); ok && gained == 0 {
		return rearranged
	} else if ok {
		later.tail.appendTo(Reset(&w.carried, w.Layout.Types), w.Layout, later.tail.rows()-gained)
		return w.Append(rearranged, All(&w.carried))
	}
	shared := 0
	for shared < min(len(base.runs), len(later.runs)) && base.runs[shared] == later.runs[shared] {
		shared++
	}
	// Up to any key at which both end a run, they have the same rows.
	for kept := len(rearranged.runs); kept > 0 && shared > 0; {
		switch ours, theirs := rearranged.runs[kept-1].Last, later.runs[shared-1].Last; {
		case ours > theirs:
			kept--
		case ours < theirs:
			shared--
		case shared == len(later.runs):
			later.runs = rearranged.runs[:kept]
			return later
		default:
			later.runs = slices.Concat(rearranged.runs[:kept], later.runs[shared:])
			return later
		}
	}
	return later
}
