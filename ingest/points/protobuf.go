package points

import "google.golang.org/protobuf/encoding/protowire"

// protoField is one field of a message. Reading them one at a time bounds memory, where a decoded tree would not.
type protoField struct {
	number protowire.Number
	kind   protowire.Type
	bytes  []byte
	scalar uint64
}

func (f protoField) is(number protowire.Number, kind protowire.Type) bool {
	return f.number == number && f.kind == kind
}

func eachField(message []byte, visit func(protoField) error) error {
	for len(message) > 0 {
		var f protoField
		var size int
		if f.number, f.kind, size = protowire.ConsumeTag(message); size >= 0 {
			switch message = message[size:]; f.kind {
			case protowire.BytesType:
				f.bytes, size = protowire.ConsumeBytes(message)
			case protowire.VarintType:
				f.scalar, size = protowire.ConsumeVarint(message)
			case protowire.Fixed64Type:
				f.scalar, size = protowire.ConsumeFixed64(message)
			case protowire.Fixed32Type:
				var bits uint32
				bits, size = protowire.ConsumeFixed32(message)
				f.scalar = uint64(bits)
			default:
				size = protowire.ConsumeFieldValue(f.number, f.kind, message)
			}
		}
		if size < 0 {
			return malformed("invalid protobuf: %w", protowire.ParseError(size))
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}
