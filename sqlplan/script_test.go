package sqlplan_test

// A script is statements, each followed by what it gives:
//
//	# a comment
//	> SELECT 1 AS a,
//	  2 AS b              a statement goes on over indented lines
//	a|b
//	1|2
//	other> COMMIT         a name before > picks another session
//	< 1,2                 a line of data for COPY FROM
//	> \reopen             closes the archive and opens it again
//
// The scripts in testdata/postgres must also give the same on PostgreSQL, details
// and hints aside. Run the tests with -update to rewrite the outputs.

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/ingest"
	"lacuna/internal/sqlerr"
	"lacuna/internal/testpg"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
	"lacuna/sqlplan/sqltest"
)

var update = flag.Bool("update", false, "rewrite the scripts' outputs")

type step struct {
	line                  int
	session, sql, data    string
	source, output, after string
}

var prompt = regexp.MustCompile(`^(\w*)> (.*)`)

func readScript(t *testing.T, path string) []*step {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	steps := []*step{{}}
	for i, line := range strings.Split(strings.TrimSuffix(string(content), "\n"), "\n") {
		last := steps[len(steps)-1]
		switch match := prompt.FindStringSubmatch(line); {
		case match != nil:
			steps = append(steps, &step{line: i + 1, session: match[1], sql: match[2], source: line + "\n"})
		case line == "" || line[0] == '#':
			last.after += line + "\n"
		case last.output == "" && strings.HasPrefix(line, "  "):
			last.sql, last.source = last.sql+"\n"+line, last.source+line+"\n"
		case last.output == "" && strings.HasPrefix(line, "< "):
			last.data, last.source = last.data+line[2:]+"\n", last.source+line+"\n"
		default:
			last.output += line + "\n"
		}
	}
	return steps
}

// transcript is a Client that writes down what it is given.
type transcript struct {
	strings.Builder
	session *sqlplan.Session
	data    string
}

func (c *transcript) row(cells []string) {
	if line := strings.Join(cells, "|"); line != "" {
		c.WriteString(line + "\n")
	} else {
		c.WriteString("(empty)\n")
	}
}

func (c *transcript) Columns(columns []sqlplan.Column) error {
	var names []string
	for _, column := range columns {
		names = append(names, column.Name)
	}
	c.row(names)
	return nil
}

func (c *transcript) Rows(batch *vector.Batch) error {
	for i := range batch.Len {
		var cells []string
		for _, column := range batch.Cols {
			cell := "NULL"
			if !column.IsNull(i) {
				cell = string(types.AppendText(nil, column.Type, column.Value(i), c.session.Style()))
			}
			cells = append(cells, cell)
		}
		c.row(cells)
	}
	return nil
}

func (c *transcript) CopyOut([]sqlplan.Column, sqlplan.CopyFormat) error { return nil }

func (c *transcript) CopyIn(w *sqlplan.Writer, format sqlplan.CopyFormat) error {
	return ingest.Copy(io.NopCloser(strings.NewReader(c.data)), format, w)
}

func (c *transcript) Complete(tag string) error {
	c.WriteString(tag + "\n")
	return nil
}

func (c *transcript) report(severity string, err *sqlerr.Error) {
	if severity == "ERROR" {
		severity += " " + string(err.Code)
	}
	fmt.Fprintf(c, "%s: %s\n", severity, err.Message)
	for _, extra := range [][2]string{{"DETAIL", err.Detail}, {"HINT", err.Hint}, {"WHERE", err.Where}} {
		for line := range strings.Lines(extra[1]) {
			fmt.Fprintf(c, "%s: %s\n", extra[0], strings.TrimSuffix(line, "\n"))
		}
	}
}

// fixture is an engine over a temporary directory, with sessions by name.
type fixture struct {
	t       testing.TB
	dir     string
	options sqlplan.Options
	engine  *sqlplan.Engine
	clients map[string]*transcript
	// join is nil for a single server.
	join func() (*sqlplan.Engine, error)
}

func newFixture(t testing.TB, options sqlplan.Options) *fixture {
	f := &fixture{t: t, dir: t.TempDir(), options: options}
	f.open()
	t.Cleanup(f.close)
	return f
}

