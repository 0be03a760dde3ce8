package harness

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// Series encodes one series of a remote write request, with one sample.
func Series(value float64, millis int64, labels ...string) string {
	field := func(dst []byte, number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), content)
	}
	var message []byte
	for i := 0; i < len(labels); i += 2 {
		message = field(message, 1, field(field(nil, 1, []byte(labels[i])), 2, []byte(labels[i+1])))
	}
	sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(value))
	sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(millis))
	return string(field(nil, 1, field(message, 2, sample)))
}
