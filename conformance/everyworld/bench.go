package everyworld

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/answer"
)

// patience bounds one statement, so that even a hang that ignores statement_timeout is reported with its query.
const patience = time.Minute

type limits struct {
	maxWorlds int
	// slowest is how long Lacuna may take over a query.
	slowest time.Duration
}

// bench is one worker's connections. Its archive lives in a schema of its own.
type bench struct {
	lacuna, postgres *pgconn.PgConn
	schema           string
	// nodes are those of a cluster that must answer alike. They have no PostgreSQL.
	nodes []*bench
	limits
	loaded  string
	notices []string
	// spent is the time that Lacuna and PostgreSQL took to answer.
	spent [2]time.Duration
}

func newBench(ctx context.Context, lacunaURL, postgresURL, schema string, limits limits) (*bench, error) {
	b := &bench{schema: schema, limits: limits}
	err := b.connect(ctx, lacunaURL)
	if err == nil {
		b.postgres, err = pgconn.Connect(ctx, postgresURL)
	}
	return b, err
}

func (b *bench) connect(ctx context.Context, lacunaURL string) error {
	config, err := pgconn.ParseConfig(lacunaURL)
	if err != nil {
		return err
	}
	config.RuntimeParams["timezone"] = "UTC"
	config.RuntimeParams["statement_timeout"] = fmt.Sprint(b.slowest.Milliseconds())
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { b.notices = append(b.notices, notice.Message) }
	b.lacuna, err = pgconn.ConnectConfig(ctx, config)
	return err
}

func (b *bench) close(ctx context.Context) error {
	_, err := execute(ctx, b.lacuna, "DROP SCHEMA IF EXISTS "+b.schema+" CASCADE")
	for _, node := range b.nodes {
		err = errors.Join(err, node.lacuna.Close(ctx))
	}
	return errors.Join(err, b.lacuna.Close(ctx), b.postgres.Close(ctx))
}

// execute returns the rows of the last of some statements.
func execute(ctx context.Context, conn *pgconn.PgConn, statements ...string) ([][][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	results, err := conn.Exec(ctx, strings.Join(statements, ";\n")).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

// load replaces the worker's archive, unless it is the same one.
func (b *bench) load(ctx context.Context, a *archive) error {
	script, sequel := a.script("_"+b.schema), a.sequel()
	text := strings.Join(slices.Concat(script, sequel), ";\n")
	if text == b.loaded {
		return nil
	}
	b.loaded = ""
	fresh := []string{"RESET ALL", "DROP SCHEMA IF EXISTS " + b.schema + " CASCADE", "CREATE SCHEMA " + b.schema, "SET search_path = " + b.schema}
	_, err := execute(ctx, b.lacuna, slices.Concat(fresh, script)...)
	for _, statement := range sequel {
		if err == nil {
			_, err = execute(ctx, b.lacuna, statement)
		}
	}
	if err == nil {
		err = b.loadNodes(ctx, a)
	}
	if err != nil {
		return fmt.Errorf("%w, in:\n%s", err, text)
	}
	b.loaded = text
	return nil
}

// outcome is what became of one query.
type outcome struct {
	hearing
	fault *fault
	// printed has the rows in full, sorted.
	printed []string
	// skipped is set if there is no world to judge by, and refused if Lacuna used its right to refuse.
	skipped, refused bool
}

// try asks both servers. An error means that the run cannot go on.
func (b *bench) try(ctx context.Context, a *archive, q *query) (*outcome, error) {
	if err := b.load(ctx, a); err != nil {
		return nil, err
	}
	o := &outcome{hearing: hearing{query: q, worlds: listWorlds(a, q, b.maxWorlds)}}
	if err := b.askPostgres(ctx, a, o); err != nil || o.skipped {
		return o, err
	}
	if err := b.askLacuna(ctx, o); err != nil {
		return nil, fmt.Errorf("%w, in:\n%s", err, replay(a, o))
	}
	if o.fault == nil && !o.refused {
		o.fault = o.judge()
	}
	var err error
	if o.fault == nil {
		o.fault, err = b.askNodes(ctx, o)
	}
	return o, err
}

func (b *bench) askPostgres(ctx context.Context, a *archive, o *outcome) error {
	if o.skipped = len(o.worlds.rows) == 0; o.skipped {
		return nil
	}
	started := time.Now()
	rows, err := execute(ctx, b.postgres, oracleSQL(a, o.query, o.worlds))
	b.spent[1] += time.Since(started)
	// A number may overflow in some world, and PostgreSQL cannot run every FULL JOIN.
	if code := sqlState(err); code == "22003" || code == "0A000" {
		o.skipped = true
		return nil
	}
	if err != nil {
		return fmt.Errorf("PostgreSQL: %w, in:\n%s", err, o.query.postgres)
	}
	o.answers = make([][]answer.Row, len(o.worlds.rows))
	for _, fields := range rows {
		world, err := strconv.Atoi(string(fields[0]))
		if err != nil {
			return err
		}
		o.answers[world] = append(o.answers[world], answer.ParseRow(fields[1:]))
	}
	return nil
}

func (b *bench) askLacuna(ctx context.Context, o *outcome) error {
	statements := []string{o.query.lacuna}
	if o.query.view != "" {
		statements = []string{"DROP VIEW IF EXISTS h", o.query.view, o.query.lacuna}
	}
	b.notices = nil
	started := time.Now()
	rows, err := execute(ctx, b.lacuna, statements...)
	b.spent[0] += time.Since(started)
	switch code := sqlState(err); {
	case code == "0A000" && (o.query.mayRefuse || o.query.unlabelled && o.worlds.doubt):
		o.refused = true
	case code != "":
		o.fault = &fault{kind: err.Error(), world: -1}
	case err != nil:
		return err
	}
	o.cut = slices.ContainsFunc(b.notices, func(notice string) bool { return strings.Contains(notice, "LIMIT") })
	for _, fields := range rows {
		row, err := answer.ParseLabelled(fields)
		if err != nil {
			o.fault = &fault{kind: "malformed row", detail: err.Error(), world: -1}
			break
		}
		o.rows, o.printed = append(o.rows, row), append(o.printed, string(bytes.Join(fields, []byte(" | "))))
	}
	slices.Sort(o.printed)
	return nil
}

func sqlState(err error) string {
	var failure *pgconn.PgError
	if errors.As(err, &failure) {
		return failure.Code
	}
	return ""
}
