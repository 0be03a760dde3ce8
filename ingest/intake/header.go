package intake

import (
	"errors"
	"slices"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

var errNoHeader = errors.New("the first row is no header")

// read visits the records of a document, with the claim of each field so far.
func (m *matcher) read(relation *catalog.Relation, document *Document, visit func(*records.Layout, []claim, *records.Record) error) error {
	options := document.Layout
	options.Strict = true
	options.Whole = func(path string) bool {
		c := m.claim(path)
		return c.column >= 0 && isJSON(relation.Columns[c.column].Type)
	}
	var claims []claim
	learn := func(layout *records.Layout) error {
		if len(claims) == len(layout.Columns) {
			return nil
		} else if layout.Headless {
			for _, column := range writable(relation) {
				claims = append(claims, claim{column: column})
			}
			if len(claims) != len(layout.Columns) {
				return sqlerr.New(sqlerr.BadCopyFileFormat, "the body has no header, and has %d columns where %s has %d", len(layout.Columns), relation.Name, len(claims)).
					WithHint("Put the columns' names on the first line, or name their line with --header-line.")
			}
		}
		for _, column := range layout.Columns[len(claims):] {
			claims = append(claims, m.claim(column.Name))
		}
		if layout.Format == records.FormatCSV && options.HeaderLine == 0 && !m.isHeader(layout, claims) {
			return errNoHeader
		}
		return nil
	}
	for {
		layout, err := records.FromBytes(document.Body, options).Read(func(layout *records.Layout, record *records.Record) error {
			if err := learn(layout); err != nil {
				return err
			}
			return visit(layout, claims, record)
		})
		if err == nil { // A body of one line has no records, if that line was taken for the header.
			err = learn(layout)
		}
		if !errors.Is(err, errNoHeader) {
			return err
		}
		options.HeaderLine, claims = -1, nil
	}
}

// isHeader tells names from a first reading, in which a key may happen to be a column's name.
func (m *matcher) isHeader(layout *records.Layout, claims []claim) bool {
	if slices.ContainsFunc(claims, func(c claim) bool { return m.time >= 0 && c.column == m.time }) {
		return true
	}
	return slices.ContainsFunc(claims, func(c claim) bool { return c.column >= 0 }) &&
		!slices.ContainsFunc(layout.Columns, func(c records.Column) bool {
			_, isNumber := records.NormalizeNumber(c.Name, '.')
			_, isDate := records.ParseMoment(c.Name, records.YearFirst)
			return isNumber || isDate || strings.Contains(c.Name, "/") && strings.Contains(c.Name, ":")
		})
}
