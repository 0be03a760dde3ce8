package devices

// A roll-up keeps what the evidence showed when a bucket was stored. In these worlds the evidence turns afterwards.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lacuna/conformance/internal/dice"
)

// turn changes a world, or reports that it does not fit.
type turn func(*dice.Dice, *world) bool

var turns = []turn{diesWithinHeartbeat, isResetUnseen}

// diesWithinHeartbeat has each device lose a report of a change and die. The buckets are stored
// before its heartbeat has run out, and asked about after.
func diesWithinHeartbeat(_ *dice.Dice, w *world) bool {
	if !w.live || w.family != onChange || !w.scheduled || w.gateway || w.is("retention") {
		return false
	}
	w.grace, w.askedAt = w.period/20, w.end.Add(3*w.period)
	for _, v := range w.devices {
		_, last := v.storedSpan()
		if i := slices.IndexFunc(v.readings, func(r reading) bool { return r.at.Equal(last) }); i >= 0 {
			change := v.readings[i]
			change.at, change.fate = last.Add(w.period/50), lost
			v.readings = append(v.readings[:i+1], change)
		}
	}
	return w.has("dies within its heartbeat", true)
}

// isResetUnseen has a register reset in an outage, which outlasts the readings before it.
func isResetUnseen(d *dice.Dice, w *world) bool {
	v := w.devices[0]
	if w.live || w.family != periodic || !w.scheduled || !w.measure.rising || w.measure.limited || w.closed != nil || w.counted || w.retireAfter != 0 ||
		v.wobble != 0 || v.change != 0 || v.clockBehind != 0 || len(v.readings) < 30 || w.is("maintenance", "ends", "burst") {
		return false
	}
	from := 3 + d.Below(len(v.readings)-25)
	until, before := from+14, v.readings[from-1].value
	v.readings[from-1].fate = arrives
	for i := from; i < len(v.readings); i++ {
		r := &v.readings[i]
		if r.value, r.fate = before-5+float64(max(0, i-until))/64, arrives; i < until {
			r.fate = lost
		}
	}
	w.keepFrom, w.lastBatch = v.readings[until-2].at.Add(w.period/3), span{v.readings[until].at, w.horizon.Add(day)}
	return w.has("retention", true) && w.has("reset unseen", true)
}

// undoProducers declares that channels started long ago, and takes that back. Each bucket that was certain must be so again.
func undoProducers(ctx context.Context, b *bench, w *world) (*fault, error) {
	certain := fmt.Sprintf("SELECT count(*) FROM (SELECT at, n FROM wide UNION ALL SELECT at, n FROM fleet WITH HISTORY ALL ENDING %s) h WHERE answer_class = 'certain'", w.instant(w.end))
	before, err := b.next().execute(ctx, w, "RESET lacuna.history_end", certain)
	for _, name := range []string{"z", deviceNames[0]} {
		create := fmt.Sprintf("CREATE PRODUCER early_%s ON s WHERE dev = '%s' WITH (starts = %s)", b.schema, name, w.instant(w.start.Add(-5*w.period)))
		for _, sql := range []string{create, "CHECKPOINT", "DROP PRODUCER early_" + b.schema, "CHECKPOINT"} {
			if err == nil && (name == "z" || !w.devices[0].pinned && w.devices[0].changes.IsZero()) {
				_, err = b.next().execute(ctx, w, sql)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	after, err := b.next().execute(ctx, w, "RESET lacuna.history_end", certain)
	if err != nil || string(after[0][0]) == string(before[0][0]) {
		return nil, err
	}
	return &fault{"doubt outlives a producer", fmt.Sprintf("wide and fleet had %s certain buckets, and have %s", before[0][0], after[0][0])}, nil
}

// turned returns a world that a turn fits.
func turned(roll *dice.Dice, change turn) *world {
	for {
		if w := newWorld(roll.Part(), time.Now()); change(roll.Part(), w) {
			return w
		}
	}
}
