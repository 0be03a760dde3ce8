package store

import (
	"database/sql"
	"encoding/binary"
	"errors"

	"modernc.org/sqlite"

	"lacuna/archive/internal/block"
	"lacuna/internal/sqlerr"
)

// checkpointPages is how long the write-ahead log may grow, as in SQLite's own checkpoints.
const checkpointPages = 1000

// checkpointIfDue must be called with s.mu held, after a commit.
func (s *Store) checkpointIfDue() error {
	err := s.conn.Raw(func(conn any) error {
		written, _, err := conn.(sqlite.DBStatus).Status(sqlite.DBStatusCacheWrite, true)
		s.logPages += written
		return err
	})
	if err != nil || s.logPages < checkpointPages {
		return err
	}
	// On a full disk the log keeps the pages, and writes will fail by themselves.
	return unlessFull(s.checkpoint("PASSIVE"))
}

// emptyLog must be called with s.mu held. A backup's long read is no reason to wait: the next checkpoint will do.
func (s *Store) emptyLog() error {
	return errors.Join(each(s.conn, "PRAGMA busy_timeout = 50", nil, nil), s.checkpoint("TRUNCATE"), each(s.conn, "PRAGMA busy_timeout = 10000", nil, nil))
}

// checkpoint copies the log into the database, as far as readers allow.
func (s *Store) checkpoint(mode string) error {
	return each(s.conn, "PRAGMA wal_checkpoint("+mode+")", nil, func(rows *sql.Rows) error {
		var busy, pages, copied int
		err := rows.Scan(&busy, &pages, &copied)
		if pages >= 0 && copied == pages {
			s.logPages, s.checkpointed = 0, true
		}
		return err
	})
}

// Nothing in SQLite ties a log to its database, and it will replay one over an older copy. So the
// first write after a whole checkpoint counts it, and the database by itself is never more than one
// behind. The count has a table of its own, whose one page can be read even halfway through a checkpoint.

func (tx *Tx) countCheckpoint() {
	s := tx.store
	tx.exec("UPDATE checkpoints SET count = ?", encodeCount(s.checkpoints+1))
	tx.OnCommit(func() { s.checkpoints, s.checkpointed = s.checkpoints+1, false })
}

func encodeCount(count uint64) []byte {
	return block.AppendChecksum(binary.LittleEndian.AppendUint64(nil, count), 0)
}

func readCount(on querier) (uint64, error) {
	var stored []byte
	if err := each(on, "SELECT count FROM checkpoints", nil, func(rows *sql.Rows) error { return rows.Scan(&stored) }); err != nil {
		return 0, err
	}
	count, err := block.Verify(stored, 0)
	if err != nil || len(count) != 8 {
		return 0, block.ErrChecksum
	}
	return binary.LittleEndian.Uint64(count), nil
}

// checkAges refuses a database that is older than its log.
func (s *Store) checkAges() (err error) {
	if s.checkpoints, err = readCount(s.readers); err != nil || s.evidence.log.Sound == 0 {
		return err
	}
	if s.barePool, err = connect(s.path, withoutLog); err != nil {
		return err
	}
	// A power cut may have torn the pages that this reads, and the log mends them.
	if bare, unreadable := readCount(s.barePool); unreadable == nil && bare+1 < s.checkpoints {
		return sqlerr.New(sqlerr.DataCorrupted, "%q is older than its write-ahead log", s.path).
			WithDetail("It lacks what %d checkpoints wrote to it.", s.checkpoints-bare-1).WithHint(salvageHint)
	}
	return nil
}
