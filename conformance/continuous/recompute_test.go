// Package continuous checks continuous queries and subscriptions through real clients.
package continuous

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

var seeds = flag.Int("seeds", 4, "how many random histories to check")

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }

// The streams' UNIQUE is broken now and then, on purpose: an answer must not depend on it.
const schema = `
CREATE STREAM c (ts timestamptz, pid int UNIQUE, size int, host text);
CREATE STREAM b (link int, ts timestamptz, pid int8 UNIQUE, flow int, cost numeric, PRIMARY KEY (link, ts));
CREATE STREAM o (ts timestamptz, pid int UNIQUE, flow int, delay float8);
CREATE STREAM f (ts timestamptz, flow int UNIQUE, class text);
CREATE TABLE hosts (host text PRIMARY KEY, site int);`

var queries = []string{
	"SELECT sum(C.size) FROM C [RANGE 400 s], B [RANGE 400 s], O [RANGE 400 s] WHERE C.pid = B.pid AND B.pid = O.pid",
	"SELECT c.pid, size, cost FROM c [RANGE 300 s] JOIN b [RANGE 500 s] USING (pid) WHERE size > 100",
	"SELECT class, count(*), min(size), max(cost), sum(cost) FROM c [RANGE 400 s], b [RANGE 400 s], f [RANGE 600 s] WHERE c.pid = b.pid AND b.flow = f.flow GROUP BY class",
	"SELECT site, count(size), avg(size), count(DISTINCT host) AS hosts FROM c [RANGE 200 s] JOIN hosts USING (host) GROUP BY site HAVING count(*) > 3",
	"SELECT b.flow, sum(delay), avg(delay), count(*) FILTER (WHERE o.pid > b.pid) FROM b [RANGE 300 s], o [RANGE 300 s] WHERE b.flow = o.flow AND b.pid <> o.pid GROUP BY 1",
	"SELECT x.pid, y.host FROM c [RANGE 300 s] x, c [RANGE 250 s] y WHERE x.pid + 1 = y.pid AND x.size < y.size",
	"SELECT count(*), sum(o.pid::int8) FROM b [RANGE 400 s], o [RANGE 400 s], f [RANGE 400 s] WHERE b.pid = o.pid AND b.flow = o.flow AND o.flow = f.flow",
	"SELECT c.pid, delay FROM c [ROWS 50] JOIN o [RANGE 100 s] USING (pid)",
	"SELECT host, size FROM c [ROWS 20] WHERE size > 500",
	"SELECT DISTINCT host, size / 500 AS big FROM c [RANGE 30 s]",
	"SELECT class, max(ts), count(*) FROM f JOIN (SELECT flow FROM o [RANGE 100 s] WHERE delay > 1) slow USING (flow) GROUP BY class",
	"SELECT host, bool_and(size > 100), bool_or(size > 900), bit_and(size - 500), bit_or(DISTINCT size) FROM c [RANGE 30 s] GROUP BY host",
	"SELECT count(*), min(host) FROM f [RANGE 20 s], hosts",
}

var (
	window    = regexp.MustCompile(`(\w+) \[(RANGE|ROWS) (\d+)(?: s)?\]( [xy]\b)?`)
	streamUse = regexp.MustCompile(`(?i)(?:FROM|JOIN|,) ([cbof]) `)
)

// recomputation spells a continuous query's windows out in plain SQL.
func recomputation(query string) string {
	var newest []string
	for _, use := range streamUse.FindAllStringSubmatch(query, -1) {
		newest = append(newest, "(SELECT max(ts) FROM "+use[1]+")")
	}
	return window.ReplaceAllStringFunc(query, func(text string) string {
		parts := window.FindStringSubmatch(text)
		stream, size, alias := parts[1], parts[3], parts[4]
		if alias == "" {
			alias = stream
		}
		if parts[2] == "ROWS" {
			return fmt.Sprintf("(SELECT * FROM %s ORDER BY ts DESC, pid DESC, size DESC, host DESC LIMIT %s) %s", stream, size, alias)
		}
		return fmt.Sprintf("(SELECT * FROM %s WHERE ts > greatest(%s) - interval '%s s') %s", stream, strings.Join(newest, ", "), size, alias)
	})
}

func TestAnswersEqualRecomputation(t *testing.T) {
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			checkHistory(t, uint64(seed))
		})
	}
}

func checkHistory(t *testing.T, seed uint64) {
	const rounds, restartAt = 150, 110
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, schema)
	constraints := []string{"rids, ca, oa", "rids", "ca", "oa"}[seed%4]
	for i, query := range queries {
		harness.Exec(t, conn, fmt.Sprintf("CREATE CONTINUOUS QUERY q%d WITH (constraints = '%s') AS %s", i, constraints, query))
	}
	followers, network := followAll(t, server), newNetwork(seed)
	for round := range rounds {
		for _, statement := range network.round(round) {
			harness.Exec(t, conn, statement)
		}
		if round == restartAt {
			// Without these the test would pass with no constraint ever at work.
			harness.Expect(t, conn, `SELECT evictions > 500, recovered > 0, rebuilds > 0 FROM lacuna.continuous_queries WHERE query = 'q0'`, "t|t|t")
			harness.Expect(t, conn, `SELECT string_agg(DISTINCT lower(kind), ', ' ORDER BY lower(kind)) FROM lacuna.k_constraints WHERE evictions > 0 AND violations > 0`,
				strings.Join(slices.Sorted(strings.SplitSeq(constraints, ", ")), ", "))
			server.Kill()
			server.Restart()
			conn, followers = server.Connect(t), followAll(t, server)
		}
		for i, query := range queries {
			want := harness.BagOf(harness.Text(t, conn, recomputation(query)))
			if got := harness.BagOf(harness.Text(t, conn, fmt.Sprintf("SELECT * FROM q%d", i))); !maps.Equal(got, want) {
				t.Fatalf("round %d: %s\ndiffers from recomputation by %v", round, query, harness.Minus(got, want))
			}
			followers[i].Expect(t, want)
		}
	}
}

func followAll(t *testing.T, server *harness.Server) (all []*harness.Follower) {
	for i := range queries {
		all = append(all, harness.Follow(t, server, fmt.Sprintf("q%d", i)))
	}
	return all
}
