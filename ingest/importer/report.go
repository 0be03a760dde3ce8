package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"lacuna/ingest/survey"
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// grouped prints numbers with commas between thousands.
var grouped = message.NewPrinter(language.English)

func fromServer(err error) error {
	var sent *pgconn.PgError
	if !errors.As(err, &sent) {
		return err
	}
	return &sqlerr.Error{Code: sqlerr.Code(sent.Code), Message: sent.Message, Detail: sent.Detail, Hint: sent.Hint, Where: sent.Where}
}

// explain puts a failed load in terms of the file and the flags.
func (im *importer) explain(cause error, target survey.Target) error {
	err := sqlerr.From(cause)
	fromRow := errors.As(cause, &badRow{})
	if strings.HasPrefix(err.Where, "COPY ") {
		err.Where, fromRow = im.lines.translate(err.Where), true
	}
	switch {
	case err.Code == sqlerr.UniqueViolation:
		err.Hint = im.conflictHint(target)
		if im.Cells.Zone == nil {
			err.Hint += " If the times are local and the clocks went back, pass --zone."
		}
	case fromRow:
		err.Hint = strings.TrimSpace(err.Hint + " To store the other rows, pass --on-error ignore.")
	}
	err.Detail = strings.TrimSpace(err.Detail + " Nothing was stored.")
	return err
}

// conflictHint puts another source first, since replacing would then destroy the first one's readings.
func (im *importer) conflictHint(target survey.Target) string {
	const ifSame = " If they are one reading, keep the first or the last with --on-conflict ignore or --on-conflict replace."
	switch {
	case im.created:
		return "If they are from different sources, name the columns that tell them apart with --key." + ifSame
	case len(target.Key) == 0:
		return "The stream has no key, so it holds one source. If the file is from another, import it into a new stream with --stream, and name the source's column with --key." + ifSame
	}
	return "If they are from different sources, which the stream's key (" + strings.Join(target.Key, ", ") + ") does not tell apart, import the file into a new stream with --stream and --key." + ifSame
}

// noteLikeKeys looks at all of the stream's channels, since the other spelling may have come in an earlier file.
func (im *importer) noteLikeKeys(ctx context.Context, target survey.Target) error {
	if !slices.ContainsFunc(target.Columns, func(c sqlplan.Column) bool {
		return c.Type.Category() == types.CategoryString && slices.Contains(target.Key, c.Name)
	}) {
		return nil
	}
	pairs, err := im.query(ctx, `SELECT min(channel::text), max(channel::text) FROM lacuna.channels WHERE stream = $1
		GROUP BY lower(channel::text) HAVING count(*) > 1 ORDER BY 1 LIMIT 5`, im.stream)
	for _, pair := range pairs {
		im.logf("note: the keys %s and %s differ only by case, and are separate channels", pair[0], pair[1])
	}
	return err
}

// printable keeps a file's control characters from acting on the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (im *importer) logf(format string, args ...any) {
	fmt.Fprintln(im.Log, printable(fmt.Sprintf(format, args...)))
}

func (im *importer) logNotes() {
	for _, note := range im.file.Notes {
		im.logf("note: %s", note)
	}
}

func withAdvice(err error) error {
	var known *sqlerr.Error
	if !errors.As(err, &known) {
		return err
	}
	text := printable(strings.Join(strings.Fields(known.Message), " "))
	if known.Where != "" {
		text = printable(known.Where) + ": " + text
	}
	for _, sentence := range []string{known.Detail, known.Hint} {
		if sentence != "" {
			text += "\n" + printable(sentence)
		}
	}
	return errors.New(text)
}

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped.Sprintf("%d %s", n, noun)
}

