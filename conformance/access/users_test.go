package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestUserStatements(t *testing.T) {
	f := start(t)
	for _, c := range [][2]string{
		{"CREATE USER rita", "42710"},
		{"CREATE USER pg_x", "42939"},
		{`CREATE USER "a:b"`, "42602"},
		{"CREATE USER eve CREATEDB", "0A000"},
		{"CREATE USER eve VALID UNTIL '2030-01-01'", "0A000"},
		{"CREATE USER eve IN ROLE owner", "42704"},
		{"CREATE USER eve PASSWORD 'md5" + strings.Repeat("0", 32) + "'", "0A000"},
		{"CREATE USER eve PASSWORD 'SCRAM-SHA-256$1:" + secret + "'", "22023"},
		{"CREATE USER eve '" + secret + "'", "42601"},
		{"CREATE USER eve PASSWORD " + secret, "42601"},
		{"CREATE USER eve PASSWORD '" + secret, "42601"},
		{"CREATE USER eve PASSWORD 'it'" + secret + "'", "42601"},
		{"ALTER USER eve PASSWORD '" + secret + "'", "42704"},
		{"GRANT nosuch TO walt", "42704"},
		{"DROP ROLE reader", "42939"},
		{"DROP USER ada", "55006"},
		{"REVOKE admin FROM ada", "55000"},
		{"ALTER USER ada PASSWORD NULL", "55000"},
		{"BEGIN; DROP USER rita; ROLLBACK; DROP USER IF EXISTS eve, nobody; GRANT reader TO ada", ""},
	} {
		expectCode(t, f.admin, c[0], c[1])
	}
	f.Restart()
	harness.Expect(t, f.connect("rita"), "SELECT usename, usesuper FROM pg_user ORDER BY 1", "ada|t\nrita|f\nwalt|f")
}

func TestChangesReachOpenSessions(t *testing.T) {
	f := start(t)
	walt := f.connect("walt")
	harness.Exec(t, walt, "BEGIN; ALTER USER CURRENT_USER PASSWORD 'new'")
	harness.Exec(t, f.admin, "REVOKE writer FROM walt; GRANT reader TO walt")
	expectCode(t, walt, "COMMIT", "40001") // or it would bring back the role
	expectCode(t, walt, "DELETE FROM temps", "42501")
	expectCode(t, walt, "SELECT FROM temps", "")
	harness.Exec(t, f.admin, "DROP USER walt")
	expectCode(t, walt, "SELECT FROM temps", "42501")
	if _, err := walt.Prepare(t.Context(), "columns", "SELECT * FROM temps"); codeOf(err) != "42501" {
		t.Errorf("describing a query gave %v", err)
	}
	f.expectLogin(f.url("walt"), "28P01")
}

func TestFirstUserEndsTrust(t *testing.T) {
	t.Parallel()
	f := &fixture{t: t, Server: harness.Start(t, harness.Options{})}
	as := func(password string) string { return strings.Replace(f.URL(), "lacuna@", "ada:"+password+"@", 1) }
	trusted := f.Connect(t)
	expectCode(t, trusted, "CREATE USER rita PASSWORD 'one' IN ROLE reader", "55000")
	expectCode(t, trusted, "DROP USER IF EXISTS rita", "")
	f.expectLogin(f.URL(), "")
	expectCode(t, trusted, "CREATE USER ada PASSWORD 'one'; GRANT admin TO ada", "")
	expectCode(t, trusted, "SELECT 1", "42501")
	f.expectLogin(f.URL(), "28P01")
	f.Stop()

	file := filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(file, []byte("two\n"), 0o600))
	args := []string{"--admin-user", "ada", "--admin-password-file", file}
	f.Server = harness.Start(t, harness.Options{DataDir: f.DataDir, Args: args})
	f.expectLogin(as("one"), "")
	f.expectLogin(as("two"), "28P01")
	f.Stop()
	f.Server = harness.Start(t, harness.Options{DataDir: f.DataDir, Args: append(args, "--reset-admin")})
	f.expectLogin(as("one"), "28P01")
	f.expectLogin(as("two"), "")
}
