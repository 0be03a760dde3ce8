package bind

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
)

// maxEdits is how far a name may be from the one that it is taken as a slip for.
const maxEdits = 3

func missingSource(name string, sc *scope) *sqlerr.Error {
	invalid := sqlerr.New(sqlerr.UndefinedTable, `invalid reference to FROM-clause entry for table "%s"`, name)
	for s := sc; s != nil; s = s.parent {
		for _, other := range s.level.sources {
			if other.name == name {
				return invalid.WithHint(`There is an entry for table "%s", but it cannot be referenced from this part of the query.`, name)
			}
			if other.stored != nil && other.stored.Name == name {
				return invalid.WithHint(`Perhaps you meant to reference the table alias "%s".`, other.name)
			}
		}
	}
	return sqlerr.New(sqlerr.UndefinedTable, `missing FROM-clause entry for table "%s"`, name)
}

func (b *binder) missingColumn(qualifier []string, name string, sc *scope) *sqlerr.Error {
	table := ""
	err := sqlerr.New(sqlerr.UndefinedColumn, `column "%s" does not exist`, name)
	if len(qualifier) > 0 {
		table = qualifier[len(qualifier)-1]
		err = sqlerr.New(sqlerr.UndefinedColumn, "column %s.%s does not exist", table, name)
	}
	if b.inHistory && slices.Contains(labelNames[:], name) {
		return err.WithHint("A history query can name %s only as a whole ORDER BY item. To use it otherwise, select from the history query as a subquery.", name)
	}
	var nearest []string
	best := maxEdits + 1
	for s := sc; s != nil; s = s.parent {
		for _, from := range s.level.sources {
			if from.name == "" {
				continue
			}
			penalty := 0
			if table != "" {
				penalty = editDistance(table, from.name)
			}
			for _, c := range from.columns {
				edits := editDistance(name, c.Name)
				if edits+penalty == 0 {
					return err.WithHint(`There is a column named "%s" in table "%s", but it cannot be referenced from this part of the query.`, name, from.name)
				}
				if edits > len(name)/2 && !strings.EqualFold(name, c.Name) {
					continue
				}
				if edits = min(edits, maxEdits) + penalty; edits < best {
					best, nearest = edits, nil
				}
				if edits == best && best <= maxEdits {
					nearest = append(nearest, fmt.Sprintf(`the column "%s.%s"`, from.name, c.Name))
				}
			}
		}
	}
	if len(nearest) == 1 || len(nearest) == 2 {
		return err.WithHint("Perhaps you meant to reference %s.", strings.Join(nearest, " or "))
	}
	return err
}

// editDistance counts the insertions, deletions and substitutions that turn a into b.
func editDistance(a, b string) int {
	to := []rune(b)
	row := lists.Positions[int](len(to) + 1)
	for i, letter := range []rune(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j, other := range to {
			if letter != other {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(to)]
}
