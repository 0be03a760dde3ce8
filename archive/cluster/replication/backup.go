package replication

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"lacuna/archive/cluster/network"
	"lacuna/archive/internal/disk"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/store"
	"lacuna/archive/internal/trie"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Backup writes all that a cluster's logs hold to a new file, as a single server's
// archive. It needs no node to be running. Each partition is as of one of its commits.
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

// fetchAll repeats until no stream has gained a constraint meanwhile, so that all the readings meet them.
func (r *Partitions) fetchAll(ctx context.Context) error {
	for {
		began := r.Latest()
		for partition := range r.locks {
			if err := r.Fetch(ctx, partition); err != nil {
				return err
			}
		}
		if err := r.Sync(ctx); err != nil {
			return err
		}
		s := r.Latest()
		if !slices.ContainsFunc(s.Catalog.Relations, func(stream *catalog.Relation) bool {
			return VersionsOf(s, stream.ID).Narrowed > max(PositionOf(began).Catalog, VersionsOf(s, stream.ID).Created)
		}) {
			// A later RENEW would vouch for readings that came too late to be fetched.
			return r.Local.Revise(func(next *mvcc.State, _ map[catalog.ID]mvcc.Growth) error {
				for diff := range trie.Diff(began.Leases, next.Leases) {
					next.Leases = next.Leases.Set(nil, diff.Key, cmp.Or(diff.Old, &mvcc.Lease{}))
				}
				return nil
			})
		}
	}
}

// standAlone takes the cluster out of an archive that has every partition.
func standAlone(whole *local.Archive) error {
	return whole.Revise(func(next *mvcc.State, _ map[catalog.ID]mvcc.Growth) error {
		for _, relation := range next.Catalog.Relations {
			if relation.Counter != nil && PositionOf(next).Catalog > 0 {
				whole.Counters.Set(relation.ID, sharedCounterOf(next, relation).Counter)
			}
		}
		next.Position, next.Entries = nil, maps.Clone(next.Entries)
		maps.DeleteFunc(next.Entries, func(key string, _ []byte) bool { return strings.HasPrefix(key, clusterPrefix) })
		return nil
	})
}
