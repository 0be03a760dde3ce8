package survey

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// UnitComment starts the comment in which a column keeps its unit, so that each later file is converted to it.
const UnitComment = "unit: "

// isQuantity reports whether a column's numbers come with their units.
func (c *column) isQuantity() bool {
	return c.quantities > 0 && c.quantities >= c.bareNumbers && c.mostly(classNumber) && !c.IsText
}

var (
	lastWord       = regexp.MustCompile(`([^\s_()\[\]]+)[)\]]?$`)
	numberThenWord = regexp.MustCompile(`^-?\d[\d.,]* \S{1,10}$`)
)

// headerUnit is the unit that ends the column's name, as in "Power (kW)", if it suits the cells.
func (c *column) headerUnit() (records.Unit, bool) {
	match := lastWord.FindStringSubmatch(c.Name)
	if match == nil {
		return records.Unit{}, false
	}
	unit, ok := records.ParseUnit(match[1])
	return unit, ok && unit.Base == c.units[0].Base
}

// proposeUnit prefers the header's unit, then the one with no prefix, then the first.
func (c *column) proposeUnit() records.Unit {
	if unit, ok := c.headerUnit(); ok {
		return unit
	}
	if plain := (records.Unit{Base: c.units[0].Base}); slices.Contains(c.units, plain) {
		return plain
	}
	return c.units[0]
}

// storedUnit is the unit in which a column's numbers go into a column that has the given comment.
func (f *File) storedUnit(c *column, comment string) (records.Unit, error) {
	unit, ok := records.ParseUnit(strings.TrimPrefix(comment, UnitComment))
	if !ok {
		if unit, ok = c.headerUnit(); !ok {
			unit = c.units[0]
		}
	}
	if !ok && len(c.units) > 1 {
		return unit, invalid("column %s has numbers in %s and in %s, and the stream does not say which it stores", c.name, unit, c.units[1]).
			WithHint("Say so with COMMENT ON COLUMN ... IS '%s%s'.", UnitComment, unit)
	}
	f.Notef("the numbers of column %s have units, and were stored in %s", c.name, unit)
	return unit, nil
}

// inUnit wraps a converter of bare numbers.
func inUnit(unit records.Unit, mark byte, convert converter) converter {
	return func(cell records.Cell) (types.Value, error) {
		text, own, hasUnit := records.CutUnit(cell.Text)
		if !hasUnit && withoutZeroFraction(cell.Text) == "0" {
			return convert(cell)
		}
		number, ok := records.NormalizeNumber(text, mark)
		if !hasUnit || !ok || own.Base != unit.Base {
			return types.Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "%q is not a number in %s, nor in a multiple of it", cell.Text, unit).
				WithHint("If it stands for a missing value, pass it to --null. If the column is text, name it in --text.")
		}
		return convert(records.Cell{Kind: records.Number, Text: number + "e" + strconv.Itoa(own.Power-unit.Power)})
	}
}
