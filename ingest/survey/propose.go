package survey

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"lacuna/ingest/records"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// None, as a key, a sequence or a period, says that there is none and none is to be inferred.
const None = "none"

// Wishes are what the user has said of a new stream. What is empty is inferred.
type Wishes struct {
	Key              []string
	Sequence, Period string
}

// Proposal is a stream that fits a file.
type Proposal struct {
	Target
	// Period is an interval's text, or empty.
	Period string
	// ByCalendar is whether the period is in days or months, and Zone is that of their calendar, or nil.
	ByCalendar bool
	Zone       *time.Location
	// Earliest is a date, if the readings are older than a stream takes by default.
	Earliest string
}

// sampleCells bounds the memory of a sample; sampleRows is plenty to see a rhythm in.
const (
	sampleCells = 4 << 20
	sampleRows  = 500_000
)

// sample is the first rows of a file: their times, and the columns that could identify them.
type sample struct {
	times   []int64
	columns []*sampledColumn
	// blank marks the rows in which no measure has a cell, such as a logger's events.
	blank []bool
}

type sampledColumn struct {
	*column
	isText bool
	// codes has a number for each row, which is an index of texts, or -1 for no value.
	codes  []int32
	texts  []string
	codeOf map[string]int32
}

func (c *sampledColumn) add(text string) {
	code, ok := c.codeOf[text]
	switch {
	case text == "" || !c.isText && records.IsMissing(text):
		code = -1
	case !ok:
		code, text = int32(len(c.texts)), strings.Clone(text)
		c.codeOf[text], c.texts = code, append(c.texts, text)
	}
	c.codes = append(c.codes, code)
}

func (s *sample) find(c *column) *sampledColumn {
	found, _ := lists.Find(s.columns, func(sampled *sampledColumn) bool { return sampled.column == c })
	return found
}

// Propose chooses the columns, key, sequence and period of a stream for a file that has rows.
func (f *File) Propose(name string, wishes Wishes) (*Proposal, error) {
	source, err := f.findTime(Target{})
	if err != nil {
		return nil, err
	}
	key, err := f.wished(wishes.Key, "--key")
	if err != nil {
		return nil, err
	}
	sequence, err := f.wished(slices.DeleteFunc([]string{wishes.Sequence}, func(name string) bool { return name == "" }), "--sequence")
	if err != nil {
		return nil, err
	}
	columns := slices.DeleteFunc(slices.Clone(f.columns), func(c *column) bool { return c.skipped || c != source.date && slices.Contains(source.columns(), c) })
	repeating, err := f.repeatingTime(source, slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c == source.date || slices.Contains(key, c) }))
	if err != nil {
		return nil, err
	}
	columns = slices.DeleteFunc(columns, func(c *column) bool { return slices.Contains(repeating, c) })
	p := &Proposal{Target: Target{Name: name, Time: source.name(columns), Comments: map[string]string{}}, Period: wishes.Period, Zone: source.zone}
	s := &sample{}
	for _, c := range columns {
		column := sqlplan.Column{Name: p.Time, Type: types.TimestampTZ}
		if c != source.date {
			if column, err = f.proposeColumn(c, slices.Contains(key, c), slices.Contains(sequence, c)); err != nil {
				return nil, err
			}
		}
		p.Columns = append(p.Columns, column)
		if column.Type == types.Text || column.Type == types.Int8 || c.isQuantity() {
			s.columns = append(s.columns, &sampledColumn{column: c, isText: column.Type == types.Text, codeOf: map[string]int32{}})
		}
	}
	if err := f.fill(s, source); err != nil {
		return nil, err
	}
	if len(wishes.Key) == 0 {
		key = f.inferKey(s, source, sequence)
	}
	channels := s.channels(key)
	if wishes.Sequence == "" {
		sequence = f.inferSequence(s, channels, key)
	}
	switch wishes.Period {
	case "":
		p.Period = f.inferPeriod(s, channels, cmp.Or(source.zone, time.UTC), len(sequence) > 0)
	case None:
		p.Period = ""
	}
	for i, c := range columns {
		if c.isQuantity() && slices.Contains(key, c) {
			p.Columns[i].Type = types.Text // A depth of "10 cm" names a channel.
		}
		p.commentOn(c, p.Columns[i])
	}
	for _, c := range key {
		p.Key = append(p.Key, c.name)
	}
	period, _ := types.ParseDuration(p.Period) // With no period it is empty.
	p.Sequence, p.Earliest, p.ByCalendar = namesOf(sequence), s.earliest(), period.Micros == 0 && period.Sign() > 0
	// The rows must be read by the very columns that the stream was made for.
	f.source = source
	return p, nil
}

