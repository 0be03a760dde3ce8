package pgcatalog

import (
	"cmp"
	"slices"
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/access"
)

func init() {
	defineTable(pgNamespaceID, "pg_namespace", "oid oid, nspname name, nspowner oid, nspacl _aclitem", namespaceRows)
	defineTable(pgClassID, "pg_class", `oid oid, relname name, relnamespace oid, reltype oid = 0, reloftype oid = 0,
		relowner oid, relam oid, relfilenode oid = 0, reltablespace oid = 0, relpages int4 = 0, reltuples float4,
		relallvisible int4 = 0, reltoastrelid oid = 0, relhasindex bool, relisshared bool = f, relpersistence char,
		relkind char, relnatts int2, relchecks int2, relhasrules bool, relhastriggers bool, relhassubclass bool = f,
		relrowsecurity bool = f, relforcerowsecurity bool = f, relispopulated bool = t, relreplident char,
		relispartition bool = f, relrewrite oid = 0, relfrozenxid xid = 0, relminmxid xid = 0, relacl _aclitem,
		reloptions _text, relpartbound pg_node_tree = null`, classRows)
	defineTable(1249, "pg_attribute", `attrelid oid, attname name, atttypid oid, attstattarget int4 = -1, attlen int2,
		attnum int2, attndims int4, attcacheoff int4 = -1, atttypmod int4, attbyval bool, attalign char, attstorage char,
		attcompression char =, attnotnull bool, atthasdef bool, atthasmissing bool = f, attidentity char,
		attgenerated char, attisdropped bool, attislocal bool = t, attinhcount int4 = 0, attcollation oid,
		attacl _aclitem = null, attoptions _text = null, attfdwoptions _text = null, attmissingval _text = null`, attributeRows)
	defineTable(pgAttrdefID, "pg_attrdef", "oid oid, adrelid oid, adnum int2, adbin pg_node_tree", defaultRows)
	defineTable(2610, "pg_index", `indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool,
		indnullsnotdistinct bool = f, indisprimary bool, indisexclusion bool = f, indimmediate bool = t,
		indisclustered bool = f, indisvalid bool = t, indcheckxmin bool = f, indisready bool = t, indislive bool = t,
		indisreplident bool = f, indkey int2vector, indcollation oidvector, indclass oidvector, indoption int2vector,
		indexprs pg_node_tree = null, indpred pg_node_tree = null`, indexRows)
	defineTable(2224, "pg_sequence", `seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8,
		seqmin int8, seqcache int8 = 1, seqcycle bool`, sequenceRows)
	defineTable(2609, "pg_description", "objoid oid, classoid oid, objsubid int4, description text", descriptionRows)
	defineTable(pgRewriteID, "pg_rewrite", `oid oid, rulename name = _RETURN, ev_class oid, ev_type char = 1,
		ev_enabled char = O, is_instead bool = t, ev_qual pg_node_tree = <>, ev_action pg_node_tree`, rewriteRows)
	defineTable(2608, "pg_depend", `classid oid, objid oid, objsubid int4 = 0, refclassid oid, refobjid oid,
		refobjsubid int4, deptype char`, dependRows)
}

func namespaceRows(s *scope, out *output) {
	for _, schema := range s.schemas() {
		stored := s.schemaAccess(schema.Name)
		out.add(number(schema.ID), text(schema.Name), number(s.roleID(stored.Owner)), s.acl(stored.Access, access.OnSchemas))
	}
}

// relkinds shows a stream as a table, which is what every client can query.
var relkinds = map[catalog.Kind]string{
	catalog.KindTable: "r", catalog.KindStream: "r", catalog.KindView: "v", catalog.KindSequence: "S",
}

// accessMethods is where \dt+ tells a stream from a table.
var accessMethods = map[catalog.Kind]catalog.ID{catalog.KindTable: heapID, catalog.KindStream: streamMethodID}

func holdsRows(relation *catalog.Relation) bool { return relkinds[relation.Kind] == "r" }

