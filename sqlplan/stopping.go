package sqlplan

import (
	"context"
	"sync/atomic"
	"time"

	"lacuna/internal/sqlerr"
)

// pulse is how often a running statement looks whether its client is still there.
const pulse = 250 * time.Millisecond

// ErrClientGone is why a statement ends when no one is left to take its result.
var ErrClientGone = sqlerr.New(sqlerr.ConnectionFailure, "connection to client lost")

// follow makes the end of ctx cancel the execution, until stop is called.
func (x *execution) follow(ctx context.Context) (stop func() bool) {
	if ctx.Err() != nil {
		x.cancel(context.Cause(ctx))
	}
	return context.AfterFunc(ctx, func() { x.cancel(context.Cause(ctx)) })
}

// watch makes x the running statement until stop is called. Cancel, ctx, statement_timeout and the client's going end it.
func (x *execution) watch(ctx context.Context) (stop func()) {
	s := x.session
	s.running.Store(x)
	unfollow := x.follow(ctx)
	var timeout *time.Timer
	if limit := s.settings.Current().StatementTimeout; limit > 0 {
		timeout = time.AfterFunc(limit, func() { x.cancel(context.DeadlineExceeded) })
	}
	stopPulse := every(pulse, func() {
		if s.options.Gone != nil && s.options.Gone() {
			x.cancel(ErrClientGone)
		}
		x.noticeStall()
	})
	return func() {
		s.running.Store(nil)
		unfollow()
		stopPulse()
		if timeout != nil {
			timeout.Stop()
		}
	}
}

// watchAside is watch for work outside a statement's run, such as preparing or committing. That may be a part of another statement.
func (x *execution) watchAside(ctx context.Context) (stop func()) {
	if running := x.session.running.Load(); running != nil {
		unfollow := x.follow(running.env.Context)
		return func() { unfollow() }
	}
	return x.watch(ctx)
}

// every calls work again and again until stop is called. It costs no goroutine before the first call.
func every(interval time.Duration, work func()) (stop func()) {
	var stopped atomic.Bool
	var tick func()
	tick = func() {
		if !stopped.Load() {
			work()
			time.AfterFunc(interval, tick)
		}
	}
	first := time.AfterFunc(interval, tick)
	return func() {
		stopped.Store(true)
		first.Stop()
	}
}

// interrupted returns why the execution was cancelled, or nil.
func (x *execution) interrupted() error { return x.env.Err() }

// Cancel stops the running statement, if there is one. Any goroutine may call it.
func (s *Session) Cancel() {
	if cancel := s.cancelText.Load(); cancel != nil {
		(*cancel)()
	}
	if x := s.running.Load(); x != nil {
		x.cancel(context.Canceled)
	}
}

// Sending is for a Client that has rows: it ends when the statement should send no more, and wait no longer for the client to read.
func (s *Session) Sending() context.Context {
	if x := s.running.Load(); x != nil && !x.settled {
		return x.env.Context
	}
	return context.Background()
}
