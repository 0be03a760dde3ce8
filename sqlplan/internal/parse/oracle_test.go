package parse

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/testpg"
)

// TestAgainstPostgreSQL holds that a query we refuse gets the same error at the same place from
// PostgreSQL, and that one we accept means the same there as our tree does when printed.
func TestAgainstPostgreSQL(t *testing.T) {
	conn := testpg.New(t, testpg.Options{}).Connect(t).PgConn()
	answer := func(sql string) (string, *pgconn.PgError) {
		results, err := conn.Exec(t.Context(), sql).ReadAll()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
			return refusal.Code, refusal
		} else if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("%q", results[0].Rows), nil
	}
	if _, refusal := answer("CREATE TABLE t AS SELECT a, a % 2 AS b, ARRAY[a, 7, 8] AS c, a AS time FROM generate_series(1, 4) a"); refusal != nil {
		t.Fatal(refusal)
	}
	check := func(sql string, mayFail bool) {
		want, refusal := answer(sql)
		query, err := Query(sql)
		if err != nil {
			ours := sqlerr.From(err)
			if refusal == nil || refusal.Code != string(ours.Code) || refusal.Message != ours.Message || int(refusal.Position) != ours.Offset {
				t.Errorf("%s\n got: %s at %d: %v\nwant: %s, %+v", sql, ours.Code, ours.Offset, ours, want, refusal)
			}
			return
		}
		printed := ast.FormatQuery(query)
		if got, _ := answer(printed); got != want || refusal != nil && (!mayFail || refusal.Routine == "scanner_yyerror") {
			t.Errorf("%s\nprinted: %s\n got: %s\nwant: %s %v", sql, printed, got, want, refusal)
		}
	}
	for _, line := range readLines(t, "testdata/postgresql.sql") {
		if isStatement(line) {
			check(strings.ReplaceAll(line, "<newline>", "\n"), false)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 4000 {
		check("SELECT ("+randomOperators(random)+")", true)
	}
}

// randomOperators strings operators together with no parentheses, so that precedence alone decides.
func randomOperators(random *rand.Rand) string {
	pick := func(choices string) string {
		list := strings.Split(choices, ",")
		return list[random.IntN(len(list))] + " "
	}
	operands, prefixes := "true,false,NULL", ",,,NOT"
	infixes := "AND,OR,=,<,<>,IS DISTINCT FROM,BETWEEN false AND,NOT BETWEEN true AND,||,LIKE,OPERATOR(pg_catalog.>)"
	postfixes := ",,,,IS NULL,NOTNULL,IS NOT TRUE,IN (true),NOT IN (false),= ANY ('{t}'),::bool"
	if random.IntN(2) == 0 {
		operands, prefixes, infixes, postfixes = "2,3,5", ",,,-,+,~,@", "+,-,*,/,%,^,&,#,<<,=", ",,,,::int"
	}
	text := ""
	for i := range 2 + random.IntN(3) {
		if i > 0 {
			text += pick(infixes)
		}
		text += pick(prefixes) + pick(operands) + pick(postfixes)
	}
	return text
}
