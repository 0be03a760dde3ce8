package bind

import (
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

type binder struct{}

func newBinder(Options) *binder { return &binder{} }

func (b *binder) statement(*ast.Query) (*Statement, error) { return nil, sqlerr.Unsupported("SELECT") }
func (b *binder) insert(*ast.Insert) (*Statement, error)   { return nil, sqlerr.Unsupported("INSERT") }
func (b *binder) update(*ast.Update) (*Statement, error)   { return nil, sqlerr.Unsupported("UPDATE") }
func (b *binder) delete(*ast.Delete) (*Statement, error)   { return nil, sqlerr.Unsupported("DELETE") }
func (b *binder) standalone(ast.Expr, Standalone) (*Expression, error) {
	return nil, sqlerr.Unsupported("an expression")
}

// Type resolves the name of a type.
func Type(*ast.TypeName) (types.Type, error) { return types.Type{}, sqlerr.Unsupported("a type") }
