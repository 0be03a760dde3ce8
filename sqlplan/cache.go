package sqlplan

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/mysql"
	"lacuna/sqlplan/internal/parse"
	"lacuna/sqlplan/internal/settings"
)

// Bounds on what one session remembers of texts that it did not prepare by name.
const (
	maxCachedTexts     = 128
	maxCachedTextBytes = 16 << 10
)

// parsed is a statement with its latest plan, if it has one.
type parsed struct {
	syntax ast.Statement
	plan   *cachedPlan
}

type textKey struct {
	text  string
	mysql bool
}

// parse returns a text's statements. Call release, even after an error, once they have run.
func (s *Session) parse(text string) (_ []*parsed, release func(), err error) {
	key, release := textKey{text, s.settings.Current().MySQL}, func() {}
	if statements, cached := s.texts[key]; cached {
		return statements, release, nil
	}
	var trees []ast.Statement
	read := func(allow func(tokens int) error) (err error) {
		if key.mysql {
			trees, err = mysql.Statements(text, allow)
		} else {
			trees, err = parse.StatementsWithin(text, allow)
		}
		return err
	}
	if len(text) > smallTextBytes {
		release, err = s.parseLarge(text, read)
	} else {
		err = read(func(int) error { return nil })
	}
	if err != nil {
		return nil, release, withoutQuotation(err, text)
	}
	statements := lists.Map(trees, func(tree ast.Statement) *parsed { return &parsed{syntax: tree} })
	if len(text) > maxCachedTextBytes || slices.ContainsFunc(trees, isUsedOnce) {
		return statements, release, nil
	}
	if len(s.texts) >= maxCachedTexts {
		for arbitrary := range s.texts {
			delete(s.texts, arbitrary)
			break
		}
	}
	s.texts[key] = statements
	return statements, release, nil
}

// isUsedOnce keeps a flow of INSERTs with their values written in from pushing out all else.
func isUsedOnce(statement ast.Statement) bool {
	insert, ok := statement.(*ast.Insert)
	return ok && insert.Params == 0
}

// cachedPlan is a compiled statement with all that it was compiled against.
type cachedPlan struct {
	*bind.Statement
	columns  []Column
	catalog  uint64
	values   *settings.Values
	declared []types.Type
	// rows holds the size of each relation that is read, where there is a join order to choose.
	rows []int64
}

// planOf returns a statement's plan, compiling it unless the last one still holds.
func (x *execution) planOf(statement *parsed) (*cachedPlan, error) {
	if statement.plan != nil && x.mayReuse(statement.plan) {
		x.needs = statement.plan.Needs
		return statement.plan, nil
	}
	bound, err := x.compile(statement.syntax)
	if err != nil {
		return nil, err
	}
	p := &cachedPlan{Statement: bound, catalog: x.Snapshot().CatalogVersion(), values: x.values, declared: x.paramTypes}
	if bound.Modify == nil || bound.Modify.Returning != nil {
		p.columns = columnsOf(bound.Fields)
	}
	for i := 0; len(bound.Reads) > 1 && i < len(bound.Reads); i++ {
		p.rows = append(p.rows, x.rowCount(p, i))
	}
	statement.plan, x.needs = p, p.Needs
	return p, nil
}

func (x *execution) rowCount(p *cachedPlan, read int) int64 {
	if stored := x.Snapshot().RelationByID(p.Reads[read].ID); stored != nil && stored.Query == "" {
		return x.Snapshot().RowCount(stored)
	}
	return 0
}

func (x *execution) mayReuse(p *cachedPlan) bool {
	if p.Perishable || !plansAlike(p.values, x.values) || p.catalog != x.Snapshot().CatalogVersion() || len(p.Needs) > 0 && x.check(x.Rights(), p.Needs...) != nil {
		return false
	}
	for i, then := range p.rows {
		const slack = 100
		if now := x.rowCount(p, i); now > 2*then+slack || then > 2*now+slack {
			return false
		}
	}
	return slices.Equal(x.paramTypes, p.ParamTypes) || x.describing && slices.Equal(x.paramTypes, p.declared)
}

// plansAlike reports whether two states of the settings give a text the same plan.
func plansAlike(a, b *settings.Values) bool {
	return a == b || slices.Equal(a.SearchPath, b.SearchPath) && a.Zone == b.Zone && a.Notation == b.Notation && a.FastPaths == b.FastPaths
}

func columnsOf(fields []bind.Field) []Column {
	columns := make([]Column, len(fields))
	for i, field := range fields {
		columns[i] = Column{Name: field.Name, Type: field.Type, Table: uint32(field.Table), Number: int16(field.Column)}
		if field.MySQLDecimals != nil {
			if columns[i].mysql, columns[i].decimals = true, *field.MySQLDecimals; field.Type.Is(types.TimestampTZ) {
				columns[i].Type = types.Timestamp.WithTypmod(field.Type.Typmod())
			}
		}
	}
	return columns
}
