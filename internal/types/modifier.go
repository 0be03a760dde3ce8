package types

import (
	"strings"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
)

// IntervalFields is the set of fields in a type such as INTERVAL DAY TO SECOND.
type IntervalFields int

// The fields, with PostgreSQL's bits.
const (
	IntervalMonth     IntervalFields = 1 << 1
	IntervalYear      IntervalFields = 1 << 2
	IntervalDay       IntervalFields = 1 << 3
	IntervalHour      IntervalFields = 1 << 10
	IntervalMinute    IntervalFields = 1 << 11
	IntervalSecond    IntervalFields = 1 << 12
	IntervalAllFields IntervalFields = 0x7fff
)

const (
	intervalAnyPrecision = 0xffff
	maxTimePrecision     = 6
	maxCharacterLength   = 10485760
	// lengthHeader is added to the modifiers of the character types and numeric.
	lengthHeader = 4
)

var intervalFieldNames = map[IntervalFields]string{
	IntervalAllFields: "", IntervalYear: " year", IntervalMonth: " month", IntervalDay: " day",
	IntervalHour: " hour", IntervalMinute: " minute", IntervalSecond: " second",
	IntervalYear | IntervalMonth:                                 " year to month",
	IntervalDay | IntervalHour:                                   " day to hour",
	IntervalDay | IntervalHour | IntervalMinute:                  " day to minute",
	IntervalDay | IntervalHour | IntervalMinute | IntervalSecond: " day to second",
	IntervalHour | IntervalMinute:                                " hour to minute",
	IntervalHour | IntervalMinute | IntervalSecond:               " hour to second",
	IntervalMinute | IntervalSecond:                              " minute to second",
}

// MaxLength returns the n of varchar(n) or char(n). The type must have a modifier.
func (t Type) MaxLength() int { return int(t.Typmod()) - lengthHeader }

// PrecisionAndScale returns the p and s of numeric(p, s). The type must have a modifier.
func (t Type) PrecisionAndScale() (precision, scale int) {
	packed := int(t.Typmod()) - lengthHeader
	return packed >> 16 & 0xffff, (packed&0x7ff ^ 1024) - 1024
}

func (t Type) intervalModifier() (fields IntervalFields, precision int) {
	if t.Mod == 0 {
		return IntervalAllFields, intervalAnyPrecision
	}
	return IntervalFields(t.Typmod() >> 16 & 0x7fff), int(t.Typmod() & 0xffff)
}

func encodeModifier(t Type, modifiers []int) (int32, error) {
	invalid := func(format string, args ...any) (int32, error) {
		return -1, sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
	}
	first := modifiers[0]
	switch t {
	case Varchar, BPChar:
		name := strings.TrimPrefix(t.Name(), "bp")
		switch {
		case len(modifiers) > 1:
			return invalid("invalid type modifier")
		case first < 1:
			return invalid("length for type %s must be at least 1", name)
		case first > maxCharacterLength:
			return invalid("length for type %s cannot exceed %d", name, maxCharacterLength)
		}
		return int32(first + lengthHeader), nil
	case Numeric:
		scale := 0
		if len(modifiers) == 2 {
			scale = modifiers[1]
		}
		switch {
		case len(modifiers) > 2:
			return invalid("invalid NUMERIC type modifier")
		case first < 1 || first > 1000:
			return invalid("NUMERIC precision %d must be between 1 and 1000", first)
		case scale < -1000 || scale > 1000:
			return invalid("NUMERIC scale %d must be between -1000 and 1000", scale)
		}
		return int32(first<<16 | scale&0x7ff + lengthHeader), nil
	case Time, TimeTZ, Timestamp, TimestampTZ:
		if len(modifiers) > 1 || first < 0 {
			return invalid("invalid type modifier")
		}
		return int32(min(first, maxTimePrecision)), nil
	case Interval:
		return encodeIntervalModifier(modifiers)
	}
	return -1, sqlerr.New(sqlerr.SyntaxError, `type modifier is not allowed for type "%s"`, t.Name())
}

func encodeIntervalModifier(modifiers []int) (int32, error) {
	fields, precision := IntervalAllFields, modifiers[0]
	if len(modifiers) > 1 {
		fields, precision = IntervalFields(modifiers[0]), modifiers[1]
	}
	if _, ok := intervalFieldNames[fields]; !ok || len(modifiers) > 2 {
		return -1, sqlerr.New(sqlerr.InvalidParameterValue, "invalid INTERVAL type modifier")
	}
	switch {
	case precision >= 0:
		precision = min(precision, maxTimePrecision)
	case fields == IntervalAllFields:
		return -1, nil
	default:
		precision = intervalAnyPrecision
	}
	return int32(int(fields)<<16 | precision), nil
}

// ApplyModifier fits v to t's length or precision. An explicit cast cuts text that
// is too long, where an assignment refuses it.
func ApplyModifier(t Type, v Value, explicit bool) (Value, error) {
	if v.IsNull() {
		return v, nil
	}
	if t.Is(BPChar) {
		v = NewString(strings.TrimRight(v.text, " "))
	}
	if t.Mod == 0 {
		return v, nil
	}
	switch t.Base() {
	case Varchar, BPChar:
		return fitText(t, v.text, explicit)
	case Numeric:
		fitted, err := v.Decimal().fit(t.PrecisionAndScale())
		return NewObject(fitted), err
	case Time:
		return NewInt(roundMicros(v.number, int(t.Typmod()))), nil
	case TimeTZ:
		clock, offset := v.TimeTZ()
		return NewTimeTZ(roundMicros(clock, int(t.Typmod())), offset), nil
	case Timestamp, TimestampTZ:
		if !IsFinite(v.number) {
			return v, nil
		}
		// Halves round away from PostgreSQL's epoch.
		return NewInt(roundMicros(v.number-Epoch2000, int(t.Typmod())) + Epoch2000), nil
	case Interval:
		return NewObject(v.Duration().fit(t.intervalModifier())), nil
	}
	if !t.IsArray() {
		return v, nil
	}
	elem := t.Elem()
	return v.Array().Map(elem, func(item Value) (Value, error) { return ApplyModifier(elem, item, explicit) })
}

func fitText(t Type, text string, explicit bool) (Value, error) {
	limit := t.MaxLength()
	if len(text) <= limit {
		return NewString(text), nil
	}
	end := 0
	for n := 0; n < limit && end < len(text); n++ {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	if !explicit && strings.TrimLeft(text[end:], " ") != "" {
		return Null, sqlerr.New(sqlerr.StringDataRightTruncation, "value too long for type %s", t)
	}
	if t.Is(BPChar) {
		return NewString(strings.TrimRight(text[:end], " ")), nil
	}
	return NewString(text[:end]), nil
}

// roundMicros keeps that many digits of a second, rounding halves away from zero.
func roundMicros(micros int64, precision int) int64 {
	if precision >= maxTimePrecision {
		return micros
	}
	unit := powersOfTen[maxTimePrecision-precision]
	rest := micros % unit
	switch {
	case 2*rest >= unit && micros <= Infinity-unit:
		return micros - rest + unit
	case 2*rest <= -unit && micros >= NegativeInfinity+unit:
		return micros - rest - unit
	}
	return micros - rest
}
