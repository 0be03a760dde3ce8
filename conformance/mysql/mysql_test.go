// Package mysql tests the MySQL dialect over the wire.
package mysql

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/lists"
)

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }

func TestParameters(t *testing.T) {
	conn := harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, conn, "CREATE STREAM s (id int, ts timestamptz, v float8, PRIMARY KEY (id, ts)) WITH (period = '10s')")
	harness.Exec(t, conn, "SET lacuna.dialect = 'mysql'")
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	if _, err := conn.Exec(t.Context(), "INSERT INTO `s` VALUES (?, ?, ?)", 1, start, 9.5); err != nil {
		t.Fatal(err)
	}
	for _, sql := range []string{
		"SELECT GROUP_CONCAT(answer_class ORDER BY ts) FROM (SELECT ts FROM s WHERE v > ? WITH HISTORY ? ENDING ? LIMIT ?) h",
		"SELECT GROUP_CONCAT(answer_class ORDER BY ts) FROM (SELECT ts FROM s WHERE v > $1 WITH HISTORY $2 ENDING $3 LIMIT $4) h",
	} {
		var classes string
		err := conn.QueryRow(t.Context(), sql, 5, time.Minute, start.Add(10*time.Second), 10).Scan(&classes)
		if want := "certain,candidate"; err != nil || classes != want {
			t.Errorf("%s: got %q, %v; want %q", sql, classes, err, want)
		}
	}
}

func TestNamesAndTimes(t *testing.T) {
	conn := harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, conn, "CREATE TABLE t (id int, at timestamptz(0)); INSERT INTO t VALUES (1, '2026-01-01 00:00Z'); SET TIME ZONE 'Europe/Berlin'; SET lacuna.dialect = 'mysql'")
	for sql, want := range map[string]string{
		"SELECT ID, id AS `Next One`, t.At, id + 1 FROM t ORDER BY `next one`": "[ID Next One At id + 1]",
		"SELECT * FROM (SELECT 1 AS One UNION SELECT 2) q":                     "[One]",
	} {
		statement, err := conn.Prepare(t.Context(), "", sql)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(lists.Map(statement.Fields, func(f pgconn.FieldDescription) string { return f.Name })); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
	harness.Expect(t, conn, "SELECT at, FROM_UNIXTIME(0) FROM t", "2026-01-01 01:00:00|1970-01-01 01:00:00")
	var local time.Time
	if err := conn.QueryRow(t.Context(), "SELECT at FROM t WHERE id = ?", 1).Scan(&local); err != nil || local.Format(time.DateTime) != "2026-01-01 01:00:00" {
		t.Errorf("in binary: got %v, %v", local, err)
	}
	if first := harness.Text(t, conn, "BEGIN; SELECT NOW(6)"); first == harness.Text(t, conn, "SELECT NOW(6)") {
		t.Errorf("NOW stayed at %s in a transaction", first)
	}
}
