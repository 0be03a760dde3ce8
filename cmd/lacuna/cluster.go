package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"lacuna/archive/cluster/bus"
	"lacuna/archive/cluster/membership"
)

const (
	defaultPartitions = 12
	defaultLease      = 6 * time.Second
)

func defineNATSFlags(flags *flagSet, options *bus.Options, purpose string) {
	flags.StringVar(&options.URLs, "nats", "", purpose+": the `URLS` of its NATS servers, with commas between")
	flags.StringVar(&options.Cluster, "cluster", "lacuna", "the cluster's `NAME`, which begins those of its streams and subjects")
	flags.StringVar(&options.CredentialsFile, "nats-creds", "", "a NATS credentials `FILE`; a user and password, or a token, go in the URLs")
	flags.StringVar(&options.CAFile, "nats-ca", "", "the `FILE` of the authority that signed the NATS servers' certificates")
	flags.StringVar(&options.CertFile, "nats-cert", "", "the `FILE` of a client certificate for NATS")
	flags.StringVar(&options.KeyFile, "nats-key", "", "the `FILE` of that certificate's key")
	flags.IntVar(&options.Replicas, "nats-replicas", 3, "keep each log on `N` NATS servers")
}

func defineClusterFlags(flags *flagSet, options *membership.Options) {
	defineNATSFlags(flags, &options.Options, "run as a node of a cluster")
	flags.StringVar(&options.Node, "node", "", "this node's `NAME` in the cluster")
	flags.DurationVar(&options.Lease, "lease", defaultLease, "how long a node may be silent before others take its partitions, a `DURATION`")
	flags.IntVar(&options.Partitions, "partitions", defaultPartitions, "give a new cluster `N` partitions, which is also the most nodes that hold readings")
	flags.BoolVar(&options.SyncAlways, "nats-sync-always", false, "state that every NATS server has sync_interval: always, which a cluster must be told once")
	flags.Func("nats-store", "the `SIZE` of each NATS server's max_file_store, which a cluster must be told once; writes stop before it is full", func(text string) error {
		size, err := humanize.ParseBytes(text)
		if err != nil || size < 10*humanize.MByte || size > humanize.EByte {
			return errors.New("want a size of 10MB or more, such as 100GB")
		}
		options.StoreSize = int64(size)
		return nil
	})
	flags.BoolVar(&options.MoveIn, "move-in", false, "found a new cluster with the single server's archive in --data")
}

// checkNATSGiven refuses a cluster's flags without --nats, or the command would go on quietly as a single server's.
func checkNATSGiven(flags *flagSet, urls string) (err error) {
	flags.Visit(func(given *flag.Flag) {
		if urls == "" && (strings.HasPrefix(given.Name, "nats-") || slices.Contains([]string{"cluster", "node", "lease", "partitions", "move-in"}, given.Name)) {
			err = usageError{fmt.Errorf("--%s needs --nats", given.Name)}
		}
	})
	return err
}

func (c *serveConfig) checkCluster(flags *flagSet) error {
	switch {
	case c.cluster.URLs == "":
		return checkNATSGiven(flags, "")
	case c.cluster.Node == "":
		return usageError{errors.New("--nats needs --node, a name that no other node has")}
	case c.demo:
		return usageError{errors.New("--demo runs on a single server; for a cluster to try, run: go run ./cmd/localcluster")}
	}
	if err := c.cluster.Check(); err != nil {
		return usageError{err}
	}
	return nil
}
