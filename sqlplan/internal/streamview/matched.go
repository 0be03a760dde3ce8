package streamview

import (
	"cmp"
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/schedule"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
)

// If a query matches readings up by time, windows that had each moved back by their own amount might not overlap.
// It would find no pair, and be certain of that, as it would of a group that lacks some channels. So they all start where the earliest does.

// matchedByTime returns the scans of streams whose times a condition compares with another scan's,
// and those whose channels are grouped together by time.
func matchedByTime(root plan.Node) (matched []*plan.Scan) {
	var exprs []plan.Expr
	var nodes []plan.Node
	// timed has the scans from whose times each column is computed.
	timed := map[plan.ColumnID][]*plan.Scan{}
	// copied has the column of which each is a plain copy.
	copied := map[plan.ColumnID]plan.ColumnID{}
	plan.Contains(root, func(node plan.Node) bool {
		if scan, ok := node.(*plan.Scan); ok && scan.Window != nil && scan.Rollup == nil && scan.Window.Kind == plan.Trailing {
			if at := slices.Index(scan.Source, scan.Relation.Stream.Time); at >= 0 {
				timed[scan.Output[at].ID] = []*plan.Scan{scan}
			}
		}
		nodes = append(nodes, node)
		return false
	})
	if len(timed) == 0 {
		return nil
	}
	scansOf := func(e plan.Expr) (scans []*plan.Scan) {
		for id := range plan.FreeColumns(e) {
			scans = append(scans, timed[id]...)
		}
		return scans
	}
	match := func(scans []*plan.Scan) {
		if slices.ContainsFunc(scans, func(scan *plan.Scan) bool { return scan != scans[0] }) {
			matched = append(matched, scans...)
		}
	}
	group := func(keys []plan.Column) {
		originals := lists.Map(keys, func(key plan.Column) plan.ColumnID { return cmp.Or(copied[key.ID], key.ID) })
		for _, scan := range scansOf(&plan.And{Terms: plan.Refs(keys)}) {
			has := func(column int) bool {
				at := slices.Index(scan.Source, column)
				return at >= 0 && slices.Contains(originals, scan.Output[at].ID)
			}
			// Buckets by a part of the key, as by host with no other_tags, are mostly those of one channel.
			stream := scan.Relation.Stream
			if kept := len(lists.Filter(stream.Key, has)); kept < len(stream.Key) && (kept == 0 || has(stream.Time)) {
				matched = append(matched, scan)
			}
		}
	}
	for _, node := range slices.Backward(nodes) {
		plan.Visit(node, func(plan.Node) {}, func(e plan.Expr) { exprs = append(exprs, e) })
		switch n := node.(type) {
		case *plan.Project:
			for i, e := range n.Exprs {
				timed[n.Output[i].ID] = scansOf(e)
				if ref, ok := e.(*plan.Ref); ok {
					copied[n.Output[i].ID] = cmp.Or(copied[ref.Column.ID], ref.Column.ID)
				}
			}
		case *plan.Aggregate:
			if len(n.Calls) > 0 {
				group(n.Keys)
			}
		case *plan.Window:
			group(n.Partition)
		case *plan.SetOp:
			for i, column := range n.Output {
				for _, input := range n.Inputs {
					timed[column.ID] = slices.Concat(timed[column.ID], timed[input.Columns()[i].ID])
				}
				if n.Kind != plan.UnionAll {
					match(timed[column.ID])
				}
			}
		}
	}
	for _, e := range exprs {
		plan.Walk(e, func(e plan.Expr) bool {
			switch e := e.(type) {
			case *plan.Compare:
				match(scansOf(e))
			case *plan.Subquery:
				if e.Test != nil {
					match(scansOf(e.Test))
				}
			}
			return true
		})
	}
	return matched
}

// commonStart moves a start back as far as any channel is held that the matched scans of a clause may read.
func (s *Views) commonStart(b *exec.Builder, clause *plan.HistoryWindow, from int64) (int64, error) {
	held, known := s.held[clause]
	for i, scan := range s.matched {
		if known || scan.Window != clause || slices.Index(s.matched, scan) < i {
			continue
		}
		window, err := windowOf(b, clause, scan.Relation)
		if err != nil {
			return 0, err
		}
		own := lists.Filter(physical.NewScan(scan).Channels, func(cond plan.Expr) bool {
			return len(plan.UsedColumns(scan.Output, []plan.Expr{cond})) == len(plan.FreeColumns(cond)) && !plan.CallsHistory(cond)
		})
		chooser, err := b.NewStreamScan(physical.NewScan(plan.Edit(scan, func(c *plan.Scan) { c.Filter = own })))
		if err != nil {
			return 0, err
		}
		extent, err := chooser.Extent()
		for at := 0; err == nil && at < len(extent.Channels); at++ {
			var due schedule.Due
			due, err = s.snapshot.Due(scan.Relation, extent.Channels[at].ID, window.asking(window.To, window.To))
			held = max(held, window.From-window.StartFor(due.End))
		}
		if err != nil {
			return 0, err
		}
	}
	if s.held == nil {
		s.held = map[*plan.HistoryWindow]int64{}
	}
	s.held[clause] = held
	return from - held, nil
}
