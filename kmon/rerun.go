package kmon

import (
	"cmp"
	"context"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/answer"
	"lacuna/kmon/internal/engine"
	"lacuna/kmon/internal/watch"
	"lacuna/sqlplan"
)

// rerun follows any query, history queries among them: it runs it again, on the
// channels that need it if it can, and sends the difference between the answers.
func (m *Manager) rerun(s *subscription, stored []*catalog.Relation) (sqlplan.Result, error) {
	ctx := s.call.Env().Context
	var refusal error
	w := m.hub.Watch(ctx, watch.Options{Plan: func(snapshot archive.Snapshot) (*sqlplan.Standing, error) {
		if refusal = checkDefinitions(snapshot, stored); refusal != nil {
			return nil, refusal
		}
		return s.call.Stand(s.bound, snapshot)
	}})
	if refusal != nil {
		w.Close()
		return sqlplan.Result{}, refusal
	}
	context.AfterFunc(ctx, w.Close)
	sent, warned := answer.NewParts(s.types), false
	send := func(u *watch.Update) error {
		// The user's rights are checked after the state is read, since that may have ended them.
		switch err := s.call.Interrupted(); {
		case err != nil || u.Err != nil && !u.Transient:
			return cmp.Or(err, u.Err)
		case u.Err != nil:
			s.pause(u.Err)
			return nil //nolint:nilerr // the subscription outlasts a passing error
		}
		if s.paused = false; u.Merged && !warned {
			warned = true
			s.call.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "commits come faster than this subscription can follow, so some are taken together").
				WithDetail("A row that comes and goes between two runs of the query is not sent."))
		}
		net := sent.Replace(u.Only, u.Rows, u.Owners)
		if err := engine.Hold(s.call.Env().Memory, s.sent, sent.Bytes()); err != nil {
			return err
		}
		return s.sendAll(net)
	}
	return sqlplan.Result{Tag: "SUBSCRIBE", Columns: subscriptionColumns(s.bound), Endless: true, Rows: func(sink func(*vector.Batch) error) (err error) {
		defer w.Close()
		for s.sink = sink; err == nil; {
			if err = w.Step(pulse, send); err == nil {
				err = cmp.Or(s.flush(), s.call.Interrupted())
			}
		}
		return err
	}}, nil
}
