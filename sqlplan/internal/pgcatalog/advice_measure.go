package pgcatalog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// usualSentinels are what devices send for "no reading": rows of nines, the ends of
// integer types with or without a scale, and what some sensors give when unplugged.
var usualSentinels = []float64{
	-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -999999, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999,
	-127, -128, 127, 255, -32768, -32767, 32767, 65535, -3276.8, 3276.7, 6553.5, -327.68, 327.67, 655.35,
	math.MinInt32, math.MaxInt32, math.MaxUint32, -273.15, 9.9e37, 9.91e37, -math.MaxFloat32, math.MaxFloat32, math.Inf(-1), math.Inf(1),
}

func isUsualSentinel(f float64) bool {
	return slices.ContainsFunc(usualSentinels, func(s float64) bool {
		return f == s || float32(f) == float32(s) && math.Abs(f-s) < max(0.001, math.Abs(s)*1e-12)
	}) ||
		math.Abs(f) >= 9.9e37
}

// measureAdvice gathers what the channels show of one measure.
type measureAdvice struct {
	*adviser
	column int
	// name is the column's, quoted.
	name      string
	of        types.Type
	sentinels []string
	// rates and ranges are by the producer that declares one. Unranged is by the one that could.
	rates, ranges, unranged byOwner
	// undirected is of the channels that are not declared nondecreasing.
	undirected observed
}

// byOwner holds what was observed under each producer, and under nil for the stream.
type byOwner map[*catalog.Producer]*observed

func (all byOwner) add(owner *catalog.Producer, e *evidence, motion archive.Motion) *observed {
	if all[owner] == nil {
		all[owner] = &observed{}
	}
	all[owner].add(e, motion)
	return all[owner]
}

// observed is the extremes of some channels' motion.
type observed struct {
	readings            int
	low, high, steepest float64
	falls               bool
	// step is the shortest usual time between readings.
	step int64
}

func (o *observed) add(e *evidence, motion archive.Motion) {
	low, high := motion.Min.AsFloat(), motion.Max.AsFloat()
	if o.readings == 0 {
		o.low, o.high = low, high
	}
	o.readings, o.low, o.high = max(o.readings, len(e.times)), min(o.low, low), max(o.high, high)
	o.steepest, o.falls = max(o.steepest, motion.Steepest), o.falls || motion.Falls
	o.step = min(cmp.Or(o.step, e.step), cmp.Or(e.step, o.step))
}

func newMeasureAdvice(a *adviser, column int) *measureAdvice {
	declared := a.stream.Columns[column]
	return &measureAdvice{adviser: a, column: column, name: ast.QuoteIdent(declared.Name), of: declared.Type, rates: byOwner{}, ranges: byOwner{}, unranged: byOwner{}}
}

func (m *measureAdvice) survey(e *evidence, sample *vector.Vector) error {
	last := e.times[len(e.times)-1]
	whole, err := m.snapshot.Motion(m.stream, e.ID, m.column, e.from, last)
	if err != nil || whole.Min.IsNull() {
		return err
	}
	terms, err := m.snapshot.Terms(m.stream, e.ID, m.column)
	if err != nil {
		return err
	}
	m.findSentinels(e, sample, whole)
	for _, term := range terms {
		if term.To < e.from || term.From > last {
			continue
		}
		motion := whole
		if term.From > e.from || term.To < last {
			if motion, err = m.snapshot.Motion(m.stream, e.ID, m.column, max(term.From, e.from), min(term.To, last)); err != nil {
				return err
			}
		}
		if !motion.Min.IsNull() {
			if err := m.findBreaks(e, term, motion); err != nil {
				return err
			}
		}
	}
	return m.findFlatLine(e, sample, whole)
}

