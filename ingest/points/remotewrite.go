package points

import (
	"cmp"
	"encoding/base64"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"lacuna/ingest/lineproto"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// The fields of remote write that are read, from Prometheus's prompb. Metadata is passed over.
//
//	1.0  WriteRequest { repeated TimeSeries = 1 }
//	     TimeSeries   { repeated Label = 1, repeated Sample = 2, repeated Histogram = 4 }
//	     Label        { string name = 1, string value = 2 }
//	2.0  Request      { repeated string symbols = 4, repeated TimeSeries = 5 }
//	     TimeSeries   { repeated uint32 labels_refs = 1, repeated Sample = 2, repeated Histogram = 3, repeated Exemplar = 4 }
//	both Sample       { double value = 1, int64 milliseconds = 2 }
const (
	request1Series, request2Symbol, request2Series = 1, 4, 5
	seriesLabels, seriesSample                     = 1, 2
	labelName, labelValue                          = 1, 2
	sampleValue, sampleTime                        = 1, 2
)

// notStored names the fields of a series that are rejected. The senders of 1.0 expect exemplars to be dropped.
var (
	notStored1 = map[protowire.Number]string{4: "native histogram"}
	notStored2 = map[protowire.Number]string{3: "native histogram", 4: "exemplar"}
)

const (
	// staleMarker is the NaN with which Prometheus says that a series has stopped.
	staleMarker = 0x7ff0000000000002
	metricLabel = "__name__"
)

// ReadRemoteWrite1 reads a prometheus.WriteRequest, already decompressed. A metric is a
// stream, its labels are tags, and a stale marker is a reading of unknown value.
func (b *Batch) ReadRemoteWrite1(message []byte) error {
	whole := string(message)
	// A part of the message ends where the message's memory does, which tells its place.
	textOf := func(part []byte) string { return whole[cap(message)-cap(part):][:len(part)] }
	return b.readRequest(message, request1Series, notStored1, func(f protoField, texts []string) ([]string, error) {
		var name, value string
		label := protoReader{rest: f.bytes}
		for label.next() {
			if label.is(labelName, protowire.BytesType) {
				name = textOf(label.bytes)
			} else if label.is(labelValue, protowire.BytesType) {
				value = textOf(label.bytes)
			}
		}
		return append(texts, name, value), label.err
	})
}

// ReadRemoteWrite2 reads an io.prometheus.write.v2.Request in the same way.
func (b *Batch) ReadRemoteWrite2(message []byte) error {
	var symbols []string
	err := eachField(message, func(f protoField) error {
		if f.number == request1Series {
			return malformed("the body is in remote write 1.0, which its Content-Type does not say")
		} else if f.is(request2Symbol, protowire.BytesType) {
			symbols = append(symbols, string(f.bytes))
			return b.charge("", &point{})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.readRequest(message, request2Series, notStored2, func(f protoField, texts []string) ([]string, error) {
		packed := f.bytes
		if f.kind == protowire.VarintType {
			packed = protowire.AppendVarint(nil, f.scalar)
		}
		for len(packed) > 0 && len(texts) <= maxLabelTexts {
			ref, size := protowire.ConsumeVarint(packed)
			if size < 0 || ref >= uint64(len(symbols)) {
				return texts, malformed("a label refers to no symbol")
			}
			texts, packed = append(texts, symbols[ref]), packed[size:]
		}
		return texts, nil
	})
}

// labelReader adds the names and values of one field of labels to texts, in turn.
type labelReader func(f protoField, texts []string) ([]string, error)

const maxLabelTexts = 2 * lineproto.MaxParts

func (b *Batch) readRequest(message []byte, seriesField protowire.Number, notStored map[protowire.Number]string, readLabels labelReader) error {
	var number int64
	var texts []string
	// tags are those of the last series, and tagsFault is their fault.
	var scratch, tags []tag
	var tagsFault error
	err := eachField(message, func(f protoField) error {
		if f.is(request2Series, protowire.BytesType) && seriesField != request2Series {
			return malformed("it is in remote write 2.0, which its Content-Type does not say")
		} else if !f.is(seriesField, protowire.BytesType) {
			return nil
		}
		var fault error
		number, texts = number+1, texts[:0]
		// data starts at the first field that is no label.
		series, data := protoReader{rest: f.bytes}, protoReader{}
		for rest := series.rest; series.next(); rest = series.rest {
			if series.number != seriesLabels && data.rest == nil {
				data.rest = rest
			} else if series.number == seriesLabels && fault == nil && len(texts) <= maxLabelTexts {
				texts, fault = readLabels(series.protoField, texts)
			}
		}
		if series.err != nil {
			return series.err
		}
		metric, labels, labelsFault := seriesOf(texts, scratch[:0])
		// A target's metrics come together, and then share their tags.
		if scratch = labels; !slices.Equal(labels, tags) {
			tags = append(b.spareTags.carve(len(labels))[:0], labels...)
			tagsFault = checkTags(tags)
		}
		p := point{line: number, tags: tags}
		// Checking labels takes time, even if the series has no sample.
		err := b.charge(metric, &p)
		if seriesFault := checkName(metric, tagsFault); labelsFault != nil || seriesFault != nil {
			fault = cmp.Or(fault, labelsFault, seriesFault)
		}
		for err == nil && data.next() {
			if data.is(seriesSample, protowire.BytesType) {
				err = b.readSample(metric, p, data.bytes, fault)
			} else if what := notStored[data.number]; what != "" {
				p.fields = []field{{"protobuf", types.Text, types.NewString(base64.StdEncoding.EncodeToString(data.bytes))}}
				err = b.reject(metric, p, sqlerr.Unsupported("storing a metric's %s", what))
			}
		}
		return err
	})
	if sqlerr.Is(err, sqlerr.BadCopyFileFormat) {
		return malformed("the body is not a WriteRequest: %w", err)
	}
	return err
}

func seriesOf(texts []string, labels []tag) (metric string, _ []tag, fault error) {
	if len(texts) > maxLabelTexts {
		return "", nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the series has more than %d labels", maxLabelTexts/2)
	} else if len(texts)%2 != 0 {
		return "", nil, malformed("a label has no value")
	}
	for label := texts; len(label) > 0; label = label[2:] {
		switch {
		case label[0] == metricLabel && metric != "":
			fault = malformed("%q is given twice", metricLabel)
		case label[0] == metricLabel:
			metric = label[1]
		case label[1] != "": // to Prometheus an empty label is no label
			labels = append(labels, tag{label[0], label[1]})
		}
	}
	return metric, labels, fault
}

func (b *Batch) readSample(metric string, p point, message []byte, seriesFault error) error {
	var bits, millis uint64
	f := protoReader{rest: message}
	for f.err == nil && f.next() {
		if f.is(sampleValue, protowire.Fixed64Type) {
			bits = f.scalar
		} else if f.is(sampleTime, protowire.VarintType) {
			millis = f.scalar
		} else if f.number == sampleValue || f.number == sampleTime {
			f.err = malformed("a sample's field %d has the wrong type", f.number)
		}
	}
	p.fields = b.spareFields.carve(1)
	p.fields[0] = field{valueField, types.Float8, types.Null}
	if bits != staleMarker {
		p.fields[0].value = types.NewFloat(math.Float64frombits(bits))
	}
	if timeFault := p.setMillis(int64(millis)); f.err != nil || seriesFault != nil || timeFault != nil {
		return b.reject(metric, p, cmp.Or(f.err, seriesFault, timeFault))
	}
	return b.add(metric, p)
}
