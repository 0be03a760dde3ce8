package sqlplan_test

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"lacuna/internal/testshared"
	"lacuna/sqlplan"
)

// BenchmarkSpill takes turns to run a query in memory and in 8 MB, on a million readings and on ten million.
// It reports CPU time, that of the kernel included. Growth is the larger spilled run over the smaller,
// as a share of what n log n would give.
func BenchmarkSpill(b *testing.B) {
	client := newFixture(b, sqlplan.Options{}).client("")
	run := func(b *testing.B, sql string) string {
		out := client.query(sql)
		if strings.Contains(out, "ERROR") {
			b.Fatalf("%s\n%s", sql, out)
		}
		return out
	}
	sizes := []int{1e6, 1e7}
	for _, rows := range sizes {
		run(b, fmt.Sprintf("CREATE STREAM r%d (sensor int, ts timestamptz, v float8, k int8, PRIMARY KEY (sensor, ts))", rows))
		for first := 0; first < rows; first += 1e6 {
			// Each k comes four times, far apart.
			run(b, fmt.Sprintf(`INSERT INTO r%d SELECT n / 10000, to_timestamp(1700000000 + n %% 10000), random(), n * 104729 %% %d
				FROM generate_series(%d::int8, %d) n; CHECKPOINT`, rows, rows/4, first, first+1e6-1))
		}
	}
	for _, work := range []struct{ name, sql string }{
		{"sort", "SELECT sensor, ts, v FROM r%d ORDER BY v"},
		{"group", "SELECT k, count(*), avg(v) FROM r%d GROUP BY k"},
	} {
		b.Run(work.name, func(b *testing.B) {
			var took [2][2]time.Duration
			for b.Loop() {
				for size, rows := range sizes {
					for spilled, memory := range []string{"8GB", "8MB"} {
						runtime.GC()
						start := testshared.CPUTime(b)
						out := run(b, "SET lacuna.query_memory = '"+memory+"'; EXPLAIN ANALYZE "+fmt.Sprintf(work.sql, rows))
						if took[size][spilled] += testshared.CPUTime(b) - start; strings.Contains(out, "Spilled") != (spilled == 1) {
							b.Fatalf("in %s:\n%s", memory, out)
						}
					}
				}
			}
			for size, name := range []string{"1M", "10M"} {
				b.ReportMetric(took[size][0].Seconds()/float64(b.N), name+"-memory-s")
				b.ReportMetric(took[size][1].Seconds()/float64(b.N), name+"-spilled-s")
			}
			b.ReportMetric(took[1][1].Seconds()/took[0][1].Seconds()/(10*math.Log(1e7)/math.Log(1e6)), "growth")
		})
	}
}