// findSentinels looks for usual sentinels that lie far from the other values, and that the measure jumps to.
func (m *measureAdvice) findSentinels(e *evidence, sample *vector.Vector, whole archive.Motion) {
	suspects := []types.Value{whole.Min, whole.Max}
	low, high := math.Inf(1), math.Inf(-1)
	for i := range sample.Len() {
		switch v := sample.Value(i); {
		case v.IsNull() || types.Compare(v, whole.Min) < 0 || types.Compare(v, whole.Max) > 0:
			// It is unknown already.
		case isUsualSentinel(v.AsFloat()):
			suspects = append(suspects, v)
		default:
			low, high = min(low, v.AsFloat()), max(high, v.AsFloat())
		}
	}
	slices.SortFunc(suspects, types.Compare)
	for _, v := range slices.CompactFunc(suspects, func(a, b types.Value) bool { return types.Compare(a, b) == 0 }) {
		f := v.AsFloat()
		distance := max(low-f, f-high)
		if !isUsualSentinel(f) || low > high || distance <= max(high-low, math.Abs(f)/4) && !math.IsInf(f, 0) || whole.Steepest*float64(max(1, e.step)) < distance/8 {
			continue
		}
		if text := literal(m.of, v); !slices.Contains(m.sentinels, text) {
			m.sentinels = append(m.sentinels, text)
		}
		m.find(e, fmt.Sprintf("likely sentinel: %s jumps to %s, and is otherwise from %s to %s", m.name, plainText(m.of, v), m.show(low), m.show(high)), m.markSentinels)
	}
}

func (m *measureAdvice) show(f float64) string {
	if m.of.Is(types.Float4) {
		return plainText(m.of, types.NewFloat(f))
	}
	return decimalText(f)
}

func (m *measureAdvice) markSentinels() string {
	if len(m.sentinels) == 1 {
		return m.mark(m.name + " = " + m.sentinels[0])
	}
	return m.mark(m.name + " IN (" + strings.Join(m.sentinels, ", ") + ")")
}

// mark returns the statement that adds a condition to the measure's unknown_when.
func (m *measureAdvice) mark(condition string) string {
	if old := m.stream.Stream.Measures[m.column].UnknownWhen; old != "" {
		condition = "(" + old + ") OR " + condition
	}
	return m.alterStream("SET (" + m.name + ".unknown_when = " + quote(condition) + ")")
}

// findFlatLine looks for a value that the last readings all repeat, for much longer than any before.
// A count, a flag and a register may rest, and a device that reports on change says so by its heartbeat.
func (m *measureAdvice) findFlatLine(e *evidence, sample *vector.Vector, whole archive.Motion) error {
	n := sample.Len()
	v, start, longest := sample.Value(n-1), 0, 0
	for i := 1; i < n; i++ {
		if a, b := sample.Value(i-1), sample.Value(i); a.IsNull() || b.IsNull() || types.Compare(a, b) != 0 {
			longest, start = max(longest, i-start), i
		}
	}
	constant := types.Compare(whole.Min, whole.Max) == 0
	if f := v.AsFloat(); v.IsNull() || e.hasHeartbeat() || n-start < max(enoughReadings, 4*longest) ||
		constant && (m.of.Rep() == types.RepInt || f == 0 || f == 1) || !constant && !whole.Falls {
		return nil
	}
	from, last := e.times[start], e.times[n-1]
	if known, _, err := m.snapshot.KnownBefore(m.stream, e.ID, m.column, last); err != nil || known.Time != last {
		return err
	}
	if start == 0 {
		flat, err := since(e.from, from, e.step/2, func(t int64) (bool, error) {
			motion, err := m.snapshot.Motion(m.stream, e.ID, m.column, t, last)
			return types.Compare(motion.Min, motion.Max) == 0, err
		})
		if err != nil {
			return err
		}
		first, _, err := m.snapshot.KnownAfter(m.stream, e.ID, m.column, flat)
		if from = first.Time; err != nil {
			return err
		}
	}
	time := m.stream.Columns[m.stream.Stream.Time]
	stuck := append(m.keyTerms(e.Channel), ast.QuoteIdent(time.Name)+" > "+literal(time.Type, number(from)), m.name+" = "+literal(m.of, v))
	m.find(e, fmt.Sprintf("flat line: %s has stayed at %s since %s; if the sensor is stuck, those readings are unknown", m.name, plainText(m.of, v), m.when(from)),
		fixed(m.mark(strings.Join(stuck, " AND "))))
	return nil
}
