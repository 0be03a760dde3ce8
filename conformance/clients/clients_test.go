// Package clients drives Lacuna with real drivers, from Debian's packages.
package clients

import (
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

func startWithFixture(t *testing.T) *harness.Server {
	t.Helper()
	server := harness.Start(t, harness.Options{})
	harness.Exec(t, server.Connect(t), readFile(t, "fixture.sql"))
	return server
}

func TestJDBC(t *testing.T) {
	t.Parallel()
	java := harness.Program(t, "java", "default-jdk-headless")
	driver := harness.File(t, "/usr/share/java/postgresql.jar", "libpostgresql-jdbc-java")
	url := "jdbc:postgresql://" + startWithFixture(t).Address + "/lacuna?user=lacuna"
	t.Log(harness.Run(t, harness.Client(t, java, "-XX:TieredStopAtLevel=1", "-cp", driver, "testdata/JdbcChecks.java", url)))
}

func TestPython(t *testing.T) {
	t.Parallel()
	for script, modules := range map[string][]string{
		"with_psycopg": {"psycopg"},
		"with_asyncpg": {"asyncpg"},
		"with_pandas":  {"pandas", "sqlalchemy", "psycopg2"},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			command := harness.Client(t, harness.Python(t, modules...), "-B", "testdata/"+script+".py")
			url, _, _ := strings.Cut(startWithFixture(t).URL(), "?") // let each driver ask for TLS, as it does by default
			command.Env = append(command.Env, "DATABASE_URL="+strings.Replace(url, "postgres:", "postgresql:", 1))
			t.Log(harness.Run(t, command))
		})
	}
}

func TestPsqlCopy(t *testing.T) {
	t.Parallel()
	harness.Script(t, startWithFixture(t).URL(), "testdata/copy.txt")
}

// TestToolQueries runs queries of the kinds that BI tools send. PostgreSQL runs the
// same script, which proves its expected output.
func TestToolQueries(t *testing.T) {
	t.Parallel()
	harness.Script(t, harness.Start(t, harness.Options{}).URL()+"&user=postgres", "testdata/tools.txt")
	harness.Script(t, testpg.New(t, testpg.Options{}).URL(), "testdata/tools.txt")
}

func TestToolsReadHistoryThroughViews(t *testing.T) {
	t.Parallel()
	harness.Script(t, startWithFixture(t).URL(), "testdata/tools_history.txt")
}
