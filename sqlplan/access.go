package sqlplan

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/pgcatalog"
)

// User is someone who may connect, with one of the roles.
type User = pgcatalog.User

// The roles. Each may do all that those before it may.
const (
	// RoleReader queries, and keeps temporary tables.
	RoleReader = "reader"
	// RoleWriter also changes rows and readings, and renews leases.
	RoleWriter = "writer"
	// RoleAdmin also changes what is declared.
	RoleAdmin = "admin"
)

var roles = []string{RoleReader, RoleWriter, RoleAdmin}

func (e *Engine) users(snapshot archive.Snapshot) []User {
	if e.options.Users == nil {
		return nil
	}
	return e.options.Users(snapshot)
}

// accountOf returns "" for a name that is no user's.
func (e *Engine) accountOf(name string) string {
	snapshot := e.archive.Stored()
	defer snapshot.Release()
	user, _ := lists.Find(e.users(snapshot), func(u User) bool { return u.Name == name })
	return user.ID
}

// CheckRole refuses a user who lacks a role. It goes by what is committed now, so that
// a revoked role ends even inside a transaction.
func (s *Session) CheckRole(needed string) error {
	e, user := s.engine, s.options.User
	if e.options.Users == nil || s.options.Trusted {
		return nil
	}
	snapshot := e.archive.Stored()
	defer snapshot.Release()
	users := e.users(snapshot)
	allows := func(u User) bool {
		return u.Name == user && (s.account == "" || u.ID == s.account) && slices.Index(roles, u.Role) >= slices.Index(roles, needed)
	}
	if len(users) == 0 || slices.ContainsFunc(users, allows) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for user %q", user).WithDetail("This needs the role %s.", needed)
}

// User returns who runs the statement.
func (c *Call) User() string { return c.x.User() }

// permit refuses a command that changes something, unless the user and the
// transaction allow it. Anyone may change temporary relations.
func (x *execution) permit(role, command string, temporary bool) error {
	switch {
	case temporary:
		return nil
	case x.values.ReadOnly:
		return sqlerr.New(sqlerr.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return x.session.CheckRole(role)
}

// startWriting is permit for a statement that writes to the archive.
func (x *execution) startWriting(role, command string, temporary bool) error {
	if err := x.permit(role, command, temporary); err != nil {
		return err
	}
	if x.values.OneSnapshot {
		level, _ := x.values.Get("transaction_isolation")
		return sqlerr.Unsupported("%s at isolation level %s", command, level).
			WithHint("That level serves transactions that only read. Write at READ COMMITTED.")
	}
	x.txn.wrote = true
	return nil
}
