package rollups

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the changes")
	steps = flag.Int("steps", 40, "how many changes to make")
)

// twins are two streams that get the same changes. One, raw, has roll-ups and may have a retention. The other, kept,
// has every reading. On a grid, each answer from the roll-ups must be that from kept, with the same bounds.
type twins struct {
	t *testing.T
	*rand.Rand
	conn *pgx.Conn
	// Slots are numbered from the start of 2024. Each meter has reported up to its next, and those before oldest are discarded.
	next   [meters]int
	oldest int
	log    []string
}

const (
	meters      = 4
	slotsAnHour = 3
	slotsADay   = 24 * slotsAnHour
)

func slot(n int) string {
	return time.Date(2024, 1, 1, 0, 20*n, 0, 0, time.UTC).Format("timestamptz '2006-01-02 15:04Z'")
}

func newTwins(t *testing.T, conn *pgx.Conn, options string) *twins {
	w := &twins{t: t, Rand: rand.New(rand.NewPCG(*seed, 0)), conn: conn}
	w.both(`CREATE STREAM {s} (site int, meter int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 50), PRIMARY KEY (site, meter, ts)) WITH (period = '20 min'` + options + `)`)
	w.exec(`SET TimeZone = 'UTC';
		CREATE CONTINUOUS QUERY hourly AS SELECT site, meter, time_bucket('1h', ts) AS hour, sum(v) AS total, max(v) AS top, count(*) AS n FROM raw GROUP BY 1, 2, 3;
		CREATE CONTINUOUS QUERY sites AS SELECT site, time_bucket('2h', ts) AS hour, sum(v) AS total, min(v) AS low FROM raw GROUP BY 1, 2;
		CREATE CONTINUOUS QUERY spans AS ` + fmt.Sprintf(overTime, "raw") + `;
		CREATE CONTINUOUS QUERY counts AS ` + fmt.Sprintf(counts, "raw") + `;
		CREATE CONTINUOUS QUERY mixed AS ` + fmt.Sprintf(mixed, "raw") + `;
		CREATE CONTINUOUS QUERY daily AS SELECT meter, time_bucket('1 day', hour) AS day, sum(total) AS total, max(top) AS top FROM hourly GROUP BY 1, 2`)
	for meter := range meters {
		w.both(w.readings(meter, 0, 2*slotsADay))
		w.next[meter] = 2 * slotsADay
	}
	return w
}

func (w *twins) exec(sql string) {
	w.t.Helper()
	w.log = append(w.log, sql)
	harness.Exec(w.t, w.conn, sql)
}

func (w *twins) both(sql string) {
	w.t.Helper()
	for _, stream := range []string{"raw", "kept"} {
		w.exec(strings.ReplaceAll(sql, "{s}", stream))
	}
}

// readings returns an INSERT of some of the slots in [from, until), with the first and the last among them.
func (w *twins) readings(meter, from, until int) string {
	var rows []string
	for n := from; n < until; n++ {
		if rows = append(rows, fmt.Sprintf("(%d, %d, %s, %d)", meter/2, meter, slot(n), 20+w.IntN(2))); w.IntN(12) == 0 && n < until-9 {
			n += 1 + w.IntN(7)
		}
	}
	return "INSERT INTO {s} VALUES " + strings.Join(rows, ", ") + " ON CONFLICT DO NOTHING"
}

// change makes one at random, to the readings that retention still keeps.
func (w *twins) change() {
	w.t.Helper()
	meter := w.IntN(meters)
	w.next[meter] = max(w.next[meter], w.oldest+1)
	at := w.oldest + w.IntN(w.next[meter]-w.oldest)
	where := fmt.Sprintf(" WHERE meter = %d AND ts = %s", meter, slot(at))
	switch w.IntN(10) {
	case 0, 1, 2:
		from := w.next[meter] + w.IntN(2)*w.IntN(30)
		w.next[meter] = from + 1 + w.IntN(slotsADay/2)
		w.both(w.readings(meter, from, w.next[meter]))
	case 3, 4:
		w.both(w.readings(meter, at, min(at+1+w.IntN(12), w.next[meter])))
	case 5:
		w.both("UPDATE {s} SET v = " + []string{"NULL", "21", "45"}[w.IntN(3)] + where)
	case 6:
		w.both("DELETE FROM {s}" + where)
	case 7:
		w.both(fmt.Sprintf("ALTER STREAM {s} EXPECT %s WHERE meter = %d FROM %s UNTIL %s", []string{"NOTHING", "READINGS"}[w.IntN(2)], meter, slot(at), slot(at+w.IntN(12)+1)))
	default:
		w.exec("CHECKPOINT")
	}
}

