// Package demo fills an archive with examples, and keeps simulated sensors writing to it.
package demo

import (
	"context"
	_ "embed"
	"time"

	"github.com/rs/zerolog"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/internal/wait"
	"lacuna/sqlplan"
)

//go:embed schema.sql
var schema string

// alert comes after the history, or it would begin by reporting a stream with no readings.
const alert = `CREATE ALERT thawed AS
SELECT freezer, max(temp) FROM freezer_temps GROUP BY freezer HAVING max(temp) > -15 WITH HISTORY '24h'`

// Simulation writes the sensors' readings as they fall due.
type Simulation struct {
	session *sqlplan.Session
	sources []*source
}

// source simulates the channels of one stream.
type source struct {
	stream  string
	columns []string
	period  time.Duration
	// next is the first slot not yet simulated.
	next time.Time
	// readings returns the rows that arrive for a slot.
	readings func(slot time.Time) [][]types.Value
}

// Load declares the examples, unless they are there from an earlier run, and writes
// their history up to now. The caller must Run the result, which frees it.
func Load(ctx context.Context, engine *sqlplan.Engine) (*Simulation, error) {
	session, err := engine.NewSession(sqlplan.SessionOptions{User: "demo", Database: "lacuna", Trusted: true})
	if err != nil {
		return nil, err
	}
	now := time.Now()
	s := &Simulation{session: session, sources: []*source{
		{"freezer_temps", []string{"freezer", "ts", "temp"}, freezerPeriod, now.Add(-freezerHistory).Truncate(freezerPeriod), freezerReadings},
		{"meter", []string{"ts", "kwh"}, meterPeriod, now.Add(-meterHistory).Truncate(meterPeriod), meterReadings},
		{"room_air", []string{"room", "ts", "co2"}, roomPeriod, now.Add(-roomHistory).Truncate(roomPeriod), roomReadings},
	}}
	for hops, link := range []string{"c", "b", "o"} {
		s.sources = append(s.sources, &source{link, []string{"ts", "pid", "size"}, time.Second, now.Add(-packetHistory).Truncate(time.Second), packetsAt(hops)})
	}
	err = session.Query(ctx, "SELECT FROM lacuna_demo", discard{})
	fresh := sqlerr.Is(err, sqlerr.UndefinedTable)
	if fresh {
		err = session.Query(ctx, schema, discard{})
	}
	if err == nil {
		err = s.catchUp(ctx)
	}
	if err == nil && fresh {
		err = session.Query(ctx, alert, discard{})
	}
	if err != nil {
		session.Close()
		return nil, err
	}
	return s, nil
}

// Run writes until ctx ends, or a write fails, as when a visitor drops a stream.
func (s *Simulation) Run(ctx context.Context, log zerolog.Logger) {
	defer s.session.Close()
	for wait.Sleep(ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second))) {
		if err := s.catchUp(ctx); err != nil && ctx.Err() == nil {
			log.Warn().Err(err).Msg("the demo's sensors have stopped")
			return
		}
	}
}

func (s *Simulation) catchUp(ctx context.Context) error {
	now := time.Now()
	for _, source := range s.sources {
		if source.next.After(now) {
			continue
		}
		options := sqlplan.LoadOptions{Relation: source.stream, Columns: source.columns, OnConflict: sqlplan.ConflictIgnore}
		if _, err := s.session.Load(ctx, options, func(w *sqlplan.Writer) error { return source.writeUntil(now, w) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) writeUntil(now time.Time, w *sqlplan.Writer) error {
	batch := vector.NewBatch(sqlplan.ColumnTypes(w.Columns()))
	var lines []int64
	for ; !s.next.After(now); s.next = s.next.Add(s.period) {
		for _, row := range s.readings(s.next) {
			batch.AppendRow(row)
			lines = append(lines, int64(batch.Len))
		}
	}
	return w.Write(batch, lines)
}

// discard is a client that wants no results.
type discard struct{}

func (discard) Columns([]sqlplan.Column) error                     { return nil }
func (discard) Rows(*vector.Batch) error                           { return nil }
func (discard) CopyOut([]sqlplan.Column, sqlplan.CopyFormat) error { return nil }
func (discard) CopyIn(*sqlplan.Writer, sqlplan.CopyFormat) error   { return nil }
func (discard) Complete(string) error                              { return nil }
