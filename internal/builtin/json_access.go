package builtin

import (
	"slices"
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

type jsonChild struct {
	key   string
	value types.Value
}

// jsonChildren lists the members of an object or the items of an array.
func jsonChildren(document types.Value) ([]jsonChild, error) {
	var children []jsonChild
	if isJSONText(document) {
		parts, err := types.SplitJSON(document.Str())
		for _, part := range parts {
			children = append(children, jsonChild{part.Key, types.NewString(part.Text)})
		}
		return children, err
	}
	for _, item := range document.JSON().Items {
		children = append(children, jsonChild{value: types.NewObject(item)})
	}
	for _, member := range document.JSON().Members {
		children = append(children, jsonChild{member.Key, types.NewObject(member.Value)})
	}
	return children, nil
}

// jsonIndex resolves a position, which counts from the end if it is negative.
func jsonIndex(position int64, length int) (int, bool) {
	if position < 0 {
		position += int64(length)
	}
	return int(position), position >= 0 && position < int64(length)
}

func jsonMember(document types.Value, key string) (types.Value, error) {
	if !isJSONText(document) {
		return jsonbResult(document.JSON().Member(key)), nil
	}
	if jsonKind(document) != types.JSONObject {
		return types.Null, nil
	}
	children, err := jsonChildren(document)
	for _, child := range slices.Backward(children) {
		if child.key == key {
			return child.value, err
		}
	}
	return types.Null, err
}

func jsonItem(document types.Value, position int64) (types.Value, error) {
	switch kind := jsonKind(document); {
	case !isJSONText(document) && kind != types.JSONObject:
		// To PostgreSQL, a jsonb scalar is an array of one.
		items := jsonbAsItems(document.JSON())
		if i, ok := jsonIndex(position, len(items)); ok {
			return types.NewObject(items[i]), nil
		}
	case kind == types.JSONArray:
		children, err := jsonChildren(document)
		if i, ok := jsonIndex(position, len(children)); ok {
			return children[i].value, err
		}
	}
	return types.Null, nil
}

func jsonStep(_ *Call, args []types.Value) (types.Value, error) {
	if args[1].Rep() == types.RepInt {
		return jsonItem(args[0], args[1].Int())
	}
	return jsonMember(args[0], args[1].Str())
}

// jsonFollow takes a document and then a path, as an array or spelled out.
func jsonFollow(_ *Call, args []types.Value) (types.Value, error) {
	document, path := args[0], args[1:]
	if len(path) > 0 && path[0].Rep() == types.RepObject {
		path = path[0].Array().Values
	}
	for _, step := range path {
		var err error
		if position, notNumber := strconv.ParseInt(step.Str(), 10, 32); notNumber == nil && jsonKind(document) == types.JSONArray {
			document, err = jsonItem(document, position)
		} else {
			document, err = jsonMember(document, step.Str())
		}
		if err != nil || document.IsNull() || step.IsNull() {
			return types.Null, err
		}
	}
	return document, nil
}

// jsonAsText gives a string without its quotes, and NULL for JSON's null.
func jsonAsText(document types.Value) (types.Value, error) {
	switch {
	case document.IsNull() || jsonKind(document) == types.JSONNull:
		return types.Null, nil
	case jsonKind(document) != types.JSONString:
		return types.NewString(types.Format(types.JSON, document, nil)), nil
	case !isJSONText(document):
		return types.NewString(document.JSON().Text), nil
	}
	parsed, err := types.ParseJSON(document.Str())
	if err != nil {
		return types.Null, err
	}
	return types.NewString(parsed.Text), nil
}

func jsonTextBody(body Body) Body {
	return func(c *Call, args []types.Value) (types.Value, error) {
		document, err := body(c, args)
		if err != nil {
			return types.Null, err
		}
		return jsonAsText(document)
	}
}

func init() {
	texts := types.ArrayOf(types.Text)
	for _, t := range jsonTypes {
		prefix := t.Name() + "_"
		for _, step := range []types.Type{types.Text, types.Int4} {
			DefineOperator("->", t, jsonStep, t, step)
			DefineOperator("->>", types.Text, jsonTextBody(jsonStep), t, step)
		}
		DefineOperator("#>", t, jsonFollow, t, texts)
		DefineOperator("#>>", types.Text, jsonTextBody(jsonFollow), t, texts)
		Define(prefix+"extract_path", t, jsonFollow, t, types.Text).AsVariadic()
		Define(prefix+"extract_path_text", types.Text, jsonTextBody(jsonFollow), t, types.Text).AsVariadic()
		Define(prefix+"typeof", types.Text, func(_ *Call, args []types.Value) (types.Value, error) {
			return types.NewString(jsonKind(args[0]).String()), nil
		}, t)
		Define(prefix+"array_length", types.Int4, jsonArrayLength, t)

		defineJSONSets(t, "", t)
		defineJSONSets(t, "_text", types.Text)
		DefineSet(prefix+"object_keys", types.Text, jsonRows(types.JSONObject, func(child jsonChild) []types.Value {
			return []types.Value{types.NewString(child.key)}
		}, false), t)
	}
}

func defineJSONSets(t types.Type, suffix string, value types.Type) {
	asText := value.Is(types.Text)
	DefineSet(t.Name()+"_each"+suffix, types.Record, jsonRows(types.JSONObject, func(child jsonChild) []types.Value {
		return []types.Value{types.NewString(child.key), child.value}
	}, asText), t).WithColumns(Column{Name: "key", Type: types.Text}, Column{Name: "value", Type: value})
	DefineSet(t.Name()+"_array_elements"+suffix, value, jsonRows(types.JSONArray, func(child jsonChild) []types.Value {
		return []types.Value{child.value}
	}, asText), t).WithColumns(Column{Name: "value", Type: value})
}

func jsonArrayLength(_ *Call, args []types.Value) (types.Value, error) {
	switch jsonKind(args[0]) {
	case types.JSONArray:
		children, err := jsonChildren(args[0])
		return types.NewInt(int64(len(children))), err
	case types.JSONObject:
		return types.Null, errJSONArgument("cannot get array length of a non-array")
	}
	return types.Null, errJSONArgument("cannot get array length of a scalar")
}

func errJSONArgument(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func jsonRows(kind types.JSONKind, row func(jsonChild) []types.Value, asText bool) RowsBody {
	return func(c *Call, args []types.Value, emit func([]types.Value) error) error {
		if jsonKind(args[0]) != kind {
			return errJSONArgument("cannot call %s on a non-%s", c.Name, kind)
		}
		children, err := jsonChildren(args[0])
		for i := 0; i < len(children) && err == nil; i++ {
			if asText {
				children[i].value, err = jsonAsText(children[i].value)
			}
			if err == nil {
				err = emit(row(children[i]))
			}
		}
		return err
	}
}
