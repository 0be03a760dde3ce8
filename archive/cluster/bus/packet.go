package bus

import "encoding/binary"

// A call is a series of packets, each a NATS request that does no harm if it is repeated.
// The caller pushes the request's bytes, and then pulls the reply's, naming the offset each
// time. The reply is its frames end to end, each after its length as a uvarint.
type packet struct {
	kind byte
	call callID
	// floor is the lowest number among the caller's calls that may not have been opened yet.
	floor uint64
	// offset is where data lies in the request, or how much of the reply the caller has.
	offset uint64
	data   []byte
}

type callID struct {
	caller callerID
	number uint64
}

// callerID is drawn at random for each Bus.
type callerID [16]byte

// The kinds of packet. The last two get no answer.
const (
	push byte = iota + 1
	// pushLast ends the request, and is also the first pull.
	pushLast
	pull
	keepOpen
	hangUp
)

// An answer to a packet is one of these bytes, and then data.
const (
	// more comes with the reply's next bytes, or with none if the handler is still at work.
	more byte = iota + 1
	// done comes with the reply's last bytes.
	done
	// failed comes with the text of the handler's error.
	failed
	forgotten
)

const packetHeader = 1 + len(callerID{}) + 3*8

func (s packet) encode() []byte {
	data := append(make([]byte, 0, packetHeader+len(s.data)), s.kind)
	data = append(data, s.call.caller[:]...)
	for _, n := range []uint64{s.call.number, s.floor, s.offset} {
		data = binary.BigEndian.AppendUint64(data, n)
	}
	return append(data, s.data...)
}

func decodePacket(data []byte) (s packet, ok bool) {
	if len(data) < packetHeader {
		return s, false
	}
	s.kind, s.data = data[0], data[packetHeader:]
	numbers := data[1+copy(s.call.caller[:], data[1:]):]
	s.call.number = binary.BigEndian.Uint64(numbers)
	s.floor = binary.BigEndian.Uint64(numbers[8:])
	s.offset = binary.BigEndian.Uint64(numbers[16:])
	return s, true
}

// frames puts a reply's frames together again.
type frames struct {
	// length holds the bytes of a length that is not whole yet.
	length []byte
	// frame is nil between frames, and is whole when it reaches its capacity.
	frame []byte
}

func (f *frames) add(data []byte, reply func(frame []byte) error) error {
	for len(data) > 0 {
		if f.frame == nil {
			f.length, data = append(f.length, data[0]), data[1:]
			size, n := binary.Uvarint(f.length)
			if n <= 0 {
				continue
			}
			f.length, f.frame = f.length[:0], make([]byte, 0, size)
		}
		n := min(len(data), cap(f.frame)-len(f.frame))
		f.frame, data = append(f.frame, data[:n]...), data[n:]
		if frame := f.frame; len(frame) == cap(frame) {
			f.frame = nil
			if err := reply(frame); err != nil {
				return err
			}
		}
	}
	return nil
}
