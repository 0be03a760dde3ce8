package threeval

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// A channel is absent if a query asks for it and the stream does not have it. Asked for
// by constants, it is an ordinary gap of unknown size, so that a mistyped name does not
// look like an all-clear. Asked for by another row, it is a phantom: see nullsem.Stranger.

// Absent channels are numbered up from firstAbsent, within one query.
const firstAbsent archive.ChannelID = 1 << 31

// maxAskedKeys is how far AND multiplies the alternatives within one OR.
const maxAskedKeys = 4096

type absentKey struct {
	view *streamView
	key  string
}

// askedKeys is what a scan's equalities with constants ask for. A key is NULL where it leaves a part open.
type askedKeys struct {
	terms  []plan.Expr
	absent [][]types.Value
	known  bool
}

// equalities returns the scan's conditions that may equate a key column with constants.
func (s *unwatchedScan) equalities() (terms []plan.Expr) {
	for _, term := range plan.Conjuncts(s.conds...) {
		found := false
		plan.Walk(term, func(e plan.Expr) bool {
			_, values := s.equality(e)
			found = found || values != nil
			return !found
		})
		if found {
			terms = append(terms, term)
		}
	}
	return terms
}

// equality returns the part of the key that e equates with constants, or with the elements of a constant array.
func (s *unwatchedScan) equality(e plan.Expr) (part int, values []plan.Expr) {
	var side plan.Expr
	switch e := e.(type) {
	case *plan.Compare:
		if side, values = e.Left, []plan.Expr{e.Right}; s.partOf(side) < 0 {
			side, values = e.Right, []plan.Expr{e.Left}
		}
		if e.Op != plan.Eq && e.Op != plan.Same {
			return 0, nil
		}
	case *plan.In:
		side, values = e.Arg, e.List
	case *plan.AnyElement:
		test, ok := e.Test.(*plan.Compare)
		if !ok || test.Op != plan.Eq {
			return 0, nil
		}
		if ref, ok := relabelled(test.Right).(*plan.Ref); !ok || ref.Column.ID != e.Element.ID {
			return 0, nil
		}
		side, values = test.Left, []plan.Expr{e.Array}
	}
	if part = s.partOf(side); part < 0 {
		return 0, nil
	}
	if values = slices.DeleteFunc(slices.Clone(values), varies); len(values) == 0 {
		return 0, nil
	}
	return part, values
}

func relabelled(e plan.Expr) plan.Expr {
	if call, ok := e.(*plan.Call); ok && call.Func.Relabel {
		return relabelled(call.Args[0])
	}
	return e
}

// partOf returns the place in the key of the column that e is, or -1.
func (s *unwatchedScan) partOf(e plan.Expr) int {
	if ref, ok := relabelled(e).(*plan.Ref); ok {
		if at := plan.Position(s.node.Output, ref.Column.ID); at >= 0 {
			return slices.Index(s.stream.Key, s.node.Source[at])
		}
	}
	return -1
}

// varies reports whether e needs more than constants and parameters.
func varies(e plan.Expr) bool {
	_, constant := e.(*plan.Const)
	return !constant && (len(plan.FreeColumns(e)) > 0 || eval.IsVolatile(e) || plan.CallsHistory(e))
}

// alternatives returns keys of which a channel must have one to meet cond.
func (s *unwatchedScan) alternatives(cond plan.Expr) (keys [][]types.Value, err error) {
	open := [][]types.Value{make([]types.Value, len(s.stream.Key))}
	switch cond := cond.(type) {
	case *plan.Or:
		for _, term := range cond.Terms {
			more, err := s.alternatives(term)
			if keys = append(keys, more...); err != nil {
				return nil, err
			}
		}
		return keys, nil
	case *plan.And:
		keys = open
		for _, term := range cond.Terms {
			more, err := s.alternatives(term)
			if err != nil {
				return nil, err
			}
			if len(keys) == 1 || len(keys)*len(more) <= maxAskedKeys {
				keys = combined(keys, more)
			}
		}
		return keys, nil
	}
	part, exprs := s.equality(cond)
	if list, ok := cond.(*plan.In); exprs == nil || ok && len(exprs) < len(list.List) {
		keys = open
	}
	for _, e := range exprs {
		v, err := s.constantValue(e)
		if err != nil {
			return nil, err
		}
		values := []types.Value{v}
		if _, isArray := cond.(*plan.AnyElement); isArray && !v.IsNull() {
			values = v.Array().Values
		}
		for _, v := range values {
			if !v.IsNull() {
				keys = append(keys, slices.Clone(open[0]))
				keys[len(keys)-1][part] = v
			}
		}
	}
	return keys, nil
}

