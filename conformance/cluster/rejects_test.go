package cluster

import (
	"fmt"
	"net/http"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestEveryNodeKeepsItsRejectsAndKnowsAStreamsOrigin(t *testing.T) {
	c := harness.StartCluster(t, harness.ClusterOptions{Nodes: 2})
	for i, node := range c.Nodes {
		// The second node's point differs from the first's only in nanoseconds.
		body := fmt.Sprintf("m,k=a v=%d,f%[1]d=1 171456480000000000%d\nm,k=a g%[1]d=1 1714564810000000000\nbad", i, i+1)
		if status, said := post(t, node, "/write?db=prod", "text/plain", body); status != http.StatusBadRequest {
			t.Fatalf("%d: %s", status, said)
		}
	}
	if status, said := post(t, c.Nodes[1], "/write?db=test", "text/plain", "m,k=a v=9 1714564800000000000"); status != http.StatusNoContent {
		t.Fatalf("%d: %s", status, said)
	}
	conn := c.Nodes[0].Connect(t)
	harness.Expect(t, conn, "SELECT sum(v), sum(g0 + g1), (SELECT v FROM test.m) FROM m", "0|2|9")
	harness.Expect(t, conn, "SELECT code, count(DISTINCT node) FROM lacuna.rejects GROUP BY 1 ORDER BY 1", "22P04|2\n23505|1")
}
