package ddl

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/sqlplan/internal/names"
)

// OnlyRenews reports whether a statement is ALTER PRODUCER ... RENEW, which declares nothing.
func OnlyRenews(statement ast.Statement) bool {
	alter, ok := statement.(*ast.Alter)
	return ok && !slices.ContainsFunc(alter.Actions, func(action ast.AlterAction) bool {
		_, renews := action.(*ast.Renew)
		return !renews
	})
}

// OnlyTemporary reports whether all that a statement makes, empties or drops is temporary.
func OnlyTemporary(host Host, statement ast.Statement) bool {
	permanent := func(name ast.Name) bool {
		relation, _ := host.Names().Relation(name.Schema, name.Name)
		return relation != nil && !names.IsTemporary(relation.Schema)
	}
	switch s := statement.(type) {
	case *ast.CreateTable:
		return s.Temp
	case *ast.CreateTableAs:
		return s.Temp
	case *ast.CreateView:
		return s.Temp
	case *ast.CreateIndex:
		return !permanent(s.Table)
	case *ast.Truncate:
		return !slices.ContainsFunc(s.Tables, permanent)
	case *ast.Drop:
		_, isRelation := relationKinds[s.Kind]
		return isRelation && !slices.ContainsFunc(s.Names, permanent)
	}
	return false
}
