package overtime

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

// total is the sum of some rows' estimates and bounds.
type total struct{ shown, low, high float64 }

// However a window is cut, by buckets or into smaller windows, the estimates of its parts add up to
// its own. So do the bounds of durations and areas, while a gain is no less sure whole than in parts.
func TestBucketsAddUp(t *testing.T) {
	conn := harness.Start(t, harness.Options{}).Connect(t)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		jitter, loss, count := random.IntN(2), random.IntN(3)*10, 20+random.IntN(200)
		if seed%10 == 0 {
			count = 5000
		}
		var rows []string
		for i, register := 0, 0; i <= count; i++ {
			if register += random.IntN(20); random.IntN(60) == 0 {
				register = random.IntN(5)
			}
			if i == 0 || i == count || random.IntN(100) >= loss {
				rows = append(rows, fmt.Sprintf("(%s, %d, %d)", instant(60*i+jitter*random.IntN(3)), random.IntN(100), register))
			}
		}
		quiet := random.IntN(60 * count)
		script := fmt.Sprintf(`DROP STREAM IF EXISTS s; CREATE STREAM s (ts timestamptz PRIMARY KEY, v float8 CHECK (v BETWEEN 0 AND 100), register int CHECK (register BETWEEN 0 AND 100000))
			WITH (period = '1 min', register.nondecreasing = true); INSERT INTO s VALUES %s; ALTER STREAM s EXPECT NOTHING FROM %s UNTIL %s`,
			strings.Join(rows, ", "), instant(quiet), instant(quiet+1+random.IntN(2)*random.IntN(600)))
		harness.Exec(t, conn, strings.ReplaceAll(script, "timestamptz '", "'"))
		from, to := random.IntN(20*count), 40*count+random.IntN(20*count)
		middle, bucket := from+random.IntN(to-from), fmt.Sprintf("GROUP BY time_bucket('%d s', ts)", 10+random.IntN(10*count))
		for _, f := range []struct {
			call string
			// boundsAdd is whether its bounds add up too.
			boundsAdd bool
		}{
			{"extract(epoch FROM duration_where(v > 40))", jitter == 0}, {"integral(v, 'minute')", jitter == 0}, {"integral(v, 'minute', 'linear')", jitter == 0},
			{"increase(register)", false}, {"delta(v)", false},
		} {
			ask := func(history bool, from, to int, grouping string) (sum total) {
				sql := fmt.Sprintf("SELECT coalesce(sum(estimate(x)), 0)::float8 AS x, coalesce(sum(estimate(x)), 0)::float8, coalesce(sum(estimate(x)), 0)::float8 FROM (SELECT %s AS x FROM s WHERE ts >= %s AND ts < %s %s) q", f.call, instant(from), instant(to), grouping)
				if history {
					end := func(at int, none string) string {
						return fmt.Sprintf("coalesce(sum(CASE WHEN value_bounds IS NULL THEN x::float8 ELSE coalesce((value_bounds -> 'x' ->> %d)::float8, '%s') END), 0)", at, none)
					}
					sql = fmt.Sprintf("SELECT coalesce(sum(estimate(x)), 0)::float8, %s, %s FROM (SELECT %s AS x FROM s %s WITH HISTORY FROM %s TO %s) q", end(0, "-inf"), end(1, "inf"), f.call, grouping, instant(from), instant(to))
				}
				if err := conn.QueryRow(t.Context(), sql).Scan(&sum.shown, &sum.low, &sum.high); err != nil {
					t.Fatal(err, sql)
				}
				return sum
			}
			for _, history := range []bool{false, true} {
				whole, first, second := ask(history, from, to, ""), ask(history, from, middle, ""), ask(history, middle, to, "")
				for how, parts := range map[string]total{bucket: ask(history, from, to, bucket), fmt.Sprint("two windows that meet at ", middle): {first.shown + second.shown, first.low + second.low, first.high + second.high}} {
					adds := near(parts.shown, whole.shown) && atMost(parts.low, whole.low) && atMost(whole.high, parts.high)
					if !adds || f.boundsAdd && (!near(parts.low, whole.low) || !near(parts.high, whole.high)) {
						t.Errorf("seed %d, history %v: %s from %d to %d is %v, and %v by %s", seed, history, f.call, from, to, whole, parts, how)
					}
				}
			}
		}
	}
}

func near(a, b float64) bool {
	return a == b || math.Abs(a-b) <= 1e-9*max(1, min(math.Abs(a), math.Abs(b)))
}
func atMost(a, b float64) bool { return a < b || near(a, b) }

func TestMemoryDoesNotGrowWithGaps(t *testing.T) {
	conn := harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, conn, `CREATE STREAM s (sensor int, ts timestamptz, v float8 CHECK (v BETWEEN 0 AND 9), PRIMARY KEY (sensor, ts)) WITH (period = '1s');
		INSERT INTO s SELECT 1, timestamptz '2024-01-01Z' + 2 * i * interval '1s', 5 FROM generate_series(0, 50000) i;
		SET lacuna.query_memory = '1MB'`)
	harness.Expect(t, conn, `SELECT value_bounds::text FROM (
		SELECT sensor, longest_run(v > 1) AS run, time_avg(v) AS mean, increase(v) AS gain FROM s GROUP BY sensor
		WITH HISTORY ALL ENDING timestamptz '2024-01-01Z' + interval '100000s') q`, `{"run": ["00:00:01", "27:46:40"], "gain": [0.0, null], "mean": [2.5, 7.0]}`)
}
