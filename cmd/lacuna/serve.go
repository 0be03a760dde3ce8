package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	_ "time/tzdata" // time zones must work where the system has none, as in the container

	"github.com/rs/zerolog"

	"lacuna/archive"
	"lacuna/archive/cluster"
	"lacuna/archive/cluster/membership"
	"lacuna/archive/local"
	"lacuna/cmd/lacuna/internal/demo"
	"lacuna/internal/spill"
	"lacuna/kmon"
	"lacuna/server"
	"lacuna/server/users"
	"lacuna/sqlplan"
)

const (
	defaultDataDir     = "lacuna-data"
	defaultAddress     = "127.0.0.1:5433"
	defaultHTTPAddress = "127.0.0.1:8433"
)

const serveExamples = `  lacuna serve --demo
  lacuna serve --data /var/lib/lacuna
  LACUNA_LISTEN=127.0.0.1:6000 lacuna serve
  lacuna serve --listen :5433 --http :8433 --tls-cert cert.pem --tls-key key.pem --admin-password-file secret
  lacuna serve --nats nats://a:4222,nats://b:4222,nats://c:4222 --node a --nats-sync-always --nats-store 100GB
`

type serveConfig struct {
	admin     adminConfig
	archive   local.Options
	cluster   membership.Options
	engine    sqlplan.Options
	dataDir   string
	demo      bool
	server    server.Options
	tempSpace int64
	sources   sourceConfig
}

func runServe(ctx context.Context, args []string) (err error) {
	var config serveConfig
	flags := newFlagSet("lacuna serve [flags]", serveExamples)
	flags.StringVar(&config.dataDir, "data", "", "the data directory `DIR`, created if missing (default "+defaultDataDir+")")
	flags.StringVar(&config.server.Address, "listen", defaultAddress, "the `ADDRESS` for PostgreSQL clients; port 0 takes a free one")
	flags.StringVar(&config.server.HTTPAddress, "http", defaultHTTPAddress, "the `ADDRESS` for HTTP; port 0 takes a free one")
	defineAccessFlags(flags, &config)
	defineLimitFlags(flags, &config)
	flags.BoolVar(&config.demo, "demo", false, "load examples and simulate live sensors, in a temporary directory unless --data is given")
	level := flags.String("log-level", "info", "the least `LEVEL` to log: debug, info, warn or error")
	defineSourceFlags(flags, &config.sources, &config.server)
	defineClusterFlags(flags, &config.cluster)
	if err := flags.parse(args); err != nil {
		return err
	}
	if err := cmp.Or(config.sources.check(), config.checkCluster(flags)); err != nil {
		return err
	}
	if config.server.Logger, err = newLogger(*level); err != nil {
		return err
	}
	if err := config.checkAccessAndLimits(); err != nil {
		return err
	}
	switch {
	case config.dataDir != "":
	case config.demo:
		if config.dataDir, err = os.MkdirTemp("", "lacuna-demo-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(config.dataDir)) }()
	default:
		config.dataDir = defaultDataDir
	}
	return serve(ctx, config, config.server.Logger)
}

func serve(ctx context.Context, config serveConfig, log zerolog.Logger) (err error) {
	if config.engine.Memory == nil {
		if config.engine.Memory, err = defaultMemory(); err != nil {
			return err
		}
	}
	config.archive.Memory = config.engine.Memory
	defer runtime.KeepAlive(limitHeap(config.engine.Memory))
	directory := new(users.Directory)
	config.engine.Logger, config.engine.Version, config.engine.Users = log, version, directory.List
	config.archive.Log, config.archive.Compile, config.cluster.Log = log, sqlplan.NewCompiler(), log
	var store archive.Archive
	var stored *local.Archive
	var node *membership.Node
	var clustered *cluster.Archive
	if config.cluster.URLs == "" {
		if stored, err = cluster.OpenAlone(config.dataDir, config.archive); err != nil {
			return err
		}
		store = stored
	} else {
		if node, err = membership.Connect(ctx, config.cluster); err != nil {
			return err
		}
		defer node.Close()
		if clustered, err = cluster.Open(config.dataDir, config.archive, node.Config()); err != nil {
			return err
		}
		store, stored, config.engine.Owners, config.server.Partitions = clustered, clustered.Local, clustered, clustered.Partitions.Served
	}
	config.engine.Disk = spill.NewDisk(config.dataDir, config.tempSpace, stored.CheckSpace)
	engine, err := sqlplan.New(store, config.engine)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()
	// Continuous queries open sessions at once, so every other extension comes first.
	directory.Attach(engine)
	if node != nil {
		engine.Extend(nodesView{node})
	}
	standing := kmon.Start(engine, log)
	defer standing.Close()
	config.server.Metrics = standing.Metrics()
	if err := config.admin.apply(directory, log); err != nil {
		return err
	}
	config.server.Users, config.server.MaxConnections = directory, config.engine.MaxSessions
	listening, err := server.Listen(engine, config.server)
	if err != nil {
		return err
	}
	if node != nil {
		var expel context.CancelCauseFunc
		ctx, expel = context.WithCancelCause(ctx)
		defer expel(nil)
		if err := node.Start(clustered.Replica, clustered.Handler(sqlplan.Worker(config.engine)), listening.Address().String(), expel); err != nil {
			return err
		}
		defer func() {
			err = errors.Join(err, clustered.Replaced())
			node.Leave()
		}()
		node.AwaitService(ctx)
	}

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if config.demo {
		simulation, err := demo.Load(ctx, engine)
		if err != nil {
			return fmt.Errorf("cannot load the demo: %w", err)
		}
		background.Go(func() { simulation.Run(ctx, log) })
		scheme := "http://"
		if config.server.CertFile != "" {
			scheme = "https://"
		}
		demo.PrintGuide(os.Stdout, listening.Address(), scheme+listening.HTTPAddress().String())
	}
	background.Go(func() { runSources(ctx, config, engine, listening) })

	log.Info().Str("version", version).Str("data", config.dataDir).Int64("memory", config.engine.Memory.Size()).
		Stringer("listen", listening.Address()).Stringer("http", listening.HTTPAddress()).Msg("ready")
	defer log.Info().Msg("stopped")
	return listening.Serve(ctx)
}
