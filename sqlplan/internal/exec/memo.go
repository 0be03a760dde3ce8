package exec

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// memoRows is how many results a memo keeps before it starts again.
const memoRows = 1 << 12

// memo remembers a correlated subquery's results by the outer values that it uses,
// so that one tied to a channel's key runs once a channel and not once a reading.
type memo struct {
	scope   *eval.Scope
	version uint64
	groups  *GroupTable
	// values has an entry for each group; the subquery appends those that it computes.
	values   []types.Value
	keys     vector.Batch
	gatherer Gatherer
}

// newMemo returns nil if equal outer values might give different results, or if results may be large.
func (b *Builder) newMemo(e *plan.Subquery, outer []plan.Column) *memo {
	// Floats and objects can be equal and yet differ, as 0 and -0, or 1.0 and 1.00.
	loose := func(c plan.Column) bool { return c.Type.Rep() == types.RepFloat || c.Type.Rep() == types.RepObject }
	hidesExprs := func(n plan.Node) bool {
		_, isLabel := n.(*physical.Label)
		return isLabel
	}
	use := &plan.Filter{Input: &plan.Values{}, Cond: e}
	if e.Kind == plan.Array || slices.ContainsFunc(outer, loose) || eval.HasVolatile(use) || plan.Contains(use, hidesExprs) {
		return nil
	}
	return &memo{scope: b.Scope, groups: NewGroupTable(plan.TypesOf(outer))}
}

// start returns a function that gives the result for each of rows, if it is known.
// The caller must ask in order, and append to values each result that is not.
func (m *memo) start(batch *vector.Batch, rows []int32, used []int) func(int) (types.Value, bool) {
	if version := m.scope.Version(); version != m.version || m.groups.Len() > memoRows || m.groups.Len() != len(m.values) {
		m.groups.Reset()
		m.values, m.version = m.values[:0], version
	}
	m.keys.Cols, m.keys.Len = lists.Pick(m.keys.Cols, batch.Cols, used), batch.Len
	keys := &m.keys
	if rows != nil {
		keys = m.gatherer.Rows(keys, rows)
	}
	groups := m.groups.Insert(keys)
	return func(i int) (types.Value, bool) {
		if int(groups[i]) < len(m.values) {
			return m.values[groups[i]], true
		}
		return types.Null, false
	}
}
