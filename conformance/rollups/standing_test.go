package rollups

import (
	"testing"

	"lacuna/conformance/internal/harness"
)

const live = `SET TimeZone = 'UTC';
	CREATE STREAM raw (site int, meter int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 50), PRIMARY KEY (site, meter, ts)) WITH (period = '20 min');
	CREATE CONTINUOUS QUERY hourly AS SELECT meter, time_bucket('1h', ts) AS hour, sum(v) AS total FROM raw GROUP BY 1, 2;
	CREATE VIEW recent AS SELECT generate_series(date_trunc('hour', now()) - interval '12h', now(), '20 min') AS ts;
	INSERT INTO raw SELECT 1, meter, ts, 1 FROM recent, generate_series(1, 2) meter;`

func TestSubscriptionsAndAlerts(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, live)
	harness.Exec(t, conn, "CHECKPOINT")
	const high = "SELECT meter, total FROM hourly WHERE total > 40"
	harness.Exec(t, conn, "CREATE ALERT high AS "+high+" WITH HISTORY '1 day' ANSWERS CERTAIN")
	followers := []*harness.Follower{harness.Follow(t, server, high), harness.Follow(t, server, "SELECT meter, total FROM ("+high+" WITH HISTORY '1 day' ANSWERS CERTAIN) h")}
	for _, step := range []struct{ v, rows, states string }{{"50", "2|52", "2 firing"}, {"1", "", ""}} {
		harness.Exec(t, conn, "UPDATE raw SET v = "+step.v+" WHERE meter = 2 AND ts = (SELECT min(ts) + interval '4h' FROM raw)")
		harness.Exec(t, conn, "ALTER STREAM raw SET (max_future = '"+step.v+" days')")
		for _, f := range followers {
			f.Expect(t, harness.BagOf(step.rows))
		}
		harness.Eventually(t, "the alert", func() bool {
			// An alert is resolved only once its channels have reported after its row was seen to leave.
			harness.Exec(t, conn, "INSERT INTO raw VALUES (1, 2, now(), 0)")
			return harness.Text(t, conn, "SELECT concat_ws(' ', labels ->> 'meter', state) FROM lacuna.alerts WHERE state = 'firing'") == step.states
		})
	}
}
