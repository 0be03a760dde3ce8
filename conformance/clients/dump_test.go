package clients

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// load runs a script, and fails the test at its first error.
func load(t *testing.T, url, script string, args ...string) {
	t.Helper()
	harness.Psql(t, url, script, append(args, "--quiet", "--set", "ON_ERROR_STOP=on")...)
}

// outputs runs a command and returns its two outputs apart.
func outputs(command *exec.Cmd) (stdout, stderr string, err error) {
	var out, complaints bytes.Buffer
	command.Stdout, command.Stderr = &out, &complaints
	err = command.Run()
	return out.String(), complaints.String(), err
}

func dumpWith(t *testing.T, command *exec.Cmd) (script, notes string) {
	t.Helper()
	script, notes, err := outputs(command)
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, notes)
	}
	return script, notes
}

func pgDump(t *testing.T, url string, args ...string) string {
	t.Helper()
	script, _ := dumpWith(t, harness.Client(t, harness.Program(t, "pg_dump", "postgresql-client-15"), append(args, url)...))
	return script
}

func expectSame(t *testing.T, what, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s, line %d:\n%s\ngot:  %s\nwant: %s", what, i+1, strings.Join(gotLines[max(0, i-5):i], "\n"), gotLines[i], wantLines[i])
		}
	}
	if got != want {
		t.Fatalf("%s: got %d lines, want %d", what, len(gotLines), len(wantLines))
	}
}

func ask(t *testing.T, url, questions string) string {
	t.Helper()
	return harness.Psql(t, url, questions, "--quiet", "--no-align")
}

// receiverURL is where the fixture's alert would go, if it could fire: the server's own port.
func receiverURL(server *harness.Server) string { return "http://" + server.HTTPAddress + "/hush-path" }

func startPlant(t *testing.T) *harness.Server {
	t.Helper()
	server := harness.Start(t, harness.Options{})
	load(t, server.URL(), readFile(t, "shop.sql")+readFile(t, "plant.sql"), "--set", "url="+receiverURL(server))
	return server
}

func TestPostgreSQLDumpLoads(t *testing.T) {
	t.Parallel()
	postgres := testpg.New(t, testpg.Options{}).URL()
	load(t, postgres, readFile(t, "shop.sql"))
	var copies []string
	for _, args := range [][]string{nil, {"--clean", "--if-exists", "--column-inserts"}} {
		script := pgDump(t, postgres, args...)
		copies = append(copies, harness.Start(t, harness.Options{}).URL())
		load(t, copies[len(copies)-1], script)
	}
	copies = append(copies, harness.Start(t, harness.Options{}).URL())
	restore := harness.Client(t, harness.Program(t, "pg_restore", "postgresql-client-15"), "--single-transaction", "--dbname", copies[2])
	restore.Stdin = strings.NewReader(pgDump(t, postgres, "--format=custom"))
	harness.Run(t, restore)
	questions := readFile(t, "shop_questions.sql")
	want := ask(t, postgres, questions)
	for _, url := range copies {
		expectSame(t, "the copy's answers", ask(t, url, questions), want)
	}
}

func TestPgDumpLoadsIntoPostgreSQL(t *testing.T) {
	t.Parallel()
	plant, postgres := startPlant(t).URL(), testpg.New(t, testpg.Options{}).URL()
	script := pgDump(t, plant, "--no-owner")
	load(t, postgres, script)
	for _, view := range []string{"warm", "over_warm", "buckets", "holes", "recent", "thawing"} {
		if got := ask(t, postgres, "TABLE "+view); !strings.Contains(got, "ERROR") || !strings.Contains(got, "only Lacuna can run this") {
			t.Errorf("%s must say that it needs Lacuna, but gives:\n%s", view, got)
		}
	}
	for _, unwanted := range []string{"hush", "REVOKE", "COMMENT ON SCHEMA public"} {
		if strings.Contains(script, unwanted) {
			t.Errorf("the dump has %q", unwanted)
		}
	}
	questions := `TABLE temps ORDER BY 1, 2; TABLE flows ORDER BY 1, 2; TABLE "Plant 2"."Frames" ORDER BY 2; TABLE events ORDER BY 3; TABLE staff;
		TABLE hourly ORDER BY 1, 2; TABLE busy; TABLE named ORDER BY 1; TABLE late;
	` + readFile(t, "shop_questions.sql")
	expectSame(t, "PostgreSQL's answers", ask(t, postgres, questions), ask(t, plant, questions))
}

