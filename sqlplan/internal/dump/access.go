package dump

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/sqlplan/internal/access"
	"lacuna/sqlplan/internal/names"
)

func (d *dumper) accessStatement(format string, args ...any) {
	d.step(Access, fmt.Sprintf(format, args...)+";")
}

// role returns a role as SQL, or "" if it is gone.
func (d *dumper) role(id string) string {
	if id == access.Public {
		return "PUBLIC"
	} else if role, found := access.ByID(d.conn.Users(), id); found {
		return ast.QuoteIdent(role.Name)
	}
	return ""
}

// access comes last, so that no default privilege falls on what the dump creates.
func (d *dumper) access() {
	for _, user := range d.conn.Users() {
		// Whoever loads the dump is there already.
		d.accessStatement("CREATE ROLE IF NOT EXISTS %s %s", ast.QuoteIdent(user.Name), map[bool]string{false: "LOGIN", true: "NOLOGIN"}[user.NoLogin])
	}
	for _, user := range d.conn.Users() {
		for _, id := range user.Granted {
			d.accessStatement("GRANT %s TO %s", d.role(id), ast.QuoteIdent(user.Name))
		}
	}
	for _, relation := range inOrder(d.snapshot) {
		kind, stored := "TABLE ", relation.Access
		if relation.Counter != nil {
			if kind = "SEQUENCE "; relation.Counter.Owner != 0 {
				stored.Owner = "" // it has its table's
			}
		}
		d.ownerAndGrants(kind+names.Qualified(relation), stored)
	}
	for _, schema := range d.snapshot.Schemas() {
		if !isDumped(schema.Name) {
			continue
		}
		name, stored := "SCHEMA "+ast.QuoteIdent(schema.Name), access.OfSchema(d.snapshot, schema.Name)
		if schema.Name == "public" {
			if access.GrantedTo(stored.Grants, access.Public)&catalog.Usage == 0 {
				d.accessStatement("REVOKE USAGE ON %s FROM PUBLIC", name)
			}
			stored.Grants = access.Changed(stored.Grants, access.Public, 0, catalog.Usage)
		}
		d.ownerAndGrants(name, stored.Access)
		d.grants("ALTER DEFAULT PRIVILEGES IN "+name+" ", "TABLES", stored.Tables)
		d.grants("ALTER DEFAULT PRIVILEGES IN "+name+" ", "SEQUENCES", stored.Sequences)
	}
}

func (d *dumper) ownerAndGrants(object string, stored catalog.Access) {
	if stored.Owner != "" && stored.Owner != access.Admin {
		if d.role(stored.Owner) == "" {
			return // a view whose owner is gone reads nothing, and must not come back as an admin's
		}
		d.accessStatement("ALTER %s OWNER TO %s", object, d.role(stored.Owner))
	}
	d.grants("", object, stored.Grants)
}

func (d *dumper) grants(prefix, object string, grants []catalog.Grant) {
	for _, grant := range grants {
		if role := d.role(grant.To); role != "" {
			d.accessStatement("%sGRANT %s ON %s TO %s", prefix, strings.Join(slices.Collect(access.Words(grant.Privileges)), ", "), object, role)
		}
	}
}
