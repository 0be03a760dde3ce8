package store

import (
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"iter"

	"lacuna/archive/internal/block"
	"lacuna/internal/sqlerr"
)

// A record has a row of the log to itself, which is deleted when its key is cleared. But a row costs far more
// than a few readings do, so many small records of one write share a row. Such rows are numbered, and have the
// negated number for their key. Clearing a key cannot delete them, and appends an empty record instead,
// which makes the key's earlier ones void. Shared rows go oldest first, as soon as the oldest has only void records.

const (
	// Records of up to maxSharedRecord bytes share a row, if there are at least leastShared in a run.
	maxSharedRecord, leastShared = 4 << 10, 8
	maxSharedRow                 = 1 << 20
)

// LogKey says whose records some are, in two numbers that share the log's column relation.
type LogKey int64

func NewLogKey(relation, slice uint32) LogKey { return LogKey(slice)<<32 | LogKey(relation) }

func (k LogKey) Relation() uint32 { return uint32(k) }
func (k LogKey) Slice() uint32    { return uint32(k >> 32) }

// sharedLog describes the shared rows.
type sharedLog struct {
	// rows follow the one that is numbered gone.
	gone int64
	rows []sharedRow
	// live has the keys with records in them that are not void.
	live map[LogKey]share
	// buffer is for the small records of each write in turn, and held for each row until it is inserted.
	buffer, held []byte
}

type sharedRow struct {
	bytes int64
	// pins counts the keys whose oldest live record it has.
	pins int
}

// share is a key's live records: the number of the row with the oldest, and their size.
type share struct{ oldest, bytes int64 }

func (l *sharedLog) last() int64                 { return l.gone + int64(len(l.rows)) }
func (l *sharedLog) row(number int64) *sharedRow { return &l.rows[number-l.gone-1] }

func (l *sharedLog) grow(key LogKey, bytes int) {
	s, known := l.live[key]
	if !known {
		s.oldest = l.last()
		l.row(s.oldest).pins++
	}
	if s.bytes += int64(bytes); s.bytes > 0 {
		l.live[key] = s
	} else {
		l.forget(key)
	}
}

func (l *sharedLog) forget(key LogKey) {
	if s, known := l.live[key]; known {
		l.row(s.oldest).pins--
		delete(l.live, key)
	}
}

func appendShared(row []byte, key LogKey, record []byte) []byte {
	return block.AppendBytes(binary.AppendUvarint(row, uint64(key)), record)
}

// sharedRecords yields the records of a shared row, whose checksum has been verified.
func sharedRecords(row []byte) iter.Seq2[LogKey, []byte] {
	return func(yield func(LogKey, []byte) bool) {
		in := block.Input{Data: row}
		for len(in.Data) > 0 && yield(LogKey(in.Uint()), in.Bytes()) {
		}
	}
}

// smallRecords are held back, in the form of a shared row, until it is known whether they are enough for one.
type smallRecords struct {
	commit uint64
	count  int
	row    []byte
}

// AppendLog adds a record of changes, which is not empty.
func (tx *Tx) AppendLog(commit uint64, key LogKey, record []byte) {
	small := &tx.small
	if len(record) > maxSharedRecord || commit != small.commit || len(small.row) > maxSharedRow {
		tx.flushSmall()
	}
	if len(record) > maxSharedRecord {
		tx.appendRow(commit, key, record)
	} else {
		small.commit, small.count, small.row = commit, small.count+1, appendShared(small.row, key, record)
	}
}

func (tx *Tx) flushSmall() {
	commit, count, row := tx.small.commit, tx.small.count, tx.small.row
	if cap(row) > cap(tx.store.shared.buffer) {
		tx.store.shared.buffer = row[:0]
	}
	// The undoing below reads the row, so the next goes after it.
	if tx.small = (smallRecords{row: row[len(row):]}); count < leastShared {
		for key, record := range sharedRecords(row) {
			tx.appendRow(commit, key, record)
		}
		return
	}
	l := &tx.store.shared
	tx.appendSharedRow(commit, row)
	for key, record := range sharedRecords(row) {
		l.grow(key, len(record))
	}
	tx.undo = append(tx.undo, func() {
		for key, record := range sharedRecords(row) {
			l.grow(key, -len(record))
		}
	})
}

func (tx *Tx) appendSharedRow(commit uint64, row []byte) {
	l := &tx.store.shared
	l.rows = append(l.rows, sharedRow{bytes: int64(len(row))})
	tx.undo = append(tx.undo, func() { l.rows = l.rows[:len(l.rows)-1] })
	tx.appendRow(commit, LogKey(-l.last()), row)
}

func (tx *Tx) appendRow(commit uint64, key LogKey, record []byte) {
	tx.flushLog(nil)
	if record = block.AppendChecksum(append(tx.store.shared.held[:0], record...), int64(commit)); cap(record) <= maxSharedRow {
		tx.store.shared.held = record
	}
	tx.lastLog = []any{int64(commit), int64(key), record}
	sums := tx.store.hashes.log
	count(tx, logTable, sums, key, sums[key]+hashRow("", int64(key), int64(commit), record), true)
}

