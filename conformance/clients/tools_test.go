package clients

import (
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

var slowTools = flag.Bool("tools", false, "also drive pgcli, which must be installed, and Sequelize and drizzle-kit, which npm fetches")

func TestPgbench(t *testing.T) {
	t.Parallel()
	server, pgbench := harness.Start(t, harness.Options{}), harness.Program(t, "pgbench", "postgresql-15")
	harness.Run(t, harness.Client(t, pgbench, "--initialize", server.URL()))
	for _, args := range [][]string{{"--protocol=simple"}, {"--protocol=prepared", "--no-vacuum"}} {
		report := harness.Run(t, harness.Client(t, pgbench, append(args, "--client=4", "--transactions=50", server.URL())...))
		if !strings.Contains(report, "processed: 200/200") || !strings.Contains(report, "failed transactions: 0 ") {
			t.Error(report)
		}
	}
	harness.Expect(t, server.Connect(t), `SELECT count(*), sum(delta) = (SELECT sum(abalance) FROM pgbench_accounts),
		sum(delta) = (SELECT sum(tbalance) FROM pgbench_tellers), sum(delta) = (SELECT sum(bbalance) FROM pgbench_branches) FROM pgbench_history`, "400|t|t|t")
}

func TestSqllineWrites(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	sqlline := harness.Client(t, harness.Program(t, "sqlline", "sqlline"), "-u", "jdbc:postgresql://"+server.Address+"/lacuna", "-n", "lacuna", "-p", "none", "-d", "org.postgresql.Driver")
	sqlline.Env = append(sqlline.Env, "JAVA_ARGS=-XX:TieredStopAtLevel=1 -Duser.home="+t.TempDir())
	sqlline.Stdin = strings.NewReader(`CREATE STREAM levels (ts timestamptz PRIMARY KEY, level text);
INSERT INTO levels VALUES ('2024-01-01', 'none');
!autocommit off
UPDATE levels SET level = current_setting('transaction_isolation');
!commit
DELETE FROM levels;
!rollback
!quit
`)
	harness.Run(t, sqlline)
	harness.Expect(t, server.Connect(t), "SELECT level FROM levels", "repeatable read")
}

func TestPostgresFDW(t *testing.T) {
	t.Parallel()
	server, postgres := harness.Start(t, harness.Options{}), testpg.New(t, testpg.Options{}).Connect(t)
	conn := server.Connect(t)
	harness.Exec(t, conn, "CREATE TABLE sites (id int PRIMARY KEY, name text); CREATE STREAM temps (site int, ts timestamptz, temp float8, PRIMARY KEY (site, ts))")
	host, port, _ := net.SplitHostPort(server.Address)
	harness.Exec(t, postgres, fmt.Sprintf(`CREATE EXTENSION postgres_fdw;
		CREATE SERVER lacuna FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%s', dbname 'lacuna');
		CREATE USER MAPPING FOR CURRENT_USER SERVER lacuna; IMPORT FOREIGN SCHEMA public FROM SERVER lacuna INTO public;
		CREATE TABLE renamed AS SELECT 2 AS id, 'south' AS name`, host, port))
	// The last two changes of sites are not sent whole, but row by row with FOR UPDATE and ctid.
	harness.Exec(t, postgres, `INSERT INTO sites VALUES (1, 'north'), (2, 'x'), (3, 'y'), (4, 'z');
		INSERT INTO temps SELECT id, '2024-01-01', id FROM sites; UPDATE temps SET temp = -temp WHERE site = 1; DELETE FROM temps WHERE site > 2;
		DELETE FROM sites WHERE id = 4; UPDATE sites s SET name = r.name FROM renamed r WHERE r.id = s.id; DELETE FROM sites WHERE id = 3 AND random() < 2`)
	harness.Exec(t, postgres, "BEGIN; DELETE FROM temps; ROLLBACK")
	const both = "SELECT id, name, temp FROM sites FULL JOIN temps ON site = id ORDER BY 1"
	harness.Expect(t, conn, both, "1|north|-1\n2|south|2")
	harness.Expect(t, postgres, both, "1|north|-1\n2|south|2")
}

func TestTimescaleDBGuide(t *testing.T) {
	t.Parallel()
	harness.Script(t, harness.Start(t, harness.Options{}).URL(), "testdata/timescale.txt")
}

// onBoth fails the test unless a tool's work prints the same on Lacuna as on PostgreSQL, and returns that.
func onBoth(t *testing.T, work func(url string) string) string {
	if !*slowTools {
		t.Skip("needs -tools")
	}
	want := work(testpg.New(t, testpg.Options{}).URL())
	expectSame(t, "the tool's output", work(harness.Start(t, harness.Options{}).URL()), want)
	return want
}

func TestPgcliCompletes(t *testing.T) {
	t.Parallel()
	got := onBoth(t, func(url string) string {
		load(t, url, readFile(t, "shop.sql"))
		command := harness.Client(t, harness.Python(t, "pgcli"), "-B", "testdata/with_pgcli.py")
		command.Env = append(command.Env, "DATABASE_URL="+url, "XDG_CONFIG_HOME="+t.TempDir())
		return harness.Run(t, command)
	})
	if !strings.HasPrefix(got, "customers\nprice\nc.id = o.customer\nbest\n") {
		t.Error(got)
	}
}

func TestNodeTools(t *testing.T) {
	t.Parallel()
	if !*slowTools {
		t.Skip("needs -tools")
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/node")); err != nil {
		t.Fatal(err)
	}
	run := func(t *testing.T, url, program string, args ...string) string {
		command := harness.Client(t, harness.Program(t, program, "npm"), args...)
		command.Dir, command.Env = dir, append(command.Env, "DATABASE_URL="+url)
		return harness.Run(t, command)
	}
	run(t, "", "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund")
	t.Run("Sequelize", func(t *testing.T) {
		if got := onBoth(t, func(url string) string { return run(t, url, "node", "sequelize.cjs") }); !strings.HasPrefix(got, "a -15.0 4\nb 4.5 1\n") {
			t.Error(got)
		}
	})
	t.Run("drizzle-kit", func(t *testing.T) {
		got := onBoth(t, func(url string) string {
			kit := func(args ...string) string {
				return run(t, url, "node", append([]string{"node_modules/drizzle-kit/bin.cjs"}, append(args, "--dialect", "postgresql", "--url", url)...)...)
			}
			kit("push", "--schema", "schema.ts")
			if again := kit("push", "--schema", "schema.ts"); !strings.Contains(again, "No changes detected") {
				t.Errorf("a second push found something to change:\n%s", again)
			}
			out := filepath.Join(dir, "pulled")
			_ = os.RemoveAll(out) // there is none the first time
			kit("pull", "--out", "pulled")
			schema, err := os.ReadFile(filepath.Join(out, "schema.ts"))
			if err != nil {
				t.Fatal(err)
			}
			// It lists the tables, and so its imports, in the order in which the catalog happens to give them.
			_, tables, _ := strings.Cut(string(schema), "\n")
			// A view's text has the same meaning in other words.
			tables = strings.Replace(tables, "SELECT sites.name FROM sites", "SELECT name FROM public.sites", 1)
			return strings.Join(slices.Sorted(strings.Lines(tables)), "")
		})
		if !strings.Contains(got, "generatedAlwaysAsIdentity") {
			t.Error(got)
		}
	})
}
