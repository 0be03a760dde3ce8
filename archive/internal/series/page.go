package series

import (
	"errors"
	"slices"
	"sort"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/store"
	"lacuna/internal/vector"
)

// A page is old runs of one series that lie side by side in one block. Memory has just its bounds:
// the runs and their notes are read from the block's directory when they are wanted, through the cache.
//
// A page is one span, and can be read like a run whose notes say nothing. So a reader that knows
// nothing of pages is right, and one that first calls Unpaged is also quick.
type page struct {
	runs, noteBytes int
	// origin is the number behind the serial of its first run. The others follow.
	origin uint64
	opened store.Cached[[]Run]
}

// openedRunBytes is the memory of a page's run and its place.
const openedRunBytes = 112

// StoredPage returns a page that lies in a block.
func StoredPage(b *store.Block, p block.Page) *Run {
	run := Stored(p.Entry, &Place{Block: b, Slot: int32(p.Slot), Offset: int32(p.Offset), Length: int32(p.Length)})
	run.page = newPage(p.Runs, p.NoteBytes)
	return run
}

func newPage(runs, noteBytes int) *page {
	return &page{runs: runs, noteBytes: noteBytes, origin: lastSerial.Add(uint64(runs)) - uint64(runs) + 1}
}

// IsPage reports whether r stands for several runs.
func (r *Run) IsPage() bool { return r.page != nil }

// Slots returns the number of runs that r stands for.
func (r *Run) Slots() int {
	if r.page == nil {
		return 1
	}
	return r.page.runs
}

// Page describes a page at a place, for the manifest.
func (r *Run) Page(series uint32, at Place) block.Page {
	return block.Page{Entry: r.Entry(series), Slot: int(at.Slot), Offset: int(at.Offset), Runs: r.page.runs, NoteBytes: r.page.noteBytes}
}

// AppendTo adds the entries and the bytes of a run, or of a page's runs, to those of a block.
func (r *Run) AppendTo(entries []block.Entry, data []byte, series uint32) ([]block.Entry, []byte, error) {
	more, err := r.Data()
	if err != nil {
		return entries, data, err
	}
	if r.page == nil {
		return append(entries, r.Entry(series)), append(data, more...), nil
	}
	runs, err := r.open()
	for i := range runs {
		entries = append(entries, runs[i].Entry(series))
	}
	return entries, append(data, more...), err
}

// open returns a page's runs. All readers share them, so they must not become part of a series that is stored.
// They follow r itself, and not a page that it was cut from, whose block a hold on r keeps only until r moves.
func (r *Run) open() ([]Run, error) {
	for {
		p := r.Place()
		if p.Block == nil {
			return r.runsOf(p.source.entries[p.Slot:][:r.page.runs]), nil
		}
		runs, err := r.page.opened.Get(p.Block, func() ([]Run, int, error) {
			runs, err := r.read(p)
			return runs, r.page.noteBytes + openedRunBytes*len(runs), err
		})
		// If the page has just moved, its old block may be gone.
		if err == nil || r.Place() == p {
			return runs, err
		}
	}
}

func (r *Run) read(at Place) ([]Run, error) {
	entries, err := at.Block.Entries()
	if err != nil {
		return nil, err
	}
	entries = entries[at.Slot:][:r.page.runs]
	var length, count int
	for _, entry := range entries {
		length, count = length+entry.Length, count+entry.Count
	}
	if entries[0].First != r.First || entries[len(entries)-1].Last != r.Last || count != r.Count || length != int(at.Length) {
		return nil, at.Block.Damaged(errors.New("its directory does not agree with the manifest"))
	}
	return r.runsOf(entries), nil
}

func (r *Run) runsOf(entries []block.Entry) []Run {
	runs, places := make([]Run, len(entries)), make([]Place, len(entries))
	within, notes, offset := &source{page: r}, make([]byte, 0, r.page.noteBytes), 0
	for i, entry := range entries {
		// A copy, or they would keep the whole directory in memory.
		notes = append(notes, entry.Notes...)
		entry.Notes = notes[len(notes)-len(entry.Notes):]
		places[i] = Place{Slot: int32(i), Offset: int32(offset), Length: int32(entry.Length), source: within}
		runs[i].set(entry, serial(r.page.origin+uint64(i)), &places[i])
		offset += entry.Length
	}
	return runs
}

