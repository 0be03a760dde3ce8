package local

import (
	"maps"
	"math/rand/v2"
	"testing"

	"lacuna/archive"
	"lacuna/archive/internal/mvcc"
)

// A stream grows from one slice to several, while readings are added and replaced and the archive crashes.
func TestSlicesAreSealedApart(t *testing.T) {
	f := newFixture(t, Options{HeadBytes: 400 << 10})
	stream, random := f.newStream(every(1)), rand.New(rand.NewPCG(*crashSeed, 5))
	want := map[[2]int64]float64{}
	var channels int64
	var partlySealed int
	for round := range 100 {
		var rows []reading
		for range 400 {
			if channels < 3*mvcc.SliceChannels {
				rows, channels = append(rows, reading{sensor: channels}), channels+1
			}
		}
		changes := 400
		if round == 70 {
			changes = 20_000 // which spill
		}
		for range changes {
			rows = append(rows, reading{sensor: random.Int64N(channels), at: random.Int64N(4), value: float64(round)})
		}
		before := f.Latest().Content(stream.ID)
		f.commitMu.Lock()
		sealed := f.head(stream.ID).sealed
		f.commitMu.Unlock()
		f.do(func(txn *Txn) error {
			_, err := txn.Insert(ctx, stream, readings(stream, rows...), archive.WriteOptions{Conflict: archive.ConflictReplace})
			return err
		})
		for _, r := range rows {
			want[[2]int64{r.sensor, r.at * second}] = r.value
		}
		f.commitMu.Lock()
		if h := f.head(stream.ID); before.IsSliced() && h.sealed != sealed && h.bytes > 0 {
			partlySealed++
		}
		f.commitMu.Unlock()
		if round%25 != 24 {
			continue
		}
		f.must(f.Abort())
		f.wantSound()
		f.open()
		got, all := map[[2]int64]float64{}, f.scan(f.Snapshot(), stream)
		for row := range all.Len {
			got[[2]int64{all.Cols[sensorColumn].Ints[row], all.Cols[tsColumn].Ints[row]}] = all.Cols[valueColumn].Floats[row]
		}
		if all.Len != len(want) || !maps.Equal(got, want) {
			t.Fatalf("after round %d there are %d readings, of %d, or they differ", round, all.Len, len(want))
		}
		f.releaseAll()
	}
	if partlySealed == 0 {
		t.Error("no write sealed a slice alone")
	}
}
