package access

import (
	"cmp"
	"slices"
	"strings"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
)

// Rights is what one user may do under some declarations.
type Rights struct {
	User
	// Declared has the grants that count. For a relation that it lacks, the relation's own do.
	Declared archive.Catalog
	// Temp is the user's temporary schema, if any.
	Temp string
}

func (r Rights) current(relation *catalog.Relation) *catalog.Relation {
	return cmp.Or(r.Declared.RelationByID(relation.ID), relation)
}

// Owner returns the id of a relation's owner. A column's sequence has that of its table.
func (r Rights) Owner(relation *catalog.Relation) string {
	if relation = r.current(relation); relation.Counter != nil {
		relation = cmp.Or(r.Declared.RelationByID(relation.Counter.Owner), relation)
	}
	return cmp.Or(relation.Access.Owner, Admin)
}

// Owns reports whether the user may alter and drop a relation, and grant privileges on it.
func (r Rights) Owns(relation *catalog.Relation) bool {
	return r.Has(Admin) || r.Temp != "" && relation.Schema == r.Temp || r.Is(r.Owner(relation))
}

// OwnsSchema reports whether the user may grant privileges on a schema.
func (r Rights) OwnsSchema(name string) bool {
	return r.Has(Admin) || r.Is(cmp.Or(OfSchema(r.Declared, name).Owner, Admin))
}

func (r Rights) granted(grants []catalog.Grant) (held catalog.Privileges) {
	for _, grant := range grants {
		if r.Is(grant.To) {
			held |= grant.Privileges
		}
	}
	return held
}

// On returns the user's privileges on a stored relation.
func (r Rights) On(relation *catalog.Relation) catalog.Privileges {
	if r.Owns(relation) {
		return Grantable(relation)
	}
	return (ofRank[r.Role] | r.granted(r.current(relation).Access.Grants)) & Grantable(relation)
}

// OnSchema returns the user's privileges on a stored schema.
func (r Rights) OnSchema(name string) catalog.Privileges {
	if r.Has(Admin) || name == r.Temp {
		return OnSchemas
	}
	schema := OfSchema(r.Declared, name)
	if r.Is(cmp.Or(schema.Owner, Admin)) {
		return OnSchemas
	}
	return OfRank(r.Role, OnSchemas) | r.granted(schema.Grants)
}

// HoldsAnywhere reports whether the user has one of some privileges on any object that outlasts a session.
func (r Rights) HoldsAnywhere(wanted catalog.Privileges) bool {
	r.Temp = ""
	holdsAs := func(role string) bool {
		return r.Is(role) && slices.ContainsFunc(r.Declared.Tagged(catalog.NamesRole(role)), func(relation *catalog.Relation) bool { return r.On(relation)&wanted != 0 })
	}
	return ofRank[r.Role]&wanted != 0 || slices.ContainsFunc(slices.Concat([]string{r.ID, Public}, r.Groups, Ranks), holdsAs) ||
		slices.ContainsFunc(r.Declared.Schemas(), func(schema archive.Schema) bool { return r.OnSchema(schema.Name)&wanted&catalog.Create != 0 })
}

var nouns = map[catalog.Kind]string{catalog.KindTable: "table", catalog.KindStream: "stream", catalog.KindView: "view", catalog.KindSequence: "sequence"}

// Check refuses a user who lacks any of some privileges on a relation. One that its kind lacks is for the statement to refuse.
func (r Rights) Check(relation *catalog.Relation, wanted catalog.Privileges) error {
	if lacking := wanted & Grantable(relation) &^ r.On(relation); lacking != 0 {
		return r.denied(nouns[relation.Kind], relation.Name, lacking, Grantable(relation))
	}
	return nil
}

// CheckSchema refuses a user who lacks a privilege on a schema.
func (r Rights) CheckSchema(name string, wanted catalog.Privileges) error {
	if wanted == catalog.Usage && r.Has(Reader) || r.OnSchema(name)&wanted != 0 {
		return nil
	}
	return r.denied("schema", name, wanted, OnSchemas)
}

func (r Rights) denied(noun, name string, lacking, all catalog.Privileges) error {
	rank, _ := lists.Find(Ranks, func(rank string) bool { return lacking&^OfRank(rank, all) == 0 })
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s %s", noun, name).
		WithDetail("Role %q needs %s on it, or the role %s.", r.Name, strings.Join(slices.Collect(Words(lacking)), " and "), rank)
}

// CheckOwns refuses a user who does not own a relation.
func (r Rights) CheckOwns(relation *catalog.Relation) error {
	if r.Owns(relation) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "must be owner of %s %s", nouns[relation.Kind], relation.Name).WithDetail("Only its owner and the role admin may do this.")
}

// Visible returns a snapshot that lists, and finds by id, only the relations on which the user has one of some privileges.
func (r Rights) Visible(snapshot archive.Snapshot, wanted catalog.Privileges) archive.Snapshot {
	if r.Has(Reader) {
		return snapshot
	}
	return &visible{snapshot, r, wanted}
}

// SeesAll reports whether Visible has left a snapshot as it was.
func SeesAll(snapshot archive.Snapshot) bool {
	_, narrowed := snapshot.(*visible)
	return !narrowed
}

type visible struct {
	archive.Snapshot
	rights Rights
	wanted catalog.Privileges
}

func (v *visible) shows(relation *catalog.Relation) bool { return v.rights.On(relation)&v.wanted != 0 }

func (v *visible) Relations() []*catalog.Relation {
	return lists.Filter(v.Snapshot.Relations(), v.shows)
}

func (v *visible) Tagged(tag catalog.Tag) []*catalog.Relation {
	return lists.Filter(v.Snapshot.Tagged(tag), v.shows)
}

func (v *visible) RelationByID(id catalog.ID) *catalog.Relation {
	if relation := v.Snapshot.RelationByID(id); relation != nil && v.shows(relation) {
		return relation
	}
	return nil
}

func (v *visible) Schemas() []archive.Schema {
	return lists.Filter(v.Snapshot.Schemas(), func(schema archive.Schema) bool { return v.rights.OnSchema(schema.Name) != 0 })
}
