package archive

import (
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
)

// IsSilent reports whether a channel is expected at the present, and its next reading is overdue.
// Last is the time of its newest reading, or catalog.Always if it has none.
func IsSilent(reader ChannelReader, stream *catalog.Relation, channel ChannelID, now int64) (silent bool, last int64, _ error) {
	newest, found, err := reader.KnownBefore(stream, channel, -1, catalog.Forever)
	if last = catalog.Always; found {
		last = newest.Time
	}
	if err != nil || last > now-schedule.Grace(stream.Stream, 0).Microseconds() {
		return false, last, err
	}
	due, err := reader.Due(stream, channel, schedule.Window{From: now - 1, To: now, End: now, Queried: true, Open: true})
	return slices.ContainsFunc(due.Gaps, func(gap Gap) bool { return gap.Reason == GapSilence }), last, err
}
