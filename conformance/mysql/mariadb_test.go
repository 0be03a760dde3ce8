package mysql

import (
	"math"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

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
		"--character-set-server=utf8mb4", "--collation-server=utf8mb4_nopad_bin", "--skip-character-set-client-handshake",
		"--default-time-zone=+00:00", "--div-precision-increment=12")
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

// sameValue lets numbers differ in how many decimals they show.
func sameValue(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return a == b || errA == nil && errB == nil && strings.Contains(a+b, ".") && math.Abs(x-y) <= 1e-9*max(1, math.Abs(x))
}

func TestAgainstMariaDB(t *testing.T) {
	script, err := os.ReadFile("testdata/same.sql")
	if err != nil {
		t.Fatal(err)
	}
	mariadb, conn := startMariaDB(t), harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, conn, "SET TIME ZONE 'UTC'; SET lacuna.dialect = 'mysql'")
	values := func(rows string) []string { return strings.Split(strings.ReplaceAll(rows, "\n", "|\n|"), "|") }
	for sql := range strings.Lines(string(script)) {
		if sql == "\n" || sql[0] == '#' {
			continue
		}
		t.Run("", func(t *testing.T) {
			if got, want := harness.Text(t, conn, sql), mariadb(sql); !slices.EqualFunc(values(got), values(want), sameValue) {
				t.Errorf("%sgot:\n%s\nwant:\n%s", sql, got, want)
			}
		})
	}
}
