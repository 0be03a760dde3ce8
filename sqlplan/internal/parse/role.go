package parse

import (
	"slices"
	"strconv"
	"strings"

	"lacuna/internal/ast"
)

var roleFlags = []string{"superuser", "login", "createdb", "createrole", "inherit", "replication", "bypassrls"}

// roleName returns an empty name for CURRENT_USER and its kin.
func (p *parser) roleName() ast.Ident {
	if pos := p.pos(); p.acceptAny("current_user", "current_role", "session_user") {
		return ast.Ident{Pos: pos}
	}
	return p.ident()
}

func (p *parser) createRole(user bool) ast.Statement {
	pos, lenient := p.pos(), p.ifNotExists()
	role := &ast.CreateRole{Name: p.ident(), Options: p.roleOptions()}
	if lenient {
		role.Options = append(role.Options, ast.Option{Pos: pos, Name: "if_not_exists"})
	}
	if user && !slices.ContainsFunc(role.Options, func(option ast.Option) bool { return option.Name == "login" }) {
		role.Options = append(role.Options, ast.Option{Pos: role.Name.Pos, Name: "login", Value: "true", HasValue: true})
	}
	return role
}

func (p *parser) alterRole() ast.Statement {
	name := p.roleName()
	if p.isAny("set", "reset", "rename", "in") {
		p.unsupported(p.pos(), "ALTER ROLE ... %s", strings.ToUpper(p.tok.text))
	}
	return &ast.AlterRole{Name: name, Options: p.roleOptions()}
}

func (p *parser) roleOptions() []ast.Option {
	p.accept("with")
	var options []ast.Option
	for p.tok.kind == wordToken {
		option := p.roleOption()
		if slices.ContainsFunc(options, func(earlier ast.Option) bool { return earlier.Name == option.Name }) {
			p.invalid(option.Pos, "conflicting or redundant options")
		}
		options = append(options, option)
	}
	return options
}

func (p *parser) roleOption() ast.Option {
	option := ast.Option{Pos: p.pos(), HasValue: true, ValuePos: p.pos()}
	flag, negated := strings.CutPrefix(p.tok.text, "no")
	switch {
	case slices.Contains(roleFlags, flag):
		p.advance()
		option.Name, option.Value = flag, strconv.FormatBool(!negated)
	case p.accept("password") || p.accept("encrypted", "password"):
		option.Name, option.HasValue = "password", !p.accept("null")
		if option.HasValue && p.tok.kind != stringToken {
			// The usual message would quote the password, and errors reach the log.
			p.invalid(p.pos(), "a password must be a string in single quotes")
		} else if option.HasValue {
			option.Value = p.stringValue()
		}
	case p.accept("valid", "until"):
		option.Name, option.Value = "valid_until", p.stringValue()
	case p.accept("connection", "limit"):
		option.Name, option.Value = "connection_limit", strconv.FormatInt(p.integer(32), 10)
	case p.accept("in", "role") || p.accept("in", "group"):
		option.Name, option.List = "in_role", ast.Names(commaList(p, p.ident))
	default:
		p.refuse("admin", "role", "user", "sysid", "unencrypted password")
		p.unexpected()
	}
	return option
}
