package network

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

func TestParallelSendersBuildOneStreamThatSurvivesAKill(t *testing.T) {
	t.Parallel()
	const senders, times = 6, 20
	server := harness.Start(t, harness.Options{})
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := range times {
				line := fmt.Sprintf("air,site=roof f%d=1i %d\nown%d v=1 %[2]d", sender, 1714564800+i, i%3)
				if reply, text := post(t, server, "/write?precision=s", line); reply.StatusCode != http.StatusNoContent {
					t.Errorf("%s: %s %s", line, reply.Status, text)
				}
			}
		})
	}
	sending.Wait()
	if reply, text := post(t, server, "/ingest/own0", `{"time": 1714569999, "v": 2}`); reply.StatusCode != http.StatusOK {
		t.Errorf("%s %s", reply.Status, text)
	}
	server.Kill()
	server.Restart()
	conn := server.Connect(t)
	harness.Expect(t, conn, "SELECT count(*), sum(f0 + f1 + f2 + f3 + f4 + f5) FROM air", fmt.Sprint(times, "|", senders*times))
	harness.Expect(t, conn, "SELECT count(*), max(v) FROM own0", "8|2")
}

// With smallMemory, five uploads of largeUpload bytes leave writes too little room for a body of smallUpload.
const (
	smallMemory = "64MB"
	largeUpload = 4_850_000
	smallUpload = 1_400_000
)

func TestOverloadAsksSendersToWait(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Args: []string{"--memory", smallMemory}})
	harness.Exec(t, server.Connect(t), "CREATE STREAM s (ts timestamptz, v int)")
	// Uploads that stop short of their end hold their bytes.
	var stalled []net.Conn
	hangUp := func() {
		for _, socket := range stalled {
			_ = socket.Close()
		}
	}
	defer hangUp()
	stall := func() {
		socket, err := net.Dial("tcp", server.HTTPAddress)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(socket, "POST /ingest/s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", server.HTTPAddress, largeUpload+1, strings.Repeat("\n", largeUpload))
		stalled = append(stalled, socket)
	}
	blank := strings.Repeat("\n", smallUpload)
	for _, c := range []struct {
		path, body string
		status     int
	}{{"/ingest/s", blank, 429}, {"/write", blank, 503}, {"/api/v1/write", compressed(blank), 503}} {
		harness.Eventually(t, fmt.Sprint(c.path, " to answer ", c.status, " with Retry-After"), func() bool {
			hangUp()
			for range 5 {
				stall()
			}
			reply, _ := post(t, server, c.path, c.body)
			return reply.StatusCode == c.status && reply.Header.Get("Retry-After") != ""
		})
	}
	hangUp()
	harness.Eventually(t, "writes to be taken again", func() bool {
		reply, _ := post(t, server, "/ingest/s", blank)
		return reply.StatusCode == http.StatusOK
	})
}

func TestQueriesAndStalledUploadsDoNotStarveWrites(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Args: []string{"--memory", smallMemory, "--max-connections", "200"}})
	conn := server.Connect(t)
	send := func(count int, path string, length int, body string) (hangUp func()) {
		var sockets []net.Conn
		for range count {
			socket, err := net.Dial("tcp", server.HTTPAddress)
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprintf(socket, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", path, server.HTTPAddress, length, body)
			sockets = append(sockets, socket)
		}
		return func() {
			for _, socket := range sockets {
				_ = socket.Close()
			}
		}
	}
	write := func() int {
		reply, _ := post(t, server, "/write", "m v=1\n"+strings.Repeat(" ", smallUpload))
		return reply.StatusCode
	}
	connections := func(condition func(int) bool) func() bool {
		return func() bool { return condition(metric(t, server, `lacuna_connections{protocol="http"}`)) }
	}

	const sleep = "SELECT pg_sleep(600)"
	hangUp := send(300, "/query", len(sleep), sleep)
	awaitRows(t, conn, "SELECT count(*) >= 50 FROM pg_stat_activity WHERE query = '"+sleep+"'", "t")
	if status := write(); status != http.StatusNoContent {
		t.Errorf("beside 300 queries: %d", status)
	}
	hangUp()
	harness.Eventually(t, "the queries to end", connections(func(n int) bool { return n < 10 }))

	hangUp = send(260, "/write", smallUpload, "m")
	harness.Eventually(t, "the uploads to begin", connections(func(n int) bool { return n >= 100 }))
	if status := write(); status != http.StatusNoContent {
		t.Errorf("beside 260 stalled uploads: %d", status)
	}
	hangUp()

	// These fill the budget, and give way once they are seen to have stalled.
	defer send(5, "/write", largeUpload+1, strings.Repeat(" ", largeUpload))()
	harness.Eventually(t, "an upload to be cut off for a write", func() bool {
		before := metric(t, server, `lacuna_ingest_refusals_total{source="line_protocol"}`)
		stored := write() == http.StatusNoContent
		time.Sleep(50 * time.Millisecond)
		return stored && metric(t, server, `lacuna_ingest_refusals_total{source="line_protocol"}`) > before
	})
}

