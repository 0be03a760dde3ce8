package survey

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// SameColumn reports whether two names are those of one column of the file.
func (f *File) SameColumn(a, b string) bool {
	return a == b || f.lookup(a) != nil && f.lookup(a) == f.lookup(b)
}

// zoneSuffix is no part of a name, since the column will hold instants.
var zoneSuffix = regexp.MustCompile(`(?i)\W+(UTC|GMT) ?[+-][\d:]+\W*$`)

func (f *File) nameColumns() {
	const longestStem = types.MaxNameLength - len("_1600")
	taken := map[string]bool{}
	for _, c := range f.columns {
		// A delimiter at the end of each line makes a column with no name and no values.
		c.skipped = c.Name == "" && c.values() == 0
		if c.name = records.SnakeCase(zoneSuffix.ReplaceAllString(c.Name, "")); c.name == "" {
			c.name = fmt.Sprint("column_", c.index+1)
		}
		stem := strings.ToValidUTF8(c.name[:min(len(c.name), longestStem)], "")
		for n := 2; taken[c.name]; n++ {
			c.name = fmt.Sprint(stem, "_", n)
		}
		taken[c.name] = true
	}
}

// lookup finds a column by its name as written, in snake case, in any case, or as the last part of a JSON path.
func (f *File) lookup(name string) *column {
	key := records.Folded(name)
	for _, matches := range []func(*column) bool{
		func(c *column) bool { return c.name == name },
		func(c *column) bool { return c.Name == name },
		func(c *column) bool { return records.Folded(c.name) == key },
		func(c *column) bool { return key != "" && records.Folded(c.Name) == key },
		func(c *column) bool {
			at := strings.LastIndexByte(c.Name, '.')
			return at >= 0 && records.Folded(c.Name[at:]) == key
		},
	} {
		if found := lists.Filter(f.columns, matches); len(found) == 1 {
			return found[0]
		}
	}
	return nil
}

func (f *File) find(name, option string) (*column, error) {
	if c := f.lookup(name); c != nil {
		return c, nil
	}
	return nil, f.orFirstFault(sqlerr.New(sqlerr.UndefinedColumn, "the file has no column %q, which %s names", name, option).WithHint("%s", f.listColumns()))
}

// orFirstFault prefers the fault of a file in which no row could be read to what follows from it.
func (f *File) orFirstFault(err *sqlerr.Error) error {
	if f.firstFault != nil && !slices.ContainsFunc(f.columns, func(c *column) bool { return c.values() > 0 }) {
		return f.firstFault
	}
	return err
}

func (f *File) listColumns() string { return "Its columns are: " + namesOf(f.columns) + "." }

func namesOf(columns []*column) string {
	return strings.Join(lists.Map(columns, func(c *column) string { return c.name }), ", ")
}

func placed(line int64, column string, cause error) *sqlerr.Error {
	err := sqlerr.From(cause)
	if err.Where = fmt.Sprint("line ", line); column != "" {
		err.Where += ", column " + column
	}
	return err
}
