package builtin

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	text, int4 := types.Text, types.Int4
	DefineOperator("||", text, concatenate, text, text).Alias("textcat")
	DefineOperator("||", text, concatenateAny, text, types.AnyNonArray).AsStable(UsesStyle)
	DefineOperator("||", text, concatenateAny, types.AnyNonArray, text).AsStable(UsesStyle)
	DefineOperator("^@", types.Bool, startsWith, text, text).Alias("starts_with")
	Define("length", int4, lengthBody(func(s string) int { return int(characters(s)) }), text).Alias("char_length", "character_length")
	Define("octet_length", int4, lengthBody(byteLength), text)
	Define("octet_length", int4, func(c *Call, args []types.Value) (types.Value, error) {
		return types.NewInt(int64(len(padded(c, args[0])))), nil
	}, types.BPChar)
	Define("bit_length", int4, lengthBody(bitLength), text)
	Define("ascii", int4, lengthBody(firstCodePoint), text)
	Define("chr", text, chr, int4)
	Define("lower", text, mappingBody(strings.ToLower), text)
	Define("upper", text, mappingBody(strings.ToUpper), text)
	Define("initcap", text, initcap, text)
	Define("reverse", text, reverse, text)
	space := types.NewString(" ")
	Define("btrim", text, trimBody(true, true), text, text).AsExtracting().WithDefaults(space)
	Define("ltrim", text, trimBody(true, false), text, text).AsExtracting().WithDefaults(space)
	Define("rtrim", text, trimBody(false, true), text, text).AsExtracting().WithDefaults(space)
	Define("lpad", text, padBody(true), text, int4, text).WithDefaults(space)
	Define("rpad", text, padBody(false), text, int4, text).WithDefaults(space)
	Define("left", text, leftCharacters, text, int4).AsExtracting()
	Define("right", text, rightCharacters, text, int4).AsExtracting()
	Define("repeat", text, repeat, text, int4)
	Define("replace", text, replace, text, text, text)
	Define("translate", text, translate, text, text, text)
	Define("split_part", text, splitPart, text, text, int4).AsExtracting()
	Define("to_hex", text, toHex, int4)
	Define("to_hex", text, toHex, types.Int8)
	for _, t := range []types.Type{text, types.Bytea} {
		Define("substring", t, substring, t, int4).AsExtracting().Alias("substr")
		Define("substring", t, substring, t, int4, int4).AsExtracting().Alias("substr")
		Define("overlay", t, overlay, t, t, int4)
		Define("overlay", t, overlay, t, t, int4, int4)
		Define("position", int4, position, t, t)
	}
	Define("strpos", int4, position, text, text)
}

func lengthBody(f func(string) int) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewInt(int64(f(args[0].Str()))), nil
	}
}

// mappingBody converts a text a piece at a time.
func mappingBody(convert func(string) string) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		s, err := c.mapText(args[0].Str(), convert)
		return types.NewString(s), err
	}
}

