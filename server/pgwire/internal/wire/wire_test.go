package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"lacuna/internal/sqlerr"
)

func frame(kind byte, body string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(body)+4)), body...)
}

func startupFrame(version uint32, body string) []byte {
	return frame(0, string(binary.BigEndian.AppendUint32(nil, version))+body)[1:]
}

func encode(tb testing.TB, messages ...pgproto3.FrontendMessage) (stream []byte) {
	tb.Helper()
	for _, message := range messages {
		var err error
		if stream, err = message.Encode(stream); err != nil {
			tb.Fatal(err)
		}
	}
	return stream
}

var samples = []pgproto3.FrontendMessage{
	&pgproto3.Query{String: "SELECT 1"},
	&pgproto3.Parse{Name: "s", Query: "SELECT $1", ParameterOIDs: []uint32{23}},
	&pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{0, 1}, nil, {}}, ResultFormatCodes: []int16{0}},
	&pgproto3.Describe{ObjectType: 'P', Name: "p"},
	&pgproto3.Execute{Portal: "p", MaxRows: 2},
	&pgproto3.Close{ObjectType: 'S', Name: "s"},
	&pgproto3.CopyData{Data: []byte("1\n")},
	&pgproto3.CopyFail{Message: "no"},
	&pgproto3.CopyDone{}, &pgproto3.Flush{}, &pgproto3.Sync{}, &pgproto3.Terminate{},
}

func TestMessagesArriveWhole(t *testing.T) {
	messages := append([]pgproto3.FrontendMessage{&pgproto3.Query{String: strings.Repeat("x", 3*readBufferBytes)}}, samples...)
	reader := NewReader(bytes.NewReader(encode(t, messages...)))
	for _, want := range messages {
		if got, err := reader.Receive(); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %T, %v; want the %T sent", got, err, want)
		}
	}
	if _, err := reader.Receive(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("at the end: %v", err)
	}
}

func TestBadBodyLeavesTheNextMessageReadable(t *testing.T) {
	for name, bad := range map[string][]byte{
		"empty Query":      frame('Q', ""),
		"empty CopyFail":   frame('f', ""),
		"unended Query":    frame('Q', "SELECT"),
		"negative length":  frame('B', "\x00\x00\x00\x00\x00\x01\xff\xff\xff\xfe\x00\x00"),
		"excessive length": frame('B', "\x00\x00\x00\x00\x00\x01\x00\x00\x00\x09\x00\x00"),
		"short Execute":    frame('E', "\x00\x00"),
		"Sync with a body": frame('S', "x"),
	} {
		reader := NewReader(bytes.NewReader(append(bad, frame('S', "")...)))
		var malformed *BodyError
		if _, err := reader.Receive(); !errors.As(err, &malformed) || malformed.Type != bad[0] {
			t.Errorf("%s: got %v", name, err)
		}
		if next, err := reader.Receive(); err != nil || !reflect.DeepEqual(next, &pgproto3.Sync{}) {
			t.Errorf("%s: then got %v, %v", name, next, err)
		}
	}
}

func TestBadFrames(t *testing.T) {
	for stream, want := range map[string]sqlerr.Code{
		"Q\x00\x00\x00\x03": sqlerr.ProtocolViolation,
		"Q\x7f\xff\xff\xff": sqlerr.ProgramLimitExceeded,
		"E\x00\x01\x00\x00": sqlerr.ProtocolViolation,
		"?\x00\x00\x00\x04": sqlerr.ProtocolViolation,
	} {
		if _, err := NewReader(strings.NewReader(stream)).Receive(); !sqlerr.Is(err, want) {
			t.Errorf("%q: got %v, want %s", stream, err, want)
		}
	}
}

func TestClaimedLengthCostsNoMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := NewReader(bytes.NewReader(binary.BigEndian.AppendUint32([]byte{'Q'}, MaxMessageBytes))).Receive()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || allocated > 1<<20 {
		t.Fatalf("got %v after allocating %d bytes", err, allocated)
	}
}

type countingWriter struct{ writes, bytes int }

func (w *countingWriter) Write(p []byte) (int, error) {
	w.writes, w.bytes = w.writes+1, w.bytes+len(p)
	return len(p), nil
}

func TestWritesAreGathered(t *testing.T) {
	const rows, rowBytes = 10000, 12
	var socket countingWriter
	writer := NewWriter(&socket)
	for range rows {
		writer.Send(&pgproto3.DataRow{Values: [][]byte{{'1'}}})
	}
	writer.Flush()
	if socket != (countingWriter{writes: 2, bytes: rows * rowBytes}) || writer.Err() != nil {
		t.Fatalf("got %+v, %v", socket, writer.Err())
	}
}

// FuzzReader holds that no stream panics the Reader, and that what it accepts survives a round trip.
func FuzzReader(f *testing.F) {
	f.Add(append(startupFrame(3<<16|2, "user\x00u\x00_pq_.x\x00y\x00\x00"), encode(f, samples...)...))
	f.Add(append(startupFrame(sslRequestCode, ""), frame('F', "\x00")...))
	f.Add(append(startupFrame(cancelRequestCode, "12345678"), frame('B', "")...))
	f.Fuzz(func(t *testing.T, stream []byte) {
		reader := NewReader(bytes.NewReader(stream))
		first, _ := reader.ReceiveStartup()
		if startup, ok := first.(*pgproto3.StartupMessage); ok {
			Negotiate(startup)
		}
		for {
			message, err := reader.Receive()
			if malformed := (*BodyError)(nil); errors.As(err, &malformed) {
				continue
			} else if err != nil {
				return
			}
			if _, undecoded := message.(*pgproto3.FunctionCall); undecoded {
				continue
			}
			if again, err := NewReader(bytes.NewReader(encode(t, message))).Receive(); err != nil || !reflect.DeepEqual(again, message) {
				t.Fatalf("%#v came back as %#v, %v", message, again, err)
			}
		}
	})
}
