// Lacuna is a SQL server for sensor readings that knows which readings are missing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"lacuna/internal/sqlerr"
)

// command is a subcommand. Each has a file of its own.
type command struct {
	name, summary string
	run           func(ctx context.Context, args []string) error
}

var commands = []command{
	{"serve", "run the server", runServe},
	{"import", "load a file of readings into a running server", runImport},
	{"export", "write readings or a query's result, with their labels, to a Parquet file", runExport},
	{"backup", "copy the archive to one file, while the server runs or not", runBackup},
	{"restore", "install a backup in a new data directory", runRestore},
	{"dump", "write SQL that rebuilds a running server in another", runDump},
	{"check", "look for damage in a data directory or a backup", runCheck},
	{"salvage", "go on without the writes that a damaged data directory has lost", runSalvage},
	{"version", "print the version", runVersion},
}

// The exit statuses, besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if len(args) == 0 {
		printUsage(os.Stderr)
		return exitUsage
	}
	switch args[0] {
	case "help", "-h", "-help", "--help":
		printUsage(os.Stdout)
		return 0
	case "--version":
		args[0] = "version"
	}
	for _, c := range commands {
		if c.name == args[0] {
			return c.execute(args[1:])
		}
	}
	fmt.Fprintf(os.Stderr, "lacuna: unknown command %q\n\n", args[0])
	printUsage(os.Stderr)
	return exitUsage
}

func (c command) execute(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	err := c.run(ctx, args)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	fmt.Fprintf(os.Stderr, "lacuna %s: %s\n", c.name, describe(err))
	if errors.As(err, &usageError{}) {
		fmt.Fprintf(os.Stderr, "Run 'lacuna %s --help' for usage.\n", c.name)
		return exitUsage
	}
	return exitFailure
}

// describe gives an error with its detail and hint, a line each.
func describe(err error) string {
	text := err.Error()
	if known, ok := errors.AsType[*sqlerr.Error](err); ok {
		for _, line := range []string{known.Detail, known.Hint} {
			if !strings.Contains(text, line) {
				text += "\n" + line
			}
		}
	}
	return text
}

func printUsage(w io.Writer) {
	fmt.Fprint(w, "Lacuna is a SQL server for sensor readings that knows which readings are missing.\n\n")
	fmt.Fprint(w, "Usage: lacuna COMMAND [flags]\n\nCommands:\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-9s %s\n", c.name, c.summary)
	}
	fmt.Fprint(w, "\nRun 'lacuna COMMAND --help' for its flags. To look around: lacuna serve --demo\n")
}
