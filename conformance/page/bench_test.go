package page

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

var channels = flag.Int("channels", 0, "time the page on a stream with this many channels")

// serverTime returns the processor time that a server has used, in the kernel's ticks of 10 ms.
func serverTime(t *testing.T, server *harness.Server) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", server.PID()))
	must(t, err)
	fields := strings.Fields(string(stat))
	return time.Duration(number(t, fields[13])+number(t, fields[14])) * 10 * time.Millisecond
}

// processorTime returns what Chromium's processes have used.
func (b *browser) processorTime() (total time.Duration) {
	defer func(session string) { b.session = session }(b.session)
	b.session = ""
	var reply struct{ ProcessInfo []struct{ CPUTime float64 } }
	b.call("SystemInfo.getProcessInfo", nil, &reply)
	for _, process := range reply.ProcessInfo {
		total += time.Duration(process.CPUTime * float64(time.Second))
	}
	return total
}

// TestSpeed times the page as its user waits for it: until every panel has its answer.
func TestSpeed(t *testing.T) {
	if *channels == 0 {
		t.Skip("a benchmark; pass -channels")
	}
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, fleet(*channels)+`; CHECKPOINT;
		CREATE ALERT overdue AS SELECT site, device FROM fleet WHERE is_missing(v) WITH LATEST`)
	b := startChromium(t)
	awaitAlerts(b, conn, (*channels+223)/1000)
	b.call("Network.disable", nil, nil) // the tests' record of requests is no part of the page
	measure := func(what string, do func(run int)) {
		const runs = 7
		var times []time.Duration
		serverBefore, browserBefore := serverTime(t, server), b.processorTime()
		for run := range runs {
			started := time.Now()
			do(run)
			times = append(times, time.Since(started).Round(time.Millisecond))
			b.expectNoProblem()
		}
		slices.Sort(times)
		t.Logf("%s: median %v, slowest %v, processor time %d ms in the server and %d ms in the browser", what, times[runs/2], times[runs-1],
			(serverTime(t, server)-serverBefore).Milliseconds()/runs, (b.processorTime()-browserBefore).Milliseconds()/runs)
	}
	measure("the first screen", func(int) { b.open(server, "") })
	b.match(".tile.silent", `[\d,]+ silent of .*`)
	measure("the stream", func(int) { b.open(server, "stream=fleet") })
	measure("a search", func(run int) {
		b.search(fmt.Sprint("pump-", run+1))
		b.match("#channel-name", fmt.Sprint(".* pump-", run+1))
	})
	harness.Exec(t, conn, "DROP ALERT overdue; ALTER STREAM fleet SET (period = '1s', grace = '0s')")
	measure("the first screen, with every channel silent", func(int) { b.open(server, "") })
	if counts := b.match(".tile.silent", `(\S+) silent of (\S+) channels`); counts[0] != counts[1] {
		t.Errorf("%s of %s channels are silent", counts[0], counts[1])
	}
}
