package points

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	metrics "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const (
	// deltaField holds a sum that counts from the point before, and so must not pass for a running total.
	deltaField   = "delta"
	maxOTLPDepth = 100
)

// ReadOTLP reads an ExportMetricsServiceRequest, in protobuf or in JSON. A gauge or sum is a
// stream, and the attributes of its resource, scope and data point are tags.
func (b *Batch) ReadOTLP(body []byte, isJSON bool) (err error) {
	var request metrics.MetricsData // the request's twin, whose package has no service
	if isJSON {
		b.room -= pointBytes * int64(bytes.Count(body, []byte("{")))
	} else if err := b.chargeMessages(body, request.ProtoReflect().Descriptor(), 0); err != nil {
		return err
	}
	if err := b.charge("", &point{}); err != nil {
		return err
	}
	if isJSON {
		err = protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxOTLPDepth}.Unmarshal(body, &request)
	} else {
		err = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, &request)
	}
	if err != nil {
		return malformed("the body is not an ExportMetricsServiceRequest: %w", err)
	}
	r := otlpReader{Batch: b}
	for _, resource := range request.GetResourceMetrics() {
		shared := attributeTags(nil, "", resource.GetResource().GetAttributes())
		for _, scope := range resource.GetScopeMetrics() {
			r.resource, r.scope = shared, attributeTags(nil, "otel.scope.", scope.GetScope().GetAttributes())
			r.scope = append(r.scope, tag{"otel.scope.name", scope.GetScope().GetName()}, tag{"otel.scope.version", scope.GetScope().GetVersion()})
			for _, metric := range scope.GetMetrics() {
				if err := r.readMetric(metric); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// chargeMessages pays ahead for the tree that a message decodes to, in which two bytes can become a struct.
func (b *Batch) chargeMessages(message []byte, descriptor protoreflect.MessageDescriptor, depth int) error {
	if depth > maxOTLPDepth {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the request is nested more than %d deep", maxOTLPDepth)
	}
	return eachField(message, func(f protoField) error {
		inner := descriptor.Fields().ByNumber(f.number)
		if inner == nil || inner.Message() == nil || f.kind != protowire.BytesType {
			return nil
		}
		if err := b.charge("", &point{}); err != nil {
			return err
		}
		return b.chargeMessages(f.bytes, inner.Message(), depth+1)
	})
}

type otlpReader struct {
	*Batch
	resource, scope []tag
	number          int64
}

type dataPoint interface {
	proto.Message
	GetAttributes() []*common.KeyValue
	GetTimeUnixNano() uint64
}

// start makes a point with no fields.
func (r *otlpReader) start(name string, data dataPoint) (point, error) {
	r.number++
	tags := attributeTags(slices.Clone(r.scope), "", data.GetAttributes())
	own := make(map[string]bool, len(tags))
	for _, t := range tags {
		own[t.name] = true
	}
	for _, t := range r.resource {
		if own[t.name] {
			t.name = "resource." + t.name
		}
		tags = append(tags, t)
	}
	p := point{line: r.number, tags: slices.DeleteFunc(tags, func(t tag) bool { return t.value == "" })}
	if data.GetTimeUnixNano() > math.MaxInt64 {
		return p, sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp %d is out of range", data.GetTimeUnixNano())
	}
	p.setTime(int64(data.GetTimeUnixNano()))
	return p, checkSeries(name, p.tags)
}

func (r *otlpReader) readMetric(metric *metrics.Metric) error {
	name, fieldName := metric.GetName(), valueField
	if metric.GetSum().GetAggregationTemporality() == metrics.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA {
		fieldName = deltaField
	}
	for _, data := range slices.Concat(metric.GetGauge().GetDataPoints(), metric.GetSum().GetDataPoints()) {
		p, err := r.start(name, data)
		p.fields = []field{{fieldName, types.Float8, types.Null}}
		if data.GetFlags()&uint32(metrics.DataPointFlags_DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK) == 0 {
			switch value := data.GetValue().(type) {
			case *metrics.NumberDataPoint_AsDouble:
				p.fields[0].value = types.NewFloat(value.AsDouble)
			case *metrics.NumberDataPoint_AsInt:
				p.fields[0] = integerField(fieldName, value.AsInt)
			default:
				err = malformed("the data point has no value")
			}
		}
		if err == nil {
			err = r.add(name, p)
		} else {
			err = r.reject(name, p, err)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(rejectAll(r, name, "histogram", metric.GetHistogram().GetDataPoints()),
		rejectAll(r, name, "histogram", metric.GetExponentialHistogram().GetDataPoints()),
		rejectAll(r, name, "summary", metric.GetSummary().GetDataPoints()))
}

func rejectAll[P dataPoint](r *otlpReader, name, what string, all []P) error {
	for _, data := range all {
		p, _ := r.start(name, data) // it is rejected anyway
		p.fields = []field{{what, types.Text, types.NewString(protojson.MarshalOptions{}.Format(data))}}
		if err := r.reject(name, p, sqlerr.Unsupported("storing a %s", what)); err != nil {
			return err
		}
	}
	return nil
}

func attributeTags(tags []tag, prefix string, attributes []*common.KeyValue) []tag {
	for _, attribute := range attributes {
		value := plainValue(attribute.GetValue())
		text, isText := value.(string)
		if !isText && value != nil {
			encoded, _ := json.Marshal(value) // plainValue gives only what JSON has
			text = string(encoded)
		}
		if text != "" {
			tags = append(tags, tag{prefix + attribute.GetKey(), text})
		}
	}
	return tags
}

// plainValue gives an attribute's value as encoding/json takes it.
func plainValue(value *common.AnyValue) any {
	switch v := value.GetValue().(type) {
	case *common.AnyValue_StringValue:
		return v.StringValue
	case *common.AnyValue_BoolValue:
		return v.BoolValue
	case *common.AnyValue_IntValue:
		return v.IntValue
	case *common.AnyValue_DoubleValue:
		if math.IsNaN(v.DoubleValue) || math.IsInf(v.DoubleValue, 0) {
			return strconv.FormatFloat(v.DoubleValue, 'g', -1, 64)
		}
		return v.DoubleValue
	case *common.AnyValue_BytesValue:
		return base64.StdEncoding.EncodeToString(v.BytesValue)
	case *common.AnyValue_ArrayValue:
		items := []any{}
		for _, item := range v.ArrayValue.GetValues() {
			items = append(items, plainValue(item))
		}
		return items
	case *common.AnyValue_KvlistValue:
		members := map[string]any{}
		for _, member := range v.KvlistValue.GetValues() {
			members[member.GetKey()] = plainValue(member.GetValue())
		}
		return members
	}
	return nil
}
