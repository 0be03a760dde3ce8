package page

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

var channels = flag.Int("channels", 0, "time the page on a stream with this many channels")

// TestSpeed times the page as its user waits for it: until every panel has its answer.
func TestSpeed(t *testing.T) {
	if *channels == 0 {
		t.Skip("a benchmark; pass -channels")
	}
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, fleet(*channels)+"; CREATE ALERT high AS SELECT site, device, max(v) FROM fleet GROUP BY 1, 2 HAVING max(v) > 100 WITH HISTORY '30 min'")
	b := startChromium(t)
	measure := func(what string, do func(run int)) {
		times := make([]time.Duration, 7)
		for run := range times {
			started := time.Now()
			do(run)
			times[run] = time.Since(started).Round(time.Millisecond)
			b.expectNoProblem()
		}
		first := times[0]
		slices.Sort(times)
		t.Logf("%-28s first %v, median %v, slowest %v", what, first, times[len(times)/2], times[len(times)-1])
	}
	measure("the first screen", func(int) { b.open(server, "") })
	measure("the stream", func(int) { b.open(server, "stream=fleet") })
	measure("a search", func(run int) {
		b.search(fmt.Sprint("pump-", run+1))
		b.match("#channel-name", fmt.Sprint(".* pump-", run+1))
	})
	harness.Exec(t, conn, "DROP ALERT high; ALTER STREAM fleet SET (period = '1s', grace = '0s')")
	measure("the first screen, all silent", func(int) { b.open(server, "") })
	t.Log(b.text(".tile"))
}
