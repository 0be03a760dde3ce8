package sqlplan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/ddl"
)

// Statement is a prepared statement.
type Statement struct {
	Text   string
	Params []types.Type
	// Columns is nil if it returns no rows.
	Columns []Column

	*parsed
	prepared time.Time
	// fromSQL is whether PREPARE made it.
	fromSQL bool
}

// Prepare parses and describes at most one statement, and keeps it under a name.
// The name "" is replaced silently. A parameter type with OID 0 is inferred.
func (s *Session) Prepare(name, text string, params []types.Type) (_ *Statement, err error) {
	defer s.settle(&err)
	delete(s.statements, "")
	statements, release, err := s.parse(text)
	defer release()
	switch {
	case err != nil:
		return nil, err
	case len(statements) > 1:
		return nil, sqlerr.New(sqlerr.SyntaxError, "cannot insert multiple commands into a prepared statement")
	case len(statements) == 0:
		statements = []*parsed{{}}
	}
	statement := &Statement{Text: text, Params: slices.Clone(params), parsed: statements[0]}
	return statement, s.prepare(name, statement)
}

// prepare completes a statement whose Params are those declared, and keeps it.
func (s *Session) prepare(name string, statement *Statement) (err error) {
	if err := s.checkUsable(statement.syntax); err != nil {
		return err
	}
	if s.statements[name] != nil {
		return sqlerr.New(sqlerr.DuplicatePreparedStatement, "prepared statement %q already exists", name)
	}
	x := s.newExecution()
	defer x.close()
	defer x.watchAside(s.options.Context)()
	if err := x.catchUp(statement.syntax); err != nil {
		return err
	}
	if err := x.checkMayRun(statement.syntax); err != nil { // a description tells of the catalog
		return err
	}
	x.paramTypes, x.describing = statement.Params, true
	if statement.Params, statement.Columns, err = x.describe(statement.parsed); err != nil || x.interrupted() != nil {
		return cmp.Or(err, x.interrupted())
	}
	statement.prepared = x.env.StatementStart
	s.statements[name] = statement
	return nil
}

// describe returns the types of a statement's parameters, and its result's columns.
func (x *execution) describe(statement *parsed) (params []types.Type, columns []Column, err error) {
	var inner ast.Statement
	switch s := statement.syntax.(type) {
	case nil:
	case *ast.SelectStatement, *ast.Insert, *ast.Update, *ast.Delete:
		p, err := x.planOf(statement)
		if err != nil {
			return nil, nil, err
		}
		return p.ParamTypes, p.columns, nil
	case *ast.Explain:
		inner = s.Statement
		columns, _, err = explainOptions(s)
	case *ast.DeclareCursor:
		inner = s.Query
	case *ast.Copy:
		inner = s.Query
	case *ast.Call:
		inner = s.Select
	case *ast.Show:
		columns = showColumns(s.Name)
	case *ast.Fetch:
		if cursor := x.session.portals[s.Cursor]; cursor != nil && !s.Move {
			columns = cursor.Columns
		}
	case *ast.Execute:
		if prepared := x.session.statements[s.Name]; prepared != nil {
			columns = prepared.Columns
		}
	default:
		if ddl.Handles(s) {
			if err = ddl.Authorize(x, s); err == nil {
				params, err = ddl.ParamTypes(x, s)
			}
			return params, nil, err
		}
		if extension := x.session.engine.extensionFor(s); extension != nil {
			return extension.Describe(&Call{x}, s)
		}
	}
	if params = x.paramTypes; inner != nil && err == nil {
		params, _, err = x.describe(&parsed{syntax: inner})
	}
	return params, columns, err
}

// Statement returns a prepared statement.
func (s *Session) Statement(name string) (_ *Statement, err error) {
	defer s.settle(&err)
	return s.statement(name)
}

