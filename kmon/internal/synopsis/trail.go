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
// With a Bloom filter for each stretch of time, a search would probe them all and their false
// hits would add up. Here a key's entry says which stretch it is in, and the inputs that share
// the key share the entry. Entries can't be moved to a larger table, so they fill generations
// of fixed size, each dropped whole once all its tuples have expired.
type Trail struct {
	generations []*generation
	// steady is set once a generation has expired, and so the window's size is known.
	steady bool
}

const (
	minGeneration = 8 * stretches
	// generationsPerWindow trades probes against the expired entries that are still held.
	generationsPerWindow = 4
)

// Span is a range of time, with both ends.
type Span struct{ From, To int64 }

func bitOf(input int) uint32 { return 1 << (input % inputBits) }

// Add records evicted tuples of an input, by their keys and times. Length is that of its
// RANGE window, or 0 if they never expire.
func (t *Trail) Add(keys *Keys, times []int64, input int, length int64) {
	ranks := keys.ranks()
	for i, time := range times {
		g, expires := t.current(), catalog.Forever
		if length > 0 {
			expires = time + length
		}
		if ranks != nil {
			g.least, g.greatest = min(g.least, ranks[i]), max(g.greatest, ranks[i])
		}
		stretch := g.mark(keys.Hashes[i], bitOf(input))
		span := &g.spans[stretch]
		span.From, span.To, g.expires[stretch] = min(span.From, time), max(span.To, time), max(g.expires[stretch], expires)
	}
}

func (t *Trail) current() *generation {
	if n := len(t.generations); n > 0 && !t.generations[n-1].full() {
		return t.generations[n-1]
	}
	size := 0
	for _, g := range t.generations {
		size += g.used
	}
	if t.steady {
		size /= generationsPerWindow
	} else {
		size /= 2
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

// Hits is what a search of a trail found.
type Hits struct {
	// Hashes are those that the input's evicted tuples may have, and Spans, disjoint and in
	// order, hold all such tuples. Both are nil if there are none.
	Hashes map[uint64]bool
	Spans  []Span
	// Any is false if no input has evicted a tuple with any of the hashes.
	Any bool
}

// Find looks for the tuples of an input, from a time on, that have one of some keys.
func (t *Trail) Find(keys *Keys, input int, from int64) (hits Hits) {
	hashes, ranks := keys.Hashes, keys.ranks()
	var least, greatest int64
	if ranks != nil && len(t.generations) > 0 {
		least, greatest = slices.Min(ranks), slices.Max(ranks)
	}
	for _, g := range t.generations {
		if ranks != nil && (greatest < g.least || least > g.greatest) {
			continue
		}
		var found uint32
		for i := g.skip(hashes); i < len(hashes); i += 1 + g.skip(hashes[i+1:]) {
			hits.Any = true
			entry := g.find(hashes[i])
			if entry == nil || *entry&bitOf(input) == 0 || g.spans[stretchOf(*entry)].To < from {
				continue
			}
			if hits.Hashes == nil {
				hits.Hashes = map[uint64]bool{}
			}
			hits.Hashes[hashes[i]] = true
			found |= 1 << stretchOf(*entry)
		}
		for stretch := 0; found != 0; stretch, found = stretch+1, found>>1 {
			if found&1 != 0 {
				hits.Spans = append(hits.Spans, Span{max(g.spans[stretch].From, from), g.spans[stretch].To})
			}
		}
	}
	hits.Spans = merged(hits.Spans)
	return hits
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
		total += 4*bucketSize*int64(len(g.buckets)) + 24*stretches
	}
	return total
}
