package clients

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/conformance/internal/harness"
)

var start = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

func TestPgx(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			conn, err := pgx.Connect(t.Context(), startWithFixture(t).URL()+"&default_query_exec_mode="+mode)
			must(t, err)
			defer func() { must(t, conn.Close(t.Context())) }()
			for _, check := range []func(*testing.T, *pgx.Conn){askHistory, roundTripValues, sendBatches, nestTransactions, copyRows} {
				check(t, conn)
			}
		})
	}
}

func TestConcurrentUpdatesAllCount(t *testing.T) {
	t.Parallel()
	server := startWithFixture(t)
	var writers sync.WaitGroup
	for range 4 {
		conn := server.Connect(t)
		writers.Go(func() {
			for range 25 {
				if _, err := conn.Exec(t.Context(), "UPDATE freezers SET volume = volume + $1 WHERE id = 1", 1); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	harness.Expect(t, server.Connect(t), "SELECT volume FROM freezers WHERE id = 1", "350.50")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func askHistory(t *testing.T, conn *pgx.Conn) {
	type answer struct {
		Freezer int
		Temp    *float64
		Class   string
		Bounds  map[string][]float64
		Stats   []struct{ Coverage float64 }
	}
	want := []answer{
		{Freezer: 1, Temp: new(-9.5), Class: "certain"},
		{Freezer: 2, Class: "candidate", Bounds: map[string][]float64{"temp": {-15, 30}}, Stats: []struct{ Coverage float64 }{{0.75}}},
	}
	for range 3 {
		rows, _ := conn.Query(t.Context(), "SELECT freezer, temp FROM temps WHERE temp >= $1 WITH HISTORY $2 ENDING $3 ORDER BY freezer",
			-15.0, 40*time.Second, start.Add(30*time.Second))
		got, err := pgx.CollectRows(rows, pgx.RowToStructByPos[answer])
		must(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func roundTripValues(t *testing.T, conn *pgx.Conn) {
	roundTrip(t, conn, "bool", true)
	roundTrip(t, conn, "int2", int16(-7))
	roundTrip(t, conn, "int8", int64(1)<<62)
	roundTrip(t, conn, "float4", float32(0.1))
	roundTrip(t, conn, "float8", 0.1)
	roundTrip(t, conn, "numeric", "-12345678901234567890.00100")
	roundTrip(t, conn, "text", `it's "ż" \ $1`)
	roundTrip(t, conn, "text", (*string)(nil))
	roundTrip(t, conn, "bytea", []byte{0, 255, '\\'})
	roundTrip(t, conn, "uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
	roundTrip(t, conn, "date", start)
	roundTrip(t, conn, "timestamp", start.Add(time.Microsecond))
	roundTrip(t, conn, "interval", 90*time.Minute)
	roundTrip(t, conn, "jsonb", `{"a": [1, null]}`)
	roundTrip(t, conn, "int4[]", []int32{1, -2})
	roundTrip(t, conn, "text[]", []string{"", "a,b", "NULL"})
}

func roundTrip[T any](t *testing.T, conn *pgx.Conn, sqlType string, sent T) {
	t.Helper()
	var got T
	if err := conn.QueryRow(t.Context(), "SELECT $1::"+sqlType, sent).Scan(&got); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("%s: sent %v, got %v, %v", sqlType, sent, got, err)
	}
}

func sendBatches(t *testing.T, conn *pgx.Conn) {
	insert := func(ids ...int) error {
		batch := &pgx.Batch{}
		for _, id := range ids {
			batch.Queue("INSERT INTO sites (id, name) VALUES ($1, $2)", id, fmt.Sprint("site ", id))
		}
		return conn.SendBatch(t.Context(), batch).Close()
	}
	must(t, insert(2, 3))
	var refusal *pgconn.PgError
	if err := insert(4, 1, 5); !errors.As(err, &refusal) || refusal.Code != "23505" || refusal.ConstraintName != "sites_pkey" {
		t.Errorf("a duplicate gave %#v", err)
	}
	harness.Expect(t, conn, "SELECT id FROM sites ORDER BY id", "1\n2\n3")
}

func nestTransactions(t *testing.T, conn *pgx.Conn) {
	ctx := t.Context()
	must(t, pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(outer pgx.Tx) error {
		_, err := outer.Exec(ctx, "UPDATE freezers SET volume = $1 WHERE id = $2", 99.5, 2)
		must(t, err)
		inner, err := outer.Begin(ctx)
		must(t, err)
		_, err = inner.Exec(ctx, "DELETE FROM freezers WHERE id = ANY ($1)", []int32{1, 2})
		must(t, err)
		return inner.Rollback(ctx)
	}))
	harness.Expect(t, conn, "SELECT id, volume FROM freezers ORDER BY id", "1|250.50\n2|99.50")
}

func copyRows(t *testing.T, conn *pgx.Conn) {
	const rows = 20_000
	copied, err := conn.CopyFrom(t.Context(), pgx.Identifier{"public", "temps"}, []string{"temp", "freezer", "ts"},
		pgx.CopyFromSlice(rows, func(i int) ([]any, error) {
			return []any{-float64(i % 2), 3, start.Add(time.Duration(i) * 10 * time.Second)}, nil
		}))
	if err != nil || copied != rows {
		t.Fatalf("copied %d rows, %v", copied, err)
	}
	harness.Expect(t, conn, "SELECT count(*), sum(temp) FROM temps WHERE freezer = 3", "20000|-10000")
}
