package local

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"lacuna/archive"
	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Each transaction writes one reading to each of some channels and adds one to a row.
// So in any consistent view, every channel has as many readings as that row says.
const ledgerChannels = 20

type ledger struct{ stream, table *catalog.Relation }

func newLedger(f *fixture) ledger {
	l := ledger{f.newStream(every(1)), f.newTable()}
	f.insert(l.table, "1,total,0")
	return l
}

func ledgerOf(a *Archive) ledger {
	relations := a.Latest().Catalog.Relations()
	return ledger{relations[0], relations[1]}
}

func (l ledger) total(s archive.Snapshot) (archive.RowID, []types.Value, error) {
	return s.Lookup(l.table, l.table.Indexes[0].ID, []types.Value{types.NewInt(1)})
}

// post commits one transaction, and returns the new total.
func (l ledger) post(a *Archive, at int64) (int64, error) {
	rows := make([]reading, ledgerChannels)
	for sensor := range rows {
		rows[sensor] = reading{int64(sensor), at, at, float64(at) / 3}
	}
	for {
		txn := a.Begin()
		defer txn.Rollback()
		s := txn.Snapshot(ctx)
		defer s.Release()
		id, row, err := l.total(s)
		if err != nil {
			return 0, err
		}
		row[2] = types.NewInt(row[2].Int() + 1)
		updated := emptyBatch(l.table)
		updated.AppendRow(row)
		if _, err = txn.Insert(ctx, l.stream, readings(l.stream, rows...), archive.WriteOptions{}); err == nil {
			err = txn.UpdateRows(s, l.table, []archive.RowID{id}, updated)
		}
		if err == nil {
			err = txn.Commit(ctx)
		}
		if !sqlerr.Is(err, sqlerr.SerializationFailure) {
			return row[2].Int(), err
		}
	}
}

// audit returns the total, or an error if the view is torn.
func (l ledger) audit(a *Archive) (int64, error) {
	s := a.SnapshotOf(a.Holds.Latest())
	defer s.Release()
	_, row, err := l.total(s)
	if err != nil {
		return 0, err
	}
	scan, err := s.Scan(l.stream, archive.ScanSpec{Columns: []int{sensorColumn, valueColumn}, Channels: s.Channels(l.stream), From: catalog.Always, To: catalog.Forever})
	var counts [ledgerChannels]int64
	for part := 0; err == nil && part < scan.Parts(); part++ {
		err = scan.NewCursor().Read(part, nil, func(batch *vector.Batch) error {
			for _, sensor := range batch.Cols[0].Ints {
				counts[sensor]++
			}
			return nil
		})
	}
	for _, channel := range s.Channels(l.stream) {
		if discarded := s.Peek(l.stream).Parts.Get(uint32(channel.ID)).Channel.Discarded; discarded != nil {
			counts[channel.Key[0].Int()] += discarded.Slots
		}
		if err == nil {
			_, err = s.Gaps(l.stream, channel.ID, 0, 1000*second)
		}
	}
	for sensor, count := range counts {
		if err == nil && count != row[2].Int() {
			err = fmt.Errorf("sensor %d has %d readings after %d transactions", sensor, count, row[2].Int())
		}
	}
	return row[2].Int(), err
}

func TestCommitsSealsScansAndBackupsTogether(t *testing.T) {
	const writers, posts = 6, 40
	f := newFixture(t, Options{HeadBytes: 64 << 10, CacheBytes: 1})
	l, backups := newLedger(f), t.TempDir()
	var writing, watching sync.WaitGroup
	for writer := range int64(writers) {
		writing.Go(func() {
			for i := range int64(posts) {
				if _, err := l.post(f.Archive, i*writers+writer); err != nil {
					t.Error(err)
				}
			}
		})
	}
	done := make(chan struct{})
	repeat := func(action func(round int) error) {
		watching.Go(func() {
			for round := 0; ; round++ {
				if err := action(round); err != nil {
					t.Error(err)
					return
				}
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	repeat(func(int) error { return f.Maintain(ctx) })
	repeat(func(int) error {
		_, err := l.audit(f.Archive)
		return err
	})
	repeat(func(round int) error {
		dir := filepath.Join(backups, fmt.Sprint(round))
		if err := Backup(t.Context(), f.dir, dir+".backup"); err != nil {
			return err
		}
		if err := Restore(t.Context(), dir+".backup", dir); err != nil {
			return err
		}
		restored, err := Open(dir, Options{})
		if err != nil {
			return err
		}
		_, err = l.audit(restored)
		return errors.Join(err, restored.Close())
	})
	writing.Wait()
	close(done)
	watching.Wait()
	f.crash()
	total, err := l.audit(f.Archive)
	f.must(err)
	f.want(fmt.Sprint(total), fmt.Sprint(writers*posts))
}

func TestGroupSharesOneRecordAndFailsOnlyTheOffender(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(every(10))
	var batch []*group.Request[mvcc.WriteSet]
	for _, rows := range []string{"1,0,0,1", "2,0,0,2; 1,0,0,2", "1,10,0,3"} {
		txn := f.Begin()
		f.must(f.write(txn, stream, archive.ConflictError, rows))
		batch = append(batch, &group.Request[mvcc.WriteSet]{Value: txn.writes})
	}
	f.commitBatch(batch)
	f.must(errors.Join(batch[0].Err, batch[2].Err))
	f.wantCode(batch[1].Err, sqlerr.UniqueViolation)
	report, err := Check(t.Context(), f.dir)
	f.must(err)
	f.want(fmt.Sprint(report.LogRecords), "1")
	f.crash()
	f.wantRows(stream, "1,0,0,1; 1,10,0,3")
}
