package history

import (
	"testing"

	"lacuna/conformance/internal/harness"
)

// A node reads channels in another order than one server does.
func TestDistinctGivesTheSameCandidatesOnEachNode(t *testing.T) {
	const (
		setup = `CREATE STREAM a (k int, ts timestamptz, n int, v int CHECK (v BETWEEN 0 AND 2), PRIMARY KEY (k, ts)) WITH (sequence = 'n', repeat_window = '1s')`
		write = `INSERT INTO a VALUES (1, '2024-01-01Z', 6, 0), (2, '2024-01-01Z', 6, 0), (2, '2024-01-01 00:00:10Z', 7, 0)`
		erase = `DELETE FROM a WHERE k = 2 AND ts = '2024-01-01Z'`
		query = `SELECT * FROM (SELECT DISTINCT r1.v, nullif((SELECT count(*) FROM a r3 WHERE r3.k = r1.k), 1) FROM a r1 JOIN a r2 ON r2.n > r1.k
			WITH HISTORY ALL ENDING '2024-01-01 00:00:15Z') h ORDER BY 1, 2, 3, 4, 5`
	)
	single, nodes := harness.Start(t, harness.Options{}).Connect(t), harness.StartCluster(t, harness.ClusterOptions{}).Nodes
	for _, statement := range []string{setup, write, erase} {
		harness.Exec(t, single, statement)
		harness.Exec(t, nodes[0].Connect(t), statement)
	}
	want := harness.Text(t, single, query)
	if want == "" {
		t.Fatal("one server gives no row")
	}
	for _, node := range nodes {
		harness.Expect(t, node.Connect(t), query, want)
	}
}
