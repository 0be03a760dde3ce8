package clients

import (
	"flag"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

// Debian has neither program, and Superset is slow to start.
var (
	superset = flag.String("superset", "", "a Python that has Superset and psycopg2")
	polars   = flag.String("polars", "", "a Python that has polars, pandas, SQLAlchemy and psycopg2")
)

func TestSuperset(t *testing.T) { runWith(t, *superset, "superset") }

func TestPolars(t *testing.T) { runWith(t, *polars, "polars") }

func runWith(t *testing.T, python, name string) {
	t.Helper()
	if python == "" {
		t.Skipf("give -%s the path of a Python that has it", name)
	}
	command := harness.Client(t, python, "-B", "testdata/with_"+name+".py", t.TempDir())
	url, _, _ := strings.Cut(startWithFixture(t).URL(), "?")
	command.Env = append(command.Env, "DATABASE_URL="+strings.Replace(url, "postgres:", "postgresql:", 1))
	t.Log(harness.Run(t, command))
}
