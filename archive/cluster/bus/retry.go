package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"lacuna/internal/sqlerr"
)

const (
	// patience outlasts two of JetStream's elections, which begin after 4 to 9 s of silence.
	patience = 20 * time.Second
	// minAttempts keeps a process that was frozen from giving up as it wakes.
	minAttempts = 5
	// missingPatience is how long a stream must be missing: a server that has just started says so of any.
	missingPatience = 3 * time.Second
)

// The codes of JetStream's errors that we act on.
const (
	codeAccountFull     jetstream.ErrorCode = 10002
	codeNoPeers         jetstream.ErrorCode = 10005
	codeUnavailable     jetstream.ErrorCode = 10008
	codeNotLeader       jetstream.ErrorCode = 10009
	codeServerFull      jetstream.ErrorCode = 10023
	codeNoMessage       jetstream.ErrorCode = 10037
	codeStorageFull     jetstream.ErrorCode = 10047
	codeNameInUse       jetstream.ErrorCode = 10058
	codeNoStream        jetstream.ErrorCode = 10059
	codeWrongLast       jetstream.ErrorCode = 10071
	codeStoreFailed     jetstream.ErrorCode = 10077
	codeOffline         jetstream.ErrorCode = 10118
	codeTooManyRequests jetstream.ErrorCode = 10167
)

// passing marks an error that another attempt may not meet.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

func codeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

func mayPass(err error) bool {
	if errors.As(err, new(*sqlerr.Error)) {
		return false // already given up on
	}
	switch codeOf(err) {
	case codeNoPeers, codeUnavailable, codeNotLeader, codeNoStream, codeOffline, codeTooManyRequests:
		return true
	}
	return errors.As(err, &passing{})
}

func isFull(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return false
	}
	switch refusal.ErrorCode {
	case codeAccountFull, codeServerFull, codeStorageFull:
		return true
	case codeStoreFailed:
		return refusal.Description == "maximum bytes exceeded" || refusal.Description == "maximum messages exceeded"
	}
	return false
}

// retry makes attempts until one succeeds, fails for good, or the outage has lasted too long.
func (b *Bus) retry(ctx context.Context, try func(attempt) error) error {
	return b.retryFor(ctx, patience, try)
}

func (b *Bus) retryFor(ctx context.Context, limit time.Duration, try func(attempt) error) error {
	start := time.Now()
	lastSeen := start
	for n := 1; ; n++ {
		// Short timeouts find a new leader promptly; longer ones then suit a server that is just slow.
		err := try(attempt{ctx, b.conn, time.Second + time.Since(start)/8})
		if codeOf(err) != codeNoStream {
			lastSeen = time.Now()
		}
		if !mayPass(err) || n >= minAttempts && (time.Since(start) > limit || time.Since(lastSeen) > missingPatience) {
			return err
		}
		if err := sleep(ctx, min(time.Duration(n*n)*time.Millisecond, 100*time.Millisecond)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// explain turns the error that ended some work on a stream into one for a user.
func explain(ctx context.Context, err error, doing string, s stream) error {
	what := fmt.Sprintf("cannot %s NATS stream %s", doing, s.name)
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*sqlerr.Error)):
		return err
	case ctx.Err() != nil:
		return sqlerr.From(ctx.Err())
	case isFull(err):
		return sqlerr.New(sqlerr.DiskFull, "%s: its store is full: %w", what, err).
			WithHint("Give JetStream more storage, in the NATS servers' and the account's limits.")
	case codeOf(err) == codeNoStream:
		return sqlerr.New(sqlerr.DataCorrupted, "%s: it does not exist", what).WithHint(lostDataHint)
	case mayPass(err), errors.Is(err, nats.ErrConnectionClosed):
		return sqlerr.New(sqlerr.SystemError, "%s: %w", what, err).
			WithHint("Most of the NATS servers must be running, with JetStream, within reach, and with room in their stores. " +
				`If their logs say "resource limits exceeded", raise max_file_store.`)
	}
	return sqlerr.New(sqlerr.SystemError, "%s: %w", what, err)
}

const lostDataHint = "NATS has lost data, or these are not the NATS servers that this node used before."
