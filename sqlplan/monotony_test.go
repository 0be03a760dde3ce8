package sqlplan_test

import (
	"fmt"
	"strings"
	"testing"

	"lacuna/sqlplan"
)

// A gap is cut, and a run skipped, by the values at its ends. Where clocks go back across
// midnight, or skip, those are not the extremes.
func TestFunctionsOfTimeAgreeWithPlainQueriesAcrossClockChanges(t *testing.T) {
	for _, change := range []struct{ zone, at string }{
		{"America/St_Johns", "2010-11-07 02:31Z"},
		{"America/Goose_Bay", "1988-10-30 02:01Z"},
		{"America/Havana", "2011-11-13 05:00Z"},
		{"Australia/Lord_Howe", "2011-04-02 15:00Z"},
		{"Pacific/Apia", "2011-12-30 10:00Z"},
		{"Europe/London", "2011-03-27 01:00Z"},
		// A minute into the new year, the clocks go back into the old.
		{"America/Phoenix", "1944-01-01 06:01Z"},
	} {
		client := newFixture(t, sqlplan.Options{}).client("")
		must := func(format string, args ...any) string {
			t.Helper()
			if err := client.session.Query(t.Context(), fmt.Sprintf(format, args...), client); err != nil {
				t.Fatalf("%s: %v", fmt.Sprintf(format, args...), err)
			}
			return client.take(nil)
		}
		from, to := fmt.Sprintf("timestamptz '%s' - interval '91 min'", change.at), fmt.Sprintf("timestamptz '%s' + interval '149 min'", change.at)
		must(`SET timezone = '%s'; CREATE TABLE truth AS SELECT ts FROM generate_series(%s, %s, '1 min') ts;
			CREATE STREAM lost (ts timestamptz PRIMARY KEY) WITH (period = '1 min', earliest = '1900-01-01'); INSERT INTO lost SELECT min(ts) FROM truth;
			CREATE STREAM whole (ts timestamptz PRIMARY KEY) WITH (period = '1 min', earliest = '1900-01-01'); INSERT INTO whole SELECT ts FROM truth; CHECKPOINT`, change.zone, from, to)
		for _, e := range []string{
			"ts::date", "ts::timestamp", "ts::timestamp::date", "ts::timestamp::timestamptz", "ts::date::timestamptz", "extract(year FROM ts)",
			"date_trunc('hour', ts)", "date_trunc('day', ts)", "date_trunc('week', ts)", "date_trunc('year', ts)", "date_trunc('day', ts, 'America/St_Johns')",
			"time_bucket('45 min', ts)", "time_bucket('1 day', ts)", "time_bucket('1 month', ts)", "time_bucket('1 day', ts, 'America/St_Johns')",
			"date_bin('1 day', ts, '2000-01-01')", "(ts + interval '1 day')::date", "ts::time", "ts AT TIME ZONE 'America/St_Johns'",
			"(ts AT TIME ZONE 'UTC') AT TIME ZONE 'Europe/London'", "date_trunc('hour', (ts AT TIME ZONE 'UTC') AT TIME ZONE 'Europe/London')",
			"extract(minute FROM ts)", "extract(hour FROM ts)", "date_part('DOW', ts)", "extract(day FROM ts::date)", "extract(week FROM ts)", "extract(month FROM ts)",
			"to_char(ts, 'YYYY-MM')", "to_char(ts, 'Dy HH12 AM')", "to_char(ts, 'DD TZ')", "to_char(ts::timestamp, 'HH24:MI')",
		} {
			want := must("SELECT %s AS e, count(*) FROM truth GROUP BY 1 ORDER BY 1", e)
			for _, rows := range []string{"lost GROUP BY 1 WITH HISTORY ALL ENDING " + to, "whole GROUP BY 1"} {
				if got := must("SELECT e, count FROM (SELECT %s AS e, count(*) FROM %s) h ORDER BY 1", e, rows); got != want {
					t.Errorf("%s in %s, from %s:\n%swant:\n%s", e, change.zone, rows, got, want)
				}
			}
		}
	}
}

// A reading that is lost off the grid has a range of times. Every instant of it is tried here.
func TestFunctionsOfAnEstimatedTimeHoldEveryInstantAndAreExactIfAllAgree(t *testing.T) {
	client := newFixture(t, sqlplan.Options{}).client("")
	client.query(`SET timezone = 'America/St_Johns'; CREATE STREAM s (k int, ts timestamptz, PRIMARY KEY (k, ts)) WITH (period = '40 min');
		INSERT INTO s SELECT row_number, at + late * interval '1 min' FROM (
			SELECT row_number() OVER (), change + step * interval '17 min' AS at
			FROM unnest('{2010-03-14 03:31Z, 2010-03-28 01:00Z, 2010-11-07 02:31Z, 2011-01-01 03:30Z}'::timestamptz[]) change, generate_series(-12, 6) step
		) starts, unnest('{0, 43, 122}'::int[]) late;
		CREATE TABLE ends AS SELECT k, min(ts), max(ts) FROM s GROUP BY k`)
	for _, e := range []string{
		"ts::date", "ts::time", "ts AT TIME ZONE 'Europe/London'", "(ts AT TIME ZONE 'UTC') AT TIME ZONE 'Europe/London'", "ts::timestamp::timestamptz",
		"extract(hour FROM ts)", "extract(dow FROM ts)", "date_part('day', ts)", "extract(month FROM ts)", "extract(year FROM ts)",
		"time_bucket('1 day', ts)", "date_trunc('hour', ts AT TIME ZONE 'Asia/Tokyo')", "to_char(ts AT TIME ZONE 'Asia/Tokyo', 'YYYYMMDD')::int", "to_char(ts, 'HH24')::int",
	} {
		got := client.query(fmt.Sprintf(`SELECT count(*) AS slots, count(*) FILTER (WHERE least < low OR most > high) AS wrong,
				count(*) FILTER (WHERE least = most AND (low = high) IS NOT TRUE) AS loose
			FROM (SELECT lower_bound(ts) AS a, upper_bound(ts) AS b, lower_bound(%[1]s) AS low, upper_bound(%[1]s) AS high
				FROM s JOIN ends USING (k) WHERE ts < max AND is_missing(ts) AND upper_bound(ts) < max WITH HISTORY ALL ENDING '2011-01-02Z') h,
			LATERAL (SELECT min(%[1]s) AS least, max(%[1]s) AS most FROM (SELECT generate_series(a, b, '30s') UNION SELECT b) every (ts)) truth`, e))
		if !strings.HasSuffix(got, "\n76|0|0\nSELECT 1\n") {
			t.Errorf("%s:\n%s", e, got)
		}
	}
}

func TestSecondsOfAnIntervalAreBoundedThoughAYearComparesAs360Days(t *testing.T) {
	client := newFixture(t, sqlplan.Options{}).client("")
	client.query(`CREATE STREAM s (ts timestamptz PRIMARY KEY, up interval CHECK (up BETWEEN '0' AND '400 days')) WITH (period = '1h');
		INSERT INTO s VALUES ('2024-01-01Z', NULL)`)
	got := client.query(`SELECT holds FROM (SELECT upper_bound(extract(epoch FROM up)) BETWEEN extract(epoch FROM interval '1 year 40 days') AND 4e7 AS holds
		FROM s WHERE ts = '2024-01-01Z' WITH HISTORY ALL ANSWERS CERTAIN) h`)
	if want := "holds\nt\nSELECT 1\n"; got != want {
		t.Errorf("got %s", got)
	}
}
