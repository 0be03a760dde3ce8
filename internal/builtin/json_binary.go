package builtin

import (
	"slices"
	"strconv"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// What only jsonb has: containment, existence, edits and casts.

func init() {
	jsonb, texts := types.JSONB, types.ArrayOf(types.Text)
	contains := func(c *Call, args []types.Value) (types.Value, error) {
		outer, inner := args[0].JSON(), args[1].JSON()
		if outer.Kind == types.JSONArray && inner.IsScalar() {
			inner = types.NewJSONArray(jsonbAsItems(inner))
		}
		return types.NewBool(jsonbContains(c, outer, inner)), c.Env.Err()
	}
	DefineOperator("@>", types.Bool, contains, jsonb, jsonb).Alias("jsonb_contains")
	DefineOperator("<@", types.Bool, commuted(contains), jsonb, jsonb).Alias("jsonb_contained")
	// JDBC takes ? for a parameter, so its users need the names.
	DefineOperator("?", types.Bool, jsonbExistsBody(true), jsonb, types.Text).Alias("jsonb_exists")
	DefineOperator("?|", types.Bool, jsonbExistsBody(true), jsonb, texts).Alias("jsonb_exists_any")
	DefineOperator("?&", types.Bool, jsonbExistsBody(false), jsonb, texts).Alias("jsonb_exists_all")
	DefineOperator("||", jsonb, jsonbConcat, jsonb, jsonb).Alias("jsonb_concat")
	DefineOperator("-", jsonb, jsonbDelete, jsonb, texts)
	for _, t := range []types.Type{types.Text, types.Int4} {
		DefineOperator("-", jsonb, jsonbDelete, jsonb, t).Alias("jsonb_delete")
	}
	DefineOperator("#-", jsonb, func(_ *Call, args []types.Value) (types.Value, error) {
		return jsonbEdit{path: args[1].Array().Values}.run(args[0].JSON())
	}, jsonb, texts).Alias("jsonb_delete_path")
	Define("jsonb_set", jsonb, func(_ *Call, args []types.Value) (types.Value, error) {
		return jsonbEdit{path: args[1].Array().Values, value: args[2].JSON(), create: args[3].Bool()}.run(args[0].JSON())
	}, jsonb, texts, jsonb, types.Bool).WithNames("jsonb_in", "path", "replacement", "create_if_missing").WithDefaults(types.NewBool(true))
	Define("jsonb_set_lax", jsonb, jsonbSetLax, jsonb, texts, jsonb, types.Bool, types.Text).WithNulls().
		WithNames("jsonb_in", "path", "replacement", "create_if_missing", "null_value_treatment").WithDefaults(types.NewBool(true), types.NewString("use_json_null"))
	Define("jsonb_insert", jsonb, func(_ *Call, args []types.Value) (types.Value, error) {
		return jsonbEdit{path: args[1].Array().Values, value: args[2].JSON(), create: true, insert: true, after: args[3].Bool()}.run(args[0].JSON())
	}, jsonb, texts, jsonb, types.Bool).WithNames("jsonb_in", "path", "replacement", "insert_after").WithDefaults(types.NewBool(false))
	Define("jsonb_pretty", types.Text, func(c *Call, args []types.Value) (types.Value, error) {
		var out strings.Builder
		err := writePrettyJSON(c, &out, args[0].JSON(), []byte("\n"))
		return types.NewString(out.String()), err
	}, jsonb)
	defineJSONCasts()
}

func defineJSONCasts() {
	DefineCast(types.JSON, types.JSONB, Assignment, func(c *Call, args []types.Value) (types.Value, error) {
		return types.Parse(types.JSONB, args[0].Str(), c.style())
	})
	DefineCast(types.JSONB, types.JSON, Assignment, func(_ *Call, args []types.Value) (types.Value, error) {
		return types.NewString(args[0].JSON().String()), nil
	})
	for _, t := range []types.Type{types.Bool, types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric} {
		DefineCast(types.JSONB, t, Explicit, func(_ *Call, args []types.Value) (types.Value, error) {
			switch j := args[0].JSON(); {
			case j.Kind == types.JSONBool && t == types.Bool:
				return types.NewBool(j.Bool), nil
			case j.Kind != types.JSONNumber || t == types.Bool:
				return types.Null, errJSONArgument("cannot cast jsonb %s to type %s", strings.Replace(j.Kind.String(), "number", "numeric", 1), t)
			case t.Rep() == types.RepInt:
				n, fits := j.Number.Int64()
				return CheckedInt(t, n, fits)
			default:
				return types.Parse(t, j.Number.String(), nil)
			}
		})
	}
}

// jsonbAsItems returns an array's items, or anything else as the only item.
func jsonbAsItems(j *types.JSONValue) []*types.JSONValue {
	if j.Kind == types.JSONArray {
		return j.Items
	}
	return []*types.JSONValue{j}
}

// jsonbContains gives any answer once the statement is cancelled.
func jsonbContains(c *Call, outer, inner *types.JSONValue) bool {
	if outer == nil || outer.Kind != inner.Kind || c.Env.Err() != nil {
		return false
	}
	for _, member := range inner.Members {
		if !jsonbContains(c, outer.Member(member.Key), member.Value) {
			return false
		}
	}
	for _, wanted := range inner.Items {
		if !slices.ContainsFunc(outer.Items, func(item *types.JSONValue) bool { return jsonbContains(c, item, wanted) }) {
			return false
		}
	}
	return !inner.IsScalar() || outer.Compare(inner) == 0
}

// jsonbKeys lists a text, or the elements of a text[] that are not NULL.
func jsonbKeys(v types.Value) []string {
	if v.Rep() == types.RepString {
		return []string{v.Str()}
	}
	keys := make([]string, 0, len(v.Array().Values))
	for _, key := range v.Array().Values {
		if !key.IsNull() {
			keys = append(keys, key.Str())
		}
	}
	return keys
}

func jsonbIsOneOf(keys ...string) func(*types.JSONValue) bool {
	listed := isOneOf(keys)
	return func(item *types.JSONValue) bool { return item.Kind == types.JSONString && listed(item.Text) }
}

func isOneOf(keys []string) func(string) bool {
	if len(keys) == 1 {
		return func(key string) bool { return key == keys[0] }
	}
	set := map[string]bool{}
	for _, key := range keys {
		set[key] = true
	}
	return func(key string) bool { return set[key] }
}

func jsonbExistsBody(anyKey bool) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		j := args[0].JSON()
		for _, key := range jsonbKeys(args[1]) {
			if err := c.Env.Err(); err != nil {
				return types.Null, err
			}
			if found := j.Member(key) != nil || slices.ContainsFunc(jsonbAsItems(j), jsonbIsOneOf(key)); found == anyKey {
				return types.NewBool(anyKey), nil
			}
		}
		return types.NewBool(!anyKey), nil
	}
}

