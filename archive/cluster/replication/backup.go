package replication

import (
	"context"
	"errors"
	"path/filepath"

	"lacuna/archive/cluster/network"
	"lacuna/archive/internal/disk"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/store"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/ordered"
	"lacuna/internal/sqlerr"
)

// Backup writes all that a cluster's logs hold to a new file, as a single server's
// archive. It needs no node to be running. It has each commit whole or not at all.
func Backup(ctx context.Context, network network.Network, file string) error {
	if err := store.CheckAbsent(file); err != nil {
		return err
	}
	scratch, err := disk.NewScratch(filepath.Dir(file))
	if err != nil {
		return sqlerr.New(sqlerr.IOError, "could not create %q: %w", file, err)
	}
	defer scratch.Close()
	r, err := Open(scratch.Dir, local.Options{}, Config{Network: network, onlyReads: true})
	if err != nil {
		return err
	}
	if err = r.Partitions.fetchAll(ctx); err == nil {
		err = standAlone(r.Local)
	}
	if err = errors.Join(err, r.Close()); err != nil {
		return err
	}
	return local.Backup(ctx, scratch.Dir, file)
}

// fetchAll brings every partition up to one cut. An image may be of a later one, and then the others must follow.
func (r *Partitions) fetchAll(ctx context.Context) error {
	for {
		cut := PositionOf(r.Latest()).Catalog
		for partition := range r.locks {
			if _, err := r.fetch(ctx, partition, func(context.Context) error { return nil }); err != nil {
				return err
			}
		}
		if PositionOf(r.Latest()).Catalog == cut {
			return nil
		}
	}
}

// standAlone takes the cluster out of an archive that has every partition.
func standAlone(whole *local.Archive) error {
	return whole.Revise(func(next *mvcc.State, _ map[catalog.ID]mvcc.Growth) error {
		for _, relation := range next.Catalog.Relations() {
			if relation.Counter != nil && PositionOf(next).Catalog > 0 {
				whole.Counters.Set(relation.ID, sharedCounterOf(next, relation).Counter)
			}
		}
		next.Position = nil
		for key := range ordered.Prefixed(next.Entries, clusterPrefix) {
			next.Entries = next.Entries.Delete(key)
		}
		return nil
	})
}
