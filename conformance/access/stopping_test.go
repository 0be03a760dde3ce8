package access

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

const crossJoin = "SELECT count(*) FROM generate_series(1, 1000000000) a, generate_series(1, 10000) b"

// Each of these would take from many seconds to many days, most of them within one call of one function.
func TestEveryStatementStops(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Expect(t, conn, "SELECT repeat('a', 1000000) LIKE '%' || repeat('a', 100000) || 'b'", "f")
	harness.Exec(t, conn, "SET statement_timeout = 50")
	each := func(count int, format, separator string) string {
		parts := make([]string, count)
		for i := range parts {
			parts[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
		}
		return strings.Join(parts, separator)
	}
	const digits, zeros = "(repeat('7', 16000) || '.' || repeat('3', 16000))::numeric", "('1.' || repeat('0', 16000) || '1')::numeric"
	for _, sql := range []string{
		crossJoin,
		"SELECT repeat('a', 1000000) LIKE '%' || repeat('a', 100000) || '_b'",
		"SELECT repeat('a', 1000000) ILIKE '%' || repeat('a', 100000) || '_b%'",
		"SELECT repeat('a', 1000000) ~ (repeat('a?', 5000) || 'b')",
		"SELECT repeat('a', 1000000) SIMILAR TO repeat('%a', 2000) || 'b'",
		"SELECT regexp_count(repeat('a', 1000000), 'a*b|a')",
		"SELECT length(regexp_replace(repeat('a', 1000000), 'a*b|a', 'x', 'g'))",
		"SELECT count(*) FROM regexp_split_to_table(repeat('a', 1000000), 'a*b|a')",
		"SELECT position(repeat('a', 2000000) || 'b' IN repeat('a', 4000000))",
		"SELECT length(replace(repeat('a', 4000000), repeat('a', 2000000) || 'b', ''))",
		"SELECT length(translate(repeat('a', 1000000), repeat('é', 1000000) || 'a', ''))",
		"SELECT length(ltrim(repeat('a', 1000000), repeat('é', 1000000) || 'a'))",
		"SELECT array_fill(1, '{100000}') && array_fill(2, '{100000}')",
		"SELECT ('[' || repeat('1,', 30000) || '2]')::jsonb @> ('[' || repeat('2,', 30000) || '2]')::jsonb",
		"SELECT length(json_strip_nulls((repeat('[', 5000) || repeat('1,', 100000) || '1' || repeat(']', 5000))::json)::text)",
		"SELECT log(" + zeros + ", " + digits + ") FROM generate_series(1, 100)",
		"SELECT count(*) FROM generate_series(1, 100000) i WHERE -i = ALL (array_fill(-i, '{100000}'))",
		"SELECT " + each(1600, "length(factorial(30000 + #)::text)", ", "),
		"SELECT FROM generate_series(1, 2) a, generate_series(1, 2) b WHERE a = b AND " + each(20000, "a > -#", " AND "),
		"SELECT FROM generate_series(1, 2) a WHERE " + each(20000, "a > -#", " AND ") + " OR " + each(20000, "a < #", " AND "),
	} {
		if _, err := conn.PgConn().Exec(t.Context(), sql).ReadAll(); codeOf(err) != "57014" || !strings.Contains(err.Error(), "timeout") {
			t.Errorf("%.200s\ngave %v", sql, err)
		}
	}
	_, err := conn.Prepare(t.Context(), "", "SELECT "+each(1600, "length(factorial(30000 + #)::text)", ", "))
	if codeOf(err) != "57014" {
		t.Errorf("preparing gave %v", err)
	}
}

func (f *fixture) awaitActive(user string, count int) {
	f.t.Helper()
	harness.Eventually(f.t, fmt.Sprint(count, " statements of ", user), func() bool {
		return harness.Text(f.t, f.admin, "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND usename = '"+user+"'") == fmt.Sprint(count)
	})
}

// begin sends a statement and reads nothing.
func begin(conn *pgx.Conn, sql string) (finish func() error) {
	results := conn.PgConn().Exec(context.Background(), sql)
	return results.Close
}

func TestStatementsSayWhyTheyStopped(t *testing.T) {
	f := start(t)
	const sleep = "SELECT pg_sleep(1000)"
	request := func(ctx context.Context) (reply chan *http.Response) {
		reply = make(chan *http.Response, 1)
		go func() {
			response, _ := f.web.Do(f.request("rita", "POST /query", sleep).WithContext(ctx)) //nolint:bodyclose // the caller's
			reply <- response
		}()
		return reply
	}
	rita := f.connect("rita")
	begin(rita, crossJoin)
	ctx, hangUp := context.WithCancel(t.Context())
	request(ctx)
	f.awaitActive("rita", 2)
	hangUp()
	must(t, rita.PgConn().Conn().Close())
	f.awaitActive("rita", 0)
	harness.Eventually(t, "both to be counted as lost clients", func() bool { return f.metrics()[`lacuna_errors_total{code="08006"}`] == 2 })

	// This one is soon waiting for its client to read, and its connection outlives the cancel.
	rita = f.connect("rita")
	harness.Exec(t, rita, "SET statement_timeout = 300")
	finish := begin(rita, "SELECT repeat('x', 100000) FROM generate_series(1, 1000000000)")
	harness.Eventually(t, "a timeout", func() bool { return f.metrics()[`lacuna_errors_total{code="57014"}`] == 1 })
	if err := finish(); codeOf(err) != "57014" {
		t.Errorf("a client that did not read got %v", err)
	}
	harness.Exec(t, rita, "RESET statement_timeout")

	finish = begin(rita, sleep)
	reply := request(t.Context())
	f.awaitActive("rita", 2)
	f.Stop()
	if err := finish(); codeOf(err) != "57P01" {
		t.Errorf("at shutdown: %v", err)
	}
	response := <-reply
	if response == nil || response.StatusCode != http.StatusServiceUnavailable {
		t.Fatalf("at shutdown: %v", response)
	}
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), "57P01") || !strings.Contains(string(body), "shutting down") {
		t.Errorf("at shutdown: %s", body)
	}
}
