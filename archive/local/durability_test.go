package local

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/archive/internal/store"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// tamper changes the closed archive's database behind its back.
func (f *fixture) tamper(statement string) {
	f.Helper()
	f.must(f.Close())
	db, err := sql.Open("sqlite", filepath.Join(f.dir, store.DatabaseFile))
	f.must(err)
	_, err = db.Exec(statement)
	f.must(errors.Join(err, db.Close()))
}

func (f *fixture) diskBytes() (total int64) {
	entries, err := os.ReadDir(f.dir)
	f.must(err)
	for _, entry := range entries {
		info, err := entry.Info()
		f.must(err)
		total += info.Size()
	}
	return total
}

// fill writes an incompressible reading a second to each of ten channels.
func fill(txn *Txn, stream *catalog.Relation, seconds int64) error {
	w, random := archive.NewWriter(ctx, txn, stream, archive.WriteOptions{}), rand.New(rand.NewPCG(1, 4))
	rows := make([]reading, 10)
	for at := range seconds {
		for sensor := range rows {
			rows[sensor] = reading{int64(sensor), at, at, random.Float64()}
		}
		if err := w.Write(readings(stream, rows...), nil); err != nil {
			return err
		}
	}
	_, err := w.Close()
	return err
}

func TestSecondServerIsRefused(t *testing.T) {
	f := newFixture(t, Options{})
	_, err := Open(f.dir, Options{})
	f.wantCode(err, sqlerr.ObjectInUse)
}

func TestForeignAndNewerFormatsAreRefused(t *testing.T) {
	for statement, code := range map[string]sqlerr.Code{"PRAGMA user_version = 1000": sqlerr.FeatureNotSupported, "PRAGMA application_id = 0": sqlerr.DataCorrupted} {
		f := newFixture(t, Options{})
		f.tamper(statement)
		_, err := Open(f.dir, Options{})
		f.wantCode(err, code)
		_, err = Check(t.Context(), f.dir)
		f.wantCode(err, code)
	}
}

func TestDamagedBlockIsNamed(t *testing.T) {
	f := newFixture(t, Options{})
	stream, other := f.newStream(every(1)), f.newStream(every(1))
	f.insert(stream, "1,0,0,0")
	f.must(f.Maintain(ctx))
	f.insert(other, "1,0,0,0")
	f.tamper("UPDATE blocks SET data = zeroblob(length(data)) WHERE id = 1")
	f.open()
	want := fmt.Sprintf("block 1 of %q is damaged: its checksum does not match", stream.Name)
	_, err := scanAll(f.Snapshot(), stream)
	f.wantCode(err, sqlerr.DataCorrupted)
	f.want(err.Error(), want)
	report, err := Check(t.Context(), f.dir)
	f.must(err)
	f.want(fmt.Sprint(report.Problems), "["+want+"]")
	f.wantCode(Restore(t.Context(), f.dir, t.TempDir()), sqlerr.DataCorrupted)

	f.wantRows(other, "1,0,0,0")
	f.insert(stream, "1,1,0,0")
	f.must(f.Maintain(ctx))

	f.tamper("DELETE FROM blocks WHERE id = 2")
	if _, err := Open(f.dir, Options{}); err == nil || !strings.Contains(err.Error(), "block 2") {
		t.Fatalf("opening gave %v, want an error that names block 2", err)
	}
}

func TestBackupAndRestoreOverwriteNothing(t *testing.T) {
	f := newFixture(t, Options{})
	file := filepath.Join(t.TempDir(), "a backup?.db")
	f.must(Backup(t.Context(), f.dir, file))
	f.wantCode(Backup(t.Context(), f.dir, file), sqlerr.ObjectNotInPrerequisiteState)
	f.wantCode(Restore(t.Context(), file, f.dir), sqlerr.ObjectInUse)
	f.must(f.Close())
	f.wantCode(Restore(t.Context(), file, f.dir), sqlerr.ObjectNotInPrerequisiteState)
	f.wantCode(Backup(t.Context(), t.TempDir(), file+"2"), sqlerr.IOError)
}

