package archive

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lacuna/archive/internal/store"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// BackupCluster writes all that a cluster's logs hold to a new file, as a single server's
// archive. It needs no node to be running. Each partition is as of one of its commits.
func BackupCluster(ctx context.Context, network Network, file string) (err error) {
	if err := checkAbsent(file); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Dir(file), filepath.Base(file)+".partial-*")
	if err != nil {
		return sqlerr.New(sqlerr.IOError, "could not create %q: %w", file, err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	a, err := Open(dir, Options{Membership: &Membership{Network: network, onlyReads: true}})
	if err != nil {
		return err
	}
	if err = a.member.fetchAll(ctx); err == nil {
		err = a.revise(a.standAlone)
	}
	if err = errors.Join(err, a.Close()); err != nil {
		return err
	}
	return Backup(ctx, dir, file)
}

// fetchAll goes round until no stream has gained a constraint meanwhile, so that all the readings meet them.
func (m *member) fetchAll(ctx context.Context) error {
	for {
		began := m.latest()
		for partition := range m.tending {
			if err := m.archive.Fetch(ctx, partition); err != nil {
				return err
			}
		}
		if err := m.sync(ctx); err != nil {
			return err
		}
		s := m.latest()
		if !slices.ContainsFunc(s.catalog.relations, func(r *catalog.Relation) bool {
			return s.stamp(r.ID).narrowed > max(began.place.catalog, s.stamp(r.ID).born)
		}) {
			// A later RENEW would vouch for readings that came too late to be fetched.
			return m.archive.revise(func(next *state, _ map[catalog.ID]growth) error {
				for diff := range trie.Diff(began.leases, next.leases) {
					next.leases = next.leases.Set(nil, diff.Key, cmp.Or(diff.Old, &lease{}))
				}
				return nil
			})
		}
	}
}

// standAlone takes the cluster out of a state that has every partition.
func (a *Archive) standAlone(next *state, _ map[catalog.ID]growth) error {
	a.counters.mu.Lock()
	defer a.counters.mu.Unlock()
	for _, relation := range next.catalog.relations {
		if relation.Counter != nil && next.place.catalog > 0 {
			a.counters.set(relation.ID, next.sharedCounter(relation).counter)
		}
	}
	next.place, next.entries = nil, maps.Clone(next.entries)
	maps.DeleteFunc(next.entries, func(key string, _ []byte) bool { return strings.HasPrefix(key, clusterPrefix) })
	return nil
}

// checkStandsAlone refuses the database of a node, which would pass for a whole archive.
func checkStandsAlone(path string) error {
	database, err := store.OpenReadOnly(path, 0)
	if err != nil {
		return err
	}
	placed := false
	err = database.Entries(kindMeta, func(key string, _ []byte) error {
		placed = placed || key == placementKey
		return nil
	})
	if err = errors.Join(err, database.Close()); err == nil && placed {
		return inCluster(filepath.Dir(path)).WithHint("To back up the whole cluster, give --nats in place of --data.")
	}
	return err
}
