package archive

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRevisionsStayShortAndForgetNothing(t *testing.T) {
	var r Revisions
	var times []int64
	random := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		at := random.Int64N(1e9)
		r, times = r.With(at, at), append(times, at)
		seen := random.IntN(len(times))
		covers := func(revision Revision) bool { return revision.From <= times[seen] && times[seen] <= revision.To }
		if !slices.ContainsFunc(r.Since(int64(seen)), covers) {
			t.Fatalf("revision %d of %d is not in %v", seen+1, r.Serial, r.List)
		}
		if last := r.Since(r.Serial - 1); len(last) != 1 || last[0].From != at || last[0].To != at || len(r.List) > 24 {
			t.Fatalf("after %d revisions the list is %v", r.Serial, r.List)
		}
	}
}
