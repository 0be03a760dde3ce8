package points

import (
	"cmp"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// The fields of remote write 1.0 that are read. Metadata and exemplars are passed over.
//
//	WriteRequest { repeated TimeSeries = 1 }
//	TimeSeries   { repeated Label = 1, repeated Sample = 2, repeated Histogram = 4 }
//	Label        { string name = 1, string value = 2 }
//	Sample       { double value = 1, int64 milliseconds = 2 }
const (
	requestSeries                              = 1
	seriesLabel, seriesSample, seriesHistogram = 1, 2, 4
	labelName, labelValue                      = 1, 2
	sampleValue, sampleTime                    = 1, 2
)

const (
	// staleMarker is the NaN with which Prometheus says that a series has stopped.
	staleMarker = 0x7ff0000000000002
	metricLabel = "__name__"
	valueColumn = "value"
)

// ReadRemoteWrite reads a WriteRequest, already decompressed. A metric is a
// stream, its labels are tags, and a stale marker is a reading of unknown value.
func ReadRemoteWrite(message []byte) (*Batch, error) {
	b, number := newBatch(), int64(0)
	return b, eachField(message, func(f protoField) error {
		if !f.is(requestSeries, protowire.BytesType) {
			return nil
		}
		number++
		return b.readSeries(number, f.bytes)
	})
}

type sample struct {
	bits   uint64
	millis int64
}

type series struct {
	metric     string
	labels     []tag
	samples    []sample
	histograms int64
}

func (b *Batch) readSeries(number int64, message []byte) error {
	var s series
	err := eachField(message, func(f protoField) error {
		switch {
		case f.is(seriesLabel, protowire.BytesType):
			return b.readLabel(&s, f.bytes)
		case f.is(seriesSample, protowire.BytesType):
			return s.readSample(f.bytes)
		case f.is(seriesHistogram, protowire.BytesType):
			s.histograms++
		}
		return nil
	})
	if err != nil {
		return err
	}
	reject := func(count int64, cause error) {
		if count > 0 {
			b.reject(count, sqlplan.Reject{Line: number, Value: s.metric, Cause: sqlerr.From(cause)})
		}
	}
	if s.histograms > 0 {
		reject(s.histograms, sqlerr.Unsupported("a native histogram"))
	}
	if err := s.check(); err != nil {
		reject(int64(len(s.samples)), err)
		return nil //nolint:nilerr // the other series are still good
	}
	for _, each := range s.samples {
		if limit := int64(math.MaxInt64 / 1_000_000); each.millis > limit || each.millis < -limit {
			reject(1, sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp %d is out of range", each.millis))
			continue
		}
		value := types.Null
		if each.bits != staleMarker {
			value = types.NewFloat(math.Float64frombits(each.bits))
		}
		b.add(s.metric, point{line: number, time: each.millis * 1000, tags: s.labels, fields: []field{{valueColumn, types.Float8, value}}})
	}
	return nil
}

func (s *series) check() error {
	if s.metric == "" {
		return malformed("the series has no label %s", metricLabel)
	}
	if err := cmp.Or(checkText(s.metric), sortTags(s.labels)); err != nil {
		return err
	}
	if len(s.labels) > 0 && s.labels[0].name == "" {
		return malformed("a label has no name")
	}
	return nil
}

func (b *Batch) readLabel(s *series, message []byte) error {
	var label tag
	err := eachField(message, func(f protoField) error {
		if f.is(labelName, protowire.BytesType) {
			label.name = b.intern(f.bytes)
		} else if f.is(labelValue, protowire.BytesType) {
			label.value = b.intern(f.bytes)
		}
		return nil
	})
	switch {
	case label.name == metricLabel && s.metric != "":
		return malformed("a series has two labels %s", metricLabel)
	case label.name == metricLabel:
		s.metric = label.value
	case label.value != "": // to Prometheus an empty label is no label
		s.labels = append(s.labels, label)
	}
	return err
}

func (s *series) readSample(message []byte) error {
	var read sample
	err := eachField(message, func(f protoField) error {
		if f.is(sampleValue, protowire.Fixed64Type) {
			read.bits = f.scalar
		} else if f.is(sampleTime, protowire.VarintType) {
			read.millis = int64(f.scalar)
		} else if f.number == sampleValue || f.number == sampleTime {
			return malformed("a sample's field %d has the wrong type", f.number)
		}
		return nil
	})
	s.samples = append(s.samples, read)
	return err
}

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
			default:
				size = protowire.ConsumeFieldValue(f.number, f.kind, message)
			}
		}
		if size < 0 {
			return malformed("the body is not a WriteRequest: %w", protowire.ParseError(size))
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}
