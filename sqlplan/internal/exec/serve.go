package exec

import (
	"context"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/fragment"
)

// Head returns the node that a request's Head describes, over its plan.
type Head func(data []byte, input plan.Node) (plan.Node, error)

// frameBytes is about the most that a frame's rows take in memory.
const frameBytes = 512 << 10

// Serve runs the work that another node has sent for a share of a stream, and replies with its rows.
func Serve(ctx context.Context, snapshot archive.Snapshot, stream *catalog.Relation, work []byte, head Head, reply func([]byte) error) (err error) {
	defer recoverTo(&err)
	request, err := fragment.Unmarshal(ctx, work)
	if err != nil {
		return err
	}
	node, err := fragment.Decode(request.Plan, stream)
	if err != nil {
		return err
	}
	out := &frameWriter{reply: reply}
	var notices []*sqlerr.Error
	if err := runShare(request, snapshot, node, head, []Sink{out.add}, func(notice *sqlerr.Error) { notices = append(notices, notice) }); err != nil {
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

// runShare runs a plan over the readings that a snapshot has on this node.
func runShare(r *fragment.Request, snapshot archive.Snapshot, node plan.Node, head Head, sinks []Sink, notice func(*sqlerr.Error)) (err error) {
	q := &Query{Env: r.Env, Params: r.Params, Snapshot: snapshot, MemoryLimit: r.MemoryLimit, Workers: r.Workers, OnNotice: notice, inShare: true}
	q.FastPaths = r.FastPaths
	b := q.Builder()
	if r.Head != nil {
		if node, err = head(r.Head, node); err != nil {
			return err
		}
	} else {
		// Not through Hint, since the times must hold even without fast paths.
		hints := ScanHints{Narrow: []func(Extent) Extent{func(e Extent) Extent { return e.Within(r.From, r.To) }}}
		if r.Newest > 0 {
			hints.newest = &r.Newest
		}
		b.hints = map[*plan.Scan]ScanHints{scanBelow(node): hints}
	}
	op, err := b.Build(node)
	if err != nil {
		return err
	}
	return op.Run(sinks)
}

func scanBelow(node plan.Node) (scan *plan.Scan) {
	contains(node, func(n plan.Node) (found bool) {
		scan, found = n.(*plan.Scan)
		return found
	})
	return scan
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
	bytes := BatchBytes(batch)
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
