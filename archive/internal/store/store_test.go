package store

import (
	"testing"

	"github.com/rs/zerolog"

	"lacuna/internal/sqlerr"
)

func openStore(t *testing.T, cacheBytes int64) *Store {
	s, err := Open(t.TempDir(), cacheBytes, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Running out of pages is how SQLite itself meets a disk that fills past the reserve.
func TestRunningOutOfSpaceFailsOneWrite(t *testing.T) {
	s := openStore(t, 0)
	if err := each(s.conn, "PRAGMA max_page_count = 30", nil, nil); err != nil {
		t.Fatal(err)
	}
	err := s.Write(func(tx *Tx) {
		tx.PutEntry("kind", "lost", []byte{1})
		putBlock(tx, 1<<20)
		tx.OnCommit(func() { t.Error("a failed transaction ran its actions") })
	})
	if !sqlerr.Is(err, sqlerr.DiskFull) {
		t.Fatalf("got %v, want a full disk", err)
	}
	if err := s.Write(func(tx *Tx) { tx.PutEntry("kind", "kept", []byte{1}) }); err != nil {
		t.Fatal(err)
	}
	var keys string
	if err := s.Entries("kind", func(key string, _ []byte) error { keys += key; return nil }); err != nil || keys != "kept" {
		t.Fatalf("the store holds %q, %v", keys, err)
	}
	must(t, s.Write(func(tx *Tx) { tx.PutEntry("kind", "lost", []byte{2}) }))
	must(t, verify(s.path))
}

func TestCacheIsBounded(t *testing.T) {
	const size, limit = 1000, 3500
	s := openStore(t, limit)
	var blocks []*Block
	if err := s.Write(func(tx *Tx) {
		for range 10 {
			blocks = append(blocks, putBlock(tx, size))
		}
	}); err != nil {
		t.Fatal(err)
	}
	for i := range 50 {
		if data, err := blocks[i*i%len(blocks)].Data(); err != nil || len(data) != size {
			t.Fatalf("got %d bytes, %v", len(data), err)
		}
		cached := 0
		for _, b := range blocks {
			if b.data.value.Load() != nil {
				cached += size
			}
		}
		if cached == 0 || cached > limit {
			t.Fatalf("the cache holds %d bytes", cached)
		}
	}
}
