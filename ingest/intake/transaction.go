// Package intake has what the sources on the network share: transactions that are
// tried again after a lost race, the loading of a CSV or JSON document, and counters.
package intake

import (
	"context"
	"errors"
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

// Exec runs statements and discards their rows.
func Exec(ctx context.Context, session *sqlplan.Session, sql string) error {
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
		err := Exec(ctx, session, "BEGIN")
		if err == nil {
			session.MaySpanPartitions()
			err = work()
		}
		raced := lostRace(err)
		if err == nil {
			// A conflict at the commit has no line. The next attempt meets it at its row.
			err = Exec(ctx, session, "COMMIT")
			raced = lostRace(err) || sqlerr.Is(err, sqlerr.UniqueViolation) || sqlerr.Is(err, sqlerr.ObjectInUse)
		}
		if session.Status() != sqlplan.Idle {
			err = errors.Join(err, Exec(context.WithoutCancel(ctx), session, "ROLLBACK"))
		}
		if !raced || attempt == maxAttempts {
			return err
		}
		time.Sleep(rand.N(time.Duration(attempt) * retryPause))
	}
}

func lostRace(err error) bool {
	return sqlerr.Is(err, sqlerr.SerializationFailure) || sqlerr.Is(err, sqlerr.DuplicateTable) || sqlerr.Is(err, sqlerr.DuplicateColumn)
}

// Try runs work inside a transaction. If work fails through a fault of its input,
// it is undone, the fault is returned, and the transaction can go on.
func Try(ctx context.Context, session *sqlplan.Session, work func() error) (fault *sqlerr.Error, err error) {
	if err := Exec(ctx, session, "SAVEPOINT part"); err != nil {
		return nil, err
	}
	switch err := work(); {
	case err == nil:
		return nil, Exec(ctx, session, "RELEASE part")
	case IsTransient(err) || lostRace(err):
		return nil, err
	default:
		return sqlerr.From(err), Exec(ctx, session, "ROLLBACK TO part; RELEASE part")
	}
}

// IsTransient reports whether an error is the server's, so that the same input may succeed later.
func IsTransient(err error) bool {
	switch sqlerr.From(err).Code[:2] {
	case "08", "25", "40", "53", "57", "58", "XX":
		return true
	}
	return false
}
