package records

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lacuna/internal/sqlerr"
)

const (
	blockBytes = 128 << 10
	// maxLineBytes is for a row of CSV or a point, and maxRecordBytes for a JSON object or
	// a statement. They bound memory when a quote or bracket is never closed.
	maxLineBytes   = 16 << 20
	maxRecordBytes = 64 << 20
	byteOrderMark  = "\uFEFF"
)

// textSource holds the unread part of the input as a string, so that cells cost no copy.
type textSource struct {
	source io.Reader
	buffer []byte
	rest   string
	// line is the number of the line on which rest starts.
	line  int64
	atEnd bool
	// limit is the length of the longest piece.
	limit int
	// converted is whether the bytes pass a decoder, which writes U+FFFD for those that it cannot read.
	converted bool
}

// decoding goes by the byte order mark, else by the named encoding, and else leaves the bytes as they are.
func decoding(encoding string) (decoder transform.Transformer, converts bool, err error) {
	named, err := htmlindex.Get(cmp.Or(encoding, "utf-8"))
	switch {
	case err != nil:
		return nil, false, sqlerr.New(sqlerr.InvalidParameterValue, "unknown encoding %q", encoding).WithHint("Use a name such as windows-1252, shift_jis or gbk.")
	case named == unicode.UTF8:
		return unicode.BOMOverride(transform.Nop), false, nil
	}
	return unicode.BOMOverride(named.NewDecoder()), true, nil
}

// Decode converts bytes to UTF-8 by their byte order mark, else by the named encoding.
// With neither they stay as they are, and the caller must check them.
func Decode(data []byte, encoding string) (string, error) {
	decoder, converts, err := decoding(encoding)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(decoder, string(data))
	if converts && strings.ContainsRune(text, utf8.RuneError) {
		before, _, _ := strings.Cut(text, string(utf8.RuneError))
		return "", atLine(1+countLines(before), sqlerr.New(sqlerr.CharacterNotInRepertoire, "the text is not in the encoding %s", encoding).WithHint("Name another with --encoding."))
	}
	return text, describeReadError(err)
}

func newTextSource(source io.Reader, encoding string) (*textSource, error) {
	decoder, converts, err := decoding(encoding)
	if err != nil {
		return nil, err
	}
	t := &textSource{source: transform.NewReader(source, decoder), line: 1, limit: maxRecordBytes, converted: converts}
	return t, t.more()
}

// undecoded returns the fault of a piece whose bytes are not text in the encoding.
func (t *textSource) undecoded(piece string) *sqlerr.Error {
	fault := func(what string) *sqlerr.Error {
		return sqlerr.New(sqlerr.CharacterNotInRepertoire, "the text %.60q %s", strings.TrimSpace(piece), what)
	}
	switch {
	case strings.IndexByte(piece, 0) >= 0:
		return fault("holds a zero byte").WithHint("If it is UTF-16 with no byte order mark, pass --encoding utf-16le or --encoding utf-16be.")
	case !utf8.ValidString(piece):
		return fault("is not UTF-8").WithHint("Name its encoding: --encoding windows-1252 for western Europe and the Americas, or another such as windows-1251, shift_jis or gbk.")
	case t.converted && strings.ContainsRune(piece, utf8.RuneError):
		return fault("is not in the encoding that was named").WithHint("Name another with --encoding.")
	}
	return nil
}

// more doubles rest, unless that would pass the end of the input or go far past the limit.
func (t *textSource) more() error {
	// Starting small keeps the body of one HTTP request cheap.
	if t.buffer == nil {
		t.buffer = make([]byte, 8*magicBytes)
	}
	var text strings.Builder
	text.Grow(len(t.rest) + len(t.buffer))
	text.WriteString(t.rest)
	for want := len(t.rest) + max(min(len(t.rest), t.limit-len(t.rest)), blockBytes); text.Len() < want && !t.atEnd; {
		n, err := t.source.Read(t.buffer)
		text.Write(t.buffer[:n])
		if t.atEnd = errors.Is(err, io.EOF); err != nil && !t.atEnd {
			return describeReadError(err)
		}
		if n == len(t.buffer) && n < blockBytes {
			t.buffer = make([]byte, blockBytes)
		}
	}
	t.rest = text.String()
	return nil
}

// take consumes n bytes, which must not end between a CR and its LF.
func (t *textSource) take(n int) string {
	taken := t.rest[:n]
	t.rest = t.rest[n:]
	t.line += countLines(taken)
	return taken
}

func countLines(text string) int64 {
	lines := strings.Count(text, "\n")
	if strings.IndexByte(text, '\r') >= 0 {
		lines += strings.Count(text, "\r") - strings.Count(text, "\r\n")
	}
	return int64(lines)
}

// next consumes the piece whose length measure gives. A piece that reaches the end
// of what has been read may be unfinished, so it is measured again with more.
func (t *textSource) next(measure func(text string) int) (string, error) {
	for {
		if n := measure(t.rest); n > t.limit {
			return "", atLine(t.line, sqlerr.New(sqlerr.ProgramLimitExceeded, "a record is longer than %d MB", t.limit>>20).
				WithHint("Look for a quote or bracket that is never closed."))
		} else if n < len(t.rest) || t.atEnd {
			return t.take(n), nil
		}
		if err := t.more(); err != nil {
			return "", err
		}
	}
}

// lineLength includes the line's end, of any of the three kinds.
func lineLength(text string) int {
	for i := range len(text) {
		if text[i] == '\r' && strings.HasPrefix(text[i+1:], "\n") {
			return i + 2
		} else if text[i] == '\n' || text[i] == '\r' {
			return i + 1
		}
	}
	return len(text)
}