// discard moves the retention on by a day, if every meter has reported since.
func (w *twins) discard() {
	w.t.Helper()
	for _, next := range w.next {
		if next <= w.oldest+slotsADay+1 {
			return
		}
	}
	w.oldest += slotsADay
	// The cutoff moves on with the clock, so the first slot after it is not written to.
	w.exec("ALTER STREAM raw SET (retention = now() - " + slot(w.oldest) + ")")
	w.exec("CHECKPOINT")
	// An aggregate over time keeps two more buckets.
	harness.Expect(w.t, w.conn, "SELECT count(*) FROM raw WHERE ts < "+slot(w.oldest-6*slotsAnHour), "0")
	w.exec("ALTER STREAM raw RESET (retention)")
}

const overTime = `SELECT site, time_bucket('3h', ts) AS at, duration_where(v > 20) AS warm, round(integral(v, 'hour')::numeric, 6) AS area,
	round(time_avg(v, 'linear')::numeric, 6) AS mean, round(increase(v), 6) AS gain, count(*) AS n FROM %s GROUP BY 1, 2`

// A fill takes the plain results from its history query. In these a gap has no unknown value, a silent
// bucket would divide by zero, and the readings are filtered, ordered and told apart.
const (
	counts = `SELECT meter, time_bucket('1h', ts) AS at, 60 / count(*) AS apart, meter + count(*) AS n FROM %s GROUP BY 1, 2`
	mixed  = `SELECT meter, time_bucket('6h', ts) AS at, sum(greatest(v, 21)) FILTER (WHERE v < 45) AS total, count(DISTINCT v) AS kinds,
	string_agg(v::text, ' ' ORDER BY ts) AS listed FROM %s WHERE v IS DISTINCT FROM 20 GROUP BY 1, 2`
)

var pairs = [][2]string{
	{"SELECT * FROM counts", fmt.Sprintf(counts, "kept")},
	{"SELECT * FROM mixed", fmt.Sprintf(mixed, "kept")},
	{"SELECT * FROM spans", fmt.Sprintf(overTime, "kept")},
	{"SELECT site, meter, hour, total, top, n FROM hourly", "SELECT site, meter, time_bucket('1h', ts) AS hour, sum(v) AS total, max(v) AS top, count(*) AS n FROM kept GROUP BY 1, 2, 3"},
	{"SELECT site, hour, total, low FROM sites", "SELECT site, time_bucket('2h', ts) AS hour, sum(v) AS total, min(v) AS low FROM kept GROUP BY 1, 2"},
	{"SELECT meter, day, total, top FROM daily", "SELECT meter, time_bucket('1 day', ts) AS day, sum(v) AS total, max(v) AS top FROM kept GROUP BY 1, 2"},
	{"SELECT meter, time_bucket('1 day', hour) AS day, sum(total) AS total, max(top) AS top, sum(n) AS n FROM hourly GROUP BY 1, 2",
		"SELECT meter, time_bucket('1 day', ts) AS day, sum(v) AS total, max(v) AS top, count(*) AS n FROM kept GROUP BY 1, 2"},
}

func (w *twins) compare(conn *pgx.Conn) {
	w.t.Helper()
	history := " WITH HISTORY FROM " + slot(0) + " TO " + slot((max(w.next[0], w.next[1], w.next[2], w.next[3])/slotsADay+1)*slotsADay)
	for _, pair := range pairs {
		// A sum of sums is a numeric, whose bounds have a fraction.
		for _, form := range []string{"SELECT to_jsonb(q) FROM (%s) q", `SELECT regexp_replace((to_jsonb(q) - 'channel_stats')::text, '\.0\M', '', 'g') FROM (%s` + history + ") q"} {
			got, want := harness.Text(w.t, conn, fmt.Sprintf(form, pair[0])), harness.Text(w.t, conn, fmt.Sprintf(form, pair[1]))
			if extra := harness.Minus(harness.BagOf(got), harness.BagOf(want)); len(extra) > 0 || want == "" {
				w.t.Fatalf("%s has these rows so many times more than the readings give: %v\nafter:\n%s", fmt.Sprintf(form, pair[0]), extra, strings.Join(w.log[max(0, len(w.log)-8):], ";\n"))
			}
		}
	}
}

func TestBoundsAreThoseOfTheReadings(t *testing.T) {
	t.Parallel()
	w := newTwins(t, harness.Start(t, harness.Options{}).Connect(t), ", v.max_change = '1 per 20 min'")
	for range *steps {
		w.change()
		w.compare(w.conn)
	}
}

