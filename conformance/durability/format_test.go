package durability

import (
	"os"
	"path/filepath"
	"testing"

	"lacuna/conformance/internal/harness"
)

// TestFormat1StillOpens reads a data directory that an early build left when it was killed.
// If it fails, mend the code: users have such directories, so the fixture is never made again.
func TestFormat1StillOpens(t *testing.T) {
	t.Parallel()
	const fixture = "testdata/format1/"
	dir := t.TempDir()
	harness.Run(t, harness.Client(t, harness.Program(t, "tar", "tar"), "-xzf", fixture+"data.tar.gz", "-C", dir))
	if log, err := os.Stat(filepath.Join(dir, "archive.db-wal")); err != nil || log.Size() == 0 {
		t.Fatalf("the fixture has no write-ahead log to recover: %v", err)
	}
	lacuna(t, 0, `is sound \(.*blocks: [1-9]\d*, log records: [1-9]`, "check", dir)

	server := harness.Start(t, harness.Options{DataDir: dir})
	harness.Script(t, server.URL(), fixture+"read.txt")
	server.Restart() // which seals what was in the log
	harness.Script(t, server.URL(), fixture+"read.txt")
	harness.Script(t, server.URL(), fixture+"write.txt")
	server.Stop()
	lacuna(t, 0, "is sound", "check", dir)
}
