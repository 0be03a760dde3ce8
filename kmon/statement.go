package kmon

import (
	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/answer"
	"lacuna/kmon/internal/engine"
	"lacuna/kmon/internal/graph"
	"lacuna/kmon/internal/monitor"
	"lacuna/sqlplan"
)

// Handles takes CREATE CONTINUOUS QUERY and SUBSCRIBE. ALTER and DROP are those of any view.
func (m *Manager) Handles(statement ast.Statement) bool {
	switch statement.(type) {
	case *ast.CreateContinuousQuery, *ast.Subscribe:
		return true
	}
	return false
}

// Describe implements sqlplan.Extension.
func (m *Manager) Describe(call *sqlplan.Call, statement ast.Statement) ([]types.Type, []sqlplan.Column, error) {
	subscribe, ok := statement.(*ast.Subscribe)
	if !ok {
		return nil, nil, nil
	}
	bound, err := call.Bind(subscribe.Query, sqlplan.Windows{})
	if err != nil {
		return nil, nil, err
	}
	return bound.ParamTypes, subscriptionColumns(bound), nil
}

// Run implements sqlplan.Extension.
func (m *Manager) Run(call *sqlplan.Call, statement ast.Statement) (sqlplan.Result, error) {
	if subscribe, ok := statement.(*ast.Subscribe); ok {
		return m.subscribe(call, subscribe)
	}
	return sqlplan.Result{Tag: "CREATE CONTINUOUS QUERY"}, create(call, statement.(*ast.CreateContinuousQuery))
}

func zoneOf(call *sqlplan.Call) string {
	zone, _ := call.Env().Session.Setting("TimeZone")
	return zone
}

func create(call *sqlplan.Call, statement *ast.CreateContinuousQuery) error {
	declared := catalog.Continuous{Zone: zoneOf(call), Constraints: monitor.Kinds(), MemoryLimit: call.MemoryLimit(), Stateless: true}
	if statement.Rollup {
		declared.Zone = "UTC" // where TimescaleDB's days start, whoever declares them
	}
	whyNot, err := call.CreateRollup(statement, declared)
	if err != nil || whyNot == "" {
		return err
	}
	if statement.Rollup {
		return sqlerr.Unsupported("a continuous aggregate that is not a roll-up").WithDetail("%s", whyNot).At(statement.Query.Offset())
	}
	windows := sqlplan.Windows{}
	bound, err := call.Bind(statement.Query, windows)
	if err != nil {
		return err
	}
	if filtersRollup(bound.Plan) {
		return createWithout(call, statement, bound, declared, "It is read as a view is, and the roll-up that it reads has its own.")
	}
	query, err := graph.Compile(bound.Plan, windows, declared.Zone)
	if err != nil {
		refusal := sqlerr.From(err).At(statement.Query.Offset())
		if refusal.Detail == "" && len(windows) == 0 && plan.Contains(bound.Plan, plan.Is[*plan.Aggregate]) {
			refusal.Detail = "It is not a roll-up. " + whyNot
		}
		return refusal
	}
	publishes := query.Grouping == nil
	for _, in := range query.Inputs {
		if publishes = publishes && in.Rows == 0; in.IsStream() {
			declared.Sources = append(declared.Sources, catalog.Source{Stream: in.Relation.ID, Window: in.Window})
		}
	}
	if declared.Stateless = !query.Windowed() && query.Grouping == nil; publishes {
		return call.CreateContinuous(statement, bound, declared)
	}
	return createWithout(call, statement, bound, declared, "It publishes no stream, and is not a roll-up. "+whyNot)
}

// createWithout refuses a retention, which would do nothing but keep the readings of the query's streams.
func createWithout(call *sqlplan.Call, statement *ast.CreateContinuousQuery, bound *sqlplan.BoundQuery, declared catalog.Continuous, why string) error {
	for _, option := range statement.Options {
		if option.Name == "retention" {
			return sqlerr.Unsupported("a retention on this continuous query").WithDetail("%s", why).At(option.Offset())
		}
	}
	return call.CreateContinuous(statement, bound, declared)
}

// filtersRollup reports whether a plan only filters and projects a roll-up.
func filtersRollup(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Scan:
		return n.Rollup != nil
	case *plan.Filter:
		return filtersRollup(n.Input)
	case *plan.Project:
		return filtersRollup(n.Input)
	}
	return false
}

// Relation returns the named continuous query, with its current answer as its rows.
func (m *Manager) Relation(snapshot archive.Snapshot, schema, name string) (*catalog.Relation, plan.Virtual) {
	if relation := snapshot.Relation(schema, name); relation != nil && relation.Continuous != nil {
		return relation, current{m, relation}
	}
	return nil, nil
}

// current is a continuous query's current answer.
type current struct {
	manager  *Manager
	relation *catalog.Relation
}

func (c current) Rows(env *builtin.Env, emit func([]types.Value) error) error {
	var rows answer.Rows
	if err := c.manager.inspect(sqlplan.CallOf(env), c.relation, func(e *engine.Engine) { rows = e.Answer() }); err != nil {
		return err
	}
	var row []types.Value
	return rows(func(batch *vector.Batch) (err error) {
		for i := 0; i < batch.Len && err == nil; i++ {
			row = batch.Row(i, row)
			err = emit(row)
		}
		return err
	})
}

// Explain makes it a sqlplan.Explainer.
func (c current) Explain(call *sqlplan.Call) ([]string, error) {
	if c.relation.Continuous.Stateless {
		return nil, nil
	}
	lines := []string{"Continuous Query " + ast.QuoteIdent(c.relation.Name)}
	err := c.manager.inspect(call, c.relation, func(e *engine.Engine) {
		for _, line := range e.Explain() {
			lines = append(lines, "  "+line)
		}
	})
	if err != nil {
		return nil, err
	}
	return lines, nil
}
