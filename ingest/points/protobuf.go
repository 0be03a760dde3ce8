package points

import "google.golang.org/protobuf/encoding/protowire"

// protoField is one field of a message. Reading them one at a time bounds memory, where a decoded tree would not.
type protoField struct {
	number protowire.Number
	kind   protowire.Type
	bytes  []byte
	scalar uint64
}

func (f *protoField) is(number protowire.Number, kind protowire.Type) bool {
	return f.number == number && f.kind == kind
}

// protoReader reads the fields of a message. After an error it has no more.
type protoReader struct {
	protoField
	rest []byte
	err  error
}

// next reports whether it has read another field.
func (r *protoReader) next() bool {
	// Most fields are short texts and messages, whose tag and length take a byte each.
	if m := r.rest; len(m) >= 2 && m[0]&0x87 == byte(protowire.BytesType) && m[0]>>3 != 0 && m[1] < 0x80 && int(m[1]) <= len(m)-2 {
		end := 2 + int(m[1])
		r.number, r.kind, r.bytes, r.scalar, r.rest = protowire.Number(m[0]>>3), protowire.BytesType, m[2:end], 0, m[end:]
		return true
	}
	return len(r.rest) > 0 && r.nextOfAnyKind()
}

func (r *protoReader) nextOfAnyKind() bool {
	var size int
	r.protoField = protoField{}
	if r.number, r.kind, size = protowire.ConsumeTag(r.rest); size >= 0 {
		switch r.rest = r.rest[size:]; r.kind {
		case protowire.BytesType:
			r.bytes, size = protowire.ConsumeBytes(r.rest)
		case protowire.VarintType:
			r.scalar, size = protowire.ConsumeVarint(r.rest)
		case protowire.Fixed64Type:
			r.scalar, size = protowire.ConsumeFixed64(r.rest)
		case protowire.Fixed32Type:
			var bits uint32
			bits, size = protowire.ConsumeFixed32(r.rest)
			r.scalar = uint64(bits)
		default:
			size = protowire.ConsumeFieldValue(r.number, r.kind, r.rest)
		}
	}
	if size < 0 {
		r.rest, r.err = nil, malformed("invalid protobuf: %w", protowire.ParseError(size))
		return false
	}
	r.rest = r.rest[size:]
	return true
}

func eachField(message []byte, visit func(protoField) error) error {
	r := protoReader{rest: message}
	for r.next() {
		if err := visit(r.protoField); err != nil {
			return err
		}
	}
	return r.err
}
