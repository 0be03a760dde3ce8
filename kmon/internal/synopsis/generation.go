package synopsis

import (
	"math"

	"lacuna/internal/catalog"
)

// generation is a cuckoo filter (Fan, Andersen, Kaminsky and Mitzenmacher, 2014). An entry is
// in one of two buckets, and its fingerprint leads from either to the other. Each is
//
//	| fingerprint: 23 | stretch: 5 | inputs: 4 |
//
// where the stretch says which of spans holds the times of the tuples that have the key.
type generation struct {
	buckets []bucket
	// homeless is an entry that found no place, or 0, with one of its buckets. The generation takes no more once it has one.
	homeless   uint32
	homelessAt int
	// least and greatest bound the ranks of its keys.
	least, greatest int64
	// used counts entries; each stretch gets perStretch of them, in turn.
	used, perStretch int
	spans            [stretches]Span
	expires          [stretches]int64
}

type bucket [bucketSize]uint32

const (
	inputBits   = 4
	stretchBits = 5
	stretches   = 1 << stretchBits
	noteMask    = 1<<(inputBits+stretchBits) - 1

	bucketSize  = 4
	loadPercent = 88
	maxKicks    = 200
)

func newGeneration(size int) *generation {
	g := &generation{least: math.MaxInt64, greatest: math.MinInt64, perStretch: size / stretches, buckets: make([]bucket, size*100/loadPercent/bucketSize)}
	for i := range stretches {
		g.spans[i], g.expires[i] = Span{catalog.Forever, catalog.Always}, catalog.Always
	}
	return g
}

func (g *generation) full() bool { return g.homeless != 0 || g.used == stretches*g.perStretch }

// fingerprintOf returns an entry with no notes, which is never 0.
func fingerprintOf(hash uint64) uint32 { return max(uint32(hash)&^noteMask, noteMask+1) }

func stretchOf(entry uint32) uint32 { return entry >> inputBits % stretches }

func (g *generation) home(hash uint64) int { return int((hash >> 32) * uint64(len(g.buckets)) >> 32) }

// other returns an entry's other bucket: the two add up to a hash of its fingerprint.
func (g *generation) other(place int, entry uint32) int {
	place = int(uint64((entry&^noteMask)>>stretchBits*0x9e3779b1)*uint64(len(g.buckets))>>32) - place
	return place + len(g.buckets)&(place>>63)
}

// sign is negative just if the bucket has the fingerprint.
func (b *bucket) sign(fingerprint uint32) int64 {
	const limit = noteMask + 1
	return (int64(b[0]^fingerprint) - limit) | (int64(b[1]^fingerprint) - limit) | (int64(b[2]^fingerprint) - limit) | (int64(b[3]^fingerprint) - limit)
}

// skip returns the place of the first hash that may have an entry, or how many there are.
// Nearly all have none, so it takes one branch for each, which is predicted.
func (g *generation) skip(hashes []uint64) int {
	for i, hash := range hashes {
		fingerprint, place := fingerprintOf(hash), g.home(hash)
		if g.buckets[place].sign(fingerprint)|g.buckets[g.other(place, fingerprint)].sign(fingerprint) < 0 || g.homeless^fingerprint <= noteMask {
			return i
		}
	}
	return len(hashes)
}

// find returns a hash's entry, or nil.
func (g *generation) find(hash uint64) *uint32 {
	fingerprint, home := fingerprintOf(hash), g.home(hash)
	for _, place := range [...]int{home, g.other(home, fingerprint)} {
		b := &g.buckets[place]
		for i := range b {
			if b[i]^fingerprint <= noteMask {
				return &b[i]
			}
		}
		if g.homeless^fingerprint <= noteMask && place == g.homelessAt {
			return &g.homeless
		}
	}
	return nil
}

// mark notes that an input has a tuple with a hash, and returns the stretch that must cover it.
func (g *generation) mark(hash uint64, input uint32) uint32 {
	if entry := g.find(hash); entry != nil {
		*entry |= input
		return stretchOf(*entry)
	}
	entry := fingerprintOf(hash) | uint32(g.used/g.perStretch)<<inputBits | input
	g.used++
	if place := g.home(hash); !g.buckets[place].take(entry) {
		g.displace(place, entry)
	}
	return stretchOf(entry)
}

// take puts an entry in the bucket, if it has room.
func (b *bucket) take(entry uint32) bool {
	if b[bucketSize-1] != 0 {
		return false
	}
	*b = bucket{entry, b[0], b[1], b[2]}
	return true
}

// displace moves an entry that has no room in one bucket to its other, and so on with any that it pushes out.
func (g *generation) displace(place int, entry uint32) {
	for kick := range uint32(maxKicks) {
		if place = g.other(place, entry); g.buckets[place].take(entry) {
			return
		}
		victim := &g.buckets[place][(entry>>16+kick)%bucketSize]
		entry, *victim = *victim, entry
	}
	g.homeless, g.homelessAt = entry, place
}
