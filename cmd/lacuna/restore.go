package main

import (
	"context"
	"fmt"

	"lacuna/archive/local"
)

const restoreExamples = `  lacuna restore monday.lacuna
  lacuna restore --data /var/lib/lacuna /backups/2024-05-01.lacuna
`

func runRestore(ctx context.Context, args []string) error {
	flags := newFlagSet("lacuna restore FILE [flags]\n\nChecks the backup FILE and installs it in a data directory that holds no archive.", restoreExamples)
	dir := flags.String("data", defaultDataDir, "the data directory `DIR` to restore into, created if missing")
	file, err := flags.parseWithFile(args, "name the one backup file to restore")
	if err != nil {
		return err
	}
	if err := local.Restore(ctx, file, *dir); err != nil {
		return err
	}
	fmt.Printf("Restored %s to %s.\n", file, *dir)
	return nil
}
