package durability

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

// wantRefusal expects every command that reads a data directory to fail with a pattern.
func wantRefusal(t *testing.T, dir, pattern string) {
	t.Helper()
	lacuna(t, 1, pattern, "serve", "--data", dir, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	lacuna(t, 1, pattern, "check", dir)
	lacuna(t, 1, pattern, "backup", "--data", dir, "backup")
}

func TestDamagedLogStopsTheStartUntilSalvaged(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	conn, path := server.Connect(t), filepath.Join(server.DataDir, "archive.db-wal")
	harness.Exec(t, conn, "CREATE STREAM s (ts timestamptz PRIMARY KEY, v int)")
	var sound int64
	for n := 1; n <= 200; n++ {
		harness.Exec(t, conn, fmt.Sprintf("INSERT INTO s VALUES (to_timestamp(1700000000 + %d), %[1]d)", n))
		if info, err := os.Stat(path); n == 41 {
			must(t, err)
			sound = info.Size()
		}
	}
	lacuna(t, 1, "in use by another server", "salvage", "--data", server.DataDir)
	server.Kill()
	lacuna(t, 0, "has lost no writes", "salvage", "--data", server.DataDir)
	log, err := os.ReadFile(path)
	must(t, err)
	log[sound+1000] ^= 1
	must(t, os.WriteFile(path, log, 0o600))

	const lost = `The last 159 of \d+ acknowledged writes are lost: all that was committed after write \d+ at \d{4}-.* UTC, until .* UTC`
	wantRefusal(t, server.DataDir, fmt.Sprintf(`archive.db-wal" is damaged in the frame at byte %d\n%s.\n.*lacuna salvage`, sound, lost))
	lacuna(t, 0, lost+`.\nThe damaged files are kept in .*damaged-`, "salvage", "--data", server.DataDir)
	server.Restart()
	harness.Expect(t, server.Connect(t), "INSERT INTO s VALUES (to_timestamp(1700001000), 1000); SELECT sum(v) FROM s", fmt.Sprint(41*42/2+1000))
	lacuna(t, 0, "is sound", "check", server.DataDir)
	copies, err := filepath.Glob(filepath.Join(server.DataDir, "damaged-*", "archive.db-wal"))
	if err != nil || len(copies) != 1 {
		t.Fatalf("the copies of the log are %v, %v", copies, err)
	}
	if kept, err := os.ReadFile(copies[0]); err != nil || !bytes.Equal(kept, log) {
		t.Fatalf("the copy is not the damaged log: %v", err)
	}
}

func TestEmptyOrMissingArchiveIsRefused(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	harness.Exec(t, server.Connect(t), "CREATE TABLE t AS SELECT 7 AS v")
	server.Stop()
	backup, path := filepath.Join(t.TempDir(), "backup"), filepath.Join(server.DataDir, "archive.db")
	lacuna(t, 0, "^Backed up", "backup", "--data", server.DataDir, backup)

	must(t, os.Truncate(path, 0))
	wantRefusal(t, server.DataDir, `archive.db" is damaged: it is empty`)
	files, err := filepath.Glob(path + "*")
	must(t, err)
	// At the end only the lock file is left, which is all that a directory of format 1 would have.
	for _, file := range files {
		must(t, os.Remove(file))
		wantRefusal(t, server.DataDir, `archive.db" is missing from a directory that held an archive`)
	}
	lacuna(t, 0, "^Restored", "restore", "--data", server.DataDir, backup)
	server.Restart()
	harness.Expect(t, server.Connect(t), "SELECT v FROM t", "7")
}

func TestKilledBackupIsClearedAwayByTheNext(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	harness.Exec(t, server.Connect(t), "CREATE TABLE t AS SELECT md5(n::text) FROM generate_series(1, 200000) n")
	var dir string
	// A backup may be quicker than the kill.
	harness.Eventually(t, "a backup to be killed halfway", func() bool {
		dir = t.TempDir()
		backup := harness.Client(t, harness.Binary(t), "backup", "--data", server.DataDir, filepath.Join(dir, "monday"))
		must(t, backup.Start())
		for deadline := time.Now().Add(harness.Patience); time.Now().Before(deadline); {
			if files, _ := os.ReadDir(dir); len(files) > 0 {
				break
			}
		}
		_, _ = backup.Process.Kill(), backup.Wait() // it may have ended, and being killed is an error
		_, err := os.Stat(filepath.Join(dir, "monday"))
		return err != nil
	})
	lacuna(t, 0, "^Backed up", "backup", "--data", server.DataDir, filepath.Join(dir, "tuesday"))
	if files, err := os.ReadDir(dir); len(files) != 1 {
		t.Fatalf("the directory has %v, %v", files, err)
	}
}
