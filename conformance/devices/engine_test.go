package devices

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/kmon"
	"lacuna/sqlplan"
	"lacuna/sqlplan/sqltest"
)

// embedded is a server's engine in this process, which is the only way to give it a simulated clock.
type embedded struct {
	t       *testing.T
	dir     string
	engine  *sqlplan.Engine
	manager *kmon.Manager
	session *sqlplan.Session
	// subscribers end with stop.
	ctx         context.Context
	stop        context.CancelFunc
	subscribers sync.WaitGroup
}

func (e *embedded) must(err error) {
	if e.t.Helper(); err != nil {
		e.t.Fatal(err)
	}
}

func (e *embedded) start() {
	var err error
	log := zerolog.New(zerolog.NewTestWriter(e.t)).Level(zerolog.WarnLevel)
	e.engine, err = sqltest.Open(e.dir, sqlplan.Options{Logger: log})
	e.must(err)
	e.manager = kmon.Start(e.engine, log)
	e.ctx, e.stop = context.WithCancel(e.t.Context())
	e.session, err = e.engine.NewSession(sqlplan.SessionOptions{})
	e.must(err)
}

func (e *embedded) close() {
	e.stop()
	e.subscribers.Wait()
	e.session.Close()
	e.manager.Close()
	e.must(e.engine.Close())
}

// printer is a client that prints each row's fields.
type printer struct{ row func(fields []string) }

func (printer) Columns([]sqlplan.Column) error                     { return nil }
func (printer) CopyOut([]sqlplan.Column, sqlplan.CopyFormat) error { return errors.ErrUnsupported }
func (printer) CopyIn(*sqlplan.Writer, sqlplan.CopyFormat) error   { return errors.ErrUnsupported }
func (printer) Complete(string) error                              { return nil }

func (p printer) Rows(batch *vector.Batch) error {
	style := types.DefaultStyle()
	for i := range batch.Len {
		fields := make([]string, len(batch.Cols))
		for c, column := range batch.Cols {
			if !column.IsNull(i) {
				fields[c] = types.Format(column.Type, column.Value(i), style)
			}
		}
		p.row(fields)
	}
	return nil
}

func (e *embedded) query(sql string) (rows [][]string) {
	e.t.Helper()
	if err := e.session.Query(e.ctx, sql, printer{func(fields []string) { rows = append(rows, fields) }}); err != nil {
		e.t.Fatalf("%v, in:\n%s", err, sql)
	}
	return rows
}

// load stores readings, but for those that are out of range.
func (e *embedded) load(w *world, batch []sent) {
	e.t.Helper()
	_, err := e.session.Load(e.ctx, sqlplan.LoadOptions{Relation: "s", Columns: w.columns(), IgnoreErrors: true}, func(to *sqlplan.Writer) error {
		rows, lines := &vector.Batch{Len: len(batch)}, make([]int64, len(batch))
		for c, column := range to.Columns() {
			rows.Cols = append(rows.Cols, vector.New(column.Type))
			for _, s := range batch {
				value, err := types.Null, error(nil)
				if text := w.fields(s, s.dev, w.stamp(s.at), s.value)[c]; text != "" {
					value, err = types.Parse(column.Type, text, to.Style())
				}
				if rows.Cols[c].Append(value); err != nil {
					return err
				}
			}
		}
		return to.Write(rows, lines)
	})
	e.must(err)
}

// subscribe returns a function that gives what a subscription's changes add up to.
func (e *embedded) subscribe(query string) (sum func() map[string]int) {
	session, err := e.engine.NewSession(sqlplan.SessionOptions{})
	e.must(err)
	var mu sync.Mutex
	rows := map[string]int{}
	e.subscribers.Go(func() {
		defer session.Close()
		err := session.Query(e.ctx, "SUBSCRIBE "+query, printer{func(fields []string) {
			mu.Lock()
			defer mu.Unlock()
			row := strings.Join(fields[1:], "|")
			if rows[row] += map[string]int{"1": 1, "-1": -1}[fields[0]]; rows[row] == 0 {
				delete(rows, row)
			}
		}})
		if e.ctx.Err() == nil {
			e.t.Errorf("the subscription ended with %v", err)
		}
	})
	return func() map[string]int {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(rows)
	}
}
