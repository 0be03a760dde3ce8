package intake

import (
	"errors"
	"testing"
	"time"

	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
	"lacuna/sqlplan/sqltest"
)

func TestArrivalTellsThePassesThroughAnHourApart(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for _, utcHour := range []int{0, 1} {
		want := time.Date(2023, 10, 29, utcHour, 30, 0, 0, time.UTC).UnixMicro()
		r := cellReader{Spelling: Spelling{Zone: berlin}, now: want + types.MicrosPerSecond}
		if got, err := r.time(types.TimestampTZ, time.UTC, "2023-10-29 02:30:00", ""); err != nil || got.Int() != want {
			t.Errorf("at %d:30 UTC: got %v (%v), want %d", utcHour, got, err, want)
		}
	}
}

// Whatever a body holds, each of its records is accounted for, and no error is the server's.
func FuzzDecode(f *testing.F) {
	engine, err := sqltest.Open(f.TempDir(), sqlplan.Options{})
	if err != nil {
		f.Fatal(err)
	}
	session, err := engine.NewSession(sqlplan.SessionOptions{Trusted: true})
	if err == nil {
		err = Declare(f.Context(), session, `CREATE STREAM s (k text DEFAULT '', ts timestamptz, n int DEFAULT 0, v numeric(6, 2), day date, j jsonb,
			PRIMARY KEY (k, ts, n)) WITH (sequence = 'n')`)
	}
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() {
		session.Close()
		if err := engine.Close(); err != nil {
			f.Error(err)
		}
	})
	f.Add([]byte("k;date;time;v\na;01.05.2024;12:00:00;1,5\n\"b\";20240501;6:00 p.m.;(3)\n"))
	f.Add([]byte("a,1714564800.5,1,1e2,1/31/24,[]"))
	f.Add([]byte(`{"K": "a", "data": [{"timestamp": 1714564800000, "x": {"v": "1 234"}, "day": "infinity"}, {"ts": "2024-05-01", "n": 1.0}]}`))
	undo := errors.New("undo")
	f.Fuzz(func(t *testing.T, body []byte) {
		err := session.Transact(t.Context(), func() error {
			relation, document := session.Relation("", "s"), &Document{Body: body}
			options := Options{LoadOptions: sqlplan.LoadOptions{IgnoreErrors: true}, Extra: ExtraIgnore}
			r, err := Decode(t.Context(), session, relation, options, func(d *Decoder) error { return d.Read(document) })
			if err != nil {
				return err
			}
			var read int64
			err = newMatcher(relation, Spelling{}).read(relation, document, func(*records.Layout, []claim, *records.Record) error {
				read++
				return nil
			})
			if err != nil || r.Stored+r.Repeated+r.Rejected != read {
				t.Errorf("of %d records (%v), %d are stored, %d repeated and %d rejected", read, err, r.Stored, r.Repeated, r.Rejected)
			}
			return undo
		})
		if !errors.Is(err, undo) && IsTransient(err) {
			t.Errorf("%s: %v", sqlerr.From(err).Code, err)
		}
	})
}
