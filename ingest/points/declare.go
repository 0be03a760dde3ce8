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
func (w *writing) locate(l *sqlplan.Loading, g *group) (string, *catalog.Relation, error) {
	database := w.options.Database
	shared, err := findStream(l, sharedSchema, g.name, &g.shared)
	if database == "" || database == sharedSchema || !w.options.OwnSchema && shared != nil && shared.Origin.Database == database {
		return sharedSchema, shared, err
	}
	schema := identifier(database)
	if sqlplan.IsReservedSchema(schema) {
		schema = identifier("db_" + database)
	}
	own, ownErr := findStream(l, schema, g.name, &g.own)
	isDeclared := shared != nil && !newLayout(shared).isOpen()
	isFree := !l.HasSchema(schema) && (shared == nil || shared.Origin.Database == "")
	if !w.options.OwnSchema && (isFree || isDeclared && own == nil && ownErr == nil) {
		return sharedSchema, shared, err
	}
	return schema, own, ownErr
}

// preparation is how far a group's stream has been declared.
type preparation struct {
	steps int
	// undeclared is why columns could not be added. The points that need none can still be stored.
	undeclared *sqlerr.Error
}

// prepare opens the maker on a group's stream, or else returns the next step that the stream needs,
// which is a statement of its own. Losses alone make no stream, and then it does neither.
func (w *writing) prepare(ctx context.Context, l *sqlplan.Loading, g *group) (ready bool, step func() error, _ error) {
	// The steps are the lock, the schema, the stream, its origin, columns and period, and the same again after another's change.
	const maxSteps = 12
	if w.steps++; w.steps > maxSteps {
		return false, nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "could not declare a stream for %q", g.name)
	}
	schema, relation, err := w.locate(l, g)
	if err != nil || relation == nil && len(g.points) == 0 {
		return false, nil, err
	}
	if step = w.nextDeclaration(ctx, l, schema, relation, g); step == nil {
		if complete := w.maker.open(newLayout(relation), g, w.undeclared); complete || w.undeclared != nil {
			return true, nil, nil //nolint:nilerr // undeclared is why the points that need a new column are rejected
		}
		step = w.addColumns(ctx, relation, g)
	}
	if !w.declaring {
		// It then looks again, since the write that had the lock may have done the job.
		step = w.lock
	}
	return false, step, nil
}

func (w *writing) lock() error {
	w.store.declaring.Lock()
	w.declaring = true
	return nil
}

func (w *writing) addColumns(ctx context.Context, relation *catalog.Relation, g *group) func() error {
	return func() error {
		missing := newLayout(relation).missingColumns(g)
		fault, err := intake.Try(w.session, func() error { return intake.AddColumns(ctx, w.session, relation, missing) })
		if fault != nil {
			w.undeclared = explain(fault, g)
		}
		return err
	}
}

// explain says why a sender needed the privilege that a declaration lacked.
func explain(err error, g *group) *sqlerr.Error {
	if sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
		return sqlerr.From(err).WithHint("%q needs a new schema, stream, column or period. Have an admin declare it.", g.name)
	}
	return sqlerr.From(err)
}

// nextDeclaration returns a step, other than adding columns, that the stream needs before it can take the group, or nil.
func (w *writing) nextDeclaration(ctx context.Context, l *sqlplan.Loading, schema string, relation *catalog.Relation, g *group) func() error {
	run := func(sql string) func() error { return func() error { return intake.Declare(ctx, w.session, sql) } }
	if relation == nil && !l.HasSchema(schema) {
		return run("CREATE SCHEMA " + ast.QuoteIdent(schema))
	} else if relation == nil {
		return run(g.createStatement(schema, w.options.Period))
	}
	if origin := w.originAfter(relation.Origin, g); origin != relation.Origin {
		return func() error { return w.session.SetOrigin(relation, origin) }
	}
	if w.options.Period != "" && relation.Stream.Period == 0 && newLayout(relation).isOpen() {
		return run("ALTER STREAM " + ast.Name{Schema: schema, Name: relation.Name}.SQL() + " SET (period = " + ast.QuoteString(w.options.Period) + ")")
	}
	return nil
}

func (w *writing) originAfter(origin catalog.Origin, g *group) catalog.Origin {
	if database := w.options.Database; origin.Database == "" {
		origin.Database = database
	} else if database != "" && database != origin.Database {
		origin.Shared = true
	}
	origin.MarksLosses, origin.CutTimes = origin.MarksLosses || w.options.MarksLosses, origin.CutTimes || g.cutTimes
	return origin
}
