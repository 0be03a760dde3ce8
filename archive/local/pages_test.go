package local

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

const (
	// pagedStep is the seconds between readings, at which a run has 200 of them.
	pagedStep    = 600
	pagedSensors = 2
	// pagedAge is how far ahead the clock is of an archive that has pages.
	pagedAge = 20 * 365 * 24 * time.Hour
)

// twin is an archive with one stream, whose retention has reached time 0 until the clock moves.
type twin struct {
	*fixture
	stream *catalog.Relation
	held   archive.Snapshot
}

func newTwin(t *testing.T, age time.Duration, declare func(*catalog.Stream)) *twin {
	w := &twin{fixture: newFixture(t, Options{HeadBytes: 256 << 10, CacheBytes: 300 << 10})}
	w.clock.Store(age.Microseconds())
	w.stream = w.newStream(func(s *catalog.Stream) { declare(s); s.Retention = age })
	return w
}

// spans counts the runs and pages that are in memory.
func (w *twin) spans() (all, pages int) {
	for _, p := range w.Latest().Content(w.stream.ID).Parts.All() {
		for _, run := range p.Rows.Runs() {
			if all++; run.IsPage() {
				pages++
			}
		}
	}
	return all, pages
}

func hashOf(batch *vector.Batch) string {
	hash := fnv.New64()
	var buffer []byte
	for _, column := range batch.Cols {
		for row := range batch.Len {
			buffer = column.Value(row).AppendKey(buffer[:0])
			_, _ = hash.Write(buffer)
		}
	}
	return fmt.Sprintf("%d rows %x", batch.Len, hash.Sum64())
}

// describe asks a snapshot all that it can say of a range of time.
func (w *twin) describe(s archive.Snapshot, from, to int64) string {
	var text strings.Builder
	note := func(value any, err error) {
		w.must(err)
		if batch, ok := value.(*vector.Batch); ok {
			value = hashOf(batch)
		}
		fmt.Fprintf(&text, "%+v\n", value)
	}
	known := func(k archive.Known, _ bool, err error) { note(k, err) }
	columns, channels := []int{tsColumn, valueColumn}, s.Channels(w.stream)
	for _, c := range channels {
		note(s.Gaps(w.stream, c.ID, from, to))
		note(s.Readings(w.stream, c.ID, from, to, columns))
		note(s.LastReadings(w.stream, c.ID, to, 500, columns))
		note(s.Summarize(w.stream, c.ID, from, to, columns))
		note(s.Motion(w.stream, c.ID, valueColumn, from, to))
		note(s.Outline(w.stream, c.ID))
		known(s.KnownBefore(w.stream, c.ID, valueColumn, from))
		known(s.KnownAfter(w.stream, c.ID, valueColumn, to))
	}
	scan, err := s.Scan(w.stream, archive.ScanSpec{Columns: columns, Channels: channels, From: from, To: to})
	w.must(err)
	all := vector.NewBatch([]types.Type{types.TimestampTZ, types.Float8})
	for part := range scan.Parts() {
		w.must(scan.NewCursor().Read(part, nil, func(batch *vector.Batch) error {
			all.AppendRange(batch, 0, batch.Len)
			return nil
		}))
	}
	note(all, nil)
	return text.String()
}

// changes describes what has happened since the held snapshot.
func (w *twin) changes(s archive.Snapshot) string {
	gone, come := emptyBatch(w.stream), emptyBatch(w.stream)
	w.must(s.ChangesSince(w.held, w.stream, func(deleted, inserted *vector.Batch) error {
		gone.AppendRange(deleted, 0, deleted.Len)
		come.AppendRange(inserted, 0, inserted.Len)
		return nil
	}))
	return hashOf(gone) + ", " + hashOf(come)
}

// pagedHistory makes up changes to a stream. Times are in steps, and readings lie in [start, end).
type pagedHistory struct {
	*rand.Rand
	start, end int64
}

func (h *pagedHistory) anyTime() int64 { return h.start + h.Int64N(h.end-h.start) }

