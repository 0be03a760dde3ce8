package continuous

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

const readings = "CREATE STREAM readings (sensor int, ts timestamptz, n int, PRIMARY KEY (sensor, ts))"

func insert(second, n int) string {
	return fmt.Sprintf("INSERT INTO readings VALUES (1, %s, %d)", at(second), n)
}

// failure fetches until that fails, and returns the SQLSTATE.
func failure(t *testing.T, f *harness.Follower) string {
	for {
		var refusal *pgconn.PgError
		if _, err := f.Conn.Exec(t.Context(), "FETCH ALL changes"); errors.As(err, &refusal) {
			return refusal.Code
		} else if err != nil {
			t.Fatal(err)
		}
	}
}

func TestEveryCommitIsSent(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, readings+"; "+insert(0, 5))
	// The first is maintained, and the second is run again at each commit.
	followers := []*harness.Follower{harness.Follow(t, server, "SELECT n FROM readings [ROWS 1]"), harness.Follow(t, server, "SELECT n FROM readings ORDER BY ts DESC LIMIT 1")}
	for _, statement := range []string{insert(1, 6), insert(2, 6), "ALTER STREAM readings ADD COLUMN note text", insert(3, 7), "DELETE FROM readings"} {
		harness.Exec(t, conn, statement)
	}
	for _, f := range followers {
		for _, want := range []string{"1|5", "-1|5\n1|6", "-1|6\n1|7", "-1|7"} {
			harness.Expect(t, f.Conn, "FETCH 10 changes", want)
		}
	}
	harness.Exec(t, conn, "DROP STREAM readings")
	for _, f := range followers {
		if code := failure(t, f); code != "55000" {
			t.Errorf("%s ended with %s after a DROP", f.Query, code)
		}
	}
}

func TestSlowSubscriberIsEnded(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn, slow := server.Connect(t), &harness.Follower{Conn: server.Connect(t)}
	harness.Exec(t, conn, readings)
	harness.Exec(t, slow.Conn, `SET lacuna.subscription_backlog = 500; SET statement_timeout = '30s';
		BEGIN; DECLARE changes CURSOR FOR SUBSCRIBE SELECT n FROM readings`)
	patient, want := harness.Follow(t, server, "SELECT n FROM readings"), map[string]int{}
	for i := range 50 {
		harness.Exec(t, conn, insert(i, i))
		want[fmt.Sprint(i)] = 1
	}
	patient.Expect(t, want)
	if code := failure(t, slow); code != "53400" {
		t.Errorf("the slow subscriber ended with %s", code)
	}
}

func TestSubscriberThatHangsUpIsEnded(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn, subscriber := server.Connect(t), server.Connect(t).PgConn()
	harness.Exec(t, conn, readings+"; "+insert(0, 5))
	if rows := subscriber.Exec(t.Context(), "SUBSCRIBE readings"); !rows.NextResult() || !rows.ResultReader().NextRow() {
		t.Fatal(rows.Close())
	}
	if err := subscriber.Conn().Close(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "its session to end", func() bool { return harness.Text(t, conn, "SELECT count(*) FROM pg_stat_activity") == "1" })
}

// A missing slot is no news until its grace is over.
func TestGraceHoldsBackASubscription(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, readings+` WITH (period = '1h', grace = '20 min');
		INSERT INTO readings VALUES (1, now() - interval '70 min', 1), (2, now() - interval '85 min', 2)`)
	f := harness.Follow(t, server, "SELECT sensor, n, answer_class FROM (SELECT sensor, n FROM readings WHERE n > 0 WITH HISTORY '1 day') h")
	f.Expect(t, harness.BagOf("1|1|certain\n2|2|certain\n2|NULL|candidate"))
	harness.Exec(t, conn, "ALTER STREAM readings SET (grace = '5 min')")
	f.Expect(t, harness.BagOf("1|1|certain\n2|2|certain\n2|NULL|candidate\n1|NULL|candidate"))
}

func TestDeadSensorHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, readings+` WITH (period = '1h', grace = '1h');
		INSERT INTO readings VALUES (2, now() - interval '30 days 50 min', 0), (1, now() - interval '90 min', 0), (1, now() - interval '30 min', 12)`)
	f := harness.Follow(t, server, "SELECT n, answer_class FROM (SELECT n FROM readings WHERE sensor = 1 AND n > 0 WITH HISTORY '1 day') h")
	f.Expect(t, harness.BagOf("12|certain"))
}

func TestSlotBecomesOverdueWithNoCommit(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, readings+" WITH (period = '1h', grace = '1s')")
	history := harness.Follow(t, server, "SELECT sensor, answer_class FROM (SELECT sensor FROM readings WHERE sensor > 0 AND n > 0 WITH HISTORY '2h') h WHERE sensor = 1")
	gaps := harness.Follow(t, server, "SELECT channel, reason FROM lacuna.gaps")
	harness.Exec(t, conn, "INSERT INTO readings VALUES (1, now() - interval '1h', 0)")
	history.Expect(t, harness.BagOf("1|candidate"))
	gaps.Expect(t, harness.BagOf(`{"sensor": 1}|silence`))
}

func TestSubscriptionToTheCatalogSeesLaterWrites(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, readings+` WITH (period = '1h');
		INSERT INTO readings VALUES (1, now() - interval '90 min', 0), (2, now() - interval '90 min', 0)`)
	gaps := harness.Follow(t, server, "SELECT channel FROM lacuna.gaps")
	channels := harness.Follow(t, server, "SELECT stream, sum(received) FROM lacuna.channels GROUP BY stream")
	gaps.Expect(t, harness.BagOf(`{"sensor": 1}`+"\n"+`{"sensor": 2}`))
	channels.Expect(t, harness.BagOf("readings|2"))
	harness.Exec(t, conn, `INSERT INTO readings VALUES (1, now() - interval '30 min', 0);
		CREATE STREAM events (ts timestamptz) WITH (complete); INSERT INTO events VALUES (now())`)
	gaps.Expect(t, harness.BagOf(`{"sensor": 2}`))
	channels.Expect(t, harness.BagOf("readings|3\nevents|1"))
}

func TestRangeNeedsOneClock(t *testing.T) {
	t.Parallel()
	conn := harness.Start(t, harness.Options{}).Connect(t)
	harness.Exec(t, conn, readings+`; CREATE STREAM wall (ts timestamp, n int);
		CREATE CONTINUOUS QUERY matched AS SELECT count(*) FROM readings [RANGE 1 h] JOIN wall [RANGE 1 h] USING (n)`)
	harness.Expect(t, conn, "SELECT * FROM matched", "0")
	harness.Exec(t, conn, "ALTER STREAM wall SET (zone = 'Asia/Tokyo')")
	_, err := conn.Exec(t.Context(), "SELECT * FROM matched")
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "0A000" {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestJDBC(t *testing.T) {
	t.Parallel()
	java := harness.Program(t, "java", "default-jdk-headless")
	driver := harness.File(t, "/usr/share/java/postgresql.jar", "libpostgresql-jdbc-java")
	server := harness.Start(t, harness.Options{})
	harness.Exec(t, server.Connect(t), readings+"; "+insert(0, 5))
	url := "jdbc:postgresql://" + server.Address + "/lacuna?user=lacuna"
	got := harness.Run(t, harness.Client(t, java, "-XX:TieredStopAtLevel=1", "-cp", driver, "testdata/Subscribe.java", url))
	if want := "1 5, -1 5, 1 12"; strings.TrimSpace(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
