package types

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"lacuna/internal/sqlerr"
)

func parseCatalogVector(elem Type, text string, style *Style) (*Array, error) {
	var values []Value
	m := meter{style: style}
	for field := range strings.FieldsSeq(text) {
		v, err := Parse(elem, field, nil)
		if err == nil {
			err = m.add(ValueBytes)
		}
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return NewCatalogVector(elem, values), nil
}

// arrayParser reads the likes of [0:1][1:2]={{a,"b c"},{NULL,d}}.
type arrayParser struct {
	text, rest string
	// lengths has the length of the lists seen at each depth, 0 before the first has closed.
	lengths []int
	// depth is that of the elements, once one has been seen.
	depth int
	items []Value
	meter
}

func parseArray(elem Type, text string, style *Style) (*Array, error) {
	p := arrayParser{text: text, rest: skipSpace(text), meter: meter{style: style}}
	declared, err := p.bounds()
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(p.rest, "{") {
		return nil, p.malformed(`Array value must start with "{" or dimension information.`)
	}
	if err := p.list(1); err != nil {
		return nil, err
	}
	if skipSpace(p.rest) != "" {
		return nil, p.malformed("Junk after closing right brace.")
	}
	array := &Array{Elem: elem, Values: p.items}
	for _, length := range p.lengths[:p.depth] {
		array.Dims = append(array.Dims, Dimension{Len: length, Lower: 1})
	}
	if declared != nil {
		if !slices.EqualFunc(declared, array.Dims, func(a, b Dimension) bool { return a.Len == b.Len }) {
			return nil, p.malformed("Specified array dimensions do not match array contents.")
		}
		array.Dims = declared
	}
	for i, item := range array.Values {
		if item.IsNull() {
			continue
		}
		if array.Values[i], err = Parse(elem, item.text, style); err == nil {
			err = p.add(max(0, array.Values[i].Bytes()-len(item.text)))
		}
		if err != nil {
			return nil, err
		}
	}
	return array, nil
}

func (p *arrayParser) malformed(detail string) error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, `malformed array literal: "%s"`, p.text).WithDetail("%s", detail)
}

func (p *arrayParser) accept(token string) bool {
	rest, ok := strings.CutPrefix(skipSpace(p.rest), token)
	p.rest = skipSpace(rest)
	return ok
}

func (p *arrayParser) bounds() ([]Dimension, error) {
	var dims []Dimension
	for p.accept("[") {
		inside, rest, closed := strings.Cut(p.rest, "]")
		from, to, hasLower := strings.Cut(inside, ":")
		if !hasLower {
			from, to = "1", inside
		}
		lower, okLower := parseShortInteger(from)
		upper, okUpper := parseShortInteger(to)
		switch {
		case !closed || !okLower || !okUpper:
			return nil, p.malformed(`"[" must introduce explicitly-specified array dimensions.`)
		case upper < lower:
			return nil, sqlerr.New(sqlerr.ArraySubscriptError, "upper bound cannot be less than lower bound")
		case lower < math.MinInt32 || upper >= math.MaxInt32:
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "array lower bound is too large: %d", lower)
		}
		if err := CheckDimensions(len(dims) + 1); err != nil {
			return nil, err
		}
		dims, p.rest = append(dims, Dimension{Len: int(upper - lower + 1), Lower: int(lower)}), rest
	}
	if dims != nil && !p.accept("=") {
		return nil, p.malformed(`Missing "=" after array dimensions.`)
	}
	return dims, nil
}

// CheckDimensions refuses more than MaxDimensions.
func CheckDimensions(count int) error {
	if count > MaxDimensions {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "number of array dimensions (%d) exceeds the maximum allowed (%d)", count, MaxDimensions)
	}
	return nil
}

func (p *arrayParser) list(depth int) error {
	const ragged = "Multidimensional arrays must have sub-arrays with matching dimensions."
	if err := CheckDimensions(depth); err != nil {
		return err
	}
	if len(p.lengths) < depth {
		p.lengths = append(p.lengths, 0)
	}
	p.accept("{")
	if depth == 1 && p.accept("}") {
		return nil
	}
	length := 0
	for more := true; more; more = p.accept(",") {
		var err error
		switch nested := strings.HasPrefix(p.rest, "{"); {
		case p.depth != 0 && nested == (p.depth == depth):
			return p.malformed(ragged)
		case nested:
			err = p.list(depth + 1)
		default:
			p.depth = depth
			err = p.element()
		}
		if err != nil {
			return err
		}
		length++
	}
	if !p.accept("}") {
		return p.unexpected()
	}
	if known := p.lengths[depth-1]; known != 0 && known != length {
		return p.malformed(ragged)
	}
	p.lengths[depth-1] = length
	return nil
}

