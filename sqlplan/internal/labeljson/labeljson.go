// Package labeljson prints the label columns value_bounds and channel_stats.
//
// They are written straight as text, which is parsed only if a query looks inside. So the
// text must be jsonb's own: keys in its order, and a space after each colon and comma.
package labeljson

import (
	"math"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/nullsem/shape"
)

// Printer prints the labels of one history query. It belongs to one goroutine.
type Printer struct {
	env *builtin.Env
	// parse is whether to parse each label at once, as is done without fast paths.
	parse bool
	// columns are the keys of value_bounds, and streams has those of channel_stats.
	columns []field
	streams []streamFields
	toJSON  map[types.Type]*shape.Function
	text    []byte
	kept    types.PrintedJSONs
	causes  []nullsem.Cause
	// Of the element that is being printed: its form, how many floats it has so far, and a bit for each whole one.
	form, floats int
	whole        uint64
}

// New returns a printer for rows that begin with the named columns. The names must be distinct,
// but for empty ones, whose columns have no entry.
func New(env *builtin.Env, names []string, columns []plan.Column, parse bool) *Printer {
	return &Printer{
		env: env, parse: parse, toJSON: map[types.Type]*shape.Function{},
		columns: fieldsOf(len(names), func(i int) (string, types.Type) { return names[i], columns[i].Type }),
	}
}

// field is a member of a JSON object. Key has its quotes and its colon, and at is the place of its value.
type field struct {
	name, key string
	at        int
	of        types.Type
}

// fieldsOf returns n fields in jsonb's order.
func fieldsOf(n int, column func(i int) (string, types.Type)) []field {
	fields := make([]field, n)
	for i := range fields {
		name, t := column(i)
		fields[i] = field{name: name, key: string(append(types.AppendJSONString(nil, name), ": "...)), at: i, of: t}
	}
	slices.SortFunc(fields, func(a, b field) int { return types.CompareJSONKeys(a.name, b.name) })
	return fields
}

func (p *Printer) jsonb(head string, rest []byte) types.Value {
	printed := p.kept.New(head, rest)
	if p.text = rest; p.parse {
		return types.NewObject(printed.JSON())
	}
	return printed
}

// Bounds returns value_bounds, which is NULL if every value is exact. BoundsAt gives the bounds of one that is not.
func (p *Printer) Bounds(boundsAt func(column int) (_ nullsem.Bounds, inexact bool)) types.Value {
	text := append(p.text[:0], '{')
	for i := range p.columns {
		column := &p.columns[i]
		if column.name == "" {
			continue
		}
		b, inexact := boundsAt(column.at)
		if !inexact {
			continue
		}
		// Minus infinity below, and infinity or NaN above, are no bound.
		if !b.Low.IsFinite() && b.Low.AsFloat() < 0 {
			b.Low = types.Null
		}
		if !b.High.IsFinite() && (b.High.AsFloat() > 0 || math.IsNaN(b.High.AsFloat())) {
			b.High = types.Null
		}
		text = p.appendBound(append(append(appendComma(text), column.key...), '['), column.of, b.Low)
		if text = p.appendBound(append(text, ", "...), column.of, b.High); b.OrNull {
			text = append(text, ", null"...)
		}
		text = append(text, ']')
	}
	if p.text = text; len(text) == len("{") {
		return types.Null
	}
	return p.jsonb("", append(text, '}'))
}
