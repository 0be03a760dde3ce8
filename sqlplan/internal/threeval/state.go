package threeval

import (
	"strconv"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/nullsem"
	"lacuna/nullsem/shape"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/streamview"
	"lacuna/sqlplan/internal/witness"
)

const defaultExpandGaps = 8

// state is what one execution of one history query shares among its operators.
type state struct {
	*physical.Label
	query  *exec.Query
	ids    plan.IDs
	memory *exec.Memory
	ticks  int
	// runs counts the runs, of which there is one for each row of a plain query that it is correlated with.
	runs int

	// expandGaps is the length up to which a gap is one row a slot.
	expandGaps int64
	// unknowns gives a slot's value the same identity in every scan. It is nil if no scan can meet another.
	unknowns map[slotColumn]nullsem.Value
	calls    map[string]*shape.Function
	views    *streamview.Views
	// tested is the columns that a condition depends on.
	tested witness.Tested
	// shares holds the materialized queries that have been built.
	shares map[*plan.Share]bool
	// steps has the groups of each call of lag whose steps are only summed.
	steps map[plan.ColumnID][]plan.Expr
	// channelTests has those of the joins whose left sides are being built.
	channelTests map[*plan.Scan][]channelTest
	// onlyScan is the operator of the plan's Scan, if it names one.
	onlyScan *unwatchedScan
	// printer, in a slice, takes the groups of the plan's Printed aggregate.
	printer *labelling

	// unserved holds, by message, why the channels met so far are not served.
	unserved map[string]*sqlerr.Error
}

// slotColumn names one unknown of the archive.
type slotColumn struct {
	stream  catalog.ID
	channel archive.ChannelID
	slotID
	column int
}

// slotID tells apart the slots of a channel.
type slotID struct {
	earliest, latest, number int64
	received                 bool
}

func newState(label *physical.Label, b *exec.Builder, given *streamview.Window) *state {
	s := &state{
		Label: label, query: b.Query, ids: label.IDs, memory: b.NewMemory(),
		calls: map[string]*shape.Function{}, views: streamview.New(label.Label, b, given), tested: witness.Survey(label.Input),
		shares: map[*plan.Share]bool{}, steps: map[plan.ColumnID][]plan.Expr{}, channelTests: map[*plan.Scan][]channelTest{},
	}
	if label.RelatesSlots {
		s.unknowns, s.expandGaps = map[slotColumn]nullsem.Value{}, defaultExpandGaps
		if n, err := strconv.ParseInt(b.Env.Setting("lacuna.expand_gaps"), 10, 64); err == nil {
			s.expandGaps = n
		}
	}
	return s
}

// tick notices cancellation in loops over doubtful rows.
func (s *state) tick() error {
	if s.ticks++; s.ticks%256 != 0 {
		return nil
	}
	return s.query.Err()
}
