package survey

import (
	"cmp"
	"regexp"
	"slices"

	"lacuna/ingest/records"
)

// A wrong key invents gaps or hides them, so a column joins the key only on evidence:
//   - the file declares it;
//   - its name says that it names the source;
//   - it tells apart many rows that have the same time;
//   - the rows keep a rhythm within each of its values, and not without it;
//   - it is the id of the one meter or station that the file is from;
//   - or it changes only where the time starts again, as in files joined end to end.

// grouping numbers the rows' channels.
type grouping struct {
	ids   []int32
	count int
}

func (g grouping) split(c *sampledColumn) grouping {
	numbers := map[[2]int32]int32{}
	ids := make([]int32, len(g.ids))
	for row, id := range g.ids {
		pair := [2]int32{id, c.codes[row]}
		number, ok := numbers[pair]
		if !ok {
			number = int32(len(numbers))
			numbers[pair] = number
		}
		ids[row] = number
	}
	return grouping{ids: ids, count: len(numbers)}
}

// rows lists each channel's rows, by time.
func (s *sample) rows(g grouping) [][]int32 {
	channels := make([][]int32, g.count)
	for row, id := range g.ids {
		channels[id] = append(channels[id], int32(row))
	}
	for _, rows := range channels {
		slices.SortStableFunc(rows, func(a, b int32) int { return cmp.Compare(s.times[a], s.times[b]) })
	}
	return channels
}

func (s *sample) group(key []*column) grouping {
	g := grouping{ids: make([]int32, len(s.times)), count: 1}
	for _, c := range key {
		if sampled := s.find(c); sampled != nil {
			g = g.split(sampled)
		}
	}
	return g
}

func (s *sample) channels(key []*column) [][]int32 { return s.rows(s.group(key)) }

// clashes counts the rows that have an earlier row's channel and time, and the most that share one.
func (s *sample) clashes(g grouping) (total, widest int) {
	for _, rows := range s.rows(g) {
		run := 1
		for i := range rows {
			if i > 0 && s.times[rows[i]] == s.times[rows[i-1]] {
				total, run = total+1, run+1
			} else {
				run = 1
			}
			widest = max(widest, run)
		}
	}
	return total, widest
}

func (f *File) inferKey(s *sample, source *timeSource, sequence []*column) (key []*column) {
	key = slices.DeleteFunc(slices.Clone(f.columns), func(c *column) bool { return !c.IsKey || c.skipped || slices.Contains(source.columns(), c) })
	if len(key) > 0 || f.Format == records.FormatLines {
		return key
	}
	candidates := slices.DeleteFunc(slices.Clone(s.columns), func(c *sampledColumn) bool {
		// A null is no reason to leave a column out of the key: its row is an error.
		return 2*(c.values()+c.counts[classMissing]) <= f.Rows-f.faults || c.values() == 0 || c.mostly(classDate) || c.mostly(classClock) || calendarFields[c.name] != nil ||
			slices.Contains(sequence, c.column) || sequenceName.MatchString(c.name)
	})
	if named := s.namedSource(candidates); named != nil {
		key = append(key, named)
	}
	for {
		next := s.separator(key, candidates)
		if next == nil && len(key) == 0 {
			next = cmp.Or(s.rhythmKeeper(candidates), joinedFiles(source, candidates))
		}
		if next == nil {
			return withConstantID(s.withoutRedundant(key), candidates)
		}
		key = append(key, next)
	}
}

var (
	deviceName = regexp.MustCompile(`(^|_)(meter|station|logger|device|dev|host)(_?(id|eui|serial|no|number|code))*$|^(serial|eui|mac|imei|hostname|` + supplyPoints + `)(_|$)`)
	// idText has several digits among letters, or is a number too long to be a measure.
	idText = regexp.MustCompile(`^(\d{10,}|0\d{4,}|[A-Za-z][\w:-]*\d{3}[\w:-]*|\d[\d:-]*[A-Za-z][\w:-]*\d{3}[\w:-]*)$`)
	notID  = regexp.MustCompile(`version|firmware|^[fhs]w|model|type|stat(us|e)|error|tariff|rate|freq|gateway|unit|hash|data|payload`)
)

