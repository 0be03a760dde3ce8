package kmon

import (
	"context"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/internal/wait"
	"lacuna/kmon/internal/duty"
	"lacuna/sqlplan"
)

// Between two fills of the roll-ups lies restAfterFill times as long as the first took, within these bounds.
// Reads do not wait for a fill, so resting costs only the time to compute what it would have stored.
const (
	restAfterFill = 30
	shortestRest  = time.Second
	longestRest   = time.Minute
)

func (m *Manager) hasRollups() bool {
	snapshot := m.engine.Archive().Stored()
	defer snapshot.Release()
	return slices.ContainsFunc(snapshot.Tagged(catalog.Standing), func(r *catalog.Relation) bool { return r.Rollup() != nil })
}

// fillRollups stores buckets as they end, until ctx does. It needs no fence, since two fills do no harm.
func (m *Manager) fillRollups(ctx context.Context, _ *duty.Term) error {
	for rest := shortestRest; wait.Sleep(ctx, rest); {
		began := time.Now()
		if err := m.engine.FillRollups(ctx); err != nil {
			m.log.Warn().Err(err).Msg("a roll-up failed, and will be tried again")
		}
		rest = min(max(restAfterFill*time.Since(began), shortestRest), longestRest)
	}
	return nil
}

func init() {
	sqlplan.DefineView("rollups", `rollup text, stream text, retention interval, stored int8, pending int8, error text`, (*Manager).rollupRows)
}

func (m *Manager) rollupRows(call *sqlplan.Call, readable archive.Snapshot, emit func([]types.Value) error) error {
	for _, query := range readable.Tagged(catalog.Standing) {
		if query.Rollup() == nil || !readsSources(readable, query) {
			continue
		}
		status, err := call.RollupStatus(query)
		if err != nil {
			return err
		}
		retention, failure := types.Null, types.Null
		if kept := query.Continuous.Retention.Microseconds(); kept > 0 {
			retention = types.NewObject(types.Duration{Days: int32(kept / types.MicrosPerDay), Micros: kept % types.MicrosPerDay})
		}
		if status.Failure != "" {
			failure = types.NewString(status.Failure)
		}
		err = emit([]types.Value{nameOf(query), nameOf(call.Snapshot().RelationByID(query.Rollup().Root)), retention, types.NewInt(status.Stored), types.NewInt(status.Pending), failure})
		if err != nil {
			return err
		}
	}
	return nil
}
