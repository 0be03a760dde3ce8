package kmon

import (
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/answer"
)

const (
	// patience is how many commits may wait for a query that is run again for each.
	patience = 64
	// restFactor keeps a query that only the clock moves from taking more than a tenth of a core.
	restFactor = 9
)

// repeat follows any query, history queries among them: it runs it again at each commit,
// and as time passes, and sends the difference between the answers. A history query
// is given no end, so that each channel's window stops short of a slot that is not overdue.
func (s *subscription) repeat(stored []*catalog.Relation) error {
	sent := answer.NewBag(s.types)
	for warned := false; ; {
		began := time.Now()
		rows := answer.NewBag(s.types)
		err := s.call.RunAt(s.bound, s.at, s.backlog.reached, func(batch *vector.Batch) error { return s.gather(rows, batch, 1) })
		if s.mayPass(err) {
			s.pause(err)
			rows = sent
		} else if s.paused = false; err != nil {
			return err
		}
		rested := time.Now().Add(restFactor * time.Since(began))
		if err := s.sendAll(rows.Minus(sent)); err != nil {
			return err
		}
		sent = rows
		for due := false; !due; {
			next, merged, err := s.await(patience, stored)
			if err != nil {
				return err
			}
			if next == nil && (s.backlog.keepsUp || s.paused) && time.Now().After(rested) {
				if next = s.backlog.present(s.call.Env().Context, s.at); next != nil {
					s.moveTo(next)
				}
			}
			due = next != nil
			if merged && !warned {
				warned = true
				s.call.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "commits come faster than this subscription can follow, so some are taken together").
					WithDetail("A row that comes and goes between two runs of the query is not sent."))
			}
		}
	}
}

// readsClock reports whether a plan's rows may change with no commit.
func readsClock(node plan.Node) bool {
	return plan.NodeHolds(node, plan.IsMutableCall) || plan.Contains(node, func(n plan.Node) bool { _, ok := n.(*plan.History); return ok })
}
