package devices

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"lacuna/internal/lists"
)

// step is something that is done to the server: a statement, or else a batch of readings.
type step struct {
	sql   string
	batch []sent
	// implied is set on a statement that the way in makes needless. Only a script has it.
	implied bool
}

// sent is a reading as it reaches the server.
type sent struct {
	dev    string
	at     time.Time
	number int
	// value is empty for NULL.
	value   string
	quality int
}

// present stands for the moment at which a live world was made. psql fills it in, in a script.
const present = ":'present'"

func interval(d time.Duration) string { return fmt.Sprintf("'%.3fs'", d.Seconds()) }

// instant is a time as SQL. A live world's are relative, so that its script can be run later.
func (w *world) instant(t time.Time) string {
	if w.live {
		return "timestamptz " + present + " + " + interval(t.Sub(w.end))
	}
	return t.UTC().Format("'2006-01-02 15:04:05.999Z'")
}

// columnTime is a time as SQL, of the time column's type.
func (w *world) columnTime(t time.Time) string {
	switch {
	case !w.localColumn:
		return w.instant(t)
	case w.live:
		return fmt.Sprintf("(%s) AT TIME ZONE '%s'", w.instant(t), w.zone)
	}
	return "'" + w.stamp(t) + "'"
}

// stamp is a time as the text of the time column's type.
func (w *world) stamp(t time.Time) string {
	if w.localColumn {
		return t.In(w.zone).Format("2006-01-02 15:04:05.999")
	}
	return t.UTC().Format("2006-01-02 15:04:05.999Z")
}

func (w *world) timeType() string {
	if w.localColumn {
		return "timestamp"
	}
	return "timestamptz"
}

// steps build the world in an empty schema. The tag keeps the names of its producers apart.
func (w *world) steps(tag string) []step {
	var names []string
	for _, v := range w.devices {
		names = append(names, "('"+v.name+"')")
	}
	steps := []step{{sql: "CREATE TABLE d (dev text)"}, {sql: "INSERT INTO d VALUES " + strings.Join(names, ", ")}, {sql: w.create(), implied: w.createdByWay()}}
	add := func(statements ...string) {
		for _, sql := range statements {
			steps = append(steps, step{sql: sql})
		}
	}
	send := func(batch []sent) {
		if len(batch) > 0 {
			steps = append(steps, step{batch: batch})
		}
	}
	prompt, backfill := w.batches()
	last, prompt := lists.Split(prompt, func(s sent) bool { return s.dev == deviceNames[0] && w.lastBatch.holds(s.at) })
	first := w.declaresFirst && !w.createdByWay()
	if first {
		add(w.declarations(tag)...)
	}
	send(prompt)
	if !first {
		add(w.declarations(tag)...)
	}
	add(w.rollups...)
	if w.checkpoint {
		add("CHECKPOINT")
	}
	var operations []string
	for _, v := range w.devices {
		operations = append(operations, v.operations()...)
	}
	if len(backfill)+len(operations) > 0 {
		// What the server works out for this must not outlive the changes that follow.
		add("SELECT count(*) FROM s WITH HISTORY ALL ENDING " + w.instant(w.end))
	}
	send(backfill)
	if w.resends {
		send(prompt[len(prompt)/2:])
	}
	add(operations...)
	if !w.keepFrom.IsZero() {
		add("ALTER STREAM s SET (retention = now() - ("+w.instant(w.keepFrom)+")::timestamptz)", "CHECKPOINT")
	}
	send(last)
	if w.gateway {
		add("ALTER PRODUCER gateway" + tag + " RENEW")
	}
	return steps
}

// settings are those of each connection that asks.
func (w *world) settings() []string {
	if w.asRuns {
		return []string{"SET lacuna.expand_gaps = 0"}
	}
	return nil
}

// options are the stream's, apart from its schedule.
func (w *world) options() (options []string) {
	add := func(declared bool, format string, args ...any) {
		if declared {
			options = append(options, fmt.Sprintf(format, args...))
		}
	}
	add(w.family == eventLog, "complete = true")
	add(w.zoned, "zone = '%s'", w.zone)
	add(w.counted, "sequence = 'n'")
	add(w.modulus != 0, "sequence_modulus = %d", w.modulus)
	add(w.counted && w.looksResent(), "repeat_window = '0.1s'")
	add(w.grace != 0, "grace = %s", interval(w.grace))
	add(w.retireAfter != 0, "retire_after = %s", interval(w.retireAfter))
	add(w.measure.limited, "value.max_change = '%d per %.0fs'", maxChange, w.period.Seconds())
	add(w.measure.rising, "value.nondecreasing = true")
	add(w.measure.sentinels, "value.unknown_when = 'value = -999 OR quality <> 0'")
	return options
}

// looksResent reports whether the default repeat_window would be a false declaration: a number comes
// again within it, and neither the declared period nor the values can show that it is a new reading.
func (w *world) looksResent() bool {
	for _, v := range w.devices {
		for i, r := range v.readings {
			for j := i - 1; j >= 0 && r.at.Sub(v.readings[j].at) <= time.Minute+time.Second; j-- {
				earlier := v.readings[j]
				if !w.scheduled && earlier.number >= r.number || earlier.number == r.number && v.send(earlier).value == v.send(r).value {
					return true
				}
			}
		}
	}
	return false
}

