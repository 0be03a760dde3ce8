package devices

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/answer"
)

// fault is a broken promise. Its kind is what must stay the same as a case shrinks.
type fault struct{ kind, detail string }

// needlessDoubt is the kind of a candidate on a steady channel. A few are allowed.
const needlessDoubt = "doubt on a steady channel"

// hearing is Lacuna's answer to a query, and the true one.
type hearing struct {
	world  *world
	query  *query
	asked  span
	truths *truths
	rows   []*answer.Labelled
	// watched and whole are the answers over the truths of those names.
	watched, whole []answer.Row
	// cut is whether a NOTICE said that the LIMIT left possible rows out.
	cut bool
	// skipped is set if the truth is open, and refused if Lacuna used its right to refuse.
	skipped, refused bool
	fault            *fault
}

// judge returns the first promise that the answer breaks, or nil.
func (h *hearing) judge() *fault {
	q := h.query
	for _, r := range h.rows {
		if kind := r.Malformed(); kind != "" {
			return &fault{kind, r.String()}
		}
		if !r.Certain() && (r.Class != "candidate" || q.certainOnly) {
			return &fault{"wrong class", r.String()}
		}
	}
	if r := answer.Unmatched(h.rows, h.watched); r != nil {
		return &fault{"false certain", r.String() + " has no true row of its own"}
	}
	if h.truths.whole != nil {
		keys := make([]answer.Row, len(h.whole))
		for i, row := range h.whole {
			keys[i] = row[:q.clears]
		}
		if r := answer.Unmatched(h.rows, keys); r != nil {
			return &fault{"false certain with no witness", r.String() + " is spoilt by a reading in unwatched time"}
		}
	}
	if row := answer.Hidden(h.rows, h.watched); row != nil && !q.certainOnly && !h.cut {
		for _, r := range h.rows {
			if r.BoundsText != "" && exactValuesMatch(r, row) {
				return &fault{"bounds miss", r.String() + " does not hold " + row.String()}
			}
		}
		return &fault{"hidden row", "nothing returned matches " + row.String()}
	}
	return h.checkBuckets()
}

func exactValuesMatch(r *answer.Labelled, row answer.Row) bool {
	for i, v := range row {
		if r.Bounds[i] == nil && !r.Values[i].Equal(v) {
			return false
		}
	}
	return true
}

// counts reports whether every lost reading is a slot of a declared period, so that it has a place in time and order.
func (h *hearing) counts() bool {
	return h.world.scheduled && h.world.family <= calendar && !h.world.is("counter", "retention") &&
		!slices.ContainsFunc(h.query.names, func(name string) bool {
			return !slices.ContainsFunc(h.world.devices, func(v *device) bool { return v.name == name && !v.watchedFrom().IsZero() })
		})
}

// checkBuckets holds a grouping by time to one row a bucket, with an exact key.
func (h *hearing) checkBuckets() *fault {
	width := h.query.buckets
	if width == 0 || !h.counts() {
		return nil
	}
	for i, r := range h.rows {
		again := slices.ContainsFunc(h.rows[:i], func(earlier *answer.Labelled) bool { return earlier.Values[:width].Equal(r.Values[:width]) })
		if again || r.Bounds[width-1] != nil {
			return &fault{"not one row a bucket", r.String()}
		}
	}
	return nil
}

// judgeRefusal lets Lacuna refuse a window function, where it cannot know which slots there are.
func (h *hearing) judgeRefusal(refusal *pgconn.PgError) {
	if h.refused = refusal.Code == "0A000" && h.query.ordered && !h.counts(); !h.refused {
		h.fault = &fault{"refused: " + refusal.Code, refusal.Message}
	}
}

// steadyChannels counts the steady channels that have rows, or should have, and returns the doubt on any of them.
func (h *hearing) steadyChannels() (count int, doubts []fault) {
	if !h.query.byDevice || h.skipped || h.fault != nil || h.query.certainOnly {
		return 0, nil
	}
	for i, v := range h.world.devices {
		from, _, _ := h.query.window.on(v, h.asked)
		// A window of more rows than the channel has reaches into unwatched time.
		if inside := h.truths.watched[i]; h.query.window.length == 0 && len(inside) >= max(1, h.query.window.rows) {
			from = v.readings[inside[0]].at
		}
		if !v.steady(from, h.truths.ends[i]) {
			continue
		}
		doubted := slices.IndexFunc(h.rows, func(r *answer.Labelled) bool { return r.Values[0].Text == v.name && !r.Certain() })
		if doubted >= 0 {
			doubts = append(doubts, fault{needlessDoubt, fmt.Sprintf("%s, though %s lost nothing there", h.rows[doubted], v.name)})
		}
		if doubted >= 0 || slices.ContainsFunc(h.watched, func(row answer.Row) bool { return row[0].Text == v.name }) {
			count++
		}
	}
	return count, doubts
}
