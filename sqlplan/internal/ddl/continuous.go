package ddl

import (
	"slices"
	"strings"
	"time"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/names"
)

// CreateContinuous stores a continuous query that has been bound and found maintainable.
// The option constraints chooses among those that declared lists.
func CreateContinuous(host Host, s *ast.CreateContinuousQuery, bound *bind.Statement, declared catalog.Continuous) error {
	_, err := definer{host}.createContinuous(s, bound, declared)
	return err
}

// createContinuous returns nil if IF NOT EXISTS applies.
func (d definer) createContinuous(s *ast.CreateContinuousQuery, bound *bind.Statement, declared catalog.Continuous) (*catalog.Relation, error) {
	if err := d.setContinuousOptions(&declared, s.Options); err != nil {
		return nil, err
	}
	query, err := d.newRelation(s.Name, catalog.KindView, false, s.IfNotExists)
	if query == nil {
		return nil, err
	}
	isTemporary := func(r *catalog.Relation) bool { return names.IsTemporary(r.Schema) }
	if isTemporary(query) || slices.ContainsFunc(bound.Reads, isTemporary) {
		return nil, sqlerr.Unsupported("a continuous query that is temporary or reads a temporary relation")
	}
	query.Continuous = &declared
	if err := d.defineView(query, &ast.CreateView{Columns: s.Columns, QueryText: s.QueryText}, bound); err != nil {
		return nil, err
	}
	return query, d.create(query)
}

func (d definer) setContinuousOptions(declared *catalog.Continuous, options []ast.Option) (err error) {
	if err := checkDistinct(options); err != nil {
		return err
	}
	for _, option := range options {
		switch optionName(option) {
		case "retention":
			declared.Retention, err = d.durationOption(option, time.Microsecond)
		case "constraints":
			declared.Constraints, err = chooseConstraints(option, declared.Constraints)
		case "timescaledb.continuous", "timescaledb.materialized_only", "timescaledb.create_group_indexes", "timescaledb.finalized":
			// A roll-up is always current, and needs no index.
		default:
			err = unknownOption(option, "continuous query", []string{"constraints", "retention"})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func chooseConstraints(option ast.Option, known []string) (chosen []string, err error) {
	if strings.EqualFold(option.Value, "none") {
		return nil, nil
	}
	for name := range strings.SplitSeq(strings.ToUpper(option.Value), ",") {
		if name = strings.TrimSpace(name); !slices.Contains(known, name) {
			return nil, invalidOption(option, "must be 'none' or a list out of %s", strings.Join(known, ", "))
		}
		chosen = append(chosen, name)
	}
	return chosen, nil
}

// isKind reports whether a relation is of just the kind that a statement names.
func isKind(relation *catalog.Relation, kind ast.ObjectKind) bool {
	return relation.Kind == relationKinds[kind] && (relation.Continuous != nil) == (kind == ast.ContinuousQueryObject) &&
		(relation.Alert != nil) == (kind == ast.AlertObject)
}
