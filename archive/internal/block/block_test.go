package block

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"lacuna/internal/simd"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

var testTypes = []types.Type{types.Int8, types.Float8, types.Float4, types.Text, types.Interval}

// rowsOf makes a column of each type from the same words. A word of 7 is NULL.
func rowsOf(words []int64) *vector.Batch {
	rows := vector.NewBatch(testTypes)
	for _, word := range words {
		decimal := float64(word) / 100
		if word%16 == 3 {
			decimal = math.Float64frombits(uint64(word) << 40)
		}
		row := []types.Value{
			types.NewInt(word), types.NewFloat(decimal), types.NewFloat(float64(float32(decimal))),
			types.NewString(strings.Repeat(string(rune('a'+word&63)), int(word&31))), types.NewObject(types.Duration{Micros: word}),
		}
		if word == 7 {
			clear(row)
		}
		rows.AppendRow(row)
	}
	return rows
}

func checkRoundTrip(t *testing.T, rows *vector.Batch) {
	t.Helper()
	defer func(was bool) { simd.Enabled = was }(simd.Enabled)
	data := checkDecoding(t, rows)
	simd.Enabled = false
	if portable := checkDecoding(t, rows); !bytes.Equal(data, portable) {
		t.Fatalf("vector instructions store %x, and the portable loops %x", data, portable)
	}
}

func checkDecoding(t *testing.T, rows *vector.Batch) []byte {
	t.Helper()
	data := new(Encoder).AppendRows(nil, rows, 0, rows.Len)
	for i, want := range rows.Cols {
		got := vector.New(want.Type)
		for range 2 { // the second lands after other rows
			if err := new(Decoder).AppendColumn(got, data, i, rows.Len); err != nil {
				t.Fatalf("%s: %v", want.Type, err)
			}
		}
		for row := range 2 * rows.Len {
			if got.Value(row) != want.Value(row%rows.Len) {
				t.Fatalf("%s: row %d is %v, want %v", want.Type, row, got.Value(row), want.Value(row%rows.Len))
			}
		}
	}
	return data
}

func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 5))
	for range 2000 {
		words := make([]int64, random.IntN(400)>>random.IntN(8))
		width, unit, outliers, walk := random.IntN(65), int64(1+random.IntN(2)*999), 1+random.IntN(200), random.Int64N(2)
		var previous int64
		for i := range words {
			previous = walk*previous + int64(random.Uint64()>>(64-width))*unit
			if words[i] = previous; random.IntN(outliers) == 0 {
				words[i] = []int64{7, math.MinInt64, math.MaxInt64, random.Int64()}[random.IntN(4)]
			}
		}
		checkRoundTrip(t, rowsOf(words))
	}
}

func TestSpecialFloats(t *testing.T) {
	values := []float64{math.NaN(), 1.5, math.Copysign(0, -1), 2.25, math.Inf(-1), 0.1, 3, 5e-324, 4, 5, 6, 7, 1e15}
	column := &vector.Vector{Type: types.Float8, Floats: values}
	rows := &vector.Batch{Cols: []*vector.Vector{column, column}, Len: len(values)}
	checkRoundTrip(t, rows)
	var summary Summary
	complete := summary.Read(new(Encoder).AppendSummaries(nil, rows, 0, rows.Len), 1, types.RepFloat, rows.Len)
	if !complete || !math.IsInf(summary.Min.Float(), -1) || !math.IsNaN(summary.Max.Float()) || !math.IsNaN(summary.Sum) {
		t.Errorf("got %+v, want values from -Infinity to NaN", summary)
	}
}

func TestSumsReportOverflow(t *testing.T) {
	column := &vector.Vector{Type: types.Int8, Ints: []int64{math.MaxInt64, 1}}
	merged := Summarize(column, 0, 1)
	merged.Merge(Summarize(column, 1, 2))
	for _, summary := range []Summary{merged, Summarize(column, 0, 2)} {
		if !summary.Overflowed || summary.Sum != 1<<63 {
			t.Errorf("got %+v, want an overflow", summary)
		}
	}
}

