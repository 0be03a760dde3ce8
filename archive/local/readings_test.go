package local

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

func TestConflicts(t *testing.T) {
	f := newFixture(t, Options{})
	for _, c := range []struct {
		conflict       archive.Conflict
		outcomes, rows string
	}{
		{archive.ConflictError, "[1 4 0 4 4]", "1,0,1,1; 1,10,2,2; 1,20,3,3"},
		{archive.ConflictIgnore, "[1 2 0 2 2]", "1,0,1,1; 1,10,2,2; 1,20,3,3"},
		{archive.ConflictReplace, "[1 3 0 3 3]", "1,0,1,1; 1,10,_,9; 1,20,3,_"},
		{archive.ConflictMerge, "[1 3 0 3 1]", "1,0,1,1; 1,10,2,9; 1,20,3,4"},
	} {
		stream := f.newStream(every(10))
		f.insert(stream, "1,0,1,1; 1,10,2,2")
		f.do(func(txn *Txn) error {
			batch := f.parseRows(stream, "1,0,1,1; 1,10,_,9; 1,20,3,3; 1,20,3,4; 1,20,3,_")
			result, err := txn.Insert(ctx, stream, batch, archive.WriteOptions{Conflict: c.conflict, Reject: func(*archive.RowError) {}})
			f.want(fmt.Sprintf("%d", result.Outcomes), c.outcomes)
			return err
		})
		f.crash()
		f.wantRows(stream, c.rows)
	}
}

func TestErrorNamesTheEarliestBadRow(t *testing.T) {
	f := newFixture(t, Options{MaxChannels: 3})
	stream := f.newStream(func(s *catalog.Stream) { s.Sequence, s.Modulus, s.Retention = counterColumn, 256, time.Hour })
	f.insert(stream, "1,0,1,1; 2,0,1,1")
	for rows, code := range map[string]sqlerr.Code{
		"3,0,1,1; 2,5,1,7; 1,0,1,7":    sqlerr.UniqueViolation,
		"3,0,1,1; _,5,2,7; 1,0,1,7":    sqlerr.NotNullViolation,
		"3,0,1,1; 1,5,_,7":             sqlerr.NotNullViolation,
		"3,0,1,1; 1,5,256,7":           sqlerr.NumericValueOutOfRange,
		"3,0,1,1; 1,-3601,2,7":         sqlerr.CheckViolation,
		"3,0,1,1; 1,9000000000000,2,7": sqlerr.DatetimeFieldOverflow,
		"3,0,1,1; 4,0,1,1":             sqlerr.ProgramLimitExceeded,
	} {
		txn := f.Begin()
		w := archive.NewWriter(ctx, txn, stream, archive.WriteOptions{})
		f.must(w.Write(f.parseRows(stream, rows), []int64{11, 12, 13}))
		_, err := w.Close()
		f.wantCode(err, code)
		if rowErr, ok := errors.AsType[*archive.RowError](err); !ok || rowErr.Row != 12 {
			t.Errorf("%s: got %#v, want an error about line 12", rows, err)
		}
		f.must(txn.Commit(ctx))
		f.wantRows(stream, "1,0,1,1; 2,0,1,1")
	}
	err := f.try(func(txn *Txn) error { return f.write(txn, stream, archive.ConflictError, "2,5,1,7") })
	f.want(sqlerr.From(err).Detail, "Key (sensor, counter)=(2, 1) already exists with value = 1, not 7.")
}

func TestWholeRowIsIdentityWithNoKey(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(func(s *catalog.Stream) { s.Key, s.Keyed, s.Period = nil, false, 10*time.Second })
	f.insert(stream, "1,0,1,1; 2,0,1,1; 1,0,1,1; 1,10,_,_")
	f.insert(stream, "2,0,1,1; 3,0,1,1; 1,10,_,_")
	f.wantRows(stream, "1,0,1,1; 2,0,1,1; 3,0,1,1; 1,10,_,_")
	f.do(func(txn *Txn) error { return txn.UpdateReadings(ctx, stream, f.parseRows(stream, "2,0,1,1"), nil) })
	f.crash()
	f.wantRows(stream, "1,0,1,1; 3,0,1,1; 1,10,_,_")
	found, err := f.Snapshot().Gaps(stream, 0, 0, 10*second)
	f.must(err)
	f.want(formatGaps(found), "")
}

