package threeval

import (
	"lacuna/archive"
	"lacuna/internal/catalog"
)

// blankRun is a time in which a measure of a channel has no known value: (before, after).
type blankRun struct {
	channel       archive.ChannelID
	column        int
	before, after int64
}

// isSlot reports whether a value of a measure was due in a reading that has none. It was not in a
// stray row between two slots, such as one in which a logger notes an event.
func (s *streamScan) isSlot(channel archive.ChannelID, column int, at int64) (bool, error) {
	status, err := s.Snapshot.Status(s.relation, channel, at)
	period := status.Period.Microseconds()
	if err != nil || period == 0 {
		return true, err
	}
	run := &s.blanks
	if run.channel != channel || run.column != column || at <= run.before || at >= run.after {
		*run = blankRun{channel: channel, column: column}
		if run.before, err = s.knownAt(s.Snapshot.KnownBefore, channel, column, at, -archive.Horizon); err != nil {
			return true, err
		}
		if run.after, err = s.knownAt(s.Snapshot.KnownAfter, channel, column, at, archive.Horizon); err != nil {
			return true, err
		}
	}
	// Readings at one instant differ by their numbers, and each is a slot.
	nearest := min(at-run.before, run.after-at)
	return nearest == 0 || nearest >= period/2 && run.after-run.before > period+period/4, nil
}

type knownSearch func(*catalog.Relation, archive.ChannelID, int, int64) (archive.Known, bool, error)

// knownAt returns the time of the value that a search finds, or else none.
func (s *streamScan) knownAt(search knownSearch, channel archive.ChannelID, column int, at, none int64) (int64, error) {
	known, found, err := search(s.relation, channel, column, at)
	if !found {
		return none, err
	}
	return known.Time, err
}
