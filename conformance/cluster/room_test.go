package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/localnats"
)

func testFullStore(t *testing.T) {
	nats := harness.StartNATSWith(t, localnats.Options{JetStream: "max_file_store: 16MB"})
	c := harness.StartCluster(t, harness.ClusterOptions{NATS: nats, Lease: steadyLease, Node: harness.Options{Args: []string{"--nats-store", "16MB"}}})
	conn := c.Nodes[0].Connect(t)
	const columns = " (sensor int, ts timestamptz, v bytea, PRIMARY KEY (sensor, ts))"
	harness.Exec(t, conn, "CREATE STREAM dropped"+columns+"; CREATE STREAM aged"+columns+"; CREATE STREAM kept"+columns+"; CREATE TABLE t (note text)")

	// A batch is 60 readings, and 480 kB that do not compress.
	batches, noise := 0, rand.NewChaCha8([32]byte{})
	write := func(stream string) bool {
		batches++
		values := make([][]byte, 60)
		for i := range values {
			values[i] = make([]byte, 8000)
			_, _ = noise.Read(values[i]) // never fails
		}
		_, err := conn.Exec(t.Context(), fmt.Sprintf(`INSERT INTO %s SELECT s, '2020-01-01'::timestamptz + %d * interval '1s', v
			FROM unnest($1::bytea[]) WITH ORDINALITY AS noise (v, s)`, stream, batches), values)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || refusal.Code != "53100") {
			t.Fatalf("batch %d: %v", batches, err)
		}
		return err == nil
	}
	stored := map[string]int{}
	for _, stream := range slices.Repeat([]string{"dropped", "aged"}, 20) {
		if !write(stream) {
			break
		}
		stored[stream]++
	}
	t.Logf("it took %v batches", stored)
	// A new login reads just what was acknowledged, and frees the space.
	other := c.Nodes[1].Connect(t)
	for stream, batches := range stored {
		harness.Expect(t, other, "SELECT count(*) FROM "+stream, fmt.Sprint(batches*60))
	}
	refusal(t, other, "INSERT INTO t SELECT repeat('x', 1000) FROM generate_series(1, 2000)", "53100", "no room")
	harness.Exec(t, other, "DROP STREAM dropped; ALTER STREAM aged SET (retention = '1 day')")
	// This is more than either stream had.
	for range stored["dropped"] + 2 {
		harness.Eventually(t, "room", func() bool { return write("kept") })
	}
	for _, server := range nats.Servers {
		if strings.Contains(server.Log(), "resource limits exceeded") {
			t.Errorf("the store of %s filled", server.Name)
		}
	}
}

func testFounding(t *testing.T, options harness.ClusterOptions) {
	options.Name, options.Nodes = "founded", 1
	dir := t.TempDir()
	fails(t, "sync_interval: always", serveAs(options, options.Name, "n1", dir, "--nats-store", "1GB")...)
	fails(t, "max_file_store", serveAs(options, options.Name, "n1", dir, "--nats-sync-always")...)
	options.Node.DataDir = dir
	c := harness.StartCluster(t, options)
	harness.Exec(t, c.Nodes[0].Connect(t), fleet+"; "+fill)
	// A cluster that has been told asks for neither.
	joined := harness.Start(t, harness.Options{Args: []string{"--nats", options.NATS.URLs(), "--cluster", c.Name, "--node", "n2", "--lease", options.Lease.String()}})
	harness.Expect(t, joined.Connect(t), "SELECT count(*) FROM fleet", "570")
}
