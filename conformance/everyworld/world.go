package everyworld

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"lacuna/conformance/internal/dice"
)

// usage is which of a stream's columns a query reads. Worlds that differ only in
// other columns, or outside the window, give the same answer and count as one.
type usage struct {
	read, time, number bool
	// held is whether it asks how long values hold.
	held     bool
	measures [2]bool
}

// worlds gives each stream's rows in each world, as PostgreSQL array elements.
type worlds struct {
	rows [][2]string
	// unwatched is how many of the last worlds have a reading in unwatched time. They can only refute a certain row.
	unwatched int
	// complete is whether none was left out, and doubt whether anything unknown touches the window.
	complete, doubt bool
}

// lister lists worlds by the specification's rules. What is independent is
// listed apart, and then combined: measures, gaps, channels and streams.
type lister struct {
	worlds
	window window
	limit  int
	random *rand.Rand
}

func listWorlds(a *archive, q *query, limit int) worlds {
	l := &lister{worlds: worlds{complete: true}, window: q.window, limit: limit, random: rand.New(rand.NewPCG(1, 1))}
	var streams [][]string
	for i := range a.streams {
		streams = append(streams, l.stream(&a.streams[i], q.uses[i]))
	}
	for _, world := range product(l, streams) {
		l.rows = append(l.rows, [2]string(world))
	}
	l.addUnwatched(a, q)
	return l.worlds
}

// product returns every way to take one option of each list. If those are too
// many it returns some: all the first options, all the last, and others at random.
func product[T any](l *lister, lists [][]T) (ways [][]T) {
	count := 1
	for _, options := range lists {
		count = min(count*len(options), l.limit+1)
	}
	sampled := count > l.limit
	l.complete = l.complete && !sampled
	for n := range min(count, l.limit) {
		way, rest := make([]T, len(lists)), n
		for i, options := range lists {
			switch {
			case !sampled:
				way[i], rest = options[rest%len(options)], rest/len(options)
			case n < 2:
				way[i] = options[n*(len(options)-1)]
			default:
				way[i] = options[l.random.IntN(len(options))]
			}
		}
		ways = append(ways, way)
	}
	return ways
}

func (l *lister) stream(s *stream, uses usage) (versions []string) {
	if !uses.read {
		return []string{""}
	}
	var channels [][]string
	for i := range s.channels {
		channels = append(channels, l.channel(s, &s.channels[i], uses))
	}
	for _, way := range product(l, channels) {
		versions = append(versions, strings.TrimSuffix(strings.Join(way, ""), ","))
	}
	return versions
}

func (l *lister) channel(s *stream, c *channel, uses usage) (versions []string) {
	if l.vague(s, c) {
		l.doubt, l.complete = true, false
	}
	var gaps [][][]slot
	for _, gap := range c.loose {
		if l.window.touches(gap) {
			l.doubt = true
			l.complete = l.complete && gap.size >= 0 && !uses.time && l.window.holds(gap)
			gaps = append(gaps, gap.fillings(c.key))
		}
	}
	seen := map[string]bool{}
	for _, filled := range product(l, append(gaps, c.timings())) {
		slots := slices.Concat(filled...)
		slices.SortFunc(slots, func(a, b slot) int { return cmp.Compare(a.time, b.time) })
		visible := l.window.visible(c, slots)
		// After the last reading, the counter may have restarted.
		if uses.number && len(visible) > 0 && !slices.ContainsFunc(slots[visible[len(visible)-1]:], func(s slot) bool { return !s.missing }) {
			l.complete = false
		}
		listed := visible
		if start, covered := l.window.start(c, slots); uses.held && covered {
			// The slot in force at the start counts too.
			for i := range slots {
				if slots[i].time <= start && (i+1 == len(slots) || slots[i+1].time > start) && !slices.Contains(visible, i) {
					listed = append([]int{i}, visible...)
				}
			}
		}
		columns := [][][]cell{l.column(s, 0, uses, slots, listed), l.column(s, 1, uses, slots, listed)}
		for _, values := range product(l, columns) {
			if text := l.render(s, c, slots, listed, values, uses); !seen[text] {
				seen[text], versions = true, append(versions, text)
			}
		}
	}
	return versions
}

// vague reports whether the rules leave more open in the window than the worlds that are listed.
func (l *lister) vague(s *stream, c *channel) bool {
	if len(c.slots) == 0 || l.window.last < c.slots[0].time-period {
		return false
	}
	// Off the grid, a slot may come early, and a reading may be an extra one beside a slot that was lost.
	if !s.periodic && !s.sequenced && !s.complete || c.offGrid() {
		return true
	}
	empty := len(l.window.visible(c, c.slots)) == 0
	return slices.ContainsFunc(c.slots, func(s slot) bool {
		// A window between two slots of a gap may hold a reading. One that was removed is bounded by no declaration.
		near := s.time+period >= l.window.first && s.time-period <= l.window.last
		return s.missing && near && (empty || c.removed())
	}) || empty && s.periodic && c.slots[len(c.slots)-1].missing
}

// timings lists the channel's slots at their nominal times, and off the grid also with the lost ones early and late.
func (c *channel) timings() [][]slot {
	ways := [][]slot{c.slots}
	for _, shift := range []int{-1, 1}[:dice.Only(c.offGrid(), 2)] {
		way := slices.Clone(c.slots)
		for i := range way {
			// The first of a producer's slots is due just when it starts.
			way[i].time += dice.Only(way[i].missing && way[i].sent == nil && i > 0, shift)
		}
		ways = append(ways, way)
	}
	return ways
}

