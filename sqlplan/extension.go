package sqlplan

import (
	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/optimize"
)

// Extension supplies the statements that the parser knows and this package leaves
// to those above it, such as continuous queries and roles, with their relations.
type Extension interface {
	// Handles reports whether Describe and Run take a statement.
	Handles(statement ast.Statement) bool
	// Describe returns the types of a statement's parameters and its result's columns.
	Describe(call *Call, statement ast.Statement) ([]types.Type, []Column, error)
	// Run runs a statement, which may be inside COPY or a cursor.
	Run(call *Call, statement ast.Statement) (Result, error)
	// Relation returns a relation whose rows it computes, or nil. Plans are
	// cached, so the answer may change only with the snapshot's catalog.
	Relation(snapshot archive.Snapshot, schema, name string) (*catalog.Relation, plan.Virtual)
}

// Extend adds an extension. Call it before starting any session.
func (e *Engine) Extend(extension Extension) { e.extensions = append(e.extensions, extension) }

func (e *Engine) extensionFor(statement ast.Statement) Extension {
	extension, _ := lists.Find(e.extensions, func(extension Extension) bool { return extension.Handles(statement) })
	return extension
}

func (e *Engine) computedRelation(snapshot archive.Snapshot, schema, name string) (*catalog.Relation, plan.Virtual) {
	for _, extension := range e.extensions {
		if relation, rows := extension.Relation(snapshot, schema, name); relation != nil {
			return relation, rows
		}
	}
	return nil, nil
}

// Call is the statement that an Extension is describing or running. It lasts until its rows end.
type Call struct{ x *execution }

type (
	// BoundQuery is a query's plan, with what binding learned of it.
	BoundQuery = bind.Statement
	// Windows holds the [RANGE] and [ROWS] windows of a plan's scans.
	Windows = bind.Windows
	// Continuous is the Rows of a scan of a continuous query.
	Continuous = bind.Continuous
)

// ColumnsOf returns the names and types of a query's columns.
func ColumnsOf(query *BoundQuery) []Column {
	return lists.Map(query.Fields, func(field bind.Field) Column { return Column{Name: field.Name, Type: field.Type} })
}

// Env has the statement's context, settings and session.
func (c *Call) Env() *builtin.Env { return &c.x.env }

// Snapshot returns what the statement reads.
func (c *Call) Snapshot() archive.Snapshot { return c.x.Snapshot() }

// Write returns the transaction, if it may write and the user has the role. Command names the statement in a refusal.
func (c *Call) Write(role, command string) (archive.Txn, error) {
	return c.x.txn.store, c.x.startWriting(role, command, false)
}

// Bind binds a query that is part of the statement. Windows receives its streams' windows; if nil, they are refused.
func (c *Call) Bind(query *ast.Query, windows Windows) (*BoundQuery, error) {
	options := c.x.BindOptions()
	options.Nested, options.Windows = true, windows
	bound, err := bind.Query(query, options)
	if err == nil {
		c.x.needs = bound.Needs
	}
	return bound, err
}

// MustBePlanned reports whether only the planner may choose the order of a query's conditions,
// since one could fail on a row that a view hides.
func MustBePlanned(query *BoundQuery) bool {
	return query.Guarded && optimize.HasFallibleCondition(query.Plan)
}

// Run gives the rows of a bound query to sink.
func (c *Call) Run(query *BoundQuery, sink func(*vector.Batch) error) error {
	return c.x.RunPlan(query.Plan, query.Facts, sink)
}
