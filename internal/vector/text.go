package vector

import (
	"strings"
	"unsafe"

	"lacuna/internal/types"
)

// AppendParsed adds the value whose text form is cell, as types.Parse reads it.
// It does not keep cell, and adds nothing on error. Integers, floats and ISO
// timestamps cost no allocation, nor does text that repeats the row before.
func (v *Vector) AppendParsed(cell []byte, style *types.Style) error {
	// ParseInt and ParseFloat promise not to keep their text, so it need not be copied.
	text := unsafe.String(unsafe.SliceData(cell), len(cell))
	switch v.Type.Rep() {
	case types.RepInt:
		n, err := types.ParseInt(v.Type, text, style)
		if err != nil {
			return err
		}
		v.Ints = append(v.Ints, n)
	case types.RepFloat:
		f, err := types.ParseFloat(v.Type, text)
		if err != nil {
			return err
		}
		v.Floats = append(v.Floats, f)
	default:
		if last := len(v.Strings) - 1; last >= 0 && v.Strings[last] == text {
			text = v.Strings[last]
		} else {
			text = strings.Clone(text)
		}
		value, err := types.Parse(v.Type, text, style)
		if err == nil {
			v.Append(value)
		}
		return err
	}
	if len(v.Nulls) > 0 {
		v.Nulls = append(v.Nulls, false)
	}
	return nil
}

// AppendText appends to dst the text form of row i, which is not NULL.
func (v *Vector) AppendText(dst []byte, i int, style *types.Style) []byte {
	switch {
	case len(v.Ints) > 0:
		return types.AppendIntText(dst, v.Type, v.Ints[i], style)
	case len(v.Floats) > 0:
		return types.AppendFloatText(dst, v.Type, v.Floats[i], style)
	case len(v.Strings) > 0:
		return types.AppendStringText(dst, v.Type, v.Strings[i])
	}
	return types.AppendText(dst, v.Type, types.NewObject(v.Objects[i]), style)
}

// AppendBinary appends to dst the binary form of row i, which is not NULL.
func (v *Vector) AppendBinary(dst []byte, i int) []byte {
	return types.AppendBinary(dst, v.Type, v.Value(i))
}
