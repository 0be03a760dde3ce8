package types

// Sizes in memory, less what each points to.
const (
	StringBytes   = 16
	ValueBytes    = 48
	jsonNodeBytes = 112
)

// Bytes estimates the memory that a value points to.
func (v Value) Bytes() int {
	if v.rep == RepObject {
		return ObjectBytes(v.object)
	}
	return len(v.text)
}

// ObjectBytes estimates the memory that an object takes.
func ObjectBytes(object Object) int {
	var values []Value
	switch o := object.(type) {
	case *JSONValue:
		return o.bytes()
	case *PrintedJSON:
		return ValueBytes + o.Len()
	case *Array:
		values = o.Values
	case *Tuple:
		values = o.Values
	}
	bytes := ValueBytes
	for _, value := range values {
		bytes += ValueBytes + value.Bytes()
	}
	return bytes
}

func (j *JSONValue) bytes() int {
	bytes := jsonNodeBytes + len(j.Text)
	for _, item := range j.Items {
		bytes += item.bytes()
	}
	for _, member := range j.Members {
		bytes += StringBytes + len(member.Key) + member.Value.bytes()
	}
	return bytes
}
