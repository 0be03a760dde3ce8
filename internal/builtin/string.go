package builtin

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// maxStringBytes caps what one call may build, so that repeat('x', 2e9) fails rather than exhausts memory.
const maxStringBytes = 256 << 20

func init() {
	text, int4 := types.Text, types.Int4
	DefineOperator("||", text, concatenate, text, text).Alias("textcat")
	DefineOperator("||", text, concatenateAny, text, types.AnyNonArray).AsStable(UsesStyle)
	DefineOperator("||", text, concatenateAny, types.AnyNonArray, text).AsStable(UsesStyle)
	DefineOperator("^@", types.Bool, startsWith, text, text).Alias("starts_with")
	Define("length", int4, lengthBody(utf8.RuneCountInString), text).Alias("char_length", "character_length")
	Define("octet_length", int4, lengthBody(byteLength), text)
	Define("octet_length", int4, func(c *Call, args []types.Value) (types.Value, error) {
		return types.NewInt(int64(len(padded(c, args[0])))), nil
	}, types.BPChar)
	Define("bit_length", int4, lengthBody(bitLength), text)
	Define("ascii", int4, lengthBody(firstCodePoint), text)
	Define("chr", text, chr, int4)
	Define("lower", text, stringBody(strings.ToLower), text)
	Define("upper", text, stringBody(strings.ToUpper), text)
	Define("initcap", text, stringBody(initcap), text)
	Define("reverse", text, stringBody(reverse), text)
	space := types.NewString(" ")
	Define("btrim", text, pairBody(strings.Trim), text, text).WithDefaults(space)
	Define("ltrim", text, pairBody(strings.TrimLeft), text, text).WithDefaults(space)
	Define("rtrim", text, pairBody(strings.TrimRight), text, text).WithDefaults(space)
	Define("lpad", text, padBody(true), text, int4, text).WithDefaults(space)
	Define("rpad", text, padBody(false), text, int4, text).WithDefaults(space)
	Define("left", text, leftCharacters, text, int4)
	Define("right", text, rightCharacters, text, int4)
	Define("repeat", text, repeat, text, int4)
	Define("replace", text, replace, text, text, text)
	Define("translate", text, translate, text, text, text)
	Define("split_part", text, splitPart, text, text, int4)
	Define("to_hex", text, toHex, int4)
	Define("to_hex", text, toHex, types.Int8)
	for _, t := range []types.Type{text, types.Bytea} {
		Define("substring", t, substring, t, int4).Alias("substr")
		Define("substring", t, substring, t, int4, int4).Alias("substr")
		Define("overlay", t, overlay, t, t, int4)
		Define("overlay", t, overlay, t, t, int4, int4)
		Define("position", int4, position, t, t)
	}
	Define("strpos", int4, position, text, text)
}

func checkLength(bytes int64) error {
	if bytes > maxStringBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "requested length too large")
	}
	return nil
}

func lengthBody(f func(string) int) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewInt(int64(f(args[0].Str()))), nil
	}
}

func pairBody(f func(a, b string) string) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewString(f(args[0].Str(), args[1].Str())), nil
	}
}

func byteLength(s string) int { return len(s) }
func bitLength(s string) int  { return 8 * len(s) }

func firstCodePoint(s string) int {
	for _, r := range s {
		return int(r)
	}
	return 0
}

func concatenate(_ *Call, args []types.Value) (types.Value, error) {
	return joined(args[0].Str(), args[1].Str())
}

func joined(a, b string) (types.Value, error) {
	if err := checkLength(int64(len(a) + len(b))); err != nil {
		return types.Null, err
	}
	return types.NewString(a + b), nil
}

func concatenateAny(c *Call, args []types.Value) (types.Value, error) {
	return joined(castToText(c, c.ArgTypes[0], args[0]), castToText(c, c.ArgTypes[1], args[1]))
}

func startsWith(_ *Call, args []types.Value) (types.Value, error) {
	return types.NewBool(strings.HasPrefix(args[0].Str(), args[1].Str())), nil
}

func chr(_ *Call, args []types.Value) (types.Value, error) {
	switch n := args[0].Int(); {
	case n < 0:
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "character number must be positive")
	case n == 0:
		return types.Null, sqlerr.New(sqlerr.ProgramLimitExceeded, "null character not permitted")
	case n > unicode.MaxRune:
		return types.Null, sqlerr.New(sqlerr.ProgramLimitExceeded, "requested character too large for encoding: %d", n)
	case !utf8.ValidRune(rune(n)):
		return types.Null, sqlerr.New(sqlerr.ProgramLimitExceeded, "requested character not valid for encoding: %d", n)
	default:
		return types.NewString(string(rune(n))), nil
	}
}

func initcap(s string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		mapped := unicode.ToUpper(r)
		if inWord {
			mapped = unicode.ToLower(r)
		}
		inWord = unicode.IsLetter(r) || unicode.IsDigit(r)
		return mapped
	}, s)
}

func reverse(s string) string {
	reversed := make([]byte, 0, len(s))
	for s != "" {
		_, size := utf8.DecodeLastRuneInString(s)
		reversed, s = append(reversed, s[len(s)-size:]...), s[:len(s)-size]
	}
	return string(reversed)
}

