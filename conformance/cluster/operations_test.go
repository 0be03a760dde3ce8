package cluster

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"lacuna/conformance/internal/harness"
)

func testUsers(t *testing.T, options harness.ClusterOptions) {
	options.Node.Env = []string{"LACUNA_ADMIN_PASSWORD=first"}
	c := harness.LaunchCluster(t, options)
	login := func(node int, user string) (*pgx.Conn, error) {
		return pgx.Connect(t.Context(), "postgres://"+user+"@"+c.Nodes[node].Address+"/lacuna?sslmode=disable")
	}
	admin, err := login(0, "lacuna:first")
	if err != nil {
		t.Fatal(err)
	}
	harness.Exec(t, admin, "CREATE USER ann PASSWORD 'second' IN ROLE reader; CREATE TABLE t (n int)")
	if _, err := login(1, "ann:wrong"); err == nil {
		t.Error("a wrong password was taken")
	}
	ann, err := login(2, "ann:second")
	if err != nil {
		t.Fatal(err)
	}
	refusal(t, ann, "INSERT INTO t VALUES (1)", "42501", "permission denied")
	harness.Exec(t, admin, "GRANT writer TO ann")
	harness.Exec(t, ann, "INSERT INTO t VALUES (1)")
	harness.Exec(t, admin, "DROP USER ann; CREATE USER ann PASSWORD 'third' IN ROLE admin")
	refusal(t, ann, "TABLE t", "42501", "permission denied")
}

