package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/sqlplan/internal/exec"
)

// Channels are looked up this many at a time, by all workers if there are enough.
const (
	channelsAtOnce  = 1024
	channelsAWorker = 32
)

// eachChannel gives use each channel, in order, with what fetch found for it.
// Fetch may run on any goroutine.
func eachChannel[T any](q *exec.Builder, channels []archive.Channel, fetch func(archive.Channel) (T, error), use func(archive.Channel, T) error) error {
	found := make([]T, min(len(channels), channelsAtOnce))
	for chunk := range slices.Chunk(channels, channelsAtOnce) {
		workers := max(1, min(q.Parallelism(), len(chunk)/channelsAWorker))
		err := exec.Parallel(workers, func(worker int, stopped func() bool) (err error) {
			for i := worker * len(chunk) / workers; i < (worker+1)*len(chunk)/workers && err == nil && !stopped(); i++ {
				found[i], err = fetch(chunk[i])
			}
			return err
		})
		for i := 0; i < len(chunk) && err == nil; i++ {
			err = use(chunk[i], found[i])
		}
		if err != nil {
			return err
		}
		if err := q.Err(); err != nil {
			return err
		}
	}
	return nil
}

// channelDoubts is what is not known of a channel.
type channelDoubts struct {
	// start is its window's.
	start   int64
	gaps    []archive.Gap
	summary archive.ChannelSummary
}

// emitGaps emits the gaps in an extent, and reports whether any reading there may lack a value.
// One pass over the runs' summaries settles that, and gives the statistics too.
func (s *streamScan) emitGaps(extent exec.Extent, emit rowSink) (mayLack bool, err error) {
	s.gapsSeen = 0
	clear(s.held)
	found := 0
	err = eachChannel(s.Builder, extent.Channels, func(channel archive.Channel) (doubts channelDoubts, err error) {
		if doubts.start, doubts.gaps, err = s.GapsIn(channel.ID, extent.From, extent.To); err != nil {
			return doubts, err
		}
		from := max(extent.From, doubts.start)
		if len(doubts.gaps) == 0 && doubts.start < s.From {
			// It need not be exact, and a cluster can ask this of many channels at once.
			from = extent.From
		}
		doubts.summary, err = s.Snapshot.Summarize(s.Relation, channel.ID, from, extent.To, s.Measures)
		return doubts, err
	}, func(channel archive.Channel, doubts channelDoubts) error {
		mayLack = mayLack || slices.ContainsFunc(doubts.summary.Columns, func(c archive.Summary) bool { return c.Nulls > 0 })
		if doubts.start < s.From {
			s.held[channel.ID] = doubts.start
		}
		if len(doubts.gaps) == 0 {
			return nil
		}
		if found += len(doubts.gaps); s.census != nil && found == len(doubts.gaps) {
			before, err := s.census.before(s.slice)
			if s.gapsSeen = before; err != nil {
				return err
			}
		}
		viewed := s.Channel(channel)
		if viewed.From = doubts.start; extent.From <= doubts.start && extent.To == s.To {
			viewed.Record(doubts.gaps, doubts.summary)
		}
		return s.channelGaps(viewed, doubts.gaps, emit)
	})
	if s.census != nil && err == nil {
		s.census.note(s.slice, found)
	}
	return mayLack, err
}
