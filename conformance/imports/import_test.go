// Package imports runs lacuna import against a real server.
package imports

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"lacuna/conformance/internal/harness"
)

type session struct {
	*testing.T
	server *harness.Server
}

func start(t *testing.T) session {
	t.Parallel()
	return session{t, harness.Start(t, harness.Options{})}
}

// run imports, with input as standard input, and expects an exit status and pieces of output.
func (s session) run(input string, args []string, status int, wanted ...string) string {
	s.Helper()
	command := harness.Command(s, append([]string{"import", "--url", s.server.URL()}, args...)...)
	command.Stdin = strings.NewReader(input)
	output, _ := command.CombinedOutput()
	if got := command.ProcessState.ExitCode(); got != status {
		s.Fatalf("%v: exit status %d, want %d\n%s", args, got, status, output)
	}
	for _, piece := range wanted {
		if !strings.Contains(string(output), piece) {
			s.Errorf("%v: the output lacks %q:\n%s", args, piece, output)
		}
	}
	return string(output)
}

func (s session) expect(sql, want string) {
	s.Helper()
	conn := s.server.Connect(s)
	harness.Exec(s, conn, "SET timezone = 'UTC'")
	harness.Expect(s, conn, sql, want)
}

func piped(flags string) []string { return strings.Fields("- " + flags) }

func TestRealFilesImportWithNoFlagsAndOnlyOnce(t *testing.T) {
	s := start(t)
	for file, wanted := range map[string][]string{
		"weather.csv":                            {"26,115 readings on 3 channels", "75 missing"},
		"ambient_temperature_system_failure.csv": {"7,267 readings on 1 channel", "621 missing in 10 gaps, the longest 173"},
		"d1d1e80000000032_campusiot.ndjson.gz":   {"9,417 readings on 1 channel", "4,369 missing", "left out: 368\n", "left out: 1\n"},
	} {
		path := []string{harness.Shared(t, "data/"+file)}
		first := s.run("", path, 0, append(wanted, "CREATE STREAM")...)
		if second := s.run("", path, 0, append(wanted, ": 0 stored")...); strings.Contains(second, "CREATE") {
			t.Errorf("the second import creates a stream:\n%s", second)
		}
		if _, query, _ := strings.Cut(first, "Try:\n"); !strings.Contains(harness.Text(t, s.server.Connect(t), query), "candidate") {
			t.Errorf("the query to try shows no candidate: %s", query)
		}
	}
	s.expect(`SET lacuna.history_end = '2013-12-30 23:00Z';
		SELECT channel->>'origin', sum(missing) FROM lacuna.gaps WHERE stream = 'weather' GROUP BY 1 ORDER BY 1`, "EWR|27\nJFK|24\nLGA|24")
	s.expect("SELECT count(*) - count(wind_gust), round(max(wind_speed)) FROM weather", "20778|1048")
	s.run("", []string{harness.Shared(t, "data/d1d1e80000000032_campusiot.ndjson.gz"), "--stream", "by_period", "--key", "devEUI", "--time", "_date",
		"--sequence", "none", "--period", "607.56s", "--on-error", "ignore", "--on-conflict", "ignore"}, 0, "period = '607.56s'")
}

func TestABadRowNamesItsPlaceAndStoresNothing(t *testing.T) {
	s := start(t)
	const file = "Freezers\n\nsensor,time,temp\n1,2024-03-12 10:00Z,1.5\n\n1,2024-03-12 10:01Z,2.5\n1,2024-03-12 10:02Z,warm\n1,2024-03-12 10:03Z,99\n"
	s.run(file, piped("--stream new"), 1, `line 7, column temp: "warm"`, "--on-error ignore")
	s.expect("SELECT count(*) FROM lacuna.streams", "0")

	s.expect("CREATE STREAM f (sensor int, ts timestamptz, temp real CHECK (temp < 85), PRIMARY KEY (sensor, ts)) WITH (period = '1 min')", "")
	s.run(file, piped("--stream f --null warm"), 1, "line 8", "check constraint")
	s.run(file, piped("--stream f --on-error ignore --dry-run"), 0, "nothing was stored")
	s.expect("SELECT count(*) FROM f", "0")
	s.run(file, piped("--stream f --on-error ignore"), 0, "rejected: line 7", "rejected: line 8", "2 stored")
	s.expect("SELECT * FROM f ORDER BY ts", "1|2024-03-12 10:00:00+00|1.5\n1|2024-03-12 10:01:00+00|2.5")
}

