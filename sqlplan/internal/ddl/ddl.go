// Package ddl runs the statements that change the catalog. It checks each
// declaration whole before storing it, and keeps the SQL text in the catalog
// meaning what it meant when it was declared.
package ddl

import (
	"context"
	"maps"
	"slices"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/intern"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/access"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/write"
)

// Host is the running statement.
type Host interface {
	Context() context.Context
	Txn() archive.Txn
	NewID() catalog.ID
	// Known lasts as long as the transaction.
	Known() Known
	// Refresh makes the methods below see what the statement has done so far.
	Refresh()
	Names() *names.Resolver
	BindOptions() bind.Options
	// Rights are the user's, and Users lists the roles that the statement sees.
	Rights() access.Rights
	Users() []access.User
	Writes() *write.Runner
	// RunPlan optimises and runs a bound plan.
	RunPlan(node plan.Node, facts bind.Facts, sink func(*vector.Batch) error) error
	Notice(notice *sqlerr.Error)
	// OnRollback has undo called just before the statement is rolled back.
	OnRollback(undo func() error)
	// Now is the start of the transaction.
	Now() int64
}

// definer runs one statement.
type definer struct{ Host }

// Handles reports whether Run takes a statement.
func Handles(statement ast.Statement) bool {
	drop, ok := statement.(*ast.Drop)
	return (!ok || drop.Kind != ast.RoleObject) && Tag(statement) != ""
}

// Tag returns a statement's command tag, or "" for one that does not change the catalog.
func Tag(statement ast.Statement) string {
	switch s := statement.(type) {
	case *ast.CreateTable:
		if s.Stream {
			return "CREATE STREAM"
		}
		return "CREATE TABLE"
	case *ast.CreateTableAs:
		return "CREATE TABLE AS"
	case *ast.CreateView:
		return "CREATE VIEW"
	case *ast.CreateIndex:
		return "CREATE INDEX"
	case *ast.CreateSchema:
		return "CREATE SCHEMA"
	case *ast.CreateSequence:
		return "CREATE SEQUENCE"
	case *ast.CreateProducer:
		return "CREATE PRODUCER"
	case *ast.CreateAlert:
		return "CREATE ALERT"
	case *ast.CreateReceiver:
		return "CREATE RECEIVER"
	case *ast.CreateExtension:
		return "CREATE EXTENSION"
	case *ast.Truncate:
		return "TRUNCATE TABLE"
	case *ast.Comment:
		return "COMMENT"
	case *ast.Grant:
		if s.Scope == ast.FutureInSchema {
			return "ALTER DEFAULT PRIVILEGES"
		} else if s.Revoke {
			return "REVOKE"
		}
		return "GRANT"
	case *ast.Owned:
		if s.Reassign {
			return "REASSIGN OWNED"
		}
		return "DROP OWNED"
	case *ast.Alter:
		return "ALTER " + string(s.Kind)
	case *ast.Drop:
		return "DROP " + string(s.Kind)
	}
	return ""
}

// Run runs a statement and returns its command tag. After an error, roll back.
func Run(host Host, statement ast.Statement) (tag string, err error) {
	if err := Authorize(host, statement); err != nil {
		return "", err
	}
	d := definer{host}
	switch s := statement.(type) {
	case *ast.CreateTable:
		err = d.createTable(s)
	case *ast.CreateTableAs:
		return d.createTableAs(s)
	case *ast.CreateView:
		err = d.createView(s)
	case *ast.CreateIndex:
		err = d.createIndex(s)
	case *ast.CreateSchema:
		err = d.createSchema(s)
	case *ast.CreateSequence:
		err = d.createSequence(s)
	case *ast.CreateProducer:
		err = d.createProducer(s)
	case *ast.CreateAlert:
		err = d.createAlert(s)
	case *ast.CreateReceiver:
		err = d.createReceiver(s)
	case *ast.CreateExtension:
		err = d.createExtension(s)
	case *ast.Truncate:
		err = d.truncate(s)
	case *ast.Comment:
		err = d.comment(s)
	case *ast.Grant:
		err = d.grant(s)
	case *ast.Owned:
		err = d.owned(s)
	case *ast.Alter:
		err = d.alter(s)
	case *ast.Drop:
		err = d.drop(s)
	}
	return Tag(statement), err
}

func (d definer) snapshot() archive.Snapshot { return d.Names().Snapshot }

// current returns the latest state of a relation that this statement may have changed.
func (d definer) current(relation *catalog.Relation) *catalog.Relation {
	return d.snapshot().RelationByID(relation.ID)
}

func (d definer) create(relation *catalog.Relation) error {
	if err := d.claim(relation); err != nil {
		return err
	}
	d.guard(relation.ID, relation)
	defer d.Refresh()
	return d.Txn().CreateRelation(finished(relation))
}

// edit stores what change makes of a copy of a relation's latest state.
func (d definer) edit(relation *catalog.Relation, change func(*catalog.Relation) error) error {
	edited := clone(d.current(relation))
	if err := change(edited); err != nil {
		return err
	}
	d.guard(edited.ID, edited)
	defer d.Refresh()
	return d.Txn().AlterRelation(d.Context(), finished(edited))
}

// finished lets a stream that will not be changed again share its columns with those that are declared alike.
func finished(relation *catalog.Relation) *catalog.Relation {
	if stream := relation.Stream; stream != nil {
		relation.Columns, stream.Key = intern.Slice(relation.Columns), intern.Slice(stream.Key)
	}
	return relation
}

func (d definer) notify(format string, args ...any) {
	d.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, format, args...))
}

// skip returns err, or if allowed says in a NOTICE that the statement is skipped because of it.
func (d definer) skip(allowed bool, err *sqlerr.Error) error {
	if !allowed {
		return err
	}
	d.notify("%s, skipping", err.Message)
	return nil
}

// clone copies a relation deeply enough that its lists and options can be changed.
func clone(relation *catalog.Relation) *catalog.Relation {
	c := *relation
	c.Columns, c.Checks, c.Indexes = slices.Clone(c.Columns), slices.Clone(c.Checks), slices.Clone(c.Indexes)
	c.ForeignKeys, c.DependsOn = slices.Clone(c.ForeignKeys), slices.Clone(c.DependsOn)
	if c.Stream != nil {
		stream := *c.Stream
		stream.Measures = maps.Clone(stream.Measures)
		c.Stream = &stream
	}
	if c.Counter != nil {
		counter := *c.Counter
		c.Counter = &counter
	}
	return &c
}
