package survey

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"lacuna/ingest/records"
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
	if at := slices.IndexFunc(s.columns, func(sampled *sampledColumn) bool { return sampled.column == c }); at >= 0 {
		return s.columns[at]
	}
	return nil
}

// Propose chooses the columns, key, sequence and period of a stream for a file that has rows.
func (f *File) Propose(name string, wishes Wishes) (*Proposal, error) {
	source, err := f.findTime("")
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
	p := &Proposal{Target: Target{Name: name, Time: source.name()}, Period: wishes.Period}
	s := &sample{}
	for _, c := range f.columns {
		if c.skipped || c == source.clock {
			continue
		}
		column := sqlplan.Column{Name: p.Time, Type: types.TimestampTZ}
		if c != source.date {
			if column, err = f.proposeColumn(c, slices.Contains(key, c), slices.Contains(sequence, c)); err != nil {
				return nil, err
			}
		}
		p.Columns = append(p.Columns, column)
		if column.Type == types.Text || column.Type == types.Int8 {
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
		p.Period = f.inferPeriod(s, channels, len(sequence) > 0)
	case None:
		p.Period = ""
	}
	for _, c := range key {
		p.Key = append(p.Key, c.name)
	}
	p.Sequence = namesOf(sequence)
	// The rows must be read by the very columns that the stream was made for.
	f.options.Time = []string{source.date.name}
	if source.clock != nil {
		f.options.Time = append(f.options.Time, source.clock.name)
	}
	return p, nil
}

func (s *timeSource) name() string {
	if s.clock != nil {
		return s.clock.name
	}
	return s.date.name
}

func (f *File) wished(names []string, option string) (columns []*column, err error) {
	if slices.Equal(names, []string{None}) {
		return nil, nil
	}
	for _, name := range names {
		c, err := f.find(name, option)
		if err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	return columns, nil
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

var errSampled = errors.New("the sample is full")

func (f *File) fill(s *sample, source *timeSource) error {
	limit := min(sampleRows, sampleCells/(len(s.columns)+1))
	_, err := f.input.Read(func(_ *records.Layout, record *records.Record) error {
		if instant, ok := source.sampleTime(record); ok {
			s.times = append(s.times, instant)
			for _, c := range s.columns {
				c.add(record.Cell(c.index).Text)
			}
		}
		if len(s.times) == limit {
			return errSampled
		}
		return nil
	})
	if errors.Is(err, errSampled) {
		return nil
	}
	return err
}

// sampleTime passes over bad rows, and over the hour that comes twice, which needs the key.
func (s *timeSource) sampleTime(record *records.Record) (int64, bool) {
	m, err := s.moment(s.texts(record))
	if zone := s.file.options.Zone; zone != nil && !m.HasOffset {
		first, last, exists := instantsOf(m.Local, zone)
		return first, err == nil && record.Fault == nil && first == last && exists
	}
	return m.Local - m.Offset, err == nil && record.Fault == nil
}

const sources = `sensor|device|dev|station|host|meter|node|channel|probe|logger|machine|asset|unit|tag|site|freezer|gateway|vehicle|source`

var (
	identifierName = regexp.MustCompile(`(^|_)(` + sources + `)_?(id|eui|serial|no|number|code)$|^(eui|serial|serial_number|mac|imei|hostname)$`)
	sourceName     = regexp.MustCompile(`(^|_)(` + sources + `|location|room|origin)(_?name)?$|(^|_)id$|^name$`)
	calendarName   = regexp.MustCompile(`^(year|month|week|day|weekday|hour|minute|second)$`)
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
