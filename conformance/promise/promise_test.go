// Package promise has a small case for each way in which real devices once got a wrong label, with its right result.
package promise

import (
	"slices"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }

func TestScriptsOnACluster(t *testing.T) { harness.ScriptsOnCluster(t, "testdata/*.txt") }

func TestDoubtComesWithAHint(t *testing.T) {
	server := harness.Start(t, harness.Options{})
	for sql, fixes := range map[string][]string{
		`CREATE STREAM local (ts timestamp PRIMARY KEY, temp float8) WITH (period = '10 min');
		INSERT INTO local SELECT now() AT TIME ZONE 'Asia/Tokyo' - i * interval '10 min', 5 FROM generate_series(0, 144) i;
		SELECT max(temp) FROM local WITH HISTORY '1h'`: {"clock", "zone"},
		`CREATE STREAM bare (ts timestamptz PRIMARY KEY, temp float8);
		INSERT INTO bare VALUES ('2024-01-01Z', 5);
		SELECT max(temp) FROM bare WITH HISTORY ALL`: {"period", "heartbeat", "complete"},
	} {
		output := harness.Psql(t, server.URL(), sql)
		hinted := slices.ContainsFunc(strings.Split(output, "\n"), func(line string) bool {
			return strings.HasPrefix(line, "HINT:") && !slices.ContainsFunc(fixes, func(fix string) bool { return !strings.Contains(line, fix) })
		})
		if !hinted || !strings.Contains(output, "| candidate ") {
			t.Errorf("%s\nshould give a candidate, and a hint that names %q:\n%s", sql, fixes, output)
		}
	}
}
