package wire

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgproto3/v2"

	"lacuna/internal/sqlerr"
)

// The codes that stand in place of a protocol version.
const (
	cancelRequestCode = 80877102
	sslRequestCode    = 80877103
	gssRequestCode    = 80877104
)

// extensionPrefix starts the names of startup parameters that extend the protocol.
const extensionPrefix = "_pq_."

// ReceiveStartup returns a message of the kind that opens a connection: a
// StartupMessage of any version 3.x, or an SSL, GSS or cancel request.
func (r *Reader) ReceiveStartup() (pgproto3.FrontendMessage, error) {
	header, err := r.next(4)
	if err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(header)) - 4
	if length < 4 || length > maxShortMessageBytes {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid length of startup packet")
	}
	body, err := r.next(int(length))
	if err != nil {
		return nil, err
	}
	var request pgproto3.FrontendMessage
	switch binary.BigEndian.Uint32(body) {
	case cancelRequestCode:
		request = &pgproto3.CancelRequest{}
	case sslRequestCode:
		request = &pgproto3.SSLRequest{}
	case gssRequestCode:
		request = &pgproto3.GSSEncRequest{}
	default:
		return decodeStartup(body)
	}
	if request.Decode(body) != nil {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid length of startup packet")
	}
	return request, nil
}

func decodeStartup(body []byte) (pgproto3.FrontendMessage, error) {
	version := binary.BigEndian.Uint32(body)
	if version>>16 != 3 {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported,
			"unsupported frontend protocol %d.%d: server supports 3.0 to 3.0", version>>16, version&0xffff)
	}
	// Every 3.x has the layout of 3.0, the one version that pgproto3 decodes.
	binary.BigEndian.PutUint32(body, pgproto3.ProtocolVersionNumber)
	var startup pgproto3.StartupMessage
	if startup.Decode(body) != nil {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid startup packet layout: expected terminator as last byte")
	}
	startup.ProtocolVersion = version
	return &startup, nil
}

// NegotiateProtocolVersion tells a client to speak 3.0, without the extensions that it asked for.
type NegotiateProtocolVersion struct{ Declined []string }

// Negotiate removes the protocol extensions from startup's parameters, and returns
// the answer to them or to a newer version, or nil if none is needed.
func Negotiate(startup *pgproto3.StartupMessage) *NegotiateProtocolVersion {
	var declined []string
	for _, name := range slices.Sorted(maps.Keys(startup.Parameters)) {
		if strings.HasPrefix(name, extensionPrefix) {
			declined = append(declined, name)
			delete(startup.Parameters, name)
		}
	}
	if len(declined) == 0 && startup.ProtocolVersion == pgproto3.ProtocolVersionNumber {
		return nil
	}
	return &NegotiateProtocolVersion{Declined: declined}
}

// Encode appends the message to dst.
func (m *NegotiateProtocolVersion) Encode(dst []byte) ([]byte, error) {
	start := len(dst) + 1
	dst = append(dst, 'v', 0, 0, 0, 0)
	dst = binary.BigEndian.AppendUint32(dst, pgproto3.ProtocolVersionNumber)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(m.Declined)))
	for _, name := range m.Declined {
		dst = append(append(dst, name...), 0)
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst, nil
}

// DeclineEncryption is the one-byte answer that refuses an SSL or GSS request.
type DeclineEncryption struct{}

// Encode appends the answer to dst.
func (DeclineEncryption) Encode(dst []byte) ([]byte, error) { return append(dst, 'N'), nil }
