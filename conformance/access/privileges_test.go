package access

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

// outcome runs statements, and gives their rows and then their error, if any.
func outcome(t *testing.T, conn *pgx.Conn, sql string) (rows string, failure *pgconn.PgError) {
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	for _, result := range results {
		for _, row := range result.Rows {
			rows += fmt.Sprintf("%q\n", row)
		}
	}
	if failure = new(pgconn.PgError); err != nil && !errors.As(err, &failure) {
		t.Fatalf("%s: %v", sql, err)
	}
	return rows, failure
}

func TestPrivilegesAreThoseOfPostgreSQL(t *testing.T) {
	t.Parallel()
	lacuna := harness.Start(t, harness.Options{Env: []string{"LACUNA_ADMIN_USER=admin", "LACUNA_ADMIN_PASSWORD=admin"}})
	postgres := testpg.New(t, testpg.Options{})
	harness.Exec(t, postgres.Connect(t), "CREATE USER admin SUPERUSER")
	conns := map[string]*pgx.Conn{}
	run := func(address, user, sql string) string {
		url := "postgres://" + user + ":" + user + "@" + address + "/postgres?sslmode=disable"
		if sql[0] == '\\' {
			return harness.Psql(t, url, sql)
		}
		if conns[url] == nil {
			conn, err := pgx.Connect(t.Context(), url)
			must(t, err)
			t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
			conns[url] = conn
		}
		rows, failure := outcome(t, conns[url], sql)
		return rows + failure.Code
	}
	script, err := os.ReadFile("testdata/privileges.sql")
	must(t, err)
	for line := range strings.Lines(string(script)) {
		if user, sql, ok := strings.Cut(strings.TrimSpace(line), ": "); ok && line[0] != '#' {
			if got, want := run(lacuna.Address, user, sql), run(fmt.Sprint("127.0.0.1:", postgres.Port), user, sql); got != want {
				t.Errorf("%sgot:\n%s\nwant:\n%s", line, got, want)
			}
		}
	}
}