func (f *fixture) open() {
	var err error
	if f.join != nil {
		f.engine, err = f.join()
	} else {
		f.engine, err = sqltest.Open(f.dir, f.options)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	f.clients = map[string]*transcript{}
}

func (f *fixture) close() {
	for _, client := range f.clients {
		client.session.Close()
	}
	if err := f.engine.Close(); err != nil {
		f.t.Error(err)
	}
}

// client returns the session of the named user.
func (f *fixture) client(name string) *transcript {
	if f.clients[name] == nil {
		client := &transcript{}
		notify := func(n sqlplan.Notice) { client.report(n.Severity, n.Error) }
		var err error
		if client.session, err = f.engine.NewSession(sqlplan.SessionOptions{User: name, Database: "test", Notify: notify}); err != nil {
			f.t.Fatal(err)
		}
		f.clients[name] = client
	}
	return f.clients[name]
}

// take returns what the client has been given since the last call, and then err.
func (c *transcript) take(err error) string {
	if err != nil {
		c.report("ERROR", sqlerr.From(err))
	}
	defer c.Reset()
	return c.String()
}

func (c *transcript) query(sql string) string {
	return c.take(c.session.Query(context.Background(), sql, c))
}

func eachScript(t *testing.T, pattern string, run func(t *testing.T, path string, steps []*step)) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no script matches %s", pattern)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { run(t, path, readScript(t, path)) })
	}
}

// clockTime matches the times in messages that depend on when the test runs.
var clockTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`)

func TestScripts(t *testing.T) {
	eachScript(t, "testdata/*/*.txt", func(t *testing.T, path string, steps []*step) {
		f := newFixture(t, sqlplan.Options{})
		checkScript(t, path, steps, func(s *step) string {
			if s.sql == `\reopen` {
				f.close()
				f.open()
				return ""
			}
			client := f.client(s.session)
			client.data = s.data
			return clockTime.ReplaceAllString(client.query(s.sql), "<time>")
		})
	})
}

// checkScript compares what each step gives with its output, or with -update rewrites the outputs.
func checkScript(t *testing.T, path string, steps []*step, run func(*step) string) {
	rewritten := steps[0].after
	for _, s := range steps[1:] {
		got := run(s)
		if got != s.output && !*update {
			t.Errorf("%s:%d: %s\ngot:\n%swant:\n%s", path, s.line, s.sql, got, s.output)
		}
		rewritten += s.source + got + s.after
	}
	if *update {
		if err := os.WriteFile(path, []byte(rewritten), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

var extras = regexp.MustCompile(`(?m)^(DETAIL|HINT|WHERE): .*\n`)

func TestScriptsOnPostgreSQL(t *testing.T) {
	server := testpg.New(t, testpg.Options{})
	admin := server.Connect(t)
	databases := 0
	eachScript(t, "testdata/postgres/*.txt", func(t *testing.T, path string, steps []*step) {
		databases++
		config := admin.Config().Config.Copy()
		config.Database = fmt.Sprint("script", databases)
		if _, err := admin.Exec(t.Context(), "CREATE DATABASE "+config.Database); err != nil {
			t.Fatal(err)
		}
		var out transcript
		config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { out.report(n.Severity, &sqlerr.Error{Message: n.Message}) }
		conns := map[string]*pgconn.PgConn{}
		for _, s := range steps[1:] {
			if conns[s.session] == nil {
				conn, err := pgconn.ConnectConfig(t.Context(), config)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = conn.Close(context.Background()) })
				conns[s.session] = conn
			}
			err := runOnPostgreSQL(t.Context(), conns[s.session], s, &out)
			if refusal := new(pgconn.PgError); errors.As(err, &refusal) {
				err = sqlerr.New(sqlerr.Code(refusal.Code), "%s", refusal.Message)
			}
			if got, want := out.take(err), extras.ReplaceAllString(s.output, ""); got != want {
				t.Errorf("%s:%d: %s\nPostgreSQL gives:\n%sthe script has:\n%s", path, s.line, s.sql, got, want)
			}
		}
	})
}

func runOnPostgreSQL(ctx context.Context, conn *pgconn.PgConn, s *step, out *transcript) error {
	if s.data != "" {
		tag, err := conn.CopyFrom(ctx, strings.NewReader(s.data), s.sql)
		if err != nil {
			return err
		}
		return out.Complete(tag.String())
	}
	results := conn.Exec(ctx, s.sql)
	for results.NextResult() {
		result := results.ResultReader()
		var names []string
		for _, field := range result.FieldDescriptions() {
			names = append(names, field.Name)
		}
		if names != nil {
			out.row(names)
		}
		for result.NextRow() {
			var cells []string
			for _, value := range result.Values() {
				if value == nil {
					value = []byte("NULL")
				}
				cells = append(cells, string(value))
			}
			out.row(cells)
		}
		if tag, err := result.Close(); err == nil {
			_ = out.Complete(tag.String())
		}
	}
	return results.Close()
}
