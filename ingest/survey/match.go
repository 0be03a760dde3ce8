package survey

import (
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// Target is the stream that a file is to be read into.
type Target struct {
	Name           string
	Columns        []sqlplan.Column
	Key            []string
	Time, Sequence string
	// RepeatWindow is the stream's, in microseconds.
	RepeatWindow int64
	// Comments has those on the columns, by name.
	Comments map[string]string
}

func (t Target) commentOn(c *column, proposed sqlplan.Column) {
	if t.Comments != nil && c.isQuantity() && proposed.Type == types.Float8 {
		t.Comments[proposed.Name] = UnitComment + c.proposeUnit().String()
	}
}

// Mapping is a way to read a file as rows of a target.
type Mapping struct {
	// Columns are those of the target that the file has, in the order of the rows that Load gives.
	Columns []sqlplan.Column

	file     *File
	bindings []binding
	// time and sequence are positions in Columns; sequence is -1 if there is none.
	time, sequence int
	key            []int
	source         *timeSource
	repeatWindow   int64
}

type binding struct {
	column  *column
	convert converter
	// ofReception is whether a resend may differ in it.
	ofReception bool
}

// pairing gives each column of a target its column of the file, or nil.
type pairing struct {
	source  *timeSource
	columns []*column
	// extra are the file's columns that have values and no partner.
	extra []*column
}

func (f *File) pair(target Target) (p pairing, err error) {
	if err := f.nameByPosition(target); err != nil {
		return p, err
	}
	if p.source, err = f.findTime(target); err != nil {
		return p, err
	}
	// The parts of a time may also have columns of their own.
	used := map[*column]bool{}
	for _, c := range p.source.columns() {
		used[c] = c.name == target.Time || !hasColumn(target, c.name) || p.source.year == nil && c == p.source.date || c == p.source.clock
	}
	for _, wanted := range target.Columns {
		c := f.lookup(wanted.Name)
		// A loose match must not take the column that another matches exactly.
		if c != nil && (used[c] || c.skipped || c.name != wanted.Name && hasColumn(target, c.name)) {
			c = nil
		}
		p.columns, used[c] = append(p.columns, c), true
	}
	p.extra = slices.DeleteFunc(slices.Clone(f.columns), func(c *column) bool { return used[c] || c.skipped || c.values() == 0 })
	repeating, err := f.repeatingTime(p.source, p.extra)
	p.extra = slices.DeleteFunc(p.extra, func(c *column) bool { return slices.Contains(repeating, c) })
	return p, err
}

// Extra proposes columns for those of the file that the target lacks, and adds any comments on them to its own.
func (f *File) Extra(target Target) ([]sqlplan.Column, error) {
	p, err := f.pair(target)
	columns := make([]sqlplan.Column, len(p.extra))
	for i := 0; i < len(columns) && err == nil; i++ {
		columns[i], err = f.proposeColumn(p.extra[i], false, false)
		target.commentOn(p.extra[i], columns[i])
	}
	return columns, err
}

// Match pairs the columns of a file that has rows with the target's: by name, or by position if the file has no
// header. A column that the target lacks is an error, unless ignoreExtra.
func (f *File) Match(target Target, ignoreExtra bool) (*Mapping, error) {
	m := &Mapping{file: f, sequence: -1, repeatWindow: target.RepeatWindow}
	p, err := f.pair(target)
	m.source = p.source
	for i := 0; i < len(p.columns) && err == nil; i++ {
		err = m.bind(target, target.Columns[i], p.columns[i])
	}
	switch {
	case err != nil:
		return nil, err
	case len(p.extra) > 0 && !ignoreExtra:
		return nil, sqlerr.New(sqlerr.UndefinedColumn, "%s has no column for the file's %s", target.Name, namesOf(p.extra)).
			WithHint("Pass --extra-columns add to add them, or --extra-columns ignore to leave them out.")
	case len(p.extra) > 0:
		f.Notef("%s has no place for these columns, which were left out: %s", target.Name, namesOf(p.extra))
	}
	return m, nil
}

func hasColumn(target Target, name string) bool {
	return slices.ContainsFunc(target.Columns, func(column sqlplan.Column) bool { return column.Name == name })
}

func (f *File) nameByPosition(target Target) error {
	if !f.Headless || slices.ContainsFunc(f.columns, func(c *column) bool { return hasColumn(target, c.name) }) {
		return nil
	}
	columns := slices.DeleteFunc(slices.Clone(f.columns), func(c *column) bool { return c.skipped && c.index >= len(target.Columns) })
	if len(columns) != len(target.Columns) {
		return sqlerr.New(sqlerr.BadCopyFileFormat, "the file has no header, and has %d columns where %s has %d", len(columns), target.Name, len(target.Columns)).
			WithHint("Put the columns' names on the first line.")
	}
	for i, c := range columns {
		c.name = target.Columns[i].Name
	}
	f.Notef("the file has no header, so its columns were taken in the order of %s", target.Name)
	return nil
}

func (m *Mapping) bind(target Target, wanted sqlplan.Column, c *column) error {
	f, position := m.file, len(m.Columns)
	isKey, isSequence := slices.Contains(target.Key, wanted.Name), wanted.Name == target.Sequence
	var b binding
	switch {
	case wanted.Name == target.Time:
		m.time, b = position, binding{column: m.source.date, ofReception: true}
	case c == nil && (isKey || isSequence):
		return f.orFirstFault(sqlerr.New(sqlerr.UndefinedColumn, "the file has no column %q, which identifies the readings of %s", wanted.Name, target.Name).
			WithHint("%s", f.listColumns()))
	case c == nil:
		f.Notef("the file has no column %s", wanted.Name)
		return nil
	default:
		convert, err := f.converterTo(wanted.Type, c, !isKey && !isSequence, target.Comments[wanted.Name])
		if err != nil {
			return err
		}
		b = binding{column: c, convert: convert, ofReception: c.isOfReception()}
	}
	if isKey {
		m.key = append(m.key, position)
	} else if isSequence {
		m.sequence = position
	}
	m.Columns, m.bindings = append(m.Columns, wanted), append(m.bindings, b)
	return nil
}