// name is the time column's in a new stream that has the given columns of the file.
func (s *timeSource) name(columns []*column) string {
	switch {
	case s.clock != nil && (s.clock.Name != "" || s.date.Name == ""):
		return s.clock.name
	case s.year == nil && s.hour == nil:
		return s.date.name
	}
	name := "time"
	for slices.ContainsFunc(columns, func(c *column) bool { return c.name == name && c != s.date }) {
		name = "reading_" + name
	}
	return name
}

func (f *File) wished(names []string, option string) ([]*column, error) {
	if slices.Equal(names, []string{None}) {
		return nil, nil
	}
	return lists.TryMap(names, func(name string) (*column, error) { return f.find(name, option) })
}

func (f *File) proposeColumn(c *column, isKey, isSequence bool) (sqlplan.Column, error) {
	t, err := f.proposeType(c)
	switch {
	case isSequence:
		t = types.Int8
	case isKey && (t != types.Int8 || !c.all(classNumber)):
		t, err = types.Text, nil
	}
	return sqlplan.Column{Name: c.name, Type: t}, err
}

func (f *File) fill(s *sample, source *timeSource) error {
	limit := min(sampleRows, sampleCells/(len(s.columns)+1))
	measures := slices.DeleteFunc(slices.Clone(f.columns), func(c *column) bool {
		isRowNumber := !c.fractions && c.numbers.rises == f.Rows-1
		return !c.mostly(classNumber) || isRowNumber || keyRank(c.name) > 0 || slices.Contains(source.columns(), c)
	})
	return f.readWhile(func(record *records.Record) bool {
		if instant, ok := source.sampleTime(record); ok {
			s.times = append(s.times, instant)
			s.blank = append(s.blank, !slices.ContainsFunc(measures, func(c *column) bool { return record.Cell(c.index).Text != "" }))
			for _, c := range s.columns {
				c.add(record.Cell(c.index).Text)
			}
		}
		return len(s.times) < limit
	})
}

// sampleTime passes over bad rows, and over the hour that comes twice, which needs the key.
func (s *timeSource) sampleTime(record *records.Record) (int64, bool) {
	m, err := s.moment(s.texts(record))
	if zone := s.zone; zone != nil && !m.HasOffset {
		first, last, exists := instantsOf(m.Local, zone)
		return first, err == nil && record.Fault == nil && first == last && exists
	}
	return m.Local - m.Offset, err == nil && record.Fault == nil
}

// supplyPoints are the names that utilities and weather services give to their ids.
const supplyPoints = `stn|wban|mpan|mprn|nmi|icp|ean|cups|prm|pdl|pod|esiid|esi_id|lc_?lid|malo|melo|z(ä|ae)hlpunkt|z(ä|ae)hlernummer|(service|usage|metering)_?point`

const sources = `sensor|device|dev|station|host|meter|node|channel|probe|logger|machine|asset|unit|tag|site|freezer|gateway|vehicle|source`

var (
	identifierName = regexp.MustCompile(`(^|_)(` + sources + `)_?(id|eui|serial|no|number|code)$|(^|_)serial_?(no|number)$|^(eui|serial|mac|imei|hostname)$|^(` + supplyPoints + `)(_?(id|code|core|number))?$`)
	sourceName     = regexp.MustCompile(`(^|_)(` + sources + `|location|room|origin)(_?name)?$|(^|_)id$|^name$`)
)

// keyRank is how strongly a name suggests that its column names the channel.
func keyRank(name string) int {
	switch {
	case name == "unit":
	case identifierName.MatchString(name):
		return 2
	case sourceName.MatchString(name):
		return 1
	}
	return 0
}
