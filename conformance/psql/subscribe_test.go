package psql

import (
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestSubscriptionShowsASilentSensor(t *testing.T) {
	server := harness.Start(t, harness.Options{})
	conn, term := server.Connect(t), openTerminal(t, server.URL())
	harness.Exec(t, conn, `CREATE STREAM temps (freezer int, ts timestamptz, temp float8, PRIMARY KEY (freezer, ts)) WITH (period = '1s', grace = '200ms');
		INSERT INTO temps VALUES (1, now(), -20), (2, now(), 5)`)
	term.press("COPY (SUBSCRIBE SELECT freezer, answer_class FROM (SELECT DISTINCT freezer FROM temps WHERE temp > -15 WITH HISTORY '1h') warm) TO STDOUT CSV;\n")
	term.await("\n1,2,certain")
	// Nothing is written, and freezer 1 misses a reading.
	term.await("\n1,1,candidate")
	harness.Exec(t, conn, "INSERT INTO temps SELECT 1, (SELECT min(ts) FROM temps) + n * interval '1s', -20 FROM generate_series(1, 600) n")
	term.await("\n-1,1,candidate")
	term.press("\x03")
	term.await("canceling statement due to user request")
	term.await(prompt)
}
