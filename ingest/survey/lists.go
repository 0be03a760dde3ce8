package survey

import (
	"regexp"
	"slices"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// An array in JSON may be one value, such as a spectrum, or the readings themselves. It is
// tried as a file of its own, and holds readings if that has a time.

// receptions are the arrays in which a radio network says when each gateway heard one message.
var receptions = regexp.MustCompile(`(^|_)(rx|rx_info|rx_metadata|gateways|gws|hotspots)$`)

// list is an array that holds readings.
type list struct {
	*column
	// path has its name, and those of any lists in it that lead to the readings.
	path []string
}

// hasTime reports whether some column holds times, and whether they differ.
func (f *File) hasTime() (found, changes bool) {
	for _, c := range f.columns {
		if f.timeRank(c) > 0 && (c.mostly(classDate) || timeNameRank(c.name) > 0 || c.changes > 1) {
			found, changes = true, changes || c.changes > 1
		}
	}
	return found, changes
}

func (f *File) findLists(depth int) (lists []list) {
	ownTime, _ := f.hasTime()
	for _, c := range f.columns {
		if c.longestArray == "" || receptions.MatchString(c.name) || depth == records.MaxListDepth || f.names(f.options.Skip, c) {
			continue
		}
		document := slices.Concat([]byte("{"), types.AppendJSONString(nil, c.Name), []byte(":"+c.longestArray+"}"))
		trial, err := run(records.FromBytes(document, records.Options{Format: records.FormatJSON, Lists: []string{c.Name}}), Options{}, depth+1)
		if err != nil {
			continue
		}
		if found, changes := trial.hasTime(); changes || found && !ownTime {
			lists = append(lists, list{column: c, path: trial.input.Lists})
		}
	}
	return lists
}

func (f *File) names(names []string, c *column) bool {
	return slices.ContainsFunc(names, func(name string) bool { return f.lookup(name) == c })
}

// holdsValues reports whether an array has plain values, which go with those of the arrays beside it.
func (c *column) holdsValues() bool {
	first := strings.TrimSpace(c.longestArray[1:])
	return first[0] != '{' && first[0] != '['
}

func (c *column) isBeside(other *column) bool {
	object, _ := records.CutPath(c.Name)
	otherObject, _ := records.CutPath(other.Name)
	return c.longestArray != "" && other.longestArray != "" && object == otherObject && c.holdsValues() && other.holdsValues()
}

// chooseList returns the path to the readings if they lie deeper than the records so far, and the lists that are then left over.
func (f *File) chooseList(depth int) (path []string, others []list, err error) {
	if f.Format != records.FormatJSON || f.input.AsIs {
		return nil, nil, nil
	}
	all := f.findLists(depth)
	var inner []list
	for _, l := range all {
		if !l.Outer && !slices.ContainsFunc(inner, func(other list) bool { return l.isBeside(other.column) }) {
			inner = append(inner, l)
		}
	}
	if wanted := f.options.Readings; wanted != "" {
		c, err := f.find(wanted, "--readings")
		if err != nil {
			return nil, nil, err
		} else if c.longestArray == "" {
			return nil, nil, invalid("%s, which --readings names, is not an array", c.name)
		}
		if at := slices.IndexFunc(all, func(l list) bool { return l.column == c }); at >= 0 {
			return all[at].path, all, nil
		}
		return []string{c.Name}, all, nil
	}
	if _, ownTimes := f.hasTime(); ownTimes && f.Rows > 1 {
		inner = slices.DeleteFunc(inner, func(l list) bool {
			_, name := records.CutPath(l.Name)
			return !records.IsUsualList(name)
		})
	}
	switch len(inner) {
	case 0:
		for _, l := range all {
			f.Notef("column %s holds lists that have times, and each was kept as one value; --readings %[1]s reads them as the readings", l.name)
		}
		return nil, nil, nil
	case 1:
		return inner[0].path, all, nil
	}
	var columns []*column
	for _, l := range inner {
		columns = append(columns, l.column)
	}
	return nil, nil, sqlerr.New(sqlerr.AmbiguousParameter, "the file has more than one list of readings: %s", namesOf(columns)).WithHint("Choose one with --readings.")
}

// skipLists leaves out the other lists, which every reading would otherwise repeat.
func (f *File) skipLists(others []list) {
	var skipped []*column
	for _, c := range f.columns {
		if c.Outer && slices.ContainsFunc(others, func(l list) bool { return l.Name == c.Name || l.isBeside(c) }) {
			c.skipped, skipped = true, append(skipped, c)
		}
	}
	if len(skipped) > 0 {
		f.Notef("these other lists were left out: %s", namesOf(skipped))
	}
}

var (
	timeKey = regexp.MustCompile(`^[12]\d{7,12}$`)
	rowKey  = regexp.MustCompile(`\.\d+$`)
)

// checkKeys refuses JSON that has a field for each time or row, which would be one reading of very many columns.
func (f *File) checkKeys() error {
	var keyed []*column
	for _, c := range f.columns {
		hasTimeKey := slices.ContainsFunc(strings.Split(c.Name, "."), func(key string) bool { return timeKey.MatchString(key) || records.IsDate(key) })
		if hasTimeKey || f.Rows == 1 && rowKey.MatchString(c.Name) && f.timeRank(c) > 0 {
			keyed = append(keyed, c)
		}
	}
	if len(keyed) < 2 || f.Format != records.FormatJSON || f.input.AsIs || f.Rows > 1 && f.faults == 0 && 2*keyed[0].values() > f.Rows {
		return nil
	}
	return sqlerr.New(sqlerr.FeatureNotSupported, "the file has a field for each time or row, such as %q and %q", keyed[0].Name, keyed[1].Name).
		WithHint("Save it as an array with an object for each reading; in pandas, that is orient='records'.")
}
