// Package promise has a small case for each way in which real devices once got a wrong label, with its right result.
package promise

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