func TestARevokeHoldsOnEveryWayIn(t *testing.T) {
	f := start(t)
	harness.Exec(t, f.admin, `CREATE TABLE lobby (n int); GRANT SELECT ON lobby TO nobody; CREATE ROLE staff; GRANT staff TO nobody;
		INSERT INTO temps VALUES ('early', '2024-01-01', 1), ('early', '2024-01-02', 2); CREATE PRODUCER p ON temps WITH (lease = '1h');
		CREATE VIEW v AS SELECT * FROM temps;
		CREATE CONTINUOUS QUERY c AS SELECT sensor, count(*) FROM temps [ROWS 5] GROUP BY sensor;
		CREATE CONTINUOUS QUERY r AS SELECT sensor, time_bucket('1d', ts) b, max(value) FROM temps GROUP BY 1, 2;
		CREATE ALERT a AS SELECT sensor FROM temps WHERE value > 100 WITH LATEST;
		GRANT ALL ON temps, v, c, r, a TO staff`)
	conn, inCursor, inMySQL := f.connect("nobody"), f.connect("nobody"), f.connect("nobody")
	harness.Exec(t, inCursor, "DECLARE held CURSOR WITH HOLD FOR SELECT * FROM v")
	harness.Exec(t, inMySQL, "SET lacuna.dialect = 'mysql'")
	subscriptions := []io.Reader{f.subscribeByCopy("nobody", "SUBSCRIBE v"), f.subscribeByEvents("nobody", "SUBSCRIBE SELECT sensor FROM v WITH HISTORY ALL")}
	for _, output := range subscriptions {
		_, err := output.Read(make([]byte, 1))
		must(t, err)
	}
	try := func(code string, query, write int) {
		for _, sql := range []string{"TABLE temps", "TABLE v", "TABLE c", "TABLE r", "TABLE a", "SELECT * FROM v WITH LATEST", "COPY temps TO STDOUT",
			"COPY (TABLE v) TO STDOUT", "SELECT * FROM episodes(temps, value > 1)", "ALTER PRODUCER p RENEW",
			"WITH w AS (INSERT INTO temps VALUES ('w', '2024-01-01', 1)) SELECT 1", "CREATE TEMP TABLE copied AS TABLE v; DROP TABLE copied"} {
			expectCode(t, conn, sql, code)
		}
		expectCode(t, inCursor, "FETCH 1 FROM held", code)
		expectCode(t, inMySQL, "SELECT * FROM `temps`", code)
		expectCode(t, inMySQL, "INSERT IGNORE INTO temps VALUES ('m', '2024-01-01', 1)", code)
		if _, err := conn.Exec(t.Context(), "SELECT * FROM v WHERE value > $1", 0); codeOf(err) != code {
			t.Errorf("a prepared statement gave %v, want %q", err, code)
		}
		if _, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader("c\t2024-01-01\t1\n"), "COPY temps FROM STDIN"); codeOf(err) != code {
			t.Errorf("COPY FROM gave %v, want %q", err, code)
		}
		for _, r := range []struct {
			route, body string
			want        int
		}{
			{"POST /query", "TABLE v", query},
			{"POST /ingest/temps", `{"sensor": "h", "ts": "2024-01-01T00:00:00Z", "value": 1}`, query},
			{"POST /write?precision=s", "temps,sensor=l value=1 1704067200", write},
			{"GET /metrics", "", http.StatusForbidden},
		} {
			if status, body := send(t, f.web, f.request("nobody", r.route, r.body)); status != r.want {
				t.Errorf("%s answered %d, want %d: %.300s", r.route, status, r.want, body)
			}
		}
	}
	try("", http.StatusOK, http.StatusNoContent)
	harness.Exec(t, f.admin, "REVOKE staff FROM nobody")
	try("42501", http.StatusForbidden, http.StatusForbidden)
	for i, output := range subscriptions {
		if rest, err := io.ReadAll(output); err != nil || !strings.Contains(string(rest), "42501") {
			t.Errorf("subscription %d went on with %q, %v", i, rest, err)
		}
	}
	harness.Exec(t, f.admin, "GRANT staff TO nobody")
	f.Restart()
	harness.Expect(t, f.connect("nobody"), "SELECT count(*) FROM v", "7")
}

func TestAWriterWhoMayNotReadIsToldNoStoredValue(t *testing.T) {
	f := start(t)
	harness.Exec(t, f.admin, "INSERT INTO temps VALUES ('a', '2024-01-01', 4711); GRANT INSERT ON temps TO nobody")
	for user, told := range map[string]bool{"walt": true, "nobody": false} {
		_, failure := outcome(t, f.connect(user), "INSERT INTO temps VALUES ('a', '2024-01-01', 1)")
		_, reply := send(t, f.web, f.request(user, "POST /ingest/temps?on_conflict=error&on_error=ignore", `{"sensor": "a", "ts": "2024-01-01T00:00:00Z", "value": 1}`))
		if failure.Code != "23505" || strings.Contains(failure.Detail, "4711") != told || !strings.Contains(reply, "23505") || strings.Contains(reply, "4711") != told {
			t.Errorf("%s got %+v, and %s", user, failure, reply)
		}
	}
}

func TestConcurrentGrantsCannotUndoARevoke(t *testing.T) {
	f := start(t)
	harness.Exec(t, f.admin, "CREATE SCHEMA s; GRANT USAGE ON SCHEMA s TO nobody; GRANT SELECT ON temps TO nobody")
	other := f.connect("ada")
	for _, object := range []string{"USAGE ON SCHEMA s", "SELECT ON temps"} {
		harness.Exec(t, other, "BEGIN; GRANT "+object+" TO rita")
		harness.Exec(t, f.admin, "REVOKE "+object+" FROM nobody")
		expectCode(t, other, "COMMIT", "40001")
	}
	harness.Expect(t, f.admin, "SELECT has_schema_privilege('nobody', 's', 'usage'), has_table_privilege('nobody', 'temps', 'select')", "f|f")
}

