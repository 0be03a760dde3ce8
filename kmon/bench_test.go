package kmon

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/internal/testshared"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/engine"
	"lacuna/sqlplan"
	"lacuna/sqlplan/sqltest"
)

var (
	plotFile = flag.String("plot", "", "the SVG file that BenchmarkConstraints writes")
	scatter  = flag.Bool("scatter", false, "give packets ids in no order")
	kList    = flag.String("k", "340,3400,10000,34000", "the values of k, in arrivals on one stream")
)

const (
	// With the losses, a window holds a million tuples of the three streams.
	packetsPerWindow = 340_000
	lossPerHop       = 0.02
	window           = 10 * time.Minute
	packetsPerCommit = 1000
	// Heap is sampled through the third window. Time is taken over the fourth, with the
	// engines taking turns so that they meet the same load on the machine.
	windows, commitsPerWindow = 4, packetsPerWindow / packetsPerCommit
	heapSamples, turns        = 5, 20

	threeStreams = " FROM C [RANGE 10 min], B [RANGE 10 min], O [RANGE 10 min] WHERE C.pid = B.pid AND B.pid = O.pid"
)

type named struct{ name, sql string }

var (
	benchQueries = []named{{"join", "SELECT C.pid, C.size"}, {"sum", "SELECT sum(C.size)"}}
	benchOptions = []named{{"off", "none"}, {"RIDS", "rids"}, {"CA", "ca"}, {"OA", "oa"}, {"all", "rids, ca, oa"}}
)

// measurement is one query under one choice of constraints.
type measurement struct {
	query, constraints string
	k                  int
	// heap is the mean of the samples, in bytes.
	heap     float64
	perTuple time.Duration
	status   engine.Status
}