func TestOnlyWhatWasTouchedIsRedone(t *testing.T) {
	t.Parallel()
	w := newTwins(t, harness.Start(t, harness.Options{}).Connect(t), "")
	w.both(fmt.Sprintf("INSERT INTO {s} SELECT 0, 0, t, 20 FROM generate_series(%s, %s, '20 min') t ON CONFLICT DO NOTHING", slot(0), slot(2*slotsADay-1)))
	for change, want := range map[string]string{
		// The readings on either side of 10:20 are 09:40 to 11:00.
		"UPDATE raw SET v = 30 WHERE meter = 0 AND ts = '2024-01-01 10:20'":                                "3",
		"INSERT INTO raw VALUES (0, 0, '2024-01-03 00:00', 20)":                                            "2",
		"ALTER STREAM raw EXPECT NOTHING WHERE meter = 0 FROM '2024-01-01 10:10' UNTIL '2024-01-01 10:50'": "3",
		"ALTER STREAM raw SET (max_future = '2 days')":                                                     "0",
		"ALTER STREAM raw SET (period = '10 min')":                                                         "192",
	} {
		w.exec("CHECKPOINT")
		// Nothing fills a roll-up with what a transaction has not committed.
		w.exec("BEGIN")
		w.exec(change)
		if got := harness.Text(t, w.conn, "SELECT pending FROM lacuna.rollups WHERE rollup = 'hourly'"); got != want {
			t.Errorf("%s leaves %s buckets to store, want %s", change, got, want)
		}
		w.exec("ROLLBACK")
	}
}

// Readings that were at a channel's end when they were written may be late by the time that they commit.
func TestOvertakenTransaction(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	w, slow := newTwins(t, server.Connect(t), ""), server.Connect(t)
	for _, length := range []int{1, 40 * slotsADay} {
		from := w.next[0]
		w.next[0] += length + slotsADay
		backlog := w.readings(0, from, from+length)
		harness.Exec(t, slow, "BEGIN;"+strings.ReplaceAll(backlog, "{s}", "raw")+";"+strings.ReplaceAll(backlog, "{s}", "kept"))
		w.both(w.readings(0, w.next[0]-3, w.next[0]))
		w.exec("CHECKPOINT")
		harness.Exec(t, slow, "COMMIT")
		w.compare(w.conn)
	}
}

func TestKillAndBackup(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	w := newTwins(t, server.Connect(t), "")
	for step := range *steps {
		if w.change(); step%10 != 9 {
			continue
		}
		w.discard()
		w.change()
		// The kill comes before, in or after a fill.
		filling := w.conn.PgConn().Exec(context.Background(), "CHECKPOINT")
		time.Sleep(time.Duration(w.IntN(8000)) * time.Microsecond)
		server.Kill()
		_ = filling.Close() // it fails unless it was quick
		server.Restart()
		w.conn = server.Connect(t)
		w.compare(w.conn)
	}
	if w.oldest == 0 {
		t.Error("no reading was discarded")
	}

	w.exec("CHECKPOINT")
	server.Kill()
	server.Restart()
	w.conn = server.Connect(t)
	harness.Expect(t, w.conn, "SELECT sum(pending) FROM lacuna.rollups", "0")

	w.both(w.readings(0, w.oldest+1, w.oldest+30))
	w.compare(restored(t, "--data", server.DataDir))
}

// restored returns a connection to a server that runs on a new backup.
func restored(t *testing.T, source ...string) *pgx.Conn {
	file, dir := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
	for _, args := range [][]string{append([]string{"backup", file}, source...), {"restore", file, "--data", dir}, {"check", "--data", dir}} {
		if output, err := harness.Command(t, args...).CombinedOutput(); err != nil {
			t.Fatalf("lacuna %q: %v\n%s", args, err, output)
		}
	}
	conn := harness.Start(t, harness.Options{DataDir: dir}).Connect(t)
	harness.Exec(t, conn, "SET TimeZone = 'UTC'")
	return conn
}

func TestCluster(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.ClusterOptions{Partitions: 6, Lease: 4 * time.Second})
	var conns []*pgx.Conn
	for _, node := range c.Nodes {
		conns = append(conns, node.Connect(t))
	}
	w := newTwins(t, conns[0], "")
	for step := range *steps / 2 {
		w.conn = conns[step%len(conns)]
		if w.change(); step%5 == 4 {
			w.discard()
			w.compare(conns[(step+1)%len(conns)])
		}
	}

	// Until the others take over, the dead node's channels are candidates. No other row may differ.
	const certain = "SELECT meter, hour, total FROM hourly WITH HISTORY FROM '2024-01-01Z' TO '2024-01-03Z' ANSWERS CERTAIN"
	before := harness.BagOf(harness.Text(t, conns[1], certain))
	c.Nodes[0].Kill()
	w.conn = conns[1]
	if rows, err := w.conn.Query(t.Context(), "SELECT count(*) FROM ("+certain+") h"); err == nil {
		if count, err := pgx.CollectOneRow(rows, pgx.RowTo[int]); err == nil && count > len(before) {
			t.Errorf("%d certain rows without a node, and %d with it", count, len(before))
		}
	}
	c.WaitBalanced()
	w.compare(conns[2])

	// Whichever node filled the roll-ups, one does now.
	w.both(w.readings(1, w.next[1], w.next[1]+slotsADay))
	w.next[1] += slotsADay
	harness.Eventually(t, "the buckets are stored", func() bool { return harness.Text(t, w.conn, "SELECT sum(pending) FROM lacuna.rollups") == "0" })
	w.compare(restored(t, "--nats", c.NATS.URLs(), "--cluster", c.Name))
}
