package builtin

import (
	"strings"

	"golang.org/x/text/unicode/norm"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func init() {
	define := func(name string, result types.Type, apply func(norm.Form, string) types.Value) {
		Define(name, result, func(_ *Call, args []types.Value) (types.Value, error) {
			form, ok := normalForms[strings.ToUpper(args[1].Str())]
			if !ok {
				return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "invalid normalization form: %s", args[1].Str())
			}
			return apply(form, args[0].Str()), nil
		}, types.Text, types.Text).WithDefaults(types.NewString("NFC"))
	}
	define("normalize", types.Text, func(form norm.Form, s string) types.Value { return types.NewString(form.String(s)) })
	define("is_normalized", types.Bool, func(form norm.Form, s string) types.Value { return types.NewBool(form.IsNormalString(s)) })
}
