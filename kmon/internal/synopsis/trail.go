package synopsis

import (
	"cmp"
	"slices"

	"lacuna/internal/catalog"
)

// A Trail remembers, for one join key, where in the archive the evicted tuples are.
//
// Invariant: if a tuple was added and has not expired, then looking for its hash and its
// input gives a span that holds its time. The converse fails a few times in a million.
//
// A Bloom filter for each stretch of time would have to be probed once for each stretch,
// and its false hits add up over them. Here one 32-bit entry says which stretch it is:
//
//	| fingerprint: 23 | stretch: 5 | inputs: 4 |
//
// Entries can't be moved to a larger table or removed, so they fill generations: tables
// of fixed size that are dropped whole once all their tuples have expired. The inputs that
// share the key share its entry. Along a probe, fingerprints descend, so a search for an
// absent key ends at the first smaller one.
type Trail struct {
	generations []*generation
	// steady is set once a generation has expired, and so the window's size is known.
	steady bool
}

const (
	inputBits        = 4
	stretchBits      = 5
	stretches        = 1 << stretchBits
	fingerprintShift = inputBits + stretchBits

	minGeneration = 8 * stretches
	// generationsPerWindow trades probes against the expired entries that are still held.
	generationsPerWindow = 5
	loadPercent          = 85
)

// Span is a range of time, with both ends.
type Span struct{ From, To int64 }

type generation struct {
	entries []uint32
	// used counts entries; each stretch gets perStretch of them, in turn.
	used, perStretch int
	spans            [stretches]Span
	expires          [stretches]int64
}

func newGeneration(size int) *generation {
	g := &generation{perStretch: size / stretches, entries: make([]uint32, size*100/loadPercent)}
	for i := range stretches {
		g.spans[i], g.expires[i] = Span{catalog.Forever, catalog.Always}, catalog.Always
	}
	return g
}

// find returns the place of a hash's entry, or where it belongs, and its fingerprint, which is never 0.
func (g *generation) find(hash uint64) (place int, fingerprint uint32) {
	fingerprint = max(uint32(hash)>>fingerprintShift, 1)
	place = int((hash >> 32) * uint64(len(g.entries)) >> 32)
	for g.entries[place]>>fingerprintShift > fingerprint {
		if place++; place == len(g.entries) {
			place = 0
		}
	}
	return place, fingerprint
}

func stretchOf(entry uint32) uint32 { return entry >> inputBits % stretches }

// Add records an evicted tuple, which is in the window until the newest time reaches expires.
func (t *Trail) Add(hash uint64, input int, time, expires int64) {
	g := t.current()
	place, fingerprint := g.find(hash)
	if g.entries[place]>>fingerprintShift != fingerprint {
		g.insert(place, fingerprint<<fingerprintShift|uint32(g.used/g.perStretch)<<inputBits)
	}
	g.entries[place] |= 1 << (input % inputBits)
	stretch := stretchOf(g.entries[place])
	span := &g.spans[stretch]
	span.From, span.To, g.expires[stretch] = min(span.From, time), max(span.To, time), max(g.expires[stretch], expires)
}

// insert carries smaller entries on along their probes. One that meets its own fingerprint
// would hide behind it, so the two are merged.
func (g *generation) insert(place int, entry uint32) {
	for g.used++; entry != 0; {
		switch resident := &g.entries[place]; {
		case *resident>>fingerprintShift == entry>>fingerprintShift:
			into, from := stretchOf(*resident), stretchOf(entry)
			g.spans[into] = Span{min(g.spans[into].From, g.spans[from].From), max(g.spans[into].To, g.spans[from].To)}
			g.expires[into] = max(g.expires[into], g.expires[from])
			*resident |= entry % (1 << inputBits)
			return
		case *resident < entry:
			*resident, entry = entry, *resident
		}
		if place++; place == len(g.entries) {
			place = 0
		}
	}
}

func (t *Trail) current() *generation {
	if n := len(t.generations); n > 0 && t.generations[n-1].used < stretches*t.generations[n-1].perStretch {
		return t.generations[n-1]
	}
	size := 0
	for _, g := range t.generations {
		size += g.used
	}
	if size /= 2; t.steady {
		size = 2 * size / generationsPerWindow
	}
	g := newGeneration(max(size, minGeneration))
	t.generations = append(t.generations, g)
	return g
}

// Expire forgets what has left the window by a time.
func (t *Trail) Expire(now int64) {
	t.generations = slices.DeleteFunc(t.generations, func(g *generation) bool {
		expired := slices.Max(g.expires[:]) <= now
		t.steady = t.steady || expired
		return expired
	})
}

// Empty reports whether the trail holds nothing.
func (t *Trail) Empty() bool { return len(t.generations) == 0 }

// Find returns those of the hashes that an input's evicted tuples may have, and the spans,
// disjoint and in order, that hold all such tuples from a time on.
func (t *Trail) Find(hashes []uint64, input int, from int64) (hits map[uint64]bool, spans []Span) {
	bit := uint32(1) << (input % inputBits)
	for _, g := range t.generations {
		var found uint32
		for _, hash := range hashes {
			place, fingerprint := g.find(hash)
			entry := g.entries[place]
			if entry>>fingerprintShift != fingerprint || entry&bit == 0 || g.spans[stretchOf(entry)].To < from {
				continue
			}
			if hits == nil {
				hits = map[uint64]bool{}
			}
			hits[hash] = true
			found |= 1 << stretchOf(entry)
		}
		for stretch := 0; found != 0; stretch, found = stretch+1, found>>1 {
			if found&1 != 0 {
				spans = append(spans, Span{max(g.spans[stretch].From, from), g.spans[stretch].To})
			}
		}
	}
	return hits, merged(spans)
}

func merged(spans []Span) (disjoint []Span) {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	for _, span := range spans {
		if last := len(disjoint) - 1; last >= 0 && span.From <= disjoint[last].To {
			disjoint[last].To = max(disjoint[last].To, span.To)
		} else {
			disjoint = append(disjoint, span)
		}
	}
	return disjoint
}

// Bytes estimates the trail's memory.
func (t *Trail) Bytes() (total int64) {
	for _, g := range t.generations {
		total += 4*int64(len(g.entries)) + 24*stretches
	}
	return total
}
