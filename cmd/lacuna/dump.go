package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/internal/sqlerr"
)

const dumpExamples = `  lacuna dump > plant.sql
  lacuna dump --url postgres://admin@old:5433/lacuna | psql -q postgres://admin@new:5433/lacuna
`

// dumpSettings make values print as the script reads them, whatever the server's defaults are.
var dumpSettings = map[string]string{"application_name": "lacuna dump", "lacuna.dialect": "postgresql", "search_path": "", "client_encoding": "UTF8",
	"timezone": "UTC", "datestyle": "ISO, MDY", "intervalstyle": "postgres", "extra_float_digits": "3",
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0"}

func runDump(ctx context.Context, args []string) error {
	flags := newFlagSet("lacuna dump [flags]\n\nWrites a script for psql to standard output, with the declarations and the data as of one moment.", dumpExamples)
	url := flags.String("url", "postgres://lacuna@"+defaultAddress+"/lacuna", "the server's `URL`")
	asTables := flags.Bool("buckets-as-tables", false, "go on if a roll-up has outlived its readings, and keep its rows in a plain table")
	noPrivileges := flags.Bool("no-privileges", false, "leave out users, roles, owners and privileges")
	if err := flags.parse(args); err != nil {
		return err
	}
	config, err := pgconn.ParseConfig(*url)
	if err != nil {
		return err
	}
	maps.Copy(config.RuntimeParams, dumpSettings)
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return sqlerr.New(sqlerr.ConnectionFailure, "%w", err).WithHint("Give the server and the user with --url, and any password in PGPASSWORD or ~/.pgpass.")
	}
	defer func() { _ = conn.Close(ctx) }() // it has only read
	results, err := conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT kind, text FROM lacuna.dump()").ReadAll()
	if err != nil {
		return err
	}
	steps := results[1].Rows
	if *noPrivileges {
		steps = slices.DeleteFunc(steps, func(step [][]byte) bool { return string(step[0]) == "access" })
	}
	var outlived []string
	for _, step := range steps {
		if string(step[0]) == "outlived" {
			outlived = append(outlived, string(step[1]))
		}
	}
	if outlived != nil && !*asTables {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "SQL cannot rebuild the buckets whose readings are gone, in %s", strings.Join(outlived, ", ")).
			WithHint("lacuna backup keeps them whole. With --buckets-as-tables, the dump keeps their values in plain tables.")
	}
	return writeDump(ctx, conn, steps)
}

func writeDump(ctx context.Context, conn *pgconn.PgConn, steps [][][]byte) (err error) {
	out := bufio.NewWriterSize(os.Stdout, 1<<16)
	for i := 0; i < len(steps) && err == nil; i++ {
		switch kind, text := string(steps[i][0]), string(steps[i][1]); kind {
		case "script", "access":
			_, err = fmt.Fprintln(out, text)
		case "rows":
			_, err = conn.CopyTo(ctx, out, text)
		case "note":
			text = strings.NewReplacer("\n", " ", "\r", " ").Replace(text) // a name may hold either
			fmt.Fprintln(os.Stderr, "lacuna dump:", text)
			_, err = fmt.Fprintln(out, "--", text)
		}
	}
	return cmp.Or(err, out.Flush())
}
