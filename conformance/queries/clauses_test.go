package queries

import (
	"os"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

func TestClausesAgreeWithPostgreSQL(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/clauses.sql")
	if err != nil {
		t.Fatal(err)
	}
	oracle := testpg.New(t, testpg.Options{}).Connect(t)
	conn := harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, oracle, tables)
	harness.Exec(t, conn, tables)
	for sql := range strings.Lines(string(text)) {
		if strings.HasPrefix(sql, "--") {
			continue
		}
		want, err := answer(t, oracle, sql)
		if err != nil {
			t.Errorf("PostgreSQL refused\n%s%v", sql, err)
		} else if got, err := answer(t, conn, sql); err != nil || got != want {
			t.Errorf("%s%s", sql, difference(got, want, err))
		}
	}
}