func trimBody(left, right bool) Body {
	return func(c *Call, args []types.Value) (_ types.Value, err error) {
		s, set, u := args[0].Str(), args[1].Str(), unitsOf(c)
		for ; left && s != "" && err == nil && strings.Contains(set, s[:u.offset(s, 1)]); err = c.spend(len(set)) {
			s = s[u.offset(s, 1):]
		}
		for ; right && s != "" && err == nil && strings.Contains(set, s[u.last(s):]); err = c.spend(len(set)) {
			s = s[:u.last(s)]
		}
		return types.NewString(s), err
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

func concatenate(c *Call, args []types.Value) (types.Value, error) {
	return joined(c, args[0].Str(), args[1].Str())
}

func joined(c *Call, a, b string) (types.Value, error) {
	if err := c.reserveText(int64(len(a) + len(b))); err != nil {
		return types.Null, err
	}
	return types.NewString(a + b), nil
}

func concatenateAny(c *Call, args []types.Value) (types.Value, error) {
	return joined(c, castToText(c, c.ArgTypes[0], args[0]), castToText(c, c.ArgTypes[1], args[1]))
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

func initcap(c *Call, args []types.Value) (types.Value, error) {
	inWord := false
	s, err := c.mapText(args[0].Str(), func(piece string) string {
		return strings.Map(func(r rune) rune {
			mapped := unicode.ToUpper(r)
			if inWord {
				mapped = unicode.ToLower(r)
			}
			inWord = unicode.IsLetter(r) || unicode.IsDigit(r)
			return mapped
		}, piece)
	})
	return types.NewString(s), err
}

func reverse(c *Call, args []types.Value) (types.Value, error) {
	s := args[0].Str()
	err := c.reserve(int64(len(s)))
	if err != nil {
		return types.Null, err
	}
	var reversed strings.Builder
	for reversed.Grow(len(s)); s != "" && err == nil; err = c.spend(1) {
		last := units{}.last(s)
		reversed.WriteString(s[last:])
		s = s[:last]
	}
	return types.NewString(reversed.String()), err
}

// offsetOf returns the byte offset after n characters of s, clamped to s.
func offsetOf(s string, n int64) int {
	offset := 0
	for ; n >= 8 && offset+8 <= len(s); offset += 8 {
		n -= startsIn(s[offset:])
	}
	for ; offset < len(s); offset++ {
		if utf8.RuneStart(s[offset]) {
			if n--; n < 0 {
				break
			}
		}
	}
	return offset
}

func characters(s string) (count int64) {
	for ; len(s) >= 8; s = s[8:] {
		count += startsIn(s)
	}
	for i := range len(s) {
		if utf8.RuneStart(s[i]) {
			count++
		}
	}
	return count
}

// startsIn counts the characters that start in the first 8 bytes of s. Only the other bytes are 10xxxxxx.
func startsIn(s string) int64 {
	word := binary.LittleEndian.Uint64([]byte(s[:8]))
	return int64(8 - bits.OnesCount64(word&^(word<<1)&0x8080808080808080))
}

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

// last returns the offset of the last unit of s, which is not empty.
func (u units) last(s string) int {
	if _, size := utf8.DecodeLastRuneInString(s); !u.bytes {
		return len(s) - size
	}
	return len(s) - 1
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
	return joined(c, s[:u.offset(s, start-1)]+patch, s[u.offset(s, end-1):])
}

func position(c *Call, args []types.Value) (types.Value, error) {
	at, err := c.index(args[0].Str(), args[1].Str())
	if at < 0 {
		return types.NewInt(0), err
	}
	return types.NewInt(unitsOf(c).count(args[0].Str()[:at]) + 1), err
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
	return func(c *Call, args []types.Value) (types.Value, error) {
		s, width, fill := args[0].Str(), args[1].Int(), args[2].Str()
		missing := width - characters(s)
		if missing <= 0 || fill == "" {
			return types.NewString(s[:offsetOf(s, width)]), nil
		}
		if err := checkLength(utf8.UTFMax * width); err != nil {
			return types.Null, err
		}
		times := missing / characters(fill)
		if err := c.reserve(2 * times * int64(len(fill))); err != nil {
			return types.Null, err
		}
		padding := strings.Repeat(fill, int(times)) + fill[:offsetOf(fill, missing%characters(fill))]
		if onLeft {
			return joined(c, padding, s)
		}
		return joined(c, s, padding)
	}
}

func repeat(c *Call, args []types.Value) (types.Value, error) {
	s, times := args[0].Str(), max(args[1].Int(), 0)
	if err := c.reserveText(int64(len(s)) * times); err != nil {
		return types.Null, err
	}
	return types.NewString(strings.Repeat(s, int(times))), nil
}

func replace(c *Call, args []types.Value) (types.Value, error) {
	s, from, to := args[0].Str(), args[1].Str(), args[2].Str()
	if from == "" {
		return args[0], nil
	}
	var out strings.Builder
	before := ""
	err := c.split(s, from, func(part string) error {
		if err := c.write(&out, before); err != nil {
			return err
		}
		before = to
		return c.write(&out, part)
	})
	return types.NewString(out.String()), err
}

func translate(c *Call, args []types.Value) (types.Value, error) {
	from, to := args[1].Str(), args[2].Str()
	var stopped error
	s, err := c.mapText(args[0].Str(), func(piece string) string {
		return strings.Map(func(r rune) rune {
			if stopped != nil {
				return -1
			}
			stopped = c.spend(len(from))
			at := strings.IndexRune(from, r)
			if at < 0 {
				return r
			}
			for _, r := range to[offsetOf(to, characters(from[:at])):] {
				return r
			}
			return -1
		}, piece)
	})
	return types.NewString(s), cmp.Or(stopped, err)
}

// errEnough ends a walk that has found what it wanted.
var errEnough = errors.New("enough")

func splitPart(c *Call, args []types.Value) (types.Value, error) {
	s, separator, n := args[0].Str(), args[1].Str(), args[2].Int()
	switch {
	case n == 0:
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "field position must not be zero")
	case separator == "" && (n == 1 || n == -1):
		return args[0], nil
	case separator == "":
		return types.NewString(""), nil
	case n < 0:
		n++
		if err := c.split(s, separator, func(string) error { n++; return nil }); err != nil {
			return types.Null, err
		}
	}
	found := ""
	err := c.split(s, separator, func(part string) error {
		if n--; n == 0 {
			found = part
			return errEnough
		}
		return nil
	})
	return types.NewString(found), unlessEnough(err)
}

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func toHex(c *Call, args []types.Value) (types.Value, error) {
	spare := 64 - integerBits(c.ArgTypes[0])
	return types.NewString(strconv.FormatUint(uint64(args[0].Int())<<spare>>spare, 16)), nil
}