// BenchmarkConstraints replays the commits of a simulated ISP through each engine. Time is
// the process's CPU time, so it includes reading the commits and collecting garbage.
func BenchmarkConstraints(b *testing.B) {
	var all []measurement
	for b.Loop() {
		all = nil
		for text := range strings.SplitSeq(*kList, ",") {
			k, err := strconv.Atoi(text)
			must(b, err)
			all = append(all, measureAll(b, k)...)
		}
	}
	fmt.Println("| query | k | constraints | heap, MB | times less | reported, MB | ns a tuple | times as long | recovered |")
	var off measurement
	for _, m := range all {
		if m.constraints == "off" {
			off = m
		}
		fmt.Printf("| %s | %d | %s | %.1f | %.1f | %.1f | %d | %.2f | %d |\n", m.query, m.k, m.constraints, m.heap/1e6, off.heap/m.heap,
			float64(m.status.Bytes)/1e6, m.perTuple.Nanoseconds(), float64(m.perTuple)/float64(off.perTuple), m.status.Recovered)
	}
	if *plotFile != "" {
		must(b, os.WriteFile(*plotFile, plot(all), 0o644))
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// totals is a client that adds up the integers in each column.
type totals struct {
	sqlplan.Client
	sums [2]int64
}

func (t *totals) Columns([]sqlplan.Column) error { return nil }
func (t *totals) Complete(string) error          { return nil }
func (t *totals) Rows(batch *vector.Batch) error {
	for c, column := range batch.Cols {
		for _, n := range column.Ints {
			t.sums[c] += n
		}
	}
	return nil
}

func measureAll(b *testing.B, k int) (all []measurement) {
	database, err := sqltest.Open(b.TempDir(), sqlplan.Options{})
	must(b, err)
	defer func() { must(b, database.Close()) }()
	// It is not started, so that only the engine being measured runs.
	m := &Manager{engine: database}
	database.Extend(m)
	session, err := database.NewSession(sqlplan.SessionOptions{})
	must(b, err)
	defer session.Close()
	run := func(sql string) [2]int64 {
		var t totals
		must(b, session.Query(b.Context(), sql, &t))
		return t.sums
	}
	for _, stream := range []string{"C", "B", "O"} {
		run("CREATE STREAM " + stream + " (ts timestamptz, pid int8 UNIQUE, size int)")
	}
	for _, query := range benchQueries {
		for _, option := range benchOptions {
			run(fmt.Sprintf(`CREATE CONTINUOUS QUERY "%s %s" WITH (constraints = '%s') AS %s`, query.name, option.name, option.sql, query.sql+threeStreams))
		}
	}
	commits := simulate(b, database.Archive(), k)
	defer func() {
		for _, snapshot := range commits {
			snapshot.Release()
		}
	}()
	// This fills the archive's cache of blocks, which is no part of a query's state.
	run("SELECT count(*) FROM (TABLE C UNION ALL TABLE B UNION ALL TABLE O) packets WHERE pid % 7 = size")
	for _, query := range benchQueries {
		want := run(query.sql + ` FROM C, B, O WHERE C.pid = B.pid AND B.pid = O.pid AND least(C.ts, B.ts, O.ts) >
			greatest((SELECT max(ts) FROM C), (SELECT max(ts) FROM B), (SELECT max(ts) FROM O)) - interval '10 min'`)
		var trials []*trial
		for _, option := range benchOptions {
			t := &trial{measurement: measurement{query: query.name, constraints: option.name, k: k}}
			t.runner = m.newRunner(b.Context(), commits[0].Relation("public", query.name+" "+option.name).ID)
			t.measureHeap(b, commits[:3*commitsPerWindow+1])
			trials = append(trials, t)
		}
		measureTime(b, trials, commits[3*commitsPerWindow+1:])
		for _, t := range trials {
			var got totals
			if must(b, t.engine.Answer()(got.Rows)); got.sums != want || want[0] == 0 {
				b.Fatalf("%s with %s and k = %d adds up to %v, and recomputation to %v", query.name, t.constraints, k, got.sums, want)
			}
			t.status = t.engine.Status()
			t.unload()
			all = append(all, t.measurement)
		}
	}
	return all
}

// simulate commits packets that cross C, B and O, each hop taking up to k/2 packets' time,
// and returns the snapshot before the first commit and after each.
func simulate(b *testing.B, store archive.Archive, k int) []archive.Snapshot {
	const packets, step = windows * packetsPerWindow, int64(window/time.Microsecond) / packetsPerWindow
	type sighting struct{ at, pid, size int64 }
	random, start := rand.New(rand.NewPCG(1, uint64(k))), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	var hops [3][]sighting
	for pid := range int64(packets) {
		seen := sighting{start + pid*step, pid, 40 + random.Int64N(1461)}
		if *scatter {
			seen.pid = pid * 0x9e3779b1 % (1 << 32)
		}
		for hop := 0; hop == 0 || hop < len(hops) && random.Float64() >= lossPerHop; hop++ {
			hops[hop] = append(hops[hop], seen)
			seen.at += random.Int64N(int64(k) * step / 2)
		}
	}
	for _, hop := range hops {
		slices.SortFunc(hop, func(a, b sighting) int { return cmp.Compare(a.at, b.at) })
	}
	commits := []archive.Snapshot{store.Snapshot(b.Context())}
	for sent := int64(packetsPerCommit); sent <= packets; sent += packetsPerCommit {
		txn := store.Begin()
		for hop, stream := range []string{"c", "b", "o"} {
			batch := vector.NewBatch([]types.Type{types.TimestampTZ, types.Int8, types.Int4})
			for ; len(hops[hop]) > 0 && hops[hop][0].at < start+sent*step; hops[hop] = hops[hop][1:] {
				seen := hops[hop][0]
				batch.AppendRow([]types.Value{types.NewInt(seen.at), types.NewInt(seen.pid), types.NewInt(seen.size)})
			}
			_, err := txn.Insert(b.Context(), commits[0].Relation("public", stream), batch, archive.WriteOptions{})
			must(b, err)
		}
		must(b, txn.Commit(b.Context()))
		commits = append(commits, store.Snapshot(b.Context()))
	}
	return commits
}

// trial is a measurement in the making.
type trial struct {
	measurement
	*runner
}

func (t *trial) replay(b *testing.B, commits []archive.Snapshot) {
	for _, snapshot := range commits {
		must(b, t.serve(snapshot, func(*engine.Engine) {}))
	}
}

func (t *trial) measureHeap(b *testing.B, commits []archive.Snapshot) {
	warm := len(commits) - commitsPerWindow
	t.heap = -liveHeap()
	t.replay(b, commits[:warm])
	for part := range slices.Chunk(commits[warm:], commitsPerWindow/heapSamples) {
		t.replay(b, part)
		t.heap += liveHeap() / heapSamples
	}
}

func measureTime(b *testing.B, trials []*trial, commits []archive.Snapshot) {
	before := trials[0].engine.Tuples
	for part := range slices.Chunk(commits, len(commits)/turns) {
		for _, t := range trials {
			began := testshared.CPUTime(b)
			t.replay(b, part)
			t.perTuple += testshared.CPUTime(b) - began
		}
	}
	for _, t := range trials {
		t.perTuple /= time.Duration(t.engine.Tuples - before)
	}
}

func liveHeap() float64 {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
