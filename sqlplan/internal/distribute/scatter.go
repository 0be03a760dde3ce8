package distribute

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"lacuna/archive"
	"lacuna/internal/bug"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
)

// aheadFrames is how far an owner may get ahead of the sink that takes its rows.
const aheadFrames = 8

// scatter runs an exchange's fragment at every owner at once. A share is the channels that one owner has.
type scatter struct {
	b       *exec.Builder
	node    *physical.Exchange
	params  *exec.Programs
	profile *exec.Profile // nil without EXPLAIN ANALYZE
}

// complete fills in what a request takes from the query.
func (s *scatter) complete(r *request) (err error) {
	r.Plan, r.Env, r.ParamTypes = s.node.Encoded, s.b.Env, exec.TypesOfExprs(s.node.Params)
	r.MemoryLimit, r.FastPaths, r.Workers = s.b.Env.Memory.Limit(), s.b.FastPaths, s.b.Workers
	r.Params, err = s.params.Values()
	return err
}

// runOnNothing gives the rows of the plan over no readings, of which an aggregate may have one.
func (s *scatter) runOnNothing(sinks []exec.Sink) error {
	r := request{From: catalog.Forever, To: catalog.Always}
	if err := s.complete(&r); err != nil {
		return err
	}
	r.FastPaths = false // which would ask every node for its size
	return runFragment(&r, s.b.Snapshot, s.node.Fragment, sinks, s.b.Notice)
}

// run gives each sink whole shares, in order. The caller sets the request's times, or its label.
func (s *scatter) run(shares []archive.Share, r request, sinks []exec.Sink) error {
	if err := s.complete(&r); err != nil {
		return err
	}
	if len(shares) == 1 && shares[0].Here != nil {
		return s.runHere(shares[0], r, sinks)
	}
	work, err := r.marshal()
	if err != nil {
		return err
	}
	var group sync.WaitGroup
	defer group.Wait()
	ctx, stop := context.WithCancel(cmp.Or(s.b.Env.Context, context.Background()))
	defer stop()
	env := *r.Env
	env.Context, r.Env = ctx, &env
	feeds := make([]shareFeed, len(shares))
	for i, share := range shares {
		feed := &feeds[i]
		feed.batches = make(chan *vector.Batch, aheadFrames)
		group.Go(func() {
			defer close(feed.batches)
			defer bug.RecoverTo(&feed.err)
			feed.err = s.fetch(share, &r, work, func(batch *vector.Batch) error { return feed.put(ctx, batch) })
		})
	}
	return s.deliver(ctx, stop, feeds, sinks)
}

func (s *scatter) runHere(share archive.Share, r request, sinks []exec.Sink) error {
	r.FastPaths = r.FastPaths && !share.Unserved // they would ask every node for its size
	return runFragment(&r, share.Here, s.node.Fragment, sinks, s.b.Notice)
}

// shareFeed carries one share's rows. Err is set once batches is closed.
type shareFeed struct {
	batches chan *vector.Batch
	err     error
}

func (f *shareFeed) put(ctx context.Context, batch *vector.Batch) error {
	select {
	case f.batches <- batch:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// fetch runs one share, and gives keep batches of its own.
func (s *scatter) fetch(share archive.Share, r *request, work []byte, keep exec.Sink) error {
	columns := plan.TypesOf(s.node.Columns())
	if share.Here != nil {
		return s.runHere(share, *r, []exec.Sink{func(batch *vector.Batch) error { return keep(copyOf(batch, columns)) }})
	}
	s.count(1, 0, 0)
	return share.Run(r.Env.Context, work, func(frame []byte) error {
		if notice, ok := bytes.CutPrefix(frame, []byte{noticeFrame}); ok {
			message, hint, _ := strings.Cut(string(notice), "\x00")
			s.b.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "%s", message).WithHint("%s", hint))
			return nil
		}
		batch, err := archive.ReadBatch(bytes.TrimPrefix(frame, []byte{rowsFrame}), columns)
		if err != nil {
			return err
		}
		s.count(0, batch.Len, len(frame))
		return keep(batch)
	})
}

func (s *scatter) count(calls, rows, size int) {
	if s.profile != nil {
		s.profile.Received.Add(int64(calls), int64(rows), int64(size))
	}
}

func copyOf(batch *vector.Batch, columns []types.Type) *vector.Batch {
	kept := vector.NewBatch(columns)
	kept.AppendRange(batch, 0, batch.Len)
	return kept
}

// deliver deals the feeds to the sinks. The first to fail stops all the others, whose errors then mean nothing.
func (s *scatter) deliver(ctx context.Context, stop func(), feeds []shareFeed, sinks []exec.Sink) error {
	var (
		first   error
		failing sync.Once
	)
	workers := min(len(sinks), len(feeds))
	drain := func(worker int) (err error) {
		defer bug.RecoverTo(&err)
		for feed := range slices.Chunk(feeds[worker:], workers) {
			for batch := range feed[0].batches {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := sinks[worker](batch); err != nil {
					return err
				}
			}
			if feed[0].err != nil {
				return feed[0].err
			}
		}
		return nil
	}
	_ = exec.Parallel(workers, func(worker int, _ func() bool) error {
		if err := drain(worker); err != nil {
			failing.Do(func() { first = err })
			stop()
		}
		return nil
	})
	if cancelled := s.b.Err(); first != nil && cancelled != nil {
		return cancelled
	}
	return first
}
