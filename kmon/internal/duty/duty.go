// Package duty has one process of those that share an archive do a job, and another take it over.
//
// The archive says who should, which may for a moment be two. So a process that takes a job
// over first stores a token, and each of its commits checks that the token is still there.
package duty

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"lacuna/archive"
	"lacuna/internal/bug"
	"lacuna/internal/wait"
)

const (
	// interval is how often a process looks at whether a job is its own.
	interval = 200 * time.Millisecond
	// retryAfter is the wait after a job fails.
	retryAfter = time.Second
)

// ErrDeposed fails the commits of a term that another has followed.
var ErrDeposed = errors.New("another node has taken the job over")

// Term is the time for which one process has a job.
type Term struct {
	store archive.Archive
	// token is empty where there is no other process.
	key, token string
}

// Begin starts a transaction that commits only while the term lasts.
func (t *Term) Begin() archive.Txn {
	txn := t.store.Begin()
	if t.token != "" {
		txn.BeforeCommit(func(final archive.Snapshot) error {
			if string(final.Get(t.key)) != t.token {
				return ErrDeposed
			}
			return nil
		})
	}
	return txn
}

// Job does some work until its context ends. It sees all that earlier terms committed.
type Job func(ctx context.Context, term *Term) error

// Run runs a job whenever it is wanted and this process leads, until ctx ends.
func Run(ctx context.Context, store archive.Archive, name string, log zerolog.Logger, wanted func() bool, job Job) {
	due := func() bool { return store.Leads() && wanted() }
	for complained := ""; await(ctx, due); {
		own, stop := context.WithCancel(ctx)
		done := make(chan error)
		go func() {
			err := serve(own, &Term{store: store, key: "duty/" + name}, job)
			if own.Err() != nil {
				err = nil
			}
			stop()
			done <- err
		}()
		await(own, func() bool { return !due() })
		stop()
		err := <-done
		if err == nil {
			complained = ""
			continue
		}
		if bug.Log(log, err); err.Error() != complained {
			complained = err.Error()
			log.Warn().Str("job", name).Err(err).Msg("a job was interrupted, and will start again")
		}
		wait.Sleep(ctx, retryAfter)
	}
}

// await reports whether a condition came true before ctx ended.
func await(ctx context.Context, condition func() bool) bool {
	for ticks := time.Tick(interval); ctx.Err() == nil && !condition(); {
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
	return ctx.Err() == nil
}

func serve(ctx context.Context, term *Term, job Job) (err error) {
	defer bug.RecoverTo(&err)
	if _, slots := term.store.Slot(); slots > 1 {
		term.token = rand.Text()
		txn := term.store.Begin()
		defer txn.Rollback()
		txn.Put(term.key, []byte(term.token))
		if err := txn.Commit(ctx); err != nil {
			return err
		}
	}
	return job(ctx, term)
}