// fillings lists ways to fill a gap: of 0 to 2 readings if its size is unknown, early and late.
func (g looseGap) fillings(key int) (ways [][]slot) {
	sizes := []int{g.size}
	if g.size < 0 {
		sizes = []int{0, 1, 2}
	}
	for _, size := range sizes {
		// The first few are as early as can be, and the rest as late.
		for early := size; early >= 0; early-- {
			var way []slot
			for i := range size {
				time := g.before - (size - i)
				if i < early {
					time = g.after + 1 + i
				}
				way = append(way, missingSlot(key, g.firstNumber+i, time))
			}
			ways = append(ways, way)
		}
		if size == 1 && g.before-g.after >= period {
			ways = append(ways, []slot{missingSlot(key, g.firstNumber, g.after+period/2)})
		}
	}
	return ways
}

// column lists the values that one measure may have in the visible slots.
func (l *lister) column(s *stream, index int, uses usage, slots []slot, visible []int) [][]cell {
	m := &s.measures[index]
	ways := [][]cell{nil}
	for position, i := range visible {
		options := []cell{slots[i].cells[index]}
		l.doubt = l.doubt || options[0].state == unknown
		if !uses.measures[index] {
			options[0] = cell{state: sqlNull}
		}
		var run run
		if options[0].state == unknown {
			run, l.complete = runAround(slots, i, index, m), l.complete && m.listed
			if options = run.options(i); m.optional {
				options = append(options, cell{state: sqlNull})
			}
		}
		var longer [][]cell
		for _, way := range ways {
			for _, option := range options {
				if run.follows(way, visible[:position+1], option) {
					longer = append(longer, append(slices.Clip(way), option))
				}
			}
		}
		if last := len(longer) - 1; last > l.limit { // the first and last are the extremes, and stay
			l.random.Shuffle(last-1, func(i, j int) { longer[i+1], longer[j+1] = longer[j+1], longer[i+1] })
			longer, l.complete = append(longer[:l.limit], longer[last]), false
		}
		if ways = longer; len(ways) == 0 { // a sample of the values has none that fits
			l.complete = false
			return nil
		}
	}
	return ways
}

// run is the slots between two known values of a measure, which bound those between.
type run struct {
	measure *measure
	slots   []slot
	index   int
	// before and after are -1 and len(slots) where there is no known value.
	before, after int
	// binding is false if there is no declaration, or the channel breaks it.
	binding bool
}

func runAround(slots []slot, i, index int, m *measure) run {
	r := run{measure: m, slots: slots, index: index, before: i, after: i, binding: m.rising || m.maxChange != 0}
	r.binding = r.binding && !m.brokenBy(slots, index)
	for r.before >= 0 && slots[r.before].cells[index].state != known {
		r.before--
	}
	for r.after < len(slots) && slots[r.after].cells[index].state != known {
		r.after++
	}
	return r
}

// brokenBy reports whether a channel's known values break the declarations, which are then dropped for all its gaps.
func (m *measure) brokenBy(slots []slot, index int) bool {
	values := slices.DeleteFunc(slices.Clone(slots), func(s slot) bool { return s.cells[index].state != known })
	for i := 1; i < len(values); i++ {
		if !m.allows(values[i-1].cells[index].value, values[i].cells[index].value, values[i].time-values[i-1].time) {
			return true
		}
	}
	return false
}

func (r run) options(i int) (options []cell) {
	for _, value := range r.measure.values {
		if !r.binding || (r.before < 0 || r.allows(r.before, r.slots[r.before].cells[r.index].value, i, value)) &&
			(r.after == len(r.slots) || r.allows(i, value, r.after, r.slots[r.after].cells[r.index].value)) {
			options = append(options, cell{value: value})
		}
	}
	return options
}

func (r run) allows(i int, from float64, j int, to float64) bool {
	return r.measure.allows(from, to, r.slots[j].time-r.slots[i].time)
}

// follows reports whether the last of the visible slots can have a value, after those chosen before it.
func (r run) follows(chosen []cell, visible []int, next cell) bool {
	for position, earlier := range chosen {
		if r.binding && visible[position] > r.before && earlier.state == known && next.state == known &&
			!r.allows(visible[position], earlier.value, visible[len(chosen)], next.value) {
			return false
		}
	}
	return true
}

// render writes slots as elements of an array of the oracle's type slot, each followed by a comma.
func (l *lister) render(of *stream, c *channel, slots []slot, listed []int, values [][]cell, uses usage) string {
	var text []byte
	start, _ := l.window.start(c, slots)
	for position, i := range listed {
		s := slots[i]
		time, since, until := s.time, max(s.time, start), min(c.lapses(s.time), l.window.end)
		if i+1 < len(slots) {
			until = min(until, slots[i+1].time)
		}
		if !uses.held {
			time, since, until = dice.Only(uses.time, time), 0, 0
		}
		text = fmt.Appendf(text, `"(%d,%d,%d,%t,%d,%d`, s.key, of.wrap(s.number), time, s.time >= l.window.first, since, until)
		for m, column := range values {
			if text = append(text, ','); column[position].state == known {
				text = append(text, column[position].String()...)
			}
			text = append(text, ',', "ft"[dice.Only(s.cells[m].state == unknown, 1)])
		}
		text = append(text, `)",`...)
	}
	return string(text)
}
