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
	Define("ltrim", bytea, pairBody(trimBytesLeft), bytea, bytea)
	Define("rtrim", bytea, pairBody(trimBytesRight), bytea, bytea)
	Define("btrim", bytea, pairBody(func(s, set string) string { return trimBytesLeft(trimBytesRight(s, set), set) }), bytea, bytea)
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
		Define("md5", text, stringBody(func(s string) string { return fmt.Sprintf("%x", md5.Sum([]byte(s))) }), t)
	}
	Define("sha224", bytea, digestBody(sha256.New224), bytea)
	Define("sha256", bytea, digestBody(sha256.New), bytea)
	Define("sha384", bytea, digestBody(sha512.New384), bytea)
	Define("sha512", bytea, digestBody(sha512.New), bytea)
}

func digestBody(newHash func() hash.Hash) Body {
	return stringBody(func(s string) string {
		h := newHash()
		h.Write([]byte(s))
		return string(h.Sum(nil))
	})
}

func trimBytesLeft(s, set string) string {
	for s != "" && strings.IndexByte(set, s[0]) >= 0 {
		s = s[1:]
	}
	return s
}

func trimBytesRight(s, set string) string {
	for s != "" && strings.IndexByte(set, s[len(s)-1]) >= 0 {
		s = s[:len(s)-1]
	}
	return s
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

func unknownEncoding(name string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, `unrecognized encoding: "%s"`, name)
}

func encode(_ *Call, args []types.Value) (types.Value, error) {
	data := []byte(args[0].Str())
	var out []byte
	switch strings.ToLower(args[1].Str()) {
	case "hex":
		out = hex.AppendEncode(out, data)
	case "base64":
		const bytesPerLine = 57
		for ; len(data) >= bytesPerLine; data = data[bytesPerLine:] {
			out = append(base64.StdEncoding.AppendEncode(out, data[:bytesPerLine]), '\n')
		}
		out = base64.StdEncoding.AppendEncode(out, data)
	case "escape":
		for _, b := range data {
			switch {
			case b == 0 || b >= utf8.RuneSelf:
				out = fmt.Appendf(out, `\%03o`, b)
			case b == '\\':
				out = append(out, b, b)
			default:
				out = append(out, b)
			}
		}
	default:
		return types.Null, unknownEncoding(args[1].Str())
	}
	return types.NewString(string(out)), checkLength(int64(len(out)))
}

func decode(c *Call, args []types.Value) (types.Value, error) {
	s := args[0].Str()
	switch strings.ToLower(args[1].Str()) {
	case "hex":
		data, err := types.DecodeHex(s)
		return types.NewString(data), err
	case "base64":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(s), ""))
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