// withConstantID adds the id of a file's one meter or station. It tells no rows of this file apart, but will those of the next.
func withConstantID(key []*column, candidates []*sampledColumn) []*column {
	if slices.ContainsFunc(key, func(c *column) bool { return deviceName.MatchString(c.name) }) {
		return key
	}
	hasSource := slices.ContainsFunc(key, func(c *column) bool { return keyRank(c.name) > 0 })
	for _, c := range candidates {
		looksLikeID := !hasSource && len(c.codes) > 1 && idText.MatchString(c.last.Text) && !notID.MatchString(c.name) && timeNameRank(c.name) == 0
		if c.changes == 1 && (deviceName.MatchString(c.name) || looksLikeID) {
			return append([]*column{c.column}, key...)
		}
	}
	return key
}

// withoutRedundant drops a column that was taken early and that the later ones make needless.
func (s *sample) withoutRedundant(key []*column) []*column {
	clashes, _ := s.clashes(s.group(key))
	for i := len(key) - 2; i >= 0; i-- {
		others := slices.Delete(slices.Clone(key), i, i+1)
		if left, _ := s.clashes(s.group(others)); left == clashes && keyRank(key[i].name) == 0 {
			key = others
		}
	}
	return key
}

// namedSource passes over a row number called id, whose values never repeat.
func (s *sample) namedSource(candidates []*sampledColumn) (best *column) {
	bestRank := 0
	for _, c := range candidates {
		rank := keyRank(c.name)
		if repeats := len(c.texts) < len(s.times) || len(s.times) == 1; rank == 0 || rank == 1 && !repeats {
			continue
		}
		if 10*c.values() >= 9*int64(len(s.times)) {
			rank += 2 // One that is filled goes before any that is not.
		}
		if rank > bestRank {
			best, bestRank = c.column, rank
		}
	}
	return best
}

// separator finds the column that best tells apart rows with one time. A measure does
// that too, by chance, but has far more values than there are such rows.
func (s *sample) separator(key []*column, candidates []*sampledColumn) (best *column) {
	g := s.group(key)
	clashes, widest := s.clashes(g)
	if clashes == 0 || 10*clashes < len(s.times) {
		return nil
	}
	bestScore := 0.0
	for _, c := range candidates {
		if tooMany := len(c.texts) > 3*widest || !c.isText && 2*len(c.texts) > len(s.times); tooMany && keyRank(c.name) == 0 {
			continue
		}
		left, _ := s.clashes(g.split(c))
		if removed := clashes - left; 10*removed >= len(s.times) || removed > 0 && left == 0 {
			// Among columns that do equally well, text wins, and then the one with fewer values.
			score := float64(removed) + 0.4/float64(len(c.texts))
			if c.isText {
				score += 0.5
			}
			if score > bestScore {
				best, bestScore = c.column, score
			}
		}
	}
	return best
}

func (s *sample) rhythmKeeper(candidates []*sampledColumn) *column {
	const leastRowsPerChannel = 5
	whole := s.group(nil)
	together := measureRhythm(s.intervals(s.rows(whole)...))
	for _, c := range candidates {
		if !c.isText || len(c.texts) < 2 || len(c.texts)*leastRowsPerChannel > len(s.times) {
			continue
		}
		// Channels that take turns keep a rhythm together too, but a much faster one.
		apart := measureRhythm(s.intervals(s.rows(whole.split(c))...))
		if apart.onBeat >= 0.8 && (together.onBeat < 0.7 || apart.period > 1.5*together.period) {
			return c.column
		}
	}
	return nil
}

// joinedFiles is for a file so long that the sample has only its first channel.
func joinedFiles(source *timeSource, candidates []*sampledColumn) *column {
	rises, falls := source.steps()
	for _, c := range candidates {
		if len(c.texts) == 1 && c.changes > 1 && c.changes-1 == min(rises, falls) {
			return c.column
		}
	}
	return nil
}
