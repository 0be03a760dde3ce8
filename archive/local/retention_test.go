package local

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"lacuna/internal/catalog"
)

func keeping(retention time.Duration) func(*catalog.Stream) {
	return func(s *catalog.Stream) { s.Period, s.Retention = time.Second, retention }
}

// A crash after the first step leaves some channels done, and the next pass does the others.
func TestRetentionGoesInSteps(t *testing.T) {
	const sensors = 2000
	f := newFixture(t, Options{})
	stream := f.newStream(keeping(time.Hour))
	var rows, kept []reading
	for sensor := range int64(sensors) {
		rows, kept = append(rows, reading{sensor, 0, 0, 1}, reading{sensor, 2, 0, 2}, reading{sensor, 9, 0, 3}), append(kept, reading{sensor, 9, 0, 3})
	}
	f.insertBatch(stream, readings(stream, rows...))
	f.must(f.Maintain(ctx))
	f.takeTurn(stream, 3605*second, true) // so that the background makes no pass
	f.clock.Store(3605 * second)
	steps, cut := 0, errors.New("cut short")
	err := f.ApplyRetention(ctx, true, nil, func(change func(*Update) error) error {
		if steps++; steps > 1 {
			return cut
		}
		return f.Apply(change)
	})
	left := f.Snapshot().RowCount(stream)
	if !errors.Is(err, cut) || left <= sensors || left >= 3*sensors {
		t.Fatalf("one step left %d readings, and gave %v", left, err)
	}
	first := formatGaps(f.gapsOf(stream, 0, 0, 9))
	f.clock.Store(0)
	f.crash()
	f.want(fmt.Sprint(f.Snapshot().RowCount(stream)), fmt.Sprint(left))
	f.clock.Store(3605 * second)
	f.must(f.Maintain(ctx))
	f.wantRows(stream, formatRows(readings(stream, kept...)))
	f.want(formatGaps(f.gapsOf(stream, 0, 0, 9)), first)
	f.want(formatGaps(f.gapsOf(stream, sensors-1, 0, 9)), first)
	f.wantSound()
}

func TestRetentionDropsDamagedBlocks(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(keeping(24 * time.Hour))
	for round := range int64(2) {
		var rows []reading
		for at := range int64(3600) {
			rows = append(rows, reading{1, 3600*round + at, 0, 1})
		}
		f.insertBatch(stream, readings(stream, rows...))
		f.must(f.Maintain(ctx))
	}
	f.tamper("UPDATE blocks SET data = zeroblob(length(data)) WHERE id = 1")
	f.open()
	f.clock.Store((24*3600 + 7199) * second)
	f.must(f.Maintain(ctx))
	f.wantRows(stream, "1,7199,0,1")
	f.wantSound()
}
