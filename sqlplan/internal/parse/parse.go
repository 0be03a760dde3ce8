// Package parse reads PostgreSQL's dialect of SQL, with Lacuna's clauses, by recursive descent.
//
// A mistake is 42601 with a position. Valid PostgreSQL that Lacuna does not support is 0A000.
// Text that would give a tree higher than ast.MaxHeight is 54001.
package parse

import "lacuna/internal/ast"

// Statements parses statements separated by semicolons. Empty ones are dropped.
func Statements(sql string) ([]ast.Statement, error) { return StatementsWithin(sql, nil) }

// StatementsWithin is Statements that now and then tells allow how many tokens it has read, and stops at its error.
func StatementsWithin(sql string, allow func(tokens int) error) ([]ast.Statement, error) {
	return whole(sql, func(p *parser) []ast.Statement {
		p.allow = allow
		var statements []ast.Statement
		for p.tok.kind != endToken {
			if p.accept(";") {
				continue
			}
			p.params = 0
			statements = append(statements, p.statement())
			if p.tok.kind != endToken {
				p.expect(";")
			}
		}
		return statements
	})
}

// Expression parses one expression, such as a stored CHECK or default.
func Expression(sql string) (ast.Expr, error) { return whole(sql, (*parser).expr) }

// Query parses one query, such as a stored view.
func Query(sql string) (*ast.Query, error) { return whole(sql, (*parser).query) }

// TypeName parses the name of a type.
func TypeName(sql string) (*ast.TypeName, error) { return whole(sql, (*parser).typeName) }

// whole applies a rule that must take all of the text.
func whole[T any](sql string, rule func(*parser) T) (T, error) {
	var none T
	if err := checkEncoding(sql); err != nil {
		return none, err
	}
	p := &parser{lexer: lexer{sql}}
	p.advance()
	result := rule(p)
	if p.tok.kind != endToken {
		p.unexpected()
	}
	if p.err != nil {
		return none, p.err
	}
	return result, nil
}
