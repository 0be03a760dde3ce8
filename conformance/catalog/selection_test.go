package catalog

import (
	"regexp"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestViewsComputeOnlyTheChannelsAskedFor(t *testing.T) {
	t.Parallel()
	conn := harness.Start(t, harness.Options{}).Connect(t)
	for _, stream := range []string{"a", "b"} {
		harness.Exec(t, conn, "CREATE STREAM "+stream+" (k int, ts timestamptz, PRIMARY KEY (k, ts)) WITH (period = '1h', grace = '0s');"+
			"INSERT INTO "+stream+" SELECT generate_series(1, 5), '2024-01-01'")
	}
	for _, view := range []string{"gaps", "channels"} {
		for condition, rows := range map[string]string{
			"stream <> 'a'": "10", "stream = 'a'": "5", `channel = '{"k": 2}'`: "2", `'b' = stream AND channel = '{"k": 2}'`: "1",
		} {
			plan := harness.Text(t, conn, "EXPLAIN ANALYZE SELECT * FROM lacuna."+view+" WHERE "+condition)
			if !regexp.MustCompile(`Catalog Scan .* rows=` + rows + ` `).MatchString(plan) {
				t.Errorf("want a scan of %s rows in:\n%s", rows, plan)
			}
		}
	}
}
