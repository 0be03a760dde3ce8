package pgcatalog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/access"
)

func init() {
	defineTable(826, "pg_default_acl", "oid oid, defaclrole oid = 10, defaclnamespace oid, defaclobjtype char, defaclacl _aclitem", func(s *scope, out *output) {
		for _, schema := range s.schemas() {
			stored := s.schemaAccess(schema.Name)
			for i, grants := range [][]catalog.Grant{stored.Tables, stored.Sequences} {
				if items := s.aclItems(grants, access.Admin); items != nil {
					out.add(number(schema.ID<<1|catalog.ID(i)|1<<30), number(schema.ID), text([]string{"r", "S"}[i]), array(types.ACLItem, items))
				}
			}
		}
	})
}

func (s *scope) mayRead(relation *catalog.Relation) bool {
	return s.rights.On(relation)&catalog.Select != 0
}

func (s *scope) ownerName(relation *catalog.Relation) types.Value {
	return text(s.roleName(s.rights.Owner(relation)))
}

func (s *scope) schemaAccess(name string) access.Schema { return access.OfSchema(s.whole, name) }

func (s *scope) relationACL(relation *catalog.Relation) types.Value {
	return s.acl(catalog.Access{Owner: s.rights.Owner(relation), Grants: relation.Access.Grants}, access.Grantable(relation))
}

// acl is NULL where nothing is granted. It leaves out what the built-in roles may do to every object, as PostgreSQL does for pg_read_all_data.
func (s *scope) acl(stored catalog.Access, all catalog.Privileges) types.Value {
	if len(stored.Grants) == 0 {
		return null
	}
	owner := cmp.Or(stored.Owner, access.Admin)
	return array(types.ACLItem, s.aclItems(append([]catalog.Grant{{To: owner, Privileges: all}}, stored.Grants...), owner))
}

func (s *scope) aclItems(grants []catalog.Grant, owner string) (items []types.Value) {
	for _, grant := range s.knownGrants(grants, owner) {
		items = append(items, text(aclName(s.roleName(grant.To))+"="+access.Letters(grant.Privileges)+"/"+aclName(s.roleName(owner))))
	}
	return items
}

// knownGrants leaves out those to roles that are gone, or that the user is not told of.
func (s *scope) knownGrants(grants []catalog.Grant, owner string) []catalog.Grant {
	return slices.DeleteFunc(slices.Clone(grants), func(g catalog.Grant) bool {
		return g.To != access.Public && (s.roleName(g.To) == "" || g.To != owner && !s.knowsOf(g.To) && !s.rights.Is(owner))
	})
}

var bareACLName = regexp.MustCompile(`^\w*$`)

func aclName(name string) string {
	return either(bareACLName.MatchString(name), name, `"`+strings.ReplaceAll(name, `"`, `""`)+`"`)
}

func grantRows(s *scope, out *output) {
	for _, table := range s.queryable() {
		owner, grants := s.rights.Owner(table), table.Access.Grants
		for _, rank := range access.Ranks {
			grants = access.Changed(grants, rank, access.OfRank(rank, access.OnTables)&either(writable(table), ^catalog.Trigger, catalog.Select), 0)
		}
		if owner != access.Admin {
			grants = access.Changed(grants, owner, access.OnTables, 0)
		}
		for _, grant := range s.knownGrants(grants, owner) {
			for word := range access.Words(grant.Privileges) {
				out.add(slices.Concat([]types.Value{text(s.roleName(owner)), text(cmp.Or(s.roleName(grant.To), "PUBLIC"))}, s.tableName(table),
					[]types.Value{text(word), yesNo(grant.To == owner || grant.To == access.Admin), yesNo(word == "SELECT")})...)
			}
		}
	}
}
