package users

import (
	"cmp"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

const maxNameBytes = 63

// statements is the sqlplan.Extension for CREATE, ALTER and DROP ROLE, and GRANT and REVOKE of roles.
type statements struct{}

// tagOf returns "" for any other statement.
func tagOf(statement ast.Statement) string {
	switch s := statement.(type) {
	case *ast.CreateRole:
		return "CREATE ROLE"
	case *ast.AlterRole:
		return "ALTER ROLE"
	case *ast.GrantRole:
		if s.Revoke {
			return "REVOKE ROLE"
		}
		return "GRANT ROLE"
	case *ast.Drop:
		if s.Kind == ast.RoleObject {
			return "DROP ROLE"
		}
	}
	return ""
}

func (statements) Handles(statement ast.Statement) bool { return tagOf(statement) != "" }

func (statements) Describe(*sqlplan.Call, ast.Statement) ([]types.Type, []sqlplan.Column, error) {
	return nil, nil, nil
}

func (statements) Relation(archive.Snapshot, string, string) (*catalog.Relation, plan.Virtual) {
	return nil, nil
}

func (statements) Run(call *sqlplan.Call, statement ast.Statement) (sqlplan.Result, error) {
	tag, needed := tagOf(statement), sqlplan.RoleAdmin
	if setsOwnPassword(statement, call.User()) {
		needed = sqlplan.AnyUser
	}
	txn, err := call.Write(needed, tag)
	if err != nil {
		return sqlplan.Result{}, err
	}
	r, err := readRoster(call.Snapshot())
	if err != nil {
		return sqlplan.Result{}, err
	}
	c := change{r, call}
	switch s := statement.(type) {
	case *ast.CreateRole:
		err = c.create(s)
	case *ast.AlterRole:
		err = c.alter(s)
	case *ast.GrantRole:
		err = c.grant(s)
	case *ast.Drop:
		err = c.drop(s)
	}
	if untouched := r.key == "" && len(r.Accounts) == 0; err == nil && !untouched {
		err = r.write(txn)
	}
	return sqlplan.Result{Tag: tag}, err
}

func setsOwnPassword(statement ast.Statement, user string) bool {
	alter, ok := statement.(*ast.AlterRole)
	return ok && cmp.Or(alter.Name.Name, user) == user && len(alter.Options) == 1 && alter.Options[0].Name == "password"
}

// change is one statement at work on its own copy of the roster.
type change struct {
	*roster
	call *sqlplan.Call
}

func (c change) notice(format string, args ...any) {
	c.call.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, format, args...))
}

func checkName(name string) error {
	switch {
	case name == "public" || name == "none" || strings.HasPrefix(name, "pg_"):
		return sqlerr.New(sqlerr.ReservedName, "role name %q is reserved", name)
	case name == "" || len(name) > maxNameBytes || strings.Contains(name, ":"):
		// HTTP's forms of login end the name at the first colon.
		return sqlerr.New(sqlerr.InvalidName, "invalid user name %q", name).WithDetail("A name has 1 to %d bytes, and no colon.", maxNameBytes)
	}
	return nil
}

func (c change) existing(name string, at ast.Pos) (*account, error) {
	if a := c.find(name); a != nil {
		return a, nil
	}
	if slices.Contains(roles, name) {
		return nil, sqlerr.New(sqlerr.ReservedName, "role %q is built in, and cannot be changed", name).At(at.Offset())
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name).At(at.Offset())
}

func (c change) create(s *ast.CreateRole) error {
	name := s.Name.Name
	if err := checkName(name); err != nil {
		return err
	}
	logsIn := slices.ContainsFunc(s.Options, func(o ast.Option) bool { return o.Name == "login" && o.Value == "true" })
	if c.find(name) != nil && slices.ContainsFunc(s.Options, func(o ast.Option) bool { return o.Name == "if_not_exists" }) {
		c.notice("role %q already exists, skipping", name)
		return nil
	}
	if c.find(name) != nil || !logsIn && slices.Contains(roles, name) {
		return sqlerr.New(sqlerr.DuplicateObject, "role %q already exists", name)
	}
	a := newAccount(name)
	a.NoLogin = !logsIn
	if err := c.apply(&a, s.Options); err != nil {
		return err
	}
	if logsIn && len(c.Accounts) == 0 {
		c.notice("this is the first user: once it is committed, every client must log in")
	} else if logsIn && len(a.Roles) == 0 {
		c.notice("user %q can do nothing until granted a role or a privilege", name)
	}
	c.Accounts = append(c.Accounts, a)
	return nil
}

