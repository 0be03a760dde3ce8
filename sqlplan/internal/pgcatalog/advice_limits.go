package pgcatalog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/parse"
)

// maxListedChannels is the most that a statement of advice names.
const maxListedChannels = 100

// headroom is how many times the steepest step so far a rate allows. A range
// likewise allows twice the spread so far.
const headroom = 2

// findBreaks checks a term's declarations against what the measure did in its time, and notes that for the suggestions.
func (m *measureAdvice) findBreaks(e *evidence, term archive.Term, motion archive.Motion) error {
	broken := func(option, how string, statement func() string) {
		m.find(e, fmt.Sprintf("broken %s: %s %s; the declaration bounds no gap within a day of that", option, m.name, how), func() string {
			if len(m.sentinels) > 0 {
				return m.markSentinels()
			}
			return statement()
		})
	}
	if seen := m.rates.add(term.RateBy, e, motion); motion.Outruns(term.Measure) {
		how := "jumped at " + m.when(motion.SteepestAt)
		if change := motion.Steepest * float64(term.MaxChangePer.Microseconds()); !math.IsInf(change, 0) {
			how = fmt.Sprintf("moved by %.4g per %s at %s", change, spell(inDays(term.MaxChangePer)), m.when(motion.SteepestAt))
		}
		broken("max_change", how+", where "+decimalText(term.MaxChange)+" is declared", func() string {
			if rate, ok := seen.rate(term.MaxChangePer); ok {
				return m.alter(term.RateBy, "SET ("+m.rateOption(rate)+")")
			}
			return m.alter(term.RateBy, "RESET ("+m.name+".max_change)")
		})
	}
	if !term.Nondecreasing {
		m.undirected.add(e, motion)
	} else if motion.Falls {
		broken("nondecreasing", "fell at "+m.when(motion.FallsAt), fixed(m.alter(term.DirectionBy, "RESET ("+m.name+".nondecreasing)")))
	}
	if term.RangeBy == nil {
		m.unranged.add(term.Producer, e, motion)
		return nil
	}
	seen := m.ranges.add(term.RangeBy, e, motion)
	ends, err := archive.DeclaredRange(m.of, term.Low, term.High)
	below, above := !ends[0].IsNull() && types.Compare(motion.Min, ends[0]) < 0, !ends[1].IsNull() && types.Compare(motion.Max, ends[1]) > 0
	if err == nil && (below || above) {
		how := fmt.Sprintf("reached %s, where %s is declared", plainText(m.of, either(below, motion.Min, motion.Max)), rangeText(term.Measure))
		broken("range", how, func() string {
			wider := catalog.Measure{Low: term.Low, High: term.High}
			if !ends[0].IsNull() && seen.low <= ends[0].AsFloat() {
				wider.Low = m.rangeOf(seen).Low
			}
			if !ends[1].IsNull() && seen.high >= ends[1].AsFloat() {
				wider.High = m.rangeOf(seen).High
			}
			return m.alter(term.RangeBy, "SET ("+m.rangeOption(wider)+")")
		})
	}
	return err
}

func rangeText(declared catalog.Measure) string {
	return cmp.Or(declared.Low, "-infinity") + " to " + cmp.Or(declared.High, "infinity")
}

func (m *measureAdvice) rateOption(rate catalog.Measure) string {
	return m.name + ".max_change = " + quote(decimalText(rate.MaxChange)+" per "+spell(inDays(rate.MaxChangePer)))
}

func (m *measureAdvice) rangeOption(declared catalog.Measure) string {
	return m.name + ".range = " + quote(rangeText(declared))
}

// rate returns a max_change that holds what was observed, if there is one.
func (o *observed) rate(per time.Duration) (catalog.Measure, bool) {
	change := headroom * o.steepest * float64(per.Microseconds())
	change = roundOut(change, change, true)
	return catalog.Measure{MaxChange: change, MaxChangePer: per}, change > 0 && change <= math.MaxFloat64
}

