package types

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
)

// MaxNameLength is the most bytes in a name.
const MaxNameLength = 63

// CheckEncoding refuses text that is not UTF-8 or that holds a NUL.
func CheckEncoding(text string) error {
	if strings.IndexByte(text, 0) < 0 && utf8.ValidString(text) {
		return nil
	}
	for {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || r == utf8.RuneError && size <= 1 {
			break
		}
		text = text[size:]
	}
	length := 1
	switch lead := text[0]; {
	case lead&0xe0 == 0xc0:
		length = 2
	case lead&0xf0 == 0xe0:
		length = 3
	case lead&0xf8 == 0xf0:
		length = 4
	}
	return sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": % #x`, text[:min(length, len(text))])
}

// A "char" is held as its one byte, or none for 0.
func charFromByte(c byte) string { return strings.TrimPrefix(string([]byte{c}), "\x00") }

func appendChar(dst []byte, char string) []byte {
	if char != "" && char[0] >= utf8.RuneSelf {
		return fmt.Appendf(dst, `\%03o`, char[0])
	}
	return append(dst, char...)
}

func charByte(text string) byte {
	if c, ok := octalEscape(text); ok && len(text) == 4 {
		return c
	}
	if text == "" {
		return 0
	}
	return text[0]
}

// octalEscape reads the likes of \377 from the start of s.
func octalEscape(s string) (byte, bool) {
	if len(s) < 4 || s[0] != '\\' {
		return 0, false
	}
	c, err := strconv.ParseUint(s[1:4], 8, 8)
	return byte(c), err == nil
}

func parseBytea(text string) (string, error) {
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		return DecodeHex(digits)
	}
	data := make([]byte, 0, len(text))
	for text != "" {
		c := text[0]
		if c != '\\' {
			plain, _, _ := strings.Cut(text, `\`)
			data, text = append(data, plain...), text[len(plain):]
			continue
		}
		var size int
		if escaped, ok := octalEscape(text); ok {
			c, size = escaped, 4
		} else if strings.HasPrefix(text, `\\`) {
			size = 2
		} else {
			return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
		data, text = append(data, c), text[size:]
	}
	return string(data), nil
}

func hexDigit(c byte) (byte, bool) {
	if isDigit(c) {
		return c - '0', true
	}
	return (c | 0x20) - 'a' + 10, (c|0x20)-'a' < 6
}

// DecodeHex reads pairs of hexadecimal digits, with any white space between pairs.
func DecodeHex(digits string) (string, error) {
	data := make([]byte, 0, len(digits)/2)
	for digits = skipSpace(digits); digits != ""; digits = skipSpace(digits) {
		var pair byte
		for range 2 {
			if digits == "" {
				return "", sqlerr.New(sqlerr.InvalidParameterValue, "invalid hexadecimal data: odd number of digits")
			}
			digit, ok := hexDigit(digits[0])
			if !ok {
				r, _ := utf8.DecodeRuneInString(digits)
				return "", sqlerr.New(sqlerr.InvalidParameterValue, `invalid hexadecimal digit: "%c"`, r)
			}
			pair, digits = pair<<4|digit, digits[1:]
		}
		data = append(data, pair)
	}
	return string(data), nil
}

const uuidLength = 16

func parseUUID(text string) (string, error) {
	s := text
	if len(s) >= 2 && s[0] == '{' && s[len(s)-1] == '}' {
		s = s[1 : len(s)-1]
	}
	var id [uuidLength]byte
	for i := 0; i < len(id); i += 2 {
		if i > 0 {
			s = strings.TrimPrefix(s, "-")
		}
		if len(s) < 4 {
			return "", errSyntax(UUID, text)
		}
		if _, err := hex.Decode(id[i:], []byte(s[:4])); err != nil {
			return "", errSyntax(UUID, text)
		}
		s = s[4:]
	}
	if s != "" {
		return "", errSyntax(UUID, text)
	}
	return string(id[:]), nil
}

func appendUUID(dst []byte, id string) []byte {
	for i, group := range [...]string{id[:4], id[4:6], id[6:8], id[8:10], id[10:]} {
		if i > 0 {
			dst = append(dst, '-')
		}
		dst = hex.AppendEncode(dst, []byte(group))
	}
	return dst
}

func appendPadded(dst []byte, t Type, text string) []byte {
	dst = append(dst, text...)
	if t.Mod == 0 {
		return dst
	}
	return appendRepeated(dst, ' ', t.MaxLength()-utf8.RuneCountInString(text))
}

// TruncateName cuts text to the length of a name.
func TruncateName(text string) string { return Truncate(text, MaxNameLength) }

// Truncate cuts text to at most limit bytes, between characters.
func Truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// Shorten returns a copy of a long text's first bytes, with "..." after it, so that the rest need not be kept.
func Shorten(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "..."
}
