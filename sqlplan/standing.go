package sqlplan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/memory"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/standing"
)

// Standing is a query that is planned once and run many times, if it can on a few channels at a time.
// It belongs to its statement's goroutine, but for Screen and the fields.
type Standing struct {
	Columns []Column
	// Reads lists the stored relations that it reads, as they were when it was planned.
	Reads []*catalog.Relation
	// Clocked is whether its answer may change with no commit to those, and Drifts whether
	// it may even though no slot enters or leaves its window.
	Clocked, Drifts bool
	// Stream is set if the answer is the union of the answers over each of its channels, and the window ends at the present.
	Stream *catalog.Relation

	x              *execution
	plan, suspects plan.Node
	key            []standing.KeyPart
	screen         *standing.Screen
	// length or rows is the window's, if it ends at the present and has one.
	length *types.Duration
	rows   int64
	// namesKeys is whether constants may reach its stream's key by a way that the screen does not have.
	namesKeys, ran bool
}

// Moment is what one run of a standing query reads.
type Moment struct {
	Snapshot archive.Snapshot
	At       time.Time
	// Only is nil for all channels. Otherwise it is in order of id, and the query must have a Stream.
	Only []archive.Channel
	// Past is whether At is earlier than the snapshot.
	Past bool
}

// Stand plans a bound query for the declarations of a snapshot, whose relations must still have the columns that it uses.
func (c *Call) Stand(query *BoundQuery, snapshot archive.Snapshot) (_ *Standing, err error) {
	x := c.x
	x.resolver.Snapshot = snapshot
	s, root := &Standing{x: x, Columns: ColumnsOf(query)}, redeclared(query.Plan, snapshot)
	for _, relation := range query.Reads {
		if stored := snapshot.RelationByID(relation.ID); stored != nil {
			s.Reads = append(s.Reads, stored)
		}
	}
	for _, rollup := range query.Rollups {
		redeclare(rollup, snapshot)
	}
	s.Drifts = standing.Drifts(root)
	s.Clocked = s.Drifts || query.HasHistory
	ids, facts := *query.IDs, query.Facts
	facts.IDs = &ids
	split := standing.SplitOf(root, x.constant)
	if s.setWindow(windowOf(root, split)) && split != nil && !plan.Contains(root, plan.Is[*plan.VirtualScan]) {
		s.Stream, s.key, s.namesKeys = split.Scan.Relation, split.Key, split.NamesKeys
	}
	if s.Stream != nil && len(split.Needs) > 0 && !MustBePlanned(query) {
		if s.suspects, err = x.executable(split.Suspects(&ids), facts); err != nil {
			return nil, err
		}
		style := x.style
		style.Allow = nil
		if s.screen, err = split.Screen(&eval.Scope{Env: &builtin.Env{Context: context.Background(), Style: &style}, Params: x.params}); err != nil {
			return nil, err
		}
	}
	s.plan, err = x.executable(root, facts)
	return s, err
}

// redeclared returns a plan whose scans go by a snapshot's declarations.
func redeclared(node plan.Node, snapshot archive.Snapshot) plan.Node {
	below := func(input plan.Node) plan.Node { return redeclared(input, snapshot) }
	node = plan.Map(node, below, func(e plan.Expr) plan.Expr { return plan.MapSubqueries(e, below) })
	if scan, ok := node.(*plan.Scan); ok && scan.Rollup == nil {
		scan.Relation = cmp.Or(snapshot.RelationByID(scan.Relation.ID), scan.Relation)
	}
	return node
}

// redeclare makes a roll-up go by a snapshot's declarations. It must then be planned again.
func redeclare(r *plan.Rollup, snapshot archive.Snapshot) {
	r.Root = cmp.Or(snapshot.RelationByID(r.Root.ID), r.Root)
	r.Relation.Continuous = cmp.Or(snapshot.RelationByID(r.Relation.ID), r.Relation).Continuous
	r.Channels.Relation, r.Definition, r.Plans = r.Root, redeclared(r.Definition, snapshot), plan.RollupPlans{}
}

// windowOf returns the window of a split's scan, or else the outermost, or nil.
func windowOf(root plan.Node, split *standing.Split) *plan.HistoryWindow {
	if split != nil {
		return &split.Window
	}
	if h := outermostHistory(root); h != nil {
		return &h.Window
	}
	return nil
}