func (p *arrayParser) unexpected() error {
	switch {
	case p.rest == "":
		return p.malformed("Unexpected end of input.")
	case strings.ContainsAny(p.rest[:1], `{},\`):
		return p.malformed(fmt.Sprintf(`Unexpected "%c" character.`, p.rest[0]))
	}
	return p.malformed("Unexpected array element.")
}

func (p *arrayParser) element() error {
	s, quoted := strings.CutPrefix(p.rest, `"`)
	stops := `{},"`
	if quoted {
		stops = `"`
	}
	var item []byte
	escaped, kept := false, 0
	for ; s != "" && strings.IndexByte(stops, s[0]) < 0; s = s[1:] {
		literal := s[0] == '\\' && len(s) > 1
		if literal {
			s, escaped = s[1:], true
		}
		item = append(item, s[0])
		if quoted || literal || !isSpace(s[0]) {
			kept = len(item)
		}
	}
	p.rest = s
	switch {
	case quoted && !p.accept(`"`), !quoted && kept == 0:
		return p.unexpected()
	case !quoted && !escaped && bytes.EqualFold(item[:kept], []byte("null")):
		p.items = append(p.items, Null)
	default:
		p.items = append(p.items, NewString(string(item[:kept])))
	}
	return p.add(ValueBytes + kept)
}

// elemAs prefers the declared element type, which has the modifier, to the value's own.
func (a *Array) elemAs(t Type) Type {
	if elem := t.Elem(); elem.OID != 0 {
		return elem
	}
	return a.Elem
}

func appendArray(dst []byte, t Type, a *Array, style *Style) []byte {
	elem := a.elemAs(t)
	if t.Is(Int2Vector) || t.Is(OIDVector) {
		for i, v := range a.Values {
			if i > 0 {
				dst = append(dst, ' ')
			}
			dst = AppendText(dst, elem, v, style)
		}
		return dst
	}
	if len(a.Values) == 0 {
		return append(dst, "{}"...)
	}
	if slices.ContainsFunc(a.Dims, func(dim Dimension) bool { return dim.Lower != 1 }) {
		for _, dim := range a.Dims {
			dst = fmt.Appendf(dst, "[%d:%d]", dim.Lower, dim.Lower+dim.Len-1)
		}
		dst = append(dst, '=')
	}
	return appendArrayPart(dst, elem, a.Dims, a.Values, style)
}

func appendArrayPart(dst []byte, elem Type, dims []Dimension, values []Value, style *Style) []byte {
	if len(dims) == 0 {
		if values[0].IsNull() {
			return append(dst, "NULL"...)
		}
		start := len(dst)
		dst = AppendText(dst, elem, values[0], style)
		if text := dst[start:]; len(text) == 0 || bytes.ContainsAny(text, "{},\"\\ \t\n\r\v\f") || bytes.EqualFold(text, []byte("null")) {
			return quoteFrom(dst, start, '\\')
		}
		return dst
	}
	separator := byte('{')
	for part := range slices.Chunk(values, len(values)/dims[0].Len) {
		dst = appendArrayPart(append(dst, separator), elem, dims[1:], part, style)
		separator = ','
	}
	return append(dst, '}')
}

// quoteFrom puts dst[start:] in double quotes, with quoteEscape before each one inside.
func quoteFrom(dst []byte, start int, quoteEscape byte) []byte {
	text := string(dst[start:])
	dst = append(dst[:start], '"')
	for i := range len(text) {
		switch text[i] {
		case '"':
			dst = append(dst, quoteEscape)
		case '\\':
			dst = append(dst, '\\')
		}
		dst = append(dst, text[i])
	}
	return append(dst, '"')
}

// Name returns the name of field i.
func (t *Tuple) Name(i int) string {
	if i < len(t.Names) {
		return t.Names[i]
	}
	return "f" + strconv.Itoa(i+1)
}

func appendTuple(dst []byte, t *Tuple, style *Style) []byte {
	dst = append(dst, '(')
	for i, v := range t.Values {
		if i > 0 {
			dst = append(dst, ',')
		}
		start := len(dst)
		dst = AppendText(dst, t.Types[i], v, style)
		if text := dst[start:]; len(text) == 0 && !v.IsNull() || bytes.ContainsAny(text, "(),\"\\ \t\n\r\v\f") {
			dst = quoteFrom(dst, start, '"')
		}
	}
	return append(dst, ')')
}
