package threeval

import (
	"maps"
	"slices"

	"lacuna/internal/plan"
	"lacuna/nullsem"
)

// correlated is a plan that is run again for each row of an enclosing one. It is
// built once for each choice of which of that row's values are inexact, so that
// exact values still get plain plans and their indexes.
type correlated struct {
	parent *builder
	node   plan.Node
	// columns are those that it needs of the row, at positions.
	columns   []plan.Column
	positions []int
	// inherited are the values that it needs of rows further out.
	inherited []*nullsem.Value
	// reachesOut is whether it also needs a row of a plain query around the history query.
	reachesOut bool
	wants      wants
	variants   map[string]*variant
}

type variant struct {
	builder *builder
	values  []nullsem.Value
	rows    source
}

func (b *builder) correlate(node plan.Node, row []plan.Column) *correlated {
	c := &correlated{parent: b, node: node, wants: b.wants, variants: map[string]*variant{}}
	needed := plan.OuterColumns(node)
	for _, id := range slices.Sorted(maps.Keys(needed)) {
		if i := plan.Position(row, id); i >= 0 {
			c.columns, c.positions = append(c.columns, needed[id]), append(c.positions, i)
		} else if held := b.outer[id]; held != nil {
			c.inherited = append(c.inherited, held)
		} else {
			c.reachesOut = true
		}
	}
	return c
}

// outerValues returns all that the plan's rows depend on, given the enclosing row.
func (c *correlated) outerValues(row []nullsem.Value) []nullsem.Value {
	values := make([]nullsem.Value, 0, len(c.positions)+len(c.inherited))
	for _, i := range c.positions {
		values = append(values, row[i])
	}
	for _, held := range c.inherited {
		values = append(values, *held)
	}
	return values
}

// bind returns the plan's rows for an enclosing row, in which nothing that it needs varies.
func (c *correlated) bind(row []nullsem.Value) (source, error) {
	choice := make([]byte, len(c.positions))
	for i, position := range c.positions {
		if !row[position].IsExact() {
			choice[i] = 1
		}
	}
	v := c.variants[string(choice)]
	if v == nil {
		var err error
		if v, err = c.build(choice); err != nil {
			return source{}, err
		}
		c.variants[string(choice)] = v
	}
	for i, position := range c.positions {
		v.values[i] = row[position]
		v.builder.Scope.Set(i, row[position].Shown())
	}
	return v.rows, nil
}

func (c *correlated) build(inexact []byte) (_ *variant, err error) {
	inner := &builder{Builder: c.parent.Nest(c.columns), state: c.parent.state, outer: maps.Clone(c.parent.outer), inexact: maps.Clone(c.parent.inexact)}
	inner.wants = c.wants
	v := &variant{builder: inner, values: make([]nullsem.Value, len(c.columns))}
	for i, column := range c.columns {
		inner.outer[column.ID] = &v.values[i]
		if inexact[i] == 1 {
			inner.inexact[column.ID] = column
		}
	}
	v.rows, err = inner.sourceOf(c.node)
	return v, err
}
