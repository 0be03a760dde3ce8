package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

// The load has a writer and a reader on each node. Writer w sends slot after slot for its own
// sensors, to fleet, which has a period, and to events, which is taken as complete and so would
// give a false certain for any stale read. It sends the same to points as line protocol, and never sends one twice.
const (
	sensorsAWriter = 12
	alarm          = 95
	loadSchema     = `
		CREATE STREAM fleet (sensor int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 99), PRIMARY KEY (sensor, ts));
		CREATE STREAM events (sensor int, ts timestamptz, v int, PRIMARY KEY (sensor, ts)) WITH (complete = true);
		CREATE STREAM points (sensor int, ts timestamptz, v int, PRIMARY KEY (sensor, ts));
		CREATE STREAM tally (sensor int, ts timestamptz, n int, PRIMARY KEY (sensor, ts));
		CREATE TABLE sensors AS SELECT id FROM generate_series(0, 35) id;
		CREATE TABLE notes (id serial PRIMARY KEY, writer int, slot int);
		CREATE PRODUCER everyone ON fleet WHERE sensor IN (SELECT id FROM sensors) WITH (period = '1s', starts = '2026-01-01 00:00:00+00');
		INSERT INTO tally SELECT id, '2026-01-01', 0 FROM sensors`
)

func trueValue(sensor, slot int) int { return (sensor*37 + slot*slot*11 + slot) % 100 }

func timeOf(slot int) time.Time { return time.Date(2026, 1, 1, 0, 0, slot, 0, time.UTC) }

func at(slot int) string { return "'" + timeOf(slot).Format(time.RFC3339) + "'" }

// fate is what a writer was told of a statement.
type fate int

const (
	inDoubt fate = iota
	acknowledged
	refused
)

// ledger has, by slot, the fates of one writer's statements of one kind.
type ledger struct {
	mu    sync.Mutex
	fates []fate
}

// bounds returns how many have certainly been committed, and how many may have been.
func (l *ledger) bounds() (least, most int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.fates {
		if f == acknowledged {
			least++
		}
		if f != refused {
			most++
		}
	}
	return least, most
}

func (l *ledger) slots() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.fates)
}

type load struct {
	t    *testing.T
	urls []atomic.Pointer[string]
	// posts has where each node takes line protocol.
	posts   []atomic.Pointer[string]
	ledgers []map[string]*ledger
	stop    context.CancelFunc
	running sync.WaitGroup
	// answers counts those that were checked, and degraded those that named an unserved partition.
	answers, degraded atomic.Int64
}

var kinds = []string{"fleet", "events", "points", "tally", "notes"}

func startLoad(t *testing.T, c *harness.Cluster) *load {
	harness.Exec(t, c.Nodes[0].Connect(t), loadSchema)
	l := &load{t: t, urls: make([]atomic.Pointer[string], len(c.Nodes)), posts: make([]atomic.Pointer[string], len(c.Nodes))}
	l.follow(c)
	for range c.Nodes {
		ledgers := map[string]*ledger{}
		for _, kind := range kinds {
			ledgers[kind] = &ledger{}
		}
		l.ledgers = append(l.ledgers, ledgers)
	}
	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	for node := range c.Nodes {
		l.running.Go(func() { l.repeat(ctx, node, func(conn *pgconn.PgConn) { l.write(conn, node) }) })
		l.running.Go(func() { l.repeat(ctx, node, func(conn *pgconn.PgConn) { l.read(conn) }) })
	}
	t.Cleanup(l.finish)
	return l
}

// follow notes the nodes' addresses, which a restart changes.
func (l *load) follow(c *harness.Cluster) {
	for i, node := range c.Nodes {
		l.urls[i].Store(new(node.URL()))
		l.posts[i].Store(new("http://" + node.HTTPAddress + "/write?precision=s"))
	}
}

func (l *load) finish() {
	l.stop()
	l.running.Wait()
}

func (l *load) repeat(ctx context.Context, node int, work func(*pgconn.PgConn)) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		conn, err := pgconn.Connect(ctx, *l.urls[node].Load())
		if err != nil {
			continue
		}
		for ; ctx.Err() == nil && !conn.IsClosed(); time.Sleep(10 * time.Millisecond) {
			work(conn)
		}
		_ = conn.Close(context.Background())
	}
}

