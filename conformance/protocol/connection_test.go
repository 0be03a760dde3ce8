package protocol

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"lacuna/conformance/internal/harness"
)

// endless announces itself with a notice, and then runs for longer than any test.
const endless = "DROP TABLE IF EXISTS nothing; SELECT sum(a.n + b.n) FROM generate_series(1, 1000000) a(n), generate_series(1, 1000000) b(n)"

func TestStartup(t *testing.T) {
	t.Parallel()
	address := harness.Start(t, harness.Options{}).Address

	t.Run("encryption is declined", func(t *testing.T) {
		c := dial(t, address)
		for _, request := range []message{&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}} {
			c.send(request)
			answer := make([]byte, 1)
			if _, err := io.ReadFull(c.socket, answer); err != nil || answer[0] != 'N' {
				t.Fatalf("%T: got %q, %v", request, answer, err)
			}
		}
		c.send(startup())
		expectLines(t, c.untilReady(), "AuthenticationOk", "BackendKeyData", "Ready I",
			"ParameterStatus&{server_encoding UTF8}", "ParameterStatus&{client_encoding UTF8}", "ParameterStatus&{DateStyle ISO, MDY}",
			"ParameterStatus&{integer_datetimes on}", "ParameterStatus&{standard_conforming_strings on}")
	})

	t.Run("a newer protocol is negotiated down", func(t *testing.T) {
		c := dial(t, address)
		newer := startup("_pq_.novelty", "on")
		newer.ProtocolVersion = 3<<16 | 2
		c.send(newer)
		expect(t, c.until("Authentication"), "NegotiateProtocolVersion&{196608 [_pq_.novelty]}", "AuthenticationOk")
		expectLines(t, c.untilReady(), "Ready I")
	})

	t.Run("parameters and options become settings", func(t *testing.T) {
		c := dial(t, address)
		c.send(startup("user", "ada", "database", "cold", "TimeZone", "Asia/Kolkata",
			"options", `-c application_name=two\ words -cextra_float_digits=2 --statement-timeout=1h -c timezone=UTC`))
		expectLines(t, c.untilReady(), "ParameterStatus&{application_name two words}", "ParameterStatus&{TimeZone Asia/Kolkata}")
		expectLines(t, c.query(`SET timezone = 'UTC'; RESET ALL; SELECT current_user, current_database(), current_setting('timezone'),
			current_setting('extra_float_digits'), current_setting('statement_timeout')`), `Row "ada" "cold" "Asia/Kolkata" "2" "1h"`)
	})

	for name, refused := range map[string]struct {
		first message
		code  string
	}{
		"no user":         {startup("user", ""), "28000"},
		"unknown setting": {startup("nonsense", "1"), "42704"},
		"bad value":       {startup("timezone", "Mars/Olympus"), "22023"},
		"bad option":      {startup("options", "-x"), "42601"},
		"replication":     {startup("replication", "database"), "0A000"},
		"protocol 2":      {framed("", "\x00\x02\x00\x00user\x00u\x00\x00"), "0A000"},
		"no terminator":   {framed("", "\x00\x03\x00\x00user\x00u"), "08P01"},
		"an HTTP client":  {raw("GET / HTTP/1.1\r\n\r\n"), "08P01"},
	} {
		t.Run(name, func(t *testing.T) {
			c := dial(t, address)
			c.send(refused.first)
			expect(t, strings.TrimPrefix(c.until("closed"), "AuthenticationOk\n"), "FATAL "+refused.code+" at 0", "closed")
		})
	}
}

func TestBrokenFramesEndOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	address := harness.Start(t, harness.Options{}).Address
	bystander := connect(t, address)
	for frame, code := range map[raw]string{"?\x00\x00\x00\x04": "08P01", "Q\x00\x00\x00\x01": "08P01", "Q\x7f\xff\xff\xff": "54000"} {
		c := connect(t, address)
		c.send(frame)
		expect(t, c.until("closed"), "FATAL "+code+" at 0", "closed")
	}
	bystander.send(framed("F", "\x00"))
	expect(t, bystander.untilReady(), "ERROR 0A000 at 0", "Ready I")
	expectLines(t, bystander.query("SELECT length('"+strings.Repeat("x", 3<<20)+"')"), `Row "3145728"`)
}

