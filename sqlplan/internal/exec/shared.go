package exec

import (
	"maps"
	"sync"

	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// sharedKey names a result that every worker, and every reference to it, shares:
// that of a CTE or of an uncorrelated subquery, under the scope that it depends on.
type sharedKey struct {
	share    *plan.Share
	subquery *plan.Subquery
	scope    *eval.Scope
}

type sharedRows struct {
	scope *eval.Scope

	mu      sync.Mutex // guards the fields below
	memory  *Memory
	result  *sharedResult
	version uint64
}

// sharedResult is immutable once computed.
type sharedResult struct {
	value types.Value
	rows  *vector.Batch
	// spool has the rows of a CTE.
	spool *Spool
	// keys holds the hashed values of an IN, and hasNull is whether any is NULL.
	keys    *GroupTable
	hasNull bool
}

func (q *Query) share(key sharedKey) *sharedRows {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.shared == nil {
		q.shared = map[sharedKey]*sharedRows{}
	}
	if q.shared[key] == nil {
		q.shared[key] = &sharedRows{scope: key.scope, memory: q.NewMemory()}
	}
	return q.shared[key]
}

// get returns the result, computing it if no one has since its outer columns changed.
func (s *sharedRows) get(compute func(*Memory) (*sharedResult, error)) (*sharedResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if version := s.scope.Version(); s.result == nil || s.version != version {
		if s.memory.Release(); s.result != nil && s.result.spool != nil {
			s.result.spool.Reset()
		}
		s.result = nil
		result, err := compute(s.memory)
		if err != nil {
			return nil, err
		}
		s.result, s.version = result, version
	}
	return s.result, nil
}

// ownerOf returns the scope whose version tells when node's rows, or the values
// of exprs over them, may have changed.
func (b *Builder) ownerOf(node plan.Node, exprs ...plan.Expr) *eval.Scope {
	changes := plan.Contains(node, func(n plan.Node) bool {
		_, isRound := n.(*plan.WorkTable)
		_, isFeed := n.(*Feed)
		return isRound && len(b.rounds) > 0 || isFeed
	})
	if changes {
		return b.Scope
	}
	outer := plan.OuterColumns(node)
	maps.Copy(outer, plan.FreeColumns(&plan.And{Terms: exprs}))
	return b.Scope.Owner(outer)
}

func (b *Builder) materialize(n *plan.Materialize) (Operator, error) {
	input, err := b.Build(n.Input)
	shared := b.share(sharedKey{share: n.Share, scope: b.ownerOf(n.Input)})
	return OperatorFunc(func(sinks []Sink) error {
		result, err := shared.get(func(*Memory) (*sharedResult, error) {
			spool := b.NewSpool(plan.TypesOf(n.Columns()))
			if err := input.Run([]Sink{spool.Add}); err != nil {
				spool.Reset()
				return nil, err
			}
			return &sharedResult{spool: spool}, spool.Finish()
		})
		if err != nil {
			return err
		}
		return result.spool.Run(sinks)
	}), err
}