func outermostHistory(root plan.Node) (h *plan.History) {
	plan.Contains(root, func(node plan.Node) (found bool) {
		h, found = node.(*plan.History)
		return found
	})
	return h
}

// setWindow reports whether a window ends at the present.
func (s *Standing) setWindow(window *plan.HistoryWindow) bool {
	if end, _ := s.x.Setting("lacuna.history_end"); window == nil || window.End != nil || end != "" {
		return false
	}
	switch window.Kind {
	case plan.Trailing:
		if length := s.x.constant(window.Length); !length.IsNull() {
			s.length = new(length.Duration())
		}
	case plan.LastRows:
		s.rows = s.x.constant(window.Rows).Int()
	case plan.Latest:
		s.rows = 1
	}
	return s.length != nil || s.rows > 0 || window.Kind == plan.AllHistory
}

// constant is a standing.Constant.
func (x *execution) constant(e plan.Expr) types.Value {
	if !standing.IsConstant(e) {
		return types.Null
	}
	value, err := eval.Value(e, &eval.Scope{Env: &x.env, Params: x.params})
	if err != nil {
		return types.Null
	}
	return value
}

// Window returns the length in microseconds of a window that ends at an instant, or how many slots it has.
// Both are 0 if it has no start, or a stated end.
func (s *Standing) Window(at time.Time) (length, slots int64) {
	if s.length == nil {
		return 0, s.rows
	}
	// A length that fails here fails the query too.
	back, _ := s.length.Neg()
	start, _ := back.AddTo(at.UnixMicro(), s.x.style.Location())
	return max(at.UnixMicro()-start, 1), 0
}

// Run returns the query's rows. Only the first run has more than one worker, and sends notices.
func (s *Standing) Run(m Moment) (*vector.Batch, error) {
	defer func() { s.x.quiet, s.ran = true, true }()
	query := s.queryAt(m)
	answer := newRowBuffer(s.Columns, query)
	defer query.Env.Memory.Close()
	return answer.rows, query.Run(s.plan, answer.add)
}

// queryAt gives the run an account of its own for the caller to close, so that nothing adds up from run to run.
func (s *Standing) queryAt(m Moment) *exec.Query {
	x := s.x
	x.resolver.Snapshot, x.env.TransactionStart, x.env.StatementStart, x.style.Now = m.Snapshot, m.At, m.At, m.At
	query, env, class := x.newQuery(), x.env, memory.Cursors
	if x.session.options.Trusted {
		class = memory.Continuous
	}
	query.Env, env.Memory = &env, x.session.engine.Memory().Open(env.Context, class, x.values.QueryMemory)
	if query.Only, query.Past = m.Only, m.Past; s.ran {
		query.Workers = 1
	}
	return query
}

// Screened reports whether the query has a screen: a condition that some slot of a channel must meet, for it to have a row.
func (s *Standing) Screened() bool { return s.screen != nil }

// Screen returns those of a batch of whole readings that may meet it. One goroutine at a time may call it.
func (s *Standing) Screen(readings *vector.Batch) ([]int32, error) { return s.screen.Select(readings) }

// Suspects returns the channels that have a slot in the window, received or not, which may meet it.
// Complete is whether only those can have a row, which is not so if the query may ask for a key in vain.
func (s *Standing) Suspects(m Moment) (channels []archive.Channel, complete bool, err error) {
	var key []types.Value
	complete = !s.namesKeys
	query := s.queryAt(m)
	defer query.Env.Memory.Close()
	err = query.Run(s.suspects, func(batch *vector.Batch) error {
		for i := range batch.Len {
			key = batch.Row(i, key)
			if channel, ok := m.Snapshot.Channel(s.Stream, key); ok {
				channels = append(channels, channel)
			} else {
				complete = false
			}
		}
		return nil
	})
	return channels, complete, err
}

// ChannelOf returns the channel of a row of a query that has a Stream. It has none if the query asks for a key in vain.
func (s *Standing) ChannelOf(snapshot archive.Snapshot, rows *vector.Batch, i int) (archive.Channel, bool) {
	key := make([]types.Value, len(s.key))
	for part, from := range s.key {
		if key[part] = from.Value; from.Column >= 0 {
			key[part] = rows.Cols[from.Column].Value(i)
		}
	}
	if slices.ContainsFunc(key, types.Value.IsNull) {
		return archive.Channel{}, false
	}
	return snapshot.Channel(s.Stream, key)
}
