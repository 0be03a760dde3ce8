package store

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"

	"lacuna/archive/internal/disk"
	"lacuna/archive/internal/disk/disktest"
	"lacuna/internal/sqlerr"
)

var flipStep = flag.Int("flip-step", 23, "TestFlippedBytesInTheDatabase flips one in so many of the bytes in use")

const (
	walHeaderBytes = 32
	frameBytes     = 24 + 4096
)

// wantRefusal expects a start to fail, and to leave the files as they are.
func wantRefusal(t *testing.T, files image, dir, words string) {
	t.Helper()
	wantDamage(t, verify(files.unpack(t, dir)), words)
	_, err := Open(files.unpack(t, dir), 0, zerolog.Nop())
	wantDamage(t, err, words)
	after := imageOf(dir)
	for _, suffix := range []string{"", walSuffix, receiptSuffix} {
		if !bytes.Equal(files[suffix], after[suffix]) {
			t.Fatalf("a refused start changed %s", DatabaseFile+suffix)
		}
	}
}

func TestFlippedBytesInTheLog(t *testing.T) {
	t.Parallel()
	const writes = 9
	images, _ := history(t, writes, nil)
	last, dir := images[writes], scratchDir(t)
	for offset := 3; offset < walHeaderBytes; offset += 4 {
		wantRefusal(t, last.flipped(walSuffix, offset), dir, "damaged in its header\nAll 9 acknowledged writes are lost")
		wantRefusal(t, last.flipped(walSuffix, offset).with(receiptSuffix, nil), dir, "damaged in its header")
	}
	for n := 1; n <= writes; n++ {
		lost := fmt.Sprintf("%d acknowledged writes are lost", writes)
		if n > 1 {
			lost = fmt.Sprintf("The last %d of %s: all that was committed after write %d", writes-n+1, lost, n-1)
		}
		for frame := max(walHeaderBytes, len(images[n-1][walSuffix])); frame < len(images[n][walSuffix]); frame += frameBytes {
			// The page's number, the mark of a commit, the salt, the checksum, the page.
			for _, offset := range []int{3, 7, 12, 20, 2000} {
				damaged := last.flipped(walSuffix, frame+offset)
				wantRefusal(t, damaged, dir, lost)
				// As a power cut or format 1 may leave it.
				if n < writes-1 {
					wantDamage(t, verify(damaged.with(receiptSuffix, nil).unpack(t, dir)), fmt.Sprint("in the frame at byte ", frame))
				}
			}
		}
	}
}

func TestFilesThatAreShortGoneOrOld(t *testing.T) {
	t.Parallel()
	images, contents := history(t, 20, func(s *Store, n int) {
		if n == 5 || n == 12 {
			must(t, s.emptyLog())
		}
	})
	last, dir := images[20], scratchDir(t)
	log := last[walSuffix]
	for _, c := range []struct {
		files image
		words string
		// salvaged is the write to which Salvage goes back, or 0 if it cannot.
		salvaged int
	}{
		{last.with(walSuffix, log[:len(log)-1]), "The last 1 of 20", 19},
		{last.with(walSuffix, images[15][walSuffix]), "The last 5 of 20", 15},
		{last.with(walSuffix, []byte{}), "The last 8 of 20", 12},
		{last.with(walSuffix, nil), "The last 8 of 20", 12},
		{last.flipped(walSuffix, len(images[14][walSuffix])+100), "The last 6 of 20", 14},
		{last.flipped(walSuffix, 17), "damaged in its header", 12},
		{last.with(walSuffix, images[10][walSuffix]), "", 12},
		{last.with("", images[5][""]), "older than its write-ahead log", 5},
		{last.with("", images[5][""]).with(receiptSuffix, nil), "older than its write-ahead log", 5},
		{images[5].with(receiptSuffix, last[receiptSuffix]), "The last 15 of 20", 5},
		{last.with("", []byte{}), "it is empty", 0},
		{image{"": {}}, "it is empty", 0},
		{last.with("", nil), "is missing", 0},
		{image{receiptSuffix: last[receiptSuffix]}, "is missing", 0},
		{image{}, "is missing", 0},
	} {
		wantRefusal(t, c.files, dir, c.words)
		done, err := Salvage(dir)
		if c.salvaged == 0 {
			wantDamage(t, err, c.words)
			continue
		}
		must(t, err)
		wantContent(t, dir, contents[c.salvaged])
		if kept := imageOf(done.Copy); !bytes.Equal(kept[""], c.files[""]) || !bytes.Equal(kept[walSuffix], c.files[walSuffix]) {
			t.Fatalf("%s does not have the damaged files", done.Copy)
		}
	}
}

