package sqlplan

// What the extension for alerts needs of the engine.

import (
	"context"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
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
		q.Sources = append(q.Sources, AlertSource{Stream: source.Stream, Shown: source.Shown, test: test})
	}
	q.Standing, err = c.Stand(bound, snapshot)
	return q, err
}

// Select returns those of some channels that meet the query's conditions on keys.
func (s AlertSource) Select(channels []archive.Channel) (selected []archive.Channel, _ error) {
	keys := vector.NewBatch(lists.Pick(nil, s.Stream.ColumnTypes(), s.Stream.Stream.Key))
	for _, channel := range channels {
		keys.AppendRow(channel.Key)
	}
	rows, err := s.test.Select(keys)
	for _, row := range rows {
		selected = append(selected, channels[row])
	}
	return selected, err
}
