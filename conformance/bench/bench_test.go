// Package bench measures Lacuna beside PostgreSQL and DuckDB in one run, and checks
// every answer against theirs. With no flags it runs on a tiny fleet, as a test of the answers.
package bench

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

var (
	shapeName = flag.String("shape", "tiny", "the data: tiny, fleet, tenfold, sparse, jitter or late")
	repeats   = flag.Int("repeats", 5, "timed runs of each query, after one to warm up")
	loads     = flag.Int("loads", 1, "timed runs of the load")
	peerNames = flag.String("peers", "postgres,duckdb,victoria", "the peers to start; DuckDB and VictoriaMetrics are left out, with a message, if they are not on PATH")
	peerURL   = flag.String("peer", "", "the URL of an empty database on any other server that speaks PostgreSQL's protocol")
	only      = flag.String("only", "", "a comma-separated list of the works to run after the load")
	learn     = flag.Bool("learn", false, "declare no period, so that it is learned")
	plotFile  = flag.String("plot", "", "write a plot to this SVG file")
)

var shapes = map[string]shape{
	"tiny":    {sensors: 40, period: 10 * time.Second, length: 2 * time.Hour},
	"fleet":   {sensors: 1000, period: 10 * time.Second, length: 24 * time.Hour},
	"tenfold": {sensors: 1000, period: 10 * time.Second, length: 240 * time.Hour},
	"sparse":  {sensors: 100_000, period: time.Hour, length: 96 * time.Hour},
	"jitter":  {sensors: 1000, period: 10 * time.Second, length: 24 * time.Hour, jitter: true},
	"late":    {sensors: 1000, period: 10 * time.Second, length: 24 * time.Hour, late: 0.1},
}

// contender is a system, and how it is set up.
type contender struct {
	system
	name string
	// streams is whether it is Lacuna.
	streams bool
	// create makes the streams or tables; afterLoad is what a careful user does next, untimed.
	create, drop, afterLoad string
	size                    func() float64
}

type run struct {
	t        *testing.T
	shape    shape
	terms    *strings.Replacer
	server   *harness.Server
	lacuna   contender
	peers    []contender
	fleetCSV string
	report   report
}

// newRun writes the data, and returns the path of the second stream's too.
func newRun(t *testing.T) (r *run, circuitsCSV string) {
	data, ok := shapes[*shapeName]
	if !ok {
		t.Fatalf("there is no shape %q", *shapeName)
	}
	dir := t.TempDir()
	r = &run{t: t, shape: data, terms: data.terms(), fleetCSV: filepath.Join(dir, "fleet.csv")}
	r.report.readings = data.write(t, r.fleetCSV, 1)
	circuitsCSV = filepath.Join(dir, "circuits.csv")
	data.circuits().write(t, circuitsCSV, 2)
	return r, circuitsCSV
}

