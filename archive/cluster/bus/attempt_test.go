package bus

import (
	"encoding/json"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// The doubtful answers come in moments too brief for a test to catch, so these are a real one, altered.
func TestOnlyALeaderIsBelieved(t *testing.T) {
	b := connect(t, newCluster(shared), "a")
	for name, c := range map[string]struct {
		alter    func(*answer)
		believed bool
	}{
		"as it came":       {func(*answer) {}, true},
		"a follower":       {func(a *answer) { a.Cluster.LeaderSince = nil }, false},
		"elected just now": {func(a *answer) { a.Cluster.LeaderSince = &a.Time }, false},
		"not in its group": {func(a *answer) { a.Cluster = &jetstream.ClusterInfo{Leader: "itself"} }, false},
		"not replicated":   {func(a *answer) { a.Cluster, a.Config = nil, json.RawMessage(`{"num_replicas": 1}`) }, true},
	} {
		var info *answer
		must(t, b.retry(t.Context(), func(a attempt) (err error) {
			info, err = a.info(b.logStream(catalog), "")
			return err
		}))
		if c.alter(info); info.fromLeader() != c.believed {
			t.Errorf("%s: believed is %v", name, !c.believed)
		}
	}
}
