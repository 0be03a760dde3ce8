package bus

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/internal/localnats"
)

// With one link cut, the follower that still hears the leader votes for the one that does not. The old
// leader has then heard from a majority within the last second, while the new one acknowledges writes.
func TestALeaderThatWasVotedOutIsNotBelieved(t *testing.T) {
	t.Parallel()
	links := localnats.NewLinks(t.Context())
	servers := startNATS(t, localnats.Options{Links: links})
	options := newCluster(servers)
	first := connect(t, options, "first")
	appendAll(t, first, 0, []byte{1})
	s := first.logStream(catalog)
	old := slices.Index(servers.Servers, leaderOf(t, first, servers, s))
	rival, voter := (old+1)%3, (old+2)%3
	reader := connect(t, through(options, servers.Servers[old]), "reader")
	writer := connect(t, through(options, servers.Servers[rival]), "writer")
	witness := connect(t, through(options, servers.Servers[voter]), "witness")

	links.Between(old, rival).Cut()
	defer links.Between(old, rival).Mend()
	eventually(t, "another leader", func() bool {
		info, err := attempt{t.Context(), witness.conn, 100 * time.Millisecond}.api("INFO", s, nil)
		return err == nil && info.Cluster.Leader != servers.Servers[old].Name
	})
	// The old leader is not to hear of it.
	links.Between(old, voter).Cut()
	defer links.Between(old, voter).Mend()

	var acknowledged atomic.Bool
	ctx, stop := context.WithCancel(t.Context())
	together(2, func(i int) {
		if i == 0 {
			defer stop()
			if _, err := insist(func() error { return writer.Append(ctx, catalog, 1, []byte{2}) }); err != nil {
				t.Error(err)
			}
			acknowledged.Store(true)
			time.Sleep(2 * time.Second)
			return
		}
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if !acknowledged.Load() {
				continue
			}
			if end, err := reader.End(ctx, catalog); err == nil && end < 2 {
				t.Errorf("the log was said to end at %d, after record 2 was acknowledged", end)
				return
			}
		}
	})
}

func TestReadsGoOnWithOneFollowerCutOff(t *testing.T) {
	t.Parallel()
	links := localnats.NewLinks(t.Context())
	servers := startNATS(t, localnats.Options{Links: links})
	options := newCluster(servers)
	first := connect(t, options, "first")
	records := [][]byte{{1}, {2}}
	appendAll(t, first, 0, records...)
	leader := slices.Index(servers.Servers, leaderOf(t, first, servers, first.logStream(catalog)))
	b := connect(t, through(options, servers.Servers[leader]), "reader")
	links[leader].Cut()
	links.Between(leader, (leader+1)%3).Cut()
	time.Sleep(followed)
	for range 20 {
		wantSame(t, readAll(t, b, 0), records)
	}
}
