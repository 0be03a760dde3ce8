package wire

import (
	"bytes"
	"encoding/binary"

	"lacuna/internal/sqlerr"
)

// AcceptTLS is the one-byte answer to an SSL request after which the handshake starts.
type AcceptTLS struct{}

// Encode appends the answer to dst.
func (AcceptTLS) Encode(dst []byte) ([]byte, error) { return append(dst, 'S'), nil }

// ReceiveSASL returns the client's next message of a SASL exchange.
func (r *Reader) ReceiveSASL() (string, error) {
	body, err := r.saslBody()
	return string(body), err
}

// ReceiveSASLStart returns the mechanism that the client chose, and its first message.
func (r *Reader) ReceiveSASLStart() (mechanism, first string, err error) {
	body, err := r.saslBody()
	if err != nil {
		return "", "", err
	}
	name, rest, _ := bytes.Cut(body, []byte{0})
	if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) != int64(len(rest)-4) {
		return "", "", sqlerr.New(sqlerr.ProtocolViolation, "malformed SASL message")
	}
	return string(name), string(rest[4:]), nil
}

func (r *Reader) saslBody() ([]byte, error) {
	header, err := r.next(5)
	if err != nil {
		return nil, err
	}
	switch length := int64(binary.BigEndian.Uint32(header[1:])) - 4; {
	case header[0] != 'p':
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "expected SASL response, got message type %d", header[0])
	case length < 0 || length > maxShortMessageBytes:
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid message length")
	default:
		return r.next(int(length))
	}
}
