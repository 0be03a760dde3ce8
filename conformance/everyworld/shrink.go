package everyworld

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"lacuna/conformance/internal/answer"
	"lacuna/conformance/internal/dice"
)

// finding is a case that shows a fault, or a needless candidate.
type finding struct {
	archive, query *dice.Choices
	// detail is what was seen the first time.
	kind, detail string
}

// shown returns the outcome's fault of that kind, or nil.
func (o *outcome) shown(kind string) *fault {
	if o.fault != nil && o.fault.kind == kind {
		return o.fault
	}
	if o.measurable() {
		_, decided := o.needless()
		if i := slices.IndexFunc(decided, func(f fault) bool { return f.kind == kind }); i >= 0 {
			return &decided[i]
		}
	}
	return nil
}

// measurable reports whether the worlds can say which candidates are needless.
func (o *outcome) measurable() bool {
	return o.fault == nil && !o.skipped && !o.refused && o.worlds.complete
}

// shrink returns the script of the smallest case that it finds of the same kind.
func (b *bench) shrink(ctx context.Context, f finding) (script string, err error) {
	archiveChoices, queryChoices := f.archive.Clone(), f.query.Clone()
	best, tried := "", map[string]bool{}
	deadline := time.Now().Add(dice.ShrinkingTime)
	accept := func() bool {
		if best != "" && time.Now().After(deadline) {
			return false
		}
		a := newArchive(dice.Replaying(archiveChoices))
		q := newQuery(dice.Replaying(queryChoices), a)
		text := strings.Join(slices.Concat(a.script(""), a.sequel(), []string{q.view, q.lacuna}), "")
		simpler := best == "" || len(text) < len(best) || len(text) == len(best) && text < best
		if err != nil || !simpler || tried[text] {
			return false
		}
		tried[text] = true
		var o *outcome
		if o, err = b.try(ctx, a, q); err != nil || o.shown(f.kind) == nil {
			return false
		}
		o.fault = o.shown(f.kind)
		best, script = text, replay(a, o)
		return true
	}
	if !accept() && err == nil {
		a := newArchive(dice.Replaying(f.archive))
		once := &outcome{hearing: hearing{query: newQuery(dice.Replaying(f.query), a)}, fault: &fault{kind: f.kind, detail: "it did not happen again. " + f.detail, world: -1}}
		return replay(a, once), nil
	}
	for queryChoices.Shrink(accept) || archiveChoices.Shrink(accept) {
		if err != nil {
			break
		}
	}
	return script, err
}

// replay writes a case as a script for psql and an empty database, with the evidence in comments.
func replay(a *archive, o *outcome) string {
	var text strings.Builder
	if o.fault != nil {
		fmt.Fprintf(&text, "-- %s: %s\n", o.fault.kind, o.fault.detail)
	}
	read := func(statement string) bool {
		unread := func(i int, name string) bool {
			return !o.query.uses[i].read && slices.ContainsFunc([]string{"STREAM ", "INTO ", " ON ", "DELETE FROM "}, func(word string) bool { return strings.Contains(statement, word+name+" ") })
		}
		return !unread(0, "a") && !unread(1, "b")
	}
	for _, statement := range slices.Concat(a.script(""), a.sequel()) {
		if read(statement) {
			text.WriteString(statement + ";\n")
		}
	}
	if o.query.view != "" {
		text.WriteString(o.query.view + ";\n")
	}
	text.WriteString(o.query.lacuna + ";\n")
	for _, r := range o.rows {
		fmt.Fprintf(&text, "--   %s\n", r)
	}
	if o.fault != nil && o.fault.world >= 0 {
		world := o.worlds.rows[o.fault.world]
		fmt.Fprintf(&text, "-- In the world whose slots (k, n, second, visible, since, until, v, missing, w, missing) are\n--   a: %s\n--   b: %s\n", world[0], world[1])
		fmt.Fprintf(&text, "-- the answer is {%s}\n", joined(o.answers[o.fault.world], " ", answer.Row.String))
	}
	return text.String()
}
