package sqlplan

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
)

// Relation returns the declaration of a relation as the session now sees it.
// Schema is empty for the search path. It returns nil if there is none on which the user has a privilege.
func (s *Session) Relation(schema, name string) *catalog.Relation {
	x := s.newExecution()
	defer x.close()
	defer x.watchAside(s.options.Context)()
	_ = x.catchUp(&ast.Copy{}) // the write that follows will fail in the same way
	return x.newLoading().Relation(schema, name)
}

// Subscribes reports whether one of the statements of text is SUBSCRIBE, whose rows never end.
func (s *Session) Subscribes(text string) (_ bool, err error) {
	defer s.settle(&err)
	statements, release, err := s.parse(text)
	defer release()
	return slices.ContainsFunc(statements, func(statement *parsed) bool {
		_, subscribes := statement.syntax.(*ast.Subscribe)
		return subscribes
	}), err
}
