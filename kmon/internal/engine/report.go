package engine

import (
	"fmt"
	"strings"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/kmon/internal/monitor"
)

// Status is an engine's state at one moment.
type Status struct {
	Counters
	// Newest is catalog.Always if there is no RANGE window, or no reading.
	Newest    int64
	Suspended bool
	// Yes and Unknown count the tuples in memory, and No those dropped without having contributed.
	Yes, Unknown, No int64
	// Bytes estimates all of its memory: synopses, trails, monitors, and the answer with what retracts it.
	Bytes       int64
	Constraints []ConstraintStatus
}

// ConstraintStatus describes a constraint on Stream that lets tuples of Evicts go.
type ConstraintStatus struct {
	monitor.Constraint
	Stream, Evicts string
	Columns        []string
	Holds          bool
	// Bytes is the memory of its monitor and of the synopsis that it evicts from.
	Bytes int64
}

// Status reports the engine's state. It takes time in proportion to its memory.
func (e *Engine) Status() Status {
	s := Status{Counters: e.Counters, Newest: catalog.Always, Suspended: e.suspended(), Bytes: e.bytes()}
	if e.query.Expires() {
		s.Newest = e.newest
	}
	for _, in := range e.inputs {
		if s.No += in.no; in.store != nil {
			yes, unknown := in.store.Count()
			s.Yes, s.Unknown = s.Yes+yes, s.Unknown+unknown
		}
	}
	for _, x := range e.edges {
		s.Constraints = append(s.Constraints, x.constraints()...)
	}
	return s
}

func (x *edge) constraints() (list []ConstraintStatus) {
	columns, bytes := x.partner.ColumnNames(x.partner.Indexes[x.PartnerIndex].Columns), x.holder.store.Bytes()
	if x.wait != nil {
		list = append(list, ConstraintStatus{*x.wait, x.partner.Name, x.holder.Name, columns, x.wait.Holds(x.partner.arrivals), bytes})
	}
	if x.order != nil {
		list = append(list, ConstraintStatus{x.order.Constraint, x.partner.Name, x.holder.Name, columns[x.Ordered:][:1], x.order.Holding(), bytes + x.order.Bytes()})
	}
	return list
}

// Explain describes the synopses, and when a tuple leaves each.
func (e *Engine) Explain() (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, in := range e.inputs {
		if in.store == nil {
			add("Input %s%s: no synopsis", in.Name, windowText(in.Window))
			continue
		}
		all := lists.Positions[int](len(in.Stored))
		add("Synopsis %s%s: keeps %s", in.Name, windowText(in.Window), strings.Join(in.ColumnNames(all), ", "))
		for _, x := range in.held {
			if !in.IsStream() {
				break
			}
			add("  Join with %s (%s): %s", x.partner.Name, strings.Join(in.ColumnNames(in.Indexes[x.HolderIndex].Columns), ", "), x.cardinality())
			for _, c := range x.constraints() {
				if c.Holds {
					add("    %s(%d) on %s (%s)", c.Kind, c.K, c.Stream, strings.Join(c.Columns, ", "))
				} else {
					add("    %s on %s (%s): monitored, not in use", c.Kind, c.Stream, strings.Join(c.Columns, ", "))
				}
			}
		}
	}
	switch {
	case len(e.inputs) == 1:
	case e.query.Pinned != "":
		add("No eviction: %s", e.query.Pinned)
	case !e.evicts():
		add("No eviction: constraints are off")
	case e.suspended():
		add("No eviction for now: too much had to be recovered from the archive")
	}
	return lines
}

func (x *edge) cardinality() string {
	switch {
	case !x.partner.IsStream():
		return "a table, so no tuple waits"
	case x.wait != nil && x.wait.Kind == monitor.RIDS:
		return "one partner, so a tuple waits only for that"
	}
	return "any number of partners"
}

func windowText(window catalog.Window) string {
	switch {
	case window.Rows > 0:
		return fmt.Sprintf(" [ROWS %d]", window.Rows)
	case window.Range%time.Minute == 0 && window.Range > 0:
		return fmt.Sprintf(" [RANGE %d min]", window.Range/time.Minute)
	case window.Range > 0:
		return fmt.Sprintf(" [RANGE %g s]", window.Range.Seconds())
	}
	return ""
}
