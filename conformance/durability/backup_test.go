package durability

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"lacuna/conformance/internal/harness"
)

// lacuna runs a command to its end, and expects an exit status and a pattern in its output.
func lacuna(t *testing.T, status int, pattern string, args ...string) {
	t.Helper()
	command := harness.Client(t, harness.Binary(t), args...)
	command.Env, command.Dir = harness.Command(t).Env, t.TempDir()
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != status || !regexp.MustCompile(pattern).Match(output) {
		t.Fatalf("lacuna %q: %v\n%s\nwant exit status %d and %s", args, err, output, status, pattern)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBackupUnderLoadRestoresOneCommit(t *testing.T) {
	t.Parallel()
	l := newLedger(t, harness.Options{})
	work := l.startWithCheckpoints(t)
	type backup struct {
		file          string
		before, after [writers]int64
	}
	backups := make([]backup, 5)
	for i := range backups {
		l.await(t, 10)
		b := backup{file: filepath.Join(t.TempDir(), "a backup?.lacuna"), before: l.totals()}
		lacuna(t, 0, "^Backed up", "backup", b.file, "--data", l.server.DataDir)
		b.after = l.totals()
		backups[i] = b
		lacuna(t, 0, "is sound", "check", "--data", l.server.DataDir)
	}
	if codes := work.stop(); len(codes) > 0 {
		t.Fatalf("the backups disturbed the load: %v", work.failures)
	}
	l.audit(t, 0)

	for _, b := range backups {
		dir := filepath.Join(t.TempDir(), "restored")
		lacuna(t, 0, "is sound", "check", b.file)
		lacuna(t, 0, "^Restored", "restore", "--data", dir, b.file)
		restored := &ledger{server: harness.Start(t, harness.Options{DataDir: dir})}
		for writer, stored := range storedTotals(t, restored.server) {
			if stored < b.before[writer] || stored > b.after[writer]+1 {
				t.Fatalf("writer %d went from batch %d to %d during the backup, which has %d", writer, b.before[writer], b.after[writer], stored)
			}
			restored.acknowledged[writer].Store(stored)
		}
		restored.carryOn(t)
		restored.server.Stop()
	}
}

// carryOn shows that the server takes writes, and keeps them.
func (l *ledger) carryOn(t *testing.T) {
	t.Helper()
	conn := l.server.Connect(t)
	for before := l.totals(); l.acknowledged[0].Load() == before[0] || l.acknowledged[1].Load() == before[1]; {
		must(t, l.post(t.Context(), conn, 0))
		must(t, l.post(t.Context(), conn, 1))
	}
	l.audit(t, 0)
}

func TestCommandsOverwriteNothingAndSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	harness.Exec(t, server.Connect(t), "CREATE TABLE t AS SELECT md5(n::text) FROM generate_series(1, 5000) n")
	dir := t.TempDir()
	file, cut, text, fresh := filepath.Join(dir, "backup"), filepath.Join(dir, "cut"), filepath.Join(dir, "text"), filepath.Join(dir, "fresh")
	lacuna(t, 0, "^Backed up", "backup", "--data", server.DataDir, file)
	whole, err := os.ReadFile(file)
	must(t, err)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("a backup holds password verifiers, and must be its owner's alone: %v, %v", info, err)
	}
	must(t, os.WriteFile(cut, whole[:len(whole)/2], 0o600))
	must(t, os.WriteFile(text, []byte("ts,temp\n2024-01-01,4\n"), 0o600))

	lacuna(t, 2, "name the one file", "backup")
	lacuna(t, 2, "name the one file", "backup", "-")
	lacuna(t, 2, "name the one backup", "restore", file, fresh)
	lacuna(t, 2, "name one backup or data directory", "check", file, file)
	lacuna(t, 1, "no archive at", "backup", fresh)
	lacuna(t, 1, "no archive at", "check")
	lacuna(t, 1, "no archive at", "restore", fresh)
	lacuna(t, 1, "already exists", "backup", "--data", server.DataDir, text)
	lacuna(t, 1, "could not create", "backup", "--data", server.DataDir, filepath.Join(fresh, "backup"))
	for _, bad := range []string{cut, text} {
		lacuna(t, 1, "damaged", "check", bad)
		lacuna(t, 1, "damaged", "restore", "--data", fresh, bad)
	}
	lacuna(t, 1, "in use by another server", "restore", "--data", server.DataDir, file)
	server.Stop()
	lacuna(t, 1, "already holds an archive\nRestore into a new directory", "restore", "--data", server.DataDir, file)
	lacuna(t, 0, `is sound \(readings and rows: 5000,`, "check", server.DataDir)
	if entries, err := os.ReadDir(dir); len(entries) != 3 {
		t.Errorf("failed commands left files behind: %v, %v", entries, err)
	}
}
