package schedule

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

// randomChannel reports about every 10 seconds. It may jitter, lose readings, send extra ones and have some deleted.
func randomChannel(random *rand.Rand) (*Schedule, []Stretch) {
	const period = 10 * types.MicrosPerSecond
	stream := &catalog.Relation{Columns: []catalog.Column{{Type: types.TimestampTZ}}, Stream: &catalog.Stream{Sequence: -1}}
	switch random.IntN(3) {
	case 0:
		stream.Stream.Period = 10 * time.Second
	case 1:
		stream.Stream.Heartbeat = 12 * time.Second
	}
	var producers []Registration
	if random.IntN(3) == 0 {
		producer := &catalog.Producer{Starts: random.Int64N(20*period) - 10*period, Ends: catalog.Forever, Period: time.Duration(random.IntN(3)) * 5 * time.Second}
		producers = append(producers, Registration{Producer: producer})
	}
	learner, deleted := NewLearner(NewTimeline(stream, producers, nil), nil), never
	jitter, odd := 1+random.Int64N(period/3)*random.Int64N(2), 5+random.IntN(200)
	var stretches []Stretch
	for slot := range 1 + random.Int64N(60) {
		times := []int64{slot*period + random.Int64N(jitter)}
		if random.IntN(odd) == 0 {
			times = append(times, times[0]+period/4)[:2*random.IntN(2)]
		}
		for _, t := range times {
			learner.Add(t)
			if stretches = append(stretches, Stretch{First: Point{Time: t}, Last: Point{Time: t}}); random.IntN(4*odd) == 0 {
				stretches[len(stretches)-1].Deleted, deleted = true, t
			}
		}
	}
	learner.NoteDeleted(deleted)
	return learner.Schedule(), stretches
}

func TestQuickProofsAgreeWithTheSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	instant := func() int64 { return (random.Int64N(80)-10)*10*types.MicrosPerSecond + random.Int64N(3) - 1 }
	const rounds = 20_000
	var unbroken, onTime int
	for range rounds {
		s, stretches := randomChannel(random)
		a, b := instant(), instant()
		w := Window{From: min(a, b), To: max(a, b), End: max(a, b), Queried: random.IntN(2) == 0, Present: random.IntN(2) == 0, Open: random.IntN(2) == 0}
		if quick, ok := s.Unbroken(w); ok {
			unbroken++
			whole := History{Stretches: stretches, AtStart: true, AtEnd: s.last < w.To}
			if got, want := new(Finder).Find(s, quick, w), new(Finder).Find(s, whole, w); !reflect.DeepEqual(got, want) {
				t.Fatalf("in %+v of %v\ngot  %+v\nwant %+v", w, stretches, got, want)
			}
		}
		if s.isOnTime(w.To) {
			onTime++
			f := finder{Schedule: s, Window: w}
			if gaps := f.slotsBetween(s.last, never, Silence); slices.ContainsFunc(gaps, func(gap Gap) bool { return gap.First <= w.To }) {
				t.Fatalf("in %+v of %v, a silence is missed: %+v", w, stretches, gaps)
			}
		}
	}
	if unbroken < rounds/4 || onTime < rounds/50 {
		t.Errorf("of %d windows, only %d are proved unbroken and %d on time", rounds, unbroken, onTime)
	}
}

func TestLikeChannelsShareASchedule(t *testing.T) {
	stream := &catalog.Relation{Columns: []catalog.Column{{Type: types.TimestampTZ}}, Stream: &catalog.Stream{Sequence: -1, Period: time.Second}}
	timeline := NewTimeline(stream, nil, nil)
	of := func(times ...int64) *Schedule {
		learner := NewLearner(timeline, nil)
		for _, second := range times {
			learner.Add(second * types.MicrosPerSecond)
		}
		return learner.Schedule()
	}
	if first := of(1, 2, 3); of(1, 2, 3) != first || of(1, 3) == first {
		t.Error("two channels must have one schedule just if their readings give the same")
	}
}
