package eval

import (
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// shortList is the longest IN list that is faster to compare with than to hash.
const shortList = 4

func (c *compiler) in(arg Node, list []Node) Node {
	out := vector.Vector{Type: types.Bool}
	if len(list) <= shortList || !allUniform(list) {
		return &inList{arg: arg, list: list, out: out}
	}
	return &inSet{arg: arg, scope: c.scope, out: out, load: func(set *valueSet) error {
		for _, item := range list {
			value, err := scalar(item)
			if err != nil {
				return err
			}
			set.add(value)
		}
		return nil
	}}
}

type inList struct {
	arg  Node
	list []Node
	hits []int32
	out  vector.Vector
}

func (n *inList) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	arg, err := n.arg.Eval(batch, rows)
	if err != nil {
		return nil, err
	}
	setTruths(&n.out, count(batch, rows), nil)
	for _, item := range n.list {
		var v *vector.Vector
		if n.hits, v, err = matchNode(n.hits, arg, item, batch, rows, equal); err != nil {
			return nil, err
		}
		for _, hit := range n.hits {
			n.out.Ints[hit] = 1
		}
		addNulls(&n.out, arg)
		addNulls(&n.out, v)
	}
	for i, null := range n.out.Nulls {
		n.out.Nulls[i] = null && n.out.Ints[i] == 0
	}
	return &n.out, nil
}

type valueSet struct {
	ints    map[int64]struct{}
	others  map[string]struct{}
	hasNull bool
	key     []byte
}

func (s *valueSet) add(value types.Value) {
	switch value.Rep() {
	case types.RepNull:
		s.hasNull = true
	case types.RepInt:
		s.ints[value.Int()] = struct{}{}
	default:
		s.key = value.AppendKey(s.key[:0])
		s.others[string(s.key)] = struct{}{}
	}
}

func (s *valueSet) has(value types.Value) (found bool) {
	if value.Rep() == types.RepInt {
		_, found = s.ints[value.Int()]
		return found
	}
	s.key = value.AppendKey(s.key[:0])
	_, found = s.others[string(s.key)]
	return found
}

// inSet tests against values that are the same for all rows.
type inSet struct {
	arg     Node
	load    func(*valueSet) error
	scope   *Scope
	set     *valueSet
	version uint64
	out     vector.Vector
}

func (n *inSet) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	arg, err := n.arg.Eval(batch, rows)
	if err != nil {
		return nil, err
	}
	if version := n.scope.Version(); n.set == nil || version != n.version {
		set := &valueSet{ints: map[int64]struct{}{}, others: map[string]struct{}{}}
		if err := n.load(set); err != nil {
			return nil, err
		}
		n.set, n.version = set, version
	}
	size, empty := count(batch, rows), len(n.set.ints)+len(n.set.others) == 0
	setTruths(&n.out, size, nil)
	for i := range size {
		switch {
		case !arg.IsNull(i) && n.set.has(arg.Value(i)):
			n.out.Ints[i] = 1
		case n.set.hasNull || arg.IsNull(i) && !empty:
			n.out.Set(i, types.Null)
		}
	}
	return &n.out, nil
}

// EqualsElement returns x if e is x = ANY (array).
func EqualsElement(e *plan.AnyElement) (x plan.Expr, ok bool) {
	test, ok := e.Test.(*plan.Compare)
	if !ok || test.Op != plan.Eq || plan.FreeColumns(test.Left).Has(e.Element.ID) {
		return nil, false
	}
	ref, ok := test.Right.(*plan.Ref)
	return test.Left, ok && ref.Column.ID == e.Element.ID
}

func (c *compiler) anyElement(e *plan.AnyElement) (Node, error) {
	array, err := c.compile(e.Array)
	if err != nil {
		return nil, err
	}
	out := vector.Vector{Type: types.Bool}
	if x, ok := EqualsElement(e); ok && allUniform([]Node{array}) && !c.isUniform(x) {
		arg, err := c.compile(x)
		return &inSet{arg: arg, scope: c.scope, out: out, load: func(set *valueSet) error {
			value, err := scalar(array)
			set.hasNull = value.IsNull()
			for _, element := range Elements(value) {
				set.add(element)
			}
			return err
		}}, err
	}
	n := &anyElement{env: c.scope.Env, array: array, used: Among(plan.FreeColumns(e.Test), c.input), out: out}
	inner := compiler{scope: c.scope, space: c.space, input: append(lists.Pick(nil, c.input, n.used), e.Element)}
	for _, col := range inner.input {
		n.pairs.Cols = append(n.pairs.Cols, vector.New(col.Type))
	}
	if n.test, err = inner.compile(e.Test); err != nil {
		return nil, err
	}
	if c.isUniform(e) {
		return c.once(n, types.Bool), nil
	}
	return n, nil
}

// Elements returns the elements of an array, and none for NULL.
func Elements(array types.Value) []types.Value {
	if array.IsNull() {
		return nil
	}
	return array.Array().Values
}

// anyElement evaluates its test on a batch with a row for each element.
type anyElement struct {
	env         *builtin.Env
	array, test Node
	// pairs holds the used columns of the input, and then the element.
	used  []int
	pairs vector.Batch
	// owners gives each pair's position among the rows asked for.
	owners, sources []int32
	out             vector.Vector
}

func (n *anyElement) Eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	arrays, err := n.array.Eval(batch, rows)
	if err != nil {
		return nil, err
	}
	size := count(batch, rows)
	setTruths(&n.out, size, nil)
	addNulls(&n.out, arrays)
	n.pairs.Reset()
	n.owners = n.owners[:0]
	for i := range size {
		for _, element := range Elements(arrays.Value(i)) {
			n.pairs.Cols[len(n.used)].Append(element)
			if n.owners = append(n.owners, int32(i)); len(n.owners) < vector.BatchRows {
				continue
			}
			if err := n.testPairs(batch, rows); err != nil {
				return nil, err
			}
		}
	}
	return &n.out, n.testPairs(batch, rows)
}

func (n *anyElement) testPairs(batch *vector.Batch, rows []int32) error {
	if err := n.env.Err(); err != nil || len(n.owners) == 0 {
		return err
	}
	n.sources = toRows(append(n.sources[:0], n.owners...), rows)
	for i, source := range n.used {
		n.pairs.Cols[i].AppendRows(batch.Cols[source], n.sources)
	}
	n.pairs.Len = len(n.owners)
	truths, err := n.test.Eval(&n.pairs, nil)
	if err != nil {
		return err
	}
	for i, owner := range n.owners {
		if n.out.Ints[owner] == 0 && (truths.IsNull(i) || truths.Ints[i] != 0) {
			n.out.Set(int(owner), truths.Value(i))
		}
	}
	n.pairs.Reset()
	n.owners = n.owners[:0]
	return nil
}