func (s *unwatchedScan) constantValue(e plan.Expr) (types.Value, error) {
	if c, ok := e.(*plan.Const); ok {
		return c.Value, nil
	}
	return s.Value(e)
}

// combined returns each key of a filled in by each of b. The scan's filter drops one of which the two disagree.
func combined(a, b [][]types.Value) (keys [][]types.Value) {
	for _, first := range a {
		for _, second := range b {
			key := slices.Clone(first)
			for part, v := range second {
				if key[part].IsNull() {
					key[part] = v
				}
			}
			keys = append(keys, key)
		}
	}
	return keys
}

// absentKeys returns the keys that constants ask for and no channel has. Some are the channels that the scan reads.
func (s *unwatchedScan) absentKeys(some []archive.Channel) ([][]types.Value, error) {
	if s.asked.known {
		return s.asked.absent, nil
	}
	base, lists := [][]types.Value{make([]types.Value, len(s.stream.Key))}, [][][]types.Value(nil)
	for _, term := range s.asked.terms {
		switch keys, err := s.alternatives(term); {
		case err != nil:
			return nil, err
		case len(keys) > 1:
			lists = append(lists, keys)
		default:
			base = combined(base, keys)
		}
	}
	if len(lists) == 0 && len(some) > 0 {
		return nil, nil
	}
	// Each list is judged alone: two lists do not ask for every pair of their elements.
	asked := base
	if len(lists) > 0 {
		asked = combined(base, slices.Concat(lists...))
	}
	if asked = unmatched(asked, some); len(asked) > 0 {
		asked = unmatched(asked, s.Snapshot.Channels(s.relation))
	}
	s.asked.absent, s.asked.known = asked, true
	return asked, nil
}

// unmatched returns, once each, the keys that no channel has.
func unmatched(keys [][]types.Value, channels []archive.Channel) (absent [][]types.Value) {
	if len(keys) == 0 {
		return nil
	}
	index := nullsem.IndexExact(len(channels), len(keys[0]), func(entry int32, part int) types.Value { return channels[entry].Key[part] })
	seen := map[string]bool{}
	for _, key := range keys {
		if hash := string(nullsem.AppendKey(nil, nullsem.ExactValues(key))); !seen[hash] && len(index.Find(openKey(key))) == 0 {
			absent, seen[hash] = append(absent, key), true
		}
	}
	return absent
}

// openKey returns a key with an unknown for each part that is left open.
func openKey(key []types.Value) []nullsem.Value {
	values := nullsem.ExactValues(key)
	for part, v := range key {
		if v.IsNull() {
			values[part] = nullsem.Unknown(nullsem.Bounds{})
		}
	}
	return values
}

// emitAbsent emits one row for each absent key, however many parts its unwatched time has.
func (s *unwatchedScan) emitAbsent(some []archive.Channel, emit rowSink) error {
	keys, err := s.absentKeys(some)
	for i := 0; err == nil && i < len(keys); i++ {
		var gaps []archive.Gap
		if gaps, err = s.Snapshot.UnwatchedKey(s.relation, keys[i], s.from, s.to); len(gaps) == 0 {
			continue
		}
		channel, whole := s.absentChannel(keys[i]), gaps[0]
		whole.Last = gaps[len(gaps)-1].Last
		time := timeIn(whole)
		row, _ := s.unwatchedRow(channel.ID, openKey(keys[i]), time, whole).Where(isWithin(time, gaps))
		// It has its blame even if nothing reads channel_stats, since isAbsent goes by that.
		row.Blame = nullsem.Blame{{Channel: channel, FirstMissing: firstOf(whole)}}
		err = emit(row)
	}
	return err
}

