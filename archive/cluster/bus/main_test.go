package bus

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lacuna/archive/cluster/network"
	"lacuna/internal/localnats"
	"lacuna/internal/sqlerr"
)

// shared is for the tests that leave the servers alone. Each has a cluster name of its own.
var shared *localnats.Cluster

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "bus")
	if err == nil {
		shared, err = localnats.Start(localnats.Options{Dir: dir})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
	shared.Stop()
	_ = os.RemoveAll(dir)
}

func startNATS(t *testing.T, options localnats.Options) *localnats.Cluster {
	t.Helper()
	options.Dir = t.TempDir()
	servers, err := localnats.Start(options)
	must(t, err)
	t.Cleanup(servers.Stop)
	return servers
}

var serial atomic.Int64

// newCluster's lease is long, so that a busy machine is not taken for a dead one.
func newCluster(servers *localnats.Cluster) Options {
	return Options{URLs: servers.URLs(), Cluster: fmt.Sprint("c", serial.Add(1)), Replicas: len(servers.Servers), Lease: time.Minute}
}

func connect(t *testing.T, options Options, instance string) *Bus {
	t.Helper()
	options.Instance = instance
	b, err := Connect(t.Context(), options)
	must(t, err)
	t.Cleanup(b.Close)
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code sqlerr.Code) {
	t.Helper()
	if !sqlerr.Is(err, code) {
		t.Fatalf("got the error %v, want one of code %s", err, code)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func together(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	group.Wait()
}

func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

const catalog = network.CatalogLog

func appendAll(t *testing.T, b *Bus, after uint64, records ...[]byte) {
	t.Helper()
	for i, record := range records {
		must(t, b.Append(t.Context(), catalog, after+uint64(i), record))
	}
}

func readAll(t *testing.T, b *Bus, after uint64) (all [][]byte) {
	t.Helper()
	for {
		records, err := b.Read(t.Context(), catalog, after+uint64(len(all)))
		must(t, err)
		if len(records) == 0 {
			return all
		}
		all = append(all, records...)
	}
}

func wantSame(t *testing.T, got, want [][]byte) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d items, want %d", len(got), len(want))
	}
	for i := range want {
		if !bytes.Equal(got[i], want[i]) {
			t.Fatalf("item %d differs: it has %d bytes, and should have %d", i, len(got[i]), len(want[i]))
		}
	}
}

func putImage(ctx context.Context, b *Bus, at uint64, image []byte) error {
	return b.PutImage(ctx, catalog, at, func(w io.Writer) error {
		_, err := w.Write(image)
		return err
	})
}

func wantImage(t *testing.T, b *Bus, wantAt uint64, want []byte) {
	t.Helper()
	r, at, err := b.OpenImage(t.Context(), catalog)
	must(t, err)
	got, err := io.ReadAll(r)
	must(t, err)
	must(t, r.Close())
	if at != wantAt {
		t.Fatalf("the image is at %d, want %d", at, wantAt)
	}
	wantSame(t, [][]byte{got}, [][]byte{want})
}

// awaitObjects waits until the catalog's log has exactly n objects.
func awaitObjects(t *testing.T, b *Bus, n int) {
	t.Helper()
	eventually(t, fmt.Sprint(n, " objects"), func() bool {
		held, err := b.inventory(t.Context(), catalog)
		must(t, err)
		return len(held) == n
	})
}

func once(t *testing.T, b *Bus) attempt { return attempt{t.Context(), b.conn, time.Minute} }