// flushLog inserts the row that was held back, with a tally or nil.
func (tx *Tx) flushLog(tally []byte) {
	if tx.lastLog != nil {
		tx.exec("INSERT INTO log (commit_number, relation, record, tally) VALUES (?, ?, ?, ?)", append(tx.lastLog, tally)...)
		tx.lastLog = nil
	}
}

// ClearLog removes the records of some keys. It reads the whole log, so give it all of them at once.
func (tx *Tx) ClearLog(keys ...LogKey) {
	if len(keys) == 0 {
		return
	}
	tx.flushSmall()
	keys = append(tx.voidShared(keys), keys...)
	tx.flushLog(nil)
	list, err := json.Marshal(keys)
	tx.Fail(err)
	tx.exec("DELETE FROM log WHERE relation IN (SELECT value FROM json_each(?))", string(list))
	for _, key := range keys {
		count(tx, logTable, tx.store.hashes.log, key, 0, false)
	}
}

// voidShared makes void what some keys have in shared rows, and returns the keys of the rows that can go.
func (tx *Tx) voidShared(keys []LogKey) (needless []LogKey) {
	l := &tx.store.shared
	var voids []byte
	for _, key := range keys {
		if s, known := l.live[key]; known {
			voids = appendShared(voids, key, nil)
			l.forget(key)
			tx.undo = append(tx.undo, func() { l.live[key] = s; l.row(s.oldest).pins++ })
		}
	}
	if voids == nil {
		return nil
	}
	tx.appendSharedRow(0, voids)
	gone, rows := l.gone, l.rows
	tx.undo = append(tx.undo, func() { l.gone, l.rows = gone, rows })
	for len(l.rows) > 0 && l.rows[0].pins == 0 {
		l.gone, l.rows = l.gone+1, l.rows[1:]
		needless = append(needless, LogKey(-l.gone))
	}
	return needless
}

// Pinning returns keys to clear if the void records take more bytes than both a limit and the live ones: those that keep the older half of the shared rows.
func (s *Store) Pinning(limit int64) (keys []LogKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &s.shared
	var total, live int64
	for _, row := range l.rows {
		total += row.bytes
	}
	for _, share := range l.live {
		live += share.bytes
	}
	if total-live <= max(limit, live) {
		return nil
	}
	middle := l.gone
	for older := int64(0); older < total/2; older += l.row(middle).bytes {
		middle++
	}
	for key, share := range l.live {
		if share.oldest <= middle {
			keys = append(keys, key)
		}
	}
	return keys
}

// readShared describes the shared rows, and gives for some keys the number of the row that last made their records void.
func (s *Store) readShared() (l sharedLog, voided map[LogKey]int64, err error) {
	l.live, voided = map[LogKey]share{}, map[LogKey]int64{}
	err = s.logRows("WHERE relation < 0", func(_ uint64, key LogKey, row []byte) error {
		if l.rows == nil {
			l.gone = int64(-key) - 1
		}
		if l.rows = append(l.rows, sharedRow{bytes: int64(len(row))}); l.last() != int64(-key) {
			return block.ErrMalformed
		}
		for key, record := range sharedRecords(row) {
			if len(record) > 0 {
				l.grow(key, len(record))
			} else {
				l.forget(key)
				voided[key] = l.last()
			}
		}
		return nil
	})
	return l, voided, err
}

func (s *Store) loadShared() (err error) {
	s.shared, _, err = s.readShared()
	return err
}

// Log reads the records in the order written.
func (s *Store) Log(visit func(commit uint64, key LogKey, record []byte) error) error {
	_, voided, err := s.readShared()
	if err != nil {
		return err
	}
	return s.logRows("", func(commit uint64, rowKey LogKey, row []byte) error {
		if rowKey >= 0 {
			return visit(commit, rowKey, row)
		}
		for key, record := range sharedRecords(row) {
			if int64(-rowKey) > voided[key] {
				if err := visit(commit, key, record); err != nil {
					return damagedRecord(err, commit, key)
				}
			}
		}
		return nil
	})
}

func (s *Store) logRows(where string, visit func(commit uint64, key LogKey, row []byte) error) error {
	return s.describe(each(s.readers, "SELECT commit_number, relation, record FROM log "+where+" ORDER BY id", nil, func(rows *sql.Rows) error {
		var commit int64
		var key LogKey
		var stored []byte
		if err := rows.Scan(&commit, &key, &stored); err != nil {
			return err
		}
		row, err := block.Verify(stored, commit)
		if err == nil {
			err = visit(uint64(commit), key, row)
		}
		return damagedRecord(err, uint64(commit), key)
	}))
}

func damagedRecord(cause error, commit uint64, key LogKey) error {
	switch {
	case cause == nil, sqlerr.Is(cause, sqlerr.DataCorrupted):
		return cause
	case key < 0:
		return damaged(cause, "the log record of commit %d to several relations", commit)
	}
	return damaged(cause, "the log record of commit %d to relation %d", commit, key.Relation())
}
