package exec

import (
	"lacuna/internal/lists"
	"lacuna/internal/spill"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// An operator takes a batch, and then asks whether what it holds still fits. If not, it spills in
// one of three ways: to a Spool, to Partitions, or to an externalSort. It never spills beforehand.

const (
	// leastSpillBytes is too little to be worth a file.
	leastSpillBytes = 16 << 10
	// workingBytes is allowed for the batch or two that any operator has in hand.
	workingBytes = 1 << 20
	// fanOut is how many partitions rows are dealt to.
	fanOut = 64
	// maxLevel is how often a partition may be partitioned again.
	maxLevel = 8
)

// Fits resizes memory and reports true, unless its holder should spill instead.
func (q *Query) Fits(memory *Memory, size int64) (bool, error) {
	switch {
	case q.Env.Disk == nil:
		return true, memory.Resize(size)
	case size <= leastSpillBytes:
		memory.Set(size)
		return true, nil
	}
	fits, err := memory.TryResize(size)
	if err != nil && sqlerr.Is(err, sqlerr.OutOfMemory) {
		return false, nil
	}
	return fits, err
}

// MustFit resizes the memory of a holder that has spilled all it can, or fails.
func MustFit(memory *Memory, size int64) error { return memory.Resize(max(0, size-workingBytes)) }

// withSlack allows for the capacity that append leaves unused.
func withSlack(bytes int64) int64 { return bytes + bytes/4 }

// blockBytes is small enough for a block of each partition, or of each run in a merge, to be in memory at once.
func (q *Query) blockBytes() int64 { return min(max(q.Env.Memory.Share()/1024, 2<<10), 128<<10) }

func (b *Builder) newFile() (*spill.File, error) {
	if b.spills == nil {
		return b.Env.Disk.Create(b.Env.Context, nil)
	}
	return b.Env.Disk.Create(b.Env.Context, &b.spills.Spilled)
}

// Replay returns an operator that gives a finished tape's rows.
func Replay(tape *spill.Tape) Operator {
	return OperatorFunc(func(sinks []Sink) error { return tape.Each(sinks[0]) })
}

// Spool keeps rows in the order in which they came, in memory for as long as they fit.
// Add them and call Finish. Any number of goroutines may then run it.
type Spool struct {
	b      *Builder
	rows   *vector.Batch
	memory *Memory
	file   *spill.File
	tape   *spill.Tape
}

// NewSpool returns an empty spool. Reset it after use.
func (b *Builder) NewSpool(columns []types.Type) *Spool {
	return &Spool{b: b, rows: vector.NewBatch(columns), memory: b.NewMemory()}
}

// Add is a Sink.
func (s *Spool) Add(batch *vector.Batch) error {
	if s.tape != nil {
		return s.tape.Add(batch)
	}
	s.rows.AppendRange(batch, 0, batch.Len)
	if fits, err := s.b.Fits(s.memory, s.memory.Held()+withSlack(BatchBytes(batch))); fits || err != nil {
		return err
	}
	rows := s.rows
	s.rows = vector.NewBatch(typesIn(rows))
	defer s.memory.Release()
	return s.Spill(rows)
}

// Spill puts the first rows of an empty spool in a file, where later ones go too.
func (s *Spool) Spill(rows *vector.Batch) (err error) {
	if s.file, err = s.b.newFile(); err != nil {
		return err
	}
	s.tape = s.file.NewTape(typesIn(s.rows), s.b.blockBytes())
	return s.b.Emit(rows, s.tape.Add)
}

// Finish ends the adding.
func (s *Spool) Finish() error {
	if s.tape == nil {
		return nil
	}
	return s.tape.Finish()
}

// Run implements Operator.
func (s *Spool) Run(sinks []Sink) error {
	if s.tape == nil {
		return s.b.Emit(s.rows, sinks[0])
	}
	return s.tape.Each(sinks[0])
}

// Reset empties the spool.
func (s *Spool) Reset() {
	s.file.Close()
	s.file, s.tape, s.rows = nil, nil, emptied(s.rows, s.memory)
}

// keptBufferBytes is the most that an operator keeps, uncounted, for its next run.
const keptBufferBytes = 8 << 20

// emptied releases the memory of some rows, and returns an empty batch like them.
func emptied(rows *vector.Batch, memory *Memory) *vector.Batch {
	defer memory.Release()
	if memory.Held() > keptBufferBytes {
		return vector.NewBatch(typesIn(rows))
	}
	rows.Reset()
	return rows
}

func typesIn(batch *vector.Batch) []types.Type {
	return lists.Map(batch.Cols, func(v *vector.Vector) types.Type { return v.Type })
}

// Partitions deals rows to tapes by the hash of their keys. Equal keys get the same tape
// in all Partitions of one level, and are dealt afresh at the next. Rows keep their order.
type Partitions struct {
	b       *Builder
	columns []types.Type
	level   int
	memory  *Memory
	// file is nil until there are rows.
	file   *spill.File
	tapes  []*spill.Tape
	hasher GroupFinder
	dealt  [fanOut][]int32
}

// NewPartitions returns empty partitions for rows of the given columns. Close them after use.
func (b *Builder) NewPartitions(columns []types.Type, level int) *Partitions {
	return &Partitions{b: b, columns: columns, level: level, memory: b.NewMemory()}
}

func (p *Partitions) open() (err error) {
	if p.file != nil {
		return nil
	}
	if p.file, err = p.b.newFile(); err != nil {
		return err
	}
	block := p.b.blockBytes()
	for range fanOut {
		p.tapes = append(p.tapes, p.file.NewTape(p.columns, block))
	}
	p.memory.Set(min(fanOut*block, p.b.Env.Memory.Share()/16))
	return nil
}

// add deals every row of a batch. Keys has a row for each.
func (p *Partitions) add(keys, batch *vector.Batch) error {
	return p.addRows(keys, batch, rowNumbers(batch.Len))
}

// AddAll deals an operator's rows, by the keys that some programs compute.
func (p *Partitions) AddAll(rows Operator, keys *Programs) error {
	return rows.Run([]Sink{func(batch *vector.Batch) error {
		keys, err := keys.Eval(batch)
		if err != nil {
			return err
		}
		return p.add(keys, batch)
	}})
}

func (p *Partitions) addRows(keys, batch *vector.Batch, rows []int32) error {
	if len(rows) == 0 {
		return nil
	}
	if err := p.open(); err != nil {
		return err
	}
	p.hasher.hash(keys, rows)
	for i, hash := range p.hasher.hashes {
		part := mix(hash, uint64(p.level)) % fanOut
		p.dealt[part] = append(p.dealt[part], rows[i])
	}
	for part, rows := range p.dealt {
		if p.dealt[part] = rows[:0]; len(rows) > 0 {
			if err := p.tapes[part].AddRows(batch, rows); err != nil {
				return err
			}
		}
	}
	return p.b.Err()
}

// isUsed reports whether any row has been added.
func (p *Partitions) isUsed() bool { return p.file != nil }

// Dominates reports whether one of the finished tapes has so much of all rows that dealing it again would not pay.
func (p *Partitions) Dominates(tape *spill.Tape) bool {
	var total int64
	for _, other := range p.tapes {
		total += other.Rows()
	}
	return tape.Rows() > total/4*3 || p.level == maxLevel && tape.Rows() > 0
}

// Close frees the tapes. Nil partitions may be closed.
func (p *Partitions) Close() {
	if p != nil {
		p.file.Close()
		p.memory.Release()
	}
}

// EachPartition finishes some Partitions of one level, and calls use with their first tapes, their second, and so on.
func EachPartition(all []*Partitions, use func(tapes []*spill.Tape) error) error {
	for _, p := range all {
		if err := p.open(); err != nil {
			return err
		}
		for _, tape := range p.tapes {
			if err := tape.Finish(); err != nil {
				return err
			}
		}
		p.memory.Release()
	}
	for part := range fanOut {
		if err := use(lists.Map(all, func(p *Partitions) *spill.Tape { return p.tapes[part] })); err != nil {
			return err
		}
	}
	return nil
}

var batchRows = lists.Positions[int32](2 * vector.BatchRows)

// rowNumbers returns the numbers from 0 to n-1, read-only.
func rowNumbers(n int) []int32 {
	if n <= len(batchRows) {
		return batchRows[:n]
	}
	return lists.Positions[int32](n)
}
