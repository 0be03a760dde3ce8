package kmon

import (
	"time"

	"lacuna/archive"
	"lacuna/internal/builtin"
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
// and as time passes, and sends the difference between the answers.
func (s *subscription) repeat(stored []*catalog.Relation) error {
	snapshot, sent := s.start, answer.NewBag(s.types)
	s.start = nil
	usesClock := len(stored) < len(s.bound.Reads) || readsClock(s.bound.Plan)
	var end time.Time
	for warned := false; ; {
		began := time.Now()
		rows := answer.NewBag(s.types)
		settled, err := s.settledUntil(snapshot.Tolerant(), stored, began)
		if err == nil {
			if settled.After(end) {
				end = settled
			}
			err = s.call.RunAt(s.bound, snapshot, end, func(batch *vector.Batch) error { return s.gather(rows, batch, 1) })
		}
		if mayPass(snapshot, err) {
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
			if due = next != nil || (usesClock || s.paused) && time.Now().After(rested); next != nil {
				snapshot = next
			}
			if merged && !warned {
				warned = true
				s.call.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "commits come faster than this subscription can follow, so some are taken together").
					WithDetail("A row that comes and goes between two runs of the query is not sent."))
			}
		}
	}
}

// readsClock reports whether a plan's rows may change with no commit.
func readsClock(node plan.Node) (reads bool) {
	_, reads = node.(*plan.History)
	below := func(input plan.Node) { reads = reads || readsClock(input) }
	plan.Visit(node, below, func(e plan.Expr) {
		plan.Walk(e, func(e plan.Expr) bool {
			switch e := e.(type) {
			case *plan.Call:
				reads = reads || e.Func.Volatility != builtin.Immutable
			case *plan.Subquery:
				below(e.Input)
			}
			return !reads
		})
	})
	return reads
}

// settledUntil returns the time to answer a history query for: now, or else the instant before
// the first missing slot that is still within its grace. Leaving such a slot out of a window
// that holds it would make rows certain that are not.
func (s *subscription) settledUntil(snapshot *archive.Snapshot, relations []*catalog.Relation, now time.Time) (time.Time, error) {
	end := now.UnixMicro()
	for _, relation := range relations {
		stream := snapshot.RelationByID(relation.ID)
		if stream.Stream == nil || !s.bound.HasHistory {
			continue
		}
		for _, channel := range snapshot.Channels(stream) {
			pending, err := firstPending(snapshot, stream, channel.ID, now.UnixMicro())
			if err != nil {
				return now, err
			}
			end = min(end, pending-1)
		}
	}
	return time.UnixMicro(end), nil
}

// firstPending returns the time of a channel's first missing slot that is within its grace, or catalog.Forever.
func firstPending(snapshot *archive.Snapshot, stream *catalog.Relation, channel archive.ChannelID, now int64) (int64, error) {
	status, err := snapshot.Status(stream, channel, now)
	if err != nil {
		return 0, err
	}
	grace := status.Period
	if stream.Stream.Grace != nil {
		grace = *stream.Stream.Grace
	}
	gaps, err := snapshot.Gaps(stream, channel, now-grace.Microseconds()+1, now)
	for _, gap := range gaps {
		if gap.Timed && gap.Reason != archive.GapDeleted && gap.Reason != archive.GapRetention {
			return gap.First, err
		}
	}
	return catalog.Forever, err
}
