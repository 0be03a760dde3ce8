package local

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

// A simulated channel knows what it sent and what was lost, so the expected gaps come
// from counting, with none of the archive's code.

const simulatedPeriod = 10

type simulation struct {
	// sent includes resends; kept is the distinct readings, in order of time.
	sent, kept []reading
	// lost lists the numbers that no reading brought, and restarts counts restarts.
	lost     []int64
	restarts int
	deleted  map[reading]bool
	// onGrid is whether its readings are whole periods apart.
	onGrid bool
}

func simulateByPeriod(random *rand.Rand, sensor int64) (s simulation) {
	jitter, at := random.Int64N(2)*random.Int64N(7), random.Int64N(7200)-3600
	s.onGrid, at = jitter == 0, at/simulatedPeriod*simulatedPeriod
	for range random.IntN(1500) + 1 {
		s.kept = append(s.kept, reading{sensor, at, 0, math.Round(random.NormFloat64()*100) / 100})
		at += simulatedPeriod + random.Int64N(2*jitter+1) - jitter
		if random.IntN(30) == 0 {
			at += random.Int64N(8) * simulatedPeriod
		}
	}
	s.sent = slices.Clone(s.kept)
	for range len(s.kept) / 10 {
		s.sent = append(s.sent, s.kept[random.IntN(len(s.kept))])
	}
	return s
}

func simulateBySequence(random *rand.Rand, sensor, modulus int64) (s simulation) {
	counter, at, sinceUpset := int64(300), int64(0), 0
	deliver := func(number int64) {
		if modulus > 0 {
			number %= modulus
		}
		r := reading{sensor, at, number, float64(number)}
		s.kept, s.sent = append(s.kept, r), append(s.sent, r)
		for random.IntN(25) == 0 && r.at < at+100 {
			r.at += 1 + random.Int64N(60)
			s.sent = append(s.sent, r)
		}
		at += simulatedPeriod
	}
	deliver(counter)
	for range random.IntN(1500) {
		counter++
		sinceUpset++
		switch chance := random.IntN(100); {
		case sinceUpset < 3 || chance > 8:
		case chance == 0 && counter > 100 && modulus == 0:
			counter, sinceUpset, at = 0, 0, at+300
			s.restarts++
		case chance < 4:
			deliver(counter + 1)
			deliver(counter)
			counter, sinceUpset = counter+1, 0
			continue
		default:
			for range 1 + random.IntN(10) {
				s.lost = append(s.lost, counter%cmp.Or(modulus, math.MaxInt64))
				counter, at = counter+1, at+simulatedPeriod
			}
		}
		deliver(counter)
	}
	return s
}

// missingTimes recounts the slots of a channel by period, up to an end.
func (s *simulation) missingTimes(end int64) (times []int64) {
	for i, r := range s.kept {
		if s.deleted[r] {
			times = append(times, r.at)
		}
		missing := (end - r.at) / simulatedPeriod
		if i+1 < len(s.kept) {
			missing = int64(math.Ceil(float64(s.kept[i+1].at-r.at)/simulatedPeriod-0.5)) - 1
		}
		for slot := range max(missing, 0) {
			times = append(times, r.at+(slot+1)*simulatedPeriod)
		}
	}
	return times
}

// deliver writes readings in some order, in batches of any size, with upsets between.
func deliver(f *fixture, random *rand.Rand, stream *catalog.Relation, rows []reading) {
	slices.SortStableFunc(rows, func(a, b reading) int { return cmp.Compare(a.at, b.at) })
	switch random.IntN(4) {
	case 0:
		random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	case 1:
		slices.Reverse(rows)
	case 2:
		for range len(rows) / 10 {
			i := random.IntN(len(rows))
			j := min(len(rows)-1, i+random.IntN(900))
			rows[i], rows[j] = rows[j], rows[i]
		}
	}
	largest := []int{3, 40, 3000}[random.IntN(3)]
	for len(rows) > 0 {
		// Two transactions overlap, so that the second has to be merged with the first.
		txns := []*Txn{f.Begin(), f.Begin()}
		for n := 1 + random.IntN(6000/largest); n > 0 && len(rows) > 0; n-- {
			size := min(len(rows), 1+random.IntN(largest))
			_, err := txns[random.IntN(2)].Insert(ctx, stream, readings(stream, rows[:size]...), archive.WriteOptions{})
			f.must(err)
			rows = rows[size:]
		}
		f.must(txns[0].Commit(ctx))
		if random.IntN(3) == 0 {
			f.must(f.sealAll())
		}
		f.must(txns[1].Commit(ctx))
		upset(f, random)
	}
}

