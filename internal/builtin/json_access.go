package builtin

import (
	"cmp"
	"strconv"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// Reading works alike on json, which is held as its text, and on jsonb.

var jsonTypes = []types.Type{types.JSON, types.JSONB}

func isJSONText(document types.Value) bool { return document.Rep() == types.RepString }

func jsonKind(document types.Value) types.JSONKind {
	if isJSONText(document) {
		return types.JSONKindOf(document.Str())
	}
	return document.JSON().Kind
}

// jsonbResult turns a missing value into NULL.
func jsonbResult(j *types.JSONValue) types.Value {
	if j == nil {
		return types.Null
	}
	return types.NewObject(j)
}

// eachJSONChild hands over the members of an object or the items of an array.
func eachJSONChild(c *Call, document types.Value, each func(key string, child types.Value) error) error {
	if isJSONText(document) {
		return types.EachJSONPart(document.Str(), c.style(), func(key, part string) error { return each(key, types.NewString(part)) })
	}
	for _, item := range document.JSON().Items {
		if err := cmp.Or(c.spend(1), each("", types.NewObject(item))); err != nil {
			return err
		}
	}
	for _, member := range document.JSON().Members {
		if err := cmp.Or(c.spend(1), each(member.Key, types.NewObject(member.Value))); err != nil {
			return err
		}
	}
	return nil
}

func countJSONItems(c *Call, array types.Value) (count int, err error) {
	if !isJSONText(array) {
		return len(array.JSON().Items), nil
	}
	err = eachJSONChild(c, array, func(string, types.Value) error { count++; return nil })
	return count, err
}

// jsonIndex resolves a position, which counts from the end if it is negative.
func jsonIndex(position int64, length int) (int, bool) {
	if position < 0 {
		position += int64(length)
	}
	return int(position), position >= 0 && position < int64(length)
}

func jsonMember(c *Call, document types.Value, key string) (found types.Value, err error) {
	if !isJSONText(document) {
		return jsonbResult(document.JSON().Member(key)), nil
	}
	if jsonKind(document) != types.JSONObject {
		return types.Null, nil
	}
	err = eachJSONChild(c, document, func(name string, child types.Value) error {
		if name == key {
			found = child
		}
		return nil
	})
	return found, err
}

func jsonItem(c *Call, document types.Value, position int64) (found types.Value, err error) {
	switch kind := jsonKind(document); {
	case !isJSONText(document) && kind != types.JSONObject:
		// To PostgreSQL, a jsonb scalar is an array of one.
		items := jsonbAsItems(document.JSON())
		if i, ok := jsonIndex(position, len(items)); ok {
			return types.NewObject(items[i]), nil
		}
	case kind == types.JSONArray:
		if position < 0 {
			count, err := countJSONItems(c, document)
			if position += int64(count); err != nil {
				return types.Null, err
			}
		}
		err = eachJSONChild(c, document, func(_ string, child types.Value) error {
			if position--; position == -1 {
				found = child
				return errEnough
			}
			return nil
		})
	}
	return found, unlessEnough(err)
}

func jsonStep(c *Call, args []types.Value) (types.Value, error) {
	if args[1].Rep() == types.RepInt {
		return jsonItem(c, args[0], args[1].Int())
	}
	return jsonMember(c, args[0], args[1].Str())
}

// jsonFollow takes a document and then a path, as an array or spelled out.
func jsonFollow(c *Call, args []types.Value) (types.Value, error) {
	document, path := args[0], args[1:]
	if len(path) > 0 && path[0].Rep() == types.RepObject {
		path = path[0].Array().Values
	}
	for _, step := range path {
		var err error
		if position, notNumber := strconv.ParseInt(step.Str(), 10, 32); notNumber == nil && jsonKind(document) == types.JSONArray {
			document, err = jsonItem(c, document, position)
		} else {
			document, err = jsonMember(c, document, step.Str())
		}
		if err != nil || document.IsNull() || step.IsNull() {
			return types.Null, err
		}
	}
	return document, nil
}

// jsonAsText gives a string without its quotes, and NULL for JSON's null.
func jsonAsText(c *Call, document types.Value) (types.Value, error) {
	switch {
	case document.IsNull() || jsonKind(document) == types.JSONNull:
		return types.Null, nil
	case jsonKind(document) != types.JSONString:
		return types.NewString(types.Format(types.JSON, document, nil)), nil
	case !isJSONText(document):
		return types.NewString(document.JSON().Text), nil
	}
	parsed, err := types.Parse(types.JSONB, document.Str(), c.style())
	if err != nil {
		return types.Null, err
	}
	return types.NewString(parsed.JSON().Text), nil
}

func jsonTextBody(body Body) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		document, err := body(c, args)
		if err != nil {
			return types.Null, err
		}
		return jsonAsText(c, document)
	}
}

