package block

import (
	"bytes"
	"slices"

	"github.com/klauspost/compress/s2"

	"lacuna/internal/types"
)

const (
	bytesPlain = iota
	bytesCompressed
)

const (
	minCompressedBytes = 64
	// maxExpansion bounds what a damaged length can make the decoder allocate.
	maxExpansion = 1 << 12
)

// appendStrings stores the distinct strings and a code a value, or just the strings
// if few of them repeat.
func (e *Encoder) appendStrings(dst []byte, values []string) []byte {
	if words, ok := e.dictionary(values); ok {
		dst = e.appendInts(AppendCount(dst, len(words)), e.ints)
		values = words
	} else {
		dst = AppendCount(dst, 0)
	}
	e.ints, e.bytes = e.ints[:0], e.bytes[:0]
	for _, value := range values {
		e.ints = append(e.ints, int64(len(value)))
		e.bytes = append(e.bytes, value...)
	}
	return e.appendCompressed(e.appendInts(dst, e.ints), e.bytes)
}

// dictionary leaves each value's code in e.ints.
func (e *Encoder) dictionary(values []string) ([]string, bool) {
	if e.codes == nil {
		e.codes = map[string]int64{}
	}
	defer clear(e.codes)
	var words []string
	e.ints = e.ints[:0]
	for i, value := range values {
		code, known := e.codes[value]
		if !known {
			if len(words) >= min(len(values)/2, 32+i/2) {
				return nil, false
			}
			code = int64(len(words))
			e.codes[value] = code
			words = append(words, value)
		}
		e.ints = append(e.ints, code)
	}
	return words, true
}

func (d *Decoder) readStrings(in *Input, values []string) {
	distinct := in.Count(len(values))
	if distinct == 0 {
		d.readWords(in, values)
		return
	}
	d.codes = slices.Grow(d.codes[:0], len(values))[:len(values)]
	readInts(in, d.codes)
	d.words = slices.Grow(d.words[:0], distinct)[:distinct]
	d.readWords(in, d.words)
	for i, code := range d.codes {
		if uint64(code) >= uint64(distinct) {
			in.Fail()
			return
		}
		values[i] = d.words[code]
	}
}

func (d *Decoder) readWords(in *Input, words []string) {
	d.ints = slices.Grow(d.ints[:0], len(words))[:len(words)]
	readInts(in, d.ints)
	text := string(d.readCompressed(in))
	for i, length := range d.ints {
		if uint64(length) > uint64(len(text)) {
			in.Fail()
			return
		}
		words[i], text = text[:length], text[length:]
	}
}

func (e *Encoder) appendObjects(dst []byte, values []types.Object) []byte {
	e.bytes = e.bytes[:0]
	for _, value := range values {
		e.bytes = types.AppendStored(e.bytes, types.NewObject(value))
	}
	return e.appendCompressed(dst, e.bytes)
}

func (d *Decoder) readObjects(in *Input, t types.Type, values []types.Object) {
	data := d.readCompressed(in)
	var last []byte
	for i := range values {
		// A stored value says where it ends, so the same bytes are the same value.
		if i > 0 && bytes.HasPrefix(data, last) {
			values[i], data = values[i-1], data[len(last):]
			continue
		}
		value, rest, err := types.ReadStored(t, data)
		if err != nil || value.Rep() != types.RepObject {
			in.Fail()
			return
		}
		values[i], last, data = value.Object(), data[:len(data)-len(rest)], rest
	}
}

func (e *Encoder) appendCompressed(dst, data []byte) []byte {
	if len(data) >= minCompressedBytes && s2.MaxEncodedLen(len(data)) > 0 {
		e.compressed = s2.Encode(e.compressed[:cap(e.compressed)], data) //nolint:staticcheck // the stored format is S2
		if size := len(e.compressed); size < len(data)-len(data)/8 && len(data) <= size*maxExpansion {
			return AppendBytes(append(dst, bytesCompressed), e.compressed)
		}
	}
	return AppendBytes(append(dst, bytesPlain), data)
}

// readCompressed returns bytes that are valid until its next call.
func (d *Decoder) readCompressed(in *Input) []byte {
	form, data := in.Count(bytesCompressed), in.Bytes()
	if form == bytesPlain {
		return data
	}
	size, err := s2.DecodedLen(data)
	if err == nil && size <= len(data)*maxExpansion {
		if d.bytes, err = s2.Decode(d.bytes[:cap(d.bytes)], data); err == nil {
			return d.bytes
		}
	}
	in.Fail()
	return nil
}
