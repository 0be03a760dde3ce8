package kmon

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/kmon/internal/watch"
	"lacuna/sqlplan"
)

// eachSecond is a stream whose two sensors have reported 0 for a minute, up to the time when a test begins.
const eachSecond = `CREATE STREAM s (k int, ts timestamptz, v float8, PRIMARY KEY (k, ts)) WITH (period = '1s');
	INSERT INTO s SELECT k, now() + i * interval '1s', 0 FROM generate_series(-60, 1) i, generate_series(1, 2) k`

// send waits, and then has a sensor's next readings arrive in one commit.
func (s *simulated) send(wait time.Duration, k int, values ...int) {
	time.Sleep(wait)
	s.query(fmt.Sprintf("INSERT INTO s SELECT %d, (SELECT max(ts) FROM s WHERE k = %[1]d) + i * interval '1s', v FROM unnest(ARRAY%s) WITH ORDINALITY AS next(v, i)",
		k, strings.ReplaceAll(fmt.Sprint(values), " ", ", ")))
}

// want checks the changes of an alert so far.
func (s *simulated) want(alert, changes string) {
	s.Helper()
	time.Sleep(300 * time.Millisecond)
	got := s.query("SELECT concat(string_agg(state || ' ' || labels::text, ', ' ORDER BY id)) FROM lacuna.alert_history WHERE alert = '" + alert + "'")[0]
	if got = strings.NewReplacer(`"`, "", ": ", "=").Replace(got); got != changes {
		s.Errorf("%s has had %q, and should have had %q", alert, got, changes)
	}
}

func TestReadingsLaterThanTheWindowIsLong(t *testing.T) {
	for name, delay := range map[string]time.Duration{"within grace": 7 * time.Second, "overdue": 50 * time.Second} {
		t.Run(name, func(t *testing.T) {
			inSimulatedTime(t, eachSecond, func(s *simulated) {
				alerts := map[string]string{
					"peak":   "SELECT k FROM s WHERE k = 1 GROUP BY k HAVING max(v) > 10 WITH HISTORY '3s'",
					"brief":  "SELECT k FROM s WHERE k = 1 AND v > 10 WITH HISTORY '100ms'",
					"often":  "SELECT k FROM s WHERE k = 1 GROUP BY k HAVING count(*) FILTER (WHERE v > 10) >= 4 WITH HISTORY '6s'",
					"latest": "SELECT k FROM s WHERE k = 1 AND v > 10 WITH LATEST",
					"whole":  "SELECT k FROM s WHERE k = 1 AND v > 10 WITH HISTORY '100ms' LIMIT 5",
					"apart":  "SELECT a.k FROM s a JOIN s b ON a.ts = b.ts WHERE a.k = 1 AND b.k = 2 AND a.v > b.v + 10 WITH HISTORY '3s'",
				}
				for name, query := range alerts {
					s.query("CREATE ALERT " + name + " AS " + query)
				}
				for range delay / time.Second {
					s.send(time.Second, 2, 0)
				}
				for range 12 {
					s.send(time.Second, 2, 0)
					s.send(0, 1, 50)
				}
				for name := range alerts {
					s.want(name, strings.Repeat("possible {k=1}, ", int(delay/(30*time.Second)))+"firing {k=1}")
				}
			})
		})
	}
}

func TestExcursionInsideABatch(t *testing.T) {
	inSimulatedTime(t, eachSecond, func(s *simulated) {
		alerts := map[string]string{
			"often": "SELECT k FROM s GROUP BY k HAVING count(*) FILTER (WHERE v > 10) >= 4 WITH HISTORY '6s'",
			"mean":  "SELECT k FROM s GROUP BY k HAVING avg(v) > 30 WITH HISTORY '6s'",
			"slots": "SELECT k FROM s GROUP BY k HAVING min(v) > 10 WITH HISTORY 4 ROWS",
			"whole": "SELECT k FROM s GROUP BY k HAVING count(*) FILTER (WHERE v > 10) >= 4 WITH HISTORY '6s' LIMIT 5",
		}
		for name, query := range alerts {
			s.query("CREATE ALERT " + name + " AS " + query)
		}
		s.send(3*time.Second, 1, 50, 50, 50)
		s.send(4*time.Second, 1, 50, 0, 0, 0)
		s.send(4*time.Second, 1, 0, 0, 0, 0)
		for name := range alerts {
			s.want(name, "firing {k=1}, resolved {k=1}")
		}
	})
}

