package builtin

import "lacuna/internal/types"

// textOf returns the text form of a value that is not NULL.
func textOf(c *Call, t types.Type, v types.Value) string {
	if isString(t) && !t.Is(types.BPChar) || t.Is(types.Unknown) {
		return v.Str()
	}
	return types.Format(t, v, c.Env.Style)
}

func textCast(from, to types.Type) *Function {
	f := newCast(from, to, func(c *Call, args []types.Value) (types.Value, error) {
		return types.Parse(to.Base(), textOf(c, from, args[0]), c.style())
	})
	if from.Is(types.Interval) || dependsOnStyle(from) || dependsOnStyle(to) {
		f.AsStable(UsesStyle)
		if from.Rep() == types.RepString && (to.Category() == types.CategoryDateTime || to.IsArray()) {
			f.Uses |= UsesClock // The text may say "now".
		}
	}
	return f
}

func dependsOnStyle(t types.Type) bool {
	switch t.ElemOrSelf().Base() {
	case types.Date, types.Time, types.TimeTZ, types.Timestamp, types.TimestampTZ, types.Record,
		types.RegClass, types.RegType, types.RegProc, types.RegSchema, types.RegRole:
		return true
	}
	return false
}

func withModifier(plain *Function, to types.Type, explicit bool) *Function {
	f := *plain
	f.Relabel, f.Kernel = false, nil
	if f.Shape == TimeOfDay {
		f.Shape = NoShape // Rounding may carry it past midnight.
	}
	f.Scalar = func(c *Call, args []types.Value) (types.Value, error) {
		value, err := plain.Scalar(c, args)
		if err != nil || value.IsNull() {
			return value, err
		}
		return types.ApplyModifier(to, value, explicit)
	}
	return &f
}

func elementCast(from, to types.Type, context CastContext) *Function {
	element, _ := FindCast(from.Elem(), to.Elem().Base(), context)
	f := newCast(from, to, func(c *Call, args []types.Value) (types.Value, error) {
		inner := Call{Resolved: element, Env: c.Env}
		defer inner.Forget()
		if err := c.reserveElements(len(args[0].Array().Values)); err != nil {
			return types.Null, err
		}
		return args[0].Array().Map(element.ResultType, func(v types.Value) (types.Value, error) {
			return inner.Apply([]types.Value{v})
		})
	})
	f.Volatility, f.Uses = element.Volatility, element.Uses
	return f
}
