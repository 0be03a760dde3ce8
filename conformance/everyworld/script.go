package everyworld

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

var epoch = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

func instant(seconds int) string {
	return epoch.Add(time.Duration(seconds) * time.Second).Format("'2006-01-02 15:04:05+00'")
}

func (c cell) String() string {
	if c.state != known {
		return "NULL"
	}
	return strconv.FormatFloat(c.value, 'f', -1, 64)
}

// script returns the statements that build the archive in Lacuna. The tag keeps producers' names apart.
func (a *archive) script(tag string) []string {
	var statements []string
	for i := range a.streams {
		statements = append(statements, a.streams[i].script(tag)...)
	}
	statements = append(statements, "CREATE TABLE t (k int, x int)")
	if len(a.table) > 0 {
		statements = append(statements, "INSERT INTO t VALUES "+a.tableRows())
	}
	return statements
}

func (a *archive) tableRows() string {
	return joined(a.table, ", ", func(row [2]cell) string { return fmt.Sprintf("(%s, %s)", row[0], row[1]) })
}

// sequel returns the statements that follow the script, each in a transaction of its own.
func (a *archive) sequel() []string {
	statements := []string{"SET lacuna.history_end = " + instant(a.end)}
	if statements = append(statements, a.rollups...); a.checkpoint {
		statements = append(statements, "CHECKPOINT")
	}
	statements = slices.Concat(statements, a.streams[0].insert(true), a.streams[1].insert(true), a.streams[0].removals(), a.streams[1].removals())
	if a.slowPaths {
		statements = append(statements, "SET lacuna.fast_paths = off")
	}
	if a.gapsAsRuns {
		statements = append(statements, "SET lacuna.expand_gaps = 0")
	}
	return statements
}

func (s *stream) script(tag string) []string {
	columns, options := "k int, ts timestamptz", []string(nil)
	if s.periodic {
		options = append(options, fmt.Sprintf("period = '%ds'", period))
	}
	if s.sequenced {
		columns, options = columns+", n int", append(options, "sequence = 'n', repeat_window = '1s'")
	}
	if s.modulus != 0 {
		options = append(options, fmt.Sprint("sequence_modulus = ", s.modulus))
	}
	if s.complete {
		options = append(options, "complete = true")
	}
	if s.trustSilence {
		options = append(options, "trust_silence = true")
	}
	for _, m := range s.measures {
		if columns += ", " + m.name + " " + m.sqlType; m.checked {
			columns += fmt.Sprintf(" CHECK (%s BETWEEN %v AND %v)", m.name, m.values[0], m.values[len(m.values)-1])
		}
		if m.optional {
			options = append(options, m.name+".optional = true")
		}
		if m.unknownAs == sentinel {
			options = append(options, fmt.Sprintf("%s.unknown_when = '%[1]s = -999'", m.name))
		}
		if m.rising {
			options = append(options, m.name+".nondecreasing = true")
		}
		if m.maxChange != 0 {
			options = append(options, fmt.Sprintf("%s.max_change = '%d per %ds'", m.name, m.maxChange, period))
		}
	}
	create := fmt.Sprintf("CREATE STREAM %s (%s, PRIMARY KEY (k, ts))", s.name, columns)
	if len(options) > 0 {
		create += " WITH (" + strings.Join(options, ", ") + ")"
	}
	statements := []string{create}
	for _, c := range s.channels {
		statements = append(statements, c.declarations(s.name, tag)...)
	}
	return append(statements, s.insert(false)...)
}

// insert returns the INSERT of the late readings or of the others, if there are any.
func (s *stream) insert(late bool) []string {
	var rows []string
	for _, c := range s.channels {
		for _, reading := range c.slots {
			number := ""
			if s.sequenced {
				number = fmt.Sprintf(" %d,", s.wrap(reading.number))
			}
			cells := cmp.Or(reading.sent, &reading.cells)
			if (!reading.missing || reading.sent != nil) && reading.late == late {
				rows = append(rows, fmt.Sprintf("(%d, %s,%s %s, %s)", c.key, instant(reading.time), number, s.measures[0].write(cells[0]), s.measures[1].write(cells[1])))
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return []string{"INSERT INTO " + s.name + " VALUES\n  " + strings.Join(rows, ",\n  ")}
}

func (m *measure) write(c cell) string {
	if c.state != unknown {
		return c.String()
	}
	return map[cellState]string{unknown: "NULL", notANumber: "'NaN'", sentinel: "-999"}[m.unknownAs]
}

func (s *stream) wrap(number int) int {
	if s.modulus == 0 {
		return number
	}
	return number % s.modulus
}

// removals returns the statements that delete and discard readings.
func (s *stream) removals() (statements []string) {
	for _, c := range s.channels {
		for _, reading := range c.slots {
			if reading.deleted {
				statements = append(statements, fmt.Sprintf("DELETE FROM %s WHERE k = %d AND ts = %s", s.name, c.key, instant(reading.time)))
			}
		}
	}
	if s.keepFrom == 0 {
		return statements
	}
	// The retention is then lifted, or it would go on to take more.
	return append(statements, fmt.Sprintf("ALTER STREAM %s SET (retention = now() - timestamptz %s)", s.name, instant(s.keepFrom)),
		"CHECKPOINT", "ALTER STREAM "+s.name+" RESET (retention)")
}

func (c *channel) declarations(stream, tag string) (statements []string) {
	if c.declared {
		options := fmt.Sprintf("period = '%ds', starts = %s", period, instant(0))
		if c.ends != 0 {
			options += ", ends = " + instant(c.ends)
		}
		statements = append(statements, fmt.Sprintf("CREATE PRODUCER %s%d%s ON %[1]s WHERE k = %[2]d WITH (%[4]s)", stream, c.key, tag, options))
	}
	if c.quietUntil != 0 {
		statements = append(statements, fmt.Sprintf("ALTER STREAM %s EXPECT NOTHING WHERE k = %d FROM %s UNTIL %s", stream, c.key, instant(c.quietFrom), instant(c.quietUntil)))
	}
	return statements
}

func joined[T any](items []T, separator string, text func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = text(item)
	}
	return strings.Join(parts, separator)
}