func upset(f *fixture, random *rand.Rand) {
	switch random.IntN(8) {
	case 0:
		f.crash()
	case 1:
		f.reopen()
	case 2:
		f.must(f.Maintain(ctx))
	}
}

func TestGapsEqualRecount(t *testing.T) {
	for seed := range uint64(36) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			f := newFixture(t, Options{HeadBytes: 4096 << random.IntN(12), CacheBytes: 1 << random.IntN(24)})
			sequenced, modulus := seed%2 == 1, int64(seed%4/2*256)
			learns := seed%3 != 0 && sequenced || seed%3 == 1
			stream := f.newStream(func(s *catalog.Stream) {
				if s.Period = 0; !learns {
					s.Period = simulatedPeriod * time.Second
				}
				if sequenced {
					s.Sequence, s.Modulus, s.TrustSilence = counterColumn, modulus, true
				}
			})
			channels := make([]simulation, 3)
			var sent, deleted, restored []reading
			for sensor := range channels {
				s := &channels[sensor]
				if *s = simulateByPeriod(random, int64(sensor)); sequenced {
					*s = simulateBySequence(random, int64(sensor), modulus)
				}
				sent, s.deleted = append(sent, s.sent...), map[reading]bool{}
				for range random.IntN(4) {
					start := random.IntN(len(s.kept)) * random.IntN(2)
					for _, r := range s.kept[start:min(len(s.kept), start+1+random.IntN(300))] {
						deleted, s.deleted[r] = append(deleted, r), true
					}
				}
			}
			deliver(f, random, stream, sent)
			f.do(func(txn *Txn) error { return txn.UpdateReadings(ctx, stream, readings(stream, deleted...), nil) })
			upset(f, random)
			for _, r := range deleted {
				if random.IntN(20) == 0 {
					restored, channels[r.sensor].deleted[r] = append(restored, r), false
				}
			}
			deliver(f, random, stream, restored)
			for sensor, s := range channels {
				checkReadings(f, random, stream, int64(sensor), s)
				checkStepByStep(f, random, stream, int64(sensor), s)
				if sequenced {
					checkBySequence(f, stream, int64(sensor), s)
				} else if s.onGrid && !learns {
					checkByPeriod(f, random, stream, int64(sensor), s)
				}
			}
			f.wantSound()
		})
	}
}

func (f *fixture) wantSound() {
	f.Helper()
	report, err := Check(f.Context(), f.dir)
	f.must(err)
	if len(report.Problems) > 0 {
		f.Fatal(report.Problems)
	}
}

func randomRange(random *rand.Rand, s simulation) (from, to int64) {
	first, last := s.kept[0].at-50, s.kept[len(s.kept)-1].at+50
	from = first + random.Int64N(last-first)
	return from, from + random.Int64N(last-from+1)>>random.IntN(8)
}

// checkStepByStep holds the gaps that come from runs' notes and earlier lessons against those of each reading in turn.
func checkStepByStep(f *fixture, random *rand.Rand, stream *catalog.Relation, sensor int64, s simulation) {
	learner := schedule.NewLearner(schedule.NewTimeline(stream, nil, nil), nil)
	var stretches []schedule.Stretch
	for _, r := range s.kept {
		point := schedule.Point{Time: r.at * second, Number: r.counter}
		learner.Add(point.Time)
		stretches = append(stretches, schedule.Stretch{First: point, Last: point, Deleted: s.deleted[r]})
	}
	learned := learner.Schedule()
	for i := 0; i < 10 && !learned.IsYoung(); i++ {
		from, to := randomRange(random, s)
		history := schedule.History{Stretches: slices.Clone(stretches), AtStart: true, AtEnd: true, Renewed: catalog.Always}
		want := new(schedule.Finder).Find(learned, history, schedule.Between(from*second, to*second))
		f.want(formatGaps(f.gapsOf(stream, sensor, from, to)), formatGaps(want.Gaps))
	}
}

