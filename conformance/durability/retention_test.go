package durability

import (
	"os"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

func diskBytes(t *testing.T, dir string) (total int64) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		total += info.Size()
	}
	return total
}

func TestRetentionFreesDiskAndLeavesMissingSlots(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	// Ten sensors report hourly. Retention will keep the last 100 hours of 10,000, for the next half hour.
	end := "'" + time.Now().UTC().Format(time.RFC3339) + "'::timestamptz"
	harness.Exec(t, conn, `
		CREATE STREAM s (sensor int, ts timestamptz, v float8 CHECK (v BETWEEN 0 AND 1), PRIMARY KEY (sensor, ts)) WITH (period = '1h');
		INSERT INTO s SELECT sensor, `+end+` - age * interval '1h', random() FROM generate_series(1, 10) sensor, generate_series(0, 9999) age`)
	harness.Exec(t, conn, "CHECKPOINT")
	full := diskBytes(t, server.DataDir)

	harness.Exec(t, conn, "ALTER STREAM s SET (retention = '99 hours 30 min')")
	harness.Eventually(t, "retention to run unasked", func() bool { return harness.Text(t, conn, "SELECT count(*) FROM s") == "1000" })
	harness.Eventually(t, "the disk to be freed", func() bool {
		harness.Exec(t, conn, "CHECKPOINT")
		return diskBytes(t, server.DataDir) < full/4
	})
	t.Logf("%d bytes before, %d after", full, diskBytes(t, server.DataDir))

	server.Kill()
	server.Restart()
	conn = server.Connect(t)
	harness.Expect(t, conn, "SELECT reason, missing, count(*) FROM lacuna.gaps GROUP BY 1, 2", "retention|9900|10")
	harness.Expect(t, conn, "SELECT answer_class, count(*) FROM (SELECT v FROM s WHERE sensor = 3 WITH HISTORY ALL) h WHERE NOT is_missing(v) GROUP BY 1", "certain|100")
	harness.Expect(t, conn, "SELECT n, answer_class FROM (SELECT count(*) AS n FROM s WITH HISTORY ALL) h", "100000|certain")
	harness.Expect(t, conn, "SELECT answer_class FROM (SELECT avg(v) FROM s WITH HISTORY ALL) h", "candidate")
	harness.Expect(t, conn, "SELECT answer_class FROM (SELECT avg(v) FROM s WITH HISTORY '99h') h", "certain")
	if _, err := conn.Exec(t.Context(), "INSERT INTO s VALUES (1, "+end+" - interval '200h', 0.5)"); sqlstate(err) != tooOld {
		t.Errorf("writing into the discarded time gave %v, want %s", err, tooOld)
	}
}
