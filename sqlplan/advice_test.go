package sqlplan_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lacuna/sqlplan"
)

// Each case's stream has these columns, and readings i minutes into 2024.
const (
	adviceColumns = `("the key's" text, ts %s, "Temp °C" %s, PRIMARY KEY ("the key's", ts))`
	oddKey        = `E'o''dd \\ "key"; --\n'`
	wave          = `round((20 + 5 * sin(i / 9.0))::numeric, 1)`
)

type adviceCase struct {
	name, timeType, offset, valueType, options string
	// minutes lists the i of the odd channel's readings, and value gives them. The other channel is healthy.
	minutes, value string
	before         string
	// want lists the kinds of finding that the case is about, and after is true once their statements have run.
	want  []string
	after string
}

var adviceCases = []adviceCase{
	{name: "nothing declared", want: []string{"suggested period", "suggested range", "suggested rate"},
		after: `SELECT period = '1 min' AND measure_options[1] LIKE '%max_change%' FROM lacuna.streams`},
	{name: "integers", valueType: "smallint", value: "32700 + i % 60", want: []string{"suggested range"},
		after: `SELECT measure_options[1] LIKE '%to infinity' FROM lacuna.producers`},
	{name: "a register", valueType: "numeric(12, 3)", value: "i * 0.25", before: `DELETE FROM $s WHERE "the key's" = 'fine'`, want: []string{"suggested direction"}},
	{name: "periods that differ", minutes: "generate_series(0, 3000, 5)", before: `CREATE PRODUCER "p's" ON $s WITH ("Temp °C".max_change = '9 per 1 min')`,
		want:  []string{"suggested period", "suggested period"},
		after: `SELECT array_agg(period ORDER BY period) = '{1 min, 5 min}' FROM lacuna.producers WHERE period IS NOT NULL`},
	{name: "a jump", options: `"Temp °C".max_change = '1 per 1 min'`, value: wave + " + 30 * (i > 100)::int", want: []string{"broken max_change"}},
	{name: "a fall", options: `"Temp °C".nondecreasing = true`, want: []string{"broken nondecreasing", "broken nondecreasing"}},
	{name: "a producer's limits", before: `CREATE PRODUCER "p's" ON $s WHERE "the key's" <> 'fine' WITH ("Temp °C".range = '0 to 22', "Temp °C".max_change = '0.1 per 1 min')`,
		want: []string{"broken max_change", "broken range"}, after: `SELECT measure_options[2] LIKE '%=0 to 30' FROM lacuna.producers WHERE producer = 'p''s'`},
	{name: "sentinels", valueType: "real", options: `"Temp °C".unknown_when = '"Temp °C" = 85'`,
		value: "CASE i WHEN 7 THEN -999.9 WHEN 2900 THEN 65535 WHEN 2950 THEN 85 ELSE " + wave + " END", want: []string{"likely sentinel", "likely sentinel"},
		after: `SELECT count = 3 FROM (SELECT count(*) FROM $s WHERE is_missing("Temp °C") WITH HISTORY ALL) h`},
	{name: "a flat line", timeType: "timestamp", offset: "+09", options: "zone = 'Asia/Tokyo', period = '1 min'", value: "CASE WHEN i >= 1500 THEN 17.77 ELSE " + wave + " END", want: []string{"flat line"},
		after: `SELECT count = 1500 FROM (SELECT count(*) FROM $s WHERE is_missing("Temp °C") AND ts <= '2024-01-03 02:00' WITH HISTORY ALL ENDING '2024-02-01Z') h`},
	{name: "a death", options: "period = '1 min'", minutes: "generate_series(0, 100)", want: []string{"long dead"}, after: `SELECT count(*) = 0 FROM lacuna.gaps`},
	{name: "slower than declared", options: "period = '1 min'", minutes: "(SELECT generate_series(0, 1999) UNION SELECT generate_series(2000, 3000, 10))",
		want: []string{"slower rate"}, after: `SELECT count(*) = 0 FROM lacuna.gaps`},
	{name: "slower for longer than the sample", options: "period = '1 min'", minutes: "(SELECT generate_series(0, 99) UNION SELECT generate_series(100, 3000, 2))",
		want: []string{"slower rate"}, after: `SELECT count(*) = 0 FROM lacuna.gaps`},
	{name: "slower than learned", minutes: "(SELECT generate_series(0, 1999) UNION SELECT generate_series(2000, 3000, 10))",
		want: []string{"slower rate"}, after: `SELECT count(*) = 0 FROM lacuna.gaps`},
}

func TestEachStatementOfAdviceRunsAndSettlesItsFinding(t *testing.T) {
	for i, c := range adviceCases {
		t.Run(c.name, func(t *testing.T) {
			if i%4 == 0 {
				c.run(t, newCluster(t).nodes[0].client(""))
			}
			c.run(t, newFixture(t, sqlplan.Options{}).client(""))
		})
	}
}

func (c adviceCase) run(t *testing.T, client *transcript) {
	must := func(sql string) string {
		t.Helper()
		sql = strings.ReplaceAll(sql, "$s", `"a schema"."it's ""s"""`)
		if err := client.session.Query(t.Context(), sql, client); err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		return client.take(nil)
	}
	start, end := cmp.Or(c.timeType, "timestamptz")+" '2024-01-01 00:00Z'", "2024-01-03 02:00"+cmp.Or(c.offset, "Z")
	must(`CREATE SCHEMA "a schema"; CREATE STREAM $s ` + fmt.Sprintf(adviceColumns, cmp.Or(c.timeType, "timestamptz"), cmp.Or(c.valueType, "float8")) + " WITH (" + cmp.Or(c.options, "time = ts") + ")")
	for _, channel := range [][3]string{{oddKey, cmp.Or(c.value, wave), cmp.Or(c.minutes, "generate_series(0, 3000)")}, {"'fine'", wave, "generate_series(0, 3000)"}} {
		must(fmt.Sprintf("INSERT INTO $s SELECT %s, %s + i * interval '1 min', %s FROM %s AS m (i)", channel[0], start, channel[1], channel[2]))
	}
	must(c.before + "; SET lacuna.history_end = '" + end + "'; SET timezone = 'America/Lima'")
	advice := func() (kinds, statements []string) {
		_, rows, _ := strings.Cut(must(`SELECT '<row>' || finding || '<sql>' || statement || '<end>' FROM lacuna.advice WHERE stream = 'a schema.it''s "s"'`), "<row>")
		for row := range strings.SplitSeq(rows, "<row>") {
			finding, statement, _ := strings.Cut(row, "<sql>")
			statement, _, _ = strings.Cut(statement, "<end>")
			if kind, _, _ := strings.Cut(finding, ":"); slices.Contains(c.want, kind) {
				kinds, statements = append(kinds, kind), append(statements, statement)
			} else if row != "" && !strings.HasPrefix(kind, "suggested") {
				t.Errorf("a needless finding: %s", finding)
			}
		}
		slices.Sort(kinds)
		return kinds, statements
	}
	kinds, statements := advice()
	if !slices.Equal(kinds, c.want) {
		t.Fatalf("found %q, want %q", kinds, c.want)
	}
	for _, statement := range statements {
		must(statement)
	}
	if kinds, _ := advice(); kinds != nil {
		t.Errorf("%q remain after %q", kinds, statements)
	}
	if got := must(cmp.Or(c.after, "SELECT true")); !strings.HasSuffix(got, "\nt\nSELECT 1\n") {
		t.Errorf("after %q, %s gives:\n%s", statements, c.after, got)
	}
}
