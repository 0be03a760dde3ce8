package network

import (
	"flag"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/child"
)

const prometheusConfig = `
global: {scrape_interval: 500ms}
scrape_configs:
  - {job_name: freezer, static_configs: [{targets: ["%s"]}]}
remote_write:
  - url: http://%s/api/v1/write?period=500ms
    queue_config: {batch_send_deadline: 100ms}
`

func TestPrometheusTargetThatStopsLeavesAGap(t *testing.T) {
	t.Parallel()
	server, dir, address := harness.Start(t, harness.Options{}), t.TempDir(), harness.FreeAddress(t)
	conn := server.Connect(t)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `freezer_celsius{room="cellar"} -18.5`)
	}))
	defer target.Close()
	config := writeFile(t, dir, "prometheus.yml", fmt.Sprintf(prometheusConfig, target.Listener.Addr(), server.HTTPAddress))
	harness.StartDaemon(t, address, harness.Client(t, harness.Program(t, "prometheus", "prometheus"),
		"--config.file", config, "--storage.tsdb.path", dir+"/data", "--web.listen-address", address))
	await := func(condition string) {
		t.Helper()
		harness.Eventually(t, condition, func() bool { return harness.Text(t, conn, condition) == "t" })
	}

	await("SELECT readings >= 3 FROM lacuna.streams WHERE stream = 'freezer_celsius'")
	harness.Expect(t, conn, "SELECT DISTINCT job, room, value FROM freezer_celsius WHERE value IS NOT NULL", "freezer|cellar|-18.5")
	harness.Expect(t, conn, "SELECT period FROM lacuna.channels WHERE stream = 'freezer_celsius'", "00:00:00.5")

	harness.Exec(t, conn, "ALTER STREAM freezer_celsius SET (grace = '0s')")
	target.Close()
	// Prometheus goes on writing "up", which tells how far it has got.
	await("SELECT max(time) > (SELECT max(time) FROM freezer_celsius) + interval '2s' AND count(*) FILTER (WHERE value = 0) > 3 FROM up")
	harness.Expect(t, conn, "SELECT value FROM freezer_celsius ORDER BY time DESC LIMIT 1", "NULL")
	harness.Expect(t, conn, "SELECT sum(missing) >= 2 FROM lacuna.gaps WHERE stream = 'freezer_celsius' AND reason = 'silence'", "t")
	harness.Expect(t, conn, "SELECT DISTINCT room, answer_class FROM (SELECT room FROM freezer_celsius WHERE value > 0 WITH LATEST) warm", "cellar|candidate")
}

var scrape = flag.Duration("scrape", time.Second, "how often Prometheus scrapes the four targets")

// defaultRemoteWrite sends each sample twice: with nothing declared, and to a schema of its own with the period.
const defaultRemoteWrite = `
global: {scrape_interval: %[1]dms}
scrape_configs:
  - {job_name: freezer, static_configs: [{targets: [%[2]s]}]}
remote_write:
  - url: http://%[3]s/api/v1/write
  - url: http://%[3]s/api/v1/write?db=declared&period=%[1]dms
`