func TestCommonColumnsAreSmall(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 6))
	rows, temp := vector.NewBatch([]types.Type{types.TimestampTZ, types.Float8}), 2000
	for i := range int64(1000) {
		temp += random.IntN(15) - 7
		rows.AppendRow([]types.Value{types.NewInt((i + i/300) * 10_000_000), types.NewFloat(float64(temp) / 100)})
	}
	for i, limit := range []int{40, 520} {
		if size := len(new(Encoder).appendColumn(nil, rows.Cols[i], 0, rows.Len)); size > limit {
			t.Errorf("%s takes %d bytes, want at most %d", rows.Cols[i].Type, size, limit)
		}
	}
}

// FuzzCodec takes its input both as values, which must come back the same, and as
// encoded bytes, which must give an error or as many rows as were asked for.
func FuzzCodec(f *testing.F) {
	rows := rowsOf([]int64{1, 2, 7, 3, 900, 2, 2, 2, 2, 2, 31, 31, 31, 31, 31, 31})
	f.Add(new(Encoder).AppendRows(nil, rows, 0, rows.Len), uint8(rows.Len))
	f.Add(new(Encoder).AppendSummaries(nil, rows, 0, rows.Len), uint8(rows.Len))
	f.Add(new(Encoder).AppendBreaks(nil, []int64{1, 2, 3, 9, 10}, []int64{1, 2, 4, 5, 6}), uint8(5))
	f.Add(AppendDirectory(nil, []Entry{{Series: 1, First: 2, Last: 3, Count: 2, Length: 9, Notes: []byte{0}}}), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, count uint8) {
		for i, columnType := range testTypes {
			column := vector.New(columnType)
			if err := new(Decoder).AppendColumn(column, data, i, int(count)); err == nil && column.Len() != int(count) {
				t.Fatalf("%s: got %d rows, want %d", columnType, column.Len(), count)
			}
			new(Summary).Read(data, i+1, columnType.Rep(), int(count))
			AllKnown(data, i+1, columnType.Rep())
		}
		AppendStretches(nil, data, 0, count%2 == 1, math.MaxInt64)
		_, _ = ReadDirectory(data) // it may fail, but must return
		var words []int64
		for word, size := binary.Varint(data); size > 0; word, size = binary.Varint(data) {
			words, data = append(words, word), data[size:]
		}
		checkRoundTrip(t, rowsOf(words))
	})
}

func TestStoredSummariesAreThoseOfTheValues(t *testing.T) {
	var encoder Encoder
	var got, want Summary
	random := rand.New(rand.NewPCG(1, 2))
	odd := []types.Value{types.Null, types.NewFloat(math.NaN()), types.NewFloat(math.Copysign(0, -1))}
	for run := range 300 {
		rows := vector.NewBatch([]types.Type{types.Int8, types.Int8, types.Float8})
		for i := range 1 + random.IntN(5) {
			value := types.NewFloat(random.NormFloat64() * float64(run))
			if random.IntN(8) == 0 {
				value = odd[random.IntN(len(odd))]
			}
			rows.AppendRow([]types.Value{types.NewInt(int64(i)), types.NewInt(random.Int64()), value})
		}
		stored := encoder.AppendSummaries(nil, rows, 0, rows.Len)
		summary := Summarize(rows.Cols[2], 0, rows.Len)
		if known := AllKnown(stored, 2, types.RepFloat); known != (summary.Nulls == 0 && !math.IsNaN(summary.Sum)) {
			t.Fatalf("run %d: AllKnown is %v of %+v", run, known, summary)
		}
		if !AllKnown(stored, 1, types.RepInt) || AllKnown(stored, 3, types.RepInt) || AllKnown(nil, 1, types.RepInt) {
			t.Fatalf("run %d: only the integers are known, and not a later column or a page", run)
		}
		if !math.IsNaN(summary.Sum) {
			want.Merge(summary)
		}
		if merged := got.MergeStored(stored, 2, types.RepFloat, rows.Len); merged == math.IsNaN(summary.Sum) || got != want {
			t.Fatalf("run %d: merged is %v, and the total %+v, want %+v", run, merged, got, want)
		}
	}
}
