package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/streamview"
)

// gapFolder takes a gap from a scan straight to its group in the aggregate above, as a physical.GapFold
// allows. The member that it adds differs from other gaps' only in its copies and its blame. It finds
// the group as a run's is found from its summary, by the first and last time.
type gapFolder struct {
	groups *groups
	filter exec.RunPredicate
	keys   []exec.Ranger
	// members computes a member's values from a row of the scan, with NULL for the keys.
	members *program
	// byChannel is whether those values depend on the channel.
	byChannel bool

	run exec.Run
	key []types.Value
	// parts are those of the current gap, and found their keys.
	parts []gapPart
	found []types.Value
	// values are those of a member from channel, which is nil at the start of a run.
	values  []nullsem.Value
	channel *streamview.Channel
}

// gapPart is the slots of a gap, from one on, that are or may be in one group.
type gapPart struct {
	from   int64
	copies nullsem.Count
}

// prepare is given the expressions of a member's values, over the aggregate's input.
func (s *gapFolder) prepare(a *aggregation, fold physical.GapFold, member []plan.Expr) (err error) {
	analyzer, exprs := a.NewRunAnalyzer(fold.Scan), make([]plan.Expr, len(member))
	s.groups, s.filter = &a.groups, analyzer.Condition(&plan.And{Terms: fold.Scan.Filter})
	s.run, s.key = exec.Run{Run: &archive.Run{}}, make([]types.Value, a.keys)
	for i, e := range member {
		if e = fold.Inline(e); i < a.keys {
			s.keys, exprs[i] = append(s.keys, analyzer.Range(e)), constant(types.Null, e.Type())
		} else {
			exprs[i] = e
			s.byChannel = s.byChannel || physical.Uses(fold.Scan, e, func(source int) bool { return !fold.Scan.Relation.Stream.IsMeasure(source) })
		}
	}
	s.members, err = a.compile(exprs, fold.Scan.Output)
	return err
}

// hasConstantBounds reports whether missing slots differ only in their channel and time.
func (s *streamScan) hasConstantBounds() bool {
	return !slices.ContainsFunc(s.node.Source, func(source int) bool {
		return source < 0 || source == s.Stream.Sequence || s.declarations.Vary(source)
	})
}

// A gap that spans more groups is left to nullsem.Cut, which learns their size.
const maxFoldedGroups = 32

// take is given a generic gap that is Spaced. It leaves one that may fail the filter, or whose groups it can't tell.
func (s *gapFolder) take(scan *streamScan, channel *streamview.Channel, gap archive.Gap) (taken bool, err error) {
	s.run.Channel, s.run.First, s.run.Last = channel.Channel, gap.First, gap.Last
	if s.filter(&s.run) != exec.MayBeTrue || !s.cut(&gap) {
		return false, nil
	}
	if s.channel == nil || s.byChannel && s.channel != channel {
		result, _, err := s.members.compute(scan.gapRow(channel, gap))
		if err != nil {
			return false, err
		}
		s.values, s.channel = result.values, channel
	}
	for i, part := range s.parts {
		err := s.groups.add(s.found[i*len(s.keys):][:len(s.keys)], &nullsem.Row{
			Values: s.values, Present: nullsem.True, Copies: part.copies, Slots: 1, Generic: true,
			Blame: channel.Blame(max(gap.TimeAt(part.from), channel.From)),
		})
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// cut sets parts and found, and reports whether it could.
func (s *gapFolder) cut(gap *archive.Gap) bool {
	s.parts, s.found = s.parts[:0], s.found[:0]
	for from := int64(0); from < gap.Max && len(s.parts) < maxFoldedGroups; {
		first := gap.EarliestAt(from)
		to := s.longest(from, gap.Max, func(to int64) bool { return s.findKey(first, gap.LatestAt(to-1)) })
		if to > from {
			s.parts = append(s.parts, gapPart{from, nullsem.Count{Min: min(gap.Min, to-from), Max: to - from}})
		} else if to++; !s.straddle(from, first, gap.LatestAt(from)) {
			return false
		}
		if from = to; from == gap.Max {
			return true
		}
	}
	return false
}

// straddle adds a slot that lies from first to last as one that may be in either of two groups.
func (s *gapFolder) straddle(slot, first, last int64) bool {
	edge := s.longest(first, last, func(until int64) bool { return s.findKey(first, until-1) })
	if edge == first || !s.findKey(edge, last) {
		return false
	}
	perhaps := gapPart{slot, nullsem.Count{Max: 1}}
	s.parts, s.found = append(s.parts, perhaps, perhaps), append(s.found, s.key...)
	return true
}

// longest returns the greatest end up to most for which a key is found, which it keeps, or else from.
func (s *gapFolder) longest(from, most int64, find func(end int64) bool) int64 {
	good, bad := from, most+1
	for end := most; bad-good > 1; end = good + (bad-good)/2 {
		if find(end) {
			good, s.found = end, append(s.found[:len(s.parts)*len(s.keys)], s.key...)
		} else {
			bad = end
		}
	}
	return good
}

// findKey sets key, if it is the same for all the times from first to last.
func (s *gapFolder) findKey(first, last int64) bool {
	s.run.First, s.run.Last = first, last
	for i, key := range s.keys {
		r := key(&s.run)
		if r == nil || !r.Single() {
			return false
		}
		s.key[i] = r.Low
	}
	return true
}
