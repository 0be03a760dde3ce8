package alert

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/duty"
)

// The hidden tables. The first two hold records as JSON, by the fields' names. All are part of the format.
const (
	instanceTable = "alert_instances"
	queueTable    = "alert_queue"
	historyTable  = "alert_history"
)

// maxHistory is how many changes are kept. The oldest tenth goes when there are more.
const maxHistory = 1_000_000

var (
	recordColumns  = []catalog.Column{{Name: "id", Type: types.Int8, NotNull: true}, {Name: "record", Type: types.Text}}
	historyColumns = []catalog.Column{
		{Name: "at", Type: types.TimestampTZ}, {Name: "alert", Type: types.Text}, {Name: "labels", Type: types.JSONB}, {Name: "state", Type: types.Text},
		{Name: "previous", Type: types.Text}, {Name: "reason", Type: types.Text}, {Name: "last_row", Type: types.JSONB}, {Name: "message", Type: types.Text},
	}
)

// ledger stores what must outlast a term. It is safe for concurrent use.
type ledger struct {
	term                      *duty.Term
	instances, queue, history *catalog.Relation
	// lastID numbers both instances and messages, and so orders the queue.
	lastID   atomic.Int64
	trimming sync.Mutex
}

// entry is one commit to the ledger.
type entry struct {
	kept    []*instance
	gone    []int64
	history [][]types.Value
	queued  []*message
	// dequeued lists messages that were delivered or given up.
	dequeued []int64
}

func hasRecords(snapshot archive.Snapshot) bool {
	return slices.ContainsFunc([]string{instanceTable, queueTable}, func(name string) bool {
		table := snapshot.Relation(catalog.HiddenSchema, name)
		return table != nil && snapshot.RowCount(table) > 0
	})
}

// openLedger creates the tables if they are not there.
func openLedger(ctx context.Context, store archive.Archive, term *duty.Term) (_ *ledger, err error) {
	txn := term.Begin()
	defer txn.Rollback()
	snapshot := txn.Snapshot(ctx)
	defer snapshot.Release()
	if _, exists := snapshot.Schema(catalog.HiddenSchema); !exists {
		err = txn.CreateSchema(catalog.HiddenSchema)
	}
	open := func(name string, columns []catalog.Column, keyed bool) *catalog.Relation {
		table := snapshot.Relation(catalog.HiddenSchema, name)
		if table == nil && err == nil {
			table = &catalog.Relation{ID: store.NewID(), Schema: catalog.HiddenSchema, Name: name, Kind: catalog.KindTable, Columns: columns}
			if keyed {
				table.Indexes = []catalog.Index{{ID: store.NewID(), Name: name + "_pkey", Columns: []int{0}, Unique: true, Primary: true, Constraint: true}}
			}
			err = txn.CreateRelation(table)
		}
		return table
	}
	l := &ledger{term: term, instances: open(instanceTable, recordColumns, true), queue: open(queueTable, recordColumns, true), history: open(historyTable, historyColumns, false)}
	if err != nil || snapshot.RelationByID(l.history.ID) != nil {
		return l, err
	}
	return l, txn.Commit(ctx)
}

// readRecords decodes all of a table's records, in no order.
func readRecords[T any](snapshot archive.Snapshot, name string) (records []*T, _ error) {
	table := snapshot.Relation(catalog.HiddenSchema, name)
	if table == nil {
		return nil, nil
	}
	err := archive.ScanAll(snapshot, table, []int{1}, func(batch *vector.Batch) error {
		for _, text := range batch.Cols[0].Strings[:batch.Len] {
			record := new(T)
			if err := json.Unmarshal([]byte(text), record); err != nil {
				return sqlerr.New(sqlerr.DataCorrupted, "a record of %s is damaged: %w", name, err)
			}
			records = append(records, record)
		}
		return nil
	})
	return records, err
}

