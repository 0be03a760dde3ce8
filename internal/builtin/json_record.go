package builtin

import (
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// These take the shape of their records from the query's column definition list, which is in Call.Columns.
func init() {
	for _, t := range jsonTypes {
		DefineSet(t.Name()+"_to_record", types.Record, jsonRecord, t).WithNulls()
		DefineSet(t.Name()+"_to_recordset", types.Record, jsonRecords, t).WithNulls()
	}
}

func checkRecordShape(c *Call) error {
	if len(c.Columns) == 0 {
		return sqlerr.New(sqlerr.FeatureNotSupported, "could not determine row type for result of %s", c.Name).
			WithHint("Call the function in the FROM clause, with a column definition list.")
	}
	return nil
}

func jsonRecords(c *Call, args []types.Value, emit func([]types.Value) error) error {
	if err := checkRecordShape(c); err != nil || args[0].IsNull() {
		return err
	}
	if jsonKind(args[0]) != types.JSONArray {
		return errJSONArgument("cannot call %s on a non-array", c.Name)
	}
	return eachJSONChild(c, args[0], func(_ string, item types.Value) error { return jsonRecord(c, []types.Value{item}, emit) })
}

func jsonRecord(c *Call, args []types.Value, emit func([]types.Value) error) error {
	if args[0].IsNull() {
		return emit(args)
	}
	if err := checkRecordShape(c); err != nil {
		return err
	}
	if jsonKind(args[0]) != types.JSONObject {
		return errJSONArgument("%s needs an object for each record, not a JSON %s", c.Name, jsonKind(args[0]))
	}
	record := &types.Tuple{}
	for _, column := range c.Columns {
		value, err := jsonMember(c, args[0], column.Name)
		if err == nil {
			value, err = jsonAs(c, value, column.Type)
		}
		if err != nil {
			return err
		}
		record.Types, record.Values = append(record.Types, column.Type), append(record.Values, value)
	}
	return emit([]types.Value{types.NewObject(record)})
}

// jsonAs reads a JSON value as a t, through its text.
func jsonAs(c *Call, document types.Value, t types.Type) (types.Value, error) {
	switch {
	case document.IsNull() || jsonKind(document) == types.JSONNull:
		return types.Null, nil
	case t.Is(types.JSON) || t.Is(types.JSONB):
		return types.Parse(t, types.Format(types.JSON, document, nil), c.style())
	case t.IsArray() && jsonKind(document) == types.JSONArray:
		return jsonAsArray(c, document, t, 1)
	}
	text, err := jsonAsText(c, document)
	if err != nil {
		return types.Null, err
	}
	return types.Parse(t, text.Str(), c.style())
}

// jsonAsArray takes the number of dimensions from the first item.
func jsonAsArray(c *Call, document types.Value, t types.Type, depth int) (types.Value, error) {
	if err := types.CheckDimensions(depth); err != nil {
		return types.Null, err
	}
	var values []types.Value
	nested := false
	err := eachJSONChild(c, document, func(_ string, item types.Value) (err error) {
		isArray := jsonKind(item) == types.JSONArray
		switch nested = nested || isArray && values == nil; {
		case !nested:
			item, err = jsonAs(c, item, t.Elem())
		case isArray:
			item, err = jsonAsArray(c, item, t, depth+1)
		default:
			err = sqlerr.New(sqlerr.InvalidTextRepresentation, "expected JSON array")
		}
		if values = append(values, item); err != nil || len(values)%1024 != 1 {
			return err
		}
		return c.reserveElements(len(values))
	})
	switch {
	case err != nil:
		return types.Null, err
	case nested:
		return StackArrays(c, t.Elem().Base(), values)
	}
	return NewList(t.Elem().Base(), values), nil
}
