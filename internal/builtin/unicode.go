package builtin

import (
	"strings"

	"golang.org/x/text/unicode/norm"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func init() {
	form := types.NewString("NFC")
	Define("normalize", types.Text, normalize, types.Text, types.Text).WithDefaults(form)
	Define("is_normalized", types.Bool, func(c *Call, args []types.Value) (types.Value, error) {
		normal, err := normalize(c, args)
		return types.NewBool(normal.Str() == args[0].Str()), err
	}, types.Text, types.Text).WithDefaults(form)
}

func normalize(c *Call, args []types.Value) (types.Value, error) {
	form, ok := normalForms[strings.ToUpper(option(args[1]))]
	if !ok {
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "invalid normalization form: %s", args[1].Str())
	}
	var out strings.Builder
	var segments norm.Iter
	for segments.InitString(form, args[0].Str()); !segments.Done(); {
		if err := c.write(&out, string(segments.Next())); err != nil {
			return types.Null, err
		}
	}
	return types.NewString(out.String()), nil
}