func (im *importer) reportRows(sink *copySink) {
	fates := []string{grouped.Sprintf("%d stored", im.lines.rows)}
	for _, reject := range sink.rejects {
		im.logf("rejected: %s: %s", reject.Place(), reject.Cause.Message)
	}
	if more := sink.rejected - int64(len(sink.rejects)); more > 0 {
		im.logf("rejected: and %d more", more)
	}
	for _, notice := range im.notices {
		if !strings.Contains(notice.Message, " stored") {
			im.logf("note: %s", notice.Message)
			continue
		}
		fates = strings.Split(notice.Message, ", ")
		for i, fate := range fates {
			digits, word, _ := strings.Cut(fate, " ")
			fates[i] = grouped.Sprintf("%d %s", number(digits), word)
		}
		for line := range strings.Lines(im.lines.translate(notice.Detail)) {
			im.logf("rejected: %s", strings.TrimSpace(line))
		}
	}
	if sink.rejected > 0 {
		fates = append(fates, grouped.Sprintf("%d unreadable", sink.rejected))
	}
	if leftOut := im.file.Rows - im.lines.rows - sink.rejected; leftOut > 0 {
		fates = append(fates, grouped.Sprintf("%d left out", leftOut))
	}
	fmt.Fprintf(im.Out, "Read %s: %s.\n", plural(im.file.Rows, "row"), strings.Join(fates, ", "))
}

// number reads a count from the server, and NULL as 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// summarize describes the stream up to its last reading: an old file is not one long gap until now.
func (im *importer) summarize(ctx context.Context, target survey.Target) error {
	timeColumn := ast.QuoteIdent(target.Time)
	extent, err := im.query(ctx, fmt.Sprintf("SELECT count(*), min(%[1]s), max(%[1]s) FROM %s", timeColumn, im.quotedStream()))
	if err != nil || number(extent[0][0]) == 0 {
		return err
	}
	readings, first, last := number(extent[0][0]), extent[0][1], extent[0][2]
	if _, err := im.query(ctx, "SET lacuna.history_end = "+ast.QuoteString(last)); err != nil {
		return err
	}
	rows, err := im.query(ctx, `SELECT s.channels, s.period IS NULL AND s.sequence_column IS NULL, g.* FROM lacuna.streams s,
		(SELECT count(missing), sum(missing), max(missing), count(*) - count(missing) FROM lacuna.gaps WHERE stream = $1) g WHERE s.stream = $1`, im.stream)
	if err != nil {
		return err
	}
	channels, gaps, missing, longest, unsized := number(rows[0][0]), number(rows[0][2]), number(rows[0][3]), number(rows[0][4]), number(rows[0][5])
	fmt.Fprintf(im.Out, "%s has %s on %s, from %s to %s.\n", im.stream, plural(readings, "reading"), plural(channels, "channel"), first, last)
	switch {
	case gaps > 0:
		// Rounding down keeps a stream with gaps from showing 100%.
		coverage := float64(10000*readings/(readings+missing)) / 100
		fmt.Fprint(im.Out, grouped.Sprintf("%d missing in %s, the longest %d; coverage %.2f%%.\n", missing, plural(gaps, "gap"), longest, coverage))
	case unsized == 0 && rows[0][1] == "t":
		fmt.Fprintln(im.Out, "No gaps were found, with no declared period or sequence to go by.")
	case unsized == 0:
		fmt.Fprintln(im.Out, "No gaps; coverage 100%.")
	}
	if unsized > 0 {
		fmt.Fprintf(im.Out, "%s of unknown size.\n", plural(unsized, "gap"))
	}
	fmt.Fprintf(im.Out, "\nTry:\n  %s;\n", im.queryToTry(target, last))
	return nil
}

func (im *importer) queryToTry(target survey.Target, end string) string {
	outputs, grouping := "count(*)", ""
	for _, t := range []types.Type{types.Int8, types.Float8} {
		at := slices.IndexFunc(target.Columns, func(c sqlplan.Column) bool {
			return c.Type.Is(t) && c.Name != target.Sequence && !slices.Contains(target.Key, c.Name)
		})
		if at >= 0 {
			outputs = fmt.Sprintf("max(%[1]s), coverage(%[1]s)", ast.QuoteIdent(target.Columns[at].Name))
		}
	}
	if key := quoteAll(target.Key, ", "); key != "" {
		outputs, grouping = key+", "+outputs, " GROUP BY "+key
	}
	return fmt.Sprintf("SELECT %s FROM %s%s WITH HISTORY ALL ENDING %s", outputs, im.quotedStream(), grouping, ast.QuoteString(end))
}