func TestWhatACrashLeavesIsNoDamage(t *testing.T) {
	t.Parallel()
	images, contents := history(t, 11, nil)
	last, dir := images[11], scratchDir(t)
	for _, files := range []image{
		last, last.with(shmSuffix, nil), last.with(shmSuffix, images[3][shmSuffix]), last.flipped(shmSuffix, 17),
		last.with(receiptSuffix, images[3][receiptSuffix]), last.with(receiptSuffix, []byte{}), last.flipped(receiptSuffix, 1),
	} {
		if done, err := Salvage(files.unpack(t, dir)); err != nil || done.Copy != "" {
			t.Fatalf("salvaging a sound directory gave %+v, %v", done, err)
		}
		wantContent(t, files.unpack(t, dir), contents[11])
	}
	// Any frame of a write that was not acknowledged may be torn, with all the others whole.
	for frame := len(images[10][walSuffix]); frame < len(last[walSuffix]); frame += frameBytes {
		wantContent(t, last.flipped(walSuffix, frame+7).with(receiptSuffix, images[10][receiptSuffix]).unpack(t, dir), contents[10])
	}
}

// After a checkpoint the log stays until the next write starts it again, with a new header.
func TestDamageInALogThatWasCopied(t *testing.T) {
	t.Parallel()
	images, contents := history(t, 12, func(s *Store, n int) {
		if n == 12 {
			must(t, s.checkpoint("PASSIVE"))
		}
	})
	last, dir := images[12], scratchDir(t)
	wantContent(t, last.flipped(walSuffix, 17).unpack(t, dir), contents[12])
	wantRefusal(t, last.flipped(walSuffix, len(images[3][walSuffix])+100), dir, "in the frame")
	_, err := Salvage(dir)
	must(t, err)
	wantContent(t, dir, contents[12])
}

func TestSalvageCutShortLosesNoCopy(t *testing.T) {
	t.Parallel()
	images, contents := history(t, 8, nil)
	damaged := images[8].flipped(walSuffix, len(images[4][walSuffix])+100)
	for n, halted := 0, true; halted; n++ {
		d := disktest.New(t, uint64(n))
		from := damaged.unpack(t, filepath.Join(t.TempDir(), "data"))
		for _, suffix := range []string{"", walSuffix, receiptSuffix} {
			must(t, disk.Copy(filepath.Join(from, DatabaseFile+suffix), filepath.Join(d.Dir, DatabaseFile+suffix)))
		}
		must(t, disk.Sync(d.Dir))
		d.Inject(disktest.NthChange(n, disktest.Halt))
		_, _ = Salvage(d.Dir)
		halted = d.Halted()
		d.CutPower()
		_, err := Salvage(d.Dir)
		must(t, err)
		wantContent(t, d.Dir, contents[4])
		copies, _ := filepath.Glob(filepath.Join(d.Dir, "damaged-*"))
		if len(copies) == 0 || !bytes.Equal(imageOf(copies[0])[walSuffix], damaged[walSuffix]) {
			t.Fatalf("after a cut at operation %d, %v do not have the damaged log", n, copies)
		}
	}
}

func TestFlippedBytesInTheDatabase(t *testing.T) {
	t.Parallel()
	const writes = 16
	images, contents := history(t, writes, func(s *Store, _ int) { must(t, s.emptyLog()) })
	last, dir := images[writes], scratchDir(t)
	database, refused, inUse := last[""], 0, 0
	for offset := range database {
		// Free space and the blocks' data are zeros.
		if nearby := database[max(0, offset-2):min(offset+3, len(database))]; bytes.Count(nearby, []byte{0}) == len(nearby) {
			continue
		} else if inUse++; inUse%*flipStep != 0 {
			continue
		}
		s, err := Open(last.flipped("", offset).unpack(t, dir), 0, zerolog.Nop())
		got := ""
		if err == nil {
			got, err = content(s)
			err = errors.Join(err, s.Close())
		}
		if sqlerr.Is(err, sqlerr.DataCorrupted) || sqlerr.Is(err, sqlerr.FeatureNotSupported) {
			refused++
		} else if err != nil || got != contents[writes] {
			t.Errorf("with byte %d flipped: %v, and the store holds\n%s", offset, err, got)
		}
	}
	if t.Logf("%d of %d flips were refused, and the others changed nothing", refused, inUse / *flipStep); refused == 0 {
		t.Error("no flip was noticed")
	}
}

func TestRestoreTakesOverADirectoryThatLostItsArchive(t *testing.T) {
	t.Parallel()
	images, contents := history(t, 6, nil)
	backup, err := OpenReadOnly(images[2].unpack(t, scratchDir(t)), 0)
	must(t, err)
	dir := image{receiptSuffix: images[6][receiptSuffix]}.unpack(t, scratchDir(t))
	must(t, errors.Join(backup.RestoreTo(t.Context(), dir), backup.Close()))
	wantContent(t, dir, contents[2])
}

func TestLinkedDatabaseIsCheckedWhereItLies(t *testing.T) {
	t.Parallel()
	images, contents := history(t, 6, nil)
	elsewhere, dir := images[6].flipped(walSuffix, len(images[2][walSuffix])+100).unpack(t, scratchDir(t)), t.TempDir()
	must(t, os.Symlink(filepath.Join(elsewhere, DatabaseFile), filepath.Join(dir, DatabaseFile)))
	wantDamage(t, verify(dir), "in the frame")
	_, err := Salvage(dir)
	must(t, err)
	wantContent(t, dir, contents[2])
}
