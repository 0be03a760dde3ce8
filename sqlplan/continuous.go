package sqlplan

// What the extension for continuous queries and subscriptions needs of the engine.

import (
	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/ddl"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/pgcatalog"
)

// Flusher is a Client that gathers output. It is flushed after each batch of an Endless result.
type Flusher interface{ Flush() error }

func flush(client Client) error {
	if flusher, ok := client.(Flusher); ok {
		return flusher.Flush()
	}
	return nil
}

// Explainer is a computed relation that adds to EXPLAIN how it is computed.
type Explainer interface {
	Explain(call *Call) ([]string, error)
}

func (x *execution) explainComputed(p *cachedPlan) (lines []string, _ error) {
	for _, relation := range p.Named {
		_, rows := x.Names().Relation(relation.Schema, relation.Name)
		if explainer, ok := rows.(Explainer); ok {
			more, err := explainer.Explain(&Call{x})
			if err != nil {
				return nil, err
			}
			lines = append(lines, more...)
		}
	}
	return lines, nil
}

// DefineView adds a view to the schema lacuna, whose rows come from the extension of type E. Columns is a list such as
// "name text, statement text". Readable lists only the relations that the view's reader may read. Call it only from an init function.
func DefineView[E Extension](name, columns string, rows func(extension E, call *Call, readable archive.Snapshot, emit func([]types.Value) error) error) {
	pgcatalog.DefineOver("lacuna", name, columns, func(env *builtin.Env, readable archive.Snapshot, emit func([]types.Value) error) error {
		call := CallOf(env)
		for _, extension := range call.x.session.engine.extensions {
			if mine, ok := extension.(E); ok {
				return rows(mine, call, readable, emit)
			}
		}
		return nil
	})
}

// CallOf returns the statement that is reading a computed relation.
func CallOf(env *builtin.Env) *Call { return &Call{env.Session.(*execution)} }

// BindContinuous binds a stored continuous query, outside any session.
func (e *Engine) BindContinuous(snapshot archive.Snapshot, query *catalog.Relation, style *types.Style, windows Windows) (*BoundQuery, error) {
	resolver := &names.Resolver{Snapshot: snapshot, Computed: e.computedRelation}
	return bind.Stored(query, bind.Options{Catalog: resolver, Style: style, NoParams: true, Nested: true, Windows: windows})
}

// CreateContinuous stores a continuous query.
func (c *Call) CreateContinuous(statement *ast.CreateContinuousQuery, query *BoundQuery, declared catalog.Continuous) error {
	if _, err := c.Write(RoleAdmin, "CREATE CONTINUOUS QUERY"); err != nil {
		return err
	}
	return ddl.CreateContinuous(c.x, statement, query, declared)
}

// Params returns the values of the statement's parameters.
func (c *Call) Params() []types.Value { return c.x.params }

// MemoryLimit is lacuna.query_memory, in bytes.
func (c *Call) MemoryLimit() int64 { return c.x.values.QueryMemory }

// Notice sends a NOTICE, with the next rows.
func (c *Call) Notice(notice *sqlerr.Error) { c.x.session.notify("NOTICE", notice) }

// Release lets go of the data in the statement's snapshot, which an Endless result must not hold.
func (c *Call) Release() { c.x.release() }

// Interrupted returns why the statement must end: it was cancelled, its client has gone,
// or its user may read no more.
func (c *Call) Interrupted() error {
	if err := c.x.interrupted(); err != nil {
		return err
	}
	return c.x.reauthorize()
}
