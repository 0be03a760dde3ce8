package answer

import (
	"cmp"
	"maps"
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/graph"
)

// groups keeps aggregates by key. Between settlements a count may be negative, since a
// row and its deletion expire in either order.
type groups struct {
	*graph.Grouping
	output  *Projection
	changes Changes
	byKey   map[string]*group
	created int64
	// touched lists the groups that changed since the last settlement. If changes are
	// wanted, before has their rows as they were then.
	touched       []*group
	before, after *vector.Batch
	key           []byte
}

type group struct {
	key          string
	values       []types.Value
	accumulators []builtin.Retractor
	rows, order  int64
	touched      bool
}

func newGroups(grouping *graph.Grouping, scope *eval.Scope, changes Changes) (*groups, error) {
	output, err := NewProjection(grouping.Having, grouping.Output, grouping.Columns, scope)
	g := &groups{Grouping: grouping, output: output, changes: changes, byKey: map[string]*group{}}
	g.before, g.after = vector.NewBatch(plan.TypesOf(g.Columns)), vector.NewBatch(plan.TypesOf(g.Columns))
	if g.Keys == 0 {
		g.create(nil, 0)
	}
	return g, err
}

func (g *groups) create(batch *vector.Batch, row int) *group {
	g.created++
	created := &group{key: string(g.key), order: g.created, touched: true}
	for c := range g.Keys {
		created.values = append(created.values, batch.Cols[c].Value(row).Owned())
	}
	created.accumulators = lists.Map(g.Calls, newRetractor)
	g.byKey[created.key], g.touched = created, append(g.touched, created)
	return created
}

func (g *groups) add(batch *vector.Batch, sign int64) error {
	var current *group
	for row := range batch.Len {
		g.key = g.key[:0]
		for _, column := range batch.Cols[:g.Keys] {
			g.key = column.Value(row).AppendKey(g.key)
		}
		if current == nil || current.key != string(g.key) {
			if current = g.byKey[string(g.key)]; current == nil {
				current = g.create(batch, row)
			} else if err := g.touch(current); err != nil {
				return err
			}
		}
		current.rows += sign
		for i, call := range g.Calls {
			if call.Arg < 0 {
				current.accumulators[i].Add(types.Null, sign)
			} else if column := batch.Cols[call.Arg]; !column.IsNull(row) {
				current.accumulators[i].Add(column.Value(row), sign)
			}
		}
	}
	return nil
}

func (g *groups) touch(changed *group) error {
	if changed.touched {
		return nil
	}
	changed.touched, g.touched = true, append(g.touched, changed)
	if g.changes == nil {
		return nil
	}
	return changed.appendTo(g.before)
}

func (g *group) appendTo(batch *vector.Batch) error {
	row := slices.Clone(g.values)
	for _, a := range g.accumulators {
		value, err := a.Result()
		if err != nil {
			return err
		}
		row = append(row, value)
	}
	batch.AppendRow(row)
	return nil
}

func (g *groups) settle() error {
	for _, changed := range g.touched {
		if changed.touched = false; changed.rows == 0 && g.Keys > 0 {
			delete(g.byKey, changed.key)
		} else if g.changes != nil {
			if err := changed.appendTo(g.after); err != nil {
				return err
			}
		}
	}
	g.touched = nil
	return cmp.Or(g.report(g.before, -1), g.report(g.after, 1))
}

func (g *groups) report(batch *vector.Batch, sign int64) error {
	return flushAt(1, batch, func(batch *vector.Batch) error {
		rows, _, err := g.output.Apply(batch)
		if err != nil || rows.Len == 0 {
			return err
		}
		return g.changes(rows, sign)
	})
}

func (g *groups) freeze() Rows {
	rows, err := g.rows()
	return func(emit func(*vector.Batch) error) error {
		if err != nil || rows.Len == 0 {
			return err
		}
		return emit(rows)
	}
}

func (g *groups) rows() (*vector.Batch, error) {
	all := vector.NewBatch(plan.TypesOf(g.Columns))
	for _, each := range slices.SortedFunc(maps.Values(g.byKey), func(a, b *group) int { return cmp.Compare(a.order, b.order) }) {
		if err := each.appendTo(all); err != nil {
			return nil, err
		}
	}
	output, _, err := g.output.Apply(all)
	if err != nil {
		return nil, err
	}
	rows := vector.NewBatch(graph.TypesOf(g.Output))
	rows.AppendRange(output, 0, output.Len)
	return rows, nil
}

func (g *groups) bytes() (total int64) {
	const groupBytes, valueBytes = 128, 48
	for _, each := range g.byKey {
		total += groupBytes + int64(2*len(each.key)+valueBytes*len(each.values))
		for _, a := range each.accumulators {
			total += a.Bytes()
		}
	}
	return total
}
