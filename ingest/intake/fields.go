package intake

import (
	"slices"
	"strings"

	"lacuna/ingest/records"
	"lacuna/internal/catalog"
)

// Which field fills which column depends on names alone, and on no other row.
//
// Each name claims at most one column, with a rank. In a row the lowest rank wins. The losers,
// and both sides of a tie, are extra fields.
type claim struct{ column, rank int }

// What a field can be besides a column of the relation.
const (
	extraField = -1 - iota
	skippedField
	// clockField is the second of two that Spelling.Time names.
	clockField
)

// The ranks. A listed name adds its place in the list, and a nested one its depth.
const (
	rankExact = iota
	rankSnakeCase
	rankFolded
	rankListed
	rankNested = 100
)

// timeNames are taken for the time, at the top level, where the time column's own name is not sent.
var timeNames = []string{"timestamp", "ts", "datetime", "time", "receivedat", "date"}

func lastPart(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// matcher finds the claims of names.
type matcher struct {
	Spelling
	// time is the time column, or -1 in a table.
	time int
	// exact and loose find columns by name and by folded name. Two that fold alike give extraField.
	exact, loose map[string]int
	claims       map[string]claim
}

func newMatcher(relation *catalog.Relation, spelling Spelling) *matcher {
	m := &matcher{Spelling: spelling, time: -1, exact: map[string]int{}, loose: map[string]int{}, claims: map[string]claim{}}
	if relation.Stream != nil {
		m.time = relation.Stream.Time
	}
	for _, column := range writable(relation) {
		if column == m.time && len(m.Time) > 0 {
			continue
		}
		name := relation.Columns[column].Name
		key := records.Folded(name)
		if _, taken := m.loose[key]; taken || key == "" {
			m.loose[key] = extraField
		} else {
			m.loose[key] = column
		}
		m.exact[name] = column
	}
	return m
}

// rankAs returns the rank with which a field answers to a name from a parameter, or -1.
func rankAs(field, name string) int {
	switch key := records.Folded(name); {
	case field == name:
		return rankExact
	case key != "" && records.Folded(field) == key:
		return rankFolded
	case key != "" && records.Folded(lastPart(field)) == key:
		return rankNested + strings.Count(field, ".")
	}
	return -1
}

func isNamedIn(field string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return rankAs(field, name) >= 0 })
}

func (m *matcher) claim(field string) claim {
	c, known := m.claims[field]
	if !known {
		c = m.findClaim(field)
		m.claims[strings.Clone(field)] = c
	}
	return c
}

func (m *matcher) findClaim(field string) claim {
	if isNamedIn(field, m.Skip) {
		return claim{column: skippedField}
	}
	for i, name := range m.Time {
		if rank := rankAs(field, name); rank >= 0 && m.time >= 0 {
			return claim{[]int{m.time, clockField}[min(i, 1)], rank}
		}
	}
	if column, ok := m.exact[field]; ok {
		return claim{column, rankExact}
	}
	if column, ok := m.exact[records.SnakeCase(field)]; ok {
		return claim{column, rankSnakeCase}
	}
	key := records.Folded(field)
	if column, ok := m.loose[key]; ok {
		return claim{column, rankFolded}
	}
	depth := strings.Count(field, ".")
	if at := slices.Index(timeNames, key); at >= 0 && depth == 0 && m.time >= 0 && len(m.Time) == 0 {
		return claim{m.time, rankListed + at}
	}
	if column, ok := m.loose[records.Folded(lastPart(field))]; ok {
		return claim{column, rankNested + depth}
	}
	return claim{column: extraField}
}

// pairing is the outcome of one row's claims.
type pairing struct {
	// cells has each column's place in the record, or -1.
	cells []int
	// otherHalf is the place of the second field of a time that is sent in two, or -1.
	otherHalf int
	// tied lists the columns that two fields have the same claim to.
	tied []int
	// extra lists the places of the fields that fill nothing.
	extra []int
}

// pair settles the claims of the fields that a record has. Columns that are given take none.
func (p *pairing) pair(m *matcher, claims []claim, columns []records.Column, record *records.Record, given []Given) {
	for i := range p.cells {
		p.cells[i] = -1
	}
	p.otherHalf, p.tied, p.extra = -1, p.tied[:0], p.extra[:0]
	for at, c := range claims {
		switch {
		case record.Cell(at).Kind == records.Absent, c.column == skippedField:
		case c.column == clockField:
			p.otherHalf = at
		case c.column == extraField, slices.ContainsFunc(given, func(g Given) bool { return g.Column == c.column }):
			p.extra = append(p.extra, at)
		case p.cells[c.column] < 0:
			p.cells[c.column] = at
		case c.rank < claims[p.cells[c.column]].rank:
			p.extra, p.cells[c.column] = append(p.extra, p.cells[c.column]), at
		default:
			p.extra = append(p.extra, at)
		}
	}
	for _, at := range p.extra {
		column := claims[at].column
		if column < 0 || p.cells[column] < 0 {
			continue
		}
		if winner := p.cells[column]; claims[at].rank == claims[winner].rank && record.Cell(at) != record.Cell(winner) {
			p.tied, p.extra, p.cells[column] = append(p.tied, column), append(p.extra, winner), -1
		}
	}
	if m.time >= 0 && p.cells[m.time] >= 0 && p.otherHalf < 0 && len(p.extra) > 0 {
		p.findOtherHalf(columns, record, p.cells[m.time])
	}
}

// findOtherHalf joins a date and a time of day, if they are sent apart under those names.
func (p *pairing) findOtherHalf(columns []records.Column, record *records.Record, time int) {
	for i, at := range p.extra {
		clock := at
		if strings.EqualFold(columns[at].Name, "date") {
			clock = time
		} else if !strings.EqualFold(columns[at].Name, "time") {
			continue
		}
		if _, isClock := records.ParseClock(record.Cell(clock).Text); isClock {
			p.otherHalf, p.extra = at, slices.Delete(p.extra, i, i+1)
			return
		}
	}
}
