package types

import (
	"strings"

	"lacuna/internal/sqlerr"
)

// Sizes in memory, less what each points to.
const (
	StringBytes   = 16
	ValueBytes    = 48
	jsonNodeBytes = 120
)

// MaxValueBytes is the most memory that one value may take.
const MaxValueBytes = 1 << 30

// MaxShortText is the most bytes in the text of a time, a number other than a numeric, a name, a picture or the like.
const MaxShortText = 16 << 10

// TextTooLong is the error for a text past MaxShortText.
func TextTooLong() error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "text is too long").WithDetail("It may have at most %d bytes here.", MaxShortText)
}

// ValueTooLarge is the error for a value past MaxValueBytes.
func ValueTooLarge() error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "value is too large").WithDetail("A value may take at most %d MB of memory.", MaxValueBytes>>20)
}

// Bytes estimates the memory that a value points to, as if none of its parts were shared, or that
// its text would take if that is much more. It stops counting once past MaxValueBytes.
func (v Value) Bytes() int {
	if v.rep == RepObject {
		return objectBytes(v.object, 0)
	}
	return len(v.text)
}

// objectBytes takes how many records and arrays the object is inside.
func objectBytes(object Object, depth int) int {
	var values []Value
	switch o := object.(type) {
	case Decimal:
		return ValueBytes + o.digitBytes()
	case *JSONValue:
		return o.bytes()
	case *PrintedJSON:
		return ValueBytes + o.Len()
	case *Array:
		values = o.Values
	case *Tuple:
		values = o.Values
	}
	// In the text, each level doubles the quotes and backslashes of the one inside it.
	bytes, quote := ValueBytes, 1<<min(depth, 31)
	for i := 0; i < len(values) && bytes <= MaxValueBytes; i++ {
		value := &values[i]
		if bytes += ValueBytes + len(value.text) + quote - 1; value.rep == RepObject {
			bytes += objectBytes(value.object, depth+1)
		} else if depth > 1 {
			bytes += quote * (strings.Count(value.text, `"`) + strings.Count(value.text, `\`))
		}
	}
	return bytes
}

func (d Decimal) digitBytes() int {
	if d.large != nil {
		return d.large.BitLen()/8 + int(d.scale)/2
	}
	return max(0, int(d.scale)-ValueBytes)
}

func (j *JSONValue) bytes() int {
	bytes := jsonNodeBytes + len(j.Text) + j.Number.digitBytes()
	for i := 0; i < len(j.Items) && bytes <= MaxValueBytes; i++ {
		bytes += j.Items[i].bytes()
	}
	for i := 0; i < len(j.Members) && bytes <= MaxValueBytes; i++ {
		bytes += StringBytes + len(j.Members[i].Key) + j.Members[i].Value.bytes()
	}
	return bytes
}

// meter keeps the reading of one value within its statement's time and memory.
type meter struct {
	style *Style
	// bytes is what has been built, and steps the work since the style was last asked.
	bytes, steps int
}

// add counts a part of the value that takes that many bytes.
func (m *meter) add(bytes int) error {
	m.bytes += bytes
	if m.steps += ValueBytes + bytes; m.steps < 64<<10 {
		return nil
	}
	m.steps = 0
	switch {
	case m.bytes > MaxValueBytes:
		return ValueTooLarge()
	case m.style == nil || m.style.Allow == nil:
		return nil
	}
	return m.style.Allow(int64(m.bytes))
}