func jsonbConcat(_ *Call, args []types.Value) (types.Value, error) {
	a, b := args[0].JSON(), args[1].JSON()
	if a.Kind == types.JSONObject && b.Kind == types.JSONObject {
		return types.NewObject(types.NewJSONObject(slices.Concat(a.Members, b.Members))), nil
	}
	return types.NewObject(types.NewJSONArray(slices.Concat(jsonbAsItems(a), jsonbAsItems(b)))), nil
}

func jsonbWithout(object *types.JSONValue, keys ...string) []types.JSONMember {
	listed := isOneOf(keys)
	return slices.DeleteFunc(slices.Clone(object.Members), func(m types.JSONMember) bool { return listed(m.Key) })
}

func jsonbDelete(_ *Call, args []types.Value) (types.Value, error) {
	switch j, byPosition := args[0].JSON(), args[1].Rep() == types.RepInt; {
	case j.IsScalar():
		return types.Null, errJSONArgument("cannot delete from scalar")
	case byPosition && j.Kind == types.JSONObject:
		return types.Null, errJSONArgument("cannot delete from object using integer index")
	case byPosition:
		return types.NewObject(jsonbEdit{}.item(j, args[1].Int())), nil
	case j.Kind == types.JSONObject:
		return types.NewObject(types.NewJSONObject(jsonbWithout(j, jsonbKeys(args[1])...))), nil
	default:
		return types.NewObject(types.NewJSONArray(slices.DeleteFunc(slices.Clone(j.Items), jsonbIsOneOf(jsonbKeys(args[1])...)))), nil
	}
}

