// Package overtime tests the aggregates over time and episodes: by small cases, against hand-written
// SQL on PostgreSQL, and by the rule that buckets add up.
package overtime

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata/*.txt") }

func TestScriptsOnACluster(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts (%v)", err)
	}
	nodes := harness.StartCluster(t, harness.ClusterOptions{Lease: 10 * time.Second}).Nodes
	for i, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			node := nodes[i%len(nodes)]
			harness.Exec(t, node.Connect(t), "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
			harness.ScriptOnNode(t, node.URL(), path)
		})
	}
}
