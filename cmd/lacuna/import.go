package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"lacuna/ingest/importer"
)

const importExamples = `  lacuna import weather.csv
  lacuna import frames.ndjson.gz --stream frames --key devEUI --sequence fCnt
  lacuna import logger.csv --zone Europe/Berlin --null -200 --date-order dmy
  mariadb-dump plant readings | lacuna import -
`

func runImport(ctx context.Context, args []string) error {
	options := importer.Options{Stdin: os.Stdin, Out: os.Stdout, Log: os.Stderr}
	flags := newFlagSet("lacuna import FILE [flags]\n\nFILE is CSV, TSV, JSON, NDJSON, line protocol, xlsx or a MySQL dump, plain or gzipped, or Parquet; - is standard input.", importExamples)
	flags.StringVar(&options.URL, "url", "postgres://lacuna@"+defaultAddress+"/lacuna", "the server's `URL`")
	options.DefineFlags(flags.FlagSet)
	operands, args := flags.cutOperands(args)
	if err := flags.parse(args); err != nil {
		return err
	}
	if len(operands) != 1 {
		return usageError{errors.New("name one file, or - for standard input")}
	}
	options.Path = operands[0]
	if info, err := os.Stderr.Stat(); err == nil {
		options.Interactive = info.Mode()&os.ModeCharDevice != 0
	}
	return importer.Run(ctx, options)
}

// cutOperands separates operands from flags, so that they may come in any order.
func (f *flagSet) cutOperands(args []string) (operands, flags []string) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch defined := f.Lookup(strings.TrimLeft(arg, "-")); {
		case arg == "--":
			return append(operands, args[i+1:]...), flags
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		case defined != nil && defined.DefValue != "false" && i+1 < len(args):
			flags, i = append(flags, arg, args[i+1]), i+1
		default:
			flags = append(flags, arg)
		}
	}
	return operands, flags
}
