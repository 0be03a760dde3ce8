package local

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
)

// restartingDevice returns the readings of a device that keeps restarting within the repeat
// window, and those with their resends. No two readings have the same value.
func restartingDevice(random *rand.Rand) (taken, sent []reading) {
	counter := int64(0)
	for i := range int64(400) {
		if counter++; random.IntN(4) == 0 {
			counter = 0
		}
		if random.IntN(10) > 0 {
			taken = append(taken, reading{1, i*simulatedPeriod + random.Int64N(3), counter, float64(i)})
		}
	}
	sent = slices.Clone(taken)
	for _, r := range taken {
		r.at += random.Int64N(50)
		// With no sight of its original, a resend that lands on another reading of its number is a conflict.
		clashes := func(other reading) bool {
			return other.counter == r.counter && other.value != r.value && max(other.at-r.at, r.at-other.at) <= simulatedPeriod/2
		}
		if random.IntN(3) == 0 && !slices.ContainsFunc(sent, clashes) {
			sent = append(sent, r)
		}
	}
	return taken, sent
}

func TestQuickRestartsAreStoredInAnyOrder(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			f := newFixture(t, Options{})
			stream := f.newStream(func(s *catalog.Stream) { s.Period, s.Sequence = simulatedPeriod*time.Second, counterColumn })
			taken, sent := restartingDevice(random)
			for range 2 {
				deliver(f, random, stream, sent)
				f.wantRows(stream, formatRows(readings(stream, taken...)))
			}
		})
	}
}

func TestRestartDoesNotFillTheSlotOfADeletedReading(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(func(s *catalog.Stream) { s.Period, s.Sequence = 10*time.Second, counterColumn })
	f.insert(stream, "1,0,0,1; 1,10,1,2")
	f.do(func(txn *Txn) error { return txn.UpdateReadings(ctx, stream, f.parseRows(stream, "1,0,0,1"), nil) })
	f.insert(stream, "1,20,0,3")
	if found := f.gapsOf(stream, 1, 0, 5); len(found) != 1 || found[0].Reason != archive.GapDeleted {
		t.Errorf("got gaps %q, want the deleted reading's", formatGaps(found))
	}
}

func TestUpdateKeepsRestartedReadingsApartAtCommit(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(func(s *catalog.Stream) { s.Period, s.Sequence = 10*time.Second, counterColumn })
	f.insert(stream, "1,0,0,1; 1,10,0,2")
	txn := f.Begin()
	f.must(txn.UpdateReadings(ctx, stream, f.parseRows(stream, "1,10,0,2"), f.parseRows(stream, "1,10,0,1")))
	f.insert(stream, "1,20,1,3")
	f.must(txn.Commit(ctx))
	f.wantRows(stream, "1,0,0,1; 1,10,0,1; 1,20,1,3")
}
