package sqlplan

import (
	"cmp"
	"strings"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/access"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/ddl"
	"lacuna/sqlplan/internal/names"
)

// User is someone who may connect, or a role that only has members.
type User = access.User

// The roles that cover the whole server. Each may do all that those before it may.
const (
	// AnyUser is for what needs no such role, but privileges on its objects.
	AnyUser = ""
	// RoleReader queries everything.
	RoleReader = access.Reader
	// RoleWriter also changes rows and readings, and renews leases.
	RoleWriter = access.Writer
	// RoleAdmin also changes what is declared.
	RoleAdmin = access.Admin
)

func (e *Engine) users(snapshot archive.Snapshot) []User {
	if e.options.Users == nil {
		return nil
	}
	return e.options.Users(snapshot)
}

// accountOf returns "" for a name that is no user's.
func (e *Engine) accountOf(name string) string {
	user, _ := lists.Find(e.users(e.committed()), func(u User) bool { return u.Name == name })
	return user.ID
}

// committed returns the latest catalog.
func (e *Engine) committed() archive.Snapshot {
	snapshot := e.archive.Stored()
	snapshot.Release()
	return snapshot
}

// rightsOf goes by what is committed now, so that a revoked role ends even inside a transaction. Account may be empty
// for any user of the name. One who has been dropped has no ID, and no rights.
func (e *Engine) rightsOf(name, account string) access.Rights {
	committed := e.committed()
	users := e.users(committed)
	if len(users) == 0 {
		return access.Rights{User: User{Name: name, ID: RoleAdmin, Role: RoleAdmin}, Declared: committed}
	}
	user, _ := lists.Find(users, func(u User) bool { return u.Name == name && (account == "" || u.ID == account) })
	user.Name = name
	return access.Rights{User: user, Declared: committed}
}

func (s *Session) rights() access.Rights {
	rights := s.engine.rightsOf(s.options.User, s.account)
	if rights.Temp = s.tempSchema; s.options.Trusted {
		rights.User = User{Name: s.options.User, ID: RoleAdmin, Role: RoleAdmin}
	}
	return rights
}

// admit refuses a user who has no role, and no privilege on anything.
func admit(rights access.Rights) error {
	if rights.Has(RoleReader) || rights.ID != "" && (len(rights.Groups) > 0 || rights.HoldsAnywhere(^catalog.Privileges(0))) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for user %q", rights.Name).WithDetail("This needs the role reader, or a privilege on some object.")
}

// Admit refuses a user who can do nothing.
func (e *Engine) Admit(user string) error { return admit(e.rightsOf(user, "")) }

// AdmitSender refuses a user who can store readings nowhere.
func (e *Engine) AdmitSender(user string) error {
	if rights := e.rightsOf(user, ""); !rights.HoldsAnywhere(catalog.Insert | catalog.Create) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for user %q", user).WithDetail("This needs the role writer, or INSERT on a stream.")
	}
	return nil
}

// CheckRole refuses a user who lacks a role.
func (e *Engine) CheckRole(user, needed string) error { return e.rightsOf(user, "").Require(needed) }

// CheckRole refuses a user who lacks a role, or for AnyUser, one who can do nothing.
func (s *Session) CheckRole(needed string) error {
	switch {
	case s.engine.options.Users == nil || s.options.Trusted:
		return nil
	case needed == AnyUser:
		return admit(s.rights())
	}
	return s.rights().Require(needed)
}

// Rights returns the user's. They take in the transaction's own changes, unless its snapshot may be older than a REVOKE.
func (x *execution) Rights() access.Rights {
	rights := x.session.rights()
	if !x.values.OneSnapshot {
		rights.Declared = x.Snapshot()
	}
	return rights
}

// RightsUnder returns those of a view's owner.
func (x *execution) RightsUnder(view *catalog.Relation) access.Rights {
	return x.ownerOf(view, x.Rights())
}

func (x *execution) ownerOf(view *catalog.Relation, user access.Rights) access.Rights {
	id := user.Owner(view)
	owner, found := access.ByID(x.session.engine.users(x.session.engine.committed()), id)
	if !found { // it may be this transaction's
		owner, _ = access.ByID(x.Users(), id)
	}
	return access.Rights{User: owner, Declared: user.Declared}
}

// check is the one test of a privilege on the rows of a relation.
func (x *execution) check(user access.Rights, needs ...bind.Need) error {
	for _, need := range needs {
		var err error
		rights, schema := user, need.Relation.Schema
		if need.View != nil {
			rights = x.ownerOf(need.View, user)
		}
		switch {
		case names.IsSystem(schema) && need.AllRows:
			err = rights.Require(RoleReader)
		case names.IsSystem(schema):
		case need.View != nil:
			err = rights.Check(need.Relation, need.Privileges)
		default:
			err = cmp.Or(rights.CheckSchema(schema, catalog.Usage), rights.Check(need.Relation, need.Privileges))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *execution) authorize(need bind.Need) error { return x.check(x.Rights(), need) }

// reauthorize ends a statement that is under way, such as a cursor's, once its user has lost what it needs.
func (x *execution) reauthorize() error {
	rights := x.session.rights()
	if err := admit(rights); err != nil || rights.Has(RoleAdmin) {
		return err
	}
	return x.check(rights, x.needs...)
}

// noteWrite reports whether the user writes to a relation without the right to read it.
func (x *execution) noteWrite(rights access.Rights, relation *catalog.Relation) (blind bool) {
	blind = rights.On(relation)&catalog.Select == 0
	x.session.blind = x.session.blind || blind
	return blind
}

// withoutStored keeps an error from quoting a stored row to a user who may not read it.
func withoutStored(err error) error {
	failure := *sqlerr.From(err)
	if !strings.HasPrefix(string(failure.Code), "23") && failure.Code != sqlerr.SerializationFailure {
		return err
	}
	failure.Detail = ""
	return &failure
}

// SeesAll reports whether the snapshot that DefineView's rows were given lists every relation.
func SeesAll(snapshot archive.Snapshot) bool { return access.SeesAll(snapshot) }

// CheckUnused refuses to drop a role that owns an object or has a privilege on one.
func (c *Call) CheckUnused(role User) error { return ddl.CheckUnused(c.x, role) }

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
	case role == AnyUser:
		return nil
	}
	return x.session.CheckRole(role)
}

// startWriting is permit for a statement that writes to the archive.
func (x *execution) startWriting(role, command string, temporary bool) error {
	if err := x.permit(role, command, temporary); err != nil {
		return err
	}
	if x.values.OneSnapshot {
		if level, _ := x.values.Get("transaction_isolation"); level == "serializable" {
			return sqlerr.Unsupported("%s at isolation level %s", command, level).
				WithHint("That level serves transactions that only read. Write at REPEATABLE READ or READ COMMITTED.")
		}
		x.Names() // which takes the transaction's snapshot
	}
	x.txn.wrote = true
	return nil
}
