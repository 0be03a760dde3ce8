package everyworld

import (
	"fmt"
	"strings"
)

// oracleSchema is what PostgreSQL needs, once, to answer in any world.
const oracleSchema = `
CREATE TYPE slot AS (k int, n int, second int, visible bool, since int, until int, v numeric, v_missing bool, w numeric, w_missing bool);
-- The state is the length of the current run and of the longest, and the second at which the current one would go on.
CREATE FUNCTION extend_run(state int[], holds bool, second int) RETURNS int[] IMMUTABLE RETURN CASE
	WHEN holds IS NOT TRUE THEN state
	WHEN second = state[3] THEN ARRAY[state[1] + 1, greatest(state[2], state[1] + 1), second + 1]
	ELSE ARRAY[1, greatest(state[2], 1), second + 1] END;
CREATE AGGREGATE runs(bool, int) (sfunc = extend_run, stype = int[], initcond = '{0,0,0}')`

// oracleSQL answers a query in every world at once. Its first column is the world's number. Beside
// each stream is one that also has a row for the middle of each second in which a slot holds.
func oracleSQL(a *archive, q *query, w worlds) string {
	var sql strings.Builder
	sql.WriteString("SELECT world.id, answer.* FROM (VALUES ")
	for i, rows := range w.rows {
		if i > 0 {
			sql.WriteString(", ")
		}
		fmt.Fprintf(&sql, "(%d, '{%s}'::slot[], '{%s}'::slot[])", i, rows[0], rows[1])
	}
	sql.WriteString(") world (id, a, b), LATERAL (WITH ")
	for i, s := range a.streams {
		if q.uses[i].read {
			fmt.Fprintf(&sql, `%s AS NOT MATERIALIZED (SELECT k, n, timestamptz %s + second * interval '1s' AS ts,
				v::%s AS v, v_missing, w::%s AS w, w_missing FROM unnest(world.%[1]s) WHERE visible OFFSET 0),
				%[1]s_held AS NOT MATERIALIZED (SELECT *, 0 AS held FROM %[1]s UNION ALL SELECT k, n, timestamptz %[2]s + (tick + 0.5) * interval '1s',
				v::%[3]s, v_missing, w::%[4]s, w_missing, 1 FROM unnest(world.%[1]s), generate_series(since, until - 1) tick OFFSET 0), `,
				s.name, instant(0), s.measures[0].sqlType, s.measures[1].sqlType)
		}
	}
	table := "SELECT 0, 0 WHERE false"
	if len(a.table) > 0 {
		table = "SELECT k::int, x::int FROM (VALUES " + a.tableRows() + ") v (k, x) OFFSET 0"
	}
	fmt.Fprintf(&sql, "t (k, x) AS NOT MATERIALIZED (%s) SELECT * FROM (%s) q OFFSET 0) answer", table, q.postgres)
	return sql.String()
}
