package ddl

import (
	"cmp"
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/access"
	"lacuna/sqlplan/internal/names"
	"lacuna/sqlplan/internal/settings"
)

// granting is one GRANT or REVOKE of privileges.
type granting struct {
	definer
	*ast.Grant
	roles []access.User
}

func (d definer) grant(s *ast.Grant) (err error) {
	g := granting{definer: d, Grant: s}
	if g.roles, err = lists.TryMap(s.Grantees, d.grantee); err != nil {
		return err
	}
	for _, name := range s.Objects {
		switch {
		case s.Kind == ast.DatabaseObject:
			err = g.onDatabase()
		case s.Kind == ast.SchemaObject || s.Scope == ast.FutureInSchema:
			err = g.onSchema(name.Name)
		case s.Scope == ast.AllInSchema:
			err = g.onMembers(name.Name)
		default:
			var relation *catalog.Relation
			if relation, err = d.Names().Stored(name); err == nil {
				err = g.onRelation(relation)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d definer) grantee(name ast.Ident) (access.User, error) {
	if name.Name == access.Public {
		return access.User{Name: access.Public, ID: access.Public}, nil
	}
	return d.role(name)
}

// privileges returns those that the statement names, which must be among all that its object has.
func (g granting) privileges(all catalog.Privileges) (named catalog.Privileges, _ error) {
	for _, word := range g.Privileges {
		privilege := access.Privilege(strings.ToUpper(word.Name))
		if privilege == 0 && !slices.Contains([]string{"connect", "temp", "temporary", "execute"}, word.Name) {
			return 0, sqlerr.New(sqlerr.SyntaxError, "unrecognized privilege type %q", word.Name).At(word.Offset())
		} else if privilege&all == 0 {
			return 0, sqlerr.New(sqlerr.InvalidGrantOperation, "invalid privilege type %s for this kind of object", strings.ToUpper(word.Name)).At(word.Offset())
		}
		named |= privilege
	}
	return cmp.Or(named, all), nil
}

// apply returns an object's grants after the statement. It refuses a REVOKE that would leave the role as it was.
func (g granting) apply(grants []catalog.Grant, all catalog.Privileges, owner string) ([]catalog.Grant, error) {
	named, err := g.privileges(all)
	if err != nil {
		return nil, err
	}
	for _, role := range g.roles {
		switch builtIn := slices.Contains(access.Ranks, role.ID); {
		case !g.Revoke && role.ID != owner:
			grants = access.Changed(grants, role.ID, named, 0)
		case !g.Revoke:
		case role.ID == owner:
			return nil, sqlerr.Unsupported("revoking a privilege from the owner").WithHint("Give the object another owner, with ALTER ... OWNER TO.")
		default:
			grants = access.Changed(grants, role.ID, 0, named)
			if builtIn && access.OfRank(role.ID, all)&named != 0 {
				return nil, sqlerr.Unsupported("revoking from the role %s what it may do to every object", role.Name).
					WithHint("Revoke that role from its members, and grant them single objects.")
			}
		}
	}
	return grants, nil
}

func (g granting) onRelation(relation *catalog.Relation) error {
	if g.Kind == ast.SequenceObject && relation.Kind != catalog.KindSequence {
		return wrongKind(relation.Name, g.Kind)
	}
	rights := g.Rights()
	if err := rights.CheckOwns(relation); err != nil {
		return err
	}
	return g.edit(relation, func(relation *catalog.Relation) (err error) {
		relation.Access.Grants, err = g.apply(relation.Access.Grants, access.Grantable(relation), rights.Owner(relation))
		return err
	})
}

func (g granting) onMembers(schema string) error {
	if _, err := g.schemaExists(schema, false); err != nil {
		return err
	}
	for _, member := range g.members(schema) {
		if (member.Kind == catalog.KindSequence) == (g.Kind == ast.SequenceObject) {
			if err := g.onRelation(member); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g granting) onSchema(name string) error {
	if _, err := g.schemaExists(name, false); err != nil {
		return err
	}
	if rights := g.Rights(); g.Scope == ast.FutureInSchema || !rights.OwnsSchema(name) {
		if err := rights.Require(access.Admin); err != nil {
			return err
		}
	}
	for _, name := range g.Creators {
		if creator, err := g.role(name); err != nil {
			return err
		} else if !creator.Has(access.Admin) {
			return sqlerr.Unsupported("default privileges for a role that is no admin").At(name.Offset())
		}
	}
	return g.editSchema(name, func(schema *access.Schema) (err error) {
		switch g.Kind {
		case ast.TableObject:
			schema.Tables, err = g.apply(schema.Tables, access.OnTables, access.Admin)
		case ast.SequenceObject:
			schema.Sequences, err = g.apply(schema.Sequences, access.OnSequences, access.Admin)
		default:
			schema.Grants, err = g.apply(schema.Grants, access.OnSchemas, cmp.Or(schema.Owner, access.Admin))
		}
		return err
	})
}

// onDatabase takes the grants that hold already.
func (g granting) onDatabase() error {
	if g.Revoke || g.Privileges == nil || slices.ContainsFunc(g.Privileges, func(word ast.Ident) bool {
		return word.Name != "connect" && word.Name != "temp" && word.Name != "temporary"
	}) {
		return sqlerr.Unsupported("changing the privileges on the database").WithHint("Every user may connect and keep temporary tables, and an admin may create schemas.")
	}
	return nil
}

func (d definer) editSchema(name string, change func(*access.Schema) error) error {
	schema := access.OfSchema(d.snapshot(), name)
	if err := change(&schema); err != nil {
		return err
	}
	defer d.Refresh()
	return access.PutSchema(d.Txn(), d.snapshot(), name, &schema)
}

// newOwner finds the role of OWNER TO. PostgreSQL's dumps name roles that only it has, so one that is unknown changes nothing.
func (d definer) newOwner(name ast.Ident) (access.User, bool) {
	owner, err := d.role(name)
	if err != nil {
		d.notify("role %q does not exist, so the owner stays as it is", name.Name)
	}
	return owner, err == nil
}

func ownedBy(old catalog.Access, owner access.User) catalog.Access {
	return catalog.Access{Owner: owner.ID, Grants: access.Changed(old.Grants, owner.ID, 0, ^catalog.Privileges(0))}
}

func (d definer) setSchemaOwner(name string, owner access.User) error {
	return d.editSchema(name, func(schema *access.Schema) error {
		schema.Access = ownedBy(schema.Access, owner)
		return nil
	})
}

func (d definer) setRelationOwner(relation *catalog.Relation, owner access.User) error {
	rights := d.Rights()
	switch {
	case names.IsTemporary(relation.Schema) || owner.ID == rights.Owner(relation):
		return nil
	case relation.Continuous != nil || relation.Alert != nil:
		if owner.Has(access.Admin) {
			return nil
		}
		return sqlerr.Unsupported("an owner other than admin for %s", d.describe(relation)).WithDetail("The server runs it, with its own rights.")
	case relation.Counter != nil && relation.Counter.Owner != 0:
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot change owner of sequence %q", relation.Name).WithDetail("It has the owner of the table that it is linked to.")
	case rights.Has(access.Admin):
	case !rights.Is(owner.ID):
		return sqlerr.New(sqlerr.InsufficientPrivilege, "must be member of role %q", owner.Name)
	default:
		if err := (access.Rights{User: owner, Declared: rights.Declared}).CheckSchema(relation.Schema, catalog.Create); err != nil {
			return err
		}
	}
	for _, member := range append(d.ownedSequences(relation), relation) {
		if err := d.edit(member, func(member *catalog.Relation) error { member.Access = ownedBy(member.Access, owner); return nil }); err != nil {
			return err
		}
	}
	return nil
}

// owned runs REASSIGN OWNED or DROP OWNED, which clear the way for DROP ROLE.
func (d definer) owned(s *ast.Owned) error {
	for _, name := range s.Roles {
		role, err := d.role(name)
		if err == nil && slices.Contains(access.Ranks, role.ID) {
			err = sqlerr.New(sqlerr.DependentObjectsStillExist, "role %q is built in, and keeps what it owns", role.Name)
		}
		if err != nil {
			return err
		}
		rights := d.Rights()
		relations := lists.Filter(d.snapshot().Relations(), func(r *catalog.Relation) bool {
			return rights.Owner(r) == role.ID && (r.Counter == nil || r.Counter.Owner == 0)
		})
		var schemas []string
		for _, schema := range d.snapshot().Schemas() {
			if access.OfSchema(d.snapshot(), schema.Name).Owner == role.ID {
				schemas = append(schemas, schema.Name)
			}
		}
		if s.Reassign {
			err = d.reassign(relations, schemas, s.To)
		} else {
			err = d.dropOwned(role, relations, schemas, s.Cascade)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d definer) reassign(relations []*catalog.Relation, schemas []string, to ast.Ident) error {
	owner, err := d.role(to)
	for i := 0; i < len(relations) && err == nil; i++ {
		err = d.setRelationOwner(relations[i], owner)
	}
	for i := 0; i < len(schemas) && err == nil; i++ {
		err = d.setSchemaOwner(schemas[i], owner)
	}
	return err
}

func (d definer) dropOwned(role access.User, relations []*catalog.Relation, schemas []string, cascade bool) error {
	err := d.remove(removal{relations: relations}, cascade)
	for i := 0; i < len(schemas) && err == nil; i++ {
		err = d.dropSchema(schemas[i], &ast.Drop{Cascade: cascade})
	}
	without := func(grants []catalog.Grant) []catalog.Grant {
		return access.Changed(grants, role.ID, 0, ^catalog.Privileges(0))
	}
	for _, relation := range d.snapshot().Relations() {
		if err == nil && access.GrantedTo(relation.Access.Grants, role.ID) != 0 {
			err = d.edit(relation, func(r *catalog.Relation) error { r.Access.Grants = without(r.Access.Grants); return nil })
		}
	}
	for _, schema := range d.snapshot().Schemas() {
		if err == nil && access.OfSchema(d.snapshot(), schema.Name).Names(role.ID) {
			err = d.editSchema(schema.Name, func(s *access.Schema) error {
				s.Grants, s.Tables, s.Sequences = without(s.Grants), without(s.Tables), without(s.Sequences)
				return nil
			})
		}
	}
	return err
}

// CheckUnused refuses to drop a role that owns an object or has a privilege on one.
func CheckUnused(host Host, role access.User) error {
	d, rights := definer{host}, host.Rights()
	var uses []string
	for _, schema := range d.snapshot().Schemas() {
		if stored := access.OfSchema(d.snapshot(), schema.Name); stored.Owner == role.ID {
			uses = append(uses, "owner of schema "+schema.Name)
		} else if stored.Names(role.ID) {
			uses = append(uses, "privileges for schema "+schema.Name)
		}
	}
	for _, relation := range d.snapshot().Relations() {
		if rights.Owner(relation) == role.ID {
			uses = append(uses, "owner of "+d.describe(relation))
		} else if access.GrantedTo(relation.Access.Grants, role.ID) != 0 && !names.IsTemporary(relation.Schema) {
			uses = append(uses, "privileges for "+d.describe(relation))
		}
	}
	if uses == nil {
		return nil
	}
	const mostListed = 100
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "role %q cannot be dropped because some objects depend on it", role.Name).
		WithDetail("%s", strings.Join(uses[:min(len(uses), mostListed)], "\n")).
		WithHint("REASSIGN OWNED BY gives its objects to another role, and DROP OWNED BY then revokes its privileges.")
}

// setViewOptions takes security_barrier for what it is, since every view is one.
func setViewOptions(view *catalog.Relation, options []ast.Option, reset bool) error {
	for _, option := range options {
		on, err := settings.BoolOption(option)
		switch {
		case option.Qualifier != "" || option.Name != "security_invoker" && option.Name != "security_barrier":
			return sqlerr.Unsupported("the option %s on a view", option.Name).At(option.Offset())
		case err != nil:
			return err
		case option.Name == "security_invoker":
			view.Invoker = on && !reset
		}
	}
	return nil
}
