package records

import (
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"lacuna/internal/sqlerr"
)

const (
	blockBytes = 128 << 10
	// maxRecordBytes bounds memory when a quote or bracket is never closed.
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
}

// more at least doubles rest, unless the input ends first.
func (t *textSource) more() error {
	if len(t.rest) > maxRecordBytes {
		return atLine(t.line, sqlerr.New(sqlerr.ProgramLimitExceeded, "a record is longer than %d MB", maxRecordBytes>>20).
			WithHint("Look for a quote or bracket that is never closed."))
	}
	// Starting small keeps the body of one HTTP request cheap.
	if t.buffer == nil {
		t.buffer = make([]byte, 8*magicBytes)
	}
	var text strings.Builder
	text.Grow(len(t.rest) + len(t.buffer))
	text.WriteString(t.rest)
	for want := len(t.rest) + max(len(t.rest), blockBytes); text.Len() < want && !t.atEnd; {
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
		if n := measure(t.rest); n < len(t.rest) || t.atEnd {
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

// repair makes cells valid UTF-8. What is not is taken as Windows-1252, in which accented
// letters come singly or in pairs; longer runs mean another script, and so another encoding.
func (r *reading) repair(line int64, text string) (string, error) {
	if utf8.ValidString(text) {
		return text, nil
	}
	run, longest := 0, 0
	for i := range len(text) {
		if run++; text[i] < utf8.RuneSelf {
			run = 0
		}
		longest = max(longest, run)
	}
	decoded, err := charmap.Windows1252.NewDecoder().String(text)
	if err != nil || longest > 2 || r.Encoding != "" || strings.ContainsRune(decoded, utf8.RuneError) {
		return "", atLine(line, sqlerr.New(sqlerr.CharacterNotInRepertoire, "the text %.60q is not UTF-8", text).
			WithHint("Name the file's encoding, as in --encoding windows-1251, shift_jis or gbk."))
	}
	r.layout.Notef("the file is not UTF-8, and was read as Windows-1252; --encoding names another")
	return decoded, nil
}

func (r *reading) repairCells(line int64, cells []Cell) (err error) {
	for i := 0; i < len(cells) && err == nil; i++ {
		cells[i].Text, err = r.repair(line, cells[i].Text)
	}
	return err
}
