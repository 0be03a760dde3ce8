package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

// TestHistory measures a start, and the memory of the idle server, with a shape's history and with ten times as much.
func TestHistory(t *testing.T) {
	data, ok := shapes[*shapeName]
	if !ok {
		t.Fatalf("there is no shape %q", *shapeName)
	}
	longer := data
	longer.length *= 10
	archives := []*idleArchive{loadIdle(t, data), loadIdle(t, longer)}
	for range *repeats {
		for _, a := range archives {
			a.start(t)
		}
	}
	var report strings.Builder
	for _, row := range []struct {
		name  string
		value func(*idleArchive) float64
	}{
		{"readings, millions", func(a *idleArchive) float64 { return float64(a.readings) / 1e6 }},
		{"start, ms", func(a *idleArchive) float64 { return median(a.starts).Seconds() * 1000 }},
		{"start, CPU ms", func(a *idleArchive) float64 { return median(a.work).Seconds() * 1000 }},
		{"idle memory, MB", func(a *idleArchive) float64 { return float64(a.memory) / 1e6 }},
		{"first labelled query of the last hour, ms", func(a *idleArchive) float64 { return median(a.queries).Seconds() * 1000 }},
		{"memory after it, MB", func(a *idleArchive) float64 { return float64(a.queried) / 1e6 }},
	} {
		once, tenfold := row.value(archives[0]), row.value(archives[1])
		fmt.Fprintf(&report, "| %s | %.4g | %.4g | %.2f |\n", row.name, once, tenfold, tenfold/once)
	}
	t.Logf("shape %s\n| | its history | ten times that | ratio |\n%s", *shapeName, &report)
}

// idleArchive is a data directory whose server is stopped, and what its starts have cost.
type idleArchive struct {
	shape                 shape
	dir                   string
	readings              int64
	starts, work, queries []time.Duration
	// memory and queried are the most of any start, before and after the query.
	memory, queried int64
}

func loadIdle(t *testing.T, data shape) *idleArchive {
	file := filepath.Join(t.TempDir(), "fleet.csv")
	a := &idleArchive{shape: data, dir: t.TempDir(), readings: data.write(t, file, 1)}
	server := harness.Start(t, harness.Options{DataDir: a.dir})
	r := &run{t: t, shape: data, terms: data.terms()}
	c := r.lacunaAt(server, "Lacuna")
	c.rows(r.terms.Replace(createSensors))
	c.rows(r.terms.Replace(c.create))
	c.load("fleet", file)
	c.rows(c.afterLoad)
	server.Stop()
	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	return a
}

func (a *idleArchive) start(t *testing.T) {
	began := time.Now()
	server := harness.Start(t, harness.Options{DataDir: a.dir})
	defer server.Stop()
	a.starts, a.work = append(a.starts, time.Since(began)), append(a.work, cpuTime(t, server.PID()))
	a.memory = max(a.memory, peakMemory(server.PID()))
	lacuna, end := connect(t, server.URL()), a.shape.end()
	a.queries = append(a.queries, lacuna.time(fmt.Sprintf("SELECT sensor, max(temp) FROM fleet GROUP BY sensor WITH HISTORY FROM %s TO %s",
		quote(end.Add(-time.Hour).Format(time.RFC3339)), quote(end.Format(time.RFC3339)))))
	a.queried = max(a.queried, peakMemory(server.PID()))
	if stored := int64(number(t, lacuna.rows("SELECT count(temp) FROM fleet")[0])); stored != a.readings {
		t.Errorf("%d readings were loaded, and %d are stored", a.readings, stored)
	}
}
