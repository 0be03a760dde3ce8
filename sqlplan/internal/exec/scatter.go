package exec

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/fragment"
)

// Shipment is a plan that other nodes can run.
type Shipment struct {
	node    plan.Node
	encoded json.RawMessage
	// params are what its parameters stand for, to be computed here before each run.
	params []plan.Expr
}

// Ship prepares a chain of nodes over a stream's scan, or returns nil if it can't travel.
func (q *Query) Ship(node plan.Node) *Shipment {
	s, outer := &Shipment{}, plan.OuterColumns(node)
	param := func(e plan.Expr) plan.Expr {
		s.params = append(s.params, e)
		return &plan.Param{Index: len(s.params) - 1, Of: e.Type()}
	}
	var inExpr func(plan.Expr) plan.Expr
	inExpr = func(e plan.Expr) plan.Expr {
		_, isParam := e.(*plan.Param)
		if ref, isRef := e.(*plan.Ref); isParam || isRef && outer.Has(ref.Column.ID) {
			return param(e)
		}
		return plan.MapArgs(e, inExpr)
	}
	var inNode func(plan.Node) plan.Node
	inNode = func(node plan.Node) plan.Node { return plan.Map(node, inNode, inExpr) }
	if limit, ok := node.(*plan.Limit); ok && limit.Count != nil && limit.Offset == nil && len(subqueriesOf(limit.Count)) == 0 {
		// Such a count is always computed, and may be one that only this node knows how to.
		s.node = &plan.Limit{Input: inNode(limit.Input), Count: param(limit.Count), Ties: limit.Ties}
	} else {
		s.node = inNode(node)
	}
	var ok bool
	if s.encoded, ok = fragment.Encode(s.node); !ok || !fragment.CanShipEnv(q.Env) {
		return nil
	}
	return s
}

// aheadFrames is how far an owner may get ahead of the sink that takes its rows.
const aheadFrames = 8

// Scatter runs a shipment on every share at once.
type Scatter struct {
	b        *Builder
	shipment *Shipment
	params   *Programs
	head     Head
	columns  []plan.Column
	profile  *nodeProfile
}

// NewScatter prepares the runs of a shipment, whose rows are those of node. Head may be nil.
func (b *Builder) NewScatter(node plan.Node, shipment *Shipment, head Head) (*Scatter, error) {
	params, err := b.CompileAll(shipment.params, nil)
	return &Scatter{b: b, shipment: shipment, params: params, head: head, columns: node.Columns(), profile: b.profileOf(node)}, err
}

// complete fills in what a request takes from the query.
func (s *Scatter) complete(r *fragment.Request) error {
	r.Plan, r.Env, r.ParamTypes = s.shipment.encoded, s.b.Env, typesOfExprs(s.shipment.params)
	r.MemoryLimit, r.FastPaths, r.Workers = s.b.MemoryLimit, s.b.FastPaths, s.b.Workers
	for _, param := range s.params.programs {
		value, err := param.Value()
		if err != nil {
			return err
		}
		r.Params = append(r.Params, value)
	}
	return nil
}

// runOnNothing gives the rows of the plan over no readings, of which an aggregate may have one.
func (s *Scatter) runOnNothing(sinks []Sink) error {
	request := fragment.Request{From: catalog.Forever, To: catalog.Always}
	if err := s.complete(&request); err != nil {
		return err
	}
	request.FastPaths = false // which would ask every node for its size
	return runShare(&request, s.b.Snapshot, s.shipment.node, s.head, sinks, s.b.Notice)
}

// Run gives each sink whole shares, in order. The caller sets the request's times and head.
func (s *Scatter) Run(shares []archive.Share, request fragment.Request, sinks []Sink) error {
	if err := s.complete(&request); err != nil {
		return err
	}
	if len(shares) == 1 && shares[0].Here != nil {
		return s.runHere(shares[0], request, sinks)
	}
	work, err := request.Marshal()
	if err != nil {
		return err
	}
	var group sync.WaitGroup
	defer group.Wait()
	ctx, stop := context.WithCancel(contextOf(s.b.Env))
	defer stop()
	env := *request.Env
	env.Context, request.Env = ctx, &env
	feeds := make([]shareFeed, len(shares))
	for i, share := range shares {
		feed := &feeds[i]
		feed.batches = make(chan *vector.Batch, aheadFrames)
		group.Go(func() {
			defer close(feed.batches)
			defer recoverTo(&feed.err)
			feed.err = s.fetch(share, &request, work, func(batch *vector.Batch) error { return feed.put(ctx, batch) })
		})
	}
	return s.deliver(ctx, stop, feeds, sinks)
}

func (s *Scatter) runHere(share archive.Share, request fragment.Request, sinks []Sink) error {
	request.FastPaths = request.FastPaths && !share.Unserved // they would ask every node for its size
	return runShare(&request, share.Here, s.shipment.node, s.head, sinks, s.b.Notice)
}

func contextOf(env *builtin.Env) context.Context {
	if env.Context == nil {
		return context.Background()
	}
	return env.Context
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
func (s *Scatter) fetch(share archive.Share, request *fragment.Request, work []byte, keep Sink) error {
	columns := TypesOf(s.columns)
	if share.Here != nil {
		return s.runHere(share, *request, []Sink{func(batch *vector.Batch) error { return keep(copyOf(batch, columns)) }})
	}
	s.count(1, 0, 0)
	return share.Run(request.Env.Context, work, func(frame []byte) error {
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

func (s *Scatter) count(calls, rows, size int) {
	if s.profile != nil {
		s.profile.received.add(calls, rows, size)
		s.b.received.add(calls, rows, size)
	}
}

func copyOf(batch *vector.Batch, columns []types.Type) *vector.Batch {
	kept := vector.NewBatch(columns)
	kept.AppendRange(batch, 0, batch.Len)
	return kept
}

// deliver deals the feeds to the sinks. The first to fail stops all the others, whose errors then mean nothing.
func (s *Scatter) deliver(ctx context.Context, stop func(), feeds []shareFeed, sinks []Sink) error {
	var (
		first   error
		failing sync.Once
	)
	workers := min(len(sinks), len(feeds))
	drain := func(worker int) (err error) {
		defer recoverTo(&err)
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
	_ = Parallel(workers, func(worker int, _ func() bool) error {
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
