package synopsis

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// With few fingerprints, entries collide and overflow their buckets all the time.
func TestTrailNeverForgets(t *testing.T) {
	for name, mask := range map[string]uint64{"random": 1<<64 - 1, "few fingerprints": 0xffffffff_00000600, "few buckets": 0xc0000000_ffffffff} {
		const window = 3000
		var trail Trail
		var hashes []uint64
		random := rand.New(rand.NewPCG(1, 2))
		for now := range int64(5 * window) {
			hashes = append(hashes, random.Uint64()&mask)
			if now%7 == 6 {
				hashes[now] = hashes[random.Int64N(now)]
			}
			trail.Add(&Keys{Hashes: hashes[now:]}, []int64{now}, int(now%5), window)
			trail.Expire(now)
			from := max(0, now-window+1)
			for _, time := range []int64{from, from + random.Int64N(now-from+1), now} {
				hits := trail.Find(&Keys{Hashes: hashes[time : time+1]}, int(time%5), from)
				if !hits.Hashes[hashes[time]] || !slices.ContainsFunc(hits.Spans, func(s Span) bool { return s.From <= time && time <= s.To }) {
					t.Fatalf("%s: at %d, the tuple of %d is in none of %v", name, now, time, hits.Spans)
				}
			}
		}
	}
}

func TestTrailIsSmallAndSeldomWrong(t *testing.T) {
	const window, sought = 50_000, 500_000
	var trail Trail
	for now := range int64(4 * window) {
		trail.Add(&Keys{Hashes: []uint64{mix(0, uint64(now))}}, []int64{now}, 0, window)
		trail.Expire(now)
	}
	absent := make([]uint64, sought)
	for i := range absent {
		absent[i] = mix(0, uint64(4*window+i))
	}
	if hits := trail.Find(&Keys{Hashes: absent}, 0, 0).Hashes; len(hits) > 10 || trail.Bytes() > 8*window {
		t.Errorf("%d false hits in %d, and %d bytes for %d keys", len(hits), sought, trail.Bytes(), window)
	}
}
