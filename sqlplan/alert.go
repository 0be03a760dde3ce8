package sqlplan

// What the extension for alerts needs of the engine.

import (
	"context"
	"slices"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/ddl"
	"lacuna/sqlplan/internal/standing"
)

// Receivers returns those that a snapshot has, by name.
func Receivers(snapshot archive.Snapshot) []catalog.Receiver { return ddl.Receivers(snapshot) }

// Background calls work as a statement of the server's own, in a session with the given settings, which ctx cancels.
func (e *Engine) Background(ctx context.Context, settings map[string]string, work func(*Call) error) (err error) {
	session, err := e.NewSession(SessionOptions{Trusted: true, Settings: settings})
	if err != nil {
		return err
	}
	defer session.Close()
	defer session.settle(&err)
	x := session.newExecution()
	defer x.close()
	defer x.follow(ctx)()
	x.quiet = true
	return work(&Call{x})
}

// AlertQuery is an alert's query, planned. Its last three columns are the labels, and a
// row is certain if every world has it, whatever it prints.
type AlertQuery struct {
	*Standing
	// Identity lists the columns that tell instances apart.
	Identity []int
	Sources  []AlertSource
}

// AlertSource is one scan of a stream by an alert.
type AlertSource struct {
	Stream *catalog.Relation
	// Shown has, for each part of the stream's key, the identifying column that equals it, or -1.
	Shown []int
	// test is the query's conditions on keys.
	test *eval.Program
	// Tied lists the identifying columns that tables and expressions give its channels, and TiedTypes has their types.
	Tied      []int
	TiedTypes []types.Type
	// tie computes those for the rows of channels. It is nil if Shown and test say it all.
	tie      plan.Node
	channels *channelRows
}

// channelRows is a relation of channels: the key of each, and its place in the list.
type channelRows struct{ list []archive.Channel }

// Rows implements plan.Virtual.
func (c *channelRows) Rows(_ *builtin.Env, emit func([]types.Value) error) error {
	for i, channel := range c.list {
		if err := emit(append(slices.Clip(channel.Key), types.NewInt(int64(i)))); err != nil {
			return err
		}
	}
	return nil
}

// StandAlert plans a stored alert.
func (c *Call) StandAlert(alert *catalog.Relation, snapshot archive.Snapshot) (*AlertQuery, error) {
	x := c.x
	x.resolver.Snapshot = snapshot
	options := x.BindOptions()
	options.Nested = true
	bound, err := bind.Stored(alert, options)
	if err != nil {
		return nil, err
	}
	h := plan.Edit(outermostHistory(bound.Plan), func(h *plan.History) { h.Answers = plan.AnswersByPresence })
	bound.Plan, bound.Fields, bound.Reads = h, nil, append(bound.Reads, alert)
	for _, column := range h.Columns() {
		bound.Fields = append(bound.Fields, bind.Field{Name: column.Name, Type: column.Type})
	}
	q := &AlertQuery{Identity: standing.Identity(h)}
	for _, source := range standing.Sources(h, q.Identity) {
		test, err := eval.Compile(plan.AllOf(source.Conds), source.Key, &eval.Scope{Env: &x.env})
		if err != nil {
			return nil, err
		}
		s := AlertSource{Stream: source.Stream, Shown: source.Shown, test: test, channels: &channelRows{}}
		if err := s.planTie(x, source, h.Columns(), q.Identity, *bound.IDs); err != nil {
			return nil, err
		}
		q.Sources = append(q.Sources, s)
	}
	q.Standing, err = c.Stand(bound, snapshot)
	return q, err
}

func (s *AlertSource) planTie(x *execution, source standing.Source, columns []plan.Column, identity []int, ids plan.IDs) (err error) {
	place := ids.NewColumn("place", types.Int8)
	scan := &plan.VirtualScan{Relation: &catalog.Relation{}, Rows: s.channels}
	for i, column := range append(slices.Clone(source.Key), place) {
		if column.ID == 0 {
			column = ids.NewColumn("key", column.Type)
		}
		scan.Output, scan.Source = append(scan.Output, column), append(scan.Source, i)
		scan.Relation.Columns = append(scan.Relation.Columns, catalog.Column{Name: column.Name, Type: column.Type})
	}
	tie := source.Tie(scan, lists.Pick(nil, columns, identity))
	if tie == nil {
		return nil
	}
	result := []plan.Column{place}
	for _, at := range identity {
		if plan.Position(tie.Columns(), columns[at].ID) >= 0 {
			s.Tied, s.TiedTypes, result = append(s.Tied, at), append(s.TiedTypes, columns[at].Type), append(result, columns[at])
		}
	}
	s.tie, err = x.executable(&plan.Project{Input: tie, Output: result, Exprs: plan.Refs(result)}, bind.Facts{IDs: &ids})
	return err
}

// HasTies reports whether Ties may be called.
func (s AlertSource) HasTies() bool { return s.tie != nil }

// Ties calls each with a source's channels, and with the values of Tied in the rows to which they may matter. A pair may come twice.
func (q *AlertQuery) Ties(s AlertSource, m Moment, each func(archive.Channel, []types.Value)) error {
	query := q.queryAt(m)
	defer query.Env.Memory.Close()
	s.channels.list = m.Snapshot.Channels(s.Stream)
	defer func() { s.channels.list = nil }()
	var row []types.Value
	return query.Run(s.tie, func(batch *vector.Batch) error {
		for i := range batch.Len {
			row = batch.Row(i, row)
			each(s.channels.list[row[0].Int()], row[1:])
		}
		return nil
	})
}

// Select returns those of some channels that meet the query's conditions on keys.
func (s AlertSource) Select(channels []archive.Channel) ([]archive.Channel, error) {
	keys := vector.NewBatch(lists.Pick(nil, s.Stream.ColumnTypes(), s.Stream.Stream.Key))
	for _, channel := range channels {
		keys.AppendRow(channel.Key)
	}
	rows, err := s.test.Select(keys)
	return lists.Pick(nil, channels, rows), err
}
