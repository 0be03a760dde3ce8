package main

import (
	"context"
	"errors"
	"fmt"

	"lacuna/archive/local"
)

const checkExamples = `  lacuna check --data /var/lib/lacuna
  lacuna check monday.lacuna
`

func runCheck(ctx context.Context, args []string) error {
	flags := newFlagSet("lacuna check [PATH] [flags]\n\nReads the whole of a backup or a data directory, and names what is damaged. The server may be running.", checkExamples)
	path := flags.String("data", defaultDataDir, "the data directory `DIR` to check if no PATH is given")
	operands, args := flags.cutOperands(args)
	if err := flags.parse(args); err != nil {
		return err
	}
	if len(operands) > 1 {
		return usageError{errors.New("name one backup or data directory")}
	} else if len(operands) == 1 {
		path = &operands[0]
	}
	report, err := local.Check(ctx, *path)
	if err != nil {
		return err
	}
	for _, problem := range report.Problems {
		fmt.Println(describe(problem))
	}
	if len(report.Problems) > 0 {
		return fmt.Errorf("%s is damaged (problems found: %d)", *path, len(report.Problems))
	}
	fmt.Printf("%s is sound (readings and rows: %d, blocks: %d, log records: %d).\n", *path, report.Rows, report.Blocks, report.LogRecords)
	return nil
}
