package timefold

import (
	"lacuna/internal/vector"
	"lacuna/nullsem"
)

// Duration measures for how long a condition held. Its one part is in microseconds.
type Duration struct {
	// Longest takes the longest unbroken time in place of the total. A span's part is then that of
	// the runs that reach into it, up to its end.
	Longest bool

	stepper
	parts []micros
	run   micros
}

// Begin implements Fold.
func (d *Duration) Begin(spans []Span) {
	d.begin(d, spans)
	d.parts = cleared(d.parts, len(spans))
}

// enter cuts the run at the start of a group.
func (d *Duration) enter(span int, at int64) *micros {
	if at == d.spans[span].From && !d.spans[span].Joined {
		d.run = micros{}
	}
	return &d.parts[span]
}

func (d *Duration) readings(span int, times []int64, values *vector.Vector, offset int) {
	part, holds := d.enter(span, times[0]), values.Ints[offset:offset+len(times)-1]
	if !d.Longest {
		var total int64
		for i, held := range holds {
			if len(values.Nulls) == 0 || !values.Nulls[offset+i] {
				total += (times[i+1] - times[i]) * held
			}
		}
		part.least, part.likely, part.most = part.least+total, part.likely+total, part.most+total
		return
	}
	// Only the first run goes on from one whose length may be in doubt.
	start, first, longest := times[0], int64(-1), int64(0)
	for i, held := range holds {
		if (held == 0 || len(values.Nulls) > 0 && values.Nulls[offset+i]) && times[i] < times[i+1] {
			if first < 0 {
				first = times[i] - start
			}
			longest, start = max(longest, times[i]-start), times[i+1]
		}
	}
	if first >= 0 {
		d.extend(part, micros{first, first, first})
		d.run = micros{longest, longest, longest}
		d.extend(part, micros{})
		d.run = micros{}
	}
	last := times[len(holds)] - start
	d.extend(part, micros{last, last, last})
}

func (d *Duration) extend(part *micros, by micros) {
	d.run = micros{d.run.least + by.least, d.run.likely + by.likely, d.run.most + by.most}
	*part = micros{max(part.least, d.run.least), max(part.likely, d.run.likely), max(part.most, d.run.most)}
}

func (d *Duration) stretch(span int, s *stretch) {
	part, length := d.enter(span, s.from), s.until-s.from
	var held micros
	count := func(holds bool, time, run *int64) {
		if holds {
			*time = length
		} else {
			*run = 0
		}
	}
	must := mustBeTrue(s.value)
	count(must, &held.least, &d.run.least)
	count(must || s.shown.Bool(), &held.likely, &d.run.likely)
	count(mayBeTrue(s.value), &held.most, &d.run.most)
	if d.Longest {
		d.extend(part, held)
	} else {
		part.least, part.likely, part.most = part.least+held.least, part.likely+held.likely, part.most+held.most
	}
}

// Parts implements Fold.
func (d *Duration) Parts(dst []nullsem.Value, span int) []nullsem.Value {
	return append(dst, d.parts[span].value())
}

// Vague implements Fold.
func (d *Duration) Vague(dst []nullsem.Value, value nullsem.Bounds, length, window int64) []nullsem.Value {
	switch {
	case !mayBeTrue(value):
		length = 0
	case d.Longest:
		length = window
	}
	return append(dst, micros{most: length}.value())
}