func (h *pagedHistory) reading(sensor, step int64) reading {
	r := reading{sensor, step * pagedStep, step, float64(h.IntN(100))}
	if step/700%5 == 0 {
		r.value = math.NaN()
	}
	return r
}

func replacing(rows []reading) func(*twin, *Txn) error {
	return func(w *twin, txn *Txn) error {
		_, err := txn.Insert(ctx, w.stream, readings(w.stream, rows...), archive.WriteOptions{Conflict: archive.ConflictReplace})
		return err
	}
}

func (h *pagedHistory) appending(steps int64) func(*twin, *Txn) error {
	var rows []reading
	for range steps {
		for sensor := range int64(pagedSensors) {
			if h.IntN(300) > 0 {
				rows = append(rows, h.reading(sensor, h.end))
			}
		}
		h.end++
	}
	return replacing(rows)
}

func (h *pagedHistory) next() func(*twin, *Txn) error {
	switch h.IntN(5) {
	case 0:
		return h.appending(1 + h.Int64N(3000))
	case 1:
		return h.appending(1 + h.Int64N(20))
	case 2:
		sensor, from := h.Int64N(pagedSensors), h.anyTime()*pagedStep*second
		to := from + h.Int64N(500)*pagedStep*second
		return func(w *twin, txn *Txn) error {
			s := w.read(txn)
			defer s.Release()
			old, err := s.Readings(w.stream, s.Channels(w.stream)[sensor].ID, from, to, []int{sensorColumn, tsColumn, counterColumn, valueColumn})
			w.must(err)
			return txn.UpdateReadings(ctx, w.stream, old, nil)
		}
	}
	late := map[int64]bool{}
	var rows []reading
	for range 1 + h.IntN(6) {
		if step := h.anyTime(); !late[step] {
			rows, late[step] = append(rows, h.reading(h.Int64N(pagedSensors), step)), true
		}
	}
	return replacing(rows)
}

// One history goes to two archives. To one of them all readings are recent, so it makes no pages.
func TestPagesChangeNoAnswer(t *testing.T) {
	for name, declare := range map[string]func(*catalog.Stream){
		"declared": every(pagedStep),
		"learned":  func(*catalog.Stream) {},
		"numbered": func(s *catalog.Stream) { s.Sequence = counterColumn },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plain, paged := newTwin(t, time.Hour, declare), newTwin(t, pagedAge, declare)
			h := &pagedHistory{Rand: rand.New(rand.NewPCG(*crashSeed, uint64(len(name)+int(name[0]))))}
			both := func(do func(*twin)) { do(plain); do(paged) }
			same := func(describe func(*twin) string) { t.Helper(); paged.want(describe(paged), describe(plain)) }
			first := h.appending(27_000)
			both(func(w *twin) {
				w.do(func(txn *Txn) error { return first(w, txn) })
				w.must(w.Compact())
				w.reopen()
				w.held = w.Snapshot()
			})
			if all, _ := paged.spans(); all > 10*pagedSensors {
				t.Errorf("%d spans are in memory after a start", all)
			}
			for round := range 20 {
				write, event, discarded := h.next(), h.IntN(8), h.Int64N(1500)
				both(func(w *twin) {
					var sealing sync.WaitGroup
					w.do(func(txn *Txn) error {
						err := write(w, txn)
						if event < 2 {
							w.must(w.Compact())
						} else if event < 5 {
							sealing.Go(func() { w.must(w.Compact()) })
						}
						return err
					})
					if sealing.Wait(); event == 5 {
						w.clock.Add(discarded * pagedStep * second)
						w.must(w.Maintain(ctx))
					}
				})
				if event == 5 {
					h.start += discarded
				}
				from := h.anyTime() * pagedStep * second
				to := from + h.Int64N(1<<h.IntN(14))*pagedStep*second
				same(func(w *twin) string { return w.describe(w.Snapshot(), from, to) })
				if round%5 == 4 {
					same(func(w *twin) string { return w.describe(w.held, from, to) + w.changes(w.Snapshot()) })
					both(func(w *twin) {
						w.releaseAll()
						w.crash()
						w.held = w.Snapshot()
					})
					same(func(w *twin) string { return w.describe(w.held, 0, h.end*pagedStep*second) })
				}
			}
			paged.wantSound()
			if _, pages := plain.spans(); pages > 0 {
				t.Errorf("recent readings are in %d pages", pages)
			}
			paged.releaseAll()
			paged.do(func(txn *Txn) error { return txn.DropRelation(paged.stream) })
			paged.must(paged.Compact())
			paged.want(fmt.Sprint(paged.store.Blocks()), "0")
		})
	}
}

