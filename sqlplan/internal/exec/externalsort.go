package exec

import (
	"slices"
	"sort"

	"lacuna/internal/spill"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// externalSort sorts any number of rows, and keeps the order of ties. Whenever those in memory
// no longer fit it writes them out as a sorted run, and in the end it merges the runs.
type externalSort struct {
	b       *Builder
	columns []types.Type
	order   []orderKey
	// rows came after those in runs, and take bytes.
	rows   *vector.Batch
	bytes  int64
	memory *Memory
	file   *spill.File
	runs   []*spill.Tape
}

// batchReader returns the next rows, which are valid until the next call, or nil at the end.
type batchReader func() (*vector.Batch, error)

func (next batchReader) each(sink Sink) error {
	for {
		batch, err := next()
		if batch == nil {
			return err
		}
		if err := sink(batch); err != nil {
			return err
		}
	}
}

func (b *Builder) newExternalSort(columns []types.Type, order []orderKey) *externalSort {
	return &externalSort{b: b, columns: columns, order: order, rows: vector.NewBatch(columns), memory: b.NewMemory()}
}

// reset forgets every row.
func (s *externalSort) reset() {
	s.file.Close()
	s.file, s.runs, s.rows, s.bytes = nil, nil, emptied(s.rows, s.memory), 0
}

func (s *externalSort) isEmpty() bool { return s.rows.Len+len(s.runs) == 0 }

func (s *externalSort) add(batch *vector.Batch) error {
	s.hold(batch)
	return s.makeRoom()
}

func (s *externalSort) hold(batch *vector.Batch) {
	s.rows.AppendRange(batch, 0, batch.Len)
	s.bytes += BatchBytes(batch)
}

func (s *externalSort) fits() (bool, error) {
	return s.b.Fits(s.memory, withSlack(s.bytes)+sortEntryBytes*int64(s.rows.Len))
}

func (s *externalSort) makeRoom() error {
	if fits, err := s.fits(); fits || err != nil {
		return err
	}
	return s.spill()
}

// spill makes a run of the rows in memory.
func (s *externalSort) spill() (err error) {
	if s.file == nil {
		if s.file, err = s.b.newFile(); err != nil {
			return err
		}
	}
	sorted, err := s.b.readSorted(s.rows, s.order)
	if err == nil {
		err = s.writeRun(sorted)
	}
	s.rows, s.bytes = vector.NewBatch(s.columns), 0
	s.memory.Release()
	return err
}

func (s *externalSort) writeRun(rows batchReader) error {
	run := s.file.NewTape(s.columns, s.b.blockBytes())
	if err := rows.each(run.Add); err != nil {
		return err
	}
	s.runs = append(s.runs, run)
	return run.Finish()
}

// drain gives sink all rows, with ties but no others in order, and forgets them.
func (s *externalSort) drain(sink Sink) error {
	defer s.reset()
	for _, run := range s.runs {
		if err := run.Each(sink); err != nil {
			return err
		}
	}
	return s.b.Emit(s.rows, sink)
}

// each gives sink all rows in order.
func (s *externalSort) each(sink Sink) error {
	sorted, err := s.sorted()
	if err != nil {
		return err
	}
	return sorted.each(sink)
}

// sorted ends the adding, and returns the rows in order.
func (s *externalSort) sorted() (batchReader, error) {
	if len(s.runs) == 0 {
		defer s.memory.Set(min(s.memory.Held(), withSlack(s.bytes)+4*int64(s.rows.Len)))
		return s.b.readSorted(s.rows, s.order)
	}
	if s.rows.Len > 0 {
		if err := s.spill(); err != nil {
			return nil, err
		}
	}
	// A run's block is in memory as it was read, decoded, copied, and sorted.
	var block int64
	for _, run := range s.runs {
		block = max(block, 4*run.BlockBytes(), 1)
	}
	room := s.b.Env.Memory.Share() / 2
	ways := min(len(s.runs), int(max(2, max(room, workingBytes/4)/block)))
	s.memory.Set(min(room, int64(ways)*block))
	for len(s.runs) > ways {
		if err := s.mergePass(ways); err != nil {
			return nil, err
		}
	}
	return s.merge(s.runs), nil
}

// mergePass makes one run of every few, and stops as soon as one merge can take all that are left.
func (s *externalSort) mergePass(ways int) (err error) {
	rest := s.runs
	s.runs = nil
	if len(rest) > ways*ways {
		// Every run will be copied, so their file can go.
		defer s.file.Close()
		if s.file, err = s.b.newFile(); err != nil {
			return err
		}
	}
	for len(rest) > 0 && len(s.runs)+len(rest) > ways {
		some := min(ways, len(rest), len(s.runs)+len(rest)-ways+1)
		if err := s.writeRun(s.merge(rest[:some])); err != nil {
			return err
		}
		rest = rest[some:]
	}
	s.runs = append(s.runs, rest...)
	return nil
}

// merger merges runs a round at a time, so that it can use the sort's loops over columns. Of the blocks in
// hand, one ends first. No row still on disk comes before that end, so a round sorts all rows up to it.
type merger struct {
	order  []orderKey
	runs   []*mergedRun
	sorter sorter
	// rest is the rows of the round that are yet to be given, in order.
	rest     []int32
	gatherer Gatherer
}

// mergedRun has its next rows in block, from a row on.
type mergedRun struct {
	reader *spill.Reader
	block  *vector.Batch
	from   int
}

func (s *externalSort) merge(runs []*spill.Tape) batchReader {
	m := &merger{order: s.order, sorter: sorter{query: s.b.Query, rows: vector.NewBatch(s.columns)}}
	for _, run := range runs {
		m.runs = append(m.runs, &mergedRun{reader: run.NewReader(), block: &vector.Batch{}})
	}
	return m.next
}

func (m *merger) next() (_ *vector.Batch, err error) {
	if len(m.rest) == 0 {
		// A round has about a block of rows, which may be too few to sort efficiently.
		m.sorter.rows.Reset()
		for rounds := 0; rounds <= len(m.runs)/2 && m.sorter.rows.Len < vector.BatchRows; rounds++ {
			if err := m.refill(); err != nil {
				return nil, err
			}
			if len(m.runs) > 0 {
				m.takeRound()
			}
		}
		if m.rest, err = m.sorter.sorted(m.order); err != nil || len(m.rest) == 0 {
			return nil, err
		}
	}
	rows := m.rest[:min(len(m.rest), vector.BatchRows)]
	m.rest = m.rest[len(rows):]
	return m.gatherer.Rows(m.sorter.rows, rows), nil
}

func (m *merger) refill() (err error) {
	for _, run := range m.runs {
		if run.from < run.block.Len {
			continue
		}
		if run.block, err = run.reader.Next(); err != nil {
			return err
		}
		run.from = 0
	}
	m.runs = slices.DeleteFunc(m.runs, func(run *mergedRun) bool { return run.block == nil })
	return nil
}

// takeRound gives the sorter a round's rows.
func (m *merger) takeRound() {
	first, end := 0, m.runs[0].block
	for i, run := range m.runs {
		if compareRows(m.order, run.block, run.block.Len-1, end, end.Len-1) < 0 {
			first, end = i, run.block
		}
	}
	for i, run := range m.runs {
		// A later run's ties with the end must wait for those in the next block of the first.
		waits := func(n int) bool {
			c := compareRows(m.order, run.block, run.from+n, end, end.Len-1)
			return c > 0 || c == 0 && i > first
		}
		// Of many runs, most give only a few rows.
		left, within := run.block.Len-run.from, 1
		for within <= left && !waits(within-1) {
			within *= 4
		}
		if count := sort.Search(min(within-1, left), waits); count > 0 {
			m.sorter.rows.AppendRange(run.block, run.from, run.from+count)
			run.from += count
		}
	}
}
