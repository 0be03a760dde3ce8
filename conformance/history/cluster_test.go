package history

import (
	"path/filepath"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

// Work that is sent to an owner sees only that owner's channels, and must not take the others for absent.
func TestWitnessOnCluster(t *testing.T) {
	paths, err := filepath.Glob("testdata/witness*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts (%v)", err)
	}
	c := harness.StartCluster(t, harness.ClusterOptions{NATS: harness.StartNATS(t), Partitions: 6, Lease: 30 * time.Second})
	for i, path := range paths {
		node := c.Nodes[i%len(c.Nodes)]
		harness.ScriptOnNode(t, node.URL(), path)
		harness.Exec(t, node.Connect(t), "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	}
}
