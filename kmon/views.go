package kmon

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/kmon/internal/alert"
	"lacuna/kmon/internal/engine"
	"lacuna/sqlplan"
)

func init() {
	sqlplan.DefineView("continuous_queries", `query text, definition text, state text, error text, newest timestamptz,
		tuples int8, yes int8, unknown int8, no int8, evictions int8, recovered int8, reread int8, rebuilds int8, memory int8`,
		(*Manager).queryRows)
	sqlplan.DefineView("k_constraints", `query text, kind text, stream text, columns _text, evicts text, k int8, holds bool,
		evictions int8, violations int8, memory int8`, (*Manager).constraintRows)
	for _, view := range alert.Views {
		sqlplan.DefineView(view.Name, view.Columns, func(m *Manager, _ *sqlplan.Call, readable archive.Snapshot, emit func([]types.Value) error) error {
			return view.Rows(m.alerts, readable, emit)
		})
	}
}

// counts is how many columns of lacuna.continuous_queries come from an engine's status.
const counts = 10

// eachStatus visits the continuous queries. Status is nil for one that is stateless or has a failure.
func (m *Manager) eachStatus(call *sqlplan.Call, readable archive.Snapshot, visit func(query *catalog.Relation, status *engine.Status, failure error) error) error {
	for _, query := range readable.Tagged(catalog.Standing) {
		if query.Continuous == nil || !readsSources(readable, query) {
			continue
		}
		var status *engine.Status
		var failure error
		if !query.Continuous.Stateless {
			failure = m.inspect(call, query, func(e *engine.Engine) { status = new(e.Status()) })
		}
		if call.Env().Context.Err() != nil {
			return call.Interrupted()
		}
		if err := visit(query, status, failure); err != nil {
			return err
		}
	}
	return nil
}

// readsSources reports whether the reader may read all that is under a query, of which its counts tell.
func readsSources(readable archive.Snapshot, query *catalog.Relation) bool {
	return !slices.ContainsFunc(query.DependsOn, func(id catalog.ID) bool {
		source := readable.RelationByID(id)
		return source == nil || source.Query != "" && !readsSources(readable, source)
	})
}

func (m *Manager) queryRows(call *sqlplan.Call, readable archive.Snapshot, emit func([]types.Value) error) error {
	return m.eachStatus(call, readable, func(query *catalog.Relation, s *engine.Status, failure error) error {
		state, message := "running", types.Null
		switch {
		case failure != nil:
			state, message = "failed", types.NewString(failure.Error())
		case query.Rollup() != nil:
			state = "roll-up"
		case s == nil:
			state = "stateless"
		case s.Suspended:
			state = "not evicting"
		}
		row := []types.Value{nameOf(query), types.NewString(query.Query), types.NewString(state), message}
		if s == nil {
			return emit(append(row, make([]types.Value, counts)...))
		}
		newest := types.Null
		if s.Newest != catalog.Always {
			newest = types.NewInt(s.Newest)
		}
		row = append(row, newest)
		for _, n := range []int64{s.Tuples, s.Yes, s.Unknown, s.No, s.Evicted, s.Recovered, s.Reread, s.Rebuilds, s.Bytes} {
			row = append(row, types.NewInt(n))
		}
		return emit(row)
	})
}

func (m *Manager) constraintRows(call *sqlplan.Call, readable archive.Snapshot, emit func([]types.Value) error) error {
	return m.eachStatus(call, readable, func(query *catalog.Relation, s *engine.Status, _ error) (err error) {
		for i := 0; s != nil && i < len(s.Constraints) && err == nil; i++ {
			c := s.Constraints[i]
			columns := lists.Map(c.Columns, types.NewString)
			err = emit([]types.Value{
				nameOf(query), types.NewString(string(c.Kind)), types.NewString(c.Stream), types.NewObject(types.NewArray(types.Text, columns)),
				types.NewString(c.Evicts), types.NewInt(c.K), types.NewBool(c.Holds), types.NewInt(c.Evictions), types.NewInt(c.Violations), types.NewInt(c.Bytes),
			})
		}
		return err
	})
}

func nameOf(query *catalog.Relation) types.Value { return types.NewString(alert.DisplayName(query)) }
