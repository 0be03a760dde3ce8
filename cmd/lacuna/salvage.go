package main

import (
	"context"
	"fmt"

	"lacuna/archive/local"
)

const salvageExamples = `  lacuna salvage --data /var/lib/lacuna
`

func runSalvage(_ context.Context, args []string) error {
	flags := newFlagSet("lacuna salvage [flags]\n\nTakes a data directory that has lost writes back to its last sound state, so that the server starts.\n"+
		"It first copies the damaged files to a folder in that directory. The server must be stopped.", salvageExamples)
	dir := flags.String("data", defaultDataDir, "the data directory `DIR` to salvage")
	if err := flags.parse(args); err != nil {
		return err
	}
	done, err := local.Salvage(*dir)
	if err != nil {
		return err
	}
	if done.Copy == "" {
		fmt.Printf("%s has lost no writes, so nothing was changed.\n", *dir)
	} else {
		fmt.Printf("Salvaged %s. %s\nThe damaged files are kept in %s.\n", *dir, done.Loss, done.Copy)
	}
	return nil
}
