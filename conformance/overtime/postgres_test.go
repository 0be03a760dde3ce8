package overtime

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/answer"
	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

var epoch = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

func instant(seconds int) string {
	return epoch.Add(time.Duration(seconds) * time.Second).Format("timestamptz '2006-01-02 15:04:05Z'")
}

func rowsOf(t *testing.T, conn *pgx.Conn, sql string) (rows []answer.Row) {
	t.Helper()
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%v, in %s", err, sql)
	}
	for _, fields := range results[len(results)-1].Rows {
		rows = append(rows, answer.ParseRow(fields))
	}
	return rows
}

// byHand cuts each step from one reading to the next at the edges of the buckets.
const byHand = `WITH
	buckets AS (SELECT bucket, greatest(bucket, {from}) AS opens, least(bucket + {width}, {to}) AS closes
		FROM generate_series(date_bin({width}, {from}, '2000-01-03Z'), {to} - interval '1 us', {width}) bucket),
	neighbours AS (SELECT k, ts, {v} AS v, lag({v}) OVER w AS before, lead({v}) OVER w AS after FROM s WINDOW w AS (PARTITION BY k ORDER BY ts)),
	steps AS (SELECT k, ts, v, lead(ts) OVER w AS next_ts, lead(v) OVER w AS next_v FROM neighbours WHERE {kept} WINDOW w AS (PARTITION BY k ORDER BY ts)),
	cut AS (SELECT *, greatest(ts, opens) AS since, least(next_ts, closes) AS till FROM steps JOIN buckets ON ts < closes AND coalesce(next_ts, {to}) > opens),
	pieces AS (SELECT *, extract(epoch FROM till - since) AS seconds, extract(epoch FROM next_ts - ts) AS step,
		coalesce(v + (next_v - v) * extract(epoch FROM (since - ts) + (till - ts)) / 2 / extract(epoch FROM next_ts - ts), v) AS middle,
		CASE WHEN next_v < v THEN greatest(next_v, 0) ELSE next_v - v END AS gain,
		count(*) FILTER (WHERE v > 50 IS NOT TRUE) OVER (PARTITION BY k, bucket ORDER BY ts) AS run FROM cut),
	runs AS (SELECT k, bucket, min(since) AS started, max(till) AS ended, max(v) AS peak FROM pieces WHERE v > 50 GROUP BY k, bucket, run)
	`

func TestPlainFormsAgreeWithPostgreSQL(t *testing.T) {
	lacuna, postgres := harness.Start(t, harness.Options{}).Connect(t), testpg.New(t, testpg.Options{Settings: map[string]string{"jit": "off"}}).Connect(t)
	const columns = "s (k int, ts timestamptz, gauge float8, sparse float8, counter bigint, register numeric, PRIMARY KEY (k, ts))"
	harness.Exec(t, lacuna, "SET timezone = 'UTC'; CREATE STREAM "+columns+" WITH (sparse.optional = true)")
	harness.Exec(t, postgres, "SET timezone = 'UTC'; CREATE TABLE "+columns)
	random := rand.New(rand.NewPCG(1, 1))
	// The first channel has more readings than a batch.
	for k, count := range []int{2500, 60, 1} {
		var rows []string
		for at, counter := random.IntN(3000), 0; len(rows) < count; at += 1 + random.IntN(20*2500/count) {
			counter += random.IntN(10)
			shown, sparse := counter, fmt.Sprint(random.IntN(100))
			switch random.IntN(40) {
			case 0:
				counter = random.IntN(5)
				shown = counter
			case 1:
				shown = 0
			case 2, 3, 4, 5:
				sparse = "NULL"
			}
			rows = append(rows, fmt.Sprintf("(%d, %s, %.2f, %s, %d, %[5]d.25)", k, instant(at), 100*random.Float64(), sparse, shown))
		}
		insert := "INSERT INTO s VALUES " + strings.Join(rows, ", ")
		harness.Exec(t, lacuna, insert)
		harness.Exec(t, postgres, insert)
		if k == 0 {
			harness.Exec(t, lacuna, "CHECKPOINT")
		}
	}
	const (
		grouped = "SELECT k, time_bucket({width}, ts), %s FROM s WHERE ts >= {from} AND ts < {to} GROUP BY 1, 2 ORDER BY 1, 2"
		ofValue = `duration_where({v} > 50), longest_run({v} > 50), time_avg({v}), integral({v}, 'hour'), time_avg({v}, 'linear'), integral({v}, '1 min', 'linear')`
		// Runs that are no time long are in no group.
		ofValueByHand = `SELECT k, bucket, coalesce(sum(seconds) FILTER (WHERE v > 50), 0),
			(SELECT coalesce(max(ended - started), '0') FROM runs WHERE (runs.k, runs.bucket) = (pieces.k, pieces.bucket)),
			sum(v * seconds) / sum(seconds) FILTER (WHERE v IS NOT NULL), sum(v * seconds) / 3600,
			sum(middle * seconds) / sum(seconds) FILTER (WHERE v IS NOT NULL), sum(middle * seconds) / 60 FROM pieces GROUP BY 1, 2 ORDER BY 1, 2`
		gainByHand = `SELECT k, bucket, coalesce(sum(gain * seconds / step), 0), sum(gain * seconds / step) / sum(seconds) FILTER (WHERE step > 0) FROM pieces GROUP BY 1, 2 ORDER BY 1, 2`
		noGlitch   = "(v < before AND after >= before) IS NOT TRUE"
	)
	for _, c := range []struct{ value, sql, byHand, kept string }{
		{"gauge", fmt.Sprintf(grouped, ofValue), ofValueByHand, "true"},
		{"sparse", fmt.Sprintf(grouped, ofValue), ofValueByHand, "true"},
		{"counter", fmt.Sprintf(grouped, "increase({v}), rate({v})"), gainByHand, noGlitch},
		{"register", fmt.Sprintf(grouped, "increase({v}), rate({v})"), gainByHand, noGlitch},
		{"gauge", fmt.Sprintf(grouped, "increase({v}), rate({v})"), gainByHand, noGlitch},
		{"gauge", fmt.Sprintf(grouped, "delta({v})"), "SELECT k, bucket, coalesce(sum(next_v - v) FILTER (WHERE next_ts <= closes), 0) FROM pieces GROUP BY 1, 2 ORDER BY 1, 2", "true"},
		{"sparse", "SELECT * FROM episodes(s, {v} > 50 AND ts >= {from} AND ts < {to}, {v}) ORDER BY 1, 2", "SELECT k, started, ended, ended - started, peak FROM runs ORDER BY 1, 2", "true"},
	} {
		for _, width := range []string{"'17 min'", "'2 h'", "'7 days'"} {
			if strings.Contains(c.sql, "episodes") {
				width = "'7 days'"
			}
			fill := strings.NewReplacer("{v}", c.value, "{kept}", c.kept, "{width}", "interval "+width, "{from}", instant(random.IntN(6000)), "{to}", instant(20000+random.IntN(10000))).Replace
			got, want := rowsOf(t, lacuna, fill(c.sql)), rowsOf(t, postgres, fill(byHand+c.byHand))
			if len(want) == 0 || len(got) != len(want) {
				t.Errorf("%s\ngives %d rows, and by hand %d", fill(c.sql), len(got), len(want))
			} else if !slices.EqualFunc(got, want, answer.Row.Equal) {
				t.Errorf("%s\ngives %v\nand by hand %v", fill(c.sql), got, want)
			}
		}
	}
}