func (s *Series) isPage(span int) bool { return span < len(s.runs) && s.runs[span].page != nil }

// HasPages reports whether any of spans [start, end) is a page.
func (s *Series) HasPages(start, end int) bool {
	for _, run := range s.runs[min(start, len(s.runs)):min(end, len(s.runs))] {
		if run.page != nil {
			return true
		}
	}
	return false
}

// Unpaged returns the same rows, with runs in place of the pages that reach into [from, to] or
// lie next to those spans. It is for reading only.
func (s *Series) Unpaged(from, to int64) (*Series, error) {
	if len(s.runs) == 0 || len(s.runs) == 1 && s.runs[0].page == nil {
		return s, nil
	}
	start, end := s.Overlapping(from, to)
	start, end = max(start-1, 0), min(end+1, len(s.runs))
	if !s.HasPages(start, end) {
		return s, nil
	}
	runs, err := appendOpened(slices.Clip(s.runs[:start]), s.runs[start:end])
	opened := *s
	opened.runs = append(runs, s.runs[end:]...)
	return &opened, err
}

// Section returns just spans [start, end), with runs in place of pages. It is for reading only.
func (s Series) Section(start, end int) (section Series, err error) {
	for span := start; span < end; span++ {
		_, _, count := s.Bounds(span)
		section.count += int64(count)
	}
	if end > len(s.runs) {
		section.tail = s.tail
	}
	section.runs, err = appendOpened(nil, s.runs[start:min(end, len(s.runs))])
	return section, err
}

func appendOpened(dst, spans []*Run) ([]*Run, error) {
	for _, span := range spans {
		if span.page == nil {
			dst = append(dst, span)
			continue
		}
		runs, err := span.open()
		if err != nil {
			return dst, err
		}
		dst = slices.Grow(dst, len(runs))
		for i := range runs {
			dst = append(dst, &runs[i])
		}
	}
	return dst, nil
}

func (w *Worker) appendRun(dst *vector.Vector, run *Run, column int) error {
	if run.page != nil {
		runs, err := run.open()
		for i := 0; i < len(runs) && err == nil; i++ {
			err = w.appendRun(dst, &runs[i], column)
		}
		return err
	}
	data, err := run.Data()
	if err != nil {
		return err
	}
	if err = w.decoder.AppendColumn(dst, data, column, run.Count); err != nil && run.Place().Block != nil {
		return run.Place().Block.Damaged(err)
	}
	return err
}

// split takes out of a page the first run that reaches key, or its last, so that this can be changed.
// The runs on either side stay where they lie, as smaller pages.
func (s Series) split(span int, key int64) (Series, error) {
	whole := s.runs[span]
	runs, err := whole.open()
	if err != nil {
		return s, err
	}
	at := sort.Search(len(runs)-1, func(i int) bool { return runs[i].Last >= key })
	parts := slices.Clip(s.runs[:span])
	place := Place{source: &source{page: whole}}
	for _, some := range [...][]Run{runs[:at], runs[at : at+1], runs[at+1:]} {
		if len(some) == 0 {
			continue
		}
		part := &Run{First: some[0].First, Last: some[len(some)-1].Last, Notes: some[0].Notes}
		noteBytes := 0
		for i := range some {
			part.Count, part.Serial = part.Count+some[i].Count, part.Serial+some[i].Serial
			place.Length, noteBytes = place.Length+int32(some[i].Length()), noteBytes+len(some[i].Notes)
		}
		if len(some) > 1 {
			part.Notes, part.page = nil, &page{runs: len(some), noteBytes: noteBytes, origin: whole.page.origin + uint64(place.Slot)}
		}
		part.place.Store(new(place))
		parts = append(parts, part)
		place.Slot, place.Offset, place.Length = place.Slot+int32(len(some)), place.Offset+place.Length, 0
	}
	s.runs = append(parts, s.runs[span+1:]...)
	return s, nil
}
