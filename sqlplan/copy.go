package sqlplan

import (
	"cmp"
	"strconv"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/copyformat"
	"lacuna/sqlplan/internal/names"
)

func (x *execution) runCopy(statement *ast.Copy, client Client) (Result, error) {
	options, err := copyformat.Read(statement)
	if err != nil {
		return Result{}, err
	}
	var columns []string
	if len(statement.Columns) > 0 {
		columns = ast.Names(statement.Columns)
	}
	if !statement.From {
		return x.copyTo(statement, columns, options)
	}
	writer, err := x.newWriter(LoadOptions{Schema: statement.Table.Schema, Relation: statement.Table.Name, Columns: columns,
		OnConflict: options.OnConflict, IgnoreErrors: options.IgnoreErrors}, statement.Where)
	if err != nil {
		return Result{}, err
	}
	format, err := options.For(ColumnNames(writer.columns))
	if err != nil {
		return Result{}, err
	}
	if err := client.CopyIn(writer, format); err != nil {
		return Result{}, err
	}
	counts, err := writer.loader.Close()
	if err != nil {
		return Result{}, err
	}
	x.noticeCounts(counts)
	return Result{Tag: "COPY " + strconv.FormatInt(counts.Stored+counts.Replaced, 10)}, nil
}

func (x *execution) copyTo(statement *ast.Copy, columns []string, options *copyformat.Options) (result Result, err error) {
	query := statement.Query
	if query == nil {
		if query, err = x.selectColumns(statement.Table, columns); err != nil {
			return Result{}, err
		}
	}
	if result, err = x.dispatch(&parsed{syntax: query}, nil); err != nil {
		return Result{}, err
	}
	if result.Rows == nil {
		return Result{}, sqlerr.New(sqlerr.FeatureNotSupported, "COPY query must have a RETURNING clause")
	}
	format, err := options.For(ColumnNames(result.Columns))
	if format.Encoding == CopyParquet && result.Endless {
		return Result{}, sqlerr.Unsupported("a subscription in Parquet").WithDetail("A file is readable only once it has ended.")
	}
	result.Tag, result.Counted, result.copyFormat = "COPY", true, &format
	return result, err
}

// readable returns a relation on which the user has SELECT.
func (x *execution) readable(name ast.Name) (*catalog.Relation, error) {
	relation, _ := x.Names().Relation(name.Schema, name.Name)
	if relation == nil {
		return nil, names.NoRelation(name)
	}
	return relation, x.authorize(bind.Need{Relation: relation, Privileges: catalog.Select})
}

func (x *execution) selectColumns(name ast.Name, named []string) (ast.Statement, error) {
	relation, err := x.readable(name)
	if err != nil {
		return nil, err
	}
	if portable := x.Portable(); portable != nil { // in which a generated column may be a plain one
		relation = cmp.Or(portable.RelationByID(relation.ID), relation)
	}
	columns, err := copiedColumns(relation, named)
	body := &ast.Select{From: []ast.TableExpr{&ast.TableRef{Pos: name.Pos, Name: name}}}
	for _, i := range columns {
		body.Targets = append(body.Targets, ast.Target{Expr: &ast.ColumnRef{Parts: []string{relation.Columns[i].Name}}})
	}
	return &ast.SelectStatement{Query: &ast.Query{Body: body}}, err
}
