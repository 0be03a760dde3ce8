package network

import (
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
	for range 4 {
		socket, err := net.Dial("tcp", server.HTTPAddress)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = socket.Close() }()
		fmt.Fprintf(socket, "POST /ingest/s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", server.HTTPAddress, size, strings.Repeat("\n", size*3/4))
		stalled = append(stalled, socket)
	}
	await := func(path, body string, status int) http.Header {
		var reply *http.Response
		harness.Eventually(t, fmt.Sprint(path, " to answer ", status), func() bool {
			reply, _ = post(t, server, path, body)
			return reply.StatusCode == status
		})
		return reply.Header
	}
	// It overflows the budget only once all four are held, and so never takes their place.
	blank := strings.Repeat("\n", size-100)
	if await("/ingest/s", blank, http.StatusTooManyRequests).Get("Retry-After") == "" {
		t.Error("429 has no Retry-After")
	}
	await("/write", blank, http.StatusTooManyRequests)
	await("/api/v1/write", compressed(blank), http.StatusServiceUnavailable)
	for _, socket := range stalled {
		_ = socket.Close()
	}
	await("/ingest/s", blank, http.StatusOK)
}
