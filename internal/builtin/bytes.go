package builtin

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"math/bits"
	"strings"
	"unicode/utf8"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	bytea, text, int4 := types.Bytea, types.Text, types.Int4
	DefineOperator("||", bytea, concatenate, bytea, bytea)
	Define("length", int4, lengthBody(byteLength), bytea).Alias("octet_length")
	Define("bit_length", int4, lengthBody(bitLength), bytea)
	Define("ltrim", bytea, trimBody(true, false), bytea, bytea).AsExtracting()
	Define("rtrim", bytea, trimBody(false, true), bytea, bytea).AsExtracting()
	Define("btrim", bytea, trimBody(true, true), bytea, bytea).AsExtracting()
	Define("get_byte", int4, getByte, bytea, int4)
	Define("set_byte", bytea, setByte, bytea, int4, int4)
	Define("get_bit", int4, getBit, bytea, types.Int8)
	Define("set_bit", bytea, setBit, bytea, types.Int8, int4)
	Define("bit_count", types.Int8, lengthBody(bitCount), bytea)
	Define("encode", text, encode, bytea, text)
	Define("decode", bytea, decode, text, text)
	Define("convert_to", bytea, convertEncoding, text, types.Name)
	Define("convert_from", text, convertEncoding, bytea, types.Name)
	for _, t := range []types.Type{text, bytea} {
		Define("md5", text, func(c *Call, args []types.Value) (types.Value, error) {
			sum, err := digestBody(md5.New)(c, args)
			return types.NewString(hex.EncodeToString([]byte(sum.Str()))), err
		}, t)
	}
	Define("sha224", bytea, digestBody(sha256.New224), bytea)
	Define("sha256", bytea, digestBody(sha256.New), bytea)
	Define("sha384", bytea, digestBody(sha512.New384), bytea)
	Define("sha512", bytea, digestBody(sha512.New), bytea)
}

func digestBody(newHash func() hash.Hash) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		h := newHash()
		err := c.eachPiece(args[0].Str(), func(piece string) error {
			_, err := h.Write([]byte(piece))
			return err
		})
		return types.NewString(string(h.Sum(nil))), err
	}
}

func checkIndex(index int64, length int) error {
	if index < 0 || index >= int64(length) {
		return sqlerr.New(sqlerr.ArraySubscriptError, "index %d out of valid range, 0..%d", index, length-1)
	}
	return nil
}

func getByte(_ *Call, args []types.Value) (types.Value, error) {
	s, index := args[0].Str(), args[1].Int()
	if err := checkIndex(index, len(s)); err != nil {
		return types.Null, err
	}
	return types.NewInt(int64(s[index])), nil
}

func setByte(_ *Call, args []types.Value) (types.Value, error) {
	data, index := []byte(args[0].Str()), args[1].Int()
	if err := checkIndex(index, len(data)); err != nil {
		return types.Null, err
	}
	data[index] = byte(args[2].Int())
	return types.NewString(string(data)), nil
}

func getBit(_ *Call, args []types.Value) (types.Value, error) {
	s, index := args[0].Str(), args[1].Int()
	if err := checkIndex(index, 8*len(s)); err != nil {
		return types.Null, err
	}
	return types.NewInt(int64(s[index/8] >> (index % 8) & 1)), nil
}

func setBit(_ *Call, args []types.Value) (types.Value, error) {
	data, index, bit := []byte(args[0].Str()), args[1].Int(), args[2].Int()
	if err := checkIndex(index, 8*len(data)); err != nil {
		return types.Null, err
	}
	if bit != 0 && bit != 1 {
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "new bit must be 0 or 1")
	}
	data[index/8] = data[index/8]&^(1<<(index%8)) | byte(bit)<<(index%8)
	return types.NewString(string(data)), nil
}

func bitCount(s string) (count int) {
	for _, b := range []byte(s) {
		count += bits.OnesCount8(b)
	}
	return count
}

// option returns an argument that names a choice, in lower case. No choice has a long name.
func option(v types.Value) string { return strings.ToLower(v.Str()[:min(len(v.Str()), 64)]) }

func unknownEncoding(name string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, `unrecognized encoding: "%s"`, name)
}

func encode(c *Call, args []types.Value) (types.Value, error) {
	const bytesPerLine = 57
	var appendLine func(dst, line []byte) []byte
	switch option(args[1]) {
	case "hex":
		appendLine = hex.AppendEncode
	case "base64":
		appendLine = func(dst, line []byte) []byte {
			if dst = base64.StdEncoding.AppendEncode(dst, line); len(line) == bytesPerLine {
				return append(dst, '\n')
			}
			return dst
		}
	case "escape":
		appendLine = appendEscaped
	default:
		return types.Null, unknownEncoding(args[1].Str())
	}
	var out strings.Builder
	var line, encoded []byte
	for data := args[0].Str(); data != ""; data = data[len(line):] {
		line = append(line[:0], data[:min(len(data), bytesPerLine)]...)
		encoded = appendLine(encoded[:0], line)
		if err := c.write(&out, string(encoded)); err != nil {
			return types.Null, err
		}
	}
	return types.NewString(out.String()), nil
}

func appendEscaped(dst, data []byte) []byte {
	for _, b := range data {
		switch {
		case b == 0 || b >= utf8.RuneSelf:
			dst = fmt.Appendf(dst, `\%03o`, b)
		case b == '\\':
			dst = append(dst, b, b)
		default:
			dst = append(dst, b)
		}
	}
	return dst
}

func decode(c *Call, args []types.Value) (types.Value, error) {
	s := args[0].Str()
	switch option(args[1]) {
	case "hex":
		data, err := types.DecodeHex(s)
		return types.NewString(data), err
	case "base64":
		s, err := c.mapText(s, func(piece string) string { return strings.Join(strings.Fields(piece), "") })
		if err != nil {
			return types.Null, err
		}
		data, err := base64.StdEncoding.DecodeString(s)
		if err != nil {
			return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "invalid base64 sequence").
				WithHint("Input data has an invalid symbol, is missing padding, or is truncated.")
		}
		return types.NewString(string(data)), nil
	case "escape":
		if strings.HasPrefix(s, `\x`) {
			return types.Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
		return types.Parse(types.Bytea, s, c.Env.Style)
	}
	return types.Null, unknownEncoding(args[1].Str())
}

func convertEncoding(_ *Call, args []types.Value) (types.Value, error) {
	if name := strings.ReplaceAll(strings.ToLower(args[1].Str()), "-", ""); name != "utf8" && name != "unicode" {
		return types.Null, sqlerr.Unsupported(`encoding "%s"`, args[1].Str())
	}
	if s := args[0].Str(); !utf8.ValidString(s) || strings.IndexByte(s, 0) >= 0 {
		return types.Null, sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	return args[0], nil
}
