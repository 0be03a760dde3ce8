package access

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

func TestLimitsOfOneStatement(t *testing.T) {
	f := start(t, "--max-channels", "2", "--query-memory", "2MB", "--temp-space", "20MB")
	walt := f.connect("walt")
	over := func(rows, list string) string { return "SELECT " + list + " FROM generate_series(1, " + rows + ") g" }
	for _, c := range [][2]string{
		{"SELECT " + strings.Repeat("(", 100_000) + "1" + strings.Repeat(")", 100_000), "54001"},
		{"SELECT 1" + strings.Repeat(" + 1", 5000), "54001"},
		{"SELECT 1" + strings.Repeat(" + 1", 1000), ""},
		{"SELECT repeat('[', 20000)::jsonb", "54001"},
		{"SELECT 1" + strings.Repeat(", 1", 1664), "54011"},
		{"SELECT repeat('x', 300000000)", "54000"},
		{"INSERT INTO temps SELECT g::text, '2024-01-01', 1 FROM generate_series(1, 3) g", "54000"},
		{"INSERT INTO temps SELECT g::text, '2024-01-01', 1 FROM generate_series(1, 2) g", ""},
		{over("500000", "g") + " ORDER BY -g", ""},
		{over("500000", "count(DISTINCT g)"), ""},
		{over("500000", "sum(g)"), ""},
		{over("1e12::bigint", "g") + " ORDER BY -g", "53400"},
		{over("100000", "cardinality(array_agg(g))"), "53200"},
		{over("10000", "cardinality(array_agg(g))"), ""},
		{over("100000", "cardinality(array_agg(g ORDER BY g))"), "53200"},
		{over("50000", "length(string_agg(repeat('x', 100), ','))"), "53200"},
		{over("500000", "percentile_cont(0.5) WITHIN GROUP (ORDER BY g)"), ""},
		{over("15000", "percentile_disc(0.5) WITHIN GROUP (ORDER BY g)") + " GROUP BY g", ""},
		{over("500", "length(string_agg(repeat('x', 100), ',') OVER (ORDER BY g))"), "53200"},
		{"SET lacuna.query_memory = '3MB'", "42501"},
		{"SELECT set_config('LACUNA.query_memory', '3MB', false)", "42501"},
		{over("100000", "cardinality(array_agg(g))"), "53200"},
		{"SET lacuna.query_memory = '1MB'; RESET ALL", ""},
	} {
		expectCode(t, walt, c[0], c[1])
	}
	harness.Expect(t, walt, "SHOW lacuna.query_memory; SELECT count(*) FROM temps", "2MB\n2")
	f.expectLogin(f.url("walt")+"&lacuna.query_memory=3MB", "42501")
	expectCode(t, f.admin, "SET lacuna.query_memory = '64MB';"+over("100000", "cardinality(array_agg(g))"), "")
}

func TestConnectionLimitKeepsRoomForAdmins(t *testing.T) {
	f := start(t, "--max-connections", "2")
	rita := f.connect("rita")
	f.expectLogin(f.url("walt"), "53300")
	if status, body := send(t, f.web, f.request("walt", "POST /query", "SELECT 1")); status != http.StatusServiceUnavailable {
		t.Errorf("a request past the limit gave %d: %s", status, body)
	}
	for range 3 {
		f.connect("ada")
	}
	f.expectLogin(f.url("ada"), "53300")
	harness.Exec(t, f.admin, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
	harness.Eventually(t, "the sessions to end", func() bool { return harness.Text(t, f.admin, "SELECT count(*) FROM pg_stat_activity") == "1" })
	_, err := rita.PgConn().ReceiveMessage(t.Context())
	if codeOf(err) != "57P01" {
		t.Errorf("a terminated session got %v", err)
	}
	f.expectLogin(f.url("walt"), "")
}

func dial(t *testing.T, address string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(harness.Patience)))
	return socket
}

// expectEnd reads until the server closes the connection.
func expectEnd(t *testing.T, socket net.Conn, want string) {
	t.Helper()
	if got, err := io.ReadAll(socket); err != nil || !strings.Contains(string(got), want) {
		t.Errorf("the connection ended with %q and %v, want %q", got, err, want)
	}
}

func TestSocketsThatNeverLogInAreBounded(t *testing.T) {
	const limit = 1 + 256
	f := start(t, "--max-connections", "1", "--login-timeout", "10m")
	for range limit - 1 {
		dial(t, f.Address)
	}
	harness.Eventually(t, "the sockets to be accepted", func() bool { return f.metrics()[`lacuna_connections{protocol="postgres"}`] == limit })
	expectEnd(t, dial(t, f.Address), "53300")
	for range limit {
		dial(t, f.HTTPAddress)
	}
	harness.Eventually(t, "HTTP to refuse", func() bool {
		status, _ := send(t, f.web, f.request("ada", "GET /metrics", ""))
		return status == http.StatusServiceUnavailable
	})
	expectCode(t, f.admin, "SELECT 1", "")
}

func TestLoginDeadline(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Args: []string{"--login-timeout", "50ms"}})
	expectEnd(t, dial(t, server.Address), "")
	expectEnd(t, dial(t, server.HTTPAddress), "")
}

func TestTimeoutFlags(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Args: []string{"--statement-timeout", "200ms", "--idle-timeout", "1h", "--idle-in-transaction-timeout", "50ms"}})
	conn := server.Connect(t)
	expectCode(t, conn, "SELECT pg_sleep(1000)", "57014")
	harness.Expect(t, conn, "SET statement_timeout = 0; SHOW idle_session_timeout; BEGIN", "1h")
	if _, err := conn.PgConn().ReceiveMessage(t.Context()); codeOf(err) != "25P03" {
		t.Errorf("a session idle in a transaction got %v", err)
	}
}

func TestSizeLimits(t *testing.T) {
	f := start(t, "--http-max-body", "64KiB")
	socket := f.connect("rita").PgConn().Conn()
	_, err := socket.Write(binary.BigEndian.AppendUint32([]byte{'Q'}, 257<<20))
	must(t, err)
	expectEnd(t, socket, "54000")

	// Bytes that come before the handshake must not count as encrypted ones.
	socket = dial(t, f.Address)
	_, err = socket.Write([]byte("\x00\x00\x00\x08\x04\xd2\x16\x2fearly"))
	must(t, err)
	expectEnd(t, socket, "unencrypted data after SSL request")

	long := "SELECT 1" + strings.Repeat(" ", 65<<10)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write([]byte(long))
	must(t, err)
	must(t, packer.Close())
	compressed, headers := f.request("rita", "POST /query", packed.String()), f.request("rita", "GET /metrics", "")
	compressed.Header.Set("Content-Encoding", "gzip")
	headers.Header.Set("Padding", strings.Repeat("x", 80<<10))
	for request, want := range map[*http.Request]int{
		f.request("rita", "POST /query", long): http.StatusRequestEntityTooLarge,
		compressed:                             http.StatusRequestEntityTooLarge,
		headers:                                http.StatusRequestHeaderFieldsTooLarge,
	} {
		if status, body := send(t, f.web, request); status != want {
			t.Errorf("got %d, want %d: %s", status, want, body)
		}
	}
}
