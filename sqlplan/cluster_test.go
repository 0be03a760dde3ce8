package sqlplan_test

import (
	"slices"
	"strings"
	"testing"

	nodes "lacuna/archive/cluster"
	"lacuna/archive/cluster/clustertest"
	"lacuna/sqlplan"
	"lacuna/sqlplan/sqltest"
)

const partitions = 6

// cluster is three engines on a network in memory. Node i owns partitions i and i+3.
type cluster struct {
	network  *clustertest.Network
	nodes    []*fixture
	archives [3]*nodes.Archive
}

func newCluster(t testing.TB) *cluster {
	c := &cluster{network: new(clustertest.Network)}
	for i, name := range []string{"a", "b", "c"} {
		node := &fixture{t: t, dir: t.TempDir()}
		node.join = func() (engine *sqlplan.Engine, err error) {
			engine, c.archives[i], err = sqltest.Join(node.dir, node.options, c.network, name, partitions)
			return engine, err
		}
		node.open()
		t.Cleanup(node.close)
		c.nodes = append(c.nodes, node)
		if err := clustertest.Assign(t.Context(), c.archives[i], i, i+3); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// cutOff makes a node's partitions unserved for the others.
func (c *cluster) cutOff(node int) { c.network.Serve(c.archives[node].Instance, nil) }

// reopen restarts each node, with its directory or else with an empty one.
func (c *cluster) reopen(t testing.TB, empty bool) {
	for i, node := range c.nodes {
		c.cutOff(i)
		if node.close(); empty {
			node.dir = t.TempDir()
		}
		node.open()
		for _, partition := range []int{i, i + 3} {
			if err := c.archives[i].Partitions.Claim(t.Context(), partition); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

// Each of a script's sessions goes through a node of its own, and each restart is from the logs alone.
func TestScriptsOnACluster(t *testing.T) {
	eachScript(t, "testdata/*/*.txt", func(t *testing.T, path string, steps []*step) {
		if strings.HasPrefix(path, "testdata/physical/") {
			return // these are one server's plans; distribute.script has a cluster's
		}
		c := newCluster(t)
		var sessions []string
		for _, s := range steps[1:] {
			if s.sql == `\reopen` {
				c.reopen(t, true)
				continue
			}
			if !slices.Contains(sessions, s.session) {
				sessions = append(sessions, s.session)
			}
			client := c.nodes[slices.Index(sessions, s.session)%len(c.nodes)].client(s.session)
			client.data = s.data
			got := clockTime.ReplaceAllString(client.query(s.sql), "<time>")
			if !slices.Equal(sortedLines(got), sortedLines(s.output)) {
				t.Errorf("%s:%d: %s\ngot:\n%swant:\n%s", path, s.line, s.sql, got, s.output)
			}
		}
	})
}
