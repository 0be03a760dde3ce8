package everyworld

import (
	"fmt"
	"slices"
)

// fault is a broken promise. Its kind is what must stay the same as a case shrinks.
type fault struct {
	kind, detail string
	// world is the one that shows it, or -1.
	world int
}

// hearing is Lacuna's answer to a query, and PostgreSQL's in each world.
type hearing struct {
	query   *query
	worlds  worlds
	rows    []*labelled
	answers [][][]value
	// cut is whether a NOTICE said that the outermost LIMIT left possible rows out.
	cut bool
}

// judge returns the first promise that the answer breaks, or nil.
func (h *hearing) judge() *fault {
	if f := h.checkForm(); f != nil {
		return f
	}
	rows := slices.DeleteFunc(slices.Clone(h.rows), func(r *labelled) bool { return r.class == "impossible" })
	certain := slices.DeleteFunc(slices.Clone(rows), func(r *labelled) bool { return !r.certain() })
	for world, answer := range h.answers {
		if r := unmatched(certain, answer); r != nil {
			return &fault{kind: "false certain", detail: r.String() + " has no row of its own", world: world}
		}
		if !h.worlds.doubt && len(certain) != len(answer) {
			return &fault{kind: "doubt with no gap", detail: fmt.Sprintf("%d certain rows for %d", len(certain), len(answer)), world: world}
		}
		if h.query.certainOnly || h.cut && h.query.limit >= 0 {
			continue
		}
		for _, row := range answer {
			if !slices.ContainsFunc(rows, func(r *labelled) bool { return r.matches(row) }) {
				return &fault{kind: "hidden row", detail: "nothing returned matches " + showRow(row), world: world}
			}
		}
	}
	return nil
}

// checkForm checks what needs no world.
func (h *hearing) checkForm() *fault {
	if h.query.limit >= 0 && len(h.rows) > h.query.limit {
		return &fault{kind: "too many rows", detail: fmt.Sprintf("%d rows for LIMIT %d", len(h.rows), h.query.limit), world: -1}
	}
	for _, r := range h.rows {
		kind := ""
		switch {
		case r.class == "impossible" && slices.Contains(h.query.constructs, "ANSWERS WITH IMPOSSIBLE"):
			continue
		case !r.certain() && (r.class != "candidate" || h.query.certainOnly):
			kind = "wrong class"
		case !h.worlds.doubt && (!r.certain() || r.boundsText != "" || r.blames):
			kind = "doubt with no gap"
		case (!r.certain() || r.boundsText != "") && !r.blames:
			kind = "doubt with no channel_stats"
		}
		for i, b := range r.bounds {
			if b != nil && r.certain() && !r.values[i].null {
				kind = "estimate in a certain row"
			}
			if b != nil && !b.low.null && !b.high.null && b.low.compare(b.high) > 0 {
				kind = "crossed bounds"
			}
		}
		if kind != "" {
			return &fault{kind: kind, detail: r.String(), world: -1}
		}
	}
	return nil
}

// unmatched gives each certain row a row of the answer to itself, by augmenting
// paths, and returns one for which that cannot be done, or nil.
func unmatched(certain []*labelled, answer [][]value) *labelled {
	holder := make([]*labelled, len(answer))
	tried := make([]bool, len(answer))
	var place func(r *labelled) bool
	place = func(r *labelled) bool {
		for i, row := range answer {
			if holder[i] == nil && r.matches(row) {
				holder[i] = r
				return true
			}
		}
		for i, row := range answer {
			if tried[i] || !r.matches(row) {
				continue
			}
			if tried[i] = true; place(holder[i]) {
				holder[i] = r
				return true
			}
		}
		return false
	}
	for _, r := range certain {
		if clear(tried); !place(r) {
			return r
		}
	}
	return nil
}

// needless counts the candidates, and returns those that the worlds decide: the
// ones in no answer, and the ones that are exact and in all.
func (h *hearing) needless() (candidates int, decided []fault) {
	var promoted [][]value
	for _, r := range h.rows {
		if r.class != "candidate" {
			continue
		}
		candidates++
		row, varies := h.standsFor(r)
		switch {
		case row == nil:
			decided = append(decided, fault{kind: "needless: in no answer", detail: r.String(), world: -1})
		case !varies && h.fewest(row) > h.claims(row, promoted):
			promoted = append(promoted, row)
			decided = append(decided, fault{kind: "needless: in every answer", detail: r.String(), world: 0})
		}
	}
	return candidates, decided
}

// standsFor returns a row of some world that r matches, and whether it matches a different one too.
func (h *hearing) standsFor(r *labelled) (first []value, varies bool) {
	for _, answer := range h.answers {
		for _, row := range answer {
			switch {
			case !r.matches(row):
			case first == nil:
				first = row
			case !sameRow(first, row):
				return first, true
			}
		}
	}
	return first, false
}

// fewest is how many copies of a row every world has.
func (h *hearing) fewest(row []value) int {
	least := copies(row, h.answers[0])
	for _, answer := range h.answers[1:] {
		least = min(least, copies(row, answer))
	}
	return least
}

// claims is how many copies of a row are spoken for.
func (h *hearing) claims(row []value, promoted [][]value) int {
	count := copies(row, promoted)
	for _, r := range h.rows {
		count += only(r.certain() && r.matches(row), 1)
	}
	return count
}

func copies(row []value, rows [][]value) (count int) {
	for _, other := range rows {
		count += only(sameRow(row, other), 1)
	}
	return count
}
