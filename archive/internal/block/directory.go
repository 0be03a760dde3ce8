package block

import (
	"encoding/binary"
	"math"
)

// Entry describes one run of a block. The runs' data lies side by side, in the order
// of the entries.
type Entry struct {
	// Series is the channel, or the table's rows or index, that the run belongs to.
	Series      uint32
	First, Last int64
	Count       int
	Length      int
	// Notes are the run's summaries and breaks.
	Notes []byte
}

// AppendDirectory encodes a block's entries.
func AppendDirectory(dst []byte, entries []Entry) []byte {
	dst = AppendCount(dst, len(entries))
	var previous Entry
	for _, entry := range entries {
		dst = binary.AppendVarint(dst, int64(entry.Series)-int64(previous.Series))
		dst = binary.AppendVarint(dst, entry.First-previous.First)
		dst = binary.AppendUvarint(dst, uint64(entry.Last-entry.First))
		dst = AppendBytes(AppendCount(AppendCount(dst, entry.Count), entry.Length), entry.Notes)
		previous = entry
	}
	return dst
}

// ReadDirectory decodes a block's entries, whose notes share the memory of data.
func ReadDirectory(data []byte) ([]Entry, error) {
	in := Input{Data: data}
	entries := make([]Entry, in.Count(len(data)))
	var entry Entry
	for i := range entries {
		entry.Series += uint32(in.Int())
		entry.First += in.Int()
		entry.Last = entry.First + int64(in.Uint())
		entry.Count, entry.Length, entry.Notes = in.Count(math.MaxInt32), in.Count(math.MaxInt32), in.Bytes()
		if entry.Count == 0 || entry.Last < entry.First {
			in.Fail()
		}
		entries[i] = entry
	}
	return entries, in.Err()
}

// Page describes runs of one series that lie side by side in a block. Its entry covers them all, and has no notes.
type Page struct {
	Entry
	// Slot and Offset are those of its first run.
	Slot, Offset    int
	Runs, NoteBytes int
}

// AppendPages encodes a block's pages.
func AppendPages(dst []byte, pages []Page) []byte {
	entries := make([]Entry, len(pages))
	for i, p := range pages {
		entries[i] = p.Entry
		entries[i].Notes = AppendCount(AppendCount(AppendCount(AppendCount(nil, p.Slot), p.Offset), p.Runs), p.NoteBytes)
	}
	return AppendDirectory(dst, entries)
}

// ReadPages decodes the pages of a block that has so many runs and bytes.
func ReadPages(in *Input, runs, size int) ([]Page, error) {
	entries, err := ReadDirectory(in.Data)
	pages := make([]Page, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		p, place := &pages[i], Input{Data: entries[i].Notes}
		p.Entry, p.Slot, p.Offset = entries[i], place.Count(runs), place.Count(size-entries[i].Length)
		if p.Notes, p.Runs, p.NoteBytes = nil, place.Count(runs-p.Slot), place.Count(math.MaxInt32); p.Runs == 0 {
			place.Fail()
		}
		err = place.Err()
	}
	return pages, err
}
