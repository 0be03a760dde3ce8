package threeval

import (
	"slices"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/exec"
)

// sureProbe joins batches of sure left rows. It belongs to one worker.
type sureProbe struct {
	*join
	keys     *exec.Programs
	residual *eval.Program // nil if there is none
	pairs    *vector.Batch
	matched  []bool
	alone    []int32
	key      []nullsem.Value
	// Pairs and lone rows have different columns.
	gatherPairs, gatherAlone exec.Gatherer
}

func (j *join) newSureProbe() (_ *sureProbe, err error) {
	left := j.node.Left.Columns()
	both := slices.Concat(left, j.node.Right.Columns())
	p := &sureProbe{join: j, pairs: exec.NewBatch(both), key: make([]nullsem.Value, len(j.keys.Left))}
	if p.keys, err = j.CompileAll(plainExprs(j.keys.Left), left); err == nil && len(j.keys.Residual) > 0 {
		p.residual, err = j.Compile(plainExpr(plan.AllOf(j.keys.Residual)), both)
	}
	return p, err
}

func (p *sureProbe) start(sink exec.Sink, emit rowSink) exec.Sink {
	prober := p.table.NewProber()
	return func(batch *vector.Batch) error {
		keys, err := p.keys.Eval(batch)
		if err != nil {
			return err
		}
		p.matched = append(p.matched[:0], make([]bool, batch.Len)...)
		done := p.matched
		if p.pairing().wantsPairs() {
			done = nil
		}
		err = prober.Probe(keys, done, func(left, right []int32) error { return p.sendPairs(batch, left, right, sink) })
		if err != nil {
			return err
		}
		return p.sendRest(batch, keys, sink, emit)
	}
}

func (p *sureProbe) sendPairs(batch *vector.Batch, left, right []int32, sink exec.Sink) error {
	if err := p.Err(); err != nil {
		return err
	}
	wanted := p.pairing().wantsPairs()
	if wanted || p.residual != nil {
		p.pairs.Reset()
		for i, col := range p.pairs.Cols {
			if i < len(batch.Cols) {
				col.AppendRows(batch.Cols[i], left)
			} else {
				col.AppendRows(p.table.Rows().Cols[i-len(batch.Cols)], right)
			}
		}
		p.pairs.Len = len(left)
	}
	if p.residual == nil {
		for _, row := range left {
			p.matched[row] = true
		}
		if !wanted || len(left) == 0 {
			return nil
		}
		return sink(p.pairs)
	}
	passed, err := p.residual.Select(p.pairs)
	for _, pair := range passed {
		p.matched[left[pair]] = true
	}
	if err != nil || !wanted {
		return err
	}
	return p.gatherPairs.Pass(p.pairs, passed, sink)
}

// sendRest meets each left row with the doubtful right rows, and sends those that stand alone.
func (p *sureProbe) sendRest(batch, keys *vector.Batch, sink exec.Sink, emit rowSink) error {
	kind, pairing := p.node.Kind, p.pairing()
	if kind == plan.InnerJoin && len(p.doubtful) == 0 {
		return nil
	}
	p.alone = p.alone[:0]
	for i, matched := range p.matched {
		var doubtful []int32
		if len(p.doubtful) > 0 && (!matched || pairing.wantsPairs()) {
			for k, col := range keys.Cols {
				p.key[k] = nullsem.Exact(col.Value(i))
			}
			doubtful = p.overlapping(p.key, p.doubtfulIndex.Find(p.key))
		}
		if len(doubtful) > 0 {
			if err := pairing.match(rowAt(batch, i), candidates{doubtful: p.doubtful, doubtfulRows: doubtful}, matched, emit); err != nil {
				return err
			}
		} else if kind != plan.InnerJoin && matched == (kind == plan.SemiJoin) {
			p.alone = append(p.alone, int32(i))
		}
	}
	if kind != plan.LeftJoin || len(p.alone) == 0 {
		return p.gatherAlone.Pass(batch, p.alone, sink)
	}
	p.pairs.Reset()
	for i, col := range p.pairs.Cols {
		if i < len(batch.Cols) {
			col.AppendRows(batch.Cols[i], p.alone)
			continue
		}
		for range p.alone {
			col.Append(types.Null)
		}
	}
	p.pairs.Len = len(p.alone)
	return sink(p.pairs)
}
