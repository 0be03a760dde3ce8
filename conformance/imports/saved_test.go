package imports

import (
	"os"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

func saved(args string) []string { return strings.Fields("testdata/saved/" + args) }

// The files are made after the shapes of exports from loggers, utilities and weather services.
func TestFilesAsPeopleSaveThem(t *testing.T) {
	s := start(t)
	for _, c := range []struct{ args, output, sql, rows string }{
		{"zone-in-header.csv", "period = '1h'", "SELECT min(date_time), count(temp_c), max(temp_c) FROM zone_in_header", "2023-07-14 13:00:00+00|10|24.5"},
		{"hour-column.csv", "9 readings on 1 channel", "SELECT * FROM hour_column ORDER BY time LIMIT 2", "7|2023-01-14 01:00:00+00|41\n7|2023-01-14 02:00:00+00|39"},
		{"old-dates.csv", "1 missing", "SELECT min(yyyymmdd), count(*) FROM old_dates", "1962-01-14 00:00:00+00|4"},
		{"time-in-parts.txt", "1 missing", "SELECT min(time), count(*), count(atmp) FROM time_in_parts", "2023-07-14 08:00:00+00|4|3"},
		{"preamble.csv", "line 6 was taken as the header", "SELECT meter_id, count(usage) FROM preamble GROUP BY 1", "5501|4"},
		{"row-a-day.csv", "1 missing", "SELECT count(*), max(time) FILTER (WHERE value = 1.8) FROM row_a_day", "11|2023-07-15 18:00:00+00"},
		{"two-rates.csv", "no period was declared", "SELECT count(*) FROM two_rates", "11"},
		{"autumn-hour.csv --zone Europe/Brussels", "No gaps", `SELECT array_agg(kwh ORDER BY "from") FROM autumn_hour`, "{0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8}"},
		{"short-header.txt", "3 readings", "SELECT array_agg(kw ORDER BY time) FROM short_header", "{0.4,0.5,0.3}"},
		{"separator-rows.csv", "Read 3 rows", "SELECT array_agg(co ORDER BY time) FROM separator_rows", "{1.5,1.7,1.6}"},
		{"nested.json", "PRIMARY KEY (site, date_time)", "SELECT site, array_agg(value ORDER BY date_time) FROM nested GROUP BY 1", "A|{1.5,1.6,1.7}"},
		{"unavailable.csv", "6 readings", "SELECT count(state), max(state) FROM unavailable", "5|21.1"},
		{"units.csv", "stored in W", "SELECT array_agg(power ORDER BY time) FROM units", "{950,1050,980,990}"},
		{"key-case.csv", `{"sensor": "KITCHEN"} and {"sensor": "Kitchen"} differ only by case`, "SELECT count(*) FROM key_case", "4"},
		{"dates-1904.xlsx", "5 readings", "SELECT min(date) FROM dates_1904", "2024-01-01 00:00:00+00"},
		{"durations.xlsx", "4 readings", "SELECT runtime, rain FROM durations ORDER BY time LIMIT 1", "28:48:00|0.25"},
	} {
		s.run("", saved(c.args), 0, c.output)
		s.run("", saved(c.args), 0, ": 0 stored")
		s.expect(c.sql, c.rows)
	}
	s.expect("SELECT string_agg(stream || ' ' || coalesce(period::text, 'none'), ', ' ORDER BY stream) FROM lacuna.streams WHERE stream ~ 'hour_c|old|parts|preamble|row_a|rates|nested'",
		"hour_column 01:00:00, nested 00:15:00, old_dates 1 day, preamble 00:15:00, row_a_day 06:00:00, time_in_parts 00:10:00, two_rates none")
}

func TestFilesThatAreRefused(t *testing.T) {
	s := start(t)
	for file, cause := range map[string]string{
		"null-key.json": `line 1, column meter: "": the key meter is null`, "nem12.csv": "NEM12",
		"cut-short.xlsx": "damaged at byte 6708", "bad-xml.xlsx": "damaged at byte 5597",
	} {
		s.run("", saved(file), 1, cause)
	}
	s.expect("SELECT count(*) FROM lacuna.streams", "0")
}

func TestMonthsAndEventsRaiseNoDoubt(t *testing.T) {
	s := start(t)
	s.run("", saved("monthly.csv --zone Europe/Berlin"), 0, "7 readings")
	s.expect("SELECT period, zone FROM lacuna.streams", "1 mon|Europe/Berlin")
	s.expect("SET lacuna.history_end = '2023-10-31 23:00Z'; SELECT first_ts, missing FROM lacuna.gaps", "2023-07-31 22:00:00+00|1")
	s.run("", saved("monthly.csv --stream utc"), 0, "1 missing in 1 gap")
	july := "SELECT sum(kwh) FROM utc WHERE month >= '2023-07-01Z' AND month < '2023-08-01Z' WITH HISTORY ALL ENDING '2023-11-01Z'"
	if answer := harness.Text(t, s.server.Connect(t), july); !strings.HasPrefix(answer, "310|certain") {
		t.Errorf("July is %s", answer)
	}

	s.run("", saved("zone-in-header.csv"), 0, "No gaps")
	hottest := "SELECT max(temp_c) FROM zone_in_header WITH HISTORY ALL ENDING '2023-07-14 22:00Z'"
	if answer := harness.Text(t, s.server.Connect(t), hottest); !strings.HasPrefix(answer, "24.5|certain") {
		t.Errorf("with a row that only logs an event, the maximum is %s", answer)
	}
}

func TestTheNextFileJoinsTheStream(t *testing.T) {
	s := start(t)
	first, err := os.ReadFile("testdata/saved/hour-column.csv")
	if err != nil {
		t.Fatal(err)
	}
	s.run(string(first), piped("--stream stations"), 0)
	s.run(strings.ReplaceAll(string(first), "\n7,", "\n8,"), piped("--stream stations"), 0, "18 readings on 2 channels")

	s.run("time,hour,power\n2024-03-12 10:00,10,950 W\n", piped("--stream meter"), 0, "only repeat the time")
	s.run("time,hour,power\n2024-03-12 11:00,11,1.2 kW\n", piped("--stream meter"), 0)
	s.run("time,hour,power\n2024-03-12 11:00,11,7 kW\n", piped("--stream meter"), 1, "so it holds one source")
	s.expect("SELECT * FROM meter ORDER BY time", "2024-03-12 10:00:00+00|950\n2024-03-12 11:00:00+00|1200")
	s.expect("COMMENT ON COLUMN meter.power IS NULL", "")
	s.run("time,power\n2024-03-13,1 kW\n2024-03-14,9 W\n", piped("--stream meter"), 1, "does not say which it stores")
}

func TestAnyOptionOfAStream(t *testing.T) {
	s := start(t)
	const file = "ts,seq,Total Wh\n1700000000,1,500000000\n1700000010,2,500000000\n1700000020,2,500000000\n"
	const flags = "--stream s --sequence seq --with total_wh.nondecreasing=true --with repeat_window="
	s.run(file, piped(flags+"1s"), 0, "repeat_window = '1s'", "3 stored")
	s.run(file, piped(flags+"1000ms"), 0, ": 0 stored")
	s.run(file, piped("--stream s --with retention=1d"), 1, "other options than --with gives")
	s.expect("SELECT retention, measure_options, readings FROM lacuna.streams", "NULL|{total_wh.nondecreasing=true}|3")
	s.run(file, piped("--stream t --with speed=1"), 1, "speed")
	s.run(file, piped("--stream t --with period=1s"), 2, "use --period")

	s.run(file, piped("--stream t --sequence seq"), 0, "2 stored")
	s.run(file+"1700000021,2,999000000\n", piped("--stream u --sequence seq"), 1, "line 5", "duplicate key")
}
