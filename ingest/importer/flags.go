package importer

import (
	"errors"
	"flag"
	"fmt"
	"strings"

	"lacuna/ingest/records"
	"lacuna/ingest/survey"
	"lacuna/internal/flagkind"
	"lacuna/internal/types"
)

// DefineFlags defines the flags that say how to read a file, and which stream it goes to.
func (o *Options) DefineFlags(flags *flag.FlagSet) {
	defineStreamFlags(flags, o)
	defineFileFlags(flags, &o.Records)
	defineCellFlags(flags, &o.Cells)
}

func defineStreamFlags(flags *flag.FlagSet, o *Options) {
	flags.StringVar(&o.Stream, "stream", "", "the `NAME` of the stream, which is created if it is missing (default: the file's name)")
	flagkind.List(flags, "key", "the `COLUMNS` that name a channel, or none", func(names []string) { o.Wishes.Key = append(o.Wishes.Key, names...) })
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
		o.With = append(o.With, StreamOption{Name: name, Value: strings.Trim(value, " '")})
		return nil
	})
	flags.Func("readings", "the JSON `ARRAY` that holds the readings; none keeps each object or row one reading", func(name string) error {
		if o.Records.AsIs = name == survey.None; !o.Records.AsIs {
			o.Cells.Readings = name
		}
		return nil
	})
	flagkind.Choice(flags, "on-conflict", "for a reading that is stored with other values", func(word string) { o.OnConflict = word }, "ignore", "replace")
	flagkind.Choice(flags, "on-error", "store the good rows and list the bad ones", func(string) { o.IgnoreErrors = true }, "ignore")
	flagkind.Choice(flags, "extra-columns", "for columns that the stream lacks", func(word string) { o.ExtraColumns = word }, "add", "ignore")
	flags.BoolVar(&o.DryRun, "dry-run", false, "show what would be done, and store nothing")
}

func defineFileFlags(flags *flag.FlagSet, o *records.Options) {
	flagkind.Choice(flags, "format", "the kind of file, if its content does not show it", func(word string) { o.Format = records.Format(word) },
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

func defineCellFlags(flags *flag.FlagSet, o *survey.Options) {
	flagkind.List(flags, "time", "the time `COLUMN`, or those of its parts, as in date,hour or year,month,day", func(names []string) { o.Time = names })
	flagkind.Choice(flags, "time-unit", "for times that are numbers", func(word string) { o.TimeUnit = word }, "s", "ms", "us", "ns", "excel")
	flagkind.Choice(flags, "date-order", "for dates such as 03/04/2024", func(word string) { o.DateOrder = word }, "dmy", "mdy", "ymd")
	flags.Func("zone", "the `ZONE` of times that name none, such as Europe/Berlin or +01:00 (default UTC)", func(name string) (err error) {
		o.Zone, err = records.LoadZone(name)
		return err
	})
	marks := map[string]byte{"point": '.', "comma": ','}
	flagkind.Choice(flags, "decimal", "for numbers such as 1,234", func(word string) { o.Decimal = marks[word] }, "point", "comma")
	flags.Func("null", "a `VALUE` that stands for a missing measure, such as -200; may be repeated", func(text string) error {
		o.Null = append(o.Null, text)
		return nil
	})
	flagkind.List(flags, "text", "`COLUMNS` to keep as text however they look", func(names []string) { o.Text = append(o.Text, names...) })
	flagkind.List(flags, "skip", "`COLUMNS` to leave out", func(names []string) { o.Skip = append(o.Skip, names...) })
}
