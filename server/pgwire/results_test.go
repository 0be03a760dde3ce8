package pgwire

import (
	"io"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/server/pgwire/internal/wire"
	"lacuna/sqlplan"
	"lacuna/sqlplan/sqltest"
)

func TestRowsCostNoAllocation(t *testing.T) {
	engine, err := sqltest.Open(t.TempDir(), sqlplan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = engine.Close() }()
	session, err := engine.NewSession(sqlplan.SessionOptions{User: "u", Database: "d", Settings: map[string]string{"timezone": "Europe/Paris"}})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()

	columns := []sqlplan.Column{{Type: types.Int4}, {Type: types.TimestampTZ}, {Type: types.Float8}, {Type: types.Text}}
	batch := vector.NewBatch([]types.Type{types.Int4, types.TimestampTZ, types.Float8, types.Text})
	for i := range int64(vector.BatchRows) {
		batch.AppendRow([]types.Value{types.NewInt(i), types.NewInt(i << 40), types.NewFloat(float64(i) / 7), types.NewString("a,b")})
	}
	r := &results{conn: &conn{session: session, out: wire.NewWriter(io.Discard)}}
	for name, begin := range map[string]func(){
		"text":   func() { r.expect(columns, nil) },
		"binary": func() { r.expect(columns, []int16{pgproto3.BinaryFormat}) },
		"COPY": func() {
			_ = r.CopyOut(columns, sqlplan.CopyFormat{Encoding: sqlplan.CopyCSV, Delimiter: ',', Quote: '"', Escape: '"'})
		},
	} {
		begin()
		allocations := testing.AllocsPerRun(3, func() { err = r.Rows(batch) })
		if err != nil || allocations > 4 {
			t.Errorf("%s: %v allocations for %d rows, %v", name, allocations, batch.Len, err)
		}
	}
}