func (l *ledger) load(ctx context.Context) (instances []*instance, queue []*message, err error) {
	txn := l.term.Begin()
	defer txn.Rollback()
	snapshot := txn.Snapshot(ctx)
	defer snapshot.Release()
	if instances, err = readRecords[instance](snapshot, instanceTable); err != nil {
		return nil, nil, err
	}
	queue, err = readRecords[message](snapshot, queueTable)
	slices.SortFunc(queue, func(a, b *message) int { return cmp.Compare(a.ID, b.ID) })
	for _, in := range instances {
		l.lastID.Store(max(l.lastID.Load(), in.ID))
	}
	if len(queue) > 0 {
		l.lastID.Store(max(l.lastID.Load(), queue[len(queue)-1].ID))
	}
	return instances, queue, err
}

func (l *ledger) newID() int64 { return l.lastID.Add(1) }

// isDiskTrouble reports whether a commit failed because nothing can be stored. That is when alerts matter most, so they go on from memory.
func isDiskTrouble(err error) bool {
	return sqlerr.Is(err, sqlerr.DiskFull) || sqlerr.Is(err, sqlerr.IOError) || sqlerr.Is(err, sqlerr.ReadOnlySQLTransaction)
}

func (l *ledger) commit(ctx context.Context, e entry) error {
	txn := l.term.Begin()
	defer txn.Rollback()
	snapshot := txn.Snapshot(ctx)
	defer snapshot.Release()
	err := errors.Join(removeRecords(txn, snapshot, l.instances, e.gone), removeRecords(txn, snapshot, l.queue, e.dequeued))
	if err == nil {
		err = putRecords(ctx, txn, l.instances, e.kept, func(in *instance) int64 { return in.ID })
	}
	if err == nil {
		err = putRecords(ctx, txn, l.queue, e.queued, func(m *message) int64 { return m.ID })
	}
	if err == nil {
		err = insert(ctx, txn, l.history, e.history, archive.ConflictError)
	}
	if err == nil && snapshot.RowCount(l.history) > maxHistory && l.trimming.TryLock() {
		defer l.trimming.Unlock()
		err = l.trim(ctx, txn)
	}
	if err != nil {
		return err
	}
	return txn.Commit(ctx)
}

func insert(ctx context.Context, txn archive.Txn, table *catalog.Relation, rows [][]types.Value, conflict archive.Conflict) error {
	if len(rows) == 0 {
		return nil
	}
	batch := vector.NewBatch(table.ColumnTypes())
	for _, row := range rows {
		batch.AppendRow(row)
	}
	_, err := txn.Insert(ctx, table, batch, archive.WriteOptions{Conflict: conflict})
	return err
}

func putRecords[T any](ctx context.Context, txn archive.Txn, table *catalog.Relation, records []*T, id func(*T) int64) error {
	var rows [][]types.Value
	for _, record := range records {
		text, err := json.Marshal(record)
		if err != nil {
			return err
		}
		rows = append(rows, []types.Value{types.NewInt(id(record)), types.NewString(string(text))})
	}
	return insert(ctx, txn, table, rows, archive.ConflictReplace)
}

// removeRecords passes over those that were never stored.
func removeRecords(txn archive.Txn, snapshot archive.Snapshot, table *catalog.Relation, ids []int64) error {
	var rows []archive.RowID
	for _, id := range ids {
		at, row, err := snapshot.Lookup(table, table.Indexes[0].ID, []types.Value{types.NewInt(id)})
		if err != nil {
			return err
		}
		if row != nil {
			rows = append(rows, at)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return txn.UpdateRows(snapshot, table, rows, nil)
}

var errEnough = errors.New("enough rows")

func (l *ledger) trim(ctx context.Context, txn archive.Txn) error {
	snapshot := txn.Snapshot(ctx)
	defer snapshot.Release()
	var oldest []archive.RowID
	excess := snapshot.RowCount(l.history) - maxHistory/10*9
	err := archive.ScanAll(snapshot, l.history, []int{archive.RowIDColumn}, func(batch *vector.Batch) error {
		if oldest = append(oldest, batch.Cols[0].Ints...); int64(len(oldest)) >= excess {
			return errEnough
		}
		return nil
	})
	if !errors.Is(err, errEnough) {
		return err
	}
	return txn.UpdateRows(snapshot, l.history, oldest[:max(excess, 1)], nil)
}
