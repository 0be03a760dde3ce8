package threeval

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/streamview"
)

// DISTINCT ON and window functions refuse rows whose keys are unknown, and would let a phantom
// change what they print. So the rows of unwatched time go around them.

// witnessedDistinctOn sets aside the rows of unwatched time that have no exact key. Any of them may come first.
// A lost reading that straddles the edge of a bucket competes in both.
func (b *builder) witnessedDistinctOn(n *plan.DistinctOn) (relation, error) {
	below, order := n.Input, plan.OrderOf(n.Input)
	if sort, ok := below.(*plan.Sort); ok {
		below = sort.Input
	}
	keys, memory := placesOf(n.Keys, n.Columns()), b.NewMemory()
	ranks := slices.DeleteFunc(rankKeys(order, n.Columns()), func(key nullsem.SortKey) bool { return slices.Contains(keys, key.Column) })
	input, err := b.buildWanting(b.wants.below(below, len(ranks) > 0), below)
	if err != nil {
		return relation{}, err
	}
	var aside nullsem.RowIndex
	kept := input.then(input.sure, func(row nullsem.Row, emit rowSink) error {
		switch key := lists.Pick(nil, row.Values, keys); {
		case row.IsWiderAt(keys...) && !row.IsPhantom():
			aside.Add(lists.Pick(nil, row.Widened().Values, keys), row.AsPhantom(nil))
			return emit(row.AsFrail(nil))
		case nullsem.AllExact(key) || !row.IsPhantom() && !streamview.BlamesAbsent(row):
			return nullsem.SplitByTime(row, keys, emit)
		default:
			aside.Add(key, row)
			return memory.Grow(rowBytes(len(row.Values)))
		}
	})
	firsts, err := b.distinctOn(&plan.DistinctOn{Input: &plan.Sort{Input: &built{kept}, Keys: order}, Keys: n.Keys})
	if err != nil {
		return relation{}, err
	}
	rows, err := b.source(firsts)
	return b.serial(n.Columns(), func(out *writer) error {
		defer memory.Release()
		aside = nullsem.RowIndex{}
		// All input is read before the first row comes.
		amend := func(row nullsem.Row) error {
			for _, rival := range aside.WithKey(lists.Pick(nil, row.Values, keys)) {
				if len(ranks) > 0 && !nullsem.MustPrecede(row.Values, rival.Values, ranks) {
					row = row.AsFrail(rival.UnwatchedBlame())
				}
			}
			return out.row(row)
		}
		err := rows.run(amend, func(batch *vector.Batch) (err error) {
			if len(aside.Rows) == 0 {
				return out.rows(batch)
			}
			for i := 0; err == nil && i < batch.Len; i++ {
				err = amend(rowAt(batch, i))
			}
			return err
		})
		if err != nil {
			return err
		}
		return emitAll(aside.Rows, out.row)
	}).sortedBy(order), err
}

func placesOf(columns, among []plan.Column) []int {
	return lists.Map(columns, func(c plan.Column) int { return plan.Position(among, c.ID) })
}
