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
	// unclear is set instead if it has several lists to choose from.
	unclear error
}

// timing is what a file's records say of when they were.
type timing struct{ found, changes, ofDay bool }

func (f *File) timing() (t timing) {
	for _, c := range f.columns {
		isDate := c.mostly(classDate)
		if c.mostly(classClock) && timeNameRank(c.name) > 0 || f.timeRank(c) > 0 && (isDate || timeNameRank(c.name) > 0 || c.changes > 1) {
			t = timing{found: true, changes: t.changes || c.changes > 1, ofDay: t.ofDay || !isDate || c.offMidnight}
		}
	}
	return t
}

// findLists tries the arrays of the records themselves, or else those around them.
func (f *File) findLists(outer bool, depth int) (lists []list) {
	own := f.timing()
	for _, c := range f.columns {
		if c.longestArray == "" || c.Outer != outer || receptions.MatchString(c.name) || depth == records.MaxListDepth || f.names(f.options.Skip, c) {
			continue
		}
		document := slices.Concat([]byte("{"), types.AppendJSONString(nil, c.Name), []byte(":"+c.longestArray+"}"))
		input := records.FromBytes(document, records.Options{Format: records.FormatJSON, Lists: []string{c.Name}})
		switch trial, err := run(input, Options{Readings: f.options.Readings}, depth+1); {
		case sqlerr.Is(err, sqlerr.AmbiguousParameter):
			lists = append(lists, list{column: c, unclear: err})
		case err == nil && (trial.timing().changes || trial.timing().found && !own.found):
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

// isWanted reports whether an array is the one that the options name.
func (f *File) isWanted(path string) bool {
	_, name := records.CutPath(path)
	return f.options.Readings != "" && (records.Folded(path) == records.Folded(f.options.Readings) || records.Folded(name) == records.Folded(f.options.Readings))
}

// chooseList returns the path to the readings, if they lie deeper than the records so far.
func (f *File) chooseList(depth int) (path []string, err error) {
	if f.Format != records.FormatJSON || f.input.AsIs {
		return nil, nil
	}
	var all []list
	for _, l := range f.findLists(false, depth) {
		if slices.ContainsFunc(l.path, f.isWanted) {
			return l.path, nil
		} else if !slices.ContainsFunc(all, func(other list) bool { return l.isBeside(other.column) }) {
			all = append(all, l)
		}
	}
	if at := slices.IndexFunc(f.columns, func(c *column) bool { return c.longestArray != "" && f.isWanted(c.Name) }); at >= 0 {
		return []string{f.columns[at].Name}, nil
	}
	// Records that each have a time of their own are readings already, unless they are days.
	own := f.timing()
	lists := slices.DeleteFunc(slices.Clone(all), func(l list) bool {
		_, name := records.CutPath(l.Name)
		return own.changes && own.ofDay && !records.IsUsualList(name)
	})
	switch len(lists) {
	case 0:
		for _, l := range slices.Concat(all, f.findLists(true, depth)) {
			f.Notef("column %s holds lists that have times, and each was kept as one value; --readings %[1]s reads them as the readings", l.name)
		}
		return nil, nil
	case 1:
		return lists[0].path, lists[0].unclear
	}
	var columns []*column
	for _, l := range lists {
		columns = append(columns, l.column)
	}
	return nil, sqlerr.New(sqlerr.AmbiguousParameter, "the file has more than one list of readings: %s", namesOf(columns)).WithHint("Choose one with --readings.")
}

// skipOtherLists leaves out those around the chosen one, which every reading would otherwise repeat.
func (f *File) skipOtherLists() {
	var skipped []*column
	others := f.findLists(true, 0)
	for _, c := range f.columns {
		if c.Outer && slices.ContainsFunc(others, func(l list) bool { return l.column == c || l.isBeside(c) }) {
			c.skipped, skipped = true, append(skipped, c)
		}
	}
	if len(skipped) > 0 {
		f.Notef("these other lists were left out: %s", namesOf(skipped))
	}
}

// checkReadings refuses the name of an array that the file does not have.
func (f *File) checkReadings() error {
	wanted := f.options.Readings
	if wanted == "" || slices.ContainsFunc(f.input.Lists, f.isWanted) || f.List == wanted {
		return nil
	}
	return f.orFirstFault(sqlerr.New(sqlerr.UndefinedColumn, "the file has no JSON array %q, which --readings names", wanted).WithHint("%s", f.listColumns()))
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
