package records

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"

	"lacuna/internal/sqlerr"
)

// The format is found from the content and never from a file's name, which stdin lacks and people change.

const magicBytes = 512

// unreadable has the starts of files that we can name but not read.
var unreadable = []struct {
	start *regexp.Regexp
	what  string
}{
	{regexp.MustCompile(`\A"?100"?,"?NEM1[23]\b|\A200,\w{10},.*\r?\n300,\d{8},`), "Australian meter data in the format NEM12 or NEM13"},
	{regexp.MustCompile(`\AUNA:\+|\AUNB\+UNO`), "an EDIFACT message, such as MSCONS"},
	{regexp.MustCompile(`(?i)\A\s*<(!doctype html|html|table)\b`), "a web page"},
	{regexp.MustCompile(`\A\s*<(\?xml|\w+ xmlns)`), "XML"},
}

// unreadableMagic has the first bytes of those that are not text.
var unreadableMagic = map[string]string{
	"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password", "%PDF-": "a PDF document",
	"SQLite format 3": "a SQLite database", "\xfd7zXZ": "compressed with xz", "\x28\xb5\x2f\xfd": "compressed with zstd", "BZh9": "compressed with bzip2",
	"7z\xbc\xaf": "a 7-Zip archive", "\x89HDF": "HDF5 or NetCDF", "CDF\x01": "NetCDF", "CDF\x02": "NetCDF", "ARROW1": "an Arrow or Feather file",
	"Obj\x01": "an Avro file", "TDSm": "a TDMS file", `"TOB1"`: "a logger's binary TOB1 file", `"TOB3"`: "a logger's binary TOB3 file",
}

func notRead(what string) error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "the file is %s, which cannot be imported", what).WithHint("Save it as CSV or xlsx, plain or gzipped.")
}

func peek(source io.Reader, n int) (io.Reader, string, error) {
	buffered := bufio.NewReader(source)
	head, err := buffered.Peek(n)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, string(head), err
}

func describeReadError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return badFile("the compressed file is cut short")
	} else if err != nil {
		return badFile("could not read the file: %w", err)
	}
	return nil
}

// Unzip returns source's bytes, decompressed if they start as gzip does.
func Unzip(source io.Reader) (io.Reader, error) {
	const magic = "\x1f\x8b"
	source, head, err := peek(source, len(magic))
	if err != nil || head != magic {
		return source, err
	}
	return gzip.NewReader(source)
}

func (r *reading) run(file io.Reader) error {
	if r.Strict {
		return r.readText(file)
	}
	unzipped, err := Unzip(file)
	if err != nil {
		return describeReadError(err)
	}
	source, head, err := peek(unzipped, magicBytes)
	if err != nil {
		return describeReadError(err)
	}
	for magic, what := range unreadableMagic {
		if strings.HasPrefix(head, magic) {
			return notRead(what)
		}
	}
	if r.Format == FormatParquet || r.Format == "" && strings.HasPrefix(head, "PAR1") {
		whole, ok := file.(sized)
		if _, zipped := unzipped.(*gzip.Reader); zipped || !ok {
			return sqlerr.New(sqlerr.FeatureNotSupported, "Parquet cannot be read from inside gzip").WithHint("Unpack it, or pipe it through gunzip.")
		}
		r.layout.Format = FormatParquet
		return r.readParquet(whole)
	}
	if r.Format == FormatXLSX || r.Format == "" && strings.HasPrefix(head, "PK\x03\x04") {
		r.layout.Format = FormatXLSX
		return r.readWorkbook(source)
	}
	return r.readText(source)
}

var (
	jsonStart = regexp.MustCompile("\\A(?:\\s|//.*\n|```.*\n)*(?:\\{\\s*[\"}]|\\[[\\s\\[]*[{\\]])")
	sqlStart  = regexp.MustCompile(`(?im)^(?:-- (?:MySQL|MariaDB) dump|/\*M?!\d|CREATE TABLE |INSERT INTO )`)
)

func (r *reading) textFormat(text string) (Format, error) {
	if r.Format != "" {
		return r.Format, nil
	}
	if r.Strict {
		if text = strings.TrimSpace(text); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
			return FormatJSON, nil
		}
		return FormatCSV, nil
	}
	head := text[:min(len(text), 8*magicBytes)]
	for _, format := range unreadable {
		if format.start.MatchString(head) {
			return "", notRead(format.what)
		}
	}
	switch {
	case jsonStart.MatchString(head):
		return FormatJSON, nil
	case sqlStart.MatchString(head):
		return FormatMySQL, nil
	case lineStart.MatchString(head):
		return FormatLines, nil
	}
	return FormatCSV, nil
}

func (r *reading) readText(source io.Reader) error {
	text, err := newTextSource(source, r.Encoding)
	if err == nil {
		r.layout.Format, err = r.textFormat(text.rest)
	}
	if err != nil {
		return err
	}
	switch r.layout.Format {
	case FormatJSON:
		return r.readJSON(text)
	case FormatMySQL:
		return r.readDump(text)
	case FormatLines:
		return r.readLines(text)
	}
	return r.readCSV(text)
}
