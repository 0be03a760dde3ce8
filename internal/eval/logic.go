package eval

import (
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// picker is a condition that can list rows without making a column of booleans.
type picker interface {
	// pick returns those of rows for which the condition is want, and so not NULL.
	pick(batch *vector.Batch, rows []int32, want bool) ([]int32, error)
}

func pickerOf(n Node) picker {
	if p, ok := n.(picker); ok {
		return p
	}
	return &truthPicker{arg: n}
}

type truthPicker struct {
	arg  Node
	hits []int32
}

func (p *truthPicker) pick(batch *vector.Batch, rows []int32, want bool) ([]int32, error) {
	v, err := p.arg.Eval(batch, rows)
	if err != nil {
		return nil, err
	}
	accept := equal
	if want {
		accept = less | greater
	}
	p.hits, _ = matchValue(lists.Sized(p.hits, len(v.Ints)), v, types.NewBool(false), accept)
	return toRows(dropNulls(p.hits, v), rows), nil
}

// junction is AND or OR. A term that is decisive settles its row.
type junction struct {
	terms    []Node
	filters  []picker
	decisive bool
	open     []int32
	settled  []int32
	remover
	out assembly
}

func newJunction(terms []Node, decisive bool) *junction {
	return &junction{terms: terms, filters: lists.Map(terms, pickerOf), decisive: decisive, out: newAssembly(types.Bool)}
}

func (n *junction) pick(batch *vector.Batch, rows []int32, want bool) ([]int32, error) {
	if want != n.decisive && len(n.filters) > 0 {
		for _, filter := range n.filters {
			if len(rows) == batch.Len {
				rows = nil
			}
			var err error
			if rows, err = filter.pick(batch, rows, want); err != nil || len(rows) == 0 {
				return nil, err
			}
		}
		return rows, nil
	}
	n.open = listRows(n.open, batch, rows)
	if want != n.decisive {
		return n.open, nil
	}
	for _, filter := range n.filters {
		hits, err := filter.pick(batch, n.open, want)
		if err != nil {
			return nil, err
		}
		if n.open = n.without(n.open, hits); len(n.open) == 0 {
			break
		}
	}
	if len(n.open) == count(batch, rows) {
		return nil, nil
	}
	n.settled = n.without(listRows(n.settled, batch, rows), n.open)
	return n.settled, nil
}

func (n *junction) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	out := &n.out.byRow
	Fill(out, types.NewBool(!n.decisive), batch.Len)
	n.open = listRows(n.open, batch, rows)
	for _, term := range n.terms {
		v, err := term.Eval(batch, n.open)
		if err != nil {
			return nil, err
		}
		open := n.open[:0]
		for i, row := range n.open {
			switch {
			case v.IsNull(i):
				out.Set(int(row), types.Null)
			case (v.Ints[i] != 0) == n.decisive:
				out.Set(int(row), types.NewBool(n.decisive))
				continue
			}
			open = append(open, row)
		}
		if n.open = open; len(open) == 0 {
			break
		}
	}
	return n.out.finish(rows), nil
}

type negation struct {
	arg    Node
	filter picker
	out    vector.Vector
}

func (n *negation) pick(batch *vector.Batch, rows []int32, want bool) ([]int32, error) {
	return n.filter.pick(batch, rows, !want)
}

func (n *negation) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	v, err := n.arg.Eval(batch, rows)
	if err != nil {
		return nil, err
	}
	n.out.Resize(count(batch, rows))
	for i, truth := range v.Ints {
		n.out.Ints[i] = int64(bit(truth == 0))
	}
	addNulls(&n.out, v)
	return &n.out, nil
}

type nullTest struct {
	arg  Node
	hits []int32
	out  vector.Vector
}

func (n *nullTest) pick(batch *vector.Batch, rows []int32, want bool) ([]int32, error) {
	v, err := n.arg.Eval(batch, rows)
	switch {
	case err != nil || len(v.Nulls) == 0 && want:
		return nil, err
	case len(v.Nulls) == 0 && rows != nil:
		return rows, nil
	case len(v.Nulls) == 0:
		return firstRows(batch.Len), nil
	}
	n.hits = lists.Sized(n.hits, len(v.Nulls))
	found := 0
	for i, null := range v.Nulls {
		n.hits[found] = int32(i)
		found += bit(null == want)
	}
	return toRows(n.hits[:found], rows), nil
}

func (n *nullTest) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	v, err := n.arg.Eval(batch, rows)
	if err != nil {
		return nil, err
	}
	setTruths(&n.out, count(batch, rows), nil)
	for i, null := range v.Nulls {
		n.out.Ints[i] = int64(bit(null))
	}
	return &n.out, nil
}

// choice is CASE. It has one more result than conditions.
type choice struct {
	conditions []picker
	results    []Node
	open       []int32
	remover
	out assembly
}

// newChoice takes each condition followed by its result, and then ELSE.
func newChoice(parts []Node, t types.Type) *choice {
	n := &choice{out: newAssembly(t)}
	for ; len(parts) > 1; parts = parts[2:] {
		n.conditions = append(n.conditions, pickerOf(parts[0]))
		n.results = append(n.results, parts[1])
	}
	n.results = append(n.results, parts[0])
	return n
}

func (n *choice) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	n.out.start(batch)
	n.open = listRows(n.open, batch, rows)
	for i, result := range n.results {
		taken := n.open
		if i < len(n.conditions) {
			var err error
			if taken, err = n.conditions[i].pick(batch, n.open, true); err != nil {
				return nil, err
			}
		}
		if len(taken) == 0 {
			continue
		}
		v, err := result.Eval(batch, taken)
		if err != nil {
			return nil, err
		}
		n.out.put(taken, v)
		if len(taken) == len(n.open) {
			break
		}
		n.open = n.without(n.open, taken)
	}
	return n.out.finish(rows), nil
}

type coalesce struct {
	args []Node
	open []int32
	out  assembly
}

func (n *coalesce) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	n.out.start(batch)
	n.open = listRows(n.open, batch, rows)
	for i, arg := range n.args {
		v, err := arg.Eval(batch, n.open)
		if err != nil || i == 0 && len(v.Nulls) == 0 {
			return v, err
		}
		n.out.put(n.open, v)
		open := n.open[:0]
		for i, null := range v.Nulls {
			if null {
				open = append(open, n.open[i])
			}
		}
		if n.open = open; len(open) == 0 {
			break
		}
	}
	return n.out.finish(rows), nil
}
