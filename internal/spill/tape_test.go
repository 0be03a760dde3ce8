package spill

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

var columns = []types.Type{types.Int8, types.Float8, types.Text, types.Numeric}

func randomBatch(r *rand.Rand) *vector.Batch {
	batch, shift := vector.NewBatch(columns), r.IntN(65)
	for range r.IntN(700) {
		row := []types.Value{
			types.NewInt(int64(r.Uint64()) >> shift),
			types.NewFloat([]float64{math.NaN(), math.Copysign(0, -1), r.Float64()}[r.IntN(3)]),
			types.NewString(strings.Repeat("ab", r.IntN(3))),
			types.NewObject(types.DecimalFromInt(r.Int64())),
		}
		if shift%2 == 0 {
			row[r.IntN(len(row))] = types.Null
		}
		batch.AppendRow(row)
	}
	return batch
}

func appendRows(data []byte, batch *vector.Batch) []byte {
	for i := range batch.Len {
		for _, v := range batch.Row(i, nil) {
			data = types.AppendStored(data, v)
		}
	}
	return data
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeTapes interleaves some tapes in one file, and returns what each was given.
func writeTapes(ctx context.Context, t *testing.T) (*File, []*Tape, [][]byte) {
	file, err := NewDisk(t.TempDir(), DefaultLimit, func(int64) error { return nil }).Create(ctx, nil)
	check(t, err)
	t.Cleanup(file.Close)
	r := rand.New(rand.NewPCG(1, 1))
	tapes, given := []*Tape{file.NewTape(columns, 1), file.NewTape(columns, 4<<10), file.NewTape(columns, 1<<20)}, make([][]byte, 3)
	for range 60 {
		i, batch := r.IntN(len(tapes)), randomBatch(r)
		check(t, tapes[i].Add(batch))
		given[i] = appendRows(given[i], batch)
	}
	for _, tape := range tapes {
		check(t, tape.Finish())
	}
	return file, tapes, given
}

func TestTapesGiveBackTheirRows(t *testing.T) {
	_, tapes, given := writeTapes(t.Context(), t)
	for i, tape := range tapes {
		var read []byte
		check(t, tape.Each(func(batch *vector.Batch) error { read = appendRows(read, batch); return nil }))
		if !slices.Equal(read, given[i]) {
			t.Errorf("tape %d gives other rows", i)
		}
	}
}

func TestDamageAndCancellationAreErrors(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	file, tapes, _ := writeTapes(ctx, t)
	discard := func(*vector.Batch) error { return nil }
	flip := func(at int64) {
		b := make([]byte, 1)
		_, err := file.file.ReadAt(b, at)
		check(t, err)
		_, err = file.file.WriteAt([]byte{b[0] ^ 1}, at)
		check(t, err)
	}
	for offset := range int64(2 * headerBytes) {
		flip(tapes[1].first + offset)
		if err := tapes[1].Each(discard); !sqlerr.Is(err, sqlerr.IOError) {
			t.Errorf("with byte %d damaged, got %v", offset, err)
		}
		flip(tapes[1].first + offset)
	}
	cancel()
	if err := tapes[2].Each(discard); !sqlerr.Is(err, sqlerr.QueryCanceled) {
		t.Errorf("after a cancel, got %v", err)
	}
}
