package access

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestEachRoleInPsql(t *testing.T) {
	f := start(t)
	harness.Exec(t, f.admin, "CREATE SEQUENCE ids; CREATE TABLE notes (id int); CREATE TABLE spare (id int); CREATE PRODUCER gateway ON temps")
	actions := []struct {
		needs int
		sql   string
	}{
		{needsReader, "SELECT FROM temps;"},
		{needsReader, "SELECT FROM temps WITH HISTORY '1h';"},
		{needsReader, "COPY temps TO STDOUT;"},
		{needsReader, "CREATE TEMP TABLE mine AS SELECT 1;"},
		{needsWriter, "INSERT INTO temps VALUES ('$user', '2024-01-01', 1);"},
		{needsWriter, "\\copy notes FROM PROGRAM 'echo 1'"},
		{needsWriter, "UPDATE temps SET value = 2;"},
		{needsWriter, "DELETE FROM temps WHERE false;"},
		{needsWriter, "EXPLAIN ANALYZE DELETE FROM temps WHERE false;"},
		{needsWriter, "SELECT nextval('ids');"},
		{needsWriter, "ALTER PRODUCER gateway RENEW;"},
		{needsAdmin, "CREATE TABLE more (id int);"},
		{needsAdmin, "ALTER STREAM temps SET (period = '1s');"},
		{needsAdmin, "TRUNCATE spare;"},
		{needsAdmin, "DROP TABLE spare;"},
		{needsAdmin, "CHECKPOINT;"},
		{needsAdmin, "SET lacuna.query_memory = '8GB';"},
		{needsAdmin, "CREATE USER eve;"},
		{needsAdmin, "ALTER USER $user SUPERUSER;"},
		{needsAdmin, "ALTER USER ada PASSWORD 'other';"},
		{needsAdmin, "GRANT admin TO $user;"},
		{needsAdmin, "DROP USER rita;"},
	}
	for rank, user := range users {
		var script strings.Builder
		for _, action := range actions {
			fmt.Fprintf(&script, "%s\n\\echo ended\n", strings.ReplaceAll(action.sql, "$user", user))
		}
		output := harness.Psql(t, f.url(user)+"&channel_binding=require", script.String(), "--set", "VERBOSITY=sqlstate")
		for i, printed := range strings.SplitN(output, "ended\n", len(actions)) {
			if refused := rank < actions[i].needs; strings.Contains(printed, "ERROR") != refused || strings.Contains(printed, "42501") != refused {
				t.Errorf("%s ran %s and got:\n%s", user, actions[i].sql, printed)
			}
		}
	}
	harness.Expect(t, f.admin, "SELECT sensor FROM temps ORDER BY 1; SELECT count(*) FROM notes", "ada\nwalt\n2")
	expectCode(t, f.admin, "COPY temps TO '"+filepath.Join(t.TempDir(), "out")+"'", "0A000")
	expectCode(t, f.admin, "COPY temps FROM '"+f.certFile+"'", "0A000")
}

func TestEachRoleInJDBC(t *testing.T) {
	f := start(t)
	java := harness.Program(t, "java", "default-jdk-headless")
	driver := harness.File(t, "/usr/share/java/postgresql.jar", "libpostgresql-jdbc-java")
	args := []string{"-XX:TieredStopAtLevel=1", "-cp", driver, "testdata/Roles.java",
		"jdbc:postgresql://" + f.Address + "/lacuna?sslmode=verify-full&sslrootcert=" + f.certFile, "ada", "wrong"}
	for _, user := range users {
		args = append(args, user, passwordOf(user))
	}
	const want = `ada 28P01
nobody 42501
rita select=ok insert=42501 copy=42501 create=42501
walt select=ok insert=ok copy=ok create=42501
ada select=ok insert=ok copy=ok create=ok
`
	if got := harness.Run(t, harness.Client(t, java, args...)); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	harness.Expect(t, f.admin, "SELECT sensor, count(*) FROM temps GROUP BY 1 ORDER BY 1", "ada|2\nwalt|2")
}

func TestEachRoleInImport(t *testing.T) {
	f := start(t)
	for _, c := range []struct{ url, stream, complaint string }{
		{f.urlWith("walt", secret), "temps", "password authentication failed"},
		{f.url("rita"), "temps", "permission denied"},
		{f.url("walt"), "temps", ""},
		{f.url("walt"), "fresh", "permission denied"},
		{f.url("ada"), "fresh", ""},
	} {
		command := harness.Command(t, "import", "-", "--url", c.url, "--stream", c.stream)
		command.Stdin = strings.NewReader("sensor,ts,value\na,2024-01-01T00:00:00Z,1.5\na,2024-01-01T00:00:10Z,2.5\n")
		output, err := command.CombinedOutput()
		if (err != nil) != (c.complaint != "") || !strings.Contains(string(output), c.complaint) || strings.Contains(string(output), secret) {
			t.Errorf("import with %s into %s: %v\n%s", c.url, c.stream, err, output)
		}
	}
	harness.Expect(t, f.admin, "SELECT count(*) FROM temps; SELECT count(*) FROM fresh", "2\n2")
}

func TestLogin(t *testing.T) {
	f := start(t)
	f.expectLogin(f.urlWith("rita", secret), "28P01")
	f.expectLogin(f.url("stranger"), "28P01")
	f.expectLogin(strings.Replace(f.url("rita"), "verify-full", "disable", 1), "28000")
	harness.Psql(t, f.url("rita")+"&channel_binding=disable", "SELECT 1")

	// The second is normalised by SASLprep to "IX", and the third is refused by it.
	for _, password := range []string{"it's", "I\u00adX", "bell\u0007"} {
		harness.Exec(t, f.admin, "ALTER USER rita PASSWORD $$"+password+"$$")
		harness.Psql(t, f.urlWith("rita", password), "SELECT 1")
	}
	// psql makes the verifier itself.
	harness.Psql(t, f.url("walt"), "\\password\nchosen\nchosen\n")
	f.expectLogin(f.url("walt"), "28P01")
	f.expectLogin(f.urlWith("walt", "chosen"), "")
	harness.Exec(t, f.admin, "ALTER USER walt PASSWORD NULL")
	f.expectLogin(f.urlWith("walt", "chosen"), "28P01")
	f.expectLogin(f.urlWith("walt", ""), "28P01")
}

func TestRenewedCertificateNeedsNoRestart(t *testing.T) {
	f := start(t)
	f.renewCertificate()
	harness.Psql(t, f.url("rita")+"&channel_binding=require", "SELECT 1")
	f.metrics()
	must(t, os.WriteFile(f.keyFile, []byte("half written"), 0o600))
	f.expectLogin(f.url("rita"), "")
}
