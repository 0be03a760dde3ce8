package exec

import (
	"lacuna/archive"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/physical"
)

// keptRows is the size of the largest table that stays decoded for a subquery's later runs.
const keptRows = 1 << 15

type tableScan struct {
	*scanner
	// key is set if the conditions fix the columns of a unique index.
	key  *Programs
	scan archive.Scan
	kept *vector.Batch
}

func (b *Builder) newTableScan(n *physical.Scan) (_ Operator, err error) {
	t := &tableScan{}
	if t.scanner, err = b.newScanner(n, nil); err == nil && n.Index != nil {
		t.key, err = b.CompileAll(n.Key, nil)
	}
	return t, err
}

// Run implements Operator.
func (t *tableScan) Run(sinks []Sink) (err error) {
	switch {
	case t.key != nil:
		return t.lookUp(sinks[0])
	case t.scan == nil:
		if t.scan, err = t.b.Snapshot.Scan(t.node.Relation, archive.ScanSpec{Columns: t.source}); err != nil {
			return err
		}
		return t.run(t.scan, sinks)
	case t.kept == nil && (t.scan.Rows() > keptRows || t.scan.Rows()*int64(len(t.read))*wordBytes > t.b.Env.Memory.Share()/16):
		return t.run(t.scan, sinks)
	case t.kept == nil:
		if t.kept, err = Collect(OperatorFunc(t.readAll), t.read, t.b.NewMemory()); err != nil {
			return err
		}
	}
	return t.b.Emit(t.kept, func(batch *vector.Batch) error { return t.workers[0].pass(batch, sinks[0]) })
}

func (t *tableScan) readAll(sinks []Sink) error {
	reader := t.scan.NewCursor()
	for part := range t.scan.Parts() {
		if err := reader.Read(part, nil, sinks[0]); err != nil {
			return err
		}
	}
	return nil
}

func (t *tableScan) lookUp(sink Sink) error {
	if t.b.Snapshot.RowCount(t.node.Relation) == 0 {
		return nil
	}
	key, err := keyValues(t.key)
	if key == nil {
		return err
	}
	id, row, err := t.b.Snapshot.Lookup(t.node.Relation, t.node.Index.ID, key)
	if row == nil {
		return err
	}
	batch := NewBatch(t.read)
	for i, column := range t.source {
		if column == plan.RowID {
			batch.Cols[i].Append(types.NewInt(id))
		} else {
			batch.Cols[i].Append(row[column])
		}
	}
	batch.Len = 1
	return t.workers[0].pass(batch, sink)
}