// metric reads one line of /metrics.
func metric(t *testing.T, server *harness.Server, name string) (value int) {
	t.Helper()
	reply, err := http.Get("http://" + server.HTTPAddress + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	for lines := bufio.NewScanner(reply.Body); lines.Scan(); {
		if text, found := strings.CutPrefix(lines.Text(), name+" "); found {
			value, _ = strconv.Atoi(text)
		}
	}
	return value
}

func TestSmallBodiesThatWouldGrowAreRefused(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	harness.Exec(t, server.Connect(t), "CREATE STREAM s (s text, ts timestamptz, v int)")
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprint(zipper, "s,ts,v\n", strings.Repeat(",", 32_000_000))
	if err := zipper.Close(); err != nil {
		t.Fatal(err)
	}
	if reply, text := post(t, server, "/ingest/s", zipped.String()); reply.StatusCode != http.StatusBadRequest || !strings.Contains(text, "more than 1600 columns") {
		t.Errorf("32 million commas: %s %s", reply.Status, text)
	}
	if reply, text := post(t, server, "/v1/metrics", strings.Repeat("\x0a\x00", 8_000_000), "Content-Type", "application/x-protobuf"); reply.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("8 million empty resources: %s %s", reply.Status, text)
	}
}

func TestRejectsAreDurableBoundedAndForAdmins(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	const kept = "SELECT count(*), max(number), max(number) - min(number) + 1 = count(*) FROM lacuna.rejects"
	post(t, server, "/write", strings.Repeat("m v=1i 5\n", 250))
	server.Kill()
	server.Restart()
	conn := server.Connect(t)
	harness.Expect(t, conn, kept, "250|250|t")

	// Each takes over 133 kB of the 16 MiB. The second request overflows with what is stored, and the third by itself.
	long := "m " + strings.Repeat("x", 100_000) + "\n"
	for _, c := range []struct{ lines, last int }{{100, 350}, {100, 450}, {200, 650}} {
		post(t, server, "/write", strings.Repeat(long, c.lines))
		count := 125
		if c.last == 350 {
			count = 350
		}
		harness.Expect(t, conn, kept, fmt.Sprintf("%d|%d|t", count, c.last))
		if dropped := metric(t, server, "lacuna_rejects_dropped_total"); dropped != c.last-count {
			t.Errorf("%d are counted as dropped, of %d", dropped, c.last-count)
		}
	}

	harness.Exec(t, conn, `CREATE VIEW peek AS SELECT * FROM lacuna.rejects;
		CREATE USER boss PASSWORD 'long enough' IN ROLE admin; CREATE USER sender PASSWORD 'long enough' IN ROLE writer`)
	for _, c := range []struct {
		user, path, body string
		status           int
	}{
		{"sender", "/query", "SELECT payload FROM lacuna.rejects", 403},
		{"sender", "/query", "SELECT count(*) FROM peek", 403},
		// A writer cannot add a column, which costs only the points that need it.
		{"sender", "/write?db=any&precision=s", "m v=1i 1714564800\nm w=1 1714564801", 400},
		{"boss", "/query", "SELECT 1 / count(*) FROM m, lacuna.rejects WHERE payload = 'm w=1 1714564801'", 200},
	} {
		if reply, text := post(t, server, c.path, c.body, "Authorization", "Token "+c.user+":long enough"); reply.StatusCode != c.status {
			t.Errorf("%s as %s: %s %s", c.body, c.user, reply.Status, text)
		}
	}
}

func TestSubscriptionIsSentAsEvents(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, "CREATE STREAM s (ts timestamptz PRIMARY KEY, v int)")
	subscribe := func() (expect func(lines ...string), hangUp func()) {
		curl := harness.Client(t, harness.Program(t, "curl", "curl"),
			"-q", "-sN", "--noproxy", "*", "http://"+server.HTTPAddress+"/query", "-d", "SUBSCRIBE SELECT v FROM s WHERE v > 5")
		output, err := curl.StdoutPipe()
		if err == nil {
			err = curl.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		hangUp = func() { _, _ = curl.Process.Kill(), curl.Wait() }
		t.Cleanup(hangUp)
		scanner := bufio.NewScanner(output)
		return func(lines ...string) {
			t.Helper()
			for _, want := range lines {
				for scanner.Scan() && (scanner.Text() == "" || scanner.Text() == ":") {
				}
				if !strings.HasPrefix(scanner.Text(), want) {
					t.Fatalf("got %q, want %q", scanner.Text(), want)
				}
			}
		}, hangUp
	}

	expect, hangUp := subscribe()
	expect("event: columns", `data: [{"name":"diff","type":"integer"},{"name":"v","type":"integer"}]`)
	post(t, server, "/ingest/s", "ts,v\n2024-01-01 00:00,1\n2024-01-01 00:01,7\n")
	expect("data: [1,7]")
	harness.Exec(t, conn, "DELETE FROM s")
	expect("data: [-1,7]")
	hangUp()
	harness.Eventually(t, "the subscriber's session to end", func() bool {
		return harness.Text(t, conn, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'http'") == "0"
	})

	expect, _ = subscribe()
	expect("event: columns", "data: ")
	server.Stop()
	expect("event: error")
}
