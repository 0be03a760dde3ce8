package pgcatalog

import (
	"testing"

	"lacuna/archive"
	"lacuna/archive/local"
	"lacuna/internal/builtin"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/access"
)

// team is a connection to a server with a user in each role. The rest of the package is tested in conformance/catalog.
type team struct {
	Connection
	snapshot archive.Snapshot
}

func (c team) Snapshot() archive.Snapshot { return c.snapshot }
func (team) Portable() archive.Snapshot   { return nil }
func (team) SearchPath() []string         { return nil }
func (team) TempSchema() string           { return "" }
func (team) Users() []access.User {
	return []access.User{{Name: "ann", ID: "1", Role: "reader"}, {Name: "bob", ID: "2", Role: "writer"}, {Name: "admin", ID: "3", Role: "admin"}, {Name: "eve", ID: "4"}}
}

func (c team) Rights() access.Rights { return access.Rights{User: c.Users()[2], Declared: c.snapshot} }

func TestPrivilegesFollowRoles(t *testing.T) {
	store, err := local.Open(t.TempDir(), local.Options{})
	if err != nil {
		t.Fatal(err)
	}
	conn := team{snapshot: store.Snapshot(t.Context())}
	t.Cleanup(func() {
		conn.snapshot.Release()
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	// Each want has a letter for each user, in order.
	for _, c := range []struct{ function, object, privilege, want string }{
		{"has_table_privilege", "pg_class", "select", "tttt"},
		{"has_table_privilege", "pg_class", "TRUNCATE, INSERT", "fttf"},
		{"has_table_privilege", "pg_class", "SELECT WITH GRANT OPTION", "fftf"},
		{"has_schema_privilege", "public", "CREATE", "fftf"},
		{"pg_has_role", "writer", "MEMBER", "fttf"},
		{"pg_has_role", "ann", "USAGE", "tftf"},
	} {
		resolved, err := builtin.ResolveFunction("", c.function, of(types.Name, types.Text, types.Text))
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, user := range conn.Users() {
			call := &builtin.Call{Resolved: resolved, Env: &builtin.Env{Session: conn}}
			held, err := resolved.Scalar(call, []types.Value{text(user.Name), text(c.object), text(c.privilege)})
			if err != nil {
				t.Fatal(err)
			}
			got += either(held.Bool(), "t", "f")
		}
		if got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
	}
}
