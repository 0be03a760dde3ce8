package distribute

import (
	"context"

	"lacuna/archive"
	"lacuna/internal/bug"
	"lacuna/internal/catalog"
	"lacuna/internal/memory"
	"lacuna/internal/plan"
	"lacuna/internal/spill"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/threeval"
)

// frameBytes is about the most that a frame's rows take in memory.
const frameBytes = 512 << 10

// Serve runs the fragment that another node has sent for a share of a stream, and replies with its rows.
func Serve(ctx context.Context, budget *memory.Budget, disk *spill.Disk, snapshot archive.Snapshot, stream *catalog.Relation, work []byte, reply func([]byte) error) (err error) {
	defer bug.RecoverTo(&err)
	ctx, closeFiles := context.WithCancel(ctx)
	defer closeFiles()
	request, err := unmarshalRequest(ctx, work)
	if err != nil {
		return err
	}
	request.Env.Memory, request.Env.Disk = budget.Open(ctx, memory.Fragments, request.MemoryLimit), disk
	defer request.Env.Memory.Close()
	node, err := decodePlan(request.Plan, stream)
	if err != nil {
		return err
	}
	out := &frameWriter{reply: reply}
	var notices []*sqlerr.Error
	if err := runFragment(request, snapshot, node, []exec.Sink{out.add}, func(notice *sqlerr.Error) { notices = append(notices, notice) }); err != nil {
		return err
	}
	for _, notice := range notices {
		if err := reply(append([]byte{noticeFrame}, notice.Message+"\x00"+notice.Hint...)); err != nil {
			return err
		}
	}
	return out.flush()
}

// A frame begins with its kind.
const (
	rowsFrame byte = iota
	// noticeFrame has a message and a hint, with a zero byte between them.
	noticeFrame
)

// runFragment plans and runs a fragment over the readings that a snapshot has on this node.
func runFragment(r *request, snapshot archive.Snapshot, node plan.Node, sinks []exec.Sink, notice func(*sqlerr.Error)) (err error) {
	q := &exec.Query{Env: r.Env, Params: r.Params, Snapshot: snapshot, Workers: r.Workers, OnNotice: notice, IsFragment: true}
	q.FastPaths, q.BuildOther = r.FastPaths, buildOverTime
	if r.Label != nil {
		if node, err = r.Label.decode(node); err != nil {
			return err
		}
	}
	node = q.Plan(node)
	var op exec.Operator
	if label, ok := node.(*physical.Label); ok {
		op, err = threeval.Build(q.Builder(), label, &r.Label.Window)
	} else {
		scan := physical.FirstScan(node)
		scan.Newest = max(scan.Newest, r.Newest)
		op, err = q.Builder().Narrowing(scan, r.narrow).Build(node)
	}
	if err != nil {
		return err
	}
	return op.Run(sinks)
}

// buildOverTime is a fragment's exec.Query.BuildOther. Its label is built apart, and it has no exchange.
func buildOverTime(b *exec.Builder, node plan.Node) (exec.Operator, error) {
	n, ok := node.(*plan.OverTime)
	if !ok {
		return nil, notUnderstood("its plan")
	}
	return threeval.BuildOverTime(b, n)
}

// frameWriter gathers small batches, and cuts large ones, into frames.
type frameWriter struct {
	reply func([]byte) error
	rows  *vector.Batch
	bytes int64
}

// add sends the first batch at once, since it may be all that is wanted.
func (f *frameWriter) add(batch *vector.Batch) error {
	first := f.rows == nil
	if first {
		f.rows = &vector.Batch{}
		for _, column := range batch.Cols {
			f.rows.Cols = append(f.rows.Cols, vector.New(column.Type))
		}
	}
	bytes := exec.BatchBytes(batch)
	step := max(1, batch.Len/int(1+bytes/frameBytes))
	for from := 0; from < batch.Len; from += step {
		to := min(from+step, batch.Len)
		f.rows.AppendRange(batch, from, to)
		f.bytes += bytes * int64(to-from) / int64(batch.Len)
		if first || f.rows.Len >= vector.BatchRows || f.bytes >= frameBytes/2 {
			if err := f.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *frameWriter) flush() error {
	if f.rows == nil || f.rows.Len == 0 {
		return nil
	}
	frame := archive.AppendBatch([]byte{rowsFrame}, f.rows)
	f.rows.Reset()
	f.bytes = 0
	return f.reply(frame)
}