func post(t *testing.T, node *harness.Server, path, kind, body string) (int, string) {
	reply, err := http.Post("http://"+node.HTTPAddress+path, kind, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	said, _ := io.ReadAll(reply.Body) // the status is what counts
	return reply.StatusCode, string(said)
}

func testIngest(t *testing.T, options harness.ClusterOptions) {
	c := harness.StartCluster(t, options)
	conn := c.Nodes[0].Connect(t)
	var csv strings.Builder
	lines := make([]string, len(c.Nodes))
	csv.WriteString("sensor,ts,v\n")
	for i := range 600 {
		fmt.Fprintf(&csv, "%d,2026-01-01T00:00:%02dZ,%d\n", i%30, i/30, i%50)
		for node := range lines {
			lines[node] += fmt.Sprintf("air,room=r%d field%d=%d %d\n", i%30, node, i, 1767225600+i/30)
		}
	}
	// Each node's request adds a column, and merges it into the same readings.
	for i, node := range c.Nodes {
		if status, said := post(t, node, "/write?precision=s", "text/plain", lines[i]); status != http.StatusNoContent {
			t.Fatalf("%d: %s", status, said)
		}
	}
	harness.Expect(t, conn, "SELECT count(*), count(field0 + field1 + field2) FROM air", "600|600")

	file := filepath.Join(t.TempDir(), "fleet.csv")
	if err := os.WriteFile(file, []byte(csv.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	harness.Run(t, harness.Command(t, "import", file, "--url", c.Nodes[1].URL()))
	harness.Expect(t, conn, "SELECT count(*), sum(v) FROM fleet", "600|14700")

	more := csv.String() + "31,2026-01-01T00:00:00Z,1\n7,2026-01-01T00:00:00Z,8\n"
	if status, said := post(t, c.Nodes[2], "/ingest/fleet", "text/csv", more); status != http.StatusConflict || !strings.Contains(said, "line 603") {
		t.Errorf("%d: %s", status, said)
	}
	harness.Expect(t, conn, "SELECT count(*) FROM fleet", "600")
	metrics := harness.Run(t, harness.Client(t, harness.Program(t, "curl", "curl"), "--silent", "http://"+c.Nodes[0].HTTPAddress+"/metrics"))
	if !strings.Contains(metrics, "\nlacuna_partitions 6\n") || !strings.Contains(metrics, "\nlacuna_partitions_served 2\n") {
		t.Errorf("the metrics are:\n%s", metrics)
	}
	c.Nodes[1].Kill()
	if status, said := post(t, c.Nodes[2], "/ingest/fleet", "text/csv", csv.String()); status != http.StatusServiceUnavailable {
		t.Errorf("with a node gone, %d: %s", status, said)
	}
	later := strings.ReplaceAll(lines[0], " 17672256", " 17672257")
	if status, said := post(t, c.Nodes[2], "/write?precision=s", "text/plain", later); status != http.StatusServiceUnavailable || !strings.Contains(said, "is not served") {
		t.Errorf("points with a node gone, %d: %s", status, said)
	}
	c.Nodes[1].Restart()
	if status, said := post(t, c.Nodes[2], "/write?precision=s", "text/plain", later); status != http.StatusNoContent {
		t.Errorf("points with the node back, %d: %s", status, said)
	}
	harness.Expect(t, conn, "SELECT count(*), count(field0), count(field1) FROM air", "1200|1200|600")
}

// fails runs a command that must fail with some words.
func fails(t *testing.T, words string, args ...string) {
	t.Helper()
	if said, err := harness.Command(t, args...).CombinedOutput(); err == nil || !strings.Contains(string(said), words) {
		t.Errorf("lacuna %s ended with %v, and said:\n%s", args[0], err, said)
	}
}

func serveAs(options harness.ClusterOptions, cluster, node, dir string, more ...string) []string {
	return append([]string{"serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data", dir,
		"--nats", options.NATS.URLs(), "--cluster", cluster, "--node", node}, more...)
}

func testMovingInAndOut(t *testing.T, options harness.ClusterOptions) {
	single := harness.Start(t, harness.Options{})
	conn := single.Connect(t)
	harness.Exec(t, conn, fleet+"; "+fill+`; DELETE FROM fleet WHERE v = 7; CREATE VIEW hot AS SELECT sensor FROM fleet WHERE v > 48`+window+`;
		CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES`)
	const everything = rollup + "; SELECT * FROM hot ORDER BY 1, 2, 4; TABLE t"
	want := harness.Text(t, conn, everything)
	single.Stop()

	options.Name = "moved"
	fails(t, "Add --move-in", serveAs(options, options.Name, "n1", single.DataDir)...)
	options.Nodes, options.Node = 1, harness.Options{DataDir: single.DataDir, Args: []string{"--move-in"}}
	c := harness.StartCluster(t, options)
	// The readings are in NATS by now, and need the first node no more.
	c.Nodes[0].Kill()
	backup, restored := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
	harness.Run(t, harness.Command(t, "backup", backup, "--nats", options.NATS.URLs(), "--cluster", c.Name))
	harness.Run(t, harness.Command(t, "restore", backup, "--data", restored))
	alone := harness.Start(t, harness.Options{DataDir: restored}).Connect(t)
	harness.Expect(t, alone, everything, want)
	harness.Expect(t, alone, "INSERT INTO t DEFAULT VALUES RETURNING id", "2")

	c.Nodes[0].Restart()
	c.AddNode()
	c.AddNode()
	c.WaitBalanced()
	for _, node := range c.Nodes {
		harness.Expect(t, node.Connect(t), everything, want)
	}
	harness.Expect(t, c.Nodes[2].Connect(t), "INSERT INTO t DEFAULT VALUES RETURNING id", "2")
}

// Each of these would give wrong answers from a share of the readings, or mix two archives.
func testRefusals(t *testing.T, options harness.ClusterOptions) {
	options.Nodes = 2
	c := harness.StartCluster(t, options)
	harness.Exec(t, c.Nodes[0].Connect(t), fleet+"; "+fill)
	fails(t, `node "n1" is running already`, serveAs(options, c.Name, "n1", t.TempDir())...)

	c.Nodes[1].Kill()
	dir := c.Nodes[1].DataDir
	fails(t, "holds only a share", "serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data", dir)
	fails(t, "give --nats in place of --data", "backup", filepath.Join(t.TempDir(), "backup"), "--data", dir)
	fails(t, "belongs to a cluster that is not on these NATS servers", serveAs(options, "mistyped", "n2", dir)...)
	fails(t, "--node needs --nats", "serve", "--node", "n2", "--data", t.TempDir())

	single := harness.Start(t, harness.Options{})
	harness.Exec(t, single.Connect(t), fleet)
	single.Stop()
	fails(t, "can only be moved into a new one", serveAs(options, c.Name, "n3", single.DataDir, "--move-in")...)
	single.Restart()
	harness.Expect(t, single.Connect(t), "SELECT count(*) FROM fleet", "0")
}
