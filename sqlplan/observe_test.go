package sqlplan_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"lacuna/internal/builtin"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

func init() {
	builtin.Define("test_panic", types.Int4, func(*builtin.Call, []types.Value) (types.Value, error) { panic("a planted bug") }).AsVolatile()
}

func TestPanicCostsOneStatementAndItsStackGoesOnlyToTheLog(t *testing.T) {
	var log bytes.Buffer
	c := newFixture(t, sqlplan.Options{Logger: zerolog.New(zerolog.SyncWriter(&log))}).client("")
	c.query("CREATE TABLE t AS SELECT generate_series(1, 3) AS n")
	for _, sql := range []string{
		"SELECT test_panic()",
		"SELECT sum(test_panic()) FROM t",
		"INSERT INTO t VALUES (4), (test_panic())",
		"DECLARE c CURSOR FOR SELECT test_panic() FROM t; FETCH c",
	} {
		log.Reset()
		c.query("BEGIN")
		failure := sqlerr.From(c.session.Query(t.Context(), sql, c))
		if sent := failure.Message + failure.Detail + failure.Hint + failure.Where; failure.Code != sqlerr.InternalError || strings.Contains(sent, ".go") {
			t.Errorf("%s gave %s: %s", sql, failure.Code, sent)
		}
		if strings.Count(log.String(), `"stack"`) != 1 || !strings.Contains(log.String(), "observe_test.go") {
			t.Errorf("%s logged: %s", sql, &log)
		}
		c.query("ROLLBACK")
		expect(t, c.query("SELECT count(*) = 3 FROM t"), c.query("SELECT true"))
	}
}
