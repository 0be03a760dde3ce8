package kmon

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
	"lacuna/sqlplan/sqltest"
)

// simulated is an engine on a clock that moves only when the test waits.
type simulated struct {
	*testing.T
	dir     string
	engine  *sqlplan.Engine
	manager *Manager
	session *sqlplan.Session
	// seen is how many lines of history have been expected.
	seen int
}

func inSimulatedTime(t *testing.T, setup string, play func(s *simulated)) {
	t.Parallel()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		s := &simulated{T: t, dir: dir}
		s.open(true)
		defer func() { s.close() }()
		s.do("%s", setup)
		play(s)
	})
}

func (s *simulated) open(alerts bool) {
	var err error
	s.engine, err = sqltest.Open(s.dir, sqlplan.Options{})
	must(s, err)
	if s.manager = nil; alerts {
		s.manager = Start(s.engine, zerolog.Nop())
	}
	s.session, err = s.engine.NewSession(sqlplan.SessionOptions{})
	must(s, err)
}

func (s *simulated) close() {
	if s.session.Close(); s.manager != nil {
		s.manager.Close()
	}
	must(s, s.engine.Close())
}

// restart does something while no alert runs.
func (s *simulated) restart(meanwhile func()) {
	s.close()
	s.open(false)
	meanwhile()
	s.close()
	s.open(true)
	time.Sleep(time.Second)
}

type lines struct {
	totals
	text []string
}

func (l *lines) Rows(batch *vector.Batch) error {
	for i := range batch.Len {
		l.text = append(l.text, types.Format(batch.Cols[0].Type, batch.Cols[0].Value(i), types.DefaultStyle()))
	}
	return nil
}

func (s *simulated) query(sql string) []string {
	s.Helper()
	var out lines
	if err := s.session.Query(context.Background(), sql, &out); err != nil {
		s.Fatalf("%v, in %s", err, sql)
	}
	return out.text
}

// do runs a statement, and lets a second pass.
func (s *simulated) do(format string, args ...any) {
	s.Helper()
	s.query(fmt.Sprintf(format, args...))
	time.Sleep(time.Second)
}

// report has the freezers from 1 on report some temperatures, every 10 seconds for a time.
func (s *simulated) report(length time.Duration, temps string) {
	s.Helper()
	for range length / (10 * time.Second) {
		s.query("INSERT INTO temps SELECT n, now(), t FROM unnest(ARRAY[" + temps + "]::float8[]) WITH ORDINALITY u (t, n) WHERE t IS NOT NULL")
		time.Sleep(10 * time.Second)
	}
}

// expect takes the changes since the last call.
func (s *simulated) expect(want string) {
	s.Helper()
	all := s.query(`SELECT concat_ws(' ', (SELECT string_agg(value, '/' ORDER BY key) FROM jsonb_each_text(labels)), state, reason)
		FROM lacuna.alert_history ORDER BY at, labels::text, id`)
	if got := strings.Join(all[s.seen:], ", "); got != want {
		s.Fatalf("the changes are %q, and should be %q", got, want)
	}
	s.seen = len(all)
}

const (
	temps     = "CREATE STREAM temps (freezer int, ts timestamptz, temp float8, PRIMARY KEY (freezer, ts)) "
	everyTen  = temps + "WITH (period = '10s'); INSERT INTO temps SELECT generate_series(1, 2), now() - interval '9s', -20;"
	onChange  = temps + "WITH (heartbeat = '1h'); INSERT INTO temps SELECT generate_series(1, 2), now() - interval '9s', -20;"
	warmGroup = "SELECT freezer, max(temp) FROM temps GROUP BY freezer HAVING max(temp) > -15 WITH HISTORY "
	warmAny   = "SELECT count(DISTINCT freezer) FROM temps WHERE temp > -15 HAVING count(*) > 0 WITH HISTORY "
)

func TestEmptyWindowResolvesNothing(t *testing.T) {
	inSimulatedTime(t, onChange+"CREATE ALERT a AS "+warmGroup+"'1 min'", func(s *simulated) {
		s.report(30*time.Second, "-10, -20")
		s.expect("1 firing")
		s.report(3*time.Minute, "NULL, -20")
		s.restart(func() { time.Sleep(time.Minute) })
		s.report(time.Minute, "NULL, -20")
		s.expect("")
		s.report(10*time.Second, "-20")
		s.expect("1 resolved cleared")
	})
}

