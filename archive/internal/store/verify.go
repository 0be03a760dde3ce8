package store

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"lacuna/archive/internal/wal"
	"lacuna/internal/sqlerr"
)

const salvageHint = "Restore a backup, or go on without the lost writes by running lacuna salvage, which keeps a copy of the damaged files."

// evidence is what the files beside a database say of it.
type evidence struct {
	log     wal.Finding
	receipt tally
}

// gatherEvidence comes before the database is read, which by then can only have got further.
func gatherEvidence(path string) (e evidence, err error) {
	if e.receipt, err = readReceipt(path); err != nil {
		return e, err
	}
	// SQLite keeps the log beside the file that a link leads to.
	if path, err = filepath.EvalSymlinks(path); err == nil {
		e.log, err = wal.Inspect(path)
	}
	return e, err
}

// Verify reports lost writes, and rows that are not as they were written. It must be called
// on a store that is open for reading only, and just once.
func (s *Store) Verify() error {
	err := s.checkContent()
	if err != nil && !sqlerr.Is(err, sqlerr.DataCorrupted) {
		return err
	}
	if loss := s.loss(err == nil); loss != "" {
		return s.lossError(loss)
	}
	return err
}

// checkContent leaves the tally in s.
func (s *Store) checkContent() error {
	steps := []func() error{s.checkSchema, s.checkAges, s.recount, s.checkTally}
	if s.version < talliedVersion {
		steps = []func() error{s.recount}
	}
	for _, step := range steps {
		err := step()
		if err != nil && resultCode(err) == 0 && !sqlerr.Is(err, sqlerr.DataCorrupted) {
			return damaged(err, "%q", s.path)
		} else if err != nil {
			return s.describe(err)
		}
	}
	return nil
}

func (s *Store) checkSchema() error {
	missing := schema
	if s.version < pagedVersion {
		missing = unpagedSchema.Replace(schema)
	}
	err := each(s.readers, "SELECT sql FROM sqlite_schema WHERE sql NOTNULL", nil, func(rows *sql.Rows) error {
		var statement string
		err := rows.Scan(&statement)
		missing = strings.Replace(missing, statement+";", "", 1)
		return err
	})
	if err == nil && strings.TrimSpace(missing) != "" {
		return errors.New("the definition of a table has changed")
	}
	return err
}

func (s *Store) checkTally() error {
	stored, err := s.storedTally()
	if err != nil {
		return err
	}
	return s.matchTally(stored)
}

// matchTally holds the sums that were counted to a tally, which then becomes the store's.
func (s *Store) matchTally(stored tally) error {
	for in, name := range tableNames {
		if stored.sums[in] != s.tally.sums[in] {
			return sqlerr.New(sqlerr.DataCorrupted, "%q is damaged: the rows of its table %q are not those that were written", s.path, name).
				WithDetail("Bytes have changed, or its files are of different ages.").
				WithHint("Restore a backup. If the server had crashed, lacuna salvage may find an earlier state that is sound.")
		}
	}
	s.tally = stored
	return nil
}

// loss says which writes are gone, or "". Sound says whether s.tally can be trusted.
func (s *Store) loss(sound bool) string {
	receipt, have := s.evidence.receipt, s.tally
	switch {
	case sound && have.writes < receipt.writes && have.writes == 0:
		return fmt.Sprintf("All %d acknowledged writes are lost, the last of %s.", receipt.writes, receipt.time())
	case sound && have.writes < receipt.writes:
		return fmt.Sprintf("The last %d of %d acknowledged writes are lost: all that was committed after write %d at %s, until %s.",
			receipt.writes-have.writes, receipt.writes, have.writes, have.time(), receipt.time())
	case s.evidence.log.Damaged:
		return fmt.Sprintf("The last %d writes in the log cannot be replayed.", s.evidence.log.Lost)
	}
	return ""
}

func (s *Store) lossError(loss string) error {
	err := sqlerr.New(sqlerr.DataCorrupted, "%q lacks writes: its write-ahead log is damaged, cut short or gone, or it was replaced by an older copy", s.path)
	if log := s.evidence.log; log.Damaged {
		err = sqlerr.New(sqlerr.DataCorrupted, "%q is damaged in the frame at byte %d", s.path+walSuffix, log.Offset)
		if log.Offset == 0 {
			err = sqlerr.New(sqlerr.DataCorrupted, "%q is damaged in its header", s.path+walSuffix)
		}
	}
	return err.WithDetail("%s", loss).WithHint(salvageHint)
}
