package bus

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/archive/cluster/network"
	"lacuna/internal/localnats"
	"lacuna/internal/sqlerr"
)

func leaderOf(t *testing.T, b *Bus, servers *localnats.Cluster, s stream) *localnats.Server {
	t.Helper()
	var info *answer
	must(t, b.retry(t.Context(), func(a attempt) (err error) {
		info, err = a.info(s, "")
		return err
	}))
	return servers.Servers[slices.IndexFunc(servers.Servers, func(s *localnats.Server) bool { return s.Name == info.Cluster.Leader })]
}

// through has a cluster's next instance begin on one server. It learns of the others from that.
func through(options Options, server *localnats.Server) Options {
	options.URLs = server.Address
	return options
}

// insist repeats what a run of split votes may have made fail. Fencing makes that safe for an append.
func insist(do func() error) (repeated bool, err error) {
	for range 5 {
		if err = do(); !sqlerr.Is(err, sqlerr.SystemError) && !sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
			break
		}
		repeated = true
	}
	return repeated, err
}

func TestAppendsOutliveTheirLeader(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*localnats.Server) error{
		"killed": func(s *localnats.Server) error { s.Kill(); return nil },
		"frozen": (*localnats.Server).Freeze,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers := startNATS(t, localnats.Options{})
			options := newCluster(servers)
			reader := connect(t, options, "reader")
			leader := leaderOf(t, reader, servers, reader.logStream(catalog))
			writer := connect(t, through(options, leader), "writer")

			var records [][]byte
			failure := make(chan error, 1)
			for i, afterwards := 0, 0; afterwards < 30; i++ {
				if i == 20 {
					go func() { failure <- fail(leader) }()
				}
				afterwards += len(failure)
				size := 100
				if i%16 == 15 {
					size = 1 << 20
				}
				records = append(records, noise(i, size))
				repeated, err := insist(func() error { return writer.Append(t.Context(), catalog, uint64(i), records[i]) })
				if !repeated || !errors.Is(err, network.ErrOvertaken) {
					must(t, err)
				}
			}
			must(t, <-failure)
			wantSame(t, readAll(t, reader, 0), records)

			// The old leader comes back behind the others, and must not be believed.
			if name == "frozen" {
				must(t, leader.Thaw())
			} else {
				must(t, leader.Restart())
			}
			late, last := connect(t, through(options, leader), "late"), len(records)-1
			for range 50 {
				wantSame(t, readAll(t, late, uint64(last)), records[last:])
			}
		})
	}
}

func TestAnImageOutlivesItsLeaderAndAllTheServers(t *testing.T) {
	t.Parallel()
	servers := startNATS(t, localnats.Options{})
	b := connect(t, newCluster(servers), "a")
	records, image := [][]byte{{1}, {2}, noise(1, 1<<20)}, noise(2, 6<<20)
	appendAll(t, b, 0, records...)
	leader := leaderOf(t, b, servers, b.objectStream())
	_, err := insist(func() error {
		return b.PutImage(t.Context(), catalog, 2, func(w io.Writer) error {
			_, first := w.Write(image[:3<<20])
			leader.Kill()
			_, second := w.Write(image[3<<20:])
			return errors.Join(first, second)
		})
	})
	must(t, err)
	servers.Stop()
	for _, s := range servers.Servers {
		must(t, s.Restart())
	}
	_, err = insist(func() error { _, err := b.Extent(t.Context(), catalog); return err })
	must(t, err)
	wantImage(t, b, 2, image)
	wantSame(t, readAll(t, b, 2), records[2:])
}

func TestALeaderLeftAloneIsNotBelieved(t *testing.T) {
	t.Parallel()
	servers := startNATS(t, localnats.Options{})
	options := newCluster(servers)
	first := connect(t, options, "first")
	appendAll(t, first, 0, []byte{1})
	leader := leaderOf(t, first, servers, first.logStream(catalog))
	b := connect(t, through(options, leader), "a")
	for _, s := range servers.Servers {
		if s != leader {
			must(t, s.Freeze())
		}
	}
	var errs [2]error
	together(2, func(i int) {
		if i == 0 {
			errs[i] = b.Append(t.Context(), catalog, 1, []byte{2})
			return
		}
		time.Sleep(4 * time.Second) // by now the others could have elected another
		_, errs[i] = b.Read(t.Context(), catalog, 1)
	})
	wantCode(t, errs[0], sqlerr.TransactionResolutionUnknown)
	wantCode(t, errs[1], sqlerr.SystemError)
}

func TestWithoutNATSNothingIsInDoubt(t *testing.T) {
	t.Parallel()
	servers := startNATS(t, localnats.Options{Servers: 1})
	b := connect(t, newCluster(servers), "a")
	attentive := func() bool { _, attentive := b.Peers(); return attentive > 0 }
	eventually(t, "attention", attentive)
	servers.Stop()
	eventually(t, "deafness", func() bool { return !attentive() && !b.conn.IsConnected() })
	wantCode(t, b.Append(t.Context(), catalog, 0, []byte("refused")), sqlerr.SystemError)

	restarted := time.Now()
	must(t, servers.Servers[0].Restart())
	appendAll(t, b, 0, []byte("taken"))
	wantSame(t, readAll(t, b, 0), [][]byte{[]byte("taken")})
	eventually(t, "attention", attentive)
	if _, attentive := b.Peers(); attentive > time.Since(restarted) {
		t.Errorf("attentive for %v, which includes the outage", attentive)
	}
}

func TestACallOutlivesEitherEndsServer(t *testing.T) {
	t.Parallel()
	servers := startNATS(t, localnats.Options{})
	options := newCluster(servers)
	var want [][]byte
	for i := range 200 {
		want = append(want, noise(i, 100_000))
	}
	var count atomic.Int64
	client, server := pair(t, options, func(_ context.Context, _ []byte, reply func([]byte) error) (err error) {
		count.Add(1)
		for _, frame := range want {
			err = errors.Join(err, reply(frame))
		}
		return err
	})
	for i, end := range []*Bus{server, client} {
		name := end.conn.ConnectedServerName()
		victim := servers.Servers[slices.IndexFunc(servers.Servers, func(s *localnats.Server) bool { return s.Name == name })]
		var got [][]byte
		killed := make(chan struct{})
		must(t, client.Call(t.Context(), "server", nil, func(frame []byte) error {
			switch got = append(got, frame); len(got) {
			case 20:
				go func() { victim.Kill(); close(killed) }()
			case 150:
				<-killed
			}
			return nil
		}))
		wantSame(t, got, want)
		if count.Load() != int64(i+1) {
			t.Fatalf("%d requests were served %d times", i+1, count.Load())
		}
	}
}