func classRows(s *scope, out *output) {
	// PostgreSQL enforces foreign keys by triggers, and psql lists them only where it expects triggers.
	linked := func(c class) bool {
		refers := func(key catalog.ForeignKey) bool { return key.Parent == c.id() }
		return c.index == nil && (len(c.relation.ForeignKeys) > 0 ||
			slices.ContainsFunc(s.snapshot.Tagged(catalog.RefersTo(c.id())), func(r *catalog.Relation) bool { return s.shows(r.Schema) && slices.ContainsFunc(r.ForeignKeys, refers) }))
	}
	for _, c := range s.classes() {
		relation, rows := c.relation, int64(-1)
		if holdsRows(relation) && systemByID[relation.ID] == nil && s.mayRead(relation) {
			rows = s.snapshot.RowCount(relation)
		}
		method, kind := accessMethods[relation.Kind], relkinds[relation.Kind]
		if c.index != nil {
			method, kind = btreeID, "i"
			relation = &catalog.Relation{Schema: relation.Schema}
		}
		out.add(number(c.id()), text(c.name()), number(s.schemaID(relation.Schema)), number(s.roleID(s.rights.Owner(c.relation))), number(method),
			types.NewFloat(float64(float32(rows))), flag(len(relation.Indexes) > 0),
			text(either(isTemporary(relation.Schema), "t", "p")), text(kind), number(len(c.columns())),
			number(len(relation.Checks)), flag(kind == "v"), flag(linked(c)),
			text(either(kind == "r" && relation.Schema != pgCatalog, "d", "n")), s.relationACL(relation),
			optionArray(either(relation.Invoker, Options{{Name: "security_invoker", Value: "true"}}, StreamOptions(relation))))
	}
}

func attributeRows(s *scope, out *output) {
	for _, c := range s.classes() {
		for i, column := range c.columns() {
			info := column.Type.Info()
			out.add(number(c.id()), text(column.Name), number(either(column.Dropped, 0, column.Type.OID)), number(info.Length),
				attnum(i), number(either(column.Type.IsArray(), 1, 0)), number(column.Type.Typmod()), flag(info.ByValue()),
				text(alignment(info)), text(storage(info)), flag(column.NotNull), flag(shownDefault(column) != ""),
				text(identity(column)), text(either(column.Generated, "s", "")), flag(column.Dropped), number(collation(info)))
		}
	}
}

// identity is pg_attribute.attidentity.
func identity(column catalog.Column) string {
	return either(column.Identity == 0, "", string(column.Identity))
}

// shownDefault leaves out the default through which an identity column draws its values.
func shownDefault(column catalog.Column) string {
	return either(column.Dropped || identity(column) != "", "", column.Default)
}

// shortened drops the schema from a serial column's default where the search path supplies it.
func (s *scope) shortened(stored string) string {
	const before, after = "nextval('", "'::regclass)"
	name, opens := strings.CutPrefix(stored, before)
	if name, closes := strings.CutSuffix(name, after); opens && closes && !strings.Contains(name, "'") {
		if id, err := s.objectID(types.RegClass, name); err == nil {
			short, _ := s.objectName(types.RegClass, id)
			return before + short + after
		}
	}
	return stored
}

// defaultID makes up an id for a column's default, which the archive does not number.
func defaultID(relation *catalog.Relation, column int) catalog.ID {
	const columnBits = 11
	return relation.ID<<columnBits | catalog.ID(column)
}

func defaultRows(s *scope, out *output) {
	for _, relation := range s.stored() {
		for i, column := range relation.Columns {
			if shown := shownDefault(column); shown != "" {
				out.add(number(defaultID(relation, i)), number(relation.ID), attnum(i), text(s.shortened(shown)))
			}
		}
	}
}

func descending(index *catalog.Index, key int) bool {
	return key < len(index.Descending) && index.Descending[key]
}

