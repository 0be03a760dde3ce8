package points

import (
	"slices"
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// mergeHazard reports whether merging a point into the stored reading of its identity could lose a value unseen.
// The two may be of different instants or series, or a default may take the place of a field that came earlier.
func (m *rowMaker) mergeHazard() bool {
	stream := m.relation.Stream
	return m.timesAreCut() || m.untimed || m.relation.Origin.Shared || stream.Sequence >= 0 ||
		slices.ContainsFunc(m.defaulted, stream.IsMeasure) || m.measureTags
}

func (m *rowMaker) isMeasure(column int) bool {
	return column >= 0 && m.relation.Stream.IsMeasure(column)
}

func (m *rowMaker) timesAreCut() bool {
	// Local clocks show an hour twice in autumn.
	return m.relation.Origin.CutTimes || m.clocks != time.UTC || m.relation.Columns[m.relation.Stream.Time].Type.Mod != 0
}

// stranger describes the stored reading if it may be another point than p, and is otherwise empty.
func (m *rowMaker) stranger(p *point, row, stored []types.Value) string {
	stream := m.relation.Stream
	differs := func(at int) bool {
		return m.isMeasure(at) && (stored[at].IsNull() || types.Compare(row[at], stored[at]) != 0)
	}
	switch {
	case slices.ContainsFunc(m.tagsAt, differs):
		return "a point that differs in a tag outside the key"
	case m.relation.Origin.Shared:
		return "a point that may be another database's"
	case p.untimed && stream.Sequence < 0:
		return "the point has no timestamp, and one of its time of arrival"
	case !m.timesAreCut() && stored[stream.Time].Int() == row[stream.Time].Int():
		return ""
	case m.clocks != time.UTC:
		return "a point with the same local time"
	case stream.Sequence >= 0:
		return "a point with the same " + m.relation.Columns[stream.Sequence].Name
	}
	return "a point that may differ in nanoseconds, which are not kept,"
}

// checkMerge refuses a row that would change a value of a reading, unless the two are surely one point.
func (m *rowMaker) checkMerge(p *point, row, stored []types.Value) *sqlplan.Reject {
	if stored == nil {
		return nil
	}
	// The archive does not yet show what the points before this one have merged.
	if m.setKey(stored); m.merged[string(m.key)] != nil {
		stored = m.merged[string(m.key)]
	}
	what, merged := m.stranger(p, row, stored), slices.Clone(stored)
	for i, value := range row {
		if !m.isMeasure(i) || value.IsNull() {
			continue
		}
		if merged[i] = value; what != "" && !stored[i].IsNull() && types.Compare(value, stored[i]) != 0 {
			column := m.relation.Columns[i]
			return &sqlplan.Reject{Cause: sqlerr.New(sqlerr.UniqueViolation, "%s is stored with %s = %.100s", what, column.Name, types.Format(column.Type, stored[i], types.DefaultStyle())).
				WithHint("To replace it, pass ?on_conflict=merge.")}
		}
	}
	if m.merged == nil {
		m.merged = map[string][]types.Value{}
	}
	m.merged[string(m.key)] = merged
	return nil
}
