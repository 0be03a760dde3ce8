package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

// system is a database under test.
type system interface {
	// rows runs SQL and returns its rows, with "|" between values.
	rows(sql string) []string
	// time runs a query and discards its rows.
	time(sql string) time.Duration
	// load copies a CSV into a table, durably.
	load(table, path string)
}

// wire is a system that speaks PostgreSQL's protocol. Its times include sending every row.
type wire struct {
	t    *testing.T
	url  string
	conn *pgx.Conn
}

func connect(t *testing.T, url string) *wire {
	conn, err := pgx.Connect(context.Background(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return &wire{t: t, url: url, conn: conn}
}

func (w *wire) rows(sql string) (rows []string) {
	results, err := w.conn.PgConn().Exec(context.Background(), sql).ReadAll()
	if err != nil {
		w.t.Fatalf("%s: %v", sql, err)
	}
	for _, row := range results[len(results)-1].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			values[i] = string(value)
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return rows
}

func (w *wire) time(sql string) time.Duration {
	began := time.Now()
	if err := w.conn.PgConn().Exec(context.Background(), sql).Close(); err != nil {
		w.t.Fatalf("%s: %v", sql, err)
	}
	return time.Since(began)
}

func (w *wire) load(table, path string) {
	psql := exec.Command(harness.Program(w.t, "psql", "postgresql-client"), "-X", w.url, "-c", fmt.Sprintf(`\copy %s FROM %s CSV`, table, quote(path)))
	if output, err := psql.CombinedOutput(); err != nil {
		w.t.Fatalf("loading %s: %v\n%s", table, err, output)
	}
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// duck is DuckDB's shell on a file. Its times include no printing or sending of rows.
type duck struct {
	t   *testing.T
	in  io.Writer
	out *bufio.Scanner
}

func startDuck(t *testing.T, program, file string) *duck {
	shell := exec.Command(program, "-batch", "-bail", "-noheader", "-list", "-nullvalue", "", file)
	in, err := shell.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := shell.StdoutPipe()
	if shell.Stderr = t.Output(); err == nil {
		err = shell.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = in.Close()
		_ = shell.Wait()
	})
	d := &duck{t: t, in: in, out: bufio.NewScanner(out)}
	d.rows("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
	return d
}

func (d *duck) send(input string) (lines []string) {
	const marker = "<<done>>"
	// Times are kept as UTC with no zone, since DuckDB's date functions are many times slower with one.
	input = strings.ReplaceAll(input, "timestamptz", "timestamp")
	fmt.Fprintf(d.in, "%s\n.print %s\n", input, marker)
	for d.out.Scan() {
		if d.out.Text() == marker {
			return lines
		}
		lines = append(lines, d.out.Text())
	}
	d.t.Fatalf("DuckDB stopped at: %s", input)
	return nil
}

func (d *duck) rows(sql string) []string { return d.send(sql + ";") }

func (d *duck) time(sql string) time.Duration {
	began := time.Now()
	d.send(".mode trash\n" + sql + ";\n.mode list")
	return time.Since(began)
}

func (d *duck) load(table, path string) {
	d.rows(fmt.Sprintf("COPY %s FROM %s (FORMAT csv, HEADER false); CHECKPOINT", table, quote(path)))
}

func bytesUnder(t *testing.T, dir string) (total int64) {
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return total
}

func number(t *testing.T, text string) float64 {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatal(err)
	}
	return f
}
