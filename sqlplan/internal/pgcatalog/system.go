package pgcatalog

import (
	"cmp"
	"fmt"
	"strings"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const (
	pgCatalog         = "pg_catalog"
	informationSchema = "information_schema"
	lacunaSchema      = "lacuna"
)

// Object ids. Those that clients write as numbers are PostgreSQL's.
const (
	pgCatalogID        catalog.ID = 11
	ownerID            catalog.ID = 10
	databaseID         catalog.ID = 5
	heapID             catalog.ID = 2
	streamMethodID     catalog.ID = 3
	btreeID            catalog.ID = 403
	defaultCollationID catalog.ID = 100
	tablespaceID       catalog.ID = 1663
	pgClassID          catalog.ID = 1259
	pgNamespaceID      catalog.ID = 2615
	pgConstraintID     catalog.ID = 2606
	pgAttrdefID        catalog.ID = 2604
	pgRewriteID        catalog.ID = 2618
	firstFunctionID    catalog.ID = 7000
	firstSystemViewID  catalog.ID = 12000
)

var systemSchemas = []archive.Schema{
	{ID: pgCatalogID, Name: pgCatalog, Comment: "system catalog schema"},
	{ID: 13000, Name: informationSchema},
	{ID: 13001, Name: lacunaSchema, Comment: "gaps, channels and declarations"},
}

type qualified struct{ schema, name string }

// The system relations are defined by init functions, and only read afterwards.
var (
	systemRelations []*catalog.Relation
	systemByName    = map[qualified]*system{}
	systemByID      = map[catalog.ID]*system{}
)

// system is a relation whose rows are computed.
type system struct {
	relation *catalog.Relation
	// constants holds the columns that are the same in every row, and varying lists the others.
	constants []types.Value
	varying   []int
	// rows is nil if there never are any.
	rows func(*scope, *output)
	only selection
	// under is the view that reads it, if any.
	under *catalog.Relation
}

// defineTable adds a table of pg_catalog. Columns is a list of "name type", for each of which rows
// gives a value, or "name type = constant", where the constant is in text form, null or empty.
func defineTable(id catalog.ID, name, columns string, rows func(*scope, *output)) {
	define(&catalog.Relation{ID: id, Schema: pgCatalog, Name: name, Kind: catalog.KindTable}, columns, rows)
}

// defineView is defineTable for a view.
func defineView(schema, name, columns string, rows func(*scope, *output)) {
	id := firstSystemViewID + catalog.ID(len(systemByID))
	define(&catalog.Relation{ID: id, Schema: schema, Name: name, Kind: catalog.KindView}, columns, rows)
}

func define(relation *catalog.Relation, columns string, rows func(*scope, *output)) {
	defined := &system{relation: relation, rows: rows}
	for column := range strings.SplitSeq(columns, ",") {
		if err := defined.addColumn(column); err != nil {
			panic(fmt.Sprintf("column %q of %s: %v", column, relation.Name, err))
		}
	}
	if relation.Schema != timescaleSchema {
		systemRelations = append(systemRelations, relation)
	}
	systemByName[qualified{relation.Schema, relation.Name}], systemByID[relation.ID] = defined, defined
}

func (r *system) addColumn(definition string) error {
	head, constant, isConstant := strings.Cut(definition, "=")
	name, typeName, _ := strings.Cut(strings.TrimSpace(head), " ")
	columnType, err := types.Lookup(typeName, nil)
	value := types.Null
	if constant = strings.TrimSpace(constant); !isConstant {
		r.varying = append(r.varying, len(r.constants))
	} else if constant != "null" && err == nil {
		value, err = types.Parse(columnType, constant, types.DefaultStyle())
	}
	r.constants = append(r.constants, value)
	r.relation.Columns = append(r.relation.Columns, catalog.Column{Name: name, Type: columnType})
	return err
}

// ReadBy implements bind.Personal. The catalogs that describe objects stay the user's, as in PostgreSQL.
func (r *system) ReadBy(view *catalog.Relation) plan.Virtual {
	return plan.Edit(r, func(r *system) { r.under = view })
}

// Rows implements plan.Virtual.
func (r *system) Rows(env *builtin.Env, emit func(row []types.Value) error) error {
	if r.rows == nil {
		return nil
	}
	s, err := scopeOf(env)
	if err != nil {
		return err
	}
	if s.only = r.only; r.relation.Schema == lacunaSchema {
		if r.under != nil {
			s.rights = s.conn.RightsUnder(r.under)
		}
		s.snapshot = s.rights.Visible(s.whole, catalog.Select)
	}
	out := &output{system: r, emit: emit}
	r.rows(s, out)
	return out.err
}

// output receives a system relation's rows, and drops those that follow an error.
type output struct {
	system *system
	emit   func([]types.Value) error
	err    error
}

// add emits a row, given the values of the columns that are not constant.
func (o *output) add(values ...types.Value) {
	if len(values) != len(o.system.varying) {
		o.fail(sqlerr.New(sqlerr.InternalError, "%s has %d computed columns, not %d",
			o.system.relation.Name, len(o.system.varying), len(values)))
	}
	if o.err != nil {
		return
	}
	row := append([]types.Value(nil), o.system.constants...)
	for i, column := range o.system.varying {
		row[column] = values[i]
	}
	o.err = o.emit(row)
}

// fail records err, if any, and reports whether the output has failed.
func (o *output) fail(err error) bool {
	o.err = cmp.Or(o.err, err)
	return o.err != nil
}