func indexRows(s *scope, out *output) {
	const descendingNullsFirst = 3
	for _, c := range s.classes() {
		if c.index == nil {
			continue
		}
		var collations, classes, options []types.Value
		for key, column := range c.columns() {
			collations = append(collations, number(collation(column.Type.Info())))
			classes = append(classes, number(column.Type.OID))
			options = append(options, number(either(descending(c.index, key), descendingNullsFirst, 0)))
		}
		keys := number(len(c.index.Columns))
		out.add(number(c.index.ID), number(c.relation.ID), keys, keys, flag(c.index.Unique || c.index.Primary),
			flag(c.index.Primary), catalogVector(types.Int2, lists.Map(c.index.Columns, attnum)),
			catalogVector(types.OID, collations), catalogVector(types.OID, classes), catalogVector(types.Int2, options))
	}
}

// sequenceType is that of the column that a sequence fills, or else bigint.
func (s *scope) sequenceType(sequence *catalog.Relation) types.Type {
	if owner := s.relation(sequence.Counter.Owner); owner != nil {
		if filled := owner.Columns[sequence.Counter.OwnerColumn].Type; filled.Is(types.Int2) || filled.Is(types.Int4) {
			return filled
		}
	}
	return types.Int8
}

func sequenceRows(s *scope, out *output) {
	for _, sequence := range s.relations(catalog.KindSequence) {
		counter := sequence.Counter
		out.add(number(sequence.ID), number(s.sequenceType(sequence).OID), number(counter.Start), number(counter.Increment),
			number(counter.Max), number(counter.Min), flag(counter.Cycle))
	}
}

func descriptionRows(s *scope, out *output) {
	add := func(id, class catalog.ID, column int, comment string) {
		if comment != "" {
			out.add(number(id), number(class), number(column), text(comment))
		}
	}
	for _, schema := range s.schemas() {
		add(schema.ID, pgNamespaceID, 0, schema.Comment)
	}
	for _, relation := range s.stored() {
		add(relation.ID, pgClassID, 0, relation.Comment)
		for i, column := range relation.Columns {
			add(relation.ID, pgClassID, i+1, either(column.Dropped, "", column.Comment))
		}
		for _, index := range relation.Indexes {
			if !isConstraint(index) {
				add(index.ID, pgClassID, 0, index.Comment)
			}
		}
		for _, constraint := range constraintsOf(relation) {
			add(constraint.id, pgConstraintID, 0, constraint.comment)
		}
	}
}

func rewriteRows(s *scope, out *output) {
	for _, view := range s.stored() {
		if view.Kind == catalog.KindView {
			out.add(number(view.ID), number(view.ID), text(view.Query))
		}
	}
}

func dependRows(s *scope, out *output) {
	add := func(class, id, relation catalog.ID, column int, kind string) {
		out.add(number(class), number(id), number(pgClassID), number(relation), number(column), text(kind))
	}
	for _, relation := range s.stored() {
		out.add(number(pgClassID), number(relation.ID), number(pgNamespaceID), number(s.schemaID(relation.Schema)), number(0), text("n"))
		if counter := relation.Counter; counter != nil && s.relation(counter.Owner) != nil {
			column := s.relation(counter.Owner).Columns[counter.OwnerColumn]
			add(pgClassID, relation.ID, counter.Owner, counter.OwnerColumn+1, either(identity(column) == "", "a", "i"))
		}
		// names adds the relations that a stored expression names.
		names := func(class, id catalog.ID, expression string) {
			for _, source := range relation.DependsOn {
				if class == pgRewriteID || strings.Contains(expression, ast.QuoteString(fullName(cmp.Or(s.relation(source), s.whole.RelationByID(source))))) {
					add(class, id, source, 0, "n")
				}
			}
		}
		if relation.Kind == catalog.KindView {
			names(pgRewriteID, relation.ID, relation.Query)
		}
		for i, column := range relation.Columns {
			if shownDefault(column) != "" {
				add(pgAttrdefID, defaultID(relation, i), relation.ID, i+1, "a")
				names(pgAttrdefID, defaultID(relation, i), column.Default)
			}
		}
		for _, constraint := range constraintsOf(relation) {
			names(pgConstraintID, constraint.id, constraint.condition)
			if key := constraint.reference; key != nil {
				_, used := s.parentKey(key)
				add(pgConstraintID, constraint.id, used.ID, 0, "n")
			}
			for _, column := range constraint.columns {
				add(pgConstraintID, constraint.id, relation.ID, column+1, "a")
			}
		}
	}
}
