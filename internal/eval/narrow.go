package eval

import (
	"errors"
	"slices"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// An expression such as length(doc::text) makes a large value for each row, only to drop it. So that
// a batch's worth of those is never held at once, a program that meets them starts again, a few rows at a time.
// It does so too if it is given large values, of which a batch may take minutes just to compare.
const (
	largeValueBytes = 32 << 10
	wideBytes       = 8 << 20
	narrowRows      = 16
)

var errTooWide = errors.New("the values of a whole batch take too much memory")

// workspace is what the nodes of one program share.
type workspace struct {
	calls []*call
	// volatile is whether starting again would repeat an effect, and mayRestart whether a call may ask for it now.
	volatile, mayRestart bool
	// idle is whether the program only hands on a column or a constant.
	idle bool
}

func (w *workspace) begin(rows int) { w.mayRestart = !w.volatile && !w.idle && rows > narrowRows }

// check takes a sample of an input's values.
func (w *workspace) check(sample types.Value) error {
	if w.mayRestart && sample.Bytes() > largeValueBytes {
		return errTooWide
	}
	return nil
}

// release gives back the memory of the calls' results: all, or those that depend on the row.
func (w *workspace) release(all bool) {
	for _, n := range w.calls {
		if all || !n.once {
			n.release()
		}
	}
}

// narrowly calls work on a few of the rows at a time.
func (p *Program) narrowly(batch *vector.Batch, rows []int32, work func(rows []int32) error) error {
	p.begin(narrowRows)
	defer p.release(false)
	for few := range slices.Chunk(listRows(nil, batch, rows), narrowRows) {
		if err := p.env.Err(); err != nil {
			return err
		}
		if err := work(few); err != nil {
			return err
		}
	}
	return nil
}

func (p *Program) eval(batch *vector.Batch, rows []int32) (*vector.Vector, error) {
	p.begin(count(batch, rows))
	p.joined.Release()
	result, err := p.root.Eval(batch, rows)
	if !errors.Is(err, errTooWide) {
		return result, err
	}
	result = vector.New(p.empty.Type)
	return result, p.narrowly(batch, rows, func(rows []int32) error {
		part, err := p.root.Eval(batch, rows)
		if err != nil {
			return err
		}
		result.AppendRange(part, 0, len(rows))
		return p.joined.Grow(part.Bytes(0, len(rows)))
	})
}

func (p *Program) pick(batch *vector.Batch) ([]int32, error) {
	p.begin(batch.Len)
	picked, err := p.filter.pick(batch, nil, true)
	if !errors.Is(err, errTooWide) {
		return picked, err
	}
	picked = nil
	err = p.narrowly(batch, nil, func(rows []int32) error {
		part, err := p.filter.pick(batch, rows, true)
		picked = append(picked, part...)
		return err
	})
	return picked, err
}