func TestPrometheusWithDefaultsDoubtsOnlyAStoppedTarget(t *testing.T) {
	t.Parallel()
	const polls, warmUp = 60, 12
	server, dir, address := harness.Start(t, harness.Options{}), t.TempDir(), harness.FreeAddress(t)
	conn := server.Connect(t)
	harness.Exec(t, conn, "CREATE SCHEMA declared")
	var targets []*httptest.Server
	var instances []string
	for range 4 {
		target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "freezer_celsius -18.5") }))
		defer target.Close()
		targets, instances = append(targets, target), append(instances, target.Listener.Addr().String())
	}
	config := fmt.Sprintf(defaultRemoteWrite, scrape.Milliseconds(), `"`+strings.Join(instances, `", "`)+`"`, server.HTTPAddress)
	// harness.Client would end it before a run with slow scrapes is over.
	prometheus := exec.CommandContext(t.Context(), harness.Program(t, "prometheus", "prometheus"),
		"--config.file", writeFile(t, dir, "prometheus.yml", config), "--storage.tsdb.path", dir+"/data", "--web.listen-address", address)
	prometheus.SysProcAttr = child.StopWithParent()
	harness.StartDaemon(t, address, prometheus)
	time.Sleep(warmUp * *scrape)
	for _, warm := range []string{
		"SELECT count(*) = 2 FROM lacuna.streams WHERE stream LIKE '%freezer_celsius'",
		fmt.Sprintf("SELECT count(*) = 4 FROM (SELECT FROM freezer_celsius GROUP BY instance HAVING count(*) >= %d) warm", warmUp),
	} {
		harness.Eventually(t, warm, func() bool { return harness.Text(t, conn, warm) == "t" })
	}

	alarms := func() []string {
		return strings.Fields(harness.Text(t, conn, `SELECT DISTINCT instance FROM (SELECT instance FROM freezer_celsius WHERE value > 0
			UNION ALL SELECT instance FROM declared.freezer_celsius WHERE value > 0 WITH HISTORY '1h') alarms`))
	}
	// On a busy machine Prometheus may truly miss a scrape. That target is not healthy.
	healthy := func(instance string) bool {
		return harness.Text(t, conn, fmt.Sprintf(`SELECT bool_and(value IS NOT NULL) AND max(wait) < 1.4 * interval '%d ms'
			FROM (SELECT value, time - lag(time) OVER (ORDER BY time) AS wait FROM freezer_celsius WHERE instance = '%s') waits`, scrape.Milliseconds(), instance)) == "t"
	}
	for poll := range polls {
		if doubted := alarms(); slices.ContainsFunc(doubted, healthy) {
			t.Fatalf("poll %d has a candidate alarm for a healthy target, among %v", poll, doubted)
		}
		time.Sleep(*scrape * 13 / 100)
	}
	stop := slices.IndexFunc(instances, healthy)
	if stop < 0 {
		t.Fatal("Prometheus missed a scrape of every target, so the polls showed nothing")
	}
	harness.Expect(t, conn, "SELECT answer_class FROM (SELECT FROM freezer_celsius WHERE instance = '"+instances[stop]+"' HAVING max(value) < 0 WITH HISTORY ALL) clear", "certain")

	targets[stop].Close()
	grace := max(30*time.Second, min(*scrape, 5*time.Minute))
	for overdue := time.Now().Add(*scrape + grace); ; time.Sleep(*scrape / 10) {
		late, doubted := time.Now().After(overdue), alarms()
		if slices.ContainsFunc(doubted, func(instance string) bool { return instance != instances[stop] && healthy(instance) }) {
			t.Fatalf("%s was stopped, and the candidates are %v", instances[stop], doubted)
		}
		if slices.Contains(doubted, instances[stop]) {
			break
		}
		if late {
			t.Fatal("the stopped target is no candidate after a period and its grace")
		}
	}

	// That doubt may be just the stale marker's. The silence after it is a gap too.
	stopped := " FROM freezer_celsius WHERE instance = '" + instances[stop] + "'"
	harness.Eventually(t, "the stale marker", func() bool { return harness.Text(t, conn, "SELECT count(*) > count(value)"+stopped) == "t" })
	time.Sleep(3 * *scrape)
	harness.Expect(t, conn, fmt.Sprintf("SELECT DISTINCT answer_class FROM (SELECT instance%s AND value > 0 WITH HISTORY '%d ms' ENDING now()) alarms",
		stopped, 2*scrape.Milliseconds()), "candidate")
}

func compressed(message string) string { return string(snappy.Encode(nil, []byte(message))) }

func TestRemoteWriteStatusCodes(t *testing.T) {
	t.Parallel()
	const noon = 1714564800000
	server := harness.Start(t, harness.Options{Args: []string{"--http-max-body", "64KiB"}})
	long := strings.Repeat("long_", 14)
	for _, c := range []struct {
		body, contentType string
		status            int
		reply             string
	}{
		{body: compressed(""), status: 204},
		{body: compressed(harness.Series(math.NaN(), noon, "__name__", "m", "value", "a")), status: 204},
		{body: compressed(harness.Series(1, noon, "__name__", long+"a") + harness.Series(2, noon, "__name__", long+"b")), status: 204},
		{body: compressed(harness.Series(2, noon, "__name__", "m", "le", "5") + harness.Series(3, 0, "__name__", "m") + harness.Series(4, noon, "a", "b")),
			status: 400, reply: "samples rejected: 2; the others were stored. series 2"},
		{body: "\x05text", status: 400, reply: "Snappy"},
		{body: compressed("\x0a\x7f"), status: 400, reply: "not a WriteRequest"},
		{body: compressed(strings.Repeat("\x00", 100_000)), status: 413, reply: "too large"},
		{body: compressed(""), contentType: ";proto=io.prometheus.write.v3.Request", status: 415, reply: "protobuf_message"},
	} {
		reply, text := post(t, server, "/api/v1/write", c.body, "Content-Encoding", "snappy", "Content-Type", "application/x-protobuf"+c.contentType)
		if reply.StatusCode != c.status || !strings.Contains(text, c.reply) {
			t.Errorf("%.40q: got %d %q, want %d %q", c.body, reply.StatusCode, text, c.status, c.reply)
		}
	}
	conn := server.Connect(t)
	harness.Expect(t, conn, "SELECT value, other_tags, value_field FROM m ORDER BY 1", "|{\"le\": \"5\"}|2\na|{}|NaN")
	harness.Expect(t, conn, "SELECT readings FROM lacuna.streams WHERE stream LIKE 'long%'", "1\n1")
}
