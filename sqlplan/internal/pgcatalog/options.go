package pgcatalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// Options are those of a declaration, with values that can be declared again.
type Options []ast.Option

// Add adds an option if it is declared.
func (o *Options) Add(declared bool, name, value string) {
	if declared {
		*o = append(*o, ast.Option{Name: name, Value: value})
	}
}

// AddDuration adds an option unless it is 0.
func (o *Options) AddDuration(name string, d time.Duration) { o.Add(d != 0, name, Duration(d)) }

// Duration prints a length of time as an option takes it.
func Duration(d time.Duration) string { return inDays(d).String() }

func optionArray(options Options) types.Value {
	return textArray(lists.Map(options, func(o ast.Option) string {
		return either(o.Qualifier == "", "", o.Qualifier+".") + o.Name + "=" + o.Value
	}))
}

func scheduleOptions(p catalog.Producer) (o Options) {
	o.Add(p.Period != 0, "period", periodDuration(p.Period, p.Calendar).String())
	o.AddDuration("heartbeat", p.Heartbeat)
	o.Add(p.Zone != "", "zone", p.Zone)
	o.AddDuration("retire_after", p.RetireAfter)
	return o
}

// StreamOptions is a stream's pg_class.reloptions, which psql's \d+ shows. It leaves out those that always have a value.
func StreamOptions(relation *catalog.Relation) (o Options) {
	s := relation.Stream
	if s == nil {
		return nil
	}
	o.Add(true, "time", relation.Columns[s.Time].Name)
	o.Add(!s.Keyed && len(s.Key) > 0, "key", strings.Join(lists.Map(relation.ColumnNames(s.Key), ast.QuoteIdent), ", "))
	o = append(o, scheduleOptions(catalog.Producer{Period: s.Period, Calendar: s.Calendar, Heartbeat: s.Heartbeat, Zone: s.Zone, RetireAfter: s.RetireAfter})...)
	o.Add(s.Complete, "complete", "true")
	if s.Sequence >= 0 {
		o.Add(true, "sequence", relation.Columns[s.Sequence].Name)
	}
	o.Add(s.Modulus != 0, "sequence_modulus", strconv.FormatInt(s.Modulus, 10))
	o.Add(s.TrustSilence, "trust_silence", "true")
	if s.Grace != nil {
		o.Add(true, "grace", Duration(*s.Grace))
	}
	o.AddDuration("retention", s.Retention)
	return append(o, measureOptions(relation, s.Measures)...)
}

// ProducerOptions leaves out a producer's times.
func ProducerOptions(stream *catalog.Relation, p *catalog.Producer) Options {
	o := scheduleOptions(*p)
	o.AddDuration("lease", p.Lease)
	o.AddDuration("source_retention", p.SourceRetention)
	return append(o, measureOptions(stream, p.Measures)...)
}

func measureOptions(relation *catalog.Relation, measures map[int]catalog.Measure) (all Options) {
	for _, i := range slices.Sorted(maps.Keys(measures)) {
		var o Options
		m := measures[i]
		o.Add(m.MaxChangePer != 0, "max_change", strconv.FormatFloat(m.MaxChange, 'g', -1, 64)+" per "+Duration(m.MaxChangePer))
		o.Add(m.Nondecreasing, "nondecreasing", "true")
		o.Add(m.Optional, "optional", "true")
		o.Add(m.UnknownWhen != "", "unknown_when", m.UnknownWhen)
		o.Add(m.Low != "" || m.High != "", "range", rangeText(m))
		for _, option := range o {
			option.Qualifier = relation.Columns[i].Name
			all = append(all, option)
		}
	}
	return all
}
