package points

import (
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// The fields that are read, from sparkplug_b.proto in the Sparkplug 3.0 specification.
const (
	payloadTime, payloadMetric, payloadSeq = 1, 2, 3

	metricName, metricAlias, metricTime, metricDatatype     = 1, 2, 3, 4
	metricHistorical, metricTransient, metricNull           = 5, 6, 7
	metricProperties                                        = 9
	metricInt, metricLong, metricFloat, metricDouble        = 10, 11, 12, 13
	metricBoolean, metricString, metricTemplate, metricLast = 14, 15, 18, 19
	templateIsDefinition                                    = 5
	propertyKey, propertyValue, propertyInt                 = 1, 2, 3
)

// The data types, by their numbers.
const (
	datatypeInt8 = 1 + iota
	datatypeInt16
	datatypeInt32
	datatypeInt64
	datatypeUint8
	datatypeUint16
	datatypeUint32
	datatypeUint64
	datatypeFloat
	datatypeDouble
	datatypeBoolean
	datatypeString
	datatypeDateTime
	datatypeText
	datatypeUUID
)

// The codes of the property Quality under which a value is not to be trusted.
const qualityBad, qualityStale = 0, 500

// sentMetric is a metric as one message has it.
type sentMetric struct {
	name                  string
	alias, time, datatype uint64
	hasAlias              bool
	historical, transient bool
	null, untrusted       bool
	// value has the number 0 if there is none.
	value protoField
}

func readSentMetric(message []byte) (m sentMetric, err error) {
	err = eachField(message, func(f protoField) (err error) {
		switch f.number {
		case metricName:
			m.name = string(f.bytes)
		case metricAlias:
			m.alias, m.hasAlias = f.scalar, true
		case metricTime:
			m.time = f.scalar
		case metricDatatype:
			m.datatype = f.scalar
		case metricHistorical:
			m.historical = f.scalar != 0
		case metricTransient:
			m.transient = f.scalar != 0
		case metricNull:
			m.null = f.scalar != 0
		case metricProperties:
			m.untrusted, err = isUntrusted(f.bytes)
		default:
			if f.number >= metricInt && f.number <= metricLast {
				m.value = f
			}
		}
		return err
	})
	return m, err
}

// isUntrusted reads a PropertySet, whose keys and values are two lists.
func isUntrusted(properties []byte) (untrusted bool, err error) {
	keys, values, quality := 0, 0, -1
	err = eachField(properties, func(f protoField) error {
		switch f.number {
		case propertyKey:
			if keys++; string(f.bytes) == "Quality" {
				quality = keys
			}
		case propertyValue:
			if values++; values == quality {
				return eachField(f.bytes, func(f protoField) error {
					untrusted = untrusted || f.number == propertyInt && (f.scalar == qualityBad || f.scalar == qualityStale)
					return nil
				})
			}
		}
		return nil
	})
	return untrusted, err
}

// field reads the value as the given data type, which births alone need name.
func (m sentMetric) field(datatype uint64) (field, error) {
	f, bits := field{name: valueField, of: types.Float8}, m.value.scalar
	isWhole := m.value.is(metricInt, protowire.VarintType) || m.value.is(metricLong, protowire.VarintType)
	switch {
	case m.null || m.value.number == 0:
		if datatype == datatypeBoolean {
			f.of = types.Bool
		} else if datatype == datatypeDateTime {
			f.of = types.TimestampTZ
		} else if datatype >= datatypeString {
			f.of = types.Text
		}
	case m.value.is(metricFloat, protowire.Fixed32Type):
		// The sender means 21.1, not the 21.100000381469727 that is nearest to it.
		shortest, _ := strconv.ParseFloat(strconv.FormatFloat(float64(math.Float32frombits(uint32(bits))), 'g', -1, 32), 64)
		f.value = types.NewFloat(shortest)
	case m.value.is(metricDouble, protowire.Fixed64Type):
		f.value = types.NewFloat(math.Float64frombits(bits))
	case m.value.is(metricBoolean, protowire.VarintType):
		f.of, f.value = types.Bool, types.NewBool(bits != 0)
	case m.value.is(metricString, protowire.BytesType):
		f.of, f.value = types.Text, types.NewString(string(m.value.bytes))
		return f, checkText(string(m.value.bytes))
	case isWhole && datatype >= datatypeInt8 && datatype <= datatypeInt64:
		// A signed number is sent as its bits, with or without the sign extended.
		unused := 64 - 8<<(datatype-datatypeInt8)
		f = integerField(valueField, int64(bits)<<unused>>unused)
	case isWhole && datatype >= datatypeUint8 && datatype <= datatypeUint64 && bits <= math.MaxInt64:
		f = integerField(valueField, int64(bits))
	case isWhole && datatype == datatypeUint64:
		value, err := types.Parse(types.Numeric, strconv.FormatUint(bits, 10), nil)
		return field{valueField, types.Numeric, value}, err
	case isWhole && datatype == datatypeDateTime:
		var at point
		err := at.setMillis(int64(bits))
		return field{valueField, types.TimestampTZ, types.NewInt(at.time)}, err
	case isWhole && datatype == 0:
		return f, malformed("no birth has given the metric's data type")
	default:
		return f, sqlerr.Unsupported("storing a value of Sparkplug's data type %d", datatype)
	}
	return f, nil
}

// rebirthPayload is the command Node Control/Rebirth.
func rebirthPayload(millis int64) []byte {
	varint := func(message []byte, number protowire.Number, value uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(message, number, protowire.VarintType), value)
	}
	metric := protowire.AppendString(protowire.AppendTag(nil, metricName, protowire.BytesType), "Node Control/Rebirth")
	metric = varint(varint(metric, metricDatatype, datatypeBoolean), metricBoolean, 1)
	return protowire.AppendBytes(protowire.AppendTag(varint(nil, payloadTime, uint64(millis)), payloadMetric, protowire.BytesType), metric)
}
