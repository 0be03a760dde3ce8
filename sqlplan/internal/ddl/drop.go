package ddl

import (
	"fmt"
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/write"
)

func (d definer) drop(s *ast.Drop) error {
	var all removal
	for _, name := range s.Names {
		var err error
		switch s.Kind {
		case ast.SchemaObject:
			err = d.dropSchema(name.Name, s)
		case ast.ProducerObject:
			err = d.dropProducer(name.Name, s.IfExists)
		case ast.ReceiverObject:
			err = d.dropReceiver(name.Name, s)
		case ast.IndexObject:
			err = d.dropIndex(name, s)
		default:
			err = d.addTarget(&all, name, s)
		}
		if err != nil {
			return err
		}
	}
	if len(all.relations) == 1 {
		all.subject = d.describe(all.relations[0])
	}
	return d.remove(all, s.Cascade)
}

func (d definer) addTarget(all *removal, name ast.Name, s *ast.Drop) error {
	relation, err := d.Names().Stored(name)
	switch {
	case sqlerr.Is(err, sqlerr.UndefinedTable):
		return d.skip(s.IfExists, sqlerr.New(sqlerr.UndefinedTable, "%s %q does not exist", noun(s.Kind), name.Name))
	case err != nil:
		return err
	case !isKind(relation, s.Kind):
		kind := ast.ObjectKind(strings.ToUpper(names.KindName(relation)))
		return wrongKind(name.Name, s.Kind).WithHint("Use DROP %s to remove %s.", kind, kind.WithArticle())
	case relation.Counter != nil && relation.Counter.Owner != 0:
		owner := d.snapshot().RelationByID(relation.Counter.Owner)
		if column := owner.Columns[relation.Counter.OwnerColumn]; column.Identity != 0 {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because column %s of %s requires it", d.describe(relation), column.Name, d.describe(owner))
		}
	}
	if !all.has(relation) {
		all.relations = append(all.relations, relation)
	}
	return nil
}

// removal is what one DROP takes away.
type removal struct {
	// subject names what was asked for, if that is one thing.
	subject   string
	relations []*catalog.Relation
	// casualties are what goes only with CASCADE, and trims remove those that are parts of other relations.
	casualties []casualty
	trims      []trim
}

type casualty struct{ name, dependsOn string }

type trim struct {
	relation *catalog.Relation
	change   func(*catalog.Relation)
}

func (r *removal) has(relation *catalog.Relation) bool { return r.hasID(relation.ID) }

func (r *removal) hasID(id catalog.ID) bool {
	return slices.ContainsFunc(r.relations, func(other *catalog.Relation) bool { return other.ID == id })
}

func (d definer) loseView(r *removal, view *catalog.Relation, cause string) {
	if !r.has(view) {
		r.relations = append(r.relations, view)
		r.casualties = append(r.casualties, casualty{d.describe(view), cause})
	}
}

func (d definer) loseForeignKey(r *removal, reference write.Reference, cause string) {
	name := fmt.Sprintf("constraint %s on %s", reference.Key.Name, d.describe(reference.Child))
	r.casualties = append(r.casualties, casualty{name, cause})
	r.trims = append(r.trims, trim{reference.Child, func(child *catalog.Relation) {
		child.ForeignKeys = slices.DeleteFunc(child.ForeignKeys, func(k catalog.ForeignKey) bool { return k.ID == reference.Key.ID })
	}})
}

// loseExpressions adds the defaults and checks of a table that name a relation.
func (d definer) loseExpressions(r *removal, table, named *catalog.Relation) error {
	mentions := func(text string, column int) (bool, error) {
		probe := &catalog.Relation{}
		place := write.CheckPlace(table)
		if column >= 0 {
			place = write.DefaultPlace(table, column)
		}
		_, found, _, err := d.reopen(text, place)
		d.freezeLiterals(probe, found)
		return slices.Contains(probe.DependsOn, named.ID), err
	}
	lose := func(name string, change func(*catalog.Relation)) {
		r.casualties = append(r.casualties, casualty{name, d.describe(named)})
		r.trims = append(r.trims, trim{table, change})
	}
	for i, column := range table.Columns {
		if column.Default == "" {
			continue
		}
		if lost, err := mentions(column.Default, i); err != nil {
			return err
		} else if lost {
			lose(fmt.Sprintf("default value for column %s of %s", column.Name, d.describe(table)),
				func(table *catalog.Relation) { table.Columns[i].Default = "" })
		}
	}
	for _, check := range table.Checks {
		if lost, err := mentions(check.Condition, -1); err != nil {
			return err
		} else if lost {
			lose(fmt.Sprintf("constraint %s on %s", check.Name, d.describe(table)), func(table *catalog.Relation) {
				table.Checks = slices.DeleteFunc(table.Checks, func(c catalog.Check) bool { return c.ID == check.ID })
			})
		}
	}
	return nil
}