func (w *world) create() string {
	columns, key, options := "dev text, time "+w.timeType(), "dev, time", w.options()
	if w.createdByWay() && w.way != byImport {
		columns, key = columns+", other_tags jsonb DEFAULT '{}'", "dev, other_tags, time"
	}
	if w.counted {
		columns += ", n int"
	}
	if columns += ", value float8"; w.measure.ranged {
		columns += fmt.Sprintf(" CHECK (value BETWEEN %d AND %d)", -limit, limit)
	}
	if w.measure.sentinels {
		columns += ", quality int"
	}
	if w.scheduled {
		schedule := "period = " + interval(w.period)
		switch {
		case w.family == onChange:
			schedule = "heartbeat = " + interval(w.period)
		case w.monthly:
			schedule = "period = '1 month'"
		case w.family == calendar:
			schedule = "period = '1 day'"
		}
		options = slices.Insert(options, 0, schedule)
	}
	create := fmt.Sprintf("CREATE STREAM s (%s, PRIMARY KEY (%s))", columns, key)
	if len(options) > 0 {
		create += "\n  WITH (" + strings.Join(options, ", ") + ")"
	}
	return create
}

func (w *world) declarations(tag string) (statements []string) {
	if w.gateway {
		statements = append(statements, "CREATE PRODUCER gateway"+tag+" ON s WITH (lease = '5 min')")
	}
	switch {
	case w.closed == nil || !w.closed.declared:
	case w.closed.weekly:
		statements = append(statements, "ALTER STREAM s EXPECT NOTHING WEEKLY FROM 'sat 00:00' UNTIL 'mon 00:00'")
	default:
		statements = append(statements, "ALTER STREAM s EXPECT NOTHING DAILY FROM '18:00' UNTIL '06:00'")
	}
	for _, v := range w.devices {
		producer := func(name, options string) {
			statements = append(statements, fmt.Sprintf("CREATE PRODUCER %s%s ON s WHERE dev = '%s' WITH (%s)", name, tag, v.name, options))
		}
		if v.pinned {
			options := "starts = " + w.instant(v.starts)
			if w.scheduled && v.period != w.period {
				options += ", period = " + interval(v.period)
			}
			if !v.retired.from.IsZero() && w.retireAfter == 0 {
				options += ", ends = " + w.instant(v.retired.from.Add(-time.Millisecond))
			}
			producer(v.name, options)
		}
		if !v.changes.IsZero() {
			producer(v.name+"2", "starts = "+w.instant(v.changes)+", period = "+interval(v.newPeriod))
		}
		if m := v.maintenance; !m.from.IsZero() {
			statements = append(statements, fmt.Sprintf("ALTER STREAM s EXPECT NOTHING WHERE dev = '%s' FROM %s UNTIL %s", v.name, w.instant(m.from), w.instant(m.until)))
		}
	}
	return statements
}

// batches returns the readings that come promptly, and those that come later.
func (w *world) batches() (prompt, backfill []sent) {
	for _, v := range w.devices {
		for _, r := range v.readings {
			if r.fate == late {
				backfill = append(backfill, v.send(r))
			} else if r.fate != lost {
				prompt = append(prompt, v.send(r))
			}
		}
	}
	if len(prompt) == 0 {
		prompt, backfill = backfill, nil
	}
	if w.shuffled {
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(prompt), func(i, j int) { prompt[i], prompt[j] = prompt[j], prompt[i] })
	}
	return prompt, backfill
}

// timeError is how late a reading with the wrong time is stored.
const timeError = 140 * time.Millisecond

func (v *device) send(r reading) sent {
	s := sent{dev: v.name, at: r.at.Add(-v.clockBehind), number: r.number, value: fmt.Sprint(r.value)}
	switch r.fate {
	case wrongValue:
		s.value = "35.25"
	case wrongTime:
		s.at = s.at.Add(-timeError)
	case garbled:
		s.value, s.quality = v.garble.value, v.garble.quality
	}
	return s
}

// operations are the operator's corrections and deletions.
func (v *device) operations() (statements []string) {
	where := "WHERE dev = '" + v.name + "'"
	if v.clockBehind != 0 {
		statements = append(statements, "UPDATE s SET time = time + "+interval(v.clockBehind)+" "+where)
	}
	var removed []string
	for _, r := range v.readings {
		switch r.fate {
		case wrongValue:
			statements = append(statements, fmt.Sprintf("UPDATE s SET value = %v %s AND time = %s", r.value, where, v.columnTime(r.at)))
		case wrongTime:
			statements = append(statements, fmt.Sprintf("UPDATE s SET time = %s %s AND time = %s", v.columnTime(r.at), where, v.columnTime(r.at.Add(-timeError))))
		case deleted, deletedSpike:
			removed = append(removed, v.columnTime(r.at))
		}
	}
	if len(removed) > 0 {
		statements = append(statements, "DELETE FROM s "+where+" AND time IN ("+strings.Join(removed, ", ")+")")
	}
	return statements
}
