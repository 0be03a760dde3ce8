package timefold

import "lacuna/nullsem"

// register bounds a counter at each edge, by the slots that may be nearest to it on either side.
type register struct {
	edges []int64
	// at has the edges that have been passed. Those from open on wait for a slot that surely follows, and since holds the slots meanwhile.
	at    []nullsem.Bounds
	open  int
	since nullsem.Bounds
	// now holds the latest value. An edge up to exactUntil has a slot on it or on each side of it, within that.
	now        nullsem.Bounds
	exactUntil int64
	// rising is whether slots that are Rising are no lower than the latest.
	rising bool
}

func (r *register) begin(spans []Span) {
	*r = register{edges: edgesOf(r.edges, spans), at: r.at[:0], since: nothing, now: nothing, exactUntil: -Never}
}

// pass opens the edges before a time.
func (r *register) pass(t int64) {
	for len(r.at) < len(r.edges) && r.edges[len(r.at)] < t {
		if r.open == len(r.at) && r.edges[r.open] <= r.exactUntil {
			r.open++
		}
		r.at = append(r.at, r.now)
	}
}

// close ends the wait of the edges before a time.
func (r *register) close(t int64) {
	for ; r.open < len(r.at) && r.edges[r.open] < t; r.open++ {
		r.at[r.open] = r.at[r.open].Hull(r.since)
	}
	if r.open == len(r.at) {
		r.since = nothing
	}
}

func (r *register) add(s *Slots, value nullsem.Bounds, known bool) {
	if r.pass(s.First); s.hasValue() {
		r.pass(s.FirstBy)
	}
	if r.open < len(r.at) {
		r.since = r.since.Hull(value)
	}
	if !s.hasValue() {
		r.now, r.rising = r.now.Hull(value), s.Rising && (r.rising || r.now.NoValue)
		return
	}
	r.close(s.First)
	if r.now, r.rising = value, known || s.Rising; s.Timed {
		r.exactUntil = s.Last
	}
}

// widen adds to the edges strictly between two times, which have all been passed.
func (r *register) widen(from, to int64, by nullsem.Bounds) {
	for i := len(r.at) - 1; i >= 0 && r.edges[i] > from; i-- {
		if r.edges[i] < to {
			r.at[i] = r.at[i].Hull(by)
		}
	}
}

func (r *register) end() {
	r.pass(Never)
	r.close(Never)
}