// run fails the test on an error that no fault explains.
func (l *load) run(conn *pgconn.PgConn, sql string) (rows [][][]byte, told fate) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	results, err := conn.Exec(ctx, sql).ReadAll()
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return results[0].Rows, acknowledged
	case ctx.Err() != nil:
		l.t.Errorf("%s hangs", sql)
	case answered && slices.Contains([]string{"58000", "40001", "58030", "25006"}, refusal.Code):
		return nil, refused
	case answered && refusal.Code != "08007" && refusal.Code != "57P01":
		l.t.Errorf("%.200s: %v", sql, err)
	}
	return nil, inDoubt
}

// post is run for a slot of points.
func (l *load) post(writer, slot int) fate {
	var lines strings.Builder
	for sensor := writer * sensorsAWriter; sensor < (writer+1)*sensorsAWriter; sensor++ {
		fmt.Fprintf(&lines, "points,sensor=%d v=%di %d\n", sensor, trueValue(sensor, slot), timeOf(slot).Unix())
	}
	reply, err := (&http.Client{Timeout: harness.Patience}).Post(*l.posts[writer].Load(), "text/plain", strings.NewReader(lines.String()))
	if os.IsTimeout(err) {
		l.t.Errorf("slot %d of points hangs", slot)
	}
	if err != nil {
		return inDoubt
	}
	said, err := io.ReadAll(reply.Body)
	switch err = errors.Join(err, reply.Body.Close()); {
	case reply.StatusCode == http.StatusNoContent:
		return acknowledged
	case reply.StatusCode != http.StatusServiceUnavailable:
		l.t.Errorf("slot %d of points: %s: %s", slot, reply.Status, said)
	case err == nil && !strings.Contains(string(said), "may or may not"):
		return refused
	}
	return inDoubt
}

func (l *load) write(conn *pgconn.PgConn, writer int) {
	for _, kind := range kinds {
		book := l.ledgers[writer][kind]
		book.mu.Lock()
		slot := len(book.fates)
		book.fates = append(book.fates, inDoubt)
		book.mu.Unlock()

		var rows []string
		for sensor := writer * sensorsAWriter; sensor < (writer+1)*sensorsAWriter; sensor++ {
			rows = append(rows, fmt.Sprintf("(%d, %s, %d)", sensor, at(slot), trueValue(sensor, slot)))
		}
		sql := fmt.Sprintf("INSERT INTO %s VALUES %s", kind, strings.Join(rows, ", "))
		switch kind {
		case "tally":
			sql = fmt.Sprintf("UPDATE tally SET n = n + 1 WHERE sensor / %d = %d", sensorsAWriter, writer)
		case "notes":
			sql = fmt.Sprintf("INSERT INTO notes (writer, slot) VALUES (%d, %d)", writer, slot)
		}
		var told fate
		if kind == "points" {
			told = l.post(writer, slot)
		} else {
			_, told = l.run(conn, sql)
		}
		book.mu.Lock()
		book.fates[slot] = told
		book.mu.Unlock()
	}
}

// labelled is a row of a sensor and a number, with its labels.
type labelled struct {
	low, high int
	certain   bool
}

const noBound = 1 << 40

// ask returns a history query's rows by sensor, or nil if it failed.
func (l *load) ask(conn *pgconn.PgConn, sql string) map[int]labelled {
	rows, told := l.run(conn, sql)
	if told != acknowledged {
		return nil
	}
	l.answers.Add(1)
	answer, degraded := map[int]labelled{}, false
	for _, row := range rows {
		sensor, _ := strconv.Atoi(string(row[0]))
		bounds := struct{ N []json.RawMessage }{[]json.RawMessage{slices.Clone(row[1]), slices.Clone(row[1])}}
		if row[3] != nil && json.Unmarshal(row[3], &bounds) != nil {
			l.t.Errorf("%s gave the bounds %s", sql, row[3])
		}
		r := labelled{certain: string(row[2]) == "certain"}
		var lowErr, highErr error
		r.low, lowErr = strconv.Atoi(string(bounds.N[0]))
		if r.high, highErr = strconv.Atoi(string(bounds.N[1])); highErr != nil {
			r.high = noBound
		}
		if lowErr != nil {
			r.low = -noBound
		}
		answer[sensor], degraded = r, degraded || strings.Contains(string(row[4]), "is not served")
	}
	if degraded {
		l.degraded.Add(1)
	}
	return answer
}

