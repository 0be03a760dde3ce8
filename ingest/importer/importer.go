// Package importer loads a file into a stream of a running server, over COPY,
// and creates the stream if there is none.
package importer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/ingest/records"
	"lacuna/ingest/survey"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
)

// Options say what to import, how to read it, and where to.
type Options struct {
	// Path is "-" for Stdin.
	Path  string
	Stdin io.Reader
	URL   string
	// Stream is empty for the name of the file, or of the table in it.
	Stream string

	Records records.Options
	Cells   survey.Options
	Wishes  survey.Wishes
	// With are more options for a new stream.
	With []StreamOption
	// OnConflict is empty, ignore or replace.
	OnConflict string
	// ExtraColumns is empty, ignore or add.
	ExtraColumns string
	IgnoreErrors bool
	// DryRun reads and checks everything, and stores nothing.
	DryRun bool

	// Out takes the statements that were run and the summary; Log takes notes and progress.
	Out, Log io.Writer
	// Interactive is whether Log is a terminal.
	Interactive bool
}

type importer struct {
	Options
	conn     *pgconn.PgConn
	progress *progress
	file     *survey.File
	// stream is as lacuna.streams names it.
	stream string
	// created is whether this import made the stream.
	created bool
	lines   lineMap
	// notices are the server's, on what became of the rows.
	notices []*pgconn.Notice
}

// Run imports the file in one transaction: on an error, nothing is stored or created.
// The error's text has its place, its cause and advice.
func Run(ctx context.Context, options Options) error {
	im := &importer{Options: options}
	config, err := pgconn.ParseConfig(im.URL)
	if err == nil {
		err = im.connect(ctx, config)
	}
	if err != nil {
		return withAdvice(err)
	}
	defer im.disconnect(ctx)
	source, err := openSource(options.Path, options.Stdin)
	if err != nil {
		return err
	}
	defer source.close()
	im.progress = &progress{log: options.Log, interactive: options.Interactive, size: source.size}
	defer im.progress.clear()
	return withAdvice(im.read(ctx, source.file, source.path))
}

// Upload is Run inside a server, for a file that was sent to it. Path only names the file, and dial
// gives a connection that needs no login. It returns the stream's name.
func Upload(ctx context.Context, options Options, content *bytes.Reader, dial pgconn.DialFunc) (stream string, err error) {
	im := &importer{Options: options, progress: &progress{log: io.Discard, size: content.Size()}}
	config, err := pgconn.ParseConfig("host=127.0.0.1 port=5433 user=lacuna dbname=lacuna sslmode=disable") // dial ignores the address
	if err != nil {
		return "", err
	}
	config.DialFunc = dial
	clear(config.RuntimeParams) // they came from the server's environment
	if err := im.connect(ctx, config); err != nil {
		return "", err
	}
	defer im.disconnect(ctx)
	err = im.read(ctx, content, options.Path)
	return im.stream, err
}

func (im *importer) read(ctx context.Context, content io.ReaderAt, path string) (err error) {
	input := records.Input{Options: im.Records, Open: func() (io.ReadCloser, error) {
		return im.progress.watch(ctx, io.NewSectionReader(content, 0, im.progress.size)), nil
	}}
	im.progress.stage = "reading"
	if im.file, err = survey.Run(input, im.Cells); err != nil {
		return err
	}
	if im.file.Rows == 0 {
		return sqlerr.New(sqlerr.BadCopyFileFormat, "the file has no readings")
	}
	if im.stream = strings.ToLower(cmp.Or(im.Stream, records.SnakeCase(im.file.Part), streamName(path))); im.stream == "" {
		return sqlerr.New(sqlerr.InvalidName, "the input has no name to give the stream").WithHint("Pass --stream.")
	}
	im.stream = strings.TrimPrefix(im.stream, "public.")
	return im.load(ctx)
}

// disconnect rolls back what was not committed.
func (im *importer) disconnect(ctx context.Context) { _ = im.conn.Close(context.WithoutCancel(ctx)) }

func (im *importer) connect(ctx context.Context, config *pgconn.Config) (err error) {
	config.RuntimeParams["application_name"], config.RuntimeParams["timezone"] = "lacuna import", "UTC"
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { im.notices = append(im.notices, notice) }
	im.conn, err = pgconn.ConnectConfig(ctx, config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == string(sqlerr.InvalidPassword) {
		return sqlerr.New(sqlerr.InvalidPassword, "%s", refusal.Message).WithHint("Put the user in --url, and the password in PGPASSWORD or ~/.pgpass.")
	}
	if err != nil {
		return sqlerr.New(sqlerr.ConnectionFailure, "%w", err).WithHint("Start the server with 'lacuna serve', or give its address with --url.")
	}
	return nil
}

func (im *importer) load(ctx context.Context) error {
	if _, err := im.query(ctx, "BEGIN"); err != nil {
		return err
	}
	target, statements, err := im.prepareStream(ctx)
	if err != nil {
		return err
	}
	mapping, err := im.file.Match(target, im.ExtraColumns == "ignore")
	if err != nil {
		return err
	}
	im.progress.stage = "sending"
	sent, err := im.copy(ctx, mapping)
	im.progress.clear()
	im.logNotes()
	if err != nil {
		return im.explain(err, target)
	}
	end := "COMMIT"
	if im.DryRun {
		end = "ROLLBACK"
	}
	if _, err := im.query(ctx, end); err != nil {
		return err
	}
	for _, statement := range statements {
		fmt.Fprintf(im.Out, "%s;\n\n", statement)
	}
	im.reportRows(sent)
	if im.DryRun {
		fmt.Fprintln(im.Out, "This was a dry run: nothing was stored.")
		return nil
	}
	if err := im.noteLikeKeys(ctx, target); err != nil {
		return err
	}
	return im.summarize(ctx, target)
}

// query runs one statement, and returns its rows as text, with "" for NULL.
func (im *importer) query(ctx context.Context, sql string, params ...string) ([][]string, error) {
	values := lists.Map(params, func(param string) []byte { return []byte(param) })
	result := im.conn.ExecParams(ctx, sql, values, nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, fromServer(result.Err)
}
