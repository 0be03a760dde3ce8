package pgcatalog

import (
	"cmp"
	"hash/crc32"
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/sqlplan/internal/access"
)

func init() {
	defineView(pgCatalog, "pg_roles", `rolname name, rolsuper bool, rolinherit bool = t, rolcreaterole bool,
		rolcreatedb bool = f, rolcanlogin bool, rolreplication bool = f, rolconnlimit int4 = -1, rolpassword text = ********,
		rolvaliduntil timestamptz = null, rolbypassrls bool = f, rolconfig _text = null, oid oid`, func(s *scope, out *output) {
		for _, r := range s.listedRoles() {
			out.add(text(r.name), flag(r.Has(access.Admin)), flag(r.Has(access.Admin)), flag(!r.NoLogin), number(r.id))
		}
	})
	defineView(pgCatalog, "pg_user", `usename name, usesysid oid, usecreatedb bool = f, usesuper bool, userepl bool = f,
		usebypassrls bool = f, passwd text = ********, valuntil timestamptz = null, useconfig _text = null`, func(s *scope, out *output) {
		for _, r := range s.listedRoles() {
			if !r.NoLogin {
				out.add(text(r.name), number(r.id), flag(r.Has(access.Admin)))
			}
		}
	})
	defineTable(1261, "pg_auth_members", "roleid oid, member oid, grantor oid = 10, admin_option bool = f", func(s *scope, out *output) {
		for _, r := range s.listedRoles() {
			for _, granted := range r.Granted {
				if id := s.roleID(granted); id != r.id {
					out.add(number(id), number(r.id))
				}
			}
		}
	})
}

// role is a built-in role, a user or another role, or both if they share a name.
type role struct {
	access.User
	id   catalog.ID
	name string
}

// roleOID gives admin PostgreSQL's id for its first user. Any other is made from the name,
// so that it lasts across statements, and stays below 2^31 for Java.
func roleOID(name string) catalog.ID {
	if i := slices.Index(access.Ranks, name); i >= 0 {
		return ownerID - catalog.ID(len(access.Ranks)-1-i)
	}
	return catalog.ID(crc32.ChecksumIEEE([]byte(name))>>2 | 1<<30)
}

func (s *scope) roles() (roles []role) {
	users := s.conn.Users()
	if len(users) == 0 {
		users = []access.User{{Name: s.conn.User(), ID: access.Admin, Role: access.Admin, Granted: []string{access.Admin}}}
	}
	for _, name := range slices.Backward(access.Ranks) {
		user, _ := access.Named(users, name)
		roles = append(roles, role{user, roleOID(name), name})
	}
	for _, user := range users {
		if !slices.Contains(access.Ranks, user.Name) {
			roles = append(roles, role{user, roleOID(user.Name), user.Name})
		}
	}
	return roles
}

// knowsOf reports whether the user is told of a role. One customer must not learn the names of the others.
func (s *scope) knowsOf(id string) bool {
	return s.rights.Has(access.Reader) || s.rights.Is(id) || slices.Contains(access.Ranks, id)
}

func (s *scope) listedRoles() []role {
	return lists.Filter(s.roles(), func(r role) bool { return s.knowsOf(r.ID) })
}

// roleName takes a role's id in the archive, which is empty for an owner that is admin.
func (s *scope) roleName(id string) string {
	found, _ := access.ByID(s.conn.Users(), cmp.Or(id, access.Admin))
	return found.Name
}

func (s *scope) roleID(id string) catalog.ID { return roleOID(s.roleName(id)) }

func (s *scope) role(id catalog.ID) (role, bool) {
	return lists.Find(s.roles(), func(r role) bool { return r.id == id })
}

func (s *scope) requireRole(name string) (role, error) {
	if r, ok := lists.Find(s.roles(), func(r role) bool { return r.name == name }); ok {
		return r, nil
	}
	return role{}, access.NoRole(name)
}
