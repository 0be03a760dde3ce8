// Package sqltest opens engines for tests.
package sqltest

import (
	"cmp"

	"lacuna/archive/cluster"
	"lacuna/archive/cluster/clustertest"
	"lacuna/archive/local"
	"lacuna/internal/spill"
	"lacuna/sqlplan"
)

// Open returns an engine over a local archive in dir.
func Open(dir string, options sqlplan.Options) (*sqlplan.Engine, error) {
	store, err := local.Open(dir, local.Options{Compile: sqlplan.NewCompiler(), Log: options.Logger, Memory: options.Memory})
	if err != nil {
		return nil, err
	}
	options.Disk = cmp.Or(options.Disk, spill.NewDisk(dir, spill.DefaultLimit, store.CheckSpace))
	return sqlplan.New(store, options)
}

// Join returns an engine over a node of a cluster in memory, whose calls it serves.
func Join(dir string, options sqlplan.Options, network *clustertest.Network, name string, partitions int) (*sqlplan.Engine, *cluster.Archive, error) {
	node, err := cluster.Open(dir, local.Options{Compile: sqlplan.NewCompiler(), Log: options.Logger, Memory: options.Memory}, network.Config(name, partitions))
	if err != nil {
		return nil, nil, err
	}
	options.Owners, options.Disk = node, cmp.Or(options.Disk, spill.NewDisk(dir, spill.DefaultLimit, node.Local.CheckSpace))
	network.Serve(node.Instance, node.Handler(sqlplan.Worker(options)).Serve)
	engine, err := sqlplan.New(node, options)
	return engine, node, err
}
