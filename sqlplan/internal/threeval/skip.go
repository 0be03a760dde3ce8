package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
)

// A scan leaves out two kinds of channel. One that a join above has no match for gives neither gaps nor
// readings. One whose statistics show that no reading passes the filter gives only its gaps.

// channelTest reports, for each of some channels, whether an operator above has a use for it.
type channelTest func([]archive.Channel) []bool

// leftSource builds a join's left side. If the keys are parts of a channel's, its scan is told which may match.
func (j *join) leftSource() (source, error) {
	scan, places := physical.ChannelKeysOf(j.node.Left, j.keys.Left)
	if j.FastPaths && scan != nil && !j.above.phantoms && (j.node.Kind == plan.InnerJoin || j.node.Kind == plan.SemiJoin) {
		others := j.state.channelTests[scan]
		defer func() { j.state.channelTests[scan] = others }()
		j.state.channelTests[scan] = append(slices.Clip(others), func(channels []archive.Channel) []bool { return j.mayMatch(channels, places) })
	}
	return j.sourceOf(j.node.Left)
}

// mayMatch is given the places of the join's keys in a channel's key.
func (j *join) mayMatch(channels []archive.Channel, places []int) []bool {
	if j.spilled {
		return slices.Repeat([]bool{true}, len(channels))
	}
	columns := lists.Map(j.keys.Left, func(e plan.Expr) plan.Column { return plan.Column{Type: e.Type()} })
	matches, key := make([]bool, len(channels)), make([]nullsem.Value, len(places))
	for i, group := range j.table.NewProber().Groups(exec.ChannelKeys(channels, columns, places)) {
		if matches[i] = group >= 0; !matches[i] && len(j.doubtful) > 0 {
			for k, at := range places {
				key[k] = nullsem.Exact(channels[i].Key[at])
			}
			matches[i] = len(j.doubtfulIndex.Find(key)) > 0
		}
	}
	return matches
}

// skipper is a scan's part in this.
type skipper struct {
	tests []channelTest
	// skipped has a bit for each channel whose readings this run leaves out.
	skipped []uint64
	// filter is set if the scan has conditions on measures. It is asked about a whole channel as a run.
	filter exec.RunPredicate
	run    exec.Run
	whole  summarized
}

// summarized is a channel's readings in the window, as one run.
type summarized struct {
	archive.Run
	measures []int
	columns  []archive.Summary
}

// Summarize implements archive.Summarizer. A value that is not known counts as NULL in the statistics, but not to a filter.
func (s *summarized) Summarize(summary *archive.Summary, column int) bool {
	at := slices.Index(s.measures, column)
	if at < 0 {
		return false
	}
	*summary = s.columns[at]
	return summary.Nulls == 0 && !summary.Min.IsNull()
}

// prepareSkipping reports whether the scan may skip any channel.
func (s *streamScan) prepareSkipping() bool {
	if s.FastPaths && len(s.node.Filter) > len(s.whole.Filter) {
		// The plain form of a history function holds only of readings that lack nothing.
		_, terms := lists.Split(s.node.Filter, plan.CallsHistory)
		s.skips.filter = s.NewRunAnalyzer(s.node).Condition(&plan.And{Terms: plainExprs(terms)})
		s.skips.whole.Summarizer, s.skips.whole.measures = &s.skips.whole, s.Measures
	}
	return s.skips.filter != nil || len(s.skips.tests) > 0
}

// skip leaves a channel's readings out of this run.
func (s *streamScan) skip(channel archive.ChannelID) {
	k, word := &s.skips, int(channel/64)
	k.skipped = append(k.skipped, make([]uint64, max(0, word+1-len(k.skipped)))...)
	k.skipped[word] |= 1 << (channel % 64)
}

func (s *streamScan) isSkipped(channel archive.ChannelID) bool {
	return int(channel/64) < len(s.skips.skipped) && s.skips.skipped[channel/64]>>(channel%64)&1 != 0
}

// mayPass reports whether any of a channel's readings may pass the filter.
func (k *skipper) mayPass(channel archive.Channel, summary *archive.ChannelSummary) bool {
	if k.filter == nil || summary.Received == 0 {
		return true
	}
	k.whole.Channel, k.whole.First, k.whole.Last, k.whole.columns = channel, summary.First, summary.Last, summary.Columns
	k.run.MoveTo(&k.whole.Run)
	return k.filter(&k.run)&exec.MayBeTrue != 0
}

// wanted returns the channels that pass every test, and skips the others.
func (s *streamScan) wanted(channels []archive.Channel) []archive.Channel {
	for _, test := range s.skips.tests {
		passes := test(channels)
		if !slices.Contains(passes, false) {
			continue
		}
		var kept []archive.Channel
		for i, channel := range channels {
			if passes[i] {
				kept = append(kept, channel)
			} else {
				s.skip(channel.ID)
			}
		}
		channels = kept
	}
	return channels
}

// eachWanted gives use the wanted channels, in order and in a few lists. While the scan still tells gaps
// apart it gives the skipped ones too: their gaps count towards maxDistinctGaps, as without fast paths.
func (s *streamScan) eachWanted(channels []archive.Channel, use func([]archive.Channel) error) error {
	wanted := s.wanted(channels)
	for size := leastAtOnce; len(wanted) < len(channels) && s.gapsSeen <= maxDistinctGaps; size *= 2 {
		next := channels[:min(size, len(channels))]
		for _, channel := range next {
			if len(wanted) > 0 && wanted[0].ID == channel.ID {
				wanted = wanted[1:]
			}
		}
		if err := use(next); err != nil {
			return err
		}
		channels = channels[len(next):]
	}
	return use(wanted)
}
