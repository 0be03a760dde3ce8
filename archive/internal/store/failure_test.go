package store

import (
	"bytes"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"lacuna/archive/internal/disk"
	"lacuna/archive/internal/disk/disktest"
	"lacuna/internal/sqlerr"
)

var logCuts = flag.Int("power-cuts", 40, "how many times TestPowerCutsWhileTheLogIsReused cuts the power")

func wantNoPartialFiles(t *testing.T, dir string) {
	t.Helper()
	if left, _ := filepath.Glob(filepath.Join(dir, "*partial*")); len(left) > 0 {
		t.Fatalf("%v are left", left)
	}
}

// atEveryCut kills an action at each of its operations, alone and then with a power cut.
func atEveryCut(t *testing.T, action func(d *disktest.Disk) error, check func(d *disktest.Disk, finished bool)) {
	for n, halted := 0, true; halted; n++ {
		for seed := range uint64(2) {
			d := disktest.New(t, 2*uint64(n)+seed)
			d.Inject(disktest.NthChange(n, disktest.Halt))
			err := action(d)
			if halted = d.Halted(); !halted {
				must(t, err)
			}
			if d.Restart(); seed > 0 {
				d.CutPower()
			}
			check(d, err == nil)
		}
	}
}

func TestFirstStartCutShortStartsAgain(t *testing.T) {
	t.Parallel()
	const dir = "/above/data"
	atEveryCut(t, func(d *disktest.Disk) error {
		s, err := Open(d.Dir+dir, 0, zerolog.Nop())
		if err != nil {
			return err
		}
		return s.Close()
	}, func(d *disktest.Disk, _ bool) {
		wantContent(t, d.Dir+dir, "")
		wantNoPartialFiles(t, d.Dir+dir)
	})
}

func TestBackupOrRestoreCutShortIsWholeOrAbsent(t *testing.T) {
	t.Parallel()
	images, contents := history(t, 3, nil)
	source := images[3].unpack(t, scratchDir(t))
	from := func(action func(s *Store) error) error {
		s, err := OpenReadOnly(source, 0)
		must(t, err)
		return errors.Join(action(s), s.Close())
	}
	backup := func(file string) error { return from(func(s *Store) error { return s.CopyTo(t.Context(), file) }) }
	atEveryCut(t, func(d *disktest.Disk) error { return backup(d.Dir + "/monday") }, func(d *disktest.Disk, finished bool) {
		if finished || disk.Exists(d.Dir+"/monday") {
			must(t, verify(d.Dir+"/monday"))
		}
		must(t, backup(d.Dir+"/tuesday"))
		wantNoPartialFiles(t, d.Dir)
	})

	restore := func(d *disktest.Disk) error {
		return from(func(s *Store) error { return s.RestoreTo(t.Context(), d.Dir+"/data") })
	}
	atEveryCut(t, restore, func(d *disktest.Disk, finished bool) {
		dir := d.Dir + "/data"
		if !finished && !disk.Exists(filepath.Join(dir, DatabaseFile)) {
			if scratch, _ := filepath.Glob(dir + "/*partial*"); len(scratch) > 0 {
				_, err := Open(dir, 0, zerolog.Nop())
				wantDamage(t, err, "a restore did not finish")
			}
			must(t, restore(d))
		}
		wantContent(t, dir, contents[3])
		wantNoPartialFiles(t, dir)
	})
}

func TestBackupLeavesARunningOneAlone(t *testing.T) {
	dir := t.TempDir()
	running, err := disk.NewScratch(dir)
	must(t, err)
	defer running.Close()
	must(t, install(filepath.Join(dir, "backup"), create))
	if !disk.Exists(running.Dir) {
		t.Fatal("the files of a running backup were removed")
	}
}