// A transaction that began before a seal must not put the runs back in place of their pages.
func TestWritesDoNotUndoPages(t *testing.T) {
	w, h := newTwin(t, pagedAge, every(pagedStep)), &pagedHistory{Rand: rand.New(rand.NewPCG(1, 1))}
	w.packMu.Lock()
	w.do(func(txn *Txn) error { return h.appending(7000)(w, txn) })
	few, many := w.Begin(), w.Begin()
	w.must(replacing([]reading{h.reading(0, 7000)})(w, few))
	var rows []reading
	for step := range int64(300) {
		rows = append(rows, h.reading(1, 7000+step))
	}
	w.must(replacing(rows)(w, many))
	w.packMu.Unlock()
	w.must(w.Compact())
	w.must(few.Commit(ctx))
	w.must(many.Commit(ctx))
	if _, pages := w.spans(); pages != 2*pagedSensors {
		t.Errorf("there are %d pages", pages)
	}
}

// A seal moves what is left of a page out of its block, which is then deleted.
func TestScanOutlastsTheBlockOfAPageThatWasCut(t *testing.T) {
	w, h := &twin{fixture: newFixture(t, Options{})}, &pagedHistory{Rand: rand.New(rand.NewPCG(1, 1))}
	w.clock.Store(pagedAge.Microseconds())
	w.stream = w.newStream(every(pagedStep))
	var rows []reading
	for step := range int64(27_000) {
		rows = append(rows, h.reading(0, step))
	}
	w.do(func(txn *Txn) error { return replacing(rows)(w, txn) })
	w.must(w.Compact())
	columns := []int{sensorColumn, tsColumn, counterColumn, valueColumn}
	w.do(func(txn *Txn) error {
		s := w.read(txn)
		defer s.Release()
		old, err := s.Readings(w.stream, 0, 0, 14_999*pagedStep*second, columns)
		w.must(err)
		return txn.UpdateReadings(ctx, w.stream, old, nil)
	})
	s := w.Snapshot()
	scan, err := s.Scan(w.stream, archive.ScanSpec{Columns: columns, Channels: s.Channels(w.stream), To: catalog.Forever})
	w.must(err)
	read := 0
	w.must(scan.NewCursor().Read(0, nil, func(batch *vector.Batch) error {
		if read += batch.Len; read > batch.Len {
			return nil
		}
		return w.Compact()
	}))
	w.want(fmt.Sprint(read), "12000")
}

func TestStartReadsNoDirectoryOfPages(t *testing.T) {
	w, h := newTwin(t, pagedAge, every(pagedStep)), &pagedHistory{Rand: rand.New(rand.NewPCG(1, 1))}
	w.do(func(txn *Txn) error { return h.appending(7000)(w, txn) })
	w.must(w.Compact())
	w.tamper("UPDATE blocks SET directory = zeroblob(length(directory)) WHERE id IN (SELECT block FROM manifest WHERE pages NOTNULL)")
	w.open()
	s := w.Snapshot()
	last, err := s.LastReadings(w.stream, 0, catalog.Forever, 1, []int{tsColumn})
	w.must(err)
	w.want(formatRows(last), fmt.Sprint(6999*pagedStep))
	_, err = scanAll(s, w.stream)
	w.wantCode(err, sqlerr.DataCorrupted)
	report, err := Check(t.Context(), w.dir)
	if w.must(err); len(report.Problems) != 1 || !strings.Contains(report.Problems[0].Error(), "checksum") {
		t.Errorf("a check found %v", report.Problems)
	}
	w.do(func(txn *Txn) error { return h.appending(4000)(w, txn) })
	w.must(w.Compact())
}
