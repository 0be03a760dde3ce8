package devices

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"lacuna/conformance/internal/answer"
	"lacuna/conformance/internal/dice"
)

// finding is a case that shows a fault. It has no query if the world did not load.
type finding struct {
	choices *dice.Choices
	*hearing
}

// queryCanceled is the SQLSTATE of a timeout, which would take too long to shrink.
const queryCanceled = "57014"

// shown returns the hearing's fault of that kind, or nil.
func (h *hearing) shown(kind string) *fault {
	if h.fault != nil && h.fault.kind == kind {
		return h.fault
	}
	if kind == needlessDoubt && h.query != nil {
		if _, doubts := h.steadyChannels(); len(doubts) > 0 {
			return &doubts[0]
		}
	}
	return nil
}

// shrink returns the smallest world that it finds in which the same query shows a fault of the same kind.
func (b *bench) shrink(ctx context.Context, f finding, kind string) (best *hearing, err error) {
	best, choices, tried := f.hearing, f.choices.Clone(), map[string]bool{}
	best.fault = best.shown(kind)
	deadline := time.Now().Add(dice.ShrinkingTime)
	if strings.HasSuffix(kind, queryCanceled) {
		return best, nil
	}
	accept := func(w *world) bool {
		if time.Now().After(deadline) {
			return false
		}
		h, text := &hearing{world: w, query: f.query}, w.script()+fmt.Sprint(w.traits)
		if err != nil || tried[text] || w.size() > best.world.size() || w.live != f.world.live || f.query != nil && f.query.window.end.After(w.end) {
			return false
		}
		tried[text] = true
		if h.fault, err = b.load(ctx, w); err == nil && h.fault == nil && f.query != nil {
			h, err = b.try(ctx, w, f.query)
		}
		if err != nil || h.shown(kind) == nil {
			return false
		}
		best, h.fault = h, h.shown(kind)
		return true
	}
	replay := func() *world { return newWorld(dice.Replaying(choices), time.Now()) }
	for choices.Shrink(func() bool { return accept(replay()) }) && err == nil {
		continue
	}
	// The draws always give a first device.
	if w := replay(); slices.ContainsFunc(w.devices[1:], func(v *device) bool { return slices.ContainsFunc(v.readings, v.seen) }) {
		w.devices = w.devices[1:]
		accept(w)
	}
	return best, err
}

// size is how much there is to understand. A trait weighs as much as many readings.
func (w *world) size() int {
	size := 100 * len(w.traits)
	for _, v := range w.devices {
		size += 20 + len(v.readings)
	}
	return size
}

// script builds the world through psql, in an empty database.
func (w *world) script() string {
	var text strings.Builder
	text.WriteString("SET timezone = 'UTC';\n")
	if w.live {
		text.WriteString("SELECT date_trunc('milliseconds', now()) AS present \\gset\n")
	}
	for _, s := range w.steps("") {
		switch {
		case s.batch == nil:
			text.WriteString(s.sql + ";\n")
		case rejects(s.batch) && !w.live:
			text.WriteString(w.copyIn(s.batch) + ";\n" + w.csv(s.batch) + "\\.\n")
		default:
			text.WriteString(w.insert(s.batch) + ";\n")
		}
	}
	for _, sql := range w.settings() {
		text.WriteString(sql + ";\n")
	}
	return text.String()
}

// script is the case for psql, with the evidence in comments.
func (h *hearing) script() string {
	var text strings.Builder
	if h.fault != nil {
		fmt.Fprintf(&text, "-- %s: %s\n", h.fault.kind, strings.Join(strings.Fields(h.fault.detail), " "))
	}
	fmt.Fprintf(&text, "-- The world: %s\n%s", strings.Join(h.world.traits, ", "), h.world.script())
	if h.query == nil {
		return text.String()
	}
	for _, sql := range h.query.statements(h.world) {
		if !strings.HasPrefix(sql, "RESET") {
			text.WriteString(sql + ";\n")
		}
	}
	fmt.Fprintf(&text, "-- Lacuna gave: %s\n", some(h.rows, (*answer.Labelled).String))
	if h.truths == nil {
		return text.String()
	}
	fmt.Fprintf(&text, "-- The truth is: %s\n", some(h.watched, answer.Row.String))
	readings := h.truths.watched
	if h.truths.whole != nil {
		readings = h.truths.whole
		fmt.Fprintf(&text, "-- With unwatched time: %s\n", some(h.whole, answer.Row.String))
	}
	for d, v := range h.world.devices {
		gone := slices.DeleteFunc(slices.Clone(readings[d]), func(i int) bool { return v.readings[i].kept() })
		fmt.Fprintf(&text, "-- Of the %d true readings of %s in the window, these are not known: %s\n", len(readings[d]), v.name, some(gone, func(i int) string {
			return fmt.Sprintf("(%s, %v)", strings.TrimPrefix(h.world.instant(v.readings[i].at), "timestamptz "+present), v.readings[i].value)
		}))
	}
	return text.String()
}

// some lists items, less the middle of a long list.
func some[T any](items []T, show func(T) string) string {
	const atEachEnd = 4
	var texts []string
	for i, item := range items {
		if i < atEachEnd || i >= len(items)-atEachEnd {
			texts = append(texts, strings.TrimSpace(show(item)))
		} else if i == atEachEnd {
			texts = append(texts, fmt.Sprintf("and %d more", len(items)-2*atEachEnd))
		}
	}
	return "{" + strings.Join(texts, "; ") + "}"
}
