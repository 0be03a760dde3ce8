// Package pgcatalog describes the archive as relations, in the schemas pg_catalog,
// information_schema and lacuna, and defines the functions that clients use to read them.
// Rows are computed from the statement's snapshot each time that they are read.
package pgcatalog

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/access"
)

// Connection is what the catalog asks of the connection that reads it. A statement's
// builtin.Env.Session must be one.
type Connection interface {
	builtin.Session
	// Snapshot is that of the running statement.
	Snapshot() archive.Snapshot
	// Portable returns the catalog as PostgreSQL could hold it, if the connection is to see that, and otherwise nil.
	Portable() archive.Snapshot
	// TempSchema names the schema of the connection's temporary relations, or is empty.
	TempSchema() string
	// HistoryEnd is lacuna.history_end, if it is set.
	HistoryEnd() (int64, bool)
	// Users is empty on a server that has none set up.
	Users() []access.User
	// Rights are the user's, and RightsUnder those of a view's owner.
	Rights() access.Rights
	RightsUnder(view *catalog.Relation) access.Rights
}

// Lookup returns a relation of a system schema, or nil.
func Lookup(schema, name string) (*catalog.Relation, plan.Virtual) {
	if found := systemByName[qualified{schema, name}]; found != nil {
		return found.relation, found
	}
	return nil, nil
}

// IsSchema reports whether name is that of a system schema.
func IsSchema(name string) bool {
	return name == timescaleSchema || slices.ContainsFunc(systemSchemas, func(schema archive.Schema) bool { return schema.Name == name })
}

// Names resolves regclass and its kin for a connection.
func Names(conn Connection) types.ObjectNames { return objectNames{conn} }

// Define adds a view to a system schema, for state that another package holds. Columns is
// a list such as "name text, statement text". Call it only from an init function.
func Define(schema, name, columns string, rows func(env *builtin.Env, emit func([]types.Value) error) error) {
	DefineOver(schema, name, columns, func(env *builtin.Env, _ archive.Snapshot, emit func([]types.Value) error) error {
		return rows(env, emit)
	})
}

// DefineOver is Define for rows that come from the relations that the reader may see, which its snapshot lists.
func DefineOver(schema, name, columns string, rows func(*builtin.Env, archive.Snapshot, func([]types.Value) error) error) {
	defineView(schema, name, columns, func(s *scope, out *output) {
		out.fail(rows(s.env, s.snapshot, func(row []types.Value) error {
			out.add(row...)
			return out.err
		}))
	})
}
