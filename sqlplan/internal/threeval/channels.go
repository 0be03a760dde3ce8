package threeval

import (
	"slices"
	"sync"

	"lacuna/archive"
	"lacuna/internal/bug"
	"lacuna/sqlplan/internal/exec"
)

// The bounds on how many channels a worker looks up at a time.
const (
	leastAtOnce = 64
	mostAtOnce  = 1024
)

// eachChunk gives use what fetch found for a few channels at a time, in order. If there are enough of them,
// fetch runs ahead on all workers. It is given an earlier result to write over, or a zero one.
func eachChunk[T any](b *exec.Builder, channels []archive.Channel, fetch func([]archive.Channel, *T) error, use func(*T) error) error {
	size := min(max(len(channels)/(4*b.Parallelism()), leastAtOnce), mostAtOnce)
	chunks := slices.Collect(slices.Chunk(channels, size))
	workers := min(b.Parallelism(), len(chunks)/2)
	type result struct {
		found T
		err   error
	}
	fill := func(r *result, chunk int) (filled *result) {
		filled = r
		defer bug.RecoverTo(&r.err)
		r.err = fetch(chunks[chunk], &r.found)
		return filled
	}
	var own result
	next := func(chunk int) *result { return fill(&own, chunk) }
	if workers > 1 {
		var group sync.WaitGroup
		ready, quit := make([]chan *result, workers), make(chan struct{})
		defer group.Wait()
		defer close(quit)
		for worker := range ready {
			ready[worker] = make(chan *result, 1)
			group.Go(func() {
				// One is in use, one waits, and one is being filled.
				var results [3]result
				for chunk := worker; chunk < len(chunks); chunk += workers {
					select {
					case ready[worker] <- fill(&results[chunk/workers%len(results)], chunk):
					case <-quit:
						return
					}
				}
			})
		}
		next = func(chunk int) *result { return <-ready[chunk%workers] }
	}
	for chunk := range chunks {
		r := next(chunk)
		if r.err != nil {
			return r.err
		}
		if err := use(&r.found); err != nil {
			return err
		}
		if err := b.Err(); err != nil {
			return err
		}
	}
	return nil
}

// doubts is what is not known of some channels.
type doubts struct {
	// channels has only those with a gap, or whose windows are held back.
	channels   []channelDoubts
	lacksValue bool
}

type channelDoubts struct {
	archive.Channel
	// start is its window's.
	start   int64
	gaps    []archive.Gap
	summary archive.ChannelSummary
}

// findDoubts may run on any goroutine.
func (s *streamScan) findDoubts(extent exec.Extent, channels []archive.Channel, found *doubts) error {
	found.channels, found.lacksValue = found.channels[:0], false
	for _, channel := range channels {
		start, gaps, err := s.GapsIn(channel.ID, extent.From, extent.To)
		var summary archive.ChannelSummary
		switch {
		case err != nil:
		case len(gaps) > 0:
			summary, err = s.Snapshot.Summarize(s.Relation, channel.ID, max(extent.From, start), extent.To, s.Measures)
			found.lacksValue = found.lacksValue || summary.LacksValue()
		case !found.lacksValue && len(s.Measures) > 0:
			// The start need not be exact, and a cluster can ask this of many channels at once.
			found.lacksValue, err = s.Snapshot.LacksValue(s.Relation, channel.ID, extent.From, extent.To, s.Measures)
		}
		if err != nil {
			return err
		}
		if len(gaps) > 0 || start < s.From {
			found.channels = append(found.channels, channelDoubts{channel, start, gaps, summary})
		}
	}
	return nil
}

// emitGaps emits the gaps in an extent, and reports whether any reading there may lack a value.
// One pass over the runs' summaries settles that, and gives the statistics too.
func (s *streamScan) emitGaps(extent exec.Extent, emit rowSink) (mayLack bool, err error) {
	s.gapsSeen, s.skips.skipped = 0, s.skips.skipped[:0]
	clear(s.held)
	count := 0
	emitChannel := func(c *channelDoubts) (err error) {
		if s.isSkipped(c.ID) {
			s.gapsSeen += len(c.gaps)
			return nil
		}
		if c.start < s.From {
			s.held[c.ID] = c.start
		}
		if len(c.gaps) == 0 {
			return nil
		}
		if count += len(c.gaps); s.census != nil && count == len(c.gaps) {
			if s.gapsSeen, err = s.census.before(s.slice); err != nil {
				return err
			}
		}
		if !s.skips.mayPass(c.Channel, &c.summary) {
			s.skip(c.ID)
		}
		viewed := s.Channel(c.Channel)
		if viewed.From = c.start; extent.From <= c.start && extent.To == s.To {
			viewed.Record(c.gaps, c.summary)
		}
		return s.channelGaps(viewed, c.gaps, emit)
	}
	fetch := func(channels []archive.Channel, found *doubts) error { return s.findDoubts(extent, channels, found) }
	use := func(found *doubts) (err error) {
		if mayLack = mayLack || found.lacksValue; s.forgets && !mayLack {
			s.ForgetChannels()
		}
		for i := 0; err == nil && i < len(found.channels); i++ {
			err = emitChannel(&found.channels[i])
		}
		return err
	}
	err = s.eachWanted(extent.Channels, func(channels []archive.Channel) error { return eachChunk(s.Builder, channels, fetch, use) })
	if s.census != nil && err == nil {
		s.census.note(s.slice, count)
	}
	return mayLack, err
}
