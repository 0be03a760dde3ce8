package local

import (
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/testshared"
	"lacuna/internal/types"
)

// openData opens a file of public readings, which lie beside the repository.
func openData(f *fixture, name string) *os.File {
	file, err := os.Open(testshared.Path(f, "data/"+name))
	f.must(err)
	f.Cleanup(func() { f.must(file.Close()) })
	return file
}

// readCSV returns rows of a fixture's stream. Sensors are numbered in order of appearance.
func readCSV(f *fixture, name string, key, at, value int, timeLayout string) (rows [][]types.Value) {
	records, err := csv.NewReader(openData(f, name)).ReadAll()
	f.must(err)
	var sensors []string
	for _, record := range records[1:] {
		if key >= 0 && !slices.Contains(sensors, record[key]) {
			sensors = append(sensors, record[key])
		}
		t, err := time.Parse(timeLayout, record[at])
		f.must(err)
		row := []types.Value{types.NewInt(int64(max(0, len(sensors)-1))), types.NewInt(t.UnixMicro()), types.Null, types.Null}
		if measured, err := strconv.ParseFloat(record[value], 64); err == nil {
			row[valueColumn] = types.NewFloat(measured)
		}
		rows = append(rows, row)
	}
	return rows
}

func readFrames(f *fixture) (rows [][]types.Value) {
	unzipped, err := gzip.NewReader(openData(f, "d1d1e80000000032_campusiot.ndjson.gz"))
	f.must(err)
	for lines := json.NewDecoder(unzipped); lines.More(); {
		var frame struct {
			Date    time.Time `json:"_date"`
			Counter *int64    `json:"fCnt"`
		}
		if f.must(lines.Decode(&frame)); frame.Counter != nil {
			rows = append(rows, []types.Value{types.NewInt(0), types.NewInt(frame.Date.UnixMicro()), types.NewInt(*frame.Counter), types.Null})
		}
	}
	return rows
}

func TestRealReadings(t *testing.T) {
	const framePeriod = 607560 * time.Millisecond
	f := newFixture(t, Options{HeadBytes: 256 << 10})
	frames := readFrames(f)
	for _, c := range []struct {
		rows    [][]types.Value
		declare func(*catalog.Stream)
		// want has each channel's readings and missing slots.
		want string
	}{
		{readCSV(f, "weather.csv", 0, 14, 5, time.RFC3339), every(3600), "[8703-27 8706-24 8706-24]"},
		{readCSV(f, "ambient_temperature_system_failure.csv", -1, 0, 1, time.DateTime), every(3600), "[7267-621]"},
		{frames, func(s *catalog.Stream) { s.Sequence = counterColumn }, "[9417-4369]"},
		{frames, func(s *catalog.Stream) { s.Period = framePeriod }, "[9418-4369]"},
		{frames, func(s *catalog.Stream) { s.Sequence, s.Period, s.Modulus = counterColumn, framePeriod, 1<<16 }, "[9417-4369]"},
	} {
		for _, size := range []int{len(c.rows), 997} {
			stream, rows := f.newStream(c.declare), slices.Clone(c.rows)
			if size < len(rows) {
				rand.New(rand.NewPCG(1, 7)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			}
			for some := range slices.Chunk(rows, size) {
				batch := emptyBatch(stream)
				for _, row := range some {
					batch.AppendRow(row)
				}
				f.insertBatch(stream, batch)
			}
			f.crash()
			f.want(fmt.Sprint(countMissing(f, stream)), c.want)
		}
	}
}

func countMissing(f *fixture, stream *catalog.Relation) (counts []string) {
	s := f.Snapshot()
	for sensor := range int64(len(s.Channels(stream))) {
		channel, _ := s.Channel(stream, []types.Value{types.NewInt(sensor)})
		summary, err := s.Summarize(stream, channel.ID, catalog.Always, catalog.Forever, nil)
		f.must(err)
		found, err := s.Gaps(stream, channel.ID, catalog.Always, summary.Last)
		f.must(err)
		var missing int64
		for _, gap := range found {
			if missing += gap.Min; gap.Max != gap.Min {
				f.Fatalf("a gap has an unknown size: %+v", gap)
			}
		}
		counts = append(counts, fmt.Sprintf("%d-%d", summary.Received, missing))
	}
	return counts
}