func (s *Session) statement(name string) (*Statement, error) {
	switch statement := s.statements[name]; {
	case statement != nil:
		return statement, nil
	case name == "":
		return nil, sqlerr.New(sqlerr.InvalidSQLStatementName, "unnamed prepared statement does not exist")
	}
	return nil, sqlerr.New(sqlerr.InvalidSQLStatementName, "prepared statement %q does not exist", name)
}

// CloseStatement forgets a prepared statement, if it exists.
func (s *Session) CloseStatement(name string) { delete(s.statements, name) }

// checkResultType refuses rows that the client, going by an earlier description, would misread.
func checkResultType(described, actual []Column) error {
	if !slices.EqualFunc(described, actual, func(a, b Column) bool { return a.Type == b.Type && a.Name == b.Name }) {
		err := sqlerr.New(sqlerr.FeatureNotSupported, "cached plan must not change result type")
		// Drivers know by this name that preparing the statement again will help.
		err.Routine = "RevalidateCachedQuery"
		return err
	}
	return nil
}

// revalidate finds at Bind, where drivers expect it, that a statement's rows have changed shape.
func (s *Session) revalidate(statement *Statement) error {
	if statement.plan == nil || statement.Columns == nil {
		return nil
	}
	snapshot := s.begin().store.Snapshot(context.Background())
	defer snapshot.Release()
	if statement.plan.catalog == snapshot.CatalogVersion() {
		return nil
	}
	x := s.newExecution()
	defer x.close()
	defer x.watchAside(s.options.Context)()
	x.paramTypes = statement.Params
	p, err := x.planOf(statement.parsed)
	if err != nil {
		return err
	}
	return checkResultType(statement.Columns, p.columns)
}

func (s *Session) runPrepare(prepare *ast.Prepare) error {
	statement := &Statement{Text: prepare.Text, parsed: &parsed{syntax: prepare.Statement}, fromSQL: true}
	for _, name := range prepare.Types {
		t, err := bind.Type(name)
		if err != nil {
			return err
		}
		statement.Params = append(statement.Params, t.Base())
	}
	return s.prepare(prepare.Name, statement)
}

// enter makes an EXECUTE's arguments the execution's parameters, and returns the statement that it names.
func (x *execution) enter(execute *ast.Execute) (*Statement, error) {
	statement, err := x.session.statement(execute.Name)
	if err != nil {
		return nil, err
	}
	if _, nested := statement.syntax.(*ast.Execute); nested {
		return nil, sqlerr.Unsupported("EXECUTE of an EXECUTE")
	}
	if len(execute.Args) != len(statement.Params) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "wrong number of parameters for prepared statement %q", execute.Name).
			WithDetail("Expected %d parameters but got %d.", len(statement.Params), len(execute.Args))
	}
	params := make([]types.Value, len(execute.Args))
	for i, arg := range execute.Args {
		bound, err := bind.Expr(arg, bind.Standalone{Clause: "EXECUTE parameters", Type: statement.Params[i]}, x.BindOptions())
		if err != nil {
			return nil, err
		}
		if params[i], err = x.newQuery().Builder().Value(bound.Expr); err != nil {
			return nil, err
		}
	}
	x.params, x.paramTypes = params, statement.Params
	return statement, nil
}

func (x *execution) runExecute(execute *ast.Execute, client Client) (Result, error) {
	statement, err := x.enter(execute)
	if err != nil {
		return Result{}, err
	}
	result, err := x.dispatch(statement.parsed, client)
	if err != nil {
		// Its place is in the text of the PREPARE, which the client is not looking at.
		placeless := sqlerr.From(err)
		placeless.Offset = 0
		return Result{}, placeless
	}
	return result, checkResultType(statement.Columns, result.Columns)
}

func (s *Session) runDeallocate(name string) (string, error) {
	if name == "" {
		clear(s.statements)
		return "DEALLOCATE ALL", nil
	}
	_, err := s.statement(name)
	delete(s.statements, name)
	return "DEALLOCATE", err
}