func TestHealthyCountIsSteady(t *testing.T) {
	inSimulatedTime(t, eachSecond, func(s *simulated) {
		// Sensor 2 jitters by a tenth of its period.
		s.query("TRUNCATE s; INSERT INTO s SELECT k, now() - i * interval '1s' + (k - 1) * (i % 3) * interval '-0.1s', 0 FROM generate_series(0, 60) i, generate_series(1, 2) k")
		s.query("CREATE ALERT few AS SELECT k FROM s GROUP BY k HAVING count(*) < 3 WITH HISTORY '3s'")
		s.query("CREATE ALERT whole AS SELECT k FROM s GROUP BY k HAVING count(*) < 3 WITH HISTORY '3s' LIMIT 5")
		began := time.Now()
		for i := 1; i <= 20; i++ {
			time.Sleep(time.Until(began.Add(time.Duration(i)*time.Second + time.Duration(i%4)*300*time.Millisecond)))
			s.query(fmt.Sprintf("INSERT INTO s SELECT k, to_timestamp(%d) + (k - 1) * %d * interval '-0.05s', 0 FROM generate_series(1, 2) k", began.Unix()+int64(i), i*i%5))
		}
		s.want("few", "")
		s.want("whole", "")
	})
}

func TestReplacedAlertKeepsItsInstances(t *testing.T) {
	inSimulatedTime(t, eachSecond, func(s *simulated) {
		s.query("CREATE ALERT renamed AS SELECT k, v FROM s WHERE v > 10 WITH LATEST")
		s.query("CREATE ALERT computed AS SELECT k + 1 AS next, k, v FROM s WHERE v > 10 WITH LATEST")
		s.query("CREATE ALERT finer AS SELECT 'hot' AS what FROM s HAVING max(v) > 10 WITH LATEST")
		s.send(time.Second, 1, 50)
		s.want("renamed", "firing {k=1}")
		s.restart(func() {})
		s.query("CREATE OR REPLACE ALERT renamed AS SELECT k AS sensor, v FROM s WHERE v > 10 WITH LATEST")
		s.query("CREATE OR REPLACE ALERT computed AS SELECT k + 1 AS k, k AS next, v FROM s WHERE v > 10 WITH LATEST")
		s.query("CREATE OR REPLACE ALERT finer AS SELECT k FROM s WHERE v > 10 WITH LATEST")
		s.want("renamed", "firing {k=1}")
		// Sensor 2 is not one of its channels, and need not report.
		s.send(time.Second, 1, 0)
		s.want("renamed", "firing {k=1}, resolved {sensor=1}")
		s.want("computed", "firing {k=1, next=2}, resolved {k=2, next=1}")
		s.want("finer", "firing {}, firing {k=1}, resolved {k=1}")
		s.send(time.Second, 2, 0)
		time.Sleep(21 * time.Second)
		s.want("finer", "firing {}, firing {k=1}, resolved {k=1}, resolved {}")
	})
}

// On a large fleet the first run outlasts a period, so every channel reports while it goes on.
func TestChannelsTurnColdThoughRunsOutlastTheirPeriod(t *testing.T) {
	inSimulatedTime(t, eachSecond+"; CREATE ALERT a AS SELECT k FROM s WHERE v > 10 WITH HISTORY '1 min'", func(s *simulated) {
		runs := 0
		must(s, s.engine.Background(context.Background(), nil, func(call *sqlplan.Call) error {
			w := s.manager.hub.Watch(call.Env().Context, watch.Options{Plan: func(snapshot archive.Snapshot) (*sqlplan.Standing, error) {
				query, err := call.StandAlert(snapshot.Relation("public", "a"), snapshot)
				return query.Standing, err
			}})
			defer w.Close()
			for range 4 {
				must(s, w.Step(time.Second, func(*watch.Update) error {
					runs++
					s.send(time.Second, 1, 0)
					time.Sleep(100 * time.Millisecond)
					return nil
				}))
			}
			return nil
		}))
		if runs != 1 {
			s.Errorf("the query ran %d times, with no reading that could give a row", runs)
		}
	})
}

func TestChannelThatNeverReportsIsPossibleSoonAfterItStarts(t *testing.T) {
	inSimulatedTime(t, `CREATE STREAM s (k int, ts timestamptz, n int, v float8, PRIMARY KEY (k, ts)) WITH (sequence = 'n');
		CREATE PRODUCER p ON s WHERE k = 1 WITH (starts = '2000-01-01 00:00:10Z');
		CREATE ALERT a AS SELECT k FROM s WHERE v > 10 WITH HISTORY '1 min'`, func(s *simulated) {
		s.want("a", "")
		time.Sleep(10 * time.Second)
		s.want("a", "possible {k=1}")
	})
}
