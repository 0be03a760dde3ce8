package replication

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lacuna/archive/cluster/network"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/internal/trie"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Backup writes all that a cluster's logs hold to a new file, as a single server's
// archive. It needs no node to be running. Each partition is as of one of its commits.
func Backup(ctx context.Context, network network.Network, file string) (err error) {
	if err := local.CheckAbsent(file); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Dir(file), filepath.Base(file)+".partial-*")
	if err != nil {
		return sqlerr.New(sqlerr.IOError, "could not create %q: %w", file, err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	r, err := Open(dir, local.Options{}, Config{Network: network, onlyReads: true})
	if err != nil {
		return err
	}
	if err = r.Partitions.fetchAll(ctx); err == nil {
		err = standAlone(r.Local)
	}
	if err = errors.Join(err, r.Close()); err != nil {
		return err
	}
	return local.Backup(ctx, dir, file)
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
func standAlone(store *local.Archive) error {
	return store.Revise(func(next *mvcc.State, _ map[catalog.ID]mvcc.Growth) error {
		for _, relation := range next.Catalog.Relations {
			if relation.Counter != nil && PositionOf(next).Catalog > 0 {
				store.Counters.Set(relation.ID, sharedCounterOf(next, relation).Counter)
			}
		}
		next.Position, next.Entries = nil, maps.Clone(next.Entries)
		maps.DeleteFunc(next.Entries, func(key string, _ []byte) bool { return strings.HasPrefix(key, clusterPrefix) })
		return nil
	})
}
