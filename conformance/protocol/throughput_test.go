package protocol

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"lacuna/conformance/internal/harness"
)

const fleetStream = `DROP STREAM IF EXISTS fleet;
	CREATE STREAM fleet (sensor int, ts timestamptz, temp float8 CHECK (temp BETWEEN -40 AND 85), load int, PRIMARY KEY (sensor, ts))
	WITH (period = '10s')`

// BenchmarkCopy moves six hours of a thousand sensors through the socket, durably in and then out.
func BenchmarkCopy(b *testing.B) {
	const sensors, slots = 1000, 6 * 360
	random := rand.New(rand.NewPCG(1, 2))
	var csv []byte
	temps := make([]float64, sensors)
	for slot := range slots {
		ts := time.Unix(1_700_000_000+10*int64(slot), 0).UTC().Format("2006-01-02 15:04:05-07")
		for sensor := range temps {
			temps[sensor] += 0.05 * random.NormFloat64()
			csv = fmt.Appendf(csv, "%d,%s,%.2f,%d\n", sensor, ts, 20+temps[sensor], 40+random.IntN(20))
		}
	}
	conn := harness.Start(b, harness.Options{}).Connect(b)
	measure := func(name string, prepare func(), move func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				prepare()
				b.StartTimer()
				if err := move(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*sensors*slots)/b.Elapsed().Seconds(), "rows/s")
		})
	}
	measure("in", func() { harness.Exec(b, conn, fleetStream) }, func() error {
		_, err := conn.PgConn().CopyFrom(b.Context(), bytes.NewReader(csv), "COPY fleet FROM STDIN CSV")
		return err
	})
	measure("out", func() { harness.Expect(b, conn, "SELECT count(*) FROM fleet", fmt.Sprint(sensors*slots)) }, func() error {
		_, err := conn.PgConn().CopyTo(b.Context(), io.Discard, "COPY fleet TO STDOUT CSV")
		return err
	})
}