func TestAValueHoldsIntoAnAlertsWindow(t *testing.T) {
	const tooLong = "CREATE ALERT a AS SELECT freezer FROM temps GROUP BY freezer HAVING longest_run(temp > -15) >= '1 min' WITH HISTORY '1 min'"
	inSimulatedTime(t, onChange+tooLong, func(s *simulated) {
		s.report(10*time.Second, "-10, -20")
		s.expect("")
		// The run fills the window only as its one reading leaves.
		time.Sleep(2 * time.Minute)
		s.expect("1 firing")
		s.report(20*time.Second, "-20")
		s.expect("1 resolved cleared")
	})
}

func TestInstanceThatCameBeforeItsChannelKeepsFiring(t *testing.T) {
	inSimulatedTime(t, temps+`WITH (heartbeat = '1h'); CREATE TABLE watched AS SELECT 1 AS freezer;
		CREATE ALERT a AS SELECT DISTINCT freezer FROM watched JOIN temps USING (freezer) WHERE temp > -15 WITH HISTORY '1 min'`, func(s *simulated) {
		s.report(10*time.Second, "NULL, -20")
		s.report(10*time.Second, "-10")
		time.Sleep(2 * time.Minute)
		s.expect("1 possible, 1 resolved cleared, 1 firing")
	})
}

func TestEachChannelOfAGroupMustReport(t *testing.T) {
	inSimulatedTime(t, `CREATE STREAM air (site text, room int, ts timestamptz, co2 int, PRIMARY KEY (site, room, ts)) WITH (heartbeat = '1h');
		INSERT INTO air VALUES ('x', 1, now(), 2000), ('x', 2, now(), 400), ('x', 99, now(), 400), ('y', 1, now(), 400);
		CREATE ALERT a AS SELECT site, max(co2) FROM air WHERE room < 10 GROUP BY site HAVING max(co2) > 1000 WITH HISTORY '10s'`, func(s *simulated) {
		time.Sleep(20 * time.Second)
		s.do("INSERT INTO air VALUES ('x', 2, now(), 400), ('y', 1, now(), 400)")
		s.expect("x firing")
		s.do("INSERT INTO air VALUES ('x', 1, now(), 400)")
		s.expect("x resolved cleared")
	})
}

func TestRetiringClosesButMaintenanceDoesNot(t *testing.T) {
	inSimulatedTime(t, everyTen+"CREATE ALERT a AS "+warmGroup+"'10 min'", func(s *simulated) {
		s.report(10*time.Second, "-10, -10")
		time.Sleep(time.Minute)
		s.expect("1 firing, 2 firing")
		s.do("ALTER STREAM temps EXPECT NOTHING WHERE freezer = 1 FROM now(), EXPECT NOTHING WHERE freezer = 2 FROM now() UNTIL now() + interval '1 day'")
		s.expect("1 resolved retired")
		// Its warm reading is still in the window.
		s.restart(func() {})
		time.Sleep(20 * time.Minute)
		s.expect("")
		s.report(10*time.Second, "-10")
		s.expect("1 firing")
	})
}

func TestSilenceAlert(t *testing.T) {
	inSimulatedTime(t, everyTen+"ALTER STREAM temps SET (retire_after = '5 min'); CREATE ALERT a AS SELECT freezer FROM temps WHERE is_missing(temp) WITH LATEST", func(s *simulated) {
		s.report(time.Minute, "-20, -20")
		s.report(20*time.Second, "-20")
		s.expect("")
		s.report(20*time.Second, "-20")
		s.expect("2 firing")
		s.report(time.Minute, "NULL, -20")
		s.expect("2 resolved cleared, 1 firing")
		s.report(5*time.Minute, "NULL, -20")
		s.expect("1 resolved retired")
	})
}

func TestFor(t *testing.T) {
	inSimulatedTime(t, everyTen+"CREATE ALERT a WITH (for = '65s') AS SELECT freezer, temp FROM temps WHERE temp > -15 WITH LATEST", func(s *simulated) {
		s.report(time.Minute, "-10, -20")
		s.report(10*time.Second, "-20, -20")
		s.expect("1 pending, 1 resolved cleared")
		s.report(30*time.Second, "-10")
		s.restart(func() {})
		s.report(30*time.Second, "-11")
		s.expect("1 pending, 2 pending")
		s.report(time.Minute, "-12")
		s.expect("1 firing, 2 possible")
	})
}

func TestForOutlastsAWindowShorterThanThePeriod(t *testing.T) {
	const alert = "CREATE ALERT a WITH (for = '35s') AS SELECT freezer FROM temps WHERE temp > -15 WITH HISTORY '2s'"
	inSimulatedTime(t, everyTen+alert, func(s *simulated) {
		s.report(30*time.Second, "-10, -20")
		s.report(10*time.Second, "-20, -20")
		s.expect("1 pending, 1 resolved cleared")
		s.report(30*time.Second, "-10, -20")
		s.expect("1 pending")
		s.report(30*time.Second, "-10, -20")
		s.expect("1 firing")
	})
}