func checkByPeriod(f *fixture, random *rand.Rand, stream *catalog.Relation, sensor int64, s simulation) {
	for i := range 30 {
		from, to := randomRange(random, s)
		if i == 0 {
			from, to = -1e6, 1e5
		}
		var got []int64
		for _, gap := range f.gapsOf(stream, sensor, from, to) {
			for slot := range gap.Min {
				got = append(got, gap.TimeAt(slot)/second)
			}
		}
		want := slices.DeleteFunc(s.missingTimes(to), func(t int64) bool { return t < from || t > to })
		f.want(fmt.Sprint(got), fmt.Sprint(want))
	}
}

func checkBySequence(f *fixture, stream *catalog.Relation, sensor int64, s simulation) {
	whole := f.gapsOf(stream, sensor, -1e6, 1e6)
	var got []int64
	restarts := 0
	for _, gap := range whole {
		for slot := int64(0); gap.Numbered && slot < gap.Min; slot++ {
			got = append(got, gap.NumberAt(slot))
		}
		if gap.Reason == archive.GapRestart {
			restarts++
		}
	}
	want := slices.Clone(s.lost)
	for r, deleted := range s.deleted {
		if deleted {
			want = append(want, r.counter)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	f.want(fmt.Sprint(restarts, got), fmt.Sprint(s.restarts, want))
}

// checkReadings holds every way of reading a channel against the list of its readings.
func checkReadings(f *fixture, random *rand.Rand, stream *catalog.Relation, sensor int64, s simulation) {
	snapshot, columns := f.Snapshot(), []int{sensorColumn, tsColumn, counterColumn, valueColumn}
	channel, _ := snapshot.Channel(stream, []types.Value{types.NewInt(sensor)})
	for i := range 8 {
		from, to := randomRange(random, s)
		if i == 0 {
			from, to = -1e6, 1e6
		}
		upTo := slices.DeleteFunc(slices.Clone(s.kept), func(r reading) bool { return s.deleted[r] || r.at > to })
		want := slices.DeleteFunc(slices.Clone(upTo), func(r reading) bool { return r.at < from })
		got, err := snapshot.Readings(stream, channel.ID, from*second, to*second, columns)
		f.must(err)
		f.want(formatRows(got), formatRows(readings(stream, want...)))

		n := random.IntN(500)
		got, err = snapshot.LastReadings(stream, channel.ID, to*second, int64(n), columns)
		f.must(err)
		f.want(formatRows(got), formatRows(readings(stream, upTo[max(0, len(upTo)-n):]...)))

		summary, err := snapshot.Summarize(stream, channel.ID, from*second, to*second, []int{valueColumn})
		f.must(err)
		if f.want(fmt.Sprint(summary.Received), fmt.Sprint(len(want))); len(want) == 0 {
			continue
		}
		low, high, sum, values := math.Inf(1), math.Inf(-1), 0.0, summary.Columns[0]
		for _, r := range want {
			low, high, sum = min(low, r.value), max(high, r.value), sum+r.value
		}
		if summary.First != want[0].at*second || summary.Last != want[len(want)-1].at*second ||
			values.Min.Float() != low || values.Max.Float() != high || math.Abs(values.Sum-sum) > 1e-6 {
			f.Fatalf("summary of %d to %d is %+v, want values from %v to %v that sum to %v", from, to, summary, low, high, sum)
		}
		after, _, err := snapshot.KnownAfter(stream, channel.ID, valueColumn, from*second)
		f.must(err)
		before, _, err := snapshot.KnownBefore(stream, channel.ID, -1, to*second)
		f.must(err)
		f.want(fmt.Sprint(after.Time, after.Value.Float(), before.Time), fmt.Sprint(summary.First, want[0].value, summary.Last))
	}
}
