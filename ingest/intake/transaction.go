// Package intake has what the sources on the network share: the decoding of CSV and JSON by a
// stream's declared columns, transactions that are tried again after a lost race, and the
// account of what became of each reading. It guesses nothing, and leaves identity to the archive.
package intake

import (
	"context"
	"math/rand/v2"
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

const (
	maxAttempts = 8
	// retryPause is the most that each attempt waits longer than the one before.
	retryPause = 10 * time.Millisecond
)

// Declare runs a statement that changes what is declared.
func Declare(ctx context.Context, session *sqlplan.Session, sql string) error {
	return session.Query(ctx, sql, discard{})
}

type discard struct{}

func (discard) Columns([]sqlplan.Column) error                     { return nil }
func (discard) Rows(*vector.Batch) error                           { return nil }
func (discard) CopyOut([]sqlplan.Column, sqlplan.CopyFormat) error { return nil }
func (discard) Complete(string) error                              { return nil }
func (discard) CopyIn(*sqlplan.Writer, sqlplan.CopyFormat) error {
	return sqlerr.Unsupported("COPY FROM STDIN here")
}

// Transact runs work in a transaction, which is durable if it returns nil. A sender
// cannot be asked to settle a race with another, so work may be run again.
func Transact(ctx context.Context, session *sqlplan.Session, work func() error) error {
	for attempt := 1; ; attempt++ {
		var workErr error
		err := session.Transact(ctx, func() error {
			workErr = work()
			return workErr
		})
		// A conflict at the commit has no line. The next attempt meets it at its row.
		clashed := workErr == nil && (sqlerr.Is(err, sqlerr.UniqueViolation) || sqlerr.Is(err, sqlerr.ObjectInUse))
		if !clashed && !lostRace(err) {
			return err
		} else if attempt == maxAttempts {
			return sqlerr.New(sqlerr.SerializationFailure, "could not write for other writes at the same time: %w", err).WithHint("Send it again.")
		}
		time.Sleep(rand.N(time.Duration(attempt) * retryPause))
	}
}

func lostRace(err error) bool {
	return sqlerr.Is(err, sqlerr.SerializationFailure) || sqlerr.Is(err, sqlerr.DuplicateTable) ||
		sqlerr.Is(err, sqlerr.DuplicateColumn) || sqlerr.Is(err, sqlerr.DuplicateSchema)
}

// Try runs work inside a transaction. If work fails through a fault of its input,
// it is undone, the fault is returned, and the transaction can go on.
func Try(session *sqlplan.Session, work func() error) (fault *sqlerr.Error, err error) {
	if err = session.Attempt(work); err == nil || IsTransient(err) || lostRace(err) {
		return nil, err
	}
	return sqlerr.From(err), nil
}

// IsTransient reports whether an error is the server's, so that the same input may succeed later.
func IsTransient(err error) bool {
	switch sqlerr.From(err).Code[:2] {
	case "08", "25", "40", "53", "57", "58", "XX":
		return true
	}
	return false
}
