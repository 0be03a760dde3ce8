// Package protocol tests the wire protocol, message by message, on a real socket.
package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"lacuna/conformance/internal/harness"
)

// client speaks through pgx's codec, which shares no code with the server's.
type client struct {
	t      *testing.T
	socket net.Conn
	*pgproto3.Frontend
	key pgproto3.BackendKeyData
}

func dial(t *testing.T, address string) *client {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	if err := socket.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		t.Fatal(err)
	}
	return &client{t: t, socket: socket, Frontend: pgproto3.NewFrontend(socket, socket)}
}

func connect(t *testing.T, address string) *client {
	t.Helper()
	c := dial(t, address)
	c.send(startup())
	c.untilReady()
	return c
}

// startup takes parameters as name, value, name, value.
func startup(parameters ...string) *pgproto3.StartupMessage {
	message := &pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": "postgres"}}
	for i := 0; i < len(parameters); i += 2 {
		message.Parameters[parameters[i]] = parameters[i+1]
	}
	return message
}

type message interface {
	Encode(dst []byte) ([]byte, error)
}

// raw is sent as it is.
type raw string

func (r raw) Encode(dst []byte) ([]byte, error) { return append(dst, r...), nil }

func framed(kind, body string) raw {
	return raw(binary.BigEndian.AppendUint32([]byte(kind), uint32(len(body)+4))) + raw(body)
}

// send writes the messages all at once.
func (c *client) send(messages ...message) {
	c.t.Helper()
	var stream []byte
	for _, m := range messages {
		var err error
		if stream, err = m.Encode(stream); err != nil {
			c.t.Fatal(err)
		}
	}
	if _, err := c.socket.Write(stream); err != nil {
		c.t.Fatal(err)
	}
}

// until returns a line for each message up to the first whose line starts with last,
// or up to "closed".
func (c *client) until(last string) string {
	c.t.Helper()
	var lines []string
	for {
		line := "closed"
		received, err := c.Receive()
		if err == nil {
			line = describe(received)
		} else if !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, syscall.ECONNRESET) {
			c.t.Fatalf("after %q: %v", lines, err)
		}
		if key, ok := received.(*pgproto3.BackendKeyData); ok {
			c.key = pgproto3.BackendKeyData{ProcessID: key.ProcessID, SecretKey: []byte(string(key.SecretKey))}
		}
		lines = append(lines, line)
		if err != nil || strings.HasPrefix(line, last) {
			return strings.Join(lines, "\n")
		}
	}
}

func (c *client) untilReady() string {
	c.t.Helper()
	return c.until("Ready")
}

func (c *client) query(sql string) string {
	c.t.Helper()
	c.send(&pgproto3.Query{String: sql})
	return c.untilReady()
}

// describe shows what of a message is the same on any server.
func describe(received pgproto3.BackendMessage) string {
	switch m := received.(type) {
	case *pgproto3.ReadyForQuery:
		return fmt.Sprintf("Ready %c", m.TxStatus)
	case *pgproto3.ErrorResponse:
		return fmt.Sprintf("%s %s at %d", m.Severity, m.Code, m.Position)
	case *pgproto3.NoticeResponse:
		return fmt.Sprintf("%s %s", m.Severity, m.Code)
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.BackendKeyData:
		return "BackendKeyData"
	case *pgproto3.CopyData:
		return fmt.Sprintf("CopyData %q", m.Data)
	case *pgproto3.DataRow:
		line := "Row"
		for _, value := range m.Values {
			if value == nil {
				line += " NULL"
			} else {
				line += fmt.Sprintf(" %q", value)
			}
		}
		return line
	case *pgproto3.RowDescription:
		line := "Columns"
		for _, f := range m.Fields {
			line += fmt.Sprintf(" (%s attnum=%d type=%d size=%d mod=%d format=%d)",
				f.Name, f.TableAttributeNumber, f.DataTypeOID, f.DataTypeSize, f.TypeModifier, f.Format)
		}
		return line
	}
	return strings.TrimSuffix(strings.TrimPrefix(fmt.Sprintf("%T%v", received, received), "*pgproto3."), "&{}")
}

func expect(t *testing.T, got string, want ...string) {
	t.Helper()
	if joined := strings.Join(want, "\n"); got != joined {
		t.Errorf("got:\n%s\nwant:\n%s", got, joined)
	}
}

func expectLines(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, line := range want {
		if !strings.Contains("\n"+got+"\n", "\n"+line+"\n") {
			t.Errorf("no line %q in:\n%s", line, got)
		}
	}
}
