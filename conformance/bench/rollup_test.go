package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

var rollupShape = flag.String("rollup-shape", "tiny", "the data to roll up: tiny, year, or one of those of -shape")

const (
	rolledStream   = `CREATE STREAM second (sensor int, ts timestamptz, temp float8 CHECK (temp BETWEEN -40 AND 85), load int, PRIMARY KEY (sensor, ts)) WITH (period = '%gs')`
	hourlyRollup   = `CREATE CONTINUOUS QUERY hourly AS SELECT sensor, time_bucket('1h', ts) AS hour, sum(%s) AS total, max(temp) AS peak FROM second GROUP BY 1, 2`
	daysOfReadings = `SELECT sensor, time_bucket('1 day', ts) AS day, sum(%s) AS total, max(temp) AS peak FROM second GROUP BY 1, 2`
	daysOfHours    = `SELECT sensor, time_bucket('1 day', hour) AS day, sum(total) AS total, max(peak) AS peak FROM hourly GROUP BY 1, 2`
)

// TestRollup measures, in the server's CPU time, what an hourly roll-up adds to a load and what it saves a query by day.
func TestRollup(t *testing.T) {
	data, ok := shapes[*rollupShape]
	if *rollupShape == "year" {
		data = shape{sensors: 4, period: 10 * time.Second, length: 365 * 24 * time.Hour}
	} else if !ok {
		t.Fatalf("there is no shape %q", *rollupShape)
	}
	path := filepath.Join(t.TempDir(), "fleet.csv")
	t.Logf("%d readings", data.write(t, path, 1))
	// The archive has the sums and extremes of a column by the hour, so a query by day need not read the readings. For an expression it must.
	for _, summed := range []string{"temp", "greatest(temp - 18, 0)"} {
		t.Run(summed, func(t *testing.T) { measureRollup(t, data, path, summed) })
	}
}

func measureRollup(t *testing.T, data shape, path, summed string) {
	server, daysOfReadings := harness.Start(t, harness.Options{}), fmt.Sprintf(daysOfReadings, summed)
	w := connect(t, server.URL())
	cost := func(work func()) time.Duration {
		before := cpuTime(t, server.PID())
		work()
		return cpuTime(t, server.PID()) - before
	}
	var loading [2][]time.Duration
	for range *loads {
		for i, rollup := range []string{"", fmt.Sprintf(hourlyRollup, summed)} {
			w.time("SET TimeZone = 'UTC'; DROP STREAM IF EXISTS second CASCADE;" + fmt.Sprintf(rolledStream, data.period.Seconds()) + ";" + rollup)
			w.time("CHECKPOINT")
			// Commits come as from a live fleet, so the roll-up is filled along the way. CHECKPOINT fills the rest.
			loading[i] = append(loading[i], cost(func() {
				if err := loadInCommits(w, path, 100_000); err != nil {
					t.Fatal(err)
				}
				w.time("CHECKPOINT")
			}))
		}
	}
	t.Logf("loading: %v, and %v with the roll-up", median(loading[0]), median(loading[1]))
	if left := w.rows("SELECT pending FROM lacuna.rollups"); !slices.Equal(left, []string{"0"}) {
		t.Fatalf("%v buckets were not stored", left)
	}

	end := start.Add((data.length + 24*time.Hour - 1).Truncate(24 * time.Hour))
	for _, clause := range []string{fmt.Sprintf(" WITH HISTORY FROM '%s' TO '%s'", start.Format(time.RFC3339), end.Format(time.RFC3339)), ""} {
		const sameAnswer = "SELECT sensor, day, round(total::numeric, 3), peak%s FROM (%s) q ORDER BY 1, 2"
		bounds := ""
		if clause != "" {
			bounds = ", answer_class, round((value_bounds->'total'->>0)::numeric, 3), round((value_bounds->'total'->>1)::numeric, 3), value_bounds->'peak'"
		}
		got, want := w.rows(fmt.Sprintf(sameAnswer, bounds, daysOfHours+clause)), w.rows(fmt.Sprintf(sameAnswer, bounds, daysOfReadings+clause))
		if !slices.Equal(got, want) {
			t.Fatalf("the roll-up gives %.300q, and the readings %.300q", got, want)
		}
		var times [2][]time.Duration
		for range *repeats {
			for i, query := range []string{daysOfReadings, daysOfHours} {
				times[i] = append(times[i], cost(func() { w.time(query + clause) }))
			}
		}
		t.Logf("by day%s: %v from the readings, and %v from the roll-up", clause, median(times[0]), median(times[1]))
	}
}

// cpuTime returns how long a process's threads have run, to the nanosecond.
func cpuTime(t *testing.T, pid int) (total time.Duration) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)) // the pattern is well formed
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		nanoseconds, _ := strconv.ParseInt(strings.Fields(string(text))[0], 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}