// read holds answers against the true values, and against what was acknowledged before it asked.
func (l *load) read(conn *pgconn.PgConn) {
	l.readCounts(conn)
	to := l.ledgers[0]["fleet"].slots()
	from := max(0, to-6)
	window := fmt.Sprintf(" WITH HISTORY FROM %s TO %s", at(from), at(to))
	sums := l.ask(conn, "SELECT sensor, sum(v) AS n FROM fleet GROUP BY sensor"+window)
	total := l.ask(conn, "SELECT 0, sum(v) AS n FROM fleet"+window)
	allClear := l.ask(conn, fmt.Sprintf("SELECT id, 0 AS n FROM sensors WHERE NOT EXISTS (SELECT FROM fleet WHERE sensor = id AND v > %d)%s", alarm, window))
	trueTotal := 0
	for sensor := 0; sensor < len(l.urls)*sensorsAWriter && from < to; sensor++ {
		sum, isClear := 0, true
		for slot := from; slot < to; slot++ {
			sum, isClear = sum+trueValue(sensor, slot), isClear && trueValue(sensor, slot) <= alarm
		}
		if row, listed := sums[sensor]; sums != nil && (!listed || sum < row.low || sum > row.high) {
			l.t.Errorf("sensor %d sums to %d%s, and the answer has %+v", sensor, sum, window, row)
		}
		if row, listed := allClear[sensor]; allClear != nil && (isClear && !listed || !isClear && row.certain) {
			l.t.Errorf("sensor %d is clear (%t)%s, and the answer has %+v (%t)", sensor, isClear, window, row, listed)
		}
		trueTotal += sum
	}
	if row := total[0]; total != nil && from < to && (trueTotal < row.low || trueTotal > row.high) {
		l.t.Errorf("the total is %d%s, and the answer has %+v", trueTotal, window, row)
	}
}

// readCounts reports whether the plain query was answered.
func (l *load) readCounts(conn *pgconn.PgConn) bool {
	var least []int
	for _, ledgers := range l.ledgers {
		n, _ := ledgers["events"].bounds()
		least = append(least, n)
	}
	history := l.ask(conn, "SELECT sensor, count(*) AS n FROM events GROUP BY sensor WITH HISTORY ALL")
	plain := l.ask(conn, "SELECT sensor, count(*), 'certain', NULL, NULL FROM events GROUP BY sensor")
	for sensor := range len(l.urls) * sensorsAWriter {
		writer := sensor / sensorsAWriter
		_, most := l.ledgers[writer]["events"].bounds()
		for _, answer := range []map[int]labelled{history, plain} {
			if row := answer[sensor]; answer != nil && (row.high < least[writer] || row.low > most) {
				l.t.Errorf("sensor %d has from %d to %d events, and the answer has %+v", sensor, least[writer], most, row)
			}
		}
	}
	return plain != nil
}

// audit checks, once the load has ended, that a node has just what the writers were told.
func (l *load) audit(node *harness.Server) (readings int) {
	t, conn := l.t, node.Connect(l.t)
	for kind, sql := range map[string]string{
		"fleet":  "SELECT sensor, extract(epoch FROM ts - '2026-01-01')::int, v FROM fleet",
		"events": "SELECT sensor, extract(epoch FROM ts - '2026-01-01')::int, v FROM events",
		"points": "SELECT sensor, extract(epoch FROM ts - '2026-01-01')::int, v FROM points",
		"notes":  fmt.Sprintf("SELECT writer * %d + i, slot, NULL FROM notes, generate_series(0, %[1]d - 1) i", sensorsAWriter),
	} {
		stored := map[[2]int]int{}
		for line := range strings.Lines(harness.Text(t, conn, sql)) {
			var sensor, slot, v int
			if n, _ := fmt.Sscanf(line, "%d|%d|%d", &sensor, &slot, &v); n == 3 && v != trueValue(sensor, slot) {
				t.Errorf("%s has the reading %s", kind, line)
			}
			stored[[2]int{sensor, slot}]++
		}
		for sensor := range len(l.urls) * sensorsAWriter {
			for slot, told := range l.ledgers[sensor/sensorsAWriter][kind].fates {
				if n := stored[[2]int{sensor, slot}]; n > 1 || n == 0 && told == acknowledged || n == 1 && told == refused {
					t.Errorf("%s has slot %d of sensor %d %d times, and its writer was told %d", kind, slot, sensor, n, told)
				} else if told == acknowledged && kind != "notes" {
					readings++
				}
			}
		}
	}
	for writer, ledgers := range l.ledgers {
		least, most := ledgers["tally"].bounds()
		harness.Expect(t, conn, fmt.Sprintf("SELECT count(*) FROM tally WHERE sensor / %d = %d AND n BETWEEN %d AND %d", sensorsAWriter, writer, least, most), strconv.Itoa(sensorsAWriter))
	}
	return readings
}