func TestFailedCheckpointStopsWritesAndLosesNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		d, log := disktest.New(t, seed), new(bytes.Buffer)
		s, err := Open(d.Dir, 0, zerolog.New(log))
		must(t, err)
		// A reader makes a checkpoint stop halfway, after which SQLite takes its pages as
		// written, though only the next checkpoint syncs them.
		must(t, writeNth(s, 1))
		reader, err := OpenReadOnly(d.Dir, 0)
		must(t, err)
		must(t, writeNth(s, 2))
		must(t, errors.Join(s.checkpoint("PASSIVE"), reader.Close()))
		d.Inject(func(op disk.Op) disktest.Fault {
			if op.Kind == disk.OpSync && op.Path == s.path {
				return disktest.Fail
			}
			return disktest.None
		})
		for n := 0; err == nil; n++ {
			if err = s.Write(func(tx *Tx) { tx.AppendLog(3, 1, make([]byte, 100_000)) }); n > checkpointPages/10 {
				t.Fatal("writes go on")
			}
		}
		if !sqlerr.Is(err, sqlerr.ReadOnlySQLTransaction) || s.Failure() == nil || !strings.Contains(log.String(), "disk I/O error") {
			t.Fatalf("a write gave %v, and the log has %q", err, log)
		}
		want := s.tally
		d.Restart()
		must(t, s.Close())
		d.CutPower()
		s = open(t, d.Dir)
		if _, err := content(s); err != nil || s.tally != want {
			t.Fatalf("the store has %+v of %+v, and %v", s.tally, want, err)
		}
		must(t, s.Close())
	}
}

func TestWriteDroppedInRecoveryIsNoticed(t *testing.T) {
	t.Parallel()
	images, contents := history(t, 4, nil)
	for n, dropped := 0, true; dropped; n++ {
		d, writes := disktest.New(t, 0), 0
		dir := images[4].unpack(t, d.Dir+"/data")
		d.Inject(func(op disk.Op) disktest.Fault {
			if op.Kind == disk.OpWrite {
				if writes++; writes == n+1 {
					return disktest.Drop
				}
			}
			return disktest.None
		})
		s, err := Open(dir, 0, zerolog.Nop())
		got := contents[4]
		if dropped = writes > n; err == nil {
			got, err = content(s)
			must(t, s.Close())
		}
		if !sqlerr.Is(err, sqlerr.DataCorrupted) && (err != nil || got != contents[4]) {
			t.Errorf("without write %d the store holds %q, %v", n, got, err)
		}
	}
}

func TestFailedReadIsNotCalledDamage(t *testing.T) {
	dir := scratchDir(t)
	s := open(t, dir)
	must(t, writeNth(s, 1))
	if err := s.Log(func(uint64, LogKey, []byte) error { return s.describe(os.ErrClosed) }); !sqlerr.Is(err, sqlerr.IOError) {
		t.Errorf("got %v", err)
	}
	must(t, s.Close())
}

func TestCommitSyncsOnceAndTheLogStaysShort(t *testing.T) {
	t.Parallel()
	const writes = 3 * checkpointPages
	d, syncs := disktest.New(t, 0), 0
	s := open(t, d.Dir)
	d.Inject(func(op disk.Op) disktest.Fault {
		if op.Kind == disk.OpSync {
			syncs++
		}
		return disktest.None
	})
	for n := range uint64(writes) {
		must(t, s.Write(func(tx *Tx) { tx.AppendLog(n, 1, []byte("record")) }))
	}
	log, err := os.Stat(s.path + walSuffix)
	must(t, err)
	if syncs < writes || syncs > writes+20 || log.Size() > (checkpointPages+10)*frameBytes {
		t.Errorf("%d writes took %d syncs, and left a log of %d bytes", writes, syncs, log.Size())
	}
	must(t, s.Close())
}

// The archive's own test of power cuts seldom writes enough for the log to be started again in place.
func TestPowerCutsWhileTheLogIsReused(t *testing.T) {
	t.Parallel()
	d, random := disktest.New(t, 1), rand.New(rand.NewPCG(1, 2))
	var acknowledged uint64
	for range *logCuts {
		s := open(t, d.Dir)
		if _, err := content(s); err != nil || s.tally.writes < acknowledged || s.tally.writes > acknowledged+1 {
			t.Fatalf("%d of %d acknowledged writes are stored, and reading them gave %v", s.tally.writes, acknowledged, err)
		}
		d.Inject(disktest.NthChange(random.IntN(80), disktest.Halt))
		for acknowledged = s.tally.writes; !d.Halted(); {
			err := s.Write(func(tx *Tx) {
				tx.ClearLog(1)
				tx.AppendLog(acknowledged, 1, bytes.Repeat([]byte{byte(acknowledged)}, random.IntN(9000)))
			})
			if err == nil {
				if acknowledged++; random.IntN(3) == 0 {
					err = s.checkpoint("PASSIVE")
				}
			}
			if !d.Halted() {
				must(t, err)
			}
		}
		_ = s.Close() // it cannot reach the disk
		d.CutPower()
	}
}
