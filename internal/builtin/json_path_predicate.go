package builtin

import (
	"cmp"
	"regexp"
	"strings"

	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// pathTruth is ordered so that AND is the minimum and OR the maximum.
type pathTruth uint8

const (
	pathFalse pathTruth = iota
	pathUnknown
	pathTrue
)

func truthOf(holds bool) pathTruth {
	if holds {
		return pathTrue
	}
	return pathFalse
}

// unknownIfInData turns an error in the data into an unknown truth.
func unknownIfInData(err error) (pathTruth, error) {
	if isPathError(err) {
		err = nil
	}
	return pathUnknown, err
}

func (r *pathRun) test(n *types.PathNode, sc pathScope) (pathTruth, error) {
	if n.Kind != types.PathLogic {
		return r.testPairs(n, sc)
	}
	if n.Name == "exists" {
		items, err := r.items(n.Args[0], sc, true)
		if err != nil {
			return unknownIfInData(err)
		}
		return truthOf(len(items) > 0), nil
	}
	left, err := r.test(n.Args[0], sc)
	switch {
	case err != nil, n.Name == "&&" && left == pathFalse, n.Name == "||" && left == pathTrue:
		return left, err
	case n.Name == "!":
		return pathTrue - left, nil
	case n.Name == "is unknown":
		return truthOf(left == pathUnknown), nil
	}
	right, err := r.test(n.Args[1], sc)
	if n.Name == "&&" {
		return min(left, right), err
	}
	return max(left, right), err
}

// testPairs is true if some pair of items passes. One that cannot be tested makes a strict path's answer unknown.
func (r *pathRun) testPairs(n *types.PathNode, sc pathScope) (truth pathTruth, err error) {
	lefts, err := r.operands(n.Args[0], sc)
	rights := []pathItem{{JSONValue: n.Value}}
	switch {
	case err != nil || n.Kind == types.PathLikeRegex:
	case n.Name == "starts with":
		rights, err = r.items(n.Args[1], sc, false)
	default:
		rights, err = r.operands(n.Args[1], sc)
	}
	if err != nil {
		return unknownIfInData(err)
	}
	decisive := pathTrue
	if r.path.Strict {
		decisive = pathUnknown
	}
	for _, left := range lefts {
		for _, right := range rights {
			one, err := r.testPair(n, left, right)
			if err = cmp.Or(err, r.step()); err != nil || one == decisive {
				return one, err
			}
			truth = max(truth, one)
		}
	}
	return truth, nil
}

func (i pathItem) isString() bool { return i.Kind == types.JSONString && i.timeType.OID == 0 }

func (r *pathRun) testPair(n *types.PathNode, left, right pathItem) (pathTruth, error) {
	var order int
	switch {
	case n.Kind == types.PathLikeRegex && left.isString():
		return r.likeRegex(n, left.Text)
	case n.Name == "starts with" && left.isString() && right.isString():
		return truthOf(strings.HasPrefix(left.Text, right.Text)), nil
	case n.Kind == types.PathLikeRegex || n.Name == "starts with":
		return pathUnknown, nil
	case (left.Kind == types.JSONNull) != (right.Kind == types.JSONNull):
		return truthOf(n.Name == "!="), nil
	case left.Kind != right.Kind || !left.IsScalar() || left.isString() != right.isString():
		return pathUnknown, nil
	case left.timeType.OID == 0:
		order = left.Compare(right.JSONValue)
	default:
		common, ok := ComparisonType(left.timeType, right.timeType)
		if !ok {
			return pathUnknown, nil
		}
		x, xErr := r.timeAs(left, common)
		y, yErr := r.timeAs(right, common)
		if err := cmp.Or(xErr, yErr); err != nil {
			return pathUnknown, err
		}
		order = types.Compare(x, y)
	}
	if n.Name == "!=" {
		return truthOf(order != 0), nil
	}
	return truthOf(strings.Contains(n.Name, "<=>"[order+1:order+2])), nil
}

func (r *pathRun) timeAs(item pathItem, t types.Type) (types.Value, error) {
	cast, _ := FindCast(item.timeType, t, Implicit)
	if cast.Volatility != Immutable && r.call.Volatility == Immutable {
		return types.Null, sqlerr.New(sqlerr.FeatureNotSupported, "cannot convert value from %s to %s without time zone usage", item.timeType.Name(), t.Name()).
			WithHint("Use *_tz() function for time zone support.")
	}
	return cast.Scalar(&Call{Resolved: cast, Env: r.call.Env}, []types.Value{item.time})
}

func (r *pathRun) likeRegex(n *types.PathNode, subject string) (pathTruth, error) {
	has := func(flag string) bool { return strings.Contains(n.Name, flag) }
	// The flags are XQuery's: s lets a dot match a newline, and m lets the anchors.
	flags := map[[2]bool]string{{false, false}: "p", {true, false}: "s", {false, true}: "n", {true, true}: "w"}[[2]bool{has("s"), has("m")}]
	if has("q") {
		flags = "q"
	}
	if has("i") {
		flags += "i"
	}
	if r.patterns[n] == nil {
		r.patterns[n] = &Call{Resolved: r.call.Resolved, Env: r.call.Env}
	}
	r.patterns[n].Env = r.call.Env
	matches, err := regexpLike(r.patterns[n], []types.Value{types.NewString(subject), types.NewString(n.Value.Text), types.NewString(flags)})
	return truthOf(matches.Bool()), err
}

func (r *pathRun) method(n *types.PathNode, item pathItem, emit pathSink) (err error) {
	switch n.Name {
	case "type":
		name := item.Kind.String()
		if item.timeType.OID != 0 {
			name = item.timeType.String()
		}
		return emit(pathItem{JSONValue: types.NewJSONString(name)})
	case "size":
		if item.Kind != types.JSONArray && r.path.Strict {
			return r.misfit(n, sqlerr.JSONArrayNotFound, "jsonpath item method .size() can only be applied to an array")
		}
		return emit(numberItem(types.DecimalFromInt(int64(len(jsonbAsItems(item.JSONValue))))))
	case "keyvalue":
		return r.keyValue(item, emit)
	case "datetime":
		item, err = r.datetime(n, item)
	case "double":
		item, err = pathDouble(item)
	default:
		if item.Kind != types.JSONNumber {
			return errPath(sqlerr.NonNumericJSONItem, "jsonpath item method .%s() can only be applied to a numeric value", n.Name)
		}
		item = numberItem(pathRoundings[n.Name](item.Number))
	}
	if err != nil {
		return err
	}
	return emit(item)
}

var pathRoundings = map[string]func(types.Decimal) types.Decimal{"abs": types.Decimal.Abs, "floor": types.Decimal.Floor, "ceiling": types.Decimal.Ceil}

func pathDouble(item pathItem) (pathItem, error) {
	text := item.Text
	if item.Kind == types.JSONNumber {
		text = item.Number.String()
	}
	number, err := types.Parse(types.Float8, text, nil)
	switch {
	case err != nil || !number.IsFinite():
		return item, errPath(sqlerr.NonNumericJSONItem, "jsonpath item method .double() needs a number, or the text of one, that fits double precision")
	case item.Kind == types.JSONNumber:
		return item, nil
	}
	exact, err := types.ParseDecimal(string(types.AppendFloat(nil, number.Float(), 64, 0)))
	return numberItem(exact), err
}

func (r *pathRun) keyValue(item pathItem, emit pathSink) error {
	if item.Kind != types.JSONObject {
		return errPath(sqlerr.JSONObjectNotFound, "jsonpath item method .keyvalue() can only be applied to an object")
	}
	if r.objects == nil {
		r.objects = map[*types.JSONValue]int64{r.root: 0}
	}
	if _, met := r.objects[item.JSONValue]; !met {
		r.objects[item.JSONValue] = int64(len(r.objects))
	}
	id := types.NewJSONNumber(types.DecimalFromInt(r.objects[item.JSONValue]))
	return emitAll(lists.Map(item.Members, func(member types.JSONMember) *types.JSONValue {
		return types.NewJSONObject([]types.JSONMember{{Key: "id", Value: id}, {Key: "key", Value: types.NewJSONString(member.Key)}, {Key: "value", Value: member.Value}})
	}), emit)
}

// isoTime has a group for the date, for the time of day and for the offset.
var isoTime = regexp.MustCompile(`^(?:(\d{4,}-\d\d?-\d\d?)(?:[ T]\b|T|$))?(?:(\d\d?:\d\d?:\d\d?(?:\.\d+)?) *([+-]\d\d?(?::\d\d)?)?)?$`)

var isoTimeTypes = map[[3]bool]types.Type{
	{true, false, false}: types.Date, {true, true, false}: types.Timestamp, {true, true, true}: types.TimestampTZ,
	{false, true, false}: types.Time, {false, true, true}: types.TimeTZ,
}

func (r *pathRun) datetime(n *types.PathNode, item pathItem) (pathItem, error) {
	if n.Value != nil {
		return item, sqlerr.Unsupported("a template in .datetime()").WithHint("Take the string out of the document, and use to_timestamp.")
	}
	unrecognized := errPath(sqlerr.InvalidJSONDatetimeArgument, "jsonpath item method .datetime() needs a string with a date or time in ISO format")
	parts := isoTime.FindStringSubmatch(item.Text)
	if parts == nil || item.Text == "" || !item.isString() {
		return item, unrecognized
	}
	t := isoTimeTypes[[3]bool{parts[1] != "", parts[2] != "", parts[3] != ""}]
	value, err := types.Parse(t, item.Text, nil)
	if err != nil {
		return item, unrecognized
	}
	// It prints with the offset that it was written with.
	style := &types.Style{}
	if t == types.TimestampTZ {
		local, _ := types.Parse(types.Timestamp, item.Text, nil)
		style.Zone = types.FixedZone(int((local.Int() - value.Int()) / types.MicrosPerSecond))
	}
	text := string(AppendJSON(nil, t, value, style))
	if t == types.TimeTZ {
		clock, offset := value.TimeTZ()
		text = types.Format(types.Time, types.NewInt(clock), nil) + string(types.AppendOffset(nil, offset, true))
	}
	return pathItem{JSONValue: types.NewJSONString(strings.Trim(text, `"`)), timeType: t, time: value}, nil
}