func TestFullDiskStillAllowsFreeingSpace(t *testing.T) {
	f := newFixture(t, Options{HeadBytes: 64 << 10})
	stream := f.newStream(every(1))
	f.insert(stream, "1,0,0,0; 1,1,0,0")
	f.options.ReserveBytes = math.MaxInt64
	f.reopen()
	f.wantCode(f.try(func(txn *Txn) error { return f.write(txn, stream, archive.ConflictError, "1,2,0,0") }), sqlerr.DiskFull)
	f.wantCode(fill(f.Begin(), f.newStream(every(1)), 5000), sqlerr.DiskFull)
	f.do(func(txn *Txn) error { return txn.UpdateReadings(ctx, stream, f.parseRows(stream, "1,0,0,0"), nil) })
	f.wantRows(stream, "1,1,0,0")
	f.do(func(txn *Txn) error { return txn.DropRelation(stream) })
}

func TestSpilledWritesCountOnlyOnceCommitted(t *testing.T) {
	f := newFixture(t, Options{HeadBytes: 64 << 10})
	stream := f.newStream(every(1))
	for _, end := range []func(*Txn){(*Txn).Rollback, func(*Txn) { f.crash() }} {
		txn := f.Begin()
		f.must(fill(txn, stream, 10000))
		if f.diskBytes() < 500_000 || f.scan(f.read(txn), stream).Len != 100_000 {
			t.Fatalf("the write set is not on disk, which holds %d bytes", f.diskBytes())
		}
		end(txn)
		f.releaseAll()
		f.must(f.Maintain(ctx))
		if f.Snapshot().RowCount(stream) != 0 || f.diskBytes() > 100_000 {
			t.Fatalf("%d bytes remain of a write that was never committed", f.diskBytes())
		}
	}
	txn := f.Begin()
	f.must(fill(txn, stream, 10000))
	f.insert(stream, "3,20000,0,0")
	f.must(txn.Commit(ctx))
	f.crash()
	f.want(fmt.Sprint(f.scan(f.Snapshot(), stream).Len), "100001")
	f.wantSound()
}

func TestRetentionFreesDiskOnceUnread(t *testing.T) {
	f := newFixture(t, Options{CacheBytes: 1})
	stream := f.newStream(func(s *catalog.Stream) { s.Period, s.Retention = time.Second, 1000*time.Second })
	f.do(func(txn *Txn) error { return fill(txn, stream, 20000) })
	f.must(f.Maintain(ctx))
	full, reader := f.diskBytes(), f.Snapshot()
	f.clock.Store(20000 * second)
	f.must(f.Maintain(ctx))
	f.want(fmt.Sprint(f.scan(reader, stream).Len, f.Snapshot().RowCount(stream)), "200000 10000")
	reader.Release()
	f.must(f.Maintain(ctx))
	if f.diskBytes() > full/6 {
		t.Fatalf("%d of %d bytes remain", f.diskBytes(), full)
	}
	f.reopen()
	f.want(formatGaps(f.gapsOf(stream, 3, 0, 19999)), "retention 19000 at 0..18999")
	stream = f.alter(stream, func(r *catalog.Relation) { r.Stream.Retention = 0 })
	f.wantCode(f.try(func(txn *Txn) error { return f.write(txn, stream, archive.ConflictError, "3,18999,0,0") }), sqlerr.CheckViolation)
	f.wantSound()
}

func TestBlocksLastUntilTheLastReferenceIsReleased(t *testing.T) {
	f := newFixture(t, Options{HeadBytes: 64 << 10, CacheBytes: 1})
	stream := f.newStream(every(1))
	txn := f.Begin()
	f.must(fill(txn, stream, 10000))
	point := txn.Savepoint()
	f.must(txn.Truncate(stream))
	f.must(f.Maintain(ctx))
	txn.RollbackTo(point)
	first := f.read(txn)
	txn.Rollback()
	last := first.Retain(ctx)
	first.Release()
	first.Release()
	f.must(f.Maintain(ctx))
	f.want(fmt.Sprint(f.scan(last, stream).Len), "100000")
	_, err := scanAll(first, stream)
	f.wantCode(err, sqlerr.InternalError)
	last.Release()
	f.must(f.Maintain(ctx))
	f.want(fmt.Sprint(f.store.Blocks()), "0")
}

func TestCloseReportsALeak(t *testing.T) {
	for name, leak := range map[string]func(*Archive){
		"a snapshot":    func(a *Archive) { a.Snapshot(ctx) },
		"a transaction": func(a *Archive) { a.Begin().Snapshot(ctx).Release() },
	} {
		a, err := Open(t.TempDir(), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if leak(a); !errors.Is(a.Close(), ErrLeaked) {
			t.Errorf("%s was left open, and Close gave %v", name, a.Close())
		}
	}
}
