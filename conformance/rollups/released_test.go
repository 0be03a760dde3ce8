package rollups

import (
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestContinuousQueryFromBeforeRollups(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.Run(t, harness.Client(t, harness.Program(t, "tar", "tar"), "-xzf", "testdata/released/data.tar.gz", "-C", dir))
	conn := harness.Start(t, harness.Options{DataDir: dir}).Connect(t)
	const totals = "SELECT string_agg(total::text, ' ' ORDER BY hour) FROM "
	harness.Expect(t, conn, totals+"hourly", "3 4")
	harness.Exec(t, conn, "CREATE CONTINUOUS QUERY again AS SELECT meter, time_bucket('1h', ts) AS hour, sum(v) AS total FROM raw GROUP BY 1, 2")
	harness.Exec(t, conn, "INSERT INTO raw VALUES (1, '2024-01-01 01:30Z', 8)")
	harness.Expect(t, conn, totals+"hourly", "3 12")
	harness.Expect(t, conn, totals+"again", "3 12")
	harness.Expect(t, conn, "SELECT rollup FROM lacuna.rollups", "again")
}