func TestWhatWouldNotHoldIsRefused(t *testing.T) {
	f := start(t)
	harness.Exec(t, f.admin, `CREATE SCHEMA s AUTHORIZATION nobody; CREATE ALERT a AS SELECT sensor FROM temps WHERE value > 1 WITH LATEST;
		CREATE TABLE t (n int); GRANT CONNECT ON DATABASE lacuna TO rita; CREATE USER locked PASSWORD '`+passwordOf("locked")+`' NOLOGIN IN ROLE reader`)
	for _, sql := range []string{"REVOKE SELECT ON temps FROM reader", "REVOKE SELECT ON temps FROM admin", "REVOKE CONNECT ON DATABASE lacuna FROM PUBLIC",
		"GRANT SELECT (value) ON temps TO nobody", "GRANT SELECT ON temps TO nobody WITH GRANT OPTION", "ALTER ALERT a OWNER TO nobody",
		"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO nobody", "ALTER DEFAULT PRIVILEGES FOR ROLE nobody IN SCHEMA s GRANT SELECT ON TABLES TO rita"} {
		expectCode(t, f.admin, sql, "0A000")
	}
	expectCode(t, f.admin, "ALTER USER ada NOLOGIN", "55000")
	f.expectLogin(f.url("locked"), "28P01")
	owner := f.connect("nobody")
	harness.Exec(t, owner, "CREATE STREAM s.own (k int, ts timestamptz, v int, PRIMARY KEY (k, ts)); CREATE PRODUCER own ON s.own")
	for _, sql := range []string{"CREATE VIEW s.v AS TABLE temps", "CREATE SEQUENCE s.q OWNED BY t.n", "CREATE PRODUCER p ON s.own WHERE k IN (SELECT n FROM t)",
		"CREATE PRODUCER p ON temps", "CREATE ALERT s.a AS TABLE s.own WITH LATEST", "CREATE CONTINUOUS QUERY s.c AS TABLE s.own",
		"REVOKE USAGE ON SCHEMA public FROM PUBLIC", "ALTER DEFAULT PRIVILEGES IN SCHEMA s GRANT SELECT ON TABLES TO rita", "DROP OWNED BY rita"} {
		expectCode(t, owner, sql, "42501")
	}
}

func TestADumpCarriesRolesAndGrants(t *testing.T) {
	f := start(t)
	harness.Exec(t, f.admin, `CREATE ROLE "the staff" IN ROLE reader; GRANT "the staff" TO walt; CREATE SCHEMA s AUTHORIZATION nobody;
		CREATE TABLE s.t (id serial, k int GENERATED ALWAYS AS IDENTITY); ALTER TABLE s.t OWNER TO nobody; GRANT USAGE ON SEQUENCE s.t_id_seq TO PUBLIC;
		CREATE VIEW v AS TABLE s.t; ALTER VIEW v OWNER TO nobody; GRANT SELECT, INSERT ON temps, v TO "the staff", rita;
		REVOKE USAGE ON SCHEMA public FROM PUBLIC; GRANT CREATE ON SCHEMA public TO rita; ALTER DEFAULT PRIVILEGES IN SCHEMA s GRANT SELECT ON TABLES TO rita`)
	dump := func(args ...string) string {
		script, err := harness.Command(t, append([]string{"dump", "--url", f.url("ada")}, args...)...).Output()
		must(t, err)
		return string(script)
	}
	script := dump()
	if strings.Contains(script, "SCRAM") || strings.Contains(dump("--no-privileges"), "nobody") {
		t.Errorf("a dump has a password, or a role where none was asked for:\n%s", script)
	}
	copied := "postgres://ada:new@" + harness.Start(t, harness.Options{Env: []string{"LACUNA_ADMIN_USER=ada", "LACUNA_ADMIN_PASSWORD=new"}}).Address + "/lacuna"
	harness.Psql(t, copied, script, "--quiet")
	const describe = "\\du\n\\dn+\n\\ddp\n\\dp (s|public).*\n\\dtvs (s|public).*\n"
	if got, want := harness.Psql(t, copied, describe), harness.Psql(t, f.url("ada"), describe); got != want || !strings.Contains(got, `"the staff"=ar/nobody`) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
