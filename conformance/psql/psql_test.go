// Package psql tests what people do in the real psql, beyond typing SQL.
package psql

import (
	"os"
	"path/filepath"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }

func TestCopyBothWays(t *testing.T) {
	const readings = "sensor,ts,note\n1,2026-01-01 00:00:00+00,\"a, \"\"b\"\"\"\n1,2026-01-01 00:00:30+00,\n"
	in, out := filepath.Join(t.TempDir(), "in.csv"), filepath.Join(t.TempDir(), "out.csv")
	if err := os.WriteFile(in, []byte(readings), 0o600); err != nil {
		t.Fatal(err)
	}
	printed := harness.Psql(t, harness.Start(t, harness.Options{}).URL(), `
		SET TIME ZONE 'UTC';
		CREATE STREAM notes (sensor int, ts timestamptz, note text, PRIMARY KEY (sensor, ts)) WITH (period = '10s');
		\copy notes from '`+in+`' with (format csv, header)
		\copy notes to '`+out+`' csv header
		\copy (SELECT count(*), answer_class FROM (SELECT ts FROM notes WITH HISTORY ALL ENDING '2026-01-01 00:00:30+00') h GROUP BY 2) to stdout csv
	`, "--quiet")
	if want := "4,certain\n"; printed != want {
		t.Errorf("psql printed %q, want %q", printed, want)
	}
	if written, err := os.ReadFile(out); err != nil || string(written) != readings {
		t.Errorf("wrote %q, %v; want %q", written, err, readings)
	}
}
