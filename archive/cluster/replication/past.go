package replication

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
)

// A statement reads every partition at one cut: with the commits that were decided in as much of the catalog's log as
// its own node had, and no later one. It comes to an owner some time after that, so the owner keeps the state from
// before each such commit for a while, and for as long as another node says that it has a snapshot at that cut.
const (
	pastKept = 10 * time.Second
	// Beyond pastBytes of changes, states are kept only until the next list of cuts is overdue.
	pastBytes     = 64 << 20
	pastKeptLeast = 2500 * time.Millisecond
)

// NoCut asks for the latest state.
const NoCut = math.MaxUint64

// Past is those states, oldest first.
type Past struct {
	mu     sync.Mutex
	states []pastState
}

type pastState struct {
	hold *local.Hold
	// until is the record of the catalog's log that decided the next commit, and bytes is that commit's size.
	until  uint64
	bytes  int64
	wanted time.Time
}

func (p *Past) add(hold *local.Hold, until uint64, writes mvcc.WriteSet) {
	state := pastState{hold: hold, until: until, wanted: time.Now()}
	for _, c := range writes.Relations.All() {
		state.bytes += c.Memory
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.states = append(p.states, state)
}

// after needs mu.
func (p *Past) after(cut uint64) []pastState {
	if i := slices.IndexFunc(p.states, func(s pastState) bool { return s.until > cut }); i >= 0 {
		return p.states[i:]
	}
	return nil
}

// Keep notes that some cuts may yet be read.
func (p *Past) Keep(cuts []uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cut := range cuts {
		if later := p.after(cut); len(later) > 0 {
			later[0].wanted = time.Now()
		}
	}
}

// Expire drops the states that nobody has wanted lately, or with all set every one.
func (p *Past) Expire(all bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var bytes int64
	for _, s := range p.states {
		bytes += s.bytes
	}
	p.states = slices.DeleteFunc(p.states, func(s pastState) bool {
		idle := time.Since(s.wanted)
		drop := all || idle > pastKept || idle > pastKeptLeast && bytes > pastBytes
		if drop {
			bytes -= s.bytes
			s.hold.Release()
		}
		return drop
	})
}

// Len returns the number of states.
func (p *Past) Len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.states)
}

// find holds the first suitable state that was the latest after a cut, or returns nil.
func (p *Past) find(cut uint64, suits func(*mvcc.State) bool) *local.Hold {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.after(cut) {
		if suits(s.hold.State) {
			s.hold.Retain()
			return s.hold
		}
	}
	return nil
}

// At returns a hold on a state, and those of some partitions that it serves as of a cut, which the node's catalog has reached.
// Asking again for the rest may find them in another state. With an error, the hold is nil.
func (r *Partitions) At(ctx context.Context, cut uint64, wanted []int) (*local.Hold, []int, error) {
	readable := func(s *mvcc.State) []int {
		return slices.DeleteFunc(slices.Clone(wanted), func(partition int) bool {
			return !r.Serves(s, partition) || PositionOf(s).Partitions[partition].lastKept > cut
		})
	}
	latest, err := r.await(ctx, cut, wanted)
	if err != nil {
		return nil, nil, err
	}
	if earlier := r.Past.find(cut, func(s *mvcc.State) bool { return len(readable(s)) > 0 }); earlier != nil {
		latest.Release()
		return earlier, readable(earlier.State), nil
	}
	served := readable(latest.State)
	if len(served) == 0 && slices.ContainsFunc(wanted, func(partition int) bool { return r.Serves(latest.State, partition) }) {
		latest.Release()
		return nil, nil, mvcc.ConcurrentUpdate().WithDetail("Node %q no longer has its readings as they were when the statement began.", r.Node)
	}
	return latest, served, nil
}

// await holds the latest state once it has the commits up to a cut. It waits a little for partitions that the node is still loading.
func (r *Partitions) await(ctx context.Context, cut uint64, wanted []int) (*local.Hold, error) {
	for deadline := time.Now().Add(HandoverWait); ; {
		// The turn is looked at first, so that a later one, which is not yet decided, is never ended.
		turn, hold := r.Turn(), r.Local.Holds.Latest()
		s, decisions := hold.State, decisionsOf(hold.State)
		lags := func(partition int) bool {
			kept := decisions[partition].lastKept
			return r.Serves(s, partition) && PositionOf(s).Partitions[partition].lastKept < kept && kept <= cut
		}
		loading := func(partition int) bool {
			return r.RosterOf(s).Owners[partition].Node == r.Node && !r.Serves(s, partition)
		}
		if slices.ContainsFunc(wanted, lags) {
			hold.Release()
			if err := turn.End(ctx); err != nil {
				return nil, err
			}
		} else if !slices.ContainsFunc(wanted, loading) || !sleepBefore(ctx, deadline) {
			return hold, nil
		} else {
			hold.Release()
		}
	}
}
