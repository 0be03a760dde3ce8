package sqlplan_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

func expect(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func expectCode(t testing.TB, got string, code sqlerr.Code) {
	t.Helper()
	if !strings.Contains(got, "ERROR "+string(code)) {
		t.Errorf("got:\n%s\nwant error %s", got, code)
	}
}

// bind prepares a statement under a name, and makes a portal of the same name with parameters given as text.
func (c *transcript) bind(t testing.TB, name, sql string, args ...string) *sqlplan.Portal {
	t.Helper()
	statement, err := c.session.Prepare(name, sql, nil)
	if err != nil {
		t.Fatal(err)
	}
	params := make([]types.Value, len(args))
	for i, arg := range args {
		if params[i], err = types.Parse(statement.Params[i], arg, c.session.Style()); err != nil {
			t.Fatal(err)
		}
	}
	portal, err := c.session.Bind(name, statement, params, nil)
	if err != nil {
		t.Fatal(err)
	}
	return portal
}

func (c *transcript) execute(portal *sqlplan.Portal, limit int64) string {
	suspended, err := c.session.Execute(context.Background(), portal, limit, c)
	if suspended {
		c.WriteString("suspended\n")
	}
	return c.take(err)
}

func TestSuspendedPortalsInterleaveAndKeepTheirSnapshots(t *testing.T) {
	c := newFixture(t, sqlplan.Options{}).client("")
	c.query("CREATE TABLE t AS SELECT generate_series(1, 3) AS n; BEGIN")
	up := c.bind(t, "up", "SELECT n FROM t WHERE n >= $1", "1")
	down := c.bind(t, "down", "DELETE FROM t RETURNING -n")
	expect(t, c.execute(up, 1), "1\nsuspended\n")
	expect(t, c.execute(down, 2), "-1\n-2\nsuspended\n")
	expect(t, c.execute(up, 2), "2\n3\nsuspended\n")
	expect(t, c.execute(down, 0), "-3\nDELETE 3\n")
	expect(t, c.execute(up, 2), "SELECT 0\n")
	expect(t, c.execute(up, 2), "SELECT 0\n")
	expect(t, c.execute(c.bind(t, "", "COMMIT"), 0), "COMMIT\n")
	_, err := c.session.Portal("up")
	expectCode(t, c.take(err), sqlerr.InvalidCursorName)
}

func TestFetchAndExecuteShareAPortal(t *testing.T) {
	c := newFixture(t, sqlplan.Options{}).client("")
	c.query("BEGIN")
	numbers := c.bind(t, "numbers", "SELECT generate_series(1, $1)", "6")
	expect(t, c.query("MOVE 2 numbers"), "MOVE 2\n")
	expect(t, c.execute(numbers, 1), "3\nsuspended\n")
	fetch := c.bind(t, "fetch", "FETCH 2 numbers")
	expect(t, c.execute(fetch, 1), "4\nsuspended\n")
	expect(t, c.execute(numbers, 0), "6\nSELECT 1\n")
	expect(t, c.execute(fetch, 0), "5\nFETCH 1\n")
}

func TestStatementsUpToSyncAreOneTransaction(t *testing.T) {
	c := newFixture(t, sqlplan.Options{}).client("")
	c.query("CREATE TABLE t (n int PRIMARY KEY)")
	expect(t, c.execute(c.bind(t, "", "INSERT INTO t VALUES ($1)", "1"), 0), "INSERT 0 1\n")
	expectCode(t, c.execute(c.bind(t, "", "INSERT INTO t VALUES ($1)", "1"), 0), sqlerr.UniqueViolation)
	expect(t, c.take(c.session.Sync(t.Context())), "")
	expect(t, c.query("TABLE t"), "n\nSELECT 0\n")
}

func TestDeclarationsTakeParameters(t *testing.T) {
	c := newFixture(t, sqlplan.Options{}).client("")
	c.query("CREATE STREAM s (id text, ts timestamptz, PRIMARY KEY (id, ts)); SET lacuna.history_end = '2024-01-01 00:01:00'")
	expect(t, c.execute(c.bind(t, "", "CREATE PRODUCER p ON s WHERE id = $1 WITH (period = $2, starts = $3)", "it's", "10s", "2024-01-01"), 0), "CREATE PRODUCER\n")
	expect(t, c.execute(c.bind(t, "", "ALTER STREAM s EXPECT NOTHING WHERE id LIKE $2 FROM $1", "2024-01-01 00:00:25", "it'%"), 0), "ALTER STREAM\n")
	expect(t, c.query("SELECT channel ->> 'id' AS id, expected FROM lacuna.channels"), "id|expected\nit's|3\nSELECT 1\n")
}

func TestConcurrentUpdatesAreRetried(t *testing.T) {
	f := newFixture(t, sqlplan.Options{})
	f.client("").query("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")
	const writers, rounds = 6, 10
	var group sync.WaitGroup
	for writer := range writers {
		c := f.client(fmt.Sprint(writer))
		group.Go(func() {
			for range rounds {
				expect(t, c.query("UPDATE t SET n = n + 1 WHERE id = 1"), "UPDATE 1\n")
				upsert := c.bind(t, "", "INSERT INTO t VALUES ($1, 1) ON CONFLICT (id) DO UPDATE SET n = t.n + 1", "2")
				_, err := c.session.ExecuteLast(t.Context(), upsert, 0, c)
				expect(t, c.take(err), "INSERT 0 1\n")
			}
		})
	}
	group.Wait()
	expect(t, f.client("").query("SELECT n FROM t"), "n\n60\n60\nSELECT 2\n")
}

func TestAnotherSessionCancelsAFetch(t *testing.T) {
	f := newFixture(t, sqlplan.Options{})
	busy, admin := f.client("busy"), f.client("admin")
	busy.query("BEGIN; DECLARE c CURSOR FOR SELECT count(*) FROM generate_series(1, 1e15::bigint)")
	done := make(chan string, 1)
	go func() { done <- busy.query("FETCH c") }()
	for len(done) == 0 {
		admin.query("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE state = 'active' AND query = 'FETCH c'")
	}
	expectCode(t, <-done, sqlerr.QueryCanceled)
	expect(t, admin.query("SELECT state FROM pg_stat_activity WHERE usename = 'busy'"), "state\nidle in transaction (aborted)\nSELECT 1\n")
}

func TestLoadCountsAndListsRejects(t *testing.T) {
	c := newFixture(t, sqlplan.Options{}).client("")
	c.query("CREATE STREAM s (ts timestamptz PRIMARY KEY DEFAULT '2024-01-01', v int CHECK (v > 0))")
	options := sqlplan.LoadOptions{Relation: "s", Columns: []string{"v"}, IgnoreErrors: true}
	counts, err := c.session.Load(t.Context(), options, func(w *sqlplan.Writer) error {
		return w.Write(&vector.Batch{Cols: []*vector.Vector{{Type: types.Int4, Ints: []int64{1, 1, 2, -3}}}, Len: 4}, []int64{10, 20, 30, 40})
	})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(counts.Stored, counts.Repeated, counts.Rejected)
	for _, reject := range counts.Rejects {
		got += fmt.Sprintf("; %s %s", reject.Cause.Code, reject.Place())
	}
	expect(t, got, `1 1 2; 23505 line 30; 23514 line 40, column v: "-3"`)
	expect(t, c.query("SELECT v FROM s"), "v\n1\nSELECT 1\n")
}

func TestChangedSettingsAreReportedOnce(t *testing.T) {
	c := newFixture(t, sqlplan.Options{}).client("")
	if first := c.session.ChangedSettings(); !slices.Contains(first, sqlplan.Setting{Name: "server_version", Value: "15.0"}) {
		t.Errorf("the first report is %v", first)
	}
	c.query("BEGIN; SET timezone = 'Asia/Tokyo'; SET statement_timeout = '1h'")
	expect(t, fmt.Sprint(c.session.ChangedSettings(), c.session.ChangedSettings()), "[{TimeZone Asia/Tokyo}] []")
	c.query("ROLLBACK")
	expect(t, fmt.Sprint(c.session.ChangedSettings()), "[{TimeZone UTC}]")
}

func TestRolesLimitStatements(t *testing.T) {
	users := []sqlplan.User{{Name: "r", Role: sqlplan.RoleReader}, {Name: "w", Role: sqlplan.RoleWriter}, {Name: "a", Role: sqlplan.RoleAdmin}}
	f := newFixture(t, sqlplan.Options{Users: func(archive.Snapshot) []sqlplan.User { return users }})
	f.client("a").query("CREATE TABLE t (n serial); CREATE STREAM s (ts timestamptz); CREATE PRODUCER p ON s")
	for sql, allowed := range map[string]string{
		"TABLE t": "rwa", "CREATE TEMP TABLE mine (n serial); INSERT INTO mine DEFAULT VALUES; DROP TABLE mine": "rwa",
		"DELETE FROM t": "wa", "EXPLAIN ANALYZE DELETE FROM t": "wa", "SELECT nextval('t_n_seq')": "wa", "COPY t FROM STDIN": "wa",
		"ALTER PRODUCER p RENEW": "wa", "TRUNCATE t": "a", "ALTER PRODUCER p SET (lease = '1s')": "a", "CHECKPOINT": "a",
		"CREATE TEMP SEQUENCE q OWNED BY t.n": "a",
	} {
		for _, user := range []string{"r", "w", "a", "x"} {
			if got := f.client(user).query(sql); !strings.Contains(allowed, user) {
				expectCode(t, got, sqlerr.InsufficientPrivilege)
			} else if strings.Contains(got, "ERROR") {
				t.Errorf("%s as %s: %s", sql, user, got)
			}
		}
	}
}

// repeater is an extension whose SUBSCRIBE repeats its query for ever, and whose relation "bug" panics.
type repeater struct{}

func (repeater) Handles(statement ast.Statement) bool {
	_, ok := statement.(*ast.Subscribe)
	return ok
}

func (repeater) Describe(*sqlplan.Call, ast.Statement) ([]types.Type, []sqlplan.Column, error) {
	return nil, []sqlplan.Column{{Name: "n", Type: types.Int4}}, nil
}

func (r repeater) Run(call *sqlplan.Call, statement ast.Statement) (sqlplan.Result, error) {
	_, columns, _ := r.Describe(call, statement)
	query, err := call.Bind(statement.(*ast.Subscribe).Query, nil)
	return sqlplan.Result{Columns: columns, Endless: true, Rows: func(sink func(*vector.Batch) error) (err error) {
		for err == nil {
			err = call.Run(query, sink)
		}
		return err
	}}, err
}

func (r repeater) Relation(_ archive.Snapshot, _, name string) (*catalog.Relation, plan.Virtual) {
	switch name {
	case "bug":
		panic("a bug in planning")
	case "late_bug":
		return &catalog.Relation{Name: name, Kind: catalog.KindView}, r
	}
	return nil, nil
}

func (repeater) Rows(*builtin.Env, func([]types.Value) error) error { panic("a bug in running") }

func TestExtensionsAddStatementsAndAPanicCostsOne(t *testing.T) {
	f := newFixture(t, sqlplan.Options{})
	f.engine.Extend(repeater{})
	c := f.client("")
	expect(t, c.query("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE SELECT generate_series(1, 2); FETCH 9 c; FETCH 1 c; COMMIT"),
		"BEGIN\nDECLARE CURSOR\nn\n1\n2\nFETCH 2\nn\n1\nFETCH 1\nCOMMIT\n")
	for _, relation := range []string{"bug", "late_bug"} {
		expectCode(t, c.query("CREATE TABLE t (n int); SELECT 1 FROM "+relation), sqlerr.InternalError)
		expectCode(t, c.query("TABLE t"), sqlerr.UndefinedTable)
	}
}

// BenchmarkInsertOneReading measures a statement's own cost: the commit comes after the clock stops.
func BenchmarkInsertOneReading(b *testing.B) {
	c := newFixture(b, sqlplan.Options{}).client("")
	c.query("CREATE STREAM s (id int, ts timestamptz, v float8 CHECK (v BETWEEN -40 AND 85), PRIMARY KEY (id, ts)) WITH (period = '1s'); COMMIT; BEGIN")
	statement, err := c.session.Prepare("put", "INSERT INTO s VALUES ($1, $2, $3)", nil)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for i := int64(0); b.Loop(); i++ {
		portal, err := c.session.Bind("", statement, []types.Value{types.NewInt(i % 100), types.NewInt(1.7e15 + i*1e4), types.NewFloat(20)}, nil)
		if err != nil {
			b.Fatal(err)
		}
		expect(b, c.execute(portal, 0), "INSERT 0 1\n")
	}
}

// cancelling is a client that cancels just as a statement ends.
type cancelling struct{ *transcript }

func (c cancelling) Complete(tag string) error {
	c.session.Cancel()
	return c.transcript.Complete(tag)
}

func TestCancelBetweenStatements(t *testing.T) {
	c := newFixture(t, sqlplan.Options{}).client("a")
	got := c.take(c.session.Query(t.Context(), "CREATE TABLE t (n int); SELECT 1", cancelling{c})) + c.query("SELECT to_regclass('t')")
	if want := "CREATE TABLE\nERROR 57014: canceling statement due to user request\nto_regclass\nNULL\nSELECT 1\n"; got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}
