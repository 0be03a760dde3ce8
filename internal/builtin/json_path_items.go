package builtin

import (
	"context"
	"errors"
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// pathItem is a JSON value, or a date or time, which is a string once it leaves the path.
type pathItem struct {
	*types.JSONValue
	// timeType is the zero Type unless datetime() made the item.
	timeType types.Type
	time     types.Value
}

func numberItem(n types.Decimal) pathItem { return pathItem{JSONValue: types.NewJSONNumber(n)} }

type pathSink func(pathItem) error

// pathRun applies a path to one document.
type pathRun struct {
	*pathMemo
	call            *Call
	root, variables *types.JSONValue
	steps           int
	// objects numbers the objects that keyvalue() has met.
	objects map[*types.JSONValue]int64
}

// pathScope is what @ and last stand for.
type pathScope struct {
	current pathItem
	last    int
}

var errPathFound = errors.New("found an item")

// pathItemBytes is what a collected item takes, with the copies that a growing list leaves behind.
const pathItemBytes = 256

// items collects the items of n. If only their existence matters, a lax path stops at the first.
func (r *pathRun) items(n *types.PathNode, sc pathScope, existence bool) (items []pathItem, err error) {
	if existence = existence && !r.path.Strict; existence && n.Kind == types.PathArithmetic && len(n.Args) == 1 {
		// A sign then passes over what is not a number.
		items, err = r.operands(n.Args[0], sc)
		return slices.DeleteFunc(items, func(item pathItem) bool { return item.Kind != types.JSONNumber }), err
	}
	err = r.each(n, sc, func(item pathItem) error {
		if items = append(items, item); existence {
			return errPathFound
		}
		if len(items)%1024 != 0 {
			return nil
		}
		return r.call.reserve(int64(len(items)) * pathItemBytes)
	})
	if errors.Is(err, errPathFound) {
		err = nil
	}
	return items, err
}

// operands is items, with a lax path's arrays opened.
func (r *pathRun) operands(n *types.PathNode, sc pathScope) (items []pathItem, err error) {
	err = r.each(n, sc, r.unwrapping(func(item pathItem) error {
		items = append(items, item)
		return checkElements(len(items))
	}))
	return items, err
}

func (r *pathRun) unwrapping(emit pathSink) pathSink {
	return func(item pathItem) error {
		if r.path.Strict || item.Kind != types.JSONArray {
			return emit(item)
		}
		return emitAll(item.Items, emit)
	}
}

func emitAll(values []*types.JSONValue, emit pathSink) (err error) {
	for i := 0; i < len(values) && err == nil; i++ {
		err = emit(pathItem{JSONValue: values[i]})
	}
	return err
}

// step counts one unit of work, since a short path can ask for exponentially many.
func (r *pathRun) step() error {
	if r.steps++; r.steps%1024 != 0 || r.call.Env.Context == nil {
		return nil
	}
	return context.Cause(r.call.Env.Context)
}

func (r *pathRun) each(n *types.PathNode, sc pathScope, emit pathSink) error {
	switch n.Kind {
	case types.PathLiteral:
		return emit(pathItem{JSONValue: n.Value})
	case types.PathRoot:
		return emit(pathItem{JSONValue: r.root})
	case types.PathCurrent:
		return emit(sc.current)
	case types.PathLast:
		return emit(numberItem(types.DecimalFromInt(int64(sc.last))))
	case types.PathVariable:
		if r.variables == nil && r.call.Kind != KindSet {
			return emit(pathItem{JSONValue: types.NewJSONNull()}) // as PostgreSQL's operators do
		}
		if r.variables == nil || r.variables.Member(n.Name) == nil {
			return sqlerr.New(sqlerr.UndefinedObject, `could not find jsonpath variable "%s"`, n.Name)
		}
		return emit(pathItem{JSONValue: r.variables.Member(n.Name)})
	case types.PathArithmetic:
		return r.arithmetic(n, sc, emit)
	}
	if n.IsPredicate() {
		truth, err := r.test(n, sc)
		switch {
		case err != nil:
			return err
		case truth == pathUnknown:
			return emit(pathItem{JSONValue: types.NewJSONNull()})
		}
		return emit(pathItem{JSONValue: types.NewJSONBool(truth == pathTrue)})
	}
	apply := func(item pathItem) error {
		if err := r.step(); err != nil {
			return err
		}
		return r.access(n, item, sc, emit)
	}
	if n.Kind == types.PathKey || n.Kind == types.PathMembers || n.Kind == types.PathFilter || n.Kind == types.PathMethod && n.Name != "type" && n.Name != "size" {
		apply = r.unwrapping(apply)
	}
	return r.each(n.Of, sc, apply)
}

// misfit is the error for an item that an accessor does not suit. A lax path skips the item, and so does any after .**.
func (r *pathRun) misfit(n *types.PathNode, code sqlerr.Code, format string, args ...any) error {
	for n != nil && n.Kind != types.PathDescendants {
		n = n.Of
	}
	if n != nil || !r.path.Strict {
		return nil
	}
	return errPath(code, format, args...)
}

func (r *pathRun) access(n *types.PathNode, item pathItem, sc pathScope, emit pathSink) error {
	switch n.Kind {
	case types.PathKey:
		if member := item.Member(n.Name); member != nil {
			return emit(pathItem{JSONValue: member})
		}
		if item.Kind != types.JSONObject {
			return r.misfit(n, sqlerr.JSONMemberNotFound, "jsonpath member accessor can only be applied to an object")
		}
		return r.misfit(n, sqlerr.JSONMemberNotFound, `JSON object does not contain key "%s"`, n.Name)
	case types.PathMembers:
		if item.Kind != types.JSONObject {
			return r.misfit(n, sqlerr.JSONObjectNotFound, "jsonpath wildcard member accessor can only be applied to an object")
		}
		return emitAll(childrenOf(item.JSONValue), emit)
	case types.PathDescendants:
		return descend(item, 0, n.Levels, emit)
	case types.PathFilter:
		sc.current = item
		if truth, err := r.test(n.Args[0], sc); truth != pathTrue || err != nil {
			return err
		}
		return emit(item)
	case types.PathMethod:
		return r.method(n, item, emit)
	}
	switch {
	case item.Kind != types.JSONArray && r.path.Strict:
		return r.misfit(n, sqlerr.JSONArrayNotFound, "jsonpath array accessor can only be applied to an array")
	case n.Kind == types.PathSubscripts:
		return r.subscripts(n, jsonbAsItems(item.JSONValue), sc, emit)
	}
	return emitAll(jsonbAsItems(item.JSONValue), emit)
}

func childrenOf(j *types.JSONValue) []*types.JSONValue {
	children := j.Items
	for _, member := range j.Members {
		children = append(children, member.Value)
	}
	return children
}

// descend emits what lies between two levels below an item. From last to last, that is the scalars.
func descend(item pathItem, level int, levels [2]int, emit pathSink) error {
	if level >= levels[0] || levels == [2]int{types.PathLastLevel, types.PathLastLevel} && level > 0 && item.IsScalar() {
		if err := emit(item); err != nil {
			return err
		}
	}
	if level >= levels[1] {
		return nil
	}
	return emitAll(childrenOf(item.JSONValue), func(child pathItem) error { return descend(child, level+1, levels, emit) })
}

func (r *pathRun) subscripts(n *types.PathNode, array []*types.JSONValue, sc pathScope, emit pathSink) error {
	sc.last = len(array) - 1
	for i := 0; i < len(n.Args); i += 2 {
		from, err := r.index(n.Args[i], sc)
		to := from
		if err == nil && n.Args[i+1] != nil {
			to, err = r.index(n.Args[i+1], sc)
		}
		if err == nil && (from < 0 || from > to || to > sc.last) {
			err = r.misfit(n, sqlerr.InvalidJSONSubscript, "jsonpath array subscript is out of bounds")
		}
		if from, to = max(from, 0), min(to, sc.last); err == nil && from <= to {
			err = emitAll(array[from:to+1], emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *pathRun) index(n *types.PathNode, sc pathScope) (int, error) {
	items, err := r.items(n, sc, false)
	if err != nil {
		return 0, err
	}
	if len(items) != 1 || items[0].Kind != types.JSONNumber {
		return 0, errPath(sqlerr.InvalidJSONSubscript, "jsonpath array subscript is not a single numeric value")
	}
	index, ok := items[0].Number.Trunc(0).Int64()
	if !ok || index != int64(int32(index)) {
		return 0, errPath(sqlerr.InvalidJSONSubscript, "jsonpath array subscript is out of integer range")
	}
	return int(index), nil
}

func (r *pathRun) arithmetic(n *types.PathNode, sc pathScope, emit pathSink) error {
	if len(n.Args) == 1 {
		return r.each(n.Args[0], sc, r.unwrapping(func(item pathItem) error {
			switch {
			case item.Kind != types.JSONNumber:
				return errPath(sqlerr.JSONNumberNotFound, "operand of unary jsonpath operator %s is not a numeric value", n.Name)
			case n.Name == "-":
				item = numberItem(item.Number.Neg())
			}
			return emit(item)
		}))
	}
	var numbers [2]types.Decimal
	for i, side := range [...]string{"left", "right"} {
		items, err := r.operands(n.Args[i], sc)
		if err != nil {
			return err
		}
		if len(items) != 1 || items[0].Kind != types.JSONNumber {
			return errPath(sqlerr.SingletonJSONItemRequired, "%s operand of jsonpath operator %s is not a single numeric value", side, n.Name)
		}
		numbers[i] = items[0].Number
	}
	result, err := calculate(n.Name, numbers[0], numbers[1])
	if err != nil {
		return pathError{sqlerr.From(err)}
	}
	return emit(numberItem(result))
}

func calculate(operator string, x, y types.Decimal) (types.Decimal, error) {
	switch operator {
	case "+":
		return x.Add(y).Checked()
	case "-":
		return x.Sub(y).Checked()
	case "*":
		return x.Mul(y).Checked()
	case "/":
		return x.Div(y)
	}
	return x.Mod(y)
}
