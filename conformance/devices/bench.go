package devices

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/answer"
	"lacuna/conformance/internal/harness"
)

// node is a connection to a server.
type node struct {
	server  *harness.Server
	conn    *pgconn.PgConn
	notices []string
}

// bench is one worker's connections. Its world lives in a schema of its own.
type bench struct {
	tb     testing.TB
	schema string
	// nodes take turns to be written to and asked. The oracle has the true history in a temporary table.
	nodes  []*node
	oracle *node
	turn   int
}

func newBench(tb testing.TB, servers []*harness.Server, schema string) *bench {
	b := &bench{tb: tb, schema: schema, oracle: connect(tb, servers[0])}
	for _, server := range servers {
		b.nodes = append(b.nodes, connect(tb, server))
	}
	return b
}

func connect(tb testing.TB, server *harness.Server) *node {
	n := &node{server: server}
	config, err := pgconn.ParseConfig(server.URL())
	if err != nil {
		tb.Fatal(err)
	}
	config.RuntimeParams["timezone"] = "UTC"
	config.RuntimeParams["statement_timeout"] = "30s"
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { n.notices = append(n.notices, notice.Message) }
	if n.conn, err = pgconn.ConnectConfig(tb.Context(), config); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = n.conn.Close(context.Background()) })
	return n
}

func (b *bench) next() *node {
	b.turn++
	return b.nodes[b.turn%len(b.nodes)]
}

// execute returns the rows of the last of some statements.
func (n *node) execute(ctx context.Context, w *world, statements ...string) ([][][]byte, error) {
	sql := strings.Join(statements, ";\n")
	if w.live {
		sql = strings.ReplaceAll(sql, present, w.end.UTC().Format("'2006-01-02 15:04:05.999Z'"))
	}
	n.notices = nil
	// Even a hang that ignores statement_timeout is reported with its script.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	results, err := n.conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

// load replaces the worker's world. It returns a fault if the server refuses any of it or does not hold what it was sent.
func (b *bench) load(ctx context.Context, w *world) (*fault, error) {
	if _, err := b.oracle.execute(ctx, w, slices.Concat([]string{"DROP SCHEMA IF EXISTS " + b.schema + " CASCADE", "CREATE SCHEMA " + b.schema,
		"SET search_path = " + b.schema, "DROP TABLE IF EXISTS truth"}, w.table())...); err != nil {
		return nil, err
	}
	for _, n := range b.nodes {
		if _, err := n.execute(ctx, w, append([]string{"RESET ALL", "SET search_path = " + b.schema}, w.settings()...)...); err != nil {
			return nil, err
		}
	}
	for _, s := range w.steps("_" + b.schema) {
		var err error
		if s.batch != nil {
			err = b.send(ctx, b.next(), w, s.batch)
		} else if !s.implied {
			_, err = b.next().execute(ctx, w, s.sql)
		}
		if err != nil {
			return &fault{kind: "refused to load", detail: fmt.Sprintf("%v, in %.80q", err, s.sql)}, nil
		}
	}
	return b.checkStored(ctx, w)
}

func (b *bench) checkStored(ctx context.Context, w *world) (*fault, error) {
	// Retention moves on while the world is in use.
	since := w.start.Add(-day)
	if !w.keepFrom.IsZero() {
		since = w.keepFrom.Add(liveFor)
	}
	want := 0
	for _, v := range w.devices {
		for _, r := range v.readings {
			if r.fate < deleted && r.at.After(since) {
				want++
			}
		}
	}
	rows, err := b.next().execute(ctx, w, "SELECT count(*) FROM s WHERE time > "+w.columnTime(since))
	if err != nil || string(rows[0][0]) == fmt.Sprint(want) {
		return nil, err
	}
	return &fault{kind: "readings lost or doubled", detail: fmt.Sprintf("s has %s readings after %s, and should have %d", rows[0][0], w.stamp(since), want)}, nil
}

// try asks a query of Lacuna and of the oracle. An error means that the run cannot go on.
func (b *bench) try(ctx context.Context, w *world, q *query) (*hearing, error) {
	h, n := &hearing{world: w, query: q}, b.next()
	h.asked.from = time.Now()
	rows, err := n.execute(ctx, w, q.statements(w)...)
	h.asked.until = time.Now()
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if err != nil && !refused {
		return nil, fmt.Errorf("%w, in:\n%s", err, h.script())
	}
	allowed := w.truthsFor(q, h.asked)
	if allowed == nil || w.live && h.asked.until.Sub(w.end) > liveFor {
		h.skipped = true
		return h, nil
	}
	if h.truths = allowed[0]; refused {
		h.judgeRefusal(refusal)
		return h, nil
	}
	h.cut = slices.ContainsFunc(n.notices, func(notice string) bool { return strings.Contains(notice, "LIMIT") })
	for _, fields := range rows {
		row, err := answer.ParseLabelled(fields)
		if err != nil {
			return nil, fmt.Errorf("%w, in:\n%s", err, h.script())
		}
		h.rows = append(h.rows, row)
	}
	if q.overTime {
		h.judgeOverTime()
		return h, nil
	}
	// The likeliest comes first, and is the one to report if none fits.
	var first *hearing
	for _, truths := range allowed {
		h := new(*h)
		h.truths = truths
		if h.watched, err = b.askOracle(ctx, w, q, truths.watched); err == nil && truths.whole != nil {
			h.whole, err = b.askOracle(ctx, w, q, truths.whole)
		}
		if h.fault = h.judge(); h.fault == nil || err != nil {
			return h, err
		}
		first = cmp.Or(first, h)
	}
	return first, nil
}

func (b *bench) askOracle(ctx context.Context, w *world, q *query, readings history) ([]answer.Row, error) {
	fields, err := b.oracle.execute(ctx, w, q.plain(readings))
	if err != nil {
		return nil, fmt.Errorf("the oracle: %w, in:\n%s", err, q.plain(readings))
	}
	rows := make([]answer.Row, len(fields))
	for i := range fields {
		rows[i] = answer.ParseRow(fields[i])
	}
	return rows, nil
}