func TestFindReadingGoesByIdentity(t *testing.T) {
	f := newFixture(t, Options{})
	timed, numbered := f.newStream(every(10)), f.newStream(func(s *catalog.Stream) { s.Sequence = counterColumn })
	f.insert(timed, "1,10,7,1")
	f.insert(numbered, "1,10,7,1")
	for probe, want := range map[string]string{"1,10,8,2": "true false", "1,70,7,2": "false true", "1,71,7,2": "false false", "2,10,7,1": "false false"} {
		row := f.parseRows(timed, probe).Row(0, nil)
		byTime, err := f.Snapshot().FindReading(timed, row)
		f.must(err)
		byNumber, err := f.Snapshot().FindReading(numbered, row)
		f.must(err)
		f.want(fmt.Sprint(byTime != nil, byNumber != nil), want)
	}
}

func TestRacingWritesToOneReading(t *testing.T) {
	f := newFixture(t, Options{})
	insert := func(conflict archive.Conflict, rows string) func(*Txn, *catalog.Relation) error {
		return func(txn *Txn, stream *catalog.Relation) error { return f.write(txn, stream, conflict, rows) }
	}
	update := func(rows string) func(*Txn, *catalog.Relation) error {
		return func(txn *Txn, stream *catalog.Relation) error {
			return txn.UpdateReadings(ctx, stream, f.parseRows(stream, "1,0,1,1"), f.parseRows(stream, rows))
		}
	}
	for _, c := range []struct {
		first, second func(*Txn, *catalog.Relation) error
		code          sqlerr.Code
		rows          string
	}{
		{insert(archive.ConflictError, "1,10,2,2"), insert(archive.ConflictError, "1,10,2,2"), "", "1,0,1,1; 1,10,2,2"},
		{insert(archive.ConflictError, "1,10,2,2"), insert(archive.ConflictError, "1,20,3,3; 1,10,2,3"), sqlerr.UniqueViolation, "1,0,1,1; 1,10,2,2"},
		{insert(archive.ConflictError, "1,10,2,2"), insert(archive.ConflictIgnore, "1,10,2,3"), "", "1,0,1,1; 1,10,2,2"},
		{insert(archive.ConflictError, "1,10,2,2"), insert(archive.ConflictReplace, "1,10,2,3"), "", "1,0,1,1; 1,10,2,3"},
		{insert(archive.ConflictMerge, "1,0,5,_"), insert(archive.ConflictMerge, "1,0,_,6"), "", "1,0,5,6"},
		{update("1,0,1,2"), update("1,0,1,2"), sqlerr.SerializationFailure, "1,0,1,2"},
		{insert(archive.ConflictError, "1,10,2,2"), update("1,0,1,5"), "", "1,0,1,5; 1,10,2,2"},
	} {
		stream := f.newStream(every(10))
		f.insert(stream, "1,0,1,1")
		first, second := f.Begin(), f.Begin()
		f.must(c.first(first, stream))
		f.must(c.second(second, stream))
		f.must(first.Commit(ctx))
		if err := second.Commit(ctx); c.code != "" {
			f.wantCode(err, c.code)
		} else {
			f.must(err)
		}
		f.wantRows(stream, c.rows)
		f.want(formatGaps(f.gapsOf(stream, 1, 0, 0)), "")
	}
}

func TestLeasesBindChannels(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(func(s *catalog.Stream) {
		for _, name := range []string{"old", "new"} {
			s.Producers = s.Producers.Append(catalog.Producer{
				ID: f.NewID(), Name: name, Period: 10 * time.Second, Lease: time.Minute, Starts: catalog.Always, Ends: catalog.Forever,
			})
		}
	})
	write := func(producer int, now int64) error {
		f.clock.Store(now * second)
		return f.try(func(txn *Txn) error {
			_, err := txn.Insert(ctx, stream, readings(stream, reading{at: now}), archive.WriteOptions{Producer: stream.Stream.Producers.At(uint32(producer)).ID})
			return err
		})
	}
	f.must(write(0, 100))
	f.crash()
	f.wantCode(write(1, 160), sqlerr.ObjectInUse)
	f.do(func(txn *Txn) error { txn.Renew(stream.Stream.Producers.At(0).ID); return nil })
	f.reopen()
	f.wantCode(write(1, 220), sqlerr.ObjectInUse)
	f.must(write(1, 221))
	f.wantCode(write(0, 222), sqlerr.ObjectInUse)
	for at, live := range map[int64]bool{281: true, 282: false} {
		status, err := f.Snapshot().Status(stream, 0, at*second)
		f.must(err)
		f.want(fmt.Sprint(status.Producer.Name, status.Expected, status.Live, status.Period), fmt.Sprint("new", true, live, 10*time.Second))
	}
	f.want(formatGaps(f.gapsOf(stream, 0, 222, 300)), "silence 7-8 at 231≈300")
}

