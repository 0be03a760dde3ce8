package network

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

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

func TestOverloadAsksSendersToWait(t *testing.T) {
	t.Parallel()
	const size = 64 << 10
	server := harness.Start(t, harness.Options{Args: []string{"--http-max-body", fmt.Sprint(size)}})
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
		fmt.Fprintf(socket, "POST /ingest/s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", server.HTTPAddress, size, strings.Repeat("\n", size/2))
		stalled = append(stalled, socket)
	}
	blank := strings.Repeat("\n", size)
	for _, c := range []struct {
		path, body string
		status     int
	}{{"/ingest/s", blank, 429}, {"/write", blank, 429}, {"/api/v1/write", compressed(blank), 503}} {
		harness.Eventually(t, fmt.Sprint(c.path, " to answer ", c.status, " with Retry-After"), func() bool {
			stall()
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