// isAbsent reports whether a row depends on a channel that constants asked for in vain.
func isAbsent(row nullsem.Row) bool {
	return slices.ContainsFunc(row.Blame, func(cause nullsem.Cause) bool {
		channel, _ := cause.Channel.(*watchedChannel)
		return channel.ID >= firstAbsent
	})
}

// absentChannel returns the same channel each time that it is given a key.
func (s *unwatchedScan) absentChannel(key []types.Value) *watchedChannel {
	w, name := s.witness, absentKey{view: s.streamView, key: string(nullsem.AppendKey(nil, nullsem.ExactValues(key)))}
	if w.absent == nil {
		w.absent = map[absentKey]*watchedChannel{}
	}
	if w.absent[name] == nil {
		c := &watchedChannel{
			Channel: archive.Channel{ID: firstAbsent + archive.ChannelID(len(w.absent)), Key: key}, view: s.streamView, from: s.from,
			counted: true, summary: archive.ChannelSummary{Columns: make([]archive.Summary, len(s.Measures))}, expected: nullsem.Count{Max: nullsem.Unbounded},
		}
		c.described = describeUnwatched(string(c.appendDescription([]byte{'['}, s.absentStatus())))
		w.absent[name] = c
	}
	return w.absent[name]
}

func (s *unwatchedScan) absentStatus() archive.ChannelStatus {
	if s.stream.Period == 0 && s.stream.Heartbeat == 0 {
		return archive.ChannelStatus{Schedule: schedule.None}
	}
	return archive.ChannelStatus{Schedule: schedule.Declared, Period: s.stream.Period}
}

// emitStranger emits the phantom of the channels that the stream does not have.
func (s *unwatchedScan) emitStranger(emit rowSink) error {
	channels := s.Snapshot.Channels(s.relation)
	// With no channel at all, the stream's absent row stands for them.
	if s.stream.Complete || len(channels) == 0 || s.from > s.to {
		return nil
	}
	if s.stranger.Values == nil {
		s.stranger = s.newStranger(channels)
	}
	return emit(s.stranger)
}

// newStranger covers the whole window, since what is excused may depend on the key.
func (s *unwatchedScan) newStranger(channels []archive.Channel) nullsem.Row {
	whole := archive.Gap{Max: nullsem.Unbounded, First: s.from, Last: s.to}
	time := timeIn(whole)
	roster := &nullsem.Roster{
		Key: openKey(make([]types.Value, len(s.stream.Key))), Len: len(channels),
		KeyOf: func(i int) []types.Value { return channels[i].Key },
		Has: func(key []types.Value) bool {
			_, ok := s.Snapshot.Channel(s.relation, key)
			return ok
		},
		Admit: func(key []types.Value) (nullsem.Value, nullsem.Blame) {
			gaps, err := s.Snapshot.UnwatchedKey(s.relation, key, s.from, s.to)
			if err != nil {
				// A declaration that cannot be judged of the key excuses nothing.
				gaps = []archive.Gap{whole}
			}
			if len(gaps) == 0 || !s.shared.WantsStats {
				return isWithin(time, gaps), nil
			}
			return isWithin(time, gaps), s.blameUnwatched(s.absentChannel(key), gaps[0])
		},
	}
	for _, column := range s.stream.Key {
		roster.Reps = append(roster.Reps, s.relation.Columns[column].Type.Rep())
	}
	return roster.Stranger(s.unwatchedRow(firstAbsent, roster.Key, time, whole).AsPhantom(nil))
}

// isWithin is the condition that a time lies in one of the gaps.
func isWithin(time nullsem.Value, gaps []archive.Gap) nullsem.Value {
	terms := make([]nullsem.Value, len(gaps))
	for i, gap := range gaps {
		terms[i] = nullsem.Compare(nullsem.Less|nullsem.Equal, time, nullsem.Exact(types.NewInt(gap.Last)))
		if gap.First >= yearOne {
			terms[i] = nullsem.And(nullsem.Compare(nullsem.Greater|nullsem.Equal, time, nullsem.Exact(types.NewInt(gap.First))), terms[i])
		}
	}
	return nullsem.Or(terms...)
}
