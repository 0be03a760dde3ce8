package pgcatalog

import (
	"hash/crc32"
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
)

func init() {
	defineView(pgCatalog, "pg_roles", `rolname name, rolsuper bool, rolinherit bool = t, rolcreaterole bool,
		rolcreatedb bool = f, rolcanlogin bool, rolreplication bool = f, rolconnlimit int4 = -1, rolpassword text = ********,
		rolvaliduntil timestamptz = null, rolbypassrls bool = f, rolconfig _text = null, oid oid`, func(s *scope, out *output) {
		for _, r := range s.roles() {
			out.add(text(r.name), flag(r.rank == admin), flag(r.rank == admin), flag(r.login), number(r.id))
		}
	})
	defineView(pgCatalog, "pg_user", `usename name, usesysid oid, usecreatedb bool = f, usesuper bool, userepl bool = f,
		usebypassrls bool = f, passwd text = ********, valuntil timestamptz = null, useconfig _text = null`, func(s *scope, out *output) {
		for _, r := range s.roles() {
			if r.login {
				out.add(text(r.name), number(r.id), flag(r.rank == admin))
			}
		}
	})
	defineTable(1261, "pg_auth_members", "roleid oid, member oid, grantor oid = 10, admin_option bool = f", func(s *scope, out *output) {
		for _, r := range s.roles() {
			if r.rank != nobody && r.id != r.rank.id() {
				out.add(number(r.rank.id()), number(r.id))
			}
		}
	})
}

// rank is one of the fixed roles. Each may do what those before it may.
type rank int

const (
	nobody rank = iota
	reader
	writer
	admin
)

var rankNames = []string{nobody: "", reader: "reader", writer: "writer", admin: "admin"}

// id gives admin, which owns every object, PostgreSQL's id for its first user.
func (r rank) id() catalog.ID { return ownerID - catalog.ID(admin-r) }

// role is a fixed role, a user, or both if they share a name.
type role struct {
	id    catalog.ID
	name  string
	rank  rank
	login bool
}

func (s *scope) roles() []role {
	var roles []role
	for r := admin; r > nobody; r-- {
		roles = append(roles, role{id: r.id(), name: rankNames[r], rank: r})
	}
	users := s.conn.Users()
	if len(users) == 0 {
		users = []User{{Name: s.conn.User(), Role: rankNames[admin]}}
	}
	for _, user := range users {
		granted := rank(max(slices.Index(rankNames, user.Role), 0))
		if i := slices.IndexFunc(roles, func(r role) bool { return r.name == user.Name }); i >= 0 {
			roles[i].login, roles[i].rank = true, granted
			continue
		}
		// Users have no ids. One made from the name lasts across statements, and stays below 2^31 for Java.
		id := catalog.ID(crc32.ChecksumIEEE([]byte(user.Name))>>2 | 1<<30)
		roles = append(roles, role{id: id, name: user.Name, rank: granted, login: true})
	}
	return roles
}

func (s *scope) role(id catalog.ID) (role, bool) {
	return lists.Find(s.roles(), func(r role) bool { return r.id == id })
}

func (s *scope) requireRole(name string) (role, error) {
	if r, ok := lists.Find(s.roles(), func(r role) bool { return r.name == name }); ok {
		return r, nil
	}
	return role{}, sqlerr.New(sqlerr.UndefinedObject, `role "%s" does not exist`, name)
}