func (c change) alter(s *ast.AlterRole) error {
	a, err := c.existing(cmp.Or(s.Name.Name, c.call.User()), s.Name.Pos)
	if err != nil {
		return err
	}
	return c.apply(a, s.Options)
}

// fixedOptions holds the one value that each of these has for every user.
var fixedOptions = map[string]string{
	"inherit": "true", "createdb": "false", "createrole": "false", "replication": "false",
	"bypassrls": "false", "valid_until": "infinity", "connection_limit": "-1",
}

func (c change) apply(a *account, options []ast.Option) error {
	for _, option := range options {
		var err error
		switch option.Name {
		case "password":
			err = c.setPassword(a, option)
		case "superuser":
			a.grant(sqlplan.RoleAdmin, option.Value == "true")
		case "in_role":
			for _, role := range option.List {
				_, refusal := c.join(a, role, true)
				err = cmp.Or(err, refusal)
			}
		case "if_not_exists":
		case "login":
			a.NoLogin = option.Value != "true"
		default:
			if option.Value != fixedOptions[option.Name] {
				err = unsupportedOption(option)
			}
		}
		if err != nil {
			return sqlerr.From(err).At(option.Offset())
		}
	}
	return nil
}

func unsupportedOption(option ast.Option) error {
	words := strings.ToUpper(strings.ReplaceAll(option.Name, "_", " "))
	if option.Value == "false" {
		words = "NO" + words
	}
	return sqlerr.Unsupported("the role option %s", words).WithHint("A user has a password and roles. NOLOGIN stops new logins.")
}

func (c change) setPassword(a *account, option ast.Option) (err error) {
	a.Verifier = ""
	if option.Value != "" {
		a.Verifier, err = verifierOf(option.Value)
	} else if option.HasValue {
		c.notice("empty string is not a valid password, clearing password")
	}
	return err
}

// join grants or revokes the named role, and reports whether that changed anything.
func (c change) join(member *account, name string, held bool) (changed bool, _ error) {
	if slices.Contains(roles, name) {
		return member.grant(name, held), nil
	}
	role, err := c.existing(name, ast.NoPos)
	if err != nil {
		return false, err
	}
	if held && c.user(*role).Is(member.id()) {
		return false, sqlerr.New(sqlerr.InvalidGrantOperation, "role %q is a member of role %q", name, member.Name)
	}
	return member.grant(role.id(), held), nil
}

func (c change) grant(s *ast.GrantRole) error {
	for _, role := range s.Roles {
		for _, user := range s.Users {
			a, err := c.existing(cmp.Or(user.Name, c.call.User()), user.Pos)
			if err != nil {
				return err
			}
			switch changed, err := c.join(a, role.Name, !s.Revoke); {
			case err != nil:
				return sqlerr.From(err).At(role.Offset())
			case changed:
			case s.Revoke:
				c.notice("role %q is not a member of role %q", a.Name, role.Name)
			default:
				c.notice("role %q is already a member of role %q", a.Name, role.Name)
			}
		}
	}
	return nil
}

func (c change) drop(s *ast.Drop) error {
	for _, name := range s.Names {
		a, err := c.existing(name.Name, name.Pos)
		switch {
		case s.IfExists && sqlerr.Is(err, sqlerr.UndefinedObject):
			c.notice("role %q does not exist, skipping", name.Name)
			continue
		case err != nil:
			return err
		case name.Name == c.call.User():
			return sqlerr.New(sqlerr.ObjectInUse, "current user cannot be dropped")
		}
		if err := c.call.CheckUnused(c.user(*a)); err != nil {
			return err
		}
		for i := range c.Accounts {
			c.Accounts[i].grant(a.id(), false)
		}
		c.Accounts = slices.DeleteFunc(c.Accounts, func(a account) bool { return a.Name == name.Name })
	}
	return nil
}
