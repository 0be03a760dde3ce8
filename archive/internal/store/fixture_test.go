package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/disk/disktest"
	"lacuna/internal/sqlerr"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v (%s)", err, sqlerr.From(err).Detail)
	}
}

// wantDamage expects XX001 with some words in its message or detail.
func wantDamage(t *testing.T, err error, words string) {
	t.Helper()
	if !sqlerr.Is(err, sqlerr.DataCorrupted) || !strings.Contains(err.Error()+"\n"+sqlerr.From(err).Detail, words) {
		t.Fatalf("got %#v, want damage with %q", err, words)
	}
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir, 0, zerolog.Nop())
	must(t, err)
	return s
}

func verify(path string) error {
	s, err := OpenReadOnly(path, 0)
	if err != nil {
		return err
	}
	defer func() { _ = s.Close() }()
	return s.Verify()
}

func putBlock(tx *Tx, size int) *Block {
	return tx.PutBlock(1, "test", []block.Entry{{Count: 1, Length: size}}, make([]byte, size), true)
}

// writeNth makes a write of one page or several, with a row in the log and sometimes in each other table.
func writeNth(s *Store, n int) error {
	return s.Write(func(tx *Tx) {
		if n%5 == 1 {
			tx.PutEntry("kind", fmt.Sprint("key", n%3), fmt.Append(nil, n))
			tx.PutChannels(1, uint32(n%4)*GroupChannels, EncodeChannels(&[GroupChannels][]byte{2: fmt.Append(nil, n)}))
			live := Live{Runs: []byte{1}}
			if n%2 == 0 {
				live = Live{Pages: []block.Page{{Entry: block.Entry{Count: 1, Length: 5000}, Runs: 1}}}
			}
			tx.SetLive(putBlock(tx, 5000), live)
		}
		tx.AppendLog(uint64(n), 1, fmt.Append(nil, "record ", n))
	})
}

// content returns all that a store holds, as text.
func content(s *Store) (string, error) {
	var text strings.Builder
	var blocks []*Block
	note := func(row ...any) error {
		fmt.Fprintln(&text, row...)
		return nil
	}
	for _, err := range []error{
		s.Entries("kind", func(key string, value []byte) error { return note(key, value) }),
		s.Channels(func(relation, channel uint32, state []byte) error { return note(relation, channel, state) }),
		s.Log(func(commit uint64, key LogKey, record []byte) error { return note(commit, key, record) }),
		s.Manifest(func(b *Block, relation uint32, entries []block.Entry, live Live) error {
			blocks = append(blocks, b)
			return note(b.ID, relation, entries, live)
		}),
	} {
		if err != nil {
			return "", err
		}
	}
	for _, b := range blocks {
		if _, err := b.Data(); err != nil {
			return "", err
		}
	}
	return text.String(), nil
}

// image is the files of a data directory, by the suffix of their names.
type image map[string][]byte

// imageOf returns what kill -9 would leave.
func imageOf(dir string) image {
	files := image{}
	for _, suffix := range []string{"", walSuffix, shmSuffix, receiptSuffix} {
		if data, err := os.ReadFile(filepath.Join(dir, DatabaseFile+suffix)); err == nil {
			files[suffix] = data
		}
	}
	return files
}

// with returns a copy in which one file has other content, or with nil is gone.
func (files image) with(suffix string, data []byte) image {
	changed := image{suffix: data}
	for name, old := range files {
		if name != suffix {
			changed[name] = old
		}
	}
	return changed
}

func (files image) flipped(suffix string, offset int) image {
	data := []byte(string(files[suffix]))
	data[offset] ^= 1 << (offset % 7)
	return files.with(suffix, data)
}

// unpack makes a directory hold just these files, and a lock file.
func (files image) unpack(t *testing.T, dir string) string {
	must(t, os.RemoveAll(dir))
	must(t, os.Mkdir(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, lockFile), nil, 0o600))
	for suffix, data := range files {
		if data != nil {
			must(t, os.WriteFile(filepath.Join(dir, DatabaseFile+suffix), data, 0o600))
		}
	}
	return dir
}

// scratchDir is on a simulated disk, whose syncs take no time.
func scratchDir(t *testing.T) string { return filepath.Join(disktest.New(t, 0).Dir, "data") }

// history makes some writes, and returns the files and the content after each, from none on.
func history(t *testing.T, writes int, after func(s *Store, n int)) (images []image, contents []string) {
	dir := scratchDir(t)
	s := open(t, dir)
	for n := 0; n <= writes; n++ {
		if n > 0 {
			must(t, writeNth(s, n))
		}
		if after != nil {
			after(s, n)
		}
		text, err := content(s)
		must(t, err)
		images, contents = append(images, imageOf(dir)), append(contents, text)
	}
	must(t, s.Close())
	return images, contents
}

func wantContent(t *testing.T, dir, want string) {
	t.Helper()
	s := open(t, dir)
	got, err := content(s)
	must(t, err)
	must(t, s.Close())
	if got != want {
		t.Fatalf("the store holds\n%s\nwant\n%s", got, want)
	}
}
