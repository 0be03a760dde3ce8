package bind

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
)

func (w *writer) onConflict(syntax *ast.OnConflict) *plan.OnConflict {
	stored := w.modify.Relation
	conflict := &plan.OnConflict{Arbiters: w.arbiters(syntax), Existing: w.rowOf(stored), Excluded: w.rowOf(stored)}
	if stored.Stream != nil {
		conflict.Arbiters = nil
	}
	existing := w.targetAs(conflict.Existing)
	if syntax.IndexWhere != nil { // it only chooses among partial indexes, and there are none
		w.condition(syntax.IndexWhere, w.scopeOf(existing).in(clause{name: "index predicates", noSubqueries: true}), "WHERE")
	}
	if len(syntax.Columns) > 0 || syntax.Constraint.Name != "" {
		w.require(stored, catalog.Select)
	}
	if len(syntax.Set) == 0 {
		return conflict
	}
	w.require(stored, catalog.Select|catalog.Update)
	sc := w.scopeOf(existing, &source{name: "excluded", columns: visibleColumns(stored, conflict.Excluded)})
	conflict.Update, _ = w.assignments(syntax.Set, conflict.Existing, sc)
	if syntax.Where != nil {
		conflict.Where = w.condition(syntax.Where, sc.in(clause{name: "WHERE"}), "WHERE")
	}
	return conflict
}

// arbiters finds the unique indexes that ON CONFLICT names, if it names any.
func (w *writer) arbiters(syntax *ast.OnConflict) (found []catalog.Index) {
	stored := w.modify.Relation
	if name := syntax.Constraint.Name; name != "" {
		i := slices.IndexFunc(stored.Indexes, func(index catalog.Index) bool { return index.Constraint && index.Name == name })
		if i < 0 {
			w.failf(nil, sqlerr.UndefinedObject, `constraint "%s" for table "%s" does not exist`, name, stored.Name)
			return nil
		}
		return stored.Indexes[i : i+1]
	}
	if len(syntax.Columns) == 0 {
		return nil
	}
	columns := lists.Map(syntax.Columns, func(name ast.Ident) int {
		index := stored.ColumnIndex(name.Name)
		if index < 0 {
			w.failf(name, sqlerr.UndefinedColumn, `column "%s" does not exist`, name.Name)
		}
		return index
	})
	for _, index := range stored.Indexes {
		if (index.Primary || index.Unique && stored.Stream == nil) && sameSet(index.Columns, columns) {
			found = append(found, index)
		}
	}
	if found == nil && !isIdentity(stored.Stream, columns) {
		w.failf(nil, sqlerr.InvalidColumnReference, "there is no unique or exclusion constraint matching the ON CONFLICT specification")
	}
	return found
}

// isIdentity reports whether the columns identify a reading of a stream, which may be nil.
func isIdentity(stream *catalog.Stream, columns []int) bool {
	switch {
	case stream == nil:
		return false
	case stream.Sequence >= 0:
		return sameSet(append(slices.Clone(stream.Key), stream.Sequence), columns)
	}
	return stream.Keyed && sameSet(append(slices.Clone(stream.Key), stream.Time), columns)
}

func sameSet(a, b []int) bool {
	set := func(list []int) []int { return slices.Compact(slices.Sorted(slices.Values(list))) }
	return slices.Equal(set(a), set(b))
}
