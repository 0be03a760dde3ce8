package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"lacuna/ingest/importer"
	"lacuna/ingest/records"
	"lacuna/ingest/survey"
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

const importExamples = `  lacuna import weather.csv
  lacuna import frames.ndjson.gz --stream frames --key devEUI --sequence fCnt
  lacuna import logger.csv --zone Europe/Berlin --null -200 --date-order dmy
  mariadb-dump plant readings | lacuna import -
`

func runImport(ctx context.Context, args []string) error {
	options := importer.Options{Stdin: os.Stdin, Out: os.Stdout, Log: os.Stderr}
	flags := newFlagSet("lacuna import FILE [flags]\n\nFILE is CSV, TSV, JSON, NDJSON, line protocol, xlsx or a MySQL dump, plain or gzipped, or Parquet; - is standard input.", importExamples)
	defineStreamFlags(flags, &options)
	defineFileFlags(flags, &options.Records)
	defineCellFlags(flags, &options.Cells)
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

func defineStreamFlags(flags *flagSet, o *importer.Options) {
	flags.StringVar(&o.URL, "url", "postgres://lacuna@"+defaultAddress+"/lacuna", "the server's `URL`")
	flags.StringVar(&o.Stream, "stream", "", "the `NAME` of the stream, which is created if it is missing (default: the file's name)")
	flags.list("key", "the `COLUMNS` that name a channel, or none", func(names []string) { o.Wishes.Key = append(o.Wishes.Key, names...) })
	flags.StringVar(&o.Wishes.Sequence, "sequence", "", "the `COLUMN` that rises by 1 with each reading, or none")
	flags.Func("period", "the `DURATION` between a channel's readings, such as 10s, or none", func(text string) error {
		if period, err := types.ParseDuration(text); text != survey.None && (err != nil || period.Sign() <= 0) {
			return errors.New("want a duration such as 10s, '15 min' or 1h")
		}
		o.Wishes.Period = text
		return nil
	})
	flags.Func("with", "any other `OPTION=VALUE` of the stream, such as repeat_window=1s or temp.optional=true; may be repeated", func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return errors.New("want an option and its value, as in repeat_window=1s")
		} else if own := strings.ToLower(name); own == "time" || own == "period" || own == "sequence" {
			return fmt.Errorf("use --%s", own)
		}
		o.With = append(o.With, importer.StreamOption{Name: name, Value: strings.Trim(value, " '")})
		return nil
	})
	flags.Func("readings", "the JSON `ARRAY` that holds the readings; none keeps each object or row one reading", func(name string) error {
		if o.Records.AsIs = name == survey.None; !o.Records.AsIs {
			o.Cells.Readings = name
		}
		return nil
	})
	flags.choice("on-conflict", "for a reading that is stored with other values", func(word string) { o.OnConflict = word }, "ignore", "replace")
	flags.choice("on-error", "store the good rows and list the bad ones", func(string) { o.IgnoreErrors = true }, "ignore")
	flags.choice("extra-columns", "for columns that the stream lacks", func(word string) { o.ExtraColumns = word }, "add", "ignore")
	flags.BoolVar(&o.DryRun, "dry-run", false, "show what would be done, and store nothing")
}

func defineFileFlags(flags *flagSet, o *records.Options) {
	flags.choice("format", "the kind of file, if its content does not show it", func(word string) { o.Format = records.Format(word) },
		"csv", "json", "line", "xlsx", "mysql", "parquet")
	flags.StringVar(&o.Encoding, "encoding", "", "the `NAME` of the encoding, such as windows-1252, if the text is not UTF-8 and has no byte order mark")
	flags.Func("delimiter", "the `CHARACTER` between cells, or tab", func(text string) error {
		if text == "tab" || text == `\t` {
			text = "\t"
		}
		if len(text) != 1 || strings.ContainsAny(text, "\"\r\n") {
			return errors.New("want one character, or tab")
		}
		o.Delimiter = text[0]
		return nil
	})
	flags.Int64Var(&o.HeaderLine, "header-line", 0, "the `LINE` with the columns' names; -1 if there is none, 0 to find it")
	for _, noun := range []string{"sheet", "table", "measurement"} {
		flags.StringVar(&o.Part, noun, "", "the `NAME` of the "+noun+" to read, if the file has several")
	}
}

func defineCellFlags(flags *flagSet, o *survey.Options) {
	flags.list("time", "the time `COLUMN`, or those of its parts, as in date,hour or year,month,day", func(names []string) { o.Time = names })
	flags.choice("time-unit", "for times that are numbers", func(word string) { o.TimeUnit = word }, "s", "ms", "us", "ns", "excel")
	flags.choice("date-order", "for dates such as 03/04/2024", func(word string) { o.DateOrder = word }, "dmy", "mdy", "ymd")
	flags.Func("zone", "the `ZONE` of times that name none, such as Europe/Berlin or +01:00 (default UTC)", func(name string) (err error) {
		o.Zone, err = records.LoadZone(name)
		return err
	})
	marks := map[string]byte{"point": '.', "comma": ','}
	flags.choice("decimal", "for numbers such as 1,234", func(word string) { o.Decimal = marks[word] }, "point", "comma")
	flags.Func("null", "a `VALUE` that stands for a missing measure, such as -200; may be repeated", func(text string) error {
		o.Null = append(o.Null, text)
		return nil
	})
	flags.list("text", "`COLUMNS` to keep as text however they look", func(names []string) { o.Text = append(o.Text, names...) })
	flags.list("skip", "`COLUMNS` to leave out", func(names []string) { o.Skip = append(o.Skip, names...) })
}

// list defines a flag that takes names between commas.
func (f *flagSet) list(name, usage string, set func([]string)) {
	f.Func(name, usage, func(text string) error {
		set(lists.Map(strings.Split(text, ","), strings.TrimSpace))
		return nil
	})
}

// choice defines a flag that takes one of a few words.
func (f *flagSet) choice(name, usage string, set func(string), words ...string) {
	f.Func(name, "`"+strings.Join(words, "|")+"`: "+usage, func(word string) error {
		if !slices.Contains(words, word) {
			return fmt.Errorf("want %s", strings.Join(words, " or "))
		}
		set(word)
		return nil
	})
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
