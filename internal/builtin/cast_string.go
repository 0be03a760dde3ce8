package builtin

import (
	"strconv"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	asRelabel(DefineCast(types.Text, types.Varchar, Implicit, nil))
	asRelabel(DefineCast(types.Name, types.Text, Implicit, nil))
	asRelabel(DefineCast(types.Name, types.Varchar, Assignment, nil))
	DefineCast(types.Name, types.BPChar, Assignment, stringBody(trimPadding))
	asRelabel(DefineCast(types.Varchar, types.Text, Implicit, nil))
	asRelabel(DefineCast(types.NodeTree, types.Text, Implicit, nil))
	asRelabel(DefineCast(types.Char, types.Text, Implicit, nil))
	for _, t := range []types.Type{types.Text, types.Varchar} {
		DefineCast(t, types.BPChar, Implicit, stringBody(trimPadding))
		asRelabel(DefineCast(types.BPChar, t, Implicit, nil))
	}
	for _, t := range []types.Type{types.Text, types.Varchar, types.BPChar} {
		DefineCast(t, types.Name, Implicit, stringBody(types.TruncateName))
		DefineCast(t, types.Char, Assignment, textCast(t, types.Char).Scalar)
		DefineCast(types.Bool, t, Assignment, func(_ *Call, args []types.Value) (types.Value, error) {
			return types.NewString(strconv.FormatBool(args[0].Bool())), nil
		})
	}
	DefineCast(types.Char, types.Int4, Explicit, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewInt(int64(int8((args[0].Str() + "\x00")[0]))), nil
	})
	DefineCast(types.Int4, types.Char, Explicit, intToChar)
}

func trimPadding(s string) string { return strings.TrimRight(s, " ") }

func intToChar(_ *Call, args []types.Value) (types.Value, error) {
	n := args[0].Int()
	if n != int64(int8(n)) {
		return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, `"char" out of range`)
	}
	return types.NewString(strings.TrimRight(string([]byte{byte(n)}), "\x00")), nil
}

func stringBody(f func(string) string) Body {
	return func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewString(f(args[0].Str())), nil
	}
}

// castToText is v::text, which for a bool or character(n) is not its text form.
func castToText(c *Call, t types.Type, v types.Value) string {
	switch t.Base() {
	case types.Bool:
		return strconv.FormatBool(v.Bool())
	case types.BPChar:
		return v.Str()
	}
	return textOf(c, t, v)
}
