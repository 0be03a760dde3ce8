package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"lacuna/archive/cluster/bus"
	"lacuna/archive/cluster/membership"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/local"
)

const backupExamples = `  lacuna backup monday.lacuna
  lacuna backup --data /var/lib/lacuna /backups/$(date +%F).lacuna
  lacuna backup --nats nats://127.0.0.1:4222 cluster.lacuna
`

func runBackup(ctx context.Context, args []string) error {
	flags := newFlagSet("lacuna backup FILE [flags]\n\nCopies the archive, as of one commit, to the new file FILE. The server may be running.", backupExamples)
	dir := flags.String("data", defaultDataDir, "the data directory `DIR` to copy")
	var nats bus.Options
	defineNATSFlags(flags, &nats, "copy a whole cluster in place of --data")
	file, err := flags.parseWithFile(args, "name the one file to write the backup to")
	if err != nil {
		return err
	}
	if err := checkNATSGiven(flags, nats.URLs); err != nil {
		return err
	}
	if nats.URLs == "" {
		if err = local.Backup(ctx, *dir, file); errors.Is(err, local.ErrFollower) {
			err = replication.InCluster(*dir).WithHint("To back up the whole cluster, give --nats in place of --data.")
		}
	} else {
		*dir, err = "cluster "+nats.Cluster, membership.Backup(ctx, nats, file)
	}
	if err != nil {
		return err
	}
	written, err := os.Stat(file)
	if err != nil {
		return err
	}
	fmt.Printf("Backed up %s to %s (%.1f MB).\n", *dir, file, float64(written.Size())/1e6)
	return nil
}

// parseWithFile is parse for a command whose one operand is a file, and not a pipe.
func (f *flagSet) parseWithFile(args []string, complaint string) (string, error) {
	operands, args := f.cutOperands(args)
	if err := f.parse(args); err != nil {
		return "", err
	}
	if len(operands) != 1 || operands[0] == "-" || operands[0] == "" {
		return "", usageError{errors.New(complaint)}
	}
	return operands[0], nil
}
