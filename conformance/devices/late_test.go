package devices

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// scene is a stream s whose two sensors have reported 0 each second for a minute, in simulated time.
type scene struct{ embedded }

func inScene(t *testing.T, play func(*scene)) {
	t.Parallel()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		s := &scene{embedded{t: t, dir: dir}}
		s.start()
		defer func() { s.close() }()
		s.query(`CREATE STREAM s (k int, ts timestamptz, v float8, PRIMARY KEY (k, ts)) WITH (period = '1s');
			INSERT INTO s SELECT k, now() - i * interval '1s', 0 FROM generate_series(0, 60) i, generate_series(1, 2) k`)
		play(s)
	})
}

// send waits, and then has a sensor's next readings arrive in one commit.
func (s *scene) send(wait time.Duration, k int, values ...int) {
	time.Sleep(wait)
	s.query(fmt.Sprintf("INSERT INTO s SELECT %d, (SELECT max(ts) FROM s WHERE k = %[1]d) + i * interval '1s', v FROM unnest(ARRAY%s) WITH ORDINALITY AS next(v, i)",
		k, strings.ReplaceAll(fmt.Sprint(values), " ", ", ")))
}

// want checks the changes of an alert so far.
func (s *scene) want(alert, changes string) {
	s.t.Helper()
	time.Sleep(settling)
	synctest.Wait()
	got := s.query("SELECT string_agg(state || ' ' || labels::text, ', ' ORDER BY id) FROM lacuna.alert_history WHERE alert = '" + alert + "'")[0][0]
	if got = strings.NewReplacer(`"`, "", ": ", "=").Replace(got); got != changes {
		s.t.Errorf("%s has had %q, and should have had %q", alert, got, changes)
	}
}

func TestReadingsLaterThanTheWindowIsLong(t *testing.T) {
	for name, delay := range map[string]time.Duration{"within grace": 7 * time.Second, "overdue": 50 * time.Second} {
		t.Run(name, func(t *testing.T) {
			inScene(t, func(s *scene) {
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
	inScene(t, func(s *scene) {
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
	inScene(t, func(s *scene) {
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
	inScene(t, func(s *scene) {
		s.query("CREATE ALERT renamed AS SELECT k, v FROM s WHERE v > 10 WITH LATEST")
		s.query("CREATE ALERT computed AS SELECT k + 1 AS next, k, v FROM s WHERE v > 10 WITH LATEST")
		s.query("CREATE ALERT finer AS SELECT 'hot' AS what FROM s HAVING max(v) > 10 WITH LATEST")
		s.send(time.Second, 1, 50)
		s.want("renamed", "firing {k=1}")
		s.close()
		s.start()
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
