// Package wire frames the messages of PostgreSQL's protocol. pgproto3 encodes and
// decodes them; this package adds what it lacks: a cap on lengths, checks on the
// bodies that would make it panic, newer protocol versions, and buffered writes.
package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/jackc/pgproto3/v2"

	"lacuna/internal/sqlerr"
)

const (
	// MaxMessageBytes caps the messages that carry a query, parameters or COPY data.
	MaxMessageBytes = 256 << 20
	// maxShortMessageBytes caps the other messages, as PostgreSQL does.
	maxShortMessageBytes = 10000
	readBufferBytes      = 64 << 10
)

// BodyError is a message whose frame was sound but whose body was not. The next
// message can still be read, which is not so after any other error.
type BodyError struct {
	// Type is the message's first byte.
	Type byte
}

func (e *BodyError) Error() string { return "invalid message format" }

// Reader reads a client's messages.
type Reader struct {
	source *bufio.Reader

	bind     pgproto3.Bind
	close    pgproto3.Close
	copyData pgproto3.CopyData
	copyFail pgproto3.CopyFail
	describe pgproto3.Describe
	execute  pgproto3.Execute
	parse    pgproto3.Parse
	query    pgproto3.Query
}

// NewReader returns a Reader of source.
func NewReader(source io.Reader) *Reader {
	return &Reader{source: bufio.NewReaderSize(source, readBufferBytes)}
}

// Receive returns the next message, which is valid until the next call. A broken
// frame gives a *sqlerr.Error, a broken body a *BodyError.
func (r *Reader) Receive() (pgproto3.FrontendMessage, error) {
	header, err := r.next(5)
	if err != nil {
		return nil, err
	}
	kind, length := header[0], int64(binary.BigEndian.Uint32(header[1:]))-4
	message, limit := r.message(kind)
	switch {
	case message == nil:
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid frontend message type %d", kind)
	case length > MaxMessageBytes && limit == MaxMessageBytes:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "message of %d bytes exceeds the limit of %d", length, limit).
			WithHint("Send the data in smaller statements, or with COPY.")
	case length < 0 || length > limit:
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid message length")
	}
	body, err := r.next(int(length))
	if err != nil {
		return nil, err
	}
	if kind == 'F' {
		return message, nil // refused whatever it says, and its decoder checks no length
	}
	if !decodable(kind, body) || message.Decode(body) != nil {
		return nil, &BodyError{Type: kind}
	}
	return message, nil
}

// Arrived reports whether the next message has begun to arrive.
func (r *Reader) Arrived() bool { return r.source.Buffered() > 0 }

// Await waits until it has. It takes nothing from the stream, so a timeout here, unlike one in Receive, does no harm.
func (r *Reader) Await() error {
	_, err := r.source.Peek(1)
	return unexpectedEOF(err)
}

// SyncIsNext reports whether a Sync has already arrived as the next message. It never waits.
func (r *Reader) SyncIsNext() bool {
	const sync = "S\x00\x00\x00\x04"
	arrived, _ := r.source.Peek(min(len(sync), r.source.Buffered())) // can't fail on what is buffered
	return string(arrived) == sync
}

// message returns what a message of the given kind decodes into, and its longest body.
func (r *Reader) message(kind byte) (pgproto3.FrontendMessage, int64) {
	switch kind {
	case 'B':
		return &r.bind, MaxMessageBytes
	case 'P':
		return &r.parse, MaxMessageBytes
	case 'Q':
		return &r.query, MaxMessageBytes
	case 'd':
		return &r.copyData, MaxMessageBytes
	case 'F':
		return &pgproto3.FunctionCall{}, MaxMessageBytes
	case 'f':
		return &r.copyFail, maxShortMessageBytes
	case 'C':
		return &r.close, maxShortMessageBytes
	case 'D':
		return &r.describe, maxShortMessageBytes
	case 'E':
		return &r.execute, maxShortMessageBytes
	case 'c':
		return &pgproto3.CopyDone{}, maxShortMessageBytes
	case 'H':
		return &pgproto3.Flush{}, maxShortMessageBytes
	case 'S':
		return &pgproto3.Sync{}, maxShortMessageBytes
	case 'X':
		return &pgproto3.Terminate{}, maxShortMessageBytes
	}
	return nil, 0
}

// next returns the next n bytes, in memory that the call after it may reuse.
func (r *Reader) next(n int) ([]byte, error) {
	if n <= r.source.Size() {
		data, err := r.source.Peek(n)
		if err != nil {
			return nil, unexpectedEOF(err)
		}
		_, err = r.source.Discard(n)
		return data, err
	}
	// Memory grows as bytes arrive, so that a false length costs nothing.
	var body bytes.Buffer
	_, err := io.CopyN(&body, r.source, int64(n))
	return body.Bytes(), unexpectedEOF(err)
}

// unexpectedEOF keeps a dropped connection from passing for the end of COPY's data.
func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// decodable reports whether pgproto3 can be given the body without panicking.
func decodable(kind byte, body []byte) bool {
	switch kind {
	case 'Q', 'f':
		return len(body) > 0
	case 'B':
		return bindLengthsFit(body)
	}
	return true
}

// bindLengthsFit checks the lengths of a Bind's parameters.
func bindLengthsFit(body []byte) bool {
	for range 2 { // the names of the portal and the statement
		_, body, _ = bytes.Cut(body, []byte{0})
	}
	if len(body) < 2 {
		return false
	}
	formats := 2 + 2*int(binary.BigEndian.Uint16(body))
	if len(body) < formats+2 {
		return false
	}
	count := int(binary.BigEndian.Uint16(body[formats:]))
	body = body[formats+2:]
	for range count {
		if len(body) < 4 {
			return false
		}
		length := int(int32(binary.BigEndian.Uint32(body)))
		if length < -1 || length > len(body)-4 {
			return false
		}
		body = body[4+max(length, 0):]
	}
	return true
}