func TestFleet(t *testing.T) {
	r, circuitsCSV := newRun(t)
	r.start()
	for _, c := range append([]contender{r.lacuna}, r.peers...) {
		r.load(c, circuitsCSV)
	}
	for _, w := range works {
		if wanted(w.name) {
			r.check(w)
			r.measure(w)
		}
	}
	r.report.peakMemory = peakMemory(r.server.PID())
	if wanted("insert") {
		r.measureInserts()
	}
	if wanted("busy") {
		r.measureDuringLoad()
	}
	t.Logf("shape %s\n%s", *shapeName, r.report.markdown())
	if *plotFile != "" {
		if err := os.WriteFile(*plotFile, []byte(r.report.plot()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func wanted(work string) bool { return *only == "" || slices.Contains(strings.Split(*only, ","), work) }

// lacunaAt returns a server, or a cluster's node, as a contender.
func (r *run) lacunaAt(server *harness.Server, name string) contender {
	options := " WITH (period = '{seconds}s');"
	if *learn {
		options = ";"
	}
	c := contender{
		system: connect(r.t, server.URL()), name: name, streams: true, drop: "DROP STREAM fleet, circuits CASCADE", afterLoad: "VACUUM",
		create: "CREATE STREAM fleet " + fleetColumns + ", PRIMARY KEY (sensor, ts))" + options +
			"CREATE STREAM circuits " + circuitColumns + ", PRIMARY KEY (circuit, ts))" + options +
			"CREATE PRODUCER sensor_net ON fleet WHERE sensor IN (SELECT id FROM sensors) WITH (starts = '2024-01-01 00:00+00');" +
			"CREATE PRODUCER meter_net ON circuits WHERE circuit IN (SELECT circuit FROM sensors) WITH (starts = '2024-01-01 00:00+00')",
		size: func() float64 { return float64(bytesUnder(r.t, server.DataDir)) },
	}
	c.rows(r.terms.Replace("SET lacuna.history_end = '" + r.shape.end().Add(-time.Microsecond).Format(time.RFC3339Nano) + "'"))
	return c
}

func (r *run) start() {
	t := r.t
	r.server = harness.Start(t, harness.Options{})
	r.lacuna = r.lacunaAt(r.server, "Lacuna")
	keyed := "CREATE TABLE fleet " + fleetColumns + ", PRIMARY KEY (sensor, ts)); CREATE TABLE circuits " + circuitColumns + ", PRIMARY KEY (circuit, ts))"
	const drop = "DROP TABLE fleet; DROP TABLE circuits"
	if strings.Contains(*peerNames, "postgres") {
		pg := connect(t, testpg.New(t, testpg.Options{Durable: true, Settings: postgresSettings}).URL())
		r.peers = append(r.peers, contender{
			system: pg, name: "PostgreSQL", create: keyed, drop: drop, afterLoad: "VACUUM ANALYZE",
			size: func() float64 { return number(t, pg.rows("SELECT pg_total_relation_size('fleet')")[0]) },
		})
	}
	if program, err := exec.LookPath("duckdb"); strings.Contains(*peerNames, "duckdb") && err != nil {
		t.Log("DuckDB is left out: put conda-forge's duckdb-cli on PATH")
	} else if strings.Contains(*peerNames, "duckdb") {
		dir := t.TempDir()
		r.peers = append(r.peers, contender{
			system: startDuck(t, program, filepath.Join(dir, "fleet.duckdb")), name: "DuckDB", drop: drop + "; CHECKPOINT", afterLoad: "CHECKPOINT",
			create: "CREATE TABLE fleet " + fleetColumns + "); CREATE TABLE circuits " + circuitColumns + ")",
			size:   func() float64 { return float64(bytesUnder(t, dir)) },
		})
	}
	if *peerURL != "" {
		r.peers = append(r.peers, contender{system: connect(t, *peerURL), name: "Other", create: keyed, drop: drop, afterLoad: "ANALYZE"})
	}
}

var postgresSettings = map[string]string{
	"shared_buffers": "2GB", "work_mem": "256MB", "maintenance_work_mem": "1GB", "effective_cache_size": "8GB", "max_wal_size": "16GB",
	"checkpoint_timeout": "1h", "wal_buffers": "64MB", "random_page_cost": "1.1", "max_parallel_workers_per_gather": "2", "jit": "off",
	"autovacuum": "off", "fsync": "on", "synchronous_commit": "on", "max_connections": "100",
}

func (r *run) load(c contender, circuitsCSV string) {
	c.rows(r.terms.Replace(createSensors))
	var times []time.Duration
	for i := range *loads {
		if i > 0 {
			c.rows(c.drop)
		}
		c.rows(r.terms.Replace(c.create))
		began := time.Now()
		c.load("fleet", r.fleetCSV)
		times = append(times, time.Since(began))
		if c.rows(c.afterLoad); i == 0 && c.size != nil {
			r.report.sizes = append(r.report.sizes, named{c.name, c.size() / float64(r.report.readings)})
		}
	}
	r.report.add("load", c.name, median(times))
	c.load("circuits", circuitsCSV)
	c.rows(c.afterLoad)
}

func (r *run) plainSQL(w work, c contender) string {
	switch c.name {
	case "Lacuna":
		return r.terms.Replace(w.plain)
	case "DuckDB":
		return r.terms.Replace(cmp.Or(w.duckdb, w.postgres, w.plain))
	}
	return r.terms.Replace(byBin.Replace(cmp.Or(w.postgres, w.plain)))
}

// byBin spares PostgreSQL a time zone look-up for each row.
var byBin = strings.NewReplacer("date_trunc('hour', ts)", "date_bin('1 hour', ts, {start})")

func (r *run) awareSQL(w work, c contender) string {
	if w.aware == "" {
		return r.plainSQL(w, c)
	}
	if c.name == "DuckDB" {
		return r.terms.Replace(w.aware)
	}
	return r.terms.Replace(byBin.Replace(w.aware))
}

func (r *run) labelledSQL(w work) string {
	return r.terms.Replace(w.labelled + " " + cmp.Or(w.window, "WITH HISTORY FROM {from} TO {to}"))
}

// check holds Lacuna's plain answer equal to each peer's, and its labelled answer equal to their gap-aware one.
func (r *run) check(w work) {
	plain, labelled := r.answer(r.lacuna, w.checkPlain, r.plainSQL(w, r.lacuna)), r.answer(r.lacuna, w.checkLabelled, r.labelledSQL(w))
	if len(plain) == 0 || len(labelled) == 0 {
		r.t.Errorf("%s has no rows to compare", w.name)
	}
	for _, peer := range r.peers {
		compare(r.t, w.name+", plain", peer.name, plain, r.answer(peer, w.checkPlain, r.plainSQL(w, peer)))
		if onGrid := r.answer(peer, w.checkAware, r.awareSQL(w, peer)); r.shape.jitter || *learn || w.aware == "" {
			r.contain(w, peer.name, labelled, onGrid)
		} else {
			compare(r.t, w.name+", with history", peer.name, labelled, onGrid)
		}
	}
}

func (r *run) answer(c contender, columns, query string) []string {
	if !strings.Contains(columns, "{query}") {
		columns += " FROM ({query}) q"
	}
	return slices.Sorted(slices.Values(c.rows("SELECT " + strings.Replace(r.terms.Replace(columns), "{query}", query, 1))))
}

func compare(t *testing.T, what, peer string, ours, theirs []string) {
	if len(ours) != len(theirs) {
		t.Errorf("%s: Lacuna has %d rows, and %s %d", what, len(ours), peer, len(theirs))
		return
	}
	for i := range ours {
		if !slices.EqualFunc(strings.Split(ours[i], "|"), strings.Split(theirs[i], "|"), nearlyEqual) {
			t.Errorf("%s: Lacuna has %s where %s has %s", what, ours[i], peer, theirs[i])
			return
		}
	}
}

// contain is for a peer that is told the grid, where Lacuna is not or the readings do not keep it.
// Lacuna may then be less sure, but must allow each of the peer's rows.
func (r *run) contain(w work, peer string, ours, theirs []string) {
	byFirst := map[string][][]string{}
	for _, row := range ours {
		cells := strings.Split(row, "|")
		byFirst[roughly(cells[0])] = append(byFirst[roughly(cells[0])], cells)
	}
	for _, row := range theirs {
		cells := strings.Split(row, "|")
		if !slices.ContainsFunc(byFirst[roughly(cells[0])], func(our []string) bool { return allows(w.allowed, our, cells) }) {
			r.t.Errorf("%s, with history: Lacuna has no row that allows %s's %s", w.name, peer, row)
			return
		}
	}
}

func roughly(cell string) string {
	if f, err := strconv.ParseFloat(cell, 64); err == nil && strings.Contains(cell, ".") {
		return strconv.FormatFloat(f, 'g', 6, 64)
	}
	return cell
}

// allows compares two rows cell by cell, by the relations =, < and > in turn. Each holds of equal cells.
func allows(relations string, ours, theirs []string) bool {
	for i, relation := range relations {
		x, _ := strconv.ParseFloat(ours[i], 64)
		y, _ := strconv.ParseFloat(theirs[i], 64)
		if !nearlyEqual(ours[i], theirs[i]) && (relation != '<' || x > y) && (relation != '>' || x < y) {
			return false
		}
	}
	return true
}

// nearlyEqual allows for the order in which floats were added.
func nearlyEqual(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return a == b || errX == nil && errY == nil && strings.Contains(a+b, ".") && math.Abs(x-y) <= 1e-8*max(1, math.Abs(x))
}

// measure takes the systems in turn for each run, so that a slow spell of the machine falls on them all.
func (r *run) measure(w work) {
	type trial struct {
		system
		column, sql string
		times       []time.Duration
	}
	trials := []trial{{system: r.lacuna, column: labelledColumn, sql: r.labelledSQL(w)}, {system: r.lacuna, column: "Lacuna", sql: r.plainSQL(w, r.lacuna)}}
	for _, peer := range r.peers {
		trials = append(trials, trial{system: peer, column: peer.name, sql: r.plainSQL(w, peer)})
		if w.aware != "" {
			trials = append(trials, trial{system: peer, column: peer.name + aware, sql: r.awareSQL(w, peer)})
		}
	}
	for round := range 1 + *repeats {
		for i := range trials {
			// A query that takes microseconds is run many times, since one run is mostly noise.
			for spent, n := time.Duration(0), 0; n == 0 || spent < 20*time.Millisecond && *shapeName != "tiny"; n++ {
				took := trials[i].time(trials[i].sql)
				if spent += took; round > 0 {
					trials[i].times = append(trials[i].times, took)
				}
			}
		}
	}
	for _, trial := range trials {
		r.report.add(w.name, trial.column, median(trial.times))
	}
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// peakMemory returns a process's greatest resident size in bytes, or 0 where the system does not tell.
func peakMemory(pid int) int64 { return processFigure(pid, "status", "VmHWM:") << 10 }

// bytesWritten returns what a process has sent to files and sockets, or 0 if the system does not say.
func bytesWritten(pid int) int64 { return processFigure(pid, "io", "wchar:") }

func processFigure(pid int, file, name string) int64 {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	_, rest, _ := strings.Cut(string(text), name)
	var n int64
	_, _ = fmt.Sscan(rest, &n)
	return n
}
