package threeval

import (
	"slices"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// ranksByUnknowns reports whether a window only numbers its rows, and some row's place turns on
// more than its time. Such rows have no one order for the plain executor to work in.
func ranksByUnknowns(n *plan.Window, doubtful ...nullsem.Row) bool {
	if slices.ContainsFunc(n.Calls, func(c plan.WindowCall) bool { return c.Func.Reach != builtin.ReachPrefix }) {
		return false
	}
	order := rankKeys(n.Order, n.Input.Columns())
	return slices.ContainsFunc(doubtful, func(row nullsem.Row) bool {
		return slices.ContainsFunc(order, func(key nullsem.SortKey) bool {
			v := row.Values[key.Column]
			return !v.IsExact() && !v.IsSeries() && !v.FollowsFromTime()
		})
	})
}

// rank bounds the number of each row of the batch by the rows that must, and that may, sort before it.
func (w *windowing) rank(out *writer) (err error) {
	memory, keys := w.NewMemory(), w.ranks()
	defer memory.Release()
	partition, order := keys[:len(w.node.Partition)], keys[len(w.node.Partition):]
	var rows []nullsem.Row
	for place := 0; err == nil && place < w.sorted.Len; place++ {
		err = keepIn(&rows, memory)(w.rowAt(place))
		if err == nil && (place+1 == w.sorted.Len || !sameKeys(w.sorted, place, place+1, partition)) {
			err, rows = w.rankPartition(rows, order, out), nil
			memory.Release()
		}
	}
	return err
}

func (w *windowing) rankPartition(rows []nullsem.Row, order []nullsem.SortKey, out *writer) error {
	// The estimate is a row's place among the rows as they print, leaving out those that may be absent.
	var blame nullsem.Blame
	shown := make([]nullsem.Row, len(rows))
	for i, row := range rows {
		blame, shown[i] = blame.Union(row.Blame), nullsem.SureRow(nullsem.ExactValues(nullsem.ShownValues(row.Values, nil)))
		if shown[i].Copies = nullsem.Exactly(row.Count().Min); !printsPlace(row, order) {
			shown[i].Copies = nullsem.Exactly(0)
		}
	}
	places, estimates := nullsem.Places(rows, order), nullsem.Places(shown, order)
	var dense, denseEstimates []nullsem.Place
	if slices.ContainsFunc(w.calls, func(call windowCall) bool { return call.Func.Numbering == builtin.FromOne }) {
		dense, denseEstimates = nullsem.Places(oneOfEach(rows, order), order), nullsem.Places(oneOfEach(shown, order), order)
	}
	for i, row := range rows {
		values := slices.Clone(row.Values[:w.width])
		for _, call := range w.calls {
			place, estimate := places[i].Rank, types.NewInt(estimates[i].Rank.Min)
			switch call.Func.Numbering {
			case builtin.EachRow:
				place, estimate = places[i].Number, types.NewInt(estimates[i].Number.Min)
			case builtin.FromOne:
				place, estimate = nullsem.Count{Min: max(min(place.Min, 2), dense[i].Rank.Min), Max: dense[i].Rank.Max}, types.NewInt(denseEstimates[i].Rank.Min)
			}
			if !printsPlace(row, order) {
				estimate = types.Null
			}
			if values = append(values, nullsem.Unknown(place.Bounds()).WithEstimate(estimate)); !place.IsExact() {
				row.Blame, row.Generic = row.Blame.Union(blame), row.Members() != nullsem.Exactly(1)
			}
		}
		row.Values = values
		if err := out.row(row); err != nil {
			return err
		}
	}
	return w.Err()
}

// oneOfEach returns the rows with the counts that they have among the distinct values of the order's keys.
func oneOfEach(rows []nullsem.Row, order []nullsem.SortKey) []nullsem.Row {
	rows, seen := slices.Clone(rows), map[string]bool{}
	for i := range rows {
		row := &rows[i]
		key := lists.Map(order, func(key nullsem.SortKey) nullsem.Value { return row.Values[key.Column] })
		switch hash := string(nullsem.AppendKey(nil, key)); {
		case !nullsem.AllExact(key) || row.Count().Min == 0: // it may tie with another
			row.Copies.Min = 0
		case seen[hash]:
			row.Copies = nullsem.Exactly(0)
		default:
			row.Copies, seen[hash] = nullsem.Exactly(1), true
		}
	}
	return rows
}

func printsPlace(row nullsem.Row, order []nullsem.SortKey) bool {
	return !slices.ContainsFunc(order, func(key nullsem.SortKey) bool {
		return !row.Values[key.Column].IsExact() && row.Values[key.Column].Shown().IsNull()
	})
}