func jsonbSetLax(_ *Call, args []types.Value) (types.Value, error) {
	if args[0].IsNull() || args[1].IsNull() || args[3].IsNull() {
		return types.Null, nil
	}
	edit := jsonbEdit{path: args[1].Array().Values, value: types.NewJSONNull(), create: args[3].Bool()}
	switch treatment := args[4].Str(); {
	case !args[2].IsNull() && !args[4].IsNull():
		edit.value = args[2].JSON()
	case treatment == "delete_key":
		edit.value, edit.create = nil, false
	case treatment == "return_target":
		return args[0], nil
	case treatment == "raise_exception":
		return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "JSON value must not be null")
	case treatment != "use_json_null":
		return types.Null, errJSONArgument(`null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception"`)
	}
	return edit.run(args[0].JSON())
}

// jsonbEdit sets, inserts or, if it has no value, deletes what is at the end of a path.
type jsonbEdit struct {
	path                  []types.Value
	value                 *types.JSONValue
	create, insert, after bool
}

func (e jsonbEdit) run(root *types.JSONValue) (types.Value, error) {
	switch {
	case root.IsScalar() && e.value == nil:
		return types.Null, errJSONArgument("cannot delete path in scalar")
	case root.IsScalar():
		return types.Null, errJSONArgument("cannot set path in scalar")
	case !e.create && len(root.Items)+len(root.Members) == 0:
		return types.NewObject(root), nil
	}
	edited, err := e.apply(root, 0)
	return jsonbResult(edited), err
}

func (e jsonbEdit) apply(j *types.JSONValue, level int) (*types.JSONValue, error) {
	switch {
	case level == len(e.path):
		return j, nil
	case e.path[level].IsNull():
		return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "path element at position %d is null", level+1)
	case j.IsScalar():
		return j, nil
	}
	step, last := e.path[level].Str(), level == len(e.path)-1
	if j.Kind == types.JSONObject {
		child := j.Member(step)
		if last || child == nil {
			e.create = e.create && last
			return e.member(j, step)
		}
		child, err := e.apply(child, level+1)
		return types.NewJSONObject(append(jsonbWithout(j, step), types.JSONMember{Key: step, Value: child})), err
	}
	position, err := strconv.ParseInt(step, 10, 32)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, `path element at position %d is not an integer: "%s"`, level+1, step)
	}
	if last {
		return e.item(j, position), nil
	}
	items := slices.Clone(j.Items)
	if i, ok := jsonIndex(position, len(items)); ok {
		items[i], err = e.apply(items[i], level+1)
	}
	return types.NewJSONArray(items), err
}

func (e jsonbEdit) member(object *types.JSONValue, key string) (*types.JSONValue, error) {
	exists, members := object.Member(key) != nil, jsonbWithout(object, key)
	if exists && e.insert {
		return nil, errJSONArgument("cannot replace existing key").WithHint("Try using the function jsonb_set to replace key value.")
	}
	if e.value != nil && (exists || e.create) {
		members = append(members, types.JSONMember{Key: key, Value: e.value})
	}
	return types.NewJSONObject(members), nil
}

func (e jsonbEdit) item(array *types.JSONValue, position int64) *types.JSONValue {
	items := slices.Clone(array.Items)
	switch i, exists := jsonIndex(position, len(items)); {
	case !exists && e.create:
		items = slices.Insert(items, min(max(i, 0), len(items)), e.value)
	case !exists:
	case e.value == nil:
		items = slices.Delete(items, i, i+1)
	case e.after:
		items = slices.Insert(items, i+1, e.value)
	case e.insert:
		items = slices.Insert(items, i, e.value)
	default:
		items[i] = e.value
	}
	return types.NewJSONArray(items)
}

// writePrettyJSON starts each line at j's level with newline, which includes the indent.
func writePrettyJSON(c *Call, out *strings.Builder, j *types.JSONValue, newline []byte) error {
	if j.IsScalar() {
		return c.write(out, j.String())
	}
	brackets, inner, separator := "[]", append(newline, "    "...), ""
	if j.Kind == types.JSONObject {
		brackets = "{}"
	}
	out.WriteByte(brackets[0])
	err := eachJSONChild(c, types.NewObject(j), func(key string, child types.Value) error {
		start := separator + string(inner)
		if separator = ","; j.Kind == types.JSONObject {
			start += string(types.AppendJSONString(nil, key)) + ": "
		}
		if err := c.write(out, start); err != nil {
			return err
		}
		return writePrettyJSON(c, out, child.JSON(), inner)
	})
	if err != nil {
		return err
	}
	return c.write(out, string(newline)+brackets[1:])
}
