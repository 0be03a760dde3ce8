package everyworld

import (
	"fmt"
	"slices"

	"lacuna/conformance/internal/answer"
	"lacuna/conformance/internal/dice"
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
	rows    []*answer.Labelled
	answers [][]answer.Row
	// cut is whether a NOTICE said that the outermost LIMIT left possible rows out.
	cut bool
}

// judge returns the first promise that the answer breaks, or nil.
func (h *hearing) judge() *fault {
	if h.query.unlabelled && h.worlds.doubt {
		return h.judgeUnlabelled()
	}
	if f := h.checkForm(); f != nil {
		return f
	}
	rows := slices.DeleteFunc(slices.Clone(h.rows), func(r *answer.Labelled) bool { return r.Class == "impossible" })
	certain := slices.DeleteFunc(slices.Clone(rows), func(r *answer.Labelled) bool { return !r.Certain() })
	for world, truth := range h.answers {
		kind, unwatched := "false certain", world >= len(h.answers)-h.worlds.unwatched
		if unwatched {
			kind += " with no witness"
		}
		if r := answer.Unmatched(certain, truth); r != nil {
			return &fault{kind: kind, detail: r.String() + " has no row of its own", world: world}
		}
		if !h.worlds.doubt && len(certain) != len(truth) {
			return &fault{kind: "doubt with no gap", detail: fmt.Sprintf("%d certain rows for %d", len(certain), len(truth)), world: world}
		}
		if unwatched || h.query.certainOnly || h.cut && h.query.limit >= 0 {
			continue
		}
		if row := answer.Hidden(rows, truth); row != nil {
			return &fault{kind: "hidden row", detail: "nothing returned matches " + row.String(), world: world}
		}
	}
	return nil
}

// judgeUnlabelled holds a query that did not fail to the same number of rows in every world, where only its conditions could change that.
func (h *hearing) judgeUnlabelled() *fault {
	for world, truth := range h.answers[:len(h.answers)-h.worlds.unwatched] {
		if h.query.onlyConditionsChoose && len(truth) != len(h.rows) {
			return &fault{kind: "a candidate with no label", detail: fmt.Sprintf("%d rows for %d", len(h.rows), len(truth)), world: world}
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
		kind := r.Malformed()
		switch {
		case r.Class == "impossible" && slices.Contains(h.query.constructs, "ANSWERS WITH IMPOSSIBLE"):
			continue
		case !r.Certain() && (r.Class != "candidate" || h.query.certainOnly):
			kind = "wrong class"
		case !h.worlds.doubt && (!r.Certain() || r.BoundsText != "" || r.Blames):
			kind = "doubt with no gap"
		case h.query.inexactMeansLost && r.Certain() && r.BoundsText != "":
			kind = "a lost reading looks certain"
		}
		if kind != "" {
			return &fault{kind: kind, detail: r.String(), world: -1}
		}
	}
	return nil
}

// needless counts the candidates, and returns those that the worlds decide: the
// ones in no answer, and the ones that are exact and in all.
func (h *hearing) needless() (candidates int, decided []fault) {
	var promoted []answer.Row
	for _, r := range h.rows {
		if r.Class != "candidate" {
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
func (h *hearing) standsFor(r *answer.Labelled) (first answer.Row, varies bool) {
	for _, truth := range h.answers {
		for _, row := range truth {
			switch {
			case !r.Matches(row):
			case first == nil:
				first = row
			case !first.Equal(row):
				return first, true
			}
		}
	}
	return first, false
}

// fewest is how many copies of a row every world has.
func (h *hearing) fewest(row answer.Row) int {
	least := copies(row, h.answers[0])
	for _, truth := range h.answers[1:] {
		least = min(least, copies(row, truth))
	}
	return least
}

// claims is how many copies of a row are spoken for.
func (h *hearing) claims(row answer.Row, promoted []answer.Row) int {
	count := copies(row, promoted)
	for _, r := range h.rows {
		count += dice.Only(r.Certain() && r.Matches(row), 1)
	}
	return count
}

func copies(row answer.Row, rows []answer.Row) (count int) {
	for _, other := range rows {
		count += dice.Only(row.Equal(other), 1)
	}
	return count
}
