package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
)

const exportExamples = `  lacuna export today.parquet --stream freezer_temps --history 24h
  lacuna export daily.parquet --query "SELECT freezer, time_bucket('1d', ts), max(temp) FROM freezer_temps GROUP BY 1, 2 WITH HISTORY '30d'"
`

func runExport(ctx context.Context, args []string) error {
	flags := newFlagSet("lacuna export FILE --stream NAME | --query SQL [flags]\n\nWrites the Parquet file FILE from a running server; - is standard output.", exportExamples)
	url := flags.String("url", "postgres://lacuna@"+defaultAddress+"/lacuna", "the server's `URL`")
	stream := flags.String("stream", "", "the `NAME` of a stream or view, whose readings and gaps are written with their labels and bounds")
	history := flags.String("history", "", "with --stream, the last `DURATION` to write, such as 24h (default: all)")
	query := flags.String("query", "", "the `SQL` whose result is written")
	operands, args := flags.cutOperands(args)
	switch err := flags.parse(args); {
	case err != nil:
		return err
	case len(operands) != 1 || operands[0] == "":
		return usageError{errors.New("name one file, or - for standard output")}
	case (*stream == "") == (*query == "") || *history != "" && *stream == "":
		return usageError{errors.New("give either --stream, perhaps with --history, or --query")}
	case *stream != "":
		*query = historyOf(*stream, *history)
	}
	if operands[0] == "-" {
		_, err := export(ctx, *url, *query, os.Stdout)
		return err
	}
	return replaceFile(operands[0], func(file io.Writer) error {
		rows, err := export(ctx, *url, *query, file)
		if err == nil {
			fmt.Printf("Wrote %d rows to %s.\n", rows, operands[0])
		}
		return err
	})
}

func historyOf(stream, length string) string {
	window := "ALL"
	if length != "" && !strings.EqualFold(length, window) {
		window = ast.QuoteString(length)
	}
	return "SELECT * FROM " + strings.Join(lists.Map(strings.SplitN(stream, ".", 2), ast.QuoteIdent), ".") + " WITH HISTORY " + window
}

func export(ctx context.Context, url, query string, to io.Writer) (rows int64, _ error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return 0, err
	}
	config.RuntimeParams["application_name"] = "lacuna export"
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		fmt.Fprintf(os.Stderr, "%s: %s\n", notice.Severity, notice.Message)
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return 0, sqlerr.New(sqlerr.ConnectionFailure, "%w", err).WithHint("Give the server and the user in --url, and the password in PGPASSWORD or ~/.pgpass.")
	}
	defer func() { _ = conn.Close(ctx) }()
	tag, err := conn.CopyTo(ctx, to, "COPY ("+strings.TrimRight(query, "; \t\r\n")+"\n) TO STDOUT (FORMAT parquet)")
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return 0, &sqlerr.Error{Code: sqlerr.Code(refusal.Code), Message: refusal.Message, Detail: refusal.Detail, Hint: refusal.Hint}
	}
	return tag.RowsAffected(), err
}

// replaceFile leaves the path as it was unless all is written.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; to write to a pipe, give -", path)
	}
	partial := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.%d.partial", filepath.Base(path), os.Getpid()))
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return os.Rename(partial, path)
}
