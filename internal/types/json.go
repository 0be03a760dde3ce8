package types

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
)

// JSONKind is the kind of a JSON value, in the order in which jsonb sorts.
type JSONKind uint8

// The kinds of JSON value.
const (
	JSONNull JSONKind = iota
	JSONString
	JSONNumber
	JSONBool
	JSONArray
	JSONObject
)

func (k JSONKind) String() string {
	return [...]string{"null", "string", "number", "boolean", "array", "object"}[k]
}

// JSONValue is a jsonb value. Only the fields of its kind are set, and none changes.
type JSONValue struct {
	Kind   JSONKind
	Bool   bool
	Text   string
	Number Decimal
	Items  []*JSONValue
	// Members are in jsonb's order, shorter keys first, with no key twice.
	Members []JSONMember
}

// JSONMember is a key of an object, with its value.
type JSONMember struct {
	Key   string
	Value *JSONValue
}

// JSON returns a jsonb.
func (v Value) JSON() *JSONValue { return documentOf(v.object) }

var jsonNull = &JSONValue{}

// NewJSONNull returns JSON's null.
func NewJSONNull() *JSONValue { return jsonNull }

// NewJSONBool returns true or false.
func NewJSONBool(b bool) *JSONValue { return &JSONValue{Kind: JSONBool, Bool: b} }

// NewJSONString returns a string.
func NewJSONString(s string) *JSONValue { return &JSONValue{Kind: JSONString, Text: s} }

// NewJSONNumber returns a number, or a string for NaN and the infinities, which JSON lacks.
func NewJSONNumber(d Decimal) *JSONValue {
	if !d.IsFinite() {
		return NewJSONString(d.String())
	}
	return &JSONValue{Kind: JSONNumber, Number: d}
}

// NewJSONArray returns an array, which keeps items.
func NewJSONArray(items []*JSONValue) *JSONValue { return &JSONValue{Kind: JSONArray, Items: items} }

// NewJSONObject returns an object, which sorts and keeps members. The last of equal keys wins.
func NewJSONObject(members []JSONMember) *JSONValue {
	slices.SortStableFunc(members, func(a, b JSONMember) int { return CompareJSONKeys(a.Key, b.Key) })
	kept := members[:0]
	for i, member := range members {
		if i+1 == len(members) || members[i+1].Key != member.Key {
			kept = append(kept, member)
		}
	}
	return &JSONValue{Kind: JSONObject, Members: kept}
}

// CompareJSONKeys is the order of a jsonb's members.
func CompareJSONKeys(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// IsScalar reports whether j is neither an array nor an object.
func (j *JSONValue) IsScalar() bool { return j.Kind < JSONArray }

// Member returns the value of a key, or nil if j is not an object with that key.
func (j *JSONValue) Member(key string) *JSONValue {
	i, found := slices.BinarySearchFunc(j.Members, key, func(m JSONMember, key string) int { return CompareJSONKeys(m.Key, key) })
	if !found {
		return nil
	}
	return j.Members[i].Value
}

// Compare implements Object.
func (j *JSONValue) Compare(other Object) int {
	k := documentOf(other)
	// PostgreSQL sorts an empty array below every scalar, at the top level only.
	switch {
	case j.Kind == JSONArray && len(j.Items) == 0 && k.IsScalar():
		return -1
	case k.Kind == JSONArray && len(k.Items) == 0 && j.IsScalar():
		return 1
	}
	return compareJSON(j, k)
}

func compareJSON(a, b *JSONValue) int {
	if order := cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(len(a.Items)+len(a.Members), len(b.Items)+len(b.Members))); order != 0 {
		return order
	}
	switch a.Kind {
	case JSONString:
		return strings.Compare(a.Text, b.Text)
	case JSONNumber:
		return a.Number.Cmp(b.Number)
	case JSONBool:
		return Compare(NewBool(a.Bool), NewBool(b.Bool))
	case JSONArray:
		return slices.CompareFunc(a.Items, b.Items, compareJSON)
	}
	return slices.CompareFunc(a.Members, b.Members, func(x, y JSONMember) int {
		return cmp.Or(strings.Compare(x.Key, y.Key), compareJSON(x.Value, y.Value))
	})
}

// AppendKey implements Object.
func (j *JSONValue) AppendKey(key []byte) []byte {
	key = append(key, byte(j.Kind))
	switch j.Kind {
	case JSONString:
		return appendCounted(key, j.Text)
	case JSONNumber:
		return j.Number.AppendKey(key)
	case JSONBool:
		return append(key, byte(NewBool(j.Bool).number))
	}
	key = binary.AppendUvarint(key, uint64(len(j.Items)+len(j.Members)))
	for _, item := range j.Items {
		key = item.AppendKey(key)
	}
	for _, member := range j.Members {
		key = member.Value.AppendKey(appendCounted(key, member.Key))
	}
	return key
}

func (j *JSONValue) String() string { return string(j.AppendText(nil)) }

// AppendText appends j as PostgreSQL prints a jsonb.
func (j *JSONValue) AppendText(dst []byte) []byte {
	switch j.Kind {
	case JSONNull:
		return append(dst, "null"...)
	case JSONString:
		return AppendJSONString(dst, j.Text)
	case JSONNumber:
		return j.Number.AppendText(dst)
	case JSONBool:
		return strconv.AppendBool(dst, j.Bool)
	case JSONArray:
		dst = append(dst, '[')
		for i, item := range j.Items {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = item.AppendText(dst)
		}
		return append(dst, ']')
	}
	dst = append(dst, '{')
	for i, member := range j.Members {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = member.Value.AppendText(append(AppendJSONString(dst, member.Key), ": "...))
	}
	return append(dst, '}')
}

// The characters that JSON escapes with a letter, and those letters.
const (
	jsonEscaped       = "\"\\\b\f\n\r\t"
	jsonEscapeLetters = `"\bfnrt`
)

// AppendJSONString appends s in quotes, escaped as JSON asks.
func AppendJSONString(dst []byte, s string) []byte {
	const hexDigits = "0123456789abcdef"
	dst = append(slices.Grow(dst, len(s)+2), '"')
	plain := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, plain = append(dst, s[plain:i]...), i+1
		if at := strings.IndexByte(jsonEscaped, c); at >= 0 {
			dst = append(dst, '\\', jsonEscapeLetters[at])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
	}
	return append(append(dst, s[plain:]...), '"')
}