// spread adds to a removal all that depends on its relations.
func (d definer) spread(r *removal) error {
	for i := 0; i < len(r.relations); i++ {
		relation := r.relations[i]
		for _, sequence := range d.ownedSequences(relation) {
			if !r.has(sequence) {
				r.relations = append(r.relations, sequence)
			}
		}
		for _, dependent := range d.dependents(relation) {
			if dependent.Query != "" {
				d.loseView(r, dependent, d.describe(relation))
			} else if !r.has(dependent) {
				if err := d.loseExpressions(r, dependent, relation); err != nil {
					return err
				}
			}
		}
		for _, reference := range write.ReferencesTo(d.snapshot(), relation.ID) {
			if !r.has(reference.Child) {
				d.loseForeignKey(r, reference, d.describe(relation))
			}
		}
	}
	return nil
}

func (d definer) remove(r removal, cascade bool) error {
	if err := d.spread(&r); err != nil {
		return err
	}
	if err := d.report(r, cascade); err != nil {
		return err
	}
	for _, trim := range r.trims {
		err := d.edit(trim.relation, func(relation *catalog.Relation) error {
			trim.change(relation)
			relation.DependsOn = slices.DeleteFunc(relation.DependsOn, r.hasID)
			return nil
		})
		if err != nil {
			return err
		}
	}
	defer d.Refresh()
	for _, relation := range r.relations {
		d.guard(relation.ID, nil)
		if err := d.Txn().DropRelation(relation); err != nil {
			return err
		}
		if store := d.storeOf(relation); store != nil {
			if err := d.Txn().DropRelation(store); err != nil {
				return err
			}
		}
	}
	return nil
}

// report refuses a removal that has casualties, or with cascade names them in a NOTICE.
func (d definer) report(r removal, cascade bool) error {
	var lines []string
	for _, c := range r.casualties {
		if cascade {
			lines = append(lines, "drop cascades to "+c.name)
		} else {
			lines = append(lines, c.name+" depends on "+c.dependsOn)
		}
	}
	detail := strings.Join(lines, "\n")
	switch {
	case len(lines) == 0:
	case cascade && len(lines) == 1:
		d.notify("%s", detail)
	case cascade:
		d.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "drop cascades to %d other objects", len(lines)).WithDetail("%s", detail))
	default:
		err := sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", r.subject)
		if r.subject == "" {
			err.Message = "cannot drop desired object(s) because other objects depend on them"
		}
		return err.WithDetail("%s", detail).WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
	}
	return nil
}

func (d definer) dropIndex(name ast.Name, s *ast.Drop) error {
	table, i := d.Names().Index(name.Schema, name.Name)
	if table == nil {
		if relation, _ := d.Names().Relation(name.Schema, name.Name); relation != nil {
			return sqlerr.New(sqlerr.WrongObjectType, "%q is not an index", name.Name)
		}
		return d.skip(s.IfExists, sqlerr.New(sqlerr.UndefinedObject, "index %q does not exist", name.Name))
	}
	if table.Indexes[i].Constraint {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop index %s because constraint %s on %s requires it", name.Name, name.Name, d.describe(table)).
			WithHint("You can drop constraint %s on %s instead.", name.Name, d.describe(table))
	}
	return d.removeIndex(table, i, "index "+name.Name, s.Cascade)
}

func (d definer) removeIndex(table *catalog.Relation, i int, subject string, cascade bool) error {
	remaining := clone(table)
	remaining.Indexes = slices.Delete(remaining.Indexes, i, i+1)
	r := removal{subject: subject}
	for _, reference := range write.ReferencesTo(d.snapshot(), table.ID) {
		if write.UniqueIndexOn(remaining, reference.Key.ParentColumns) == nil {
			d.loseForeignKey(&r, reference, "index "+table.Indexes[i].Name)
		}
	}
	r.trims = append(r.trims, trim{table, func(table *catalog.Relation) { table.Indexes = remaining.Indexes }})
	return d.remove(r, cascade)
}

func (d definer) dropConstraint(relation *catalog.Relation, action *ast.DropConstraint) error {
	name := action.Name.Name
	if i := keyNamed(relation, name); i >= 0 {
		if relation.Stream != nil && relation.Indexes[i].Primary {
			return fixedIdentity(relation)
		}
		return d.removeIndex(relation, i, fmt.Sprintf("constraint %s on %s", name, d.describe(relation)), action.Cascade)
	}
	if !hasConstraint(relation, name) {
		return d.skip(action.IfExists, noConstraint(relation, name))
	}
	return d.edit(relation, func(relation *catalog.Relation) error {
		relation.Checks = slices.DeleteFunc(relation.Checks, func(c catalog.Check) bool { return c.Name == name })
		relation.ForeignKeys = slices.DeleteFunc(relation.ForeignKeys, func(k catalog.ForeignKey) bool { return k.Name == name })
		return d.listDependencies(relation)
	})
}
