package threeval

import (
	"maps"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/sqlerr"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/streamview"
)

// An unserved channel is one gap of unknown size, whose worlds include whatever the
// channel really holds. Three things set it apart from other gaps:
//   - Its slots may not be missing at all, so nothing that asks what the archive holds has an answer.
//   - Its times are unknown even in a stream with a period, and may have no lower bound.
//   - Its statistics are unknown, and not merely poor.

const unservedHint = "Try again in a few seconds, or leave those channels out; lacuna.nodes shows who serves what."

// checkServed is called with each gap before it becomes rows.
func (s *streamScan) checkServed(channel *streamview.Channel, gap archive.Gap) error {
	if gap.Reason != archive.GapUnserved {
		return nil
	}
	if channel.Unserved = s.Snapshot.Unserved(s.Relation, channel.ID); channel.Unserved == nil {
		return sqlerr.New(sqlerr.InternalError, `a channel of stream "%s" is both served and not`, s.Relation.Name)
	}
	s.state.noteUnserved(channel.Unserved)
	if s.state.Inspects {
		return sqlerr.From(channel.Unserved).
			WithDetail("is_missing, coverage, lower_bound and upper_bound tell what the archive holds, and part of it cannot be read.").
			WithHint(unservedHint)
	}
	return nil
}

func (s *state) noteUnserved(reason *sqlerr.Error) {
	if reason == nil || s.unserved[reason.Message] != nil {
		return
	}
	if s.unserved == nil {
		s.unserved = map[string]*sqlerr.Error{}
	}
	s.unserved[reason.Message] = reason
}

// NoteUnserved records that the owner of some channels of the label's Scan cannot be reached.
func (l *Labeller) NoteUnserved(channels []archive.Channel) {
	for _, channel := range channels {
		l.b.state.noteUnserved(l.b.Snapshot.Unserved(l.b.state.Scan.Relation, channel.ID))
	}
}

// Finish returns the label's operator, given that of its rows. It adds the notice of unserved channels.
func (l *Labeller) Finish(rows exec.Operator) exec.Operator {
	b := l.b
	return exec.OperatorFunc(func(sinks []exec.Sink) error {
		err := rows.Run(sinks)
		if len(b.state.unserved) == 0 {
			return err
		}
		reasons := slices.Sorted(maps.Keys(b.state.unserved))
		if sqlerr.Is(err, sqlerr.FeatureNotSupported) {
			// The gap that could not be labelled is likely the unserved one.
			return sqlerr.From(b.state.unserved[reasons[0]]).WithDetail("Without its readings, %s.", sqlerr.From(err).Message).WithHint(unservedHint)
		}
		if (err == nil || exec.IsStop(err)) && !b.IsFragment {
			b.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "%s", strings.Join(reasons, "; ")).
				WithHint(`Rows that depend on those readings are candidates, with "unavailable" in channel_stats.`))
		}
		return err
	})
}

// takeFailing is for ANSWERS WITH IMPOSSIBLE. An unserved channel may really hold readings that
// fail the condition, besides any that meet it, so its row is given in both classes.
func (l *labelling) takeFailing(row nullsem.Row, cond nullsem.Value) error {
	if !streamview.BlamesUnserved(row) {
		return nil
	}
	if failing, ok := row.Where(nullsem.Not(nullsem.IsTrue(cond))); ok {
		return l.hold(l.narrow(failing, impossible))
	}
	return nil
}
