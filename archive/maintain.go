package archive

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"time"

	"lacuna/internal/catalog"
)

const (
	maintenanceInterval = time.Second
	// sparePages of free space stay in the file between calls of Maintain, for new blocks.
	sparePages = 2048
	// maxHeads bounds all heads together, as a multiple of Options.HeadBytes.
	maxHeads = 4
)

// Maintain applies retention, seals every head and returns free space to the system.
// On a node it also condenses the logs. The archive does all this by itself, in time.
func (a *Archive) Maintain() error {
	if err := a.maintainOwn(); err != nil || a.member == nil {
		return err
	}
	return a.Condense(a.member.ctx, CatalogLog)
}

// MaintainAll is Maintain, and in a cluster has the other nodes maintain what they hold.
// It passes over one that does not answer, whose partitions are about to change hands.
func (a *Archive) MaintainAll(ctx context.Context) error {
	m := a.member
	if m == nil {
		return a.Maintain()
	}
	var others []string
	for _, node := range a.Roster().Nodes {
		if node.Instance != m.Instance {
			others = append(others, node.Instance)
		}
	}
	failures := inParallel(a, others, func(_ int, instance string) error {
		if err := m.call(ctx, instance, &message{op: opMaintain}, ignoreReply); !errors.Is(err, ErrUnreachable) {
			return err
		}
		return nil
	})
	return cmp.Or(a.Maintain(), cmp.Or(failures...))
}

// maintainOwn leaves out the catalog's log, which all nodes share.
func (a *Archive) maintainOwn() error {
	if err := a.applyRetention(true); err != nil {
		return err
	}
	if err := a.compact(); err != nil || a.member == nil {
		return err
	}
	for partition, holding := range a.Standing().Partitions {
		if !holding.Serving {
			continue
		}
		if err := a.Condense(a.member.ctx, Log(partition)); err != nil {
			return err
		}
	}
	return nil
}

// compact leaves on disk only blocks, and only those in use.
func (a *Archive) compact() error {
	if err := a.sealAll(); err != nil {
		return err
	}
	if _, err := a.sweep(true); err != nil {
		return err
	}
	return a.store.Shrink(0)
}

// sweep deletes unused blocks. If urgent it first runs the garbage collector that finds
// them, which otherwise runs within two minutes.
func (a *Archive) sweep(urgent bool) (int, error) {
	a.sweepMu.Lock()
	defer a.sweepMu.Unlock()
	a.commitMu.Lock()
	replaced := a.store.Blocks() > len(a.manifest)
	a.commitMu.Unlock()
	if !replaced {
		return 0, nil
	}
	if urgent {
		runtime.GC()
	}
	return a.store.Sweep()
}

func (a *Archive) maintainPeriodically() {
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	var lastFailure string
	for {
		select {
		case <-a.closing:
			return
		case <-ticker.C:
		}
		if err := a.guard(a.tidy); err == nil {
			lastFailure = ""
		} else if err.Error() != lastFailure && (a.member == nil || a.member.ctx.Err() == nil) {
			lastFailure = err.Error()
			a.options.Log.Error().Err(err).Msg("could not maintain the archive")
		}
	}
}

func (a *Archive) tidy() error {
	if err := a.store.Failure(); err != nil {
		return err
	}
	retentionErr := a.applyRetention(false)
	sealErr := a.sealLargest()
	swept, err := a.sweep(a.checkSpace(0) != nil)
	if swept > 0 {
		err = a.store.Shrink(sparePages)
	}
	return errors.Join(retentionErr, sealErr, err)
}

func (a *Archive) sealAll() error {
	return a.sealWhere(func(*head, int64) bool { return true })
}

// sealLargest keeps many relations, each under its own limit, from filling memory together.
func (a *Archive) sealLargest() error {
	return a.sealWhere(func(h *head, total int64) bool {
		return total > maxHeads*a.options.HeadBytes && h.bytes >= total/int64(len(a.heads))
	})
}

// sealWhere seals the heads that choose selects, given the size of all. It also stores
// the sequences that have changed with no commit.
func (a *Archive) sealWhere(choose func(h *head, total int64) bool) error {
	a.commitMu.Lock()
	defer a.commitMu.Unlock()
	var total int64
	for _, h := range a.heads {
		total += h.bytes
	}
	chosen := map[catalog.ID]growth{}
	for id, h := range a.heads {
		if h.bytes > 0 && choose(h, total) {
			chosen[id] = growth{mustSeal: true}
		}
	}
	if len(chosen) == 0 && !a.counters.anyChanged() {
		return nil
	}
	return a.publish(a.latest.Load(), chosen)
}