func TestNoReadingIsMissed(t *testing.T) {
	const warmThenCold = "INSERT INTO temps VALUES (1, now() - interval '0.8s', -10), (1, now() - interval '0.2s', -20), (2, now() - interval '0.2s', -20)"
	for name, c := range map[string]struct{ query, want string }{
		"short window":        {warmGroup + "'10 ms'", "1 firing, 1 resolved cleared"},
		"no screen":           {"SELECT freezer FROM temps GROUP BY freezer HAVING sum(temp) > -15 WITH HISTORY '10 ms'", "1 firing, 1 resolved cleared"},
		"latest":              {"SELECT freezer FROM temps WHERE temp > -15 WITH LATEST", "1 firing, 1 resolved cleared"},
		"short window, whole": {warmAny + "'10 ms'", "firing, resolved cleared"},
		"latest, whole":       {warmAny + "1 ROWS", "firing, resolved cleared"},
	} {
		t.Run(name, func(t *testing.T) {
			inSimulatedTime(t, onChange+"CREATE ALERT a AS "+c.query, func(s *simulated) {
				time.Sleep(time.Minute)
				s.do(warmThenCold)
				s.expect(c.want)
				// What was judged before a restart is not judged again.
				s.restart(func() {})
				s.expect("")
				// It is committed just before a crash, and long out of the window by the next start.
				s.restart(func() { s.do(warmThenCold); time.Sleep(10 * time.Minute) })
				s.expect(c.want)
				// Old backfill is no news.
				s.do("INSERT INTO temps VALUES (1, now() - interval '10 min 30s', -10)")
				s.expect("")
			})
		})
	}
}

func TestRestartRepeatsNoExcursionThatDoubtFollowed(t *testing.T) {
	inSimulatedTime(t, everyTen+"CREATE ALERT a AS SELECT freezer, temp FROM temps WHERE temp > -15 WITH LATEST", func(s *simulated) {
		for _, temps := range []string{"0, -20", "-20, -20", "'NaN', -20", "-20, -20"} {
			s.query("INSERT INTO temps SELECT n, now(), t FROM unnest(ARRAY[" + temps + "]::float8[]) WITH ORDINALITY u (t, n)")
			time.Sleep(8 * time.Second)
		}
		s.expect("1 firing, 1 resolved cleared, 1 possible, 1 resolved cleared")
		s.restart(func() {})
		s.expect("")
	})
}

func TestFailureIsAnAlertAndResolvesNothing(t *testing.T) {
	inSimulatedTime(t, everyTen+"CREATE ALERT a AS SELECT freezer FROM temps WHERE 100 / temp > 5 WITH LATEST", func(s *simulated) {
		s.report(10*time.Second, "10, -20")
		s.report(20*time.Second, "-20, 0")
		s.restart(func() {})
		s.expect("1 firing, failed")
		if got := s.query("SELECT message FROM lacuna.alerts WHERE state = 'failed'"); got[0] != "division by zero" {
			s.Errorf("it fails with %q", got)
		}
		s.report(20*time.Second, "-20, -20")
		s.expect("resolved cleared, 1 resolved cleared")
	})
}

// An unknown grouping value may be that of an instance, which is then still in some world.
func TestVagueRowKeepsInstancesOpen(t *testing.T) {
	inSimulatedTime(t, everyTen+"CREATE ALERT a AS SELECT DISTINCT freezer, temp FROM temps WHERE temp > -15 WITH LATEST", func(s *simulated) {
		s.report(10*time.Second, "-10, -20")
		s.report(30*time.Second, "'NaN', -20")
		s.expect("1/-10 firing, 1 possible")
		s.report(10*time.Second, "-20, -20")
		s.expect("1 resolved cleared, 1/-10 resolved cleared")
	})
}

func TestLimitCutsNoPossibleRow(t *testing.T) {
	inSimulatedTime(t, everyTen+"CREATE ALERT a AS SELECT freezer, temp FROM temps WITH LATEST ORDER BY temp DESC LIMIT 1", func(s *simulated) {
		s.report(10*time.Second, "-10, -20")
		s.seen = len(s.query("SELECT id FROM lacuna.alert_history"))
		s.report(time.Minute, "-10")
		if got := s.query("SELECT labels ->> 'freezer' || ' ' || state FROM lacuna.alerts ORDER BY 1"); strings.Join(got, ", ") != "1 firing, 2 possible" {
			s.Errorf("the states are %q", got)
		}
	})
}

