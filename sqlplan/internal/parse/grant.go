package parse

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
)

// grant reads GRANT or REVOKE, of roles or of privileges.
func (p *parser) grant() ast.Statement {
	revoke := p.take().text == "revoke"
	words := p.granted()
	if words != nil && !p.is("on") {
		return &ast.GrantRole{Revoke: revoke, Roles: words, Users: p.grantees(revoke)}
	}
	grant := &ast.Grant{Revoke: revoke, Privileges: words, Kind: ast.TableObject}
	p.expect("on")
	p.refuse("all functions", "all procedures", "all routines", "foreign data wrapper", "foreign server", "large object")
	if p.accept("all", "sequences") {
		grant.Kind = ast.SequenceObject
	}
	if grant.Kind == ast.SequenceObject || p.accept("all", "tables") {
		p.expect("in")
		grant.Scope, grant.Objects = ast.AllInSchema, p.schemas()
	} else {
		grant.Kind = p.grantKind()
		grant.Objects = commaList(p, func() ast.Name { return p.objectName(grant.Kind) })
	}
	grant.Grantees = p.grantees(revoke)
	return grant
}

// granted reads roles or privileges, and returns nil for ALL.
func (p *parser) granted() (words []ast.Ident) {
	p.refuse("admin option for", "grant option for", "alter system")
	if p.accept("all") {
		p.accept("privileges")
	} else {
		words = commaList(p, func() ast.Ident { return ast.Ident{Pos: p.pos(), Name: p.label()} })
	}
	if p.is("(") {
		p.fail(sqlerr.Unsupported("a privilege on a column").At(p.pos().Offset()).WithHint("Grant SELECT on a view of the columns."))
	}
	return words
}

var (
	grantKinds = map[string]ast.ObjectKind{"table": ast.TableObject, "stream": ast.TableObject, "sequence": ast.SequenceObject,
		"schema": ast.SchemaObject, "database": ast.DatabaseObject}
	foreignGrantKinds = []string{"domain", "function", "language", "parameter", "procedure", "routine", "tablespace", "type"}
)

// grantKind reads the word after ON, unless that is a table's name.
func (p *parser) grantKind() ast.ObjectKind {
	word := p.tok.key()
	if slices.ContainsFunc([]string{"to", "from", ",", "."}, func(next string) bool { return p.is(word, next) }) {
		return ast.TableObject
	}
	p.refuse(foreignGrantKinds...)
	if kind, known := grantKinds[word]; known {
		p.advance()
		return kind
	}
	return ast.TableObject
}

func (p *parser) schemas() []ast.Name {
	p.expect("schema")
	return lists.Map(commaList(p, p.ident), func(schema ast.Ident) ast.Name { return ast.Name{Pos: schema.Pos, Name: schema.Name} })
}

func (p *parser) grantees(revoke bool) []ast.Ident {
	if revoke {
		p.expect("from")
	} else {
		p.expect("to")
	}
	roles := commaList(p, func() ast.Ident { p.accept("group"); return p.roleName() })
	p.refuse("with admin option", "with grant option", "granted by")
	if revoke {
		p.cascade()
	}
	return roles
}

// defaultPrivileges reads the rest of ALTER DEFAULT PRIVILEGES.
func (p *parser) defaultPrivileges(pos ast.Pos) ast.Statement {
	grant := &ast.Grant{Scope: ast.FutureInSchema, Kind: ast.TableObject}
	for p.err == nil && p.isAny("for", "in") {
		if p.take().text == "in" {
			grant.Objects = p.schemas()
		} else if p.expectPhrase("role", "user") != "" {
			grant.Creators = commaList(p, p.roleName)
		}
	}
	grant.Revoke = p.expectPhrase("grant", "revoke") == "REVOKE"
	if grant.Objects == nil {
		p.unsupported(pos, "ALTER DEFAULT PRIVILEGES without IN SCHEMA")
	}
	grant.Privileges = p.granted()
	p.expect("on")
	p.refuse("functions", "routines", "types", "schemas")
	if p.expectPhrase("tables", "sequences") == "SEQUENCES" {
		grant.Kind = ast.SequenceObject
	}
	grant.Grantees = p.grantees(grant.Revoke)
	return grant
}

// owned reads DROP OWNED or REASSIGN OWNED.
func (p *parser) owned() ast.Statement {
	owned := &ast.Owned{Reassign: p.take().text == "reassign"}
	p.expect("owned")
	p.expect("by")
	if owned.Roles = commaList(p, p.roleName); owned.Reassign {
		p.expect("to")
		owned.To = p.roleName()
	} else {
		owned.Cascade = p.cascade()
	}
	return owned
}
