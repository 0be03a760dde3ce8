package archive

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"sync"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// protocolVersion begins every message. Nodes that differ in it refuse each other.
const protocolVersion = 3

// op is what one node asks of another.
type op byte

const (
	opPing op = iota
	opKeep
	opWrite
	opPrepare
	// opTakeTurn is opPrepare, and keeps other updates out until opCommit or opYield.
	opTakeTurn
	opYield
	opCommit
	opMaintain
	opPin
	// The rest read a stream of a pin.
	opTally
	opAsk
	opScan
	opNewest
	opChanges
	opWork
)

// message is a request to a node.
type message struct {
	op     op
	caller string
	// reach is how far the caller has the catalog's log, and planned how far its statement has.
	reach, planned uint64
	// uses and makes are handles, or 0.
	uses, makes uint64
	stream      catalog.ID
	partitions  []int
	// pending is what the caller's transaction has declared of streams, and not committed.
	pending []pendingStream
	body    []byte
}

// pendingStream is a transaction's own declaration of a stream.
type pendingStream struct {
	id catalog.ID
	// emptied is 0, or else differs each time that the transaction creates or empties the stream.
	emptied uint64
	// declared is empty if it has been dropped.
	declared []byte
}

func (m *message) used() handle { return handle{m.caller, m.uses} }

func (m *message) encode() []byte {
	dst := block.AppendBytes(append(make([]byte, 0, len(m.body)+96), protocolVersion, byte(m.op)), []byte(m.caller))
	dst = appendInts(dst, int64(m.reach), int64(m.planned), int64(m.uses), int64(m.makes), int64(m.stream))
	dst = block.AppendCount(appendList(dst, m.partitions), len(m.pending))
	for _, p := range m.pending {
		dst = block.AppendBytes(appendInts(dst, int64(p.id), int64(p.emptied)), p.declared)
	}
	return append(dst, m.body...)
}

func decodeMessage(data []byte) (*message, error) {
	in := block.Input{Data: data}
	if version := in.Uint(); version != protocolVersion {
		return nil, sqlerr.New(sqlerr.SystemError, "one node speaks version %d of the cluster's protocol, and another version %d", version, protocolVersion)
	}
	m := &message{op: op(in.Count(int(opWork))), caller: string(in.Bytes()), reach: uint64(in.Int()), planned: uint64(in.Int()),
		uses: uint64(in.Int()), makes: uint64(in.Int()), stream: catalog.ID(in.Int()), partitions: readList(&in)}
	for range in.Count(len(data)) {
		m.pending = append(m.pending, pendingStream{catalog.ID(in.Int()), uint64(in.Int()), in.Bytes()})
	}
	m.body = in.Data
	return m, in.Err()
}

// Each frame of a reply ends with one of these.
const (
	dataFrame = iota
	errorFrame
)

// call sends a message to an instance, which may be this one.
func (m *member) call(ctx context.Context, instance string, request *message, reply func([]byte) error) error {
	request.caller, request.reach = m.Instance, m.latest().place.catalog
	if instance == m.Instance {
		return m.serve(ctx, request, reply)
	}
	return m.Network.Call(ctx, instance, request.encode(), func(frame []byte) error {
		if len(frame) == 0 {
			return block.ErrMalformed
		}
		if end := len(frame) - 1; frame[end] == dataFrame {
			return reply(frame[:end])
		}
		return decodeError(frame[:len(frame)-1])
	})
}

func ignoreReply([]byte) error { return nil }

// Serve answers another node's call.
func (a *Archive) Serve(ctx context.Context, request []byte, reply func(frame []byte) error) error {
	err := a.guard(func() error {
		decoded, err := decodeMessage(request)
		if err != nil {
			return err
		}
		return a.member.serve(ctx, decoded, func(frame []byte) error { return reply(append(slices.Clip(frame), dataFrame)) })
	})
	if err != nil {
		return reply(append(encodeError(sqlerr.From(err)), errorFrame))
	}
	return nil
}

func (m *member) serve(ctx context.Context, request *message, reply func([]byte) error) error {
	switch request.op {
	case opPing:
		return nil
	case opKeep:
		return m.lent.keep(request)
	}
	if err := m.reach(ctx, request.reach); err != nil {
		return err
	}
	if slices.ContainsFunc(request.partitions, func(partition int) bool { return partition < 0 || partition >= len(m.tending) }) {
		return block.ErrMalformed
	}
	switch request.op {
	case opWrite:
		return m.serveWrite(ctx, request, reply)
	case opPrepare:
		return m.servePrepare(request)
	case opTakeTurn:
		return m.serveTurn(ctx, request)
	case opYield:
		m.turn.yield(request.used())
		return nil
	case opCommit:
		return m.serveCommit(ctx, request)
	case opMaintain:
		return m.archive.maintainOwn()
	case opPin:
		return m.servePin(ctx, request, reply)
	}
	return m.serveRead(ctx, request, reply)
}

func encodeError(err *sqlerr.Error) []byte {
	encoded, _ := json.Marshal(err) // strings and numbers always have a JSON form
	return encoded
}

func decodeError(encoded []byte) *sqlerr.Error {
	var decoded sqlerr.Error
	if err := json.Unmarshal(encoded, &decoded); err != nil {
		return sqlerr.From(err)
	}
	return &decoded
}

func appendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func readFlag(in *block.Input) bool { return in.Count(1) == 1 }

func appendList(dst []byte, list []int) []byte {
	dst = block.AppendCount(dst, len(list))
	for _, n := range list {
		dst = appendInts(dst, int64(n))
	}
	return dst
}

func readList(in *block.Input) []int {
	list := make([]int, in.Count(len(in.Data)))
	for i := range list {
		list[i] = int(in.Int())
	}
	return list
}

func readValue(in *block.Input, t types.Type) (value types.Value) {
	var err error
	if value, in.Data, err = types.ReadStored(t, in.Data); err != nil {
		in.Fail()
	}
	return value
}

var encoders = sync.Pool{New: func() any { return new(block.Encoder) }}

// AppendBatch appends rows, compressed, for another node to read with ReadBatch.
func AppendBatch(dst []byte, batch *vector.Batch) []byte {
	encoder := encoders.Get().(*block.Encoder)
	defer encoders.Put(encoder)
	return encoder.AppendRows(block.AppendCount(dst, batch.Len), batch, 0, batch.Len)
}

// ReadBatch decodes what AppendBatch made. Columns that it lacks are NULL.
func ReadBatch(data []byte, columns []types.Type) (*vector.Batch, error) {
	in, batch := block.Input{Data: data}, vector.NewBatch(columns)
	batch.Len = in.Count(math.MaxInt32)
	var decoder block.Decoder
	var err error
	for i := 0; i < len(columns) && err == nil; i++ {
		err = decoder.AppendColumn(batch.Cols[i], in.Data, i, batch.Len)
	}
	return batch, cmp.Or(err, in.Err())
}
