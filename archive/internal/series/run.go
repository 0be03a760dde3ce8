package series

import (
	"sync/atomic"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/store"
)

// Run is consecutive rows, compressed. Only the place of its bytes, and its digests, ever change.
type Run struct {
	First, Last int64
	Count       int
	// Notes are its summaries and breaks. A page has none.
	Notes []byte
	// Serial stands for its rows in this process. Serials look random, so their sum stands for
	// several runs, and that is the serial of a page made of them.
	Serial uint64
	place  atomic.Pointer[Place]
	// digests holds those that readers have asked for, one a column.
	digests atomic.Pointer[[]keptDigest]
	// page is nil unless this stands for many runs.
	page *page
}

// Place is where a run's bytes are. Block is nil while they are only in memory.
type Place struct {
	Block                *store.Block
	Slot, Offset, Length int32
	source               *source
}

// source has the bytes of a run that has no place of its own in a block.
type source struct {
	// data is in memory, and so are the entries of a page.
	data    []byte
	entries []block.Entry
	// Or else the place is relative to this page, wherever that moves.
	page *Run
}

var lastSerial atomic.Uint64

// serial scatters a number. No two give the same.
func serial(n uint64) uint64 {
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31
}

// Stored returns a run that lies in a block.
func Stored(entry block.Entry, place *Place) *Run {
	return new(Run).set(entry, serial(lastSerial.Add(1)), place)
}

// InMemory returns a run whose bytes are in no block yet.
func InMemory(entry block.Entry, data []byte) *Run {
	return Stored(entry, inMemory(source{data: data}))
}

func inMemory(bytes source) *Place {
	both := &struct {
		Place
		bytes source
	}{bytes: bytes}
	both.Length, both.source = int32(len(bytes.data)), &both.bytes
	return &both.Place
}

func (r *Run) set(entry block.Entry, serial uint64, place *Place) *Run {
	r.First, r.Last, r.Count, r.Notes, r.Serial = entry.First, entry.Last, entry.Count, entry.Notes, serial
	r.place.Store(place)
	return r
}

// Entry describes the run for a block's directory.
func (r *Run) Entry(series uint32) block.Entry {
	return block.Entry{Series: series, First: r.First, Last: r.Last, Count: r.Count, Length: r.Length(), Notes: r.Notes}
}

// Length returns the number of its bytes.
func (r *Run) Length() int { return int(r.place.Load().Length) }

// Size returns what it takes in a block, with its notes.
func (r *Run) Size() int {
	if r.page != nil {
		return r.Length() + r.page.noteBytes
	}
	return r.Length() + len(r.Notes)
}

// Place returns where the run's bytes are now.
func (r *Run) Place() Place {
	p := r.place.Load()
	if p.source == nil || p.source.page == nil {
		return *p
	}
	outer := p.source.page.Place()
	return Place{Block: outer.Block, Slot: outer.Slot + p.Slot, Offset: outer.Offset + p.Offset, Length: p.Length, source: outer.source}
}

// Move points the run at another copy of its bytes.
func (r *Run) Move(place *Place) { r.place.Store(place) }

// Data returns the run's bytes.
func (r *Run) Data() ([]byte, error) {
	for {
		p := r.Place()
		if p.Block == nil {
			return p.source.data[p.Offset:][:p.Length], nil
		}
		data, err := p.Block.Data()
		if err == nil {
			return data[p.Offset : p.Offset+p.Length], nil
		}
		// If the run has just moved, its old block may be gone.
		if r.Place() == p {
			return nil, err
		}
	}
}

func (r *Run) notes() (summaries, breaks []byte) {
	in := block.Input{Data: r.Notes}
	summaries = in.Bytes()
	return summaries, in.Data
}

// Breaks returns what block.AppendStretches reads.
func (r *Run) Breaks() []byte {
	_, breaks := r.notes()
	return breaks
}
