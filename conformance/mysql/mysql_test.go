// Package mysql tests the MySQL dialect over the wire.
package mysql

import (
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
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
