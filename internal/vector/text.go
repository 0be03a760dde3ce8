package vector

import (
	"lacuna/internal/types"
)

// AppendText appends to dst the text form of row i, which is not NULL.
func (v *Vector) AppendText(dst []byte, i int, style *types.Style) []byte {
	switch {
	case len(v.Ints) > 0:
		return types.AppendIntText(dst, v.Type, v.Ints[i], style)
	case len(v.Floats) > 0:
		return types.AppendFloatText(dst, v.Type, v.Floats[i], style)
	case len(v.Strings) > 0:
		return types.AppendStringText(dst, v.Type, v.Strings[i], style)
	}
	return types.AppendText(dst, v.Type, types.NewObject(v.Objects[i]), style)
}

// AppendBinary appends to dst the binary form of row i, which is not NULL.
func (v *Vector) AppendBinary(dst []byte, i int) []byte {
	return types.AppendBinary(dst, v.Type, v.Value(i))
}
