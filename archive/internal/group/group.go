// Package group has the archive's ways of running work together: in batches on one goroutine, or in parallel.
package group

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"lacuna/archive/internal/store"
	"lacuna/internal/sqlerr"
)

// maxBatch bounds how long the first request of a batch waits for the others.
const maxBatch = 1024

// Queue gives one goroutine all the requests that are waiting, so that they can share an fsync or a round trip.
type Queue[T any] struct {
	requests chan *Request[T]
	closing  <-chan struct{}
}

// Request is a value that waits in a queue. The handler sets Err.
type Request[T any] struct {
	Value T
	Err   error
	done  chan struct{}
}

// NewQueue returns a queue that works until closing is closed.
func NewQueue[T any](closing <-chan struct{}) Queue[T] {
	return Queue[T]{make(chan *Request[T]), closing}
}

// Submit waits until a batch that began after the call has handled a value. If ctx ends first, one may yet do so.
func (q Queue[T]) Submit(ctx context.Context, value T) error {
	r := &Request[T]{Value: value, done: make(chan struct{})}
	select {
	case q.requests <- r:
	case <-q.closing:
		return store.ErrClosed()
	case <-ctx.Done():
		return sqlerr.From(context.Cause(ctx))
	}
	select {
	case <-r.done:
		return r.Err
	case <-ctx.Done():
		return sqlerr.From(context.Cause(ctx))
	}
}

// Serve handles batches until the queue closes.
func (q Queue[T]) Serve(handle func(batch []*Request[T])) {
	for lastSize := 0; ; {
		var batch []*Request[T]
		select {
		case first := <-q.requests:
			batch = q.takeWaiting(append(batch, first))
		case <-q.closing:
			return
		}
		// The callers that were just answered are about to come back. Without letting
		// them run, every other batch would serve only the quickest of them.
		if 2*len(batch) < lastSize {
			runtime.Gosched()
			batch = q.takeWaiting(batch)
		}
		lastSize = len(batch)
		handle(batch)
		for _, r := range batch {
			close(r.done)
		}
	}
}

// longestGather bounds the wait that Gather adds after a batch that was held up.
const longestGather = 250 * time.Millisecond

// Gather is Serve for a handler that costs much the same for a batch of any size. The callers that it has just
// answered are likely to come back, so it waits for as many, though no longer than their batch took.
// A lone caller never waits. Callers says how many a value stands for.
func (q Queue[T]) Gather(callers func(T) int, handle func(batch []*Request[T])) {
	var next []*Request[T]
	var answered int
	var took time.Duration
	for {
		batch, late := next, time.After(min(took, longestGather))
		for answered > 0 && len(batch) < maxBatch || len(batch) == 0 {
			select {
			case r := <-q.requests:
				batch, answered = append(batch, r), answered-callers(r.Value)
			case <-late:
				answered = 0
			case <-q.closing:
				for _, r := range batch {
					r.Err = store.ErrClosed()
					close(r.done)
				}
				return
			}
		}
		batch = q.takeWaiting(batch)
		began := time.Now()
		handle(batch)
		answered, took = 0, time.Since(began)
		for _, r := range batch {
			answered += callers(r.Value)
		}
		// Those who came meanwhile are not among the ones to wait for.
		next = q.takeWaiting(nil)
		for _, r := range batch {
			close(r.done)
		}
	}
}

func (q Queue[T]) takeWaiting(batch []*Request[T]) []*Request[T] {
	for len(batch) < maxBatch {
		select {
		case r := <-q.requests:
			batch = append(batch, r)
		default:
			return batch
		}
	}
	return batch
}

// Parallel calls work for each item at once, under Guard, and returns their errors in order.
func Parallel[T any](log *zerolog.Logger, items []T, work func(i int, item T) error) []error {
	errs := make([]error, len(items))
	var others sync.WaitGroup
	for i, item := range items {
		run := func() { errs[i] = Guard(log, func() error { return work(i, item) }) }
		if i == len(items)-1 {
			run()
		} else {
			others.Go(run)
		}
	}
	others.Wait()
	return errs
}

// Guard turns a panic into an error, so that a bug costs a commit and not the server.
func Guard(log *zerolog.Logger, action func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Error().Str("panic", fmt.Sprint(cause)).Bytes("stack", debug.Stack()).Msg("the archive panicked")
			err = sqlerr.New(sqlerr.InternalError, "internal error in the archive: %v", cause)
		}
	}()
	return action()
}

// Repeat runs a task every second, under Guard, until closing is closed. It logs a failure once, however long it lasts.
func Repeat(log *zerolog.Logger, closing <-chan struct{}, complaint string, task func() error) {
	RepeatOrWake(log, closing, nil, complaint, task)
}

// RepeatOrWake also runs the task whenever it is woken, unless it has just failed.
func RepeatOrWake(log *zerolog.Logger, closing, wake <-chan struct{}, complaint string, task func() error) {
	var lastFailure string
	for ticks := time.Tick(time.Second); ; {
		woken := wake
		if lastFailure != "" {
			woken = nil
		}
		select {
		case <-closing:
			return
		case <-ticks:
		case <-woken:
		}
		if err := Guard(log, task); err == nil {
			lastFailure = ""
		} else if err.Error() != lastFailure {
			lastFailure = err.Error()
			log.Error().Err(err).Msg(complaint)
		}
	}
}
