package ddl

import (
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/rollup"
)

// CreateRollup stores a continuous query as a roll-up, or else says in a sentence why it is not one.
func CreateRollup(host Host, env *builtin.Env, s *ast.CreateContinuousQuery, declared catalog.Continuous) (whyNot string, _ error) {
	d, options := definer{host}, host.BindOptions()
	options.Nested, options.InHistory, options.Windows = true, true, bind.Windows{}
	bound, err := bind.Query(s.Query, options)
	switch {
	case err != nil:
		return "", err
	case len(options.Windows) > 0:
		return "A roll-up has no [RANGE] or [ROWS] window.", nil
	case slices.ContainsFunc(bound.Named, func(r *catalog.Relation) bool { return r.Kind == catalog.KindView && r.Rollup() == nil }):
		return "A roll-up reads a stream or another roll-up, and no view, which could be replaced.", nil
	}
	shaped := &catalog.Relation{Continuous: &declared}
	for _, field := range bound.Fields {
		shaped.Columns = append(shaped.Columns, catalog.Column{Name: field.Name, Type: field.Type})
	}
	shape, not := bind.RollupOf(bound.Plan, bound.IDs, shaped)
	if not != nil {
		return not.Reason, nil
	}
	if width, err := rollup.Width(shape, env); err != nil {
		return "", err
	} else if width < rollup.NarrowestBucket {
		return "A roll-up's bucket is at least a second.", nil
	}
	declared.Rollup = &catalog.Rollup{Root: shape.Root.ID, Store: d.NewID()}
	query, err := d.createContinuous(s, bound, declared)
	if query == nil || err != nil {
		return "", err
	}
	return "", d.createStore(shape, query)
}

func (d definer) createStore(shape *plan.Rollup, query *catalog.Relation) error {
	store := rollup.NewStore(shape, query.Rollup().Store)
	store.Stream.Retention = query.Continuous.Retention
	defer d.Refresh()
	return d.Txn().CreateRelation(store)
}

// storeOf returns the hidden stream of a roll-up, or nil for another relation.
func (d definer) storeOf(relation *catalog.Relation) *catalog.Relation {
	if relation.Rollup() == nil {
		return nil
	}
	return d.snapshot().RelationByID(relation.Rollup().Store)
}

// setRollupOptions is ALTER ... SET and RESET.
func (d definer) setRollupOptions(query *catalog.Relation, action *ast.SetOptions) (err error) {
	retention := query.Continuous.Retention
	if err := checkDistinct(action.Options); err != nil {
		return err
	}
	for _, option := range action.Options {
		switch name := optionName(option); {
		case name == "timescaledb.materialized_only":
			// A roll-up is always current.
		case name != "retention":
			return unknownOption(option, "roll-up", []string{"retention"})
		case action.Reset:
			retention = 0
		default:
			if retention, err = d.durationOption(option, time.Microsecond); err != nil {
				return err
			}
		}
	}
	store := clone(d.storeOf(query))
	store.Stream.Retention = retention
	if err := d.Txn().AlterRelation(d.Context(), store); err != nil {
		return err
	}
	return d.edit(query, func(query *catalog.Relation) error {
		query.Continuous = new(*query.Continuous)
		query.Continuous.Retention = retention
		return nil
	})
}

// truncateRollups empties the roll-ups of a stream. It takes CASCADE if they are all that is left of some readings.
func (d definer) truncateRollups(stream *catalog.Relation, cascade bool) error {
	for _, query := range d.snapshot().Tagged(catalog.RefersTo(stream.ID)) {
		if query.Rollup() == nil || query.Rollup().Root != stream.ID {
			continue
		}
		for _, channel := range d.snapshot().Channels(stream) {
			if cascade {
				break
			}
			if outline, err := d.snapshot().Outline(stream, channel.ID); err != nil {
				return err
			} else if outline.Discarded > -archive.Horizon {
				return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot truncate %s because %s has outlived some of its readings", d.describe(stream), d.describe(query)).
					WithHint("Use TRUNCATE ... CASCADE to empty the roll-up too.")
			}
		}
		if err := d.Txn().Truncate(d.storeOf(query)); err != nil {
			return err
		}
	}
	return nil
}
