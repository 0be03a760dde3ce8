package kmon

import (
	"cmp"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/internal/wait"
	"lacuna/kmon/internal/answer"
	"lacuna/kmon/internal/engine"
	"lacuna/kmon/internal/graph"
)

// In a cluster a query runs on the node where it is read, over changes that the partitions'
// owners send. When a partition changes hands its changes can't be followed, and the query starts over.

const (
	// wakeInterval is how often a node's continuous queries catch up between reads.
	wakeInterval = time.Second
	// patience is how many of a node's looks for commits may wait one by one.
	patience = 64
)

// wakeRegularly is follow for a node, which has no word of other nodes' commits unless it asks.
func (m *Manager) wakeRegularly() {
	for wait.Sleep(m.ctx, wakeInterval) {
		for _, r := range m.currentRunners() {
			r.wake()
		}
	}
}

// mayPass reports whether an error is one that a later snapshot of a cluster may not give.
func (s *subscription) mayPass(err error) bool {
	return s.lossy && (sqlerr.Is(err, sqlerr.SystemError) || sqlerr.Is(err, sqlerr.SerializationFailure))
}

// pause tells the subscriber, once, why no changes will come for a while.
func (s *subscription) pause(cause error) {
	if !s.paused {
		s.call.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "the subscription is waiting, because %s", sqlerr.From(cause).Message).
			WithDetail("When it goes on, it will send what has changed meanwhile."))
	}
	s.paused = true
}

// maintainLossy is maintain, but remembers what it has sent, so that it can start over.
func (s *subscription) maintainLossy(query *graph.Query, stored []*catalog.Relation) (err error) {
	var e *engine.Engine
	var net *answer.Bag
	defer func() { e.Close() }()
	sent := answer.NewBag(s.types)
	changes := func(rows *vector.Batch, sign int64) error { return s.gather(net, rows, sign) }
	for next := s.at; err == nil; next, err = s.await(patience, stored) {
		// An owner that was silent for a moment may answer again with no commit to tell of it.
		if next == nil && !s.paused {
			continue
		}
		if net = answer.NewBag(s.types); e != nil {
			err = e.Advance(s.at)
		}
		if e == nil || s.mayPass(err) {
			e.Close()
			net = answer.NewBag(s.types)
			if e, err = s.newEngine(query, changes); err == nil {
				err = e.Load(s.at)
			}
			net = net.Minus(sent)
		}
		if s.mayPass(err) {
			s.pause(err)
			e.Close()
			e = nil
			continue
		}
		for _, sign := range []int64{-1, 1} {
			if s.paused = false; err == nil {
				err = net.Send(sign, func(rows *vector.Batch) error {
					sent.Add(rows, sign)
					return cmp.Or(s.hold(s.sent, sent), s.send(rows, sign))
				})
			}
		}
		if err != nil {
			return err
		}
	}
	return err
}
