package imports

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

// writeFleet writes readings of 1,000 sensors until the file has that size, and returns their number.
func writeFleet(tb testing.TB, path string, size int) (readings int) {
	file, err := os.Create(path)
	if err != nil {
		tb.Fatal(err)
	}
	out := bufio.NewWriter(file)
	written, _ := out.WriteString("sensor,ts,temp,load\n")
	for at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC); written < size; at = at.Add(10 * time.Second) {
		ts := at.Format(time.RFC3339)
		for sensor := range 1000 {
			n, _ := fmt.Fprintf(out, "%d,%s,%d.%02d,%d\n", sensor, ts, 15+sensor%10, readings*7%97, 40+readings%19)
			written, readings = written+n, readings+1
		}
	}
	if err := out.Flush(); err != nil || file.Close() != nil {
		tb.Fatal(err)
	}
	return readings
}

func serverPeakMB(tb testing.TB, server *harness.Server) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
	if err != nil {
		tb.Fatal(err)
	}
	kilobytes, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kilobytes / 1e3
}

// importFleet returns the peak memory of the importer and of the server.
func importFleet(tb testing.TB, size int) (importerMB, serverMB float64) {
	server, path := harness.Start(tb, harness.Options{}), filepath.Join(tb.TempDir(), "fleet.csv")
	readings := writeFleet(tb, path, size)
	command := harness.Command(tb, "import", path, "--url", server.URL())
	if output := harness.Run(tb, command); !strings.Contains(output, "No gaps") {
		tb.Fatal(output)
	}
	harness.Expect(tb, server.Connect(tb), "SELECT count(*) FROM fleet", strconv.Itoa(readings))
	return float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1e3, serverPeakMB(tb, server)
}

func TestImporterNeedsLessMemoryThanTheFileHasBytes(t *testing.T) {
	const megabytes = 150
	if importer, _ := importFleet(t, megabytes*1e6); importer >= megabytes {
		t.Errorf("importing %d MB took %.0f MB", megabytes, importer)
	}
}

func BenchmarkGigabyte(b *testing.B) {
	for b.Loop() {
		importer, server := importFleet(b, 1e9)
		b.ReportMetric(importer, "importer-MB")
		b.ReportMetric(server, "server-MB")
		if importer+server >= 500 {
			b.Errorf("the importer took %.0f MB and the server %.0f MB; together they should stay under 500", importer, server)
		}
	}
}