func TestDeclarationsChooseChannels(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(func(s *catalog.Stream) {
		for _, p := range []catalog.Producer{
			{ID: f.NewID(), View: catalog.ChannelSet{Condition: "even"}, Period: 10 * time.Second, Starts: catalog.Always, Ends: catalog.Forever},
			{ID: f.NewID(), View: catalog.ChannelSet{Pinned: [][]types.Value{{types.NewInt(5)}, {types.NewInt(7)}}},
				Declared: 100 * second, Period: 20 * time.Second, Starts: catalog.Always, Ends: catalog.Forever},
			{ID: f.NewID(), View: catalog.ChannelSet{Condition: "even", Pinned: [][]types.Value{}}, Period: time.Second, Ends: catalog.Forever},
		} {
			s.Producers = s.Producers.Append(p)
		}
	})
	f.insert(stream, "1,0,0,0; 1,30,0,0; 2,0,0,0; 2,30,0,0; 7,0,0,0; 7,40,0,0")
	txn := f.Begin()
	f.must(f.write(txn, stream, archive.ConflictError, "9,0,0,0"))
	txn.Rollback()
	for range 2 {
		f.want(fmt.Sprint(len(f.Snapshot().Channels(stream))), "4")
		f.want(formatGaps(f.gapsOf(stream, 1, 0, 30)), "unscheduled 0+ at 0~30")
		f.want(formatGaps(f.gapsOf(stream, 2, 0, 30)), "period 2 at 10..20")
		f.want(formatGaps(f.gapsOf(stream, 5, 0, 130)), "silence 1-3 at 110≈130")
		f.want(formatGaps(f.gapsOf(stream, 7, 0, 40)), "period 1 at 20..20")
		f.reopen()
	}
}

func TestRunsOfferSummaries(t *testing.T) {
	f := newFixture(t, Options{})
	stream := f.newStream(every(10))
	var rows []reading
	for i := range int64(900) {
		rows = append(rows, reading{4, i * 10, i, float64(i)})
	}
	batch := readings(stream, rows...)
	for row := 300; row < 800; row++ {
		batch.Cols[valueColumn].Set(row, types.Null)
	}
	f.insertBatch(stream, batch)
	s := f.Snapshot()
	scan, err := s.Scan(stream, archive.ScanSpec{Columns: []int{sensorColumn, counterColumn}, Channels: s.Channels(stream), From: 3585 * second, To: 7210 * second})
	f.must(err)
	var offered, emitted string
	reader := scan.NewCursor()
	f.must(reader.Read(0, func(run *archive.Run) bool {
		var counter, value archive.Summary
		run.Summarize(&counter, counterColumn)
		run.Summarize(&value, valueColumn)
		offered += fmt.Sprintln(run.First/second, run.Count, run.Whole, counter.IntSum, value.Nulls, value.Max.Float())
		return !run.Whole
	}, func(batch *vector.Batch) error {
		emitted += formatRows(batch)
		return nil
	}))
	f.want(offered, "0 360 false 64620 60 299\n3600 360 true 194220 360 0\n7200 180 false 145710 80 899\n")
	f.want(emitted, "4,359; 4,720; 4,721")
	before, _, err := s.KnownBefore(stream, 0, valueColumn, 7500*second)
	f.must(err)
	after, _, err := s.KnownAfter(stream, 0, valueColumn, 3100*second)
	f.must(err)
	f.want(fmt.Sprint(before.Value.Float(), after.Value.Float()), "299 800")
}
