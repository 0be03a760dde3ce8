package mysql

import (
	"errors"
	"math"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

// startMariaDB starts a throwaway server on a socket, and returns a function that runs SQL on it.
func startMariaDB(t *testing.T) func(sql string) string {
	account, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	socket := "--socket=" + filepath.Join(dir, "socket")
	server := harness.Client(t, harness.File(t, "/usr/sbin/mariadbd", "mariadb-server-core"), "--no-defaults", "--datadir="+dir, socket,
		"--user="+account.Username, "--skip-networking", "--skip-grant-tables", "--skip-innodb", "--default-storage-engine=Aria",
		"--character-set-server=utf8mb4", "--collation-server=utf8mb4_general_ci", "--skip-character-set-client-handshake",
		"--default-time-zone=+00:00", "--sql-mode=STRICT_TRANS_TABLES,TIME_ROUND_FRACTIONAL")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	client := harness.Program(t, "mariadb", "mariadb-client-core")
	harness.Eventually(t, "MariaDB to start", func() bool {
		return harness.Client(t, client, "--no-defaults", socket, "--execute=CREATE DATABASE d").Run() == nil
	})
	return func(sql string) string {
		rows := harness.Run(t, harness.Client(t, client, "--no-defaults", socket, "--batch", "--raw", "--skip-column-names", "--execute="+sql, "d"))
		return strings.ReplaceAll(strings.TrimSuffix(rows, "\n"), "\t", "|")
	}
}

// sameValue lets only floats that show all their digits differ, in the last of those.
func sameValue(a, b string) bool {
	const allDigits = 16
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return a == b || errA == nil && errB == nil && x != y && len(a) > allDigits && strings.Contains(a, ".") && math.Abs(x-y) <= 1e-15*math.Abs(x)
}

func statementsOf(t *testing.T, path string) []string {
	script, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(strings.Split(string(script), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}

func TestAgainstMariaDB(t *testing.T) {
	mariadb, conn := startMariaDB(t), harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, conn, "SET TIME ZONE 'UTC'; SET lacuna.dialect = 'mysql'")
	values := func(rows string) []string { return strings.Split(strings.ReplaceAll(rows, "\n", "|\n|"), "|") }
	for _, sql := range statementsOf(t, "testdata/same.sql") {
		t.Run("", func(t *testing.T) {
			if got, want := harness.Text(t, conn, sql), mariadb(sql); !slices.EqualFunc(values(got), values(want), sameValue) {
				t.Errorf("%s\ngot:\n%s\nwant:\n%s", sql, got, want)
			}
		})
	}
	t.Run("every letter", func(t *testing.T) {
		const groups = "SELECT MIN(n), MAX(n), COUNT(*), SUM(n) FROM letters GROUP BY c HAVING COUNT(*) > 1 ORDER BY MIN(c)"
		mariadb("CREATE TABLE letters AS SELECT seq n, CONVERT(CHAR(seq USING utf32) USING utf8mb4) c FROM seq_33_to_65535 WHERE seq NOT BETWEEN 55296 AND 57343")
		harness.Exec(t, conn, "SET lacuna.dialect = 'postgresql'")
		harness.Exec(t, conn, "CREATE TABLE letters AS SELECT n, chr(n) c FROM generate_series(33, 65535) n WHERE n NOT BETWEEN 55296 AND 57343")
		harness.Exec(t, conn, "SET lacuna.dialect = 'mysql'")
		harness.Expect(t, conn, groups, mariadb(groups))
	})
	for _, line := range statementsOf(t, "testdata/refused.sql") {
		code, sql, _ := strings.Cut(line, " ")
		mariadb(sql)
		var refusal *pgconn.PgError
		if _, err := conn.PgConn().Exec(t.Context(), sql).ReadAll(); !errors.As(err, &refusal) || refusal.Code != code {
			t.Errorf("%s\ngot %v, want error %s", sql, err, code)
		}
	}
}
