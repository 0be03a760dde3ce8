package survey

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"lacuna/internal/sqlerr"
)

func parquetOf[Row any](tb testing.TB, rows ...Row) []byte {
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(4)); err != nil {
		tb.Fatal(err)
	}
	return file.Bytes()
}

func cleanParquet(tb testing.TB) []byte {
	type row struct {
		Sensor string    `parquet:"sensor,dict"`
		Time   time.Time `parquet:"time"`
		Temp   *float32  `parquet:"temp,snappy"`
		Load   int32     `parquet:"load"`
		State  string    `parquet:"state,zstd"`
	}
	at := func(hour int) time.Time { return time.Date(2024, 3, 13, hour, 0, 0, 0, time.UTC) }
	return parquetOf(tb,
		row{"A1", at(-1), new(float32(-18.5)), 950, "ok"}, row{"B2", at(-1), new(float32(4.25)), 1012, "défrost"},
		row{"A1", at(0), nil, 1200, "ok"}, row{"B2", at(0), new(float32(3.5)), 990, "door open"},
		row{"A1", at(1), new(float32(-17.125)), 1100, "ok"}, row{"B2", at(2), new(float32(2.75)), 905, "ok"})
}

func TestParquetGivesTheCleanResult(t *testing.T) {
	file := cleanParquet(t)
	expectClean(t, "Parquet", file)
	if _, err := new(transcript).run(file[:len(file)-9]); !sqlerr.Is(err, sqlerr.BadCopyFileFormat) {
		t.Errorf("cut short: %v", err)
	}
	if _, err := new(transcript).run([]byte(gzipped(string(file)))); !sqlerr.Is(err, sqlerr.FeatureNotSupported) {
		t.Errorf("gzipped: %v", err)
	}
}

func TestParquetTypes(t *testing.T) {
	type place struct{ Code string }
	type row struct {
		Day     int32   `parquet:"day,date"`
		Clock   int64   `parquet:"clock,time(microsecond)"`
		Price   int32   `parquet:"price,decimal(2:9)"`
		Wide    [2]byte `parquet:"wide,decimal(1:4)"`
		Count   uint32
		Whole   float64
		Unknown float64
		Seen    deprecated.Int96
		Place   place
		Levels  []int32 `parquet:"levels,list"`
	}
	file := parquetOf(t, row{19794, 37800e6, -1234, [2]byte{0xff, 0xf1}, math.MaxUint32, 20, math.NaN(), deprecated.Int96{1e9, 0, 2460382}, place{"007"}, []int32{1, 2}})
	const want = `clock timestamptz, price float8, wide float8, count int8, whole float8, unknown float8, seen text, place_code text, levels jsonb, key [], time clock, period "", sequence ""
2024-03-12 09:30:00+00|-12.34|-1.5|4294967295|20|NULL|2024-03-12 00:00:01|007|[1, 2]`
	var out transcript
	if _, err := out.run(file, "zone=Europe/Berlin", "time=day,clock"); err != nil || strings.TrimSpace(out.String()) != want {
		t.Errorf("%v\n%s", err, out.String())
	}
}
