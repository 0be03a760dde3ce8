package durability

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"lacuna/conformance/internal/harness"
)

// tamper stops the server and changes the bytes of its archive.
func tamper(t *testing.T, server *harness.Server, change func(file []byte)) {
	t.Helper()
	server.Stop()
	path := filepath.Join(server.DataDir, "archive.db")
	file, err := os.ReadFile(path)
	must(t, err)
	change(file)
	must(t, os.WriteFile(path, file, 0o600))
}

func TestDamagedBlockIsNamed(t *testing.T) {
	t.Parallel()
	// No part of it repeats, so it is stored as it is; and it is too long for a run's summary.
	const note = "abcdefghijklmnopqrstuvwxyz0123456789ZYXWVUTSRQPONMLKJIHGFEDCBA"
	server := harness.Start(t, harness.Options{})
	harness.Exec(t, server.Connect(t), `
		CREATE STREAM hurt (ts timestamptz PRIMARY KEY, note text); INSERT INTO hurt VALUES ('2024-01-01', '`+note+`');
		CREATE STREAM spared (ts timestamptz PRIMARY KEY, v int); INSERT INTO spared VALUES ('2024-01-01', 7)`)
	tamper(t, server, func(file []byte) {
		if !bytes.Contains(file, []byte(note)) {
			t.Fatal("the reading is not in the file")
		}
		copy(file, bytes.ReplaceAll(file, []byte(note), []byte("A"+note[1:])))
	})

	const named = `block \d+ of "hurt" is damaged`
	server.Restart()
	conn := server.Connect(t)
	for _, query := range []string{"SELECT note FROM hurt", "SELECT note FROM hurt WITH HISTORY ALL"} {
		if _, err := conn.Exec(t.Context(), query); sqlstate(err) != "XX001" || !regexp.MustCompile(named).MatchString(err.Error()) {
			t.Errorf("%s: got %v, want XX001 and %s", query, err, named)
		}
	}
	harness.Expect(t, conn, "INSERT INTO spared VALUES ('2024-01-02', 8); SELECT sum(v) FROM spared", "15")
	lacuna(t, 1, `(?s)`+named+`.*problems found: 1\)`, "check", server.DataDir)
	backup := filepath.Join(t.TempDir(), "backup")
	lacuna(t, 0, "^Backed up", "backup", "--data", server.DataDir, backup)
	lacuna(t, 1, named, "restore", "--data", t.TempDir(), backup)

	harness.Exec(t, conn, "DROP STREAM hurt")
	lacuna(t, 0, "is sound", "check", server.DataDir)
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	const userVersionOffset = 60 // in SQLite's file header
	server := harness.Start(t, harness.Options{})
	var newer []byte
	tamper(t, server, func(file []byte) {
		binary.BigEndian.PutUint32(file[userVersionOffset:], 1000)
		newer = file
	})
	const refusal = `format version 1000, and this build reads versions up to \d+\nOpen it with a newer Lacuna`
	wantRefusal(t, server.DataDir, refusal)
	lacuna(t, 1, refusal, "restore", server.DataDir)
	tamper(t, server, func(file []byte) {
		if !bytes.Equal(file, newer) {
			t.Error("the archive was changed")
		}
	})
}