func TestDumpRebuildsEverything(t *testing.T) {
	t.Parallel()
	plant := startPlant(t)
	dump := func(server *harness.Server) (string, string) {
		return dumpWith(t, harness.Command(t, "dump", "--url", server.URL()))
	}
	script, notes := dump(plant)
	if strings.Contains(script+notes, "hush") || !strings.Contains(notes, "-v on_call_token=") || !strings.Contains(notes, "history of alerts") {
		t.Errorf("the dump must leave out the secrets, and say what it lacks:\n%s\n%s", notes, script)
	}
	single := harness.Start(t, harness.Options{})
	secrets := []string{"--set", "on_call_url=" + receiverURL(single), "--set", "on_call_token=other"}
	for _, broken := range []*exec.Cmd{harness.PsqlCommand(t, single.URL()), harness.PsqlCommand(t, single.URL(), secrets...)} {
		broken.Stdin = strings.NewReader(script[:len(script)/2])
		_, _, _ = outputs(broken) // it may stop with an error or without
		harness.Expect(t, single.Connect(t), "SELECT count(*) FROM pg_tables WHERE schemaname <> 'pg_catalog'", "0")
	}

	// The dump of a cluster makes a third copy.
	node := harness.StartCluster(t, harness.ClusterOptions{Nodes: 2, Partitions: 4, Lease: 30 * time.Second}).Nodes[0]
	load(t, node.URL(), script, secrets...)
	fromCluster, _ := dump(node)
	load(t, single.URL(), fromCluster, secrets...)
	again, _ := dump(single)
	if differ := harness.Minus(harness.BagOf(again), harness.BagOf(script)); len(differ) > 0 {
		t.Errorf("the copy's dump differs in these lines: %v", differ)
	}
	questions := readFile(t, "plant_questions.sql") + readFile(t, "shop_questions.sql")
	want := ask(t, plant.URL(), questions)
	if got := strings.Count(want, "ERROR"); got != 8 {
		t.Fatalf("the questions have %d errors, and only their 8 bad writes should fail:\n%s", got, want)
	}
	expectSame(t, "the copy's answers", ask(t, single.URL(), questions), want)
}

func TestDumpIsOfOneMoment(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn := server.Connect(t)
	harness.Exec(t, conn, `CREATE TABLE early AS SELECT g, repeat('x', 100) AS filler FROM generate_series(1, 20000) g;
		CREATE STREAM later (ts timestamptz PRIMARY KEY); INSERT INTO later VALUES ('2024-01-01')`)
	command := harness.Command(t, "dump", "--url", server.URL())
	out, err := command.StdoutPipe()
	if err != nil || command.Start() != nil {
		t.Fatal("the dump did not start: ", err)
	}
	// It has begun to write, and can get no further than its pipe holds.
	var script bytes.Buffer
	if _, err := io.CopyN(&script, out, 1); err != nil {
		t.Fatal(err)
	}
	harness.Exec(t, conn, "DROP STREAM later")
	if _, err := script.ReadFrom(out); err != nil || command.Wait() != nil || !strings.Contains(script.String(), "FROM STDIN;\n2024-01-01 00:00:00+00\n") {
		t.Errorf("the dump lacks a reading that was there when it began: %v", err)
	}
}

func TestDumpDoesNotDropBucketsUnasked(t *testing.T) {
	t.Parallel()
	server, other := harness.Start(t, harness.Options{}), harness.Start(t, harness.Options{})
	load(t, server.URL(), `CREATE STREAM meter (ts timestamptz PRIMARY KEY, kwh int) WITH (period = '1h');
		INSERT INTO meter SELECT t, 1 FROM generate_series(timestamptz '2024-01-01', '2024-01-05 23:00', '1h') t;
		CREATE CONTINUOUS QUERY daily AS SELECT time_bucket('1 day', ts) AS day, sum(kwh) FROM meter GROUP BY 1;
		ALTER STREAM meter SET (retention = now() - '2024-01-03 06:00'); CHECKPOINT;`)
	if script, notes, err := outputs(harness.Command(t, "dump", "--url", server.URL())); err == nil || script != "" || !strings.Contains(notes, "public.daily") {
		t.Errorf("want a refusal that names the roll-up, got %v:\n%s\n%s", err, notes, script)
	}
	script, _ := dumpWith(t, harness.Command(t, "dump", "--url", server.URL(), "--buckets-as-tables"))
	load(t, other.URL(), script)
	conn := other.Connect(t)
	harness.Expect(t, conn, "SELECT count(*), sum(sum) FROM daily_buckets", "5|120")
	harness.Expect(t, conn, `SELECT day::date, answer_class FROM (SELECT day FROM daily WHERE sum = 24 WITH HISTORY FROM '2024-01-01' TO '2024-01-03 12:00') d ORDER BY 1`,
		"2024-01-01|candidate\n2024-01-02|candidate\n2024-01-03|certain")
}