// rangeOf returns a range that holds what was observed. An end that the type can't hold is left open.
func (m *measureAdvice) rangeOf(o *observed) catalog.Measure {
	// The least margin is well above what an integer or a numeric loses as a float.
	margin := max((o.high-o.low)*(headroom-1)/2, max(math.Abs(o.low), math.Abs(o.high))/100, math.SmallestNonzeroFloat32)
	end := func(f float64, up bool) string {
		if f = roundOut(f, margin*2, up); m.of.Rep() == types.RepInt {
			f = either(up, math.Ceil, math.Floor)(f) + 0
		}
		if _, err := types.Parse(m.of, decimalText(f), types.DefaultStyle()); err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return ""
		}
		return decimalText(f)
	}
	return catalog.Measure{Low: end(o.low-margin, false), High: end(o.high+margin, true)}
}

// suggestMotion offers the stream a rate, or a direction for what looks like a register.
func (m *measureAdvice) suggestMotion() {
	if len(m.sentinels) > 0 {
		return
	}
	if seen := m.undirected; seen.readings >= enoughReadings && !seen.falls && seen.steepest > 0 {
		m.find(nil, "suggested direction: "+m.name+" has never fallen", fixed(m.alterStream("SET ("+m.name+".nondecreasing = true)")))
	}
	if seen := m.rates[nil]; seen != nil && seen.readings >= enoughReadings && seen.step > 0 && m.stream.Stream.Measures[m.column].MaxChangePer == 0 {
		per := time.Second
		if seen.step > types.MicrosPerSecond {
			per = either(seen.step <= types.MicrosPerHour/4, time.Minute, time.Hour)
		}
		if rate, ok := seen.rate(per); ok {
			m.find(nil, fmt.Sprintf("suggested rate: %s has moved by at most %.4g per %s", m.name, seen.steepest*float64(per.Microseconds()), spell(inDays(per))),
				fixed(m.alterStream("SET ("+m.rateOption(rate)+")")))
		}
	}
}

// suggestRanges offers ranges to each producer, and a new producer to the channels that have none. A CHECK would
// refuse the very reading that raises the alarm. One statement has all the measures.
func (a *adviser) suggestRanges() error {
	checked, err := a.checkedColumns()
	owners := []*catalog.Producer{nil}
	for _, m := range a.measures {
		for owner := range m.unranged {
			if !slices.Contains(owners, owner) {
				owners = append(owners, owner)
			}
		}
	}
	slices.SortFunc(owners[1:], func(p, q *catalog.Producer) int { return cmp.Compare(p.Name, q.Name) })
	for _, owner := range owners {
		var stories, options []string
		for _, m := range a.measures {
			seen := m.unranged[owner]
			if seen == nil || seen.readings < enoughReadings || !seen.falls || len(m.sentinels) > 0 || slices.Contains(checked, m.column) {
				continue
			}
			if suggested := m.rangeOf(seen); suggested != (catalog.Measure{}) {
				stories = append(stories, fmt.Sprintf("%s has been from %s to %s", m.name, m.show(seen.low), m.show(seen.high)))
				options = append(options, m.rangeOption(suggested))
			}
		}
		switch story := "suggested range: " + strings.Join(stories, ", and "); {
		case options == nil:
		case owner != nil:
			a.find(nil, story+", on the channels of producer "+owner.Name, fixed(a.alter(owner, "SET ("+strings.Join(options, ", ")+")")))
		case a.stream.Stream.Producers.Len() == 0:
			a.find(nil, story, fixed(a.createProducer(nil, options)))
		case len(a.unowned) > 0 && len(a.unowned) <= maxListedChannels:
			a.find(nil, story+", on the channels with no producer", fixed(a.createProducer(a.unowned, options)))
		}
	}
	return err
}

func (a *adviser) checkedColumns() (columns []int, _ error) {
	for _, check := range a.stream.Checks {
		syntax, err := parse.Expression(check.Condition)
		if err != nil {
			return nil, err
		}
		bound, err := bind.Expr(syntax, bind.Standalone{Clause: "check constraints", Relation: a.stream, Type: types.Bool}, bind.Options{Style: types.DefaultStyle(), NoParams: true})
		if err != nil {
			return nil, err
		}
		columns = append(columns, bound.Uses...)
	}
	return columns, nil
}
