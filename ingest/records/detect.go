package records

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"lacuna/internal/sqlerr"
)

// The format is found from the content and never from a file's name, which stdin lacks and people change.

const magicBytes = 512

// unreadable has the first bytes of files that we can name but not read.
var unreadable = map[string]string{
	"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password", "PAR1": "a Parquet file", "%PDF-": "a PDF document",
	"SQLite format 3": "a SQLite database", "\xfd7zXZ": "compressed with xz", "\x28\xb5\x2f\xfd": "compressed with zstd", "BZh9": "compressed with bzip2",
}

func peek(source io.Reader) (*bufio.Reader, []byte, error) {
	buffered := bufio.NewReader(source)
	head, err := buffered.Peek(magicBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, head, describeReadError(err)
}

func describeReadError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return badFile("the compressed file is cut short")
	} else if err != nil {
		return badFile("could not read the file: %w", err)
	}
	return nil
}

func (r *reading) run(source io.Reader) error {
	source, head, err := peek(source)
	if err == nil && bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		if source, err = gzip.NewReader(source); err != nil {
			return describeReadError(err)
		}
		source, head, err = peek(source)
	}
	if err != nil {
		return err
	}
	for magic, what := range unreadable {
		if bytes.HasPrefix(head, []byte(magic)) {
			return sqlerr.New(sqlerr.FeatureNotSupported, "the file is %s", what).WithHint("Save it as CSV or xlsx, plain or gzipped.")
		}
	}
	if r.Format == FormatXLSX || r.Format == "" && bytes.HasPrefix(head, []byte("PK\x03\x04")) {
		r.layout.Format = FormatXLSX
		return r.readWorkbook(source)
	}
	decoder, err := r.chooseEncoding(head)
	if err != nil {
		return err
	}
	if decoder != nil {
		source = decoder.NewDecoder().Reader(source)
	}
	return r.readText(&textSource{source: source, line: 1})
}

// chooseEncoding returns nil for bytes that are to be tried as UTF-8.
func (r *reading) chooseEncoding(head []byte) (encoding.Encoding, error) {
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch text := string(head); {
	case strings.HasPrefix(text, "\xff\xfe\x00\x00"), strings.HasPrefix(text, "\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), nil
	case strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"), zeros[1] > len(head)/4:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), nil
	case zeros[0] > len(head)/4:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), nil
	case r.Encoding == "":
		return nil, nil
	}
	named, err := htmlindex.Get(r.Encoding)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "unknown encoding %q", r.Encoding).WithHint("Use a name such as windows-1251, shift_jis or gbk.")
	}
	if named == unicode.UTF8 {
		return nil, nil
	}
	return named, nil
}

var (
	jsonStart = regexp.MustCompile("\\A(?:\\s|//.*\n|```.*\n)*(?:\\{\\s*[\"}]|\\[\\s*[{\\]])")
	sqlStart  = regexp.MustCompile(`(?im)^(?:-- (?:MySQL|MariaDB) dump|/\*M?!\d|CREATE TABLE |INSERT INTO )`)
)

func (r *reading) readText(text *textSource) error {
	if err := text.more(); err != nil {
		return err
	}
	text.rest = strings.TrimPrefix(text.rest, byteOrderMark)
	head := text.rest[:min(len(text.rest), 8*magicBytes)]
	switch r.layout.Format = r.Format; {
	case r.Format == FormatJSON, r.Format == "" && jsonStart.MatchString(head):
		r.layout.Format = FormatJSON
		return r.readJSON(text)
	case r.Format == FormatMySQL, r.Format == "" && sqlStart.MatchString(head):
		r.layout.Format = FormatMySQL
		return r.readDump(text)
	case r.Format == FormatLines, r.Format == "" && lineStart.MatchString(head):
		r.layout.Format = FormatLines
		return r.readLines(text)
	}
	r.layout.Format = FormatCSV
	return r.readCSV(text)
}