func TestColdChannelIsStirred(t *testing.T) {
	setup := everyTen + "ALTER STREAM temps SET (temp.max_change = '1 per 10s'); CREATE TABLE watched AS SELECT 1 AS freezer;" +
		"CREATE ALERT a AS SELECT freezer FROM temps JOIN watched USING (freezer) WHERE temp > -15 WITH HISTORY '10 min'"
	for name, c := range map[string]struct{ statement, want string }{
		"broken declaration": {"INSERT INTO temps VALUES (1, now(), -35)", "1 possible"},
		"new declaration":    {"ALTER STREAM temps RESET (temp.max_change)", "1 possible"},
		"deletion":           {"DELETE FROM temps WHERE ts > now() - interval '15s'", "1 possible"},
		"correction":         {"UPDATE temps SET temp = -14 WHERE ts > now() - interval '15s'", "1 firing"},
		"table":              {"INSERT INTO watched VALUES (2)", "2 firing"},
		"clock ahead":        {"INSERT INTO temps VALUES (1, now() + interval '0.5s', -14.9)", "1 possible, 1 firing"},
		"truncation":         {"TRUNCATE temps; INSERT INTO temps VALUES (2, now(), -20), (1, now(), -10)", "1 firing"},
	} {
		t.Run(name, func(t *testing.T) {
			inSimulatedTime(t, setup, func(s *simulated) {
				s.report(30*time.Second, "-20, -10")
				s.report(10*time.Second, "NULL, -10")
				s.report(30*time.Second, "-20, -10")
				s.expect("")
				s.do("%s", c.statement)
				s.expect(c.want)
			})
		})
	}
}

func TestWhichAlertsAreIncremental(t *testing.T) {
	inSimulatedTime(t, everyTen+"CREATE TABLE freezers (id int PRIMARY KEY, most float8)", func(s *simulated) {
		for i, c := range []struct {
			query       string
			incremental bool
		}{
			{warmGroup + "'1h'", true},
			{"SELECT temp FROM temps WHERE freezer = 1 AND temp > 0 WITH LATEST", true},
			{"SELECT id FROM freezers JOIN temps ON freezer = id GROUP BY id, most HAVING max(temp) > most WITH HISTORY '1h'", true},
			{"SELECT freezer FROM (SELECT freezer, temp - lag(temp) OVER (PARTITION BY freezer ORDER BY ts) AS rise FROM temps) r WHERE rise > 5 WITH HISTORY '1h'", true},
			{"SELECT freezer FROM temps GROUP BY freezer HAVING longest_run(temp > 0) > '5 min' WITH HISTORY '1h'", true},
			{warmAny + "'1h'", false},
			{"SELECT temp FROM temps WHERE temp > 0 WITH LATEST", false},
			{"SELECT freezer FROM temps WHERE temp > (SELECT avg(temp) FROM temps) WITH LATEST", false},
			{"SELECT freezer FROM temps WHERE freezer IN (1, 9) WITH LATEST", false},
			{warmGroup + "'1h' ENDING now()", false},
			{warmGroup + "'1h' LIMIT 1", false},
		} {
			s.do("CREATE ALERT a%d AS %s", i, c.query)
			if got := s.query(fmt.Sprintf("SELECT incremental::text FROM lacuna.alert_rules WHERE alert = 'a%d'", i)); got[0] != fmt.Sprint(c.incremental) {
				s.Errorf("incremental is %s for %s", got, c.query)
			}
		}
	})
}

// Each run of these takes a tenth of a second, and gives a new row.
func TestWholeRunsShareAQuarterOfTheTime(t *testing.T) {
	inSimulatedTime(t, everyTen, func(s *simulated) {
		ctx, stop := context.WithTimeout(s.Context(), 100*time.Second)
		defer stop()
		var subscribers sync.WaitGroup
		got := make([]lines, 3)
		for i := range got {
			session, err := s.engine.NewSession(sqlplan.SessionOptions{})
			must(s, err)
			subscribers.Go(func() {
				defer session.Close()
				if err := session.Query(ctx, "SUBSCRIBE SELECT now() FROM pg_sleep(0.1)", &got[i]); ctx.Err() == nil {
					s.Error(err)
				}
			})
		}
		subscribers.Wait()
		for _, rows := range got {
			if runs := len(rows.text) / 2; runs < 80 || runs > 90 {
				s.Errorf("one of three ran %d times in 100 seconds", runs)
			}
		}
	})
}