func TestAnswersArriveWithoutSync(t *testing.T) {
	t.Parallel()
	c := connect(t, harness.Start(t, harness.Options{}).Address)
	c.send(&pgproto3.Parse{Query: "SELECT 1"}, &pgproto3.Flush{})
	expect(t, c.until(""), "ParseComplete")
	c.send(&pgproto3.Parse{Query: "SELEC"}, &pgproto3.Flush{})
	expect(t, c.until(""), "ERROR 42601 at 1")
}

func TestCancel(t *testing.T) {
	t.Parallel()
	address := harness.Start(t, harness.Options{}).Address
	c := connect(t, address)
	cancel := func(secret []byte) {
		other := dial(t, address)
		other.send(&pgproto3.CancelRequest{ProcessID: c.key.ProcessID, SecretKey: secret})
		expect(t, other.until("closed"), "closed")
	}

	cancel(c.key.SecretKey)
	expectLines(t, c.query("SELECT 1"), "SELECT 1") // a cancel while idle is not kept for later

	c.query("CREATE TABLE t (n int)")
	c.send(&pgproto3.Query{String: "COPY t FROM STDIN"})
	c.until("CopyInResponse")
	cancel([]byte{c.key.SecretKey[0] ^ 1, c.key.SecretKey[1], c.key.SecretKey[2], c.key.SecretKey[3]})
	c.send(&pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{})
	expect(t, c.untilReady(), "COPY 1", "Ready I")

	c.send(&pgproto3.Query{String: "COPY t FROM STDIN"})
	c.until("CopyInResponse")
	cancel(c.key.SecretKey)
	expect(t, c.untilReady(), "ERROR 57014 at 0", "Ready I")

	c.send(&pgproto3.Query{String: endless})
	c.until("NOTICE")
	cancel(c.key.SecretKey)
	expectLines(t, c.untilReady(), "ERROR 57014 at 0", "Ready I")
	expectLines(t, c.query("SELECT 1"), "SELECT 1")
}

func TestIdleTimeouts(t *testing.T) {
	t.Parallel()
	address := harness.Start(t, harness.Options{}).Address
	for sql, code := range map[string]string{
		"SET idle_session_timeout = '10ms'":                       "57P05",
		"SET idle_in_transaction_session_timeout = '10ms'; BEGIN": "25P03",
	} {
		c := connect(t, address)
		c.query(sql)
		expect(t, c.until("closed"), "FATAL "+code+" at 0", "closed")
	}
}

func TestDroppedConnectionStoresNothing(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	c := connect(t, server.Address)
	c.query("CREATE TABLE t (n int)")
	c.send(&pgproto3.Query{String: "COPY t FROM STDIN"}, &pgproto3.CopyData{Data: []byte(strings.Repeat("1\n", 500_000))})
	c.until("CopyInResponse")
	if err := c.socket.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	expect(t, c.until("closed"), "closed")
	harness.Expect(t, server.Connect(t), "SELECT count(*) FROM t", "0")
}

func TestShutdownEndsEveryKindOfClient(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	idle, running, copying, stalled := connect(t, server.Address), connect(t, server.Address), connect(t, server.Address), connect(t, server.Address)
	dial(t, server.Address) // never says a word
	idle.query("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
	idle.query("BEGIN; INSERT INTO t VALUES (2)")
	running.send(&pgproto3.Query{String: endless})
	running.until("NOTICE")
	copying.send(&pgproto3.Query{String: "COPY t FROM STDIN"}, &pgproto3.CopyData{Data: []byte("3\n")})
	copying.until("CopyInResponse")
	stalled.send(&pgproto3.Query{String: "SELECT repeat('x', 1000) FROM generate_series(1, 1000000)"})
	stalled.until("Row")
	time.Sleep(100 * time.Millisecond) // lets the socket's buffers fill

	server.Stop()
	for _, c := range []*client{idle, running, copying} {
		expectLines(t, c.until("closed"), "FATAL 57P01 at 0")
	}
	server.Restart()
	harness.Expect(t, server.Connect(t), "SELECT n FROM t", "1")
}
