package points

import (
	"context"

	"lacuna/ingest/intake"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

const sharedSchema = "public"

// locate returns the schema of a measurement, and its stream unless that is yet to be made.
//
// Databases share one schema, so that a single sender finds its streams by their bare names.
// Two must not share a stream, where one's points would overwrite the other's.
func (w *writing) locate(name string) (string, *catalog.Relation, error) {
	database := w.options.Database
	shared, err := findStream(w.session, sharedSchema, name)
	if database == "" || database == sharedSchema || !w.options.OwnSchema && shared != nil && shared.Origin.Database == database {
		return sharedSchema, shared, err
	}
	schema := identifier(database)
	if sqlplan.IsReservedSchema(schema) {
		schema = identifier("db_" + database)
	}
	own, ownErr := findStream(w.session, schema, name)
	isDeclared := shared != nil && !newLayout(shared).isOpen()
	isFree := !w.session.HasSchema(schema) && (shared == nil || shared.Origin.Database == "")
	if !w.options.OwnSchema && (isFree || isDeclared && own == nil && ownErr == nil) {
		return sharedSchema, shared, err
	}
	return schema, own, ownErr
}

// prepareStream returns the group's stream, once it lacks nothing. If only columns
// could not be added, it says why, and the points that need none can still be stored.
// Losses alone make no stream.
func (w *writing) prepareStream(ctx context.Context, g *group) (_ *catalog.Relation, undeclared *sqlerr.Error, _ error) {
	// The steps are the lock, the schema, the stream, its origin, columns and period, and the same again after another's change.
	const maxSteps = 12
	explain := func(err error) *sqlerr.Error {
		if sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
			return sqlerr.From(err).WithHint("%q needs a new schema, stream, column or period. Have an admin declare it.", g.name)
		}
		return sqlerr.From(err)
	}
	for range maxSteps {
		schema, relation, err := w.locate(g.name)
		if err != nil || relation == nil && len(g.points) == 0 {
			return nil, nil, err
		}
		declare := w.nextDeclaration(ctx, schema, relation, g)
		var missing []sqlplan.Column
		if declare == nil && undeclared == nil {
			missing = newLayout(relation).missingColumns(g)
		}
		switch {
		case declare == nil && missing == nil:
			return relation, undeclared, nil
		case !w.declaring:
			// Look again, since the write that had the lock may have done the job.
			w.store.declaring.Lock()
			w.declaring = true
		case declare != nil:
			if err := declare(); err != nil {
				return nil, nil, explain(err)
			}
		default:
			fault, err := intake.Try(w.session, func() error { return intake.AddColumns(ctx, w.session, relation, missing) })
			if err != nil {
				return nil, nil, err
			} else if fault != nil {
				undeclared = explain(fault)
			}
		}
	}
	return nil, nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "could not declare a stream for %q", g.name)
}

// nextDeclaration returns a step, other than adding columns, that the stream needs before it can take the group, or nil.
func (w *writing) nextDeclaration(ctx context.Context, schema string, relation *catalog.Relation, g *group) func() error {
	run := func(sql string) func() error { return func() error { return intake.Declare(ctx, w.session, sql) } }
	if relation == nil && !w.session.HasSchema(schema) {
		return run("CREATE SCHEMA " + ast.QuoteIdent(schema))
	} else if relation == nil {
		return run(g.createStatement(schema, w.options.Period))
	}
	isOpen, origin := newLayout(relation).isOpen(), relation.Origin
	if database := w.options.Database; origin.Database == "" {
		origin.Database = database
	} else if database != "" && database != origin.Database {
		origin.Shared = true
	}
	origin.MarksLosses = origin.MarksLosses || w.options.MarksLosses
	if origin.CutTimes = origin.CutTimes || g.cutTimes; origin != relation.Origin {
		return func() error { return w.session.SetOrigin(relation, origin) }
	}
	if w.options.Period != "" && isOpen && relation.Stream.Period == 0 {
		return run("ALTER STREAM " + ast.Name{Schema: schema, Name: relation.Name}.SQL() + " SET (period = " + ast.QuoteString(w.options.Period) + ")")
	}
	return nil
}
