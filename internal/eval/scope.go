package eval

import (
	"lacuna/internal/builtin"
	"lacuna/internal/memory"
	"lacuna/internal/plan"
	"lacuna/internal/types"
)

// Scope is everything that an expression sees beyond its own row. Scopes nest:
// each Nest adds the current row of an enclosing subquery or lateral join.
type Scope struct {
	Env    *builtin.Env
	Params []types.Value
	// Subquery compiles a subquery. It is nil where none can run.
	Subquery func(e *plan.Subquery, input []plan.Column, scope *Scope) (Node, error)

	parent  *Scope
	columns []plan.Column
	values  []types.Value
	changes uint64
}

// Nest returns a scope inside s in which columns are outer columns, at first NULL.
func (s *Scope) Nest(columns []plan.Column) *Scope {
	return &Scope{
		Env: s.Env, Params: s.Params, Subquery: s.Subquery,
		parent: s, columns: columns, values: make([]types.Value, len(columns)),
	}
}

// Set gives a value to column i of those passed to Nest. Nothing compiled in s
// may be running.
func (s *Scope) Set(i int, value types.Value) {
	s.values[i] = value
	s.changes++
}

// Version changes whenever an outer column visible in s does.
func (s *Scope) Version() uint64 {
	var version uint64
	for ; s != nil; s = s.parent {
		version += s.changes
	}
	return version
}

// Owner returns the outermost scope, from s up, in which all of columns are
// visible. What needs only those columns stays valid while its Version holds.
func (s *Scope) Owner(columns plan.ColumnSet) *Scope {
	for ; s.parent != nil; s = s.parent {
		for _, c := range s.columns {
			if columns.Has(c.ID) {
				return s
			}
		}
	}
	return s
}

func (s *Scope) memory() *memory.Account {
	if s.Env == nil {
		return nil
	}
	return s.Env.Memory
}

func (s *Scope) outerValue(id plan.ColumnID) *types.Value {
	for ; s != nil; s = s.parent {
		if i := plan.Position(s.columns, id); i >= 0 {
			return &s.values[i]
		}
	}
	return nil
}