func TestAnExistingStreamKeepsItsShapeAndValues(t *testing.T) {
	s := start(t)
	s.run("sensor,ts,v\na,1700000000,1\n", piped("--stream s --period 10s"), 0)
	const changed = "V;TS;Sensor;rh\n2.0;1700000000;a;40\n"
	s.run(changed, piped("--stream s"), 1, "rh", "--extra-columns")
	s.run(changed, piped("--stream s --skip rh"), 1, "line 2", "--on-conflict")
	s.run(changed, piped("--stream s --period 1h"), 1, "its period is 00:00:10")
	s.run(changed, piped("--stream s --key rh"), 1, "its key is sensor")
	s.run(changed, piped("--stream s --extra-columns ignore --on-conflict ignore"), 0, "1 ignored")
	s.expect("SELECT v FROM s", "1")
	s.run(changed, piped("--stream s --extra-columns add --on-conflict replace --key Sensor --period 10s"), 0, "ADD COLUMN rh bigint")
	s.expect("SELECT v, rh FROM s", "2|40")
	s.run(changed, piped(""), 1, "--stream")
	s.run("", []string{"--stream", "s"}, 2, "name one file")
}

func TestLocalTimeAcrossAClockChange(t *testing.T) {
	s := start(t)
	const file = "Datum;Zeit;Wert\n27.10.2024;01:00;1,5\n27.10.2024;02:00;2,5\n27.10.2024;02:00;3,5\n27.10.2024;03:00;4,5\n"
	s.run(file, piped("--stream s"), 1, "line 4", "--zone")
	s.run(file, piped("--stream s --zone Europe/Berlin --period 1h"), 0, "No gaps")
	s.expect("SELECT extract(hour FROM zeit), wert FROM s ORDER BY zeit", "23|1.5\n0|2.5\n1|3.5\n2|4.5")
}

func TestLineProtocolFieldsMerge(t *testing.T) {
	s := start(t)
	s.run("air,site=a temp=20 1700000000\nair,site=a temp=21 1700000060\nair,site=a rh=40i 1700000000\n", piped(""), 0, "air has 2 readings")
	s.expect("SELECT site, temp, rh FROM air ORDER BY time", "a|20|40\na|21|NULL")
}

func TestDumpsOfARealMariaDB(t *testing.T) {
	s := start(t)
	account, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	socket := "--socket=" + filepath.Join(dir, "socket")
	mariadb := harness.Client(t, harness.File(t, "/usr/sbin/mariadbd", "mariadb-server-core"), "--no-defaults", "--datadir="+dir, socket,
		"--user="+account.Username, "--skip-networking", "--skip-grant-tables", "--skip-innodb", "--default-storage-engine=Aria", "--default-time-zone=+05:30")
	if err := mariadb.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = mariadb.Process.Kill()
		_ = mariadb.Wait()
	})
	run := func(program string, args ...string) func() ([]byte, error) {
		common := []string{"--no-defaults", socket, "--default-character-set=utf8mb4"}
		return harness.Client(t, harness.Program(t, program, "mariadb-client"), append(common, args...)...).Output
	}
	harness.Eventually(t, "MariaDB to start", func() bool {
		_, err := run("mariadb", "--execute=CREATE DATABASE plant CHARACTER SET utf8mb4")()
		return err == nil
	})
	script, err := os.ReadFile("testdata/plant.sql")
	if err == nil {
		_, err = run("mariadb", "--execute="+string(script), "plant")()
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, style := range []string{"--extended-insert", "--skip-extended-insert", "--complete-insert", "--replace"} {
		dump, err := run("mariadb-dump", style, "--databases", "plant")()
		if err != nil {
			t.Fatal(err)
		}
		s.run(string(dump), piped(""), 1, "boilers, readings", "--table")
		s.run(string(dump), piped("--table readings"), 0, "PRIMARY KEY (boiler, taken)", "period = '1 min'", "998 readings on 2 channels", "2 missing in 1 gap")
		s.expect("SELECT * FROM readings ORDER BY taken, boiler LIMIT 2",
			"1|2024-03-12 04:30:00+00|-1.125|it's \"hot\"; \\ é 🔥|007\n2|2024-03-12 04:30:00+00|NULL|NULL|007")
		s.expect("DROP STREAM readings", "")
	}
}