// offsetOf returns the byte offset after n characters of s, clamped to s.
func offsetOf(s string, n int64) int {
	for offset := range s {
		if n <= 0 {
			return offset
		}
		n--
	}
	return len(s)
}

func characters(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// units counts in characters or, for bytea, in bytes.
type units struct{ bytes bool }

func unitsOf(c *Call) units { return units{bytes: c.ArgTypes[0].Is(types.Bytea)} }

func (u units) count(s string) int64 {
	if u.bytes {
		return int64(len(s))
	}
	return characters(s)
}

func (u units) offset(s string, n int64) int {
	if u.bytes {
		return int(max(0, min(n, int64(len(s)))))
	}
	return offsetOf(s, n)
}

func negativeLength() error {
	return sqlerr.New(sqlerr.SubstringError, "negative substring length not allowed")
}

func substring(c *Call, args []types.Value) (types.Value, error) {
	u, s, skip := unitsOf(c), args[0].Str(), args[1].Int()-1
	if len(args) == 3 {
		if args[2].Int() < 0 {
			return types.Null, negativeLength()
		}
		s = s[:u.offset(s, skip+args[2].Int())]
	}
	return types.NewString(s[u.offset(s, skip):]), nil
}

func overlay(c *Call, args []types.Value) (types.Value, error) {
	u, s, patch, start := unitsOf(c), args[0].Str(), args[1].Str(), args[2].Int()
	end := start + u.count(patch)
	if len(args) == 4 {
		end = start + args[3].Int()
	}
	if start <= 0 {
		return types.Null, negativeLength()
	}
	if end != int64(int32(end)) {
		return types.Null, outOfRange(types.Int4)
	}
	return joined(s[:u.offset(s, start-1)]+patch, s[u.offset(s, end-1):])
}

func position(c *Call, args []types.Value) (types.Value, error) {
	before, _, found := strings.Cut(args[0].Str(), args[1].Str())
	if !found {
		return types.NewInt(0), nil
	}
	return types.NewInt(unitsOf(c).count(before) + 1), nil
}

func leftCharacters(_ *Call, args []types.Value) (types.Value, error) {
	s, n := args[0].Str(), args[1].Int()
	if n < 0 {
		n += characters(s)
	}
	return types.NewString(s[:offsetOf(s, n)]), nil
}

func rightCharacters(_ *Call, args []types.Value) (types.Value, error) {
	s, skip := args[0].Str(), -args[1].Int()
	if skip <= 0 {
		skip += characters(s)
	}
	return types.NewString(s[offsetOf(s, skip):]), nil
}

func padBody(onLeft bool) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		s, width, fill := args[0].Str(), args[1].Int(), args[2].Str()
		missing := width - characters(s)
		if missing <= 0 || fill == "" {
			return types.NewString(s[:offsetOf(s, width)]), nil
		}
		if err := checkLength(utf8.UTFMax * width); err != nil {
			return types.Null, err
		}
		padding := strings.Repeat(fill, int(missing/characters(fill))) + fill[:offsetOf(fill, missing%characters(fill))]
		if onLeft {
			return joined(padding, s)
		}
		return joined(s, padding)
	}
}

func repeat(_ *Call, args []types.Value) (types.Value, error) {
	s, times := args[0].Str(), max(args[1].Int(), 0)
	if err := checkLength(int64(len(s)) * times); err != nil {
		return types.Null, err
	}
	return types.NewString(strings.Repeat(s, int(times))), nil
}

func replace(_ *Call, args []types.Value) (types.Value, error) {
	s, from, to := args[0].Str(), args[1].Str(), args[2].Str()
	if from == "" {
		return args[0], nil
	}
	if err := checkLength(int64(strings.Count(s, from)) * int64(len(to))); err != nil {
		return types.Null, err
	}
	return types.NewString(strings.ReplaceAll(s, from, to)), nil
}

func translate(_ *Call, args []types.Value) (types.Value, error) {
	from, to := args[1].Str(), []rune(args[2].Str())
	return types.NewString(strings.Map(func(r rune) rune {
		at := strings.IndexRune(from, r)
		if at < 0 {
			return r
		}
		if index := utf8.RuneCountInString(from[:at]); index < len(to) {
			return to[index]
		}
		return -1
	}, args[0].Str())), nil
}

func splitPart(_ *Call, args []types.Value) (types.Value, error) {
	s, separator, n := args[0].Str(), args[1].Str(), int(args[2].Int())
	if n == 0 {
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "field position must not be zero")
	}
	parts := []string{s}
	if separator != "" {
		parts = strings.Split(s, separator)
	}
	if n < 0 {
		n += len(parts) + 1
	}
	if n < 1 || n > len(parts) {
		return types.NewString(""), nil
	}
	return types.NewString(parts[n-1]), nil
}

func toHex(c *Call, args []types.Value) (types.Value, error) {
	spare := 64 - integerBits(c.ArgTypes[0])
	return types.NewString(strconv.FormatUint(uint64(args[0].Int())<<spare>>spare, 16)), nil
}
