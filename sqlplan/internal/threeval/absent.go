package threeval

import (
	"lacuna/archive"
	"lacuna/internal/types"
	"lacuna/nullsem"
)

// A channel is absent if a query asks for it and the stream does not have it. Asked for
// by constants, it is an ordinary gap of unknown size, so that a mistyped name does not
// look like an all-clear. Asked for by another row, it is a phantom: see nullsem.Stranger.

// absentKeys returns the keys that constants ask for and no channel has. Some are the channels that the scan reads.
func (s *unwatchedScan) absentKeys(some []archive.Channel) ([][]types.Value, error) {
	if s.knowsAbsent || s.Only != nil {
		return s.absent, nil
	}
	keys, listed, err := s.named.Keys()
	if err != nil || !listed && len(some) > 0 {
		return nil, err
	}
	if keys = unmatched(keys, some); len(keys) > 0 {
		keys = unmatched(keys, s.Snapshot.Channels(s.Relation))
	}
	s.absent, s.knowsAbsent = keys, true
	return keys, nil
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
		if gaps, err = s.Snapshot.UnwatchedKey(s.Relation, keys[i], s.From, s.To); len(gaps) == 0 {
			continue
		}
		channel, whole := s.Absent(keys[i]), gaps[0]
		whole.Last = gaps[len(gaps)-1].Last
		time := timeIn(whole)
		row, _ := s.unwatchedRow(openKey(keys[i]), time, whole).Where(isWithin(time, gaps))
		// It has its blame even if nothing reads channel_stats, since streamview.BlamesAbsent goes by that.
		row.Blame = nullsem.Blame{{Channel: channel, FirstMissing: firstOf(whole)}}
		err = emit(row)
	}
	return err
}

// emitStranger emits the phantom of the channels that the stream does not have.
func (s *unwatchedScan) emitStranger(emit rowSink) error {
	channels := s.Snapshot.Channels(s.Relation)
	// With no channel at all, the stream's absent row stands for them.
	if s.Stream.Complete || len(channels) == 0 || s.From > s.To {
		return nil
	}
	if s.stranger.Values == nil {
		s.stranger = s.newStranger(channels)
	}
	return emit(s.stranger)
}

// newStranger covers the whole window, since what is excused may depend on the key.
func (s *unwatchedScan) newStranger(channels []archive.Channel) nullsem.Row {
	whole := archive.Gap{Max: nullsem.Unbounded, First: s.From, Last: s.To}
	time := timeIn(whole)
	roster := &nullsem.Roster{
		Key: openKey(make([]types.Value, len(s.Stream.Key))), Len: len(channels),
		KeyOf: func(i int) []types.Value { return channels[i].Key },
		Has: func(key []types.Value) bool {
			_, ok := s.Snapshot.Channel(s.Relation, key)
			return ok
		},
		Admit: func(key []types.Value) (nullsem.Value, nullsem.Blame) {
			gaps, err := s.Snapshot.UnwatchedKey(s.Relation, key, s.From, s.To)
			if err != nil {
				// A declaration that cannot be judged of the key excuses nothing.
				gaps = []archive.Gap{whole}
			}
			if len(gaps) == 0 || !s.state.WantsStats {
				return isWithin(time, gaps), nil
			}
			return isWithin(time, gaps), s.Absent(key).BlameUnwatched(firstOf(gaps[0]))
		},
	}
	for _, column := range s.Stream.Key {
		roster.Reps = append(roster.Reps, s.Relation.Columns[column].Type.Rep())
	}
	return roster.Stranger(s.unwatchedRow(roster.Key, time, whole).AsPhantom(nil))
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
