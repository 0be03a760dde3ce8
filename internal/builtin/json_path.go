package builtin

import (
	"errors"
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

func init() {
	jsonb, path := types.JSONB, types.JSONPath
	DefineOperator("@?", types.Bool, pathExists, jsonb, path).Alias("jsonb_path_exists_opr")
	DefineOperator("@@", types.Bool, pathMatch, jsonb, path).Alias("jsonb_path_match_opr")
	for _, suffix := range []string{"", "_tz"} {
		args := []types.Type{jsonb, path, jsonb, types.Bool}
		var defined []*Function
		for count := 2; count <= len(args); count++ {
			defined = append(defined, DefineSet("jsonb_path_query"+suffix, jsonb, pathQuery, args[:count]...))
		}
		scalar := func(name string, result types.Type, body Body) *Function {
			return Define(name+suffix, result, body, args...).WithNames("target", "path", "vars", "silent").
				WithDefaults(types.NewObject(types.NewJSONObject(nil)), types.NewBool(false))
		}
		defined = append(defined, scalar("jsonb_path_exists", types.Bool, pathExists), scalar("jsonb_path_match", types.Bool, pathMatch),
			scalar("jsonb_path_query_array", jsonb, pathQueryArray), scalar("jsonb_path_query_first", jsonb, pathQueryFirst))
		for _, f := range defined {
			if suffix != "" {
				f.AsStable(UsesStyle)
			}
		}
	}
}

// pathError is an error in the data, which a filter takes for unknown and a silent call drops.
type pathError struct{ cause *sqlerr.Error }

func (e pathError) Error() string { return e.cause.Error() }

func errPath(code sqlerr.Code, format string, args ...any) error {
	return pathError{sqlerr.New(code, format, args...)}
}

func isPathError(err error) bool { return errors.As(err, new(pathError)) }

// pathMemo is the path that a call last read, with a call for each of its patterns to be compiled in.
type pathMemo struct {
	text     string
	path     *types.Path
	patterns map[*types.PathNode]*Call
}

// runPath takes a document, a path and perhaps variables and a flag for silence, which the operators
// always have. If it is silent it returns the items found before an error, and that there was one.
func runPath(c *Call, args []types.Value, existence bool) (items []*types.JSONValue, failed bool, err error) {
	memo, ok := c.Memo.(*pathMemo)
	if !ok || memo.text != args[1].Str() {
		if len(args[1].Str()) > types.MaxShortText {
			return nil, false, types.TextTooLong()
		}
		memo = &pathMemo{text: args[1].Str(), patterns: map[*types.PathNode]*Call{}}
		if memo.path, err = types.ParsePath(memo.text); err != nil {
			return nil, false, err
		}
		c.Memo = memo
	}
	run := &pathRun{pathMemo: memo, call: c, root: args[0].JSON()}
	if len(args) > 2 {
		if run.variables = args[2].JSON(); run.variables.Kind != types.JSONObject {
			return nil, false, errJSONArgument(`"vars" argument is not an object`)
		}
	}
	found, err := run.items(memo.path.Root, pathScope{}, existence)
	for _, item := range found {
		items = append(items, item.JSONValue)
	}
	var inData pathError
	switch {
	case !errors.As(err, &inData):
		return items, false, err
	case isSilent(c, args):
		return items, true, nil
	}
	return nil, true, inData.cause
}

func isSilent(c *Call, args []types.Value) bool {
	return len(args) == 2 && c.Kind != KindSet || len(args) == 4 && args[3].Bool()
}

func pathExists(c *Call, args []types.Value) (types.Value, error) {
	items, failed, err := runPath(c, args, true)
	if failed {
		return types.Null, err
	}
	return types.NewBool(len(items) > 0), err
}

func pathMatch(c *Call, args []types.Value) (types.Value, error) {
	items, _, err := runPath(c, args, false)
	switch {
	case err != nil:
		return types.Null, err
	case len(items) == 1 && items[0].Kind == types.JSONBool:
		return types.NewBool(items[0].Bool), nil
	case len(items) == 1 && items[0].Kind == types.JSONNull, isSilent(c, args):
		return types.Null, nil
	}
	return types.Null, sqlerr.New(sqlerr.SingletonJSONItemRequired, "single boolean result is expected")
}

func pathQuery(c *Call, args []types.Value, emit func([]types.Value) error) error {
	items, _, err := runPath(c, args, false)
	for i := 0; i < len(items) && err == nil; i++ {
		err = emit([]types.Value{types.NewObject(items[i])})
	}
	return err
}

func pathQueryArray(c *Call, args []types.Value) (types.Value, error) {
	items, _, err := runPath(c, args, false)
	return types.NewObject(types.NewJSONArray(slices.Clip(items))), err
}

func pathQueryFirst(c *Call, args []types.Value) (types.Value, error) {
	items, _, err := runPath(c, args, false)
	if len(items) == 0 {
		return types.Null, err
	}
	return types.NewObject(items[0]), err
}
