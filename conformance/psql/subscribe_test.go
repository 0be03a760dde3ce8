package psql

import (
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestSubscriptionShowsASilentSensor(t *testing.T) {
	server := harness.Start(t, harness.Options{})
	conn, term := server.Connect(t), openTerminal(t, server.URL())
	harness.Exec(t, conn, `CREATE STREAM temps (freezer int, ts timestamptz, temp float8, PRIMARY KEY (freezer, ts)) WITH (period = '1h', grace = '200ms');
		INSERT INTO temps VALUES (2, now(), 5)`)
	term.press("COPY (SUBSCRIBE SELECT freezer, answer_class FROM (SELECT DISTINCT freezer FROM temps WHERE temp > -15 WITH HISTORY '1h') warm) TO STDOUT CSV;\n")
	term.await("\n1,2,certain")
	harness.Exec(t, conn, "INSERT INTO temps VALUES (1, now() - interval '59 min 59s', -20)")
	// Nothing more is written, and freezer 1 misses a reading.
	term.await("\n1,1,candidate")
	harness.Exec(t, conn, "INSERT INTO temps SELECT 1, min(ts) + interval '1h', -20 FROM temps")
	term.await("\n-1,1,candidate")
	term.press("\x03")
	term.await("canceling statement due to user request")
	term.await(prompt)
}