func init() {
	texts := types.ArrayOf(types.Text)
	for _, t := range jsonTypes {
		prefix := t.Name() + "_"
		for _, step := range []types.Type{types.Text, types.Int4} {
			DefineOperator("->", t, jsonStep, t, step).AsExtracting()
			DefineOperator("->>", types.Text, jsonTextBody(jsonStep), t, step)
		}
		DefineOperator("#>", t, jsonFollow, t, texts).AsExtracting()
		DefineOperator("#>>", types.Text, jsonTextBody(jsonFollow), t, texts)
		Define(prefix+"extract_path", t, jsonFollow, t, types.Text).AsExtracting().AsVariadic()
		Define(prefix+"extract_path_text", types.Text, jsonTextBody(jsonFollow), t, types.Text).AsVariadic()
		Define(prefix+"typeof", types.Text, func(_ *Call, args []types.Value) (types.Value, error) {
			return types.NewString(jsonKind(args[0]).String()), nil
		}, t)
		Define(prefix+"array_length", types.Int4, jsonArrayLength, t)

		defineJSONSets(t, "", t)
		defineJSONSets(t, "_text", types.Text)
		DefineSet(prefix+"object_keys", types.Text, jsonRows(types.JSONObject, func(key string, _ types.Value) []types.Value {
			return []types.Value{types.NewString(key)}
		}, false), t)
	}
}

func defineJSONSets(t types.Type, suffix string, value types.Type) {
	asText := value.Is(types.Text)
	DefineSet(t.Name()+"_each"+suffix, types.Record, jsonRows(types.JSONObject, func(key string, child types.Value) []types.Value {
		return []types.Value{types.NewString(key), child}
	}, asText), t).WithColumns(Column{Name: "key", Type: types.Text}, Column{Name: "value", Type: value})
	DefineSet(t.Name()+"_array_elements"+suffix, value, jsonRows(types.JSONArray, func(_ string, child types.Value) []types.Value {
		return []types.Value{child}
	}, asText), t).WithColumns(Column{Name: "value", Type: value})
}

func jsonArrayLength(c *Call, args []types.Value) (types.Value, error) {
	switch jsonKind(args[0]) {
	case types.JSONArray:
		count, err := countJSONItems(c, args[0])
		return types.NewInt(int64(count)), err
	case types.JSONObject:
		return types.Null, errJSONArgument("cannot get array length of a non-array")
	}
	return types.Null, errJSONArgument("cannot get array length of a scalar")
}

func errJSONArgument(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func jsonRows(kind types.JSONKind, row func(key string, child types.Value) []types.Value, asText bool) RowsBody {
	return func(c *Call, args []types.Value, emit func([]types.Value) error) error {
		if jsonKind(args[0]) != kind {
			return errJSONArgument("cannot call %s on a non-%s", c.Name, kind)
		}
		return eachJSONChild(c, args[0], func(key string, child types.Value) (err error) {
			if asText {
				if child, err = jsonAsText(c, child); err != nil {
					return err
				}
			}
			return emit(row(key, child))
		})
	}
}
