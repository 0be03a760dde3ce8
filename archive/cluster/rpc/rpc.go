// Package rpc is the calls that nodes make of each other: their messages, and the handles
// by which a caller names what another node holds for it.
package rpc

import (
	"bytes"
	"context"

	"google.golang.org/protobuf/proto"

	"lacuna/archive/cluster/network"
	"lacuna/internal/sqlerr"
)

//go:generate sh -c "protoc --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=paths=source_relative:. messages.proto"

// version is the byte before every request. Nodes that differ in it refuse each other.
const version = 6

// Sink takes the frames of an answer, in order.
type Sink func(*Reply) error

// Discard is the Sink of a call that has no answer but its error.
func Discard(*Reply) error { return nil }

// Handler serves a request.
type Handler func(ctx context.Context, request *Request, reply Sink) error

// Call has another process serve a request. Its errors are the handler's, reply's, or those of Network.Call.
func Call(ctx context.Context, over network.Network, instance string, request *Request, reply Sink) error {
	encoded, err := proto.MarshalOptions{}.MarshalAppend([]byte{version}, request)
	if err != nil {
		return err
	}
	return over.Call(ctx, instance, encoded, func(frame []byte) error {
		var decoded Reply
		if proto.Unmarshal(frame, &decoded) != nil {
			return errVersion()
		} else if decoded.Error != nil {
			return decoded.Error.Decode()
		}
		return reply(&decoded)
	})
}

// Serve answers a call as it comes from the network.
func (h Handler) Serve(ctx context.Context, encoded []byte, reply func(frame []byte) error) error {
	send := func(frame *Reply) error {
		encoded, err := proto.Marshal(frame)
		if err != nil {
			return err
		}
		return reply(encoded)
	}
	var request Request
	err := errVersion()
	if body, ok := bytes.CutPrefix(encoded, []byte{version}); ok && proto.Unmarshal(body, &request) == nil {
		err = h(ctx, &request, send)
	}
	if err != nil {
		return send(&Reply{Error: EncodeError(sqlerr.From(err))})
	}
	return nil
}

func errVersion() error {
	return sqlerr.New(sqlerr.SystemError, "one node speaks version %d of the cluster's protocol, and another does not", version).
		WithHint("Run the same version of Lacuna on every node.")
}

// EncodeError keeps all of an error but its cause.
func EncodeError(e *sqlerr.Error) *Error {
	return &Error{Code: string(e.Code), Message: []byte(e.Message), Detail: []byte(e.Detail), Hint: []byte(e.Hint), Where: []byte(e.Where),
		Table: []byte(e.Table), Column: []byte(e.Column), Constraint: []byte(e.Constraint), Routine: e.Routine, Offset: int64(e.Offset)}
}

// Decode reverses EncodeError.
func (e *Error) Decode() *sqlerr.Error {
	return &sqlerr.Error{Code: sqlerr.Code(e.Code), Message: string(e.Message), Detail: string(e.Detail), Hint: string(e.Hint), Where: string(e.Where),
		Table: string(e.Table), Column: string(e.Column), Constraint: string(e.Constraint), Routine: e.Routine, Offset: int(e.Offset)}
}

// Ints converts a list of numbers to or from the type that it has in a message.
func Ints[To, From ~int | ~int32 | ~uint32 | ~uint8](list []From) []To {
	converted := make([]To, len(list))
	for i, n := range list {
		converted[i] = To(n)
	}
	return converted
}
