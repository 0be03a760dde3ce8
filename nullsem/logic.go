package nullsem

import "lacuna/internal/types"

// True and False are the exact conditions.
var (
	True  = Exact(types.NewBool(true))
	False = Exact(types.NewBool(false))
)

// Perhaps returns a new condition that is true in some worlds and false in the others.
func Perhaps() Value { return Unknown(truths(true, true, false)) }

// MayBeTrue reports whether, by its bounds, some world may make the condition true.
func (v Value) MayBeTrue() bool {
	if v.term == nil {
		return v.shown.Bool()
	}
	return v.term.bounds.mayBeTrue()
}

// MustBeTrue reports whether the condition is exactly true.
func (v Value) MustBeTrue() bool { return v.term == nil && v.shown.Bool() }

func truths(mayBeTrue, mayBeFalse, mayBeNull bool) Bounds {
	if !mayBeTrue && !mayBeFalse {
		return Bounds{NoValue: true, OrNull: mayBeNull}
	}
	return Bounds{Low: types.NewBool(!mayBeFalse), High: types.NewBool(mayBeTrue), OrNull: mayBeNull}
}

func (b Bounds) mayBeTrue() bool  { return !b.NoValue && (b.High.IsNull() || b.High.Bool()) }
func (b Bounds) mayBeFalse() bool { return !b.NoValue && !b.Low.Bool() }
func (b Bounds) mustBeTrue() bool { return !b.OrNull && b.mayBeTrue() && !b.mayBeFalse() }

// connective is SQL's AND, or its OR.
type connective struct{ or bool }

func (c connective) Apply(args []Bounds) Bounds {
	// For AND: one false decides it, it passes only if all are true, and it is
	// NULL if none is false and one is NULL. OR swaps true and false.
	decides, passes, undecided, someNull := false, true, true, false
	for _, arg := range args {
		mayDecide, mayPass := arg.mayBeFalse(), arg.mayBeTrue()
		if c.or {
			mayDecide, mayPass = mayPass, mayDecide
		}
		decides = decides || mayDecide
		passes = passes && mayPass
		undecided = undecided && (mayPass || arg.OrNull)
		someNull = someNull || arg.OrNull
	}
	if c.or {
		return truths(decides, passes, undecided && someNull)
	}
	return truths(passes, decides, undecided && someNull)
}

func (c connective) join(terms []Value) Value {
	var buffer [4]Value
	kept := buffer[:0]
	for _, t := range terms {
		switch {
		case t.term != nil || t.shown.IsNull():
			kept = append(kept, t)
		case t.shown.Bool() == c.or:
			return t
		}
	}
	switch len(kept) {
	case 0:
		return Exact(types.NewBool(!c.or))
	case 1:
		return kept[0]
	}
	var bounds [len(buffer)]Bounds
	return applied(c, kept, c.Apply(boundsOf(bounds[:0], kept)))
}

// And is SQL's AND.
func And(terms ...Value) Value { return connective{}.join(terms) }

// Or is SQL's OR.
func Or(terms ...Value) Value { return connective{or: true}.join(terms) }

type negation struct{}

func (negation) Apply(args []Bounds) Bounds {
	return truths(args[0].mayBeFalse(), args[0].mayBeTrue(), args[0].OrNull)
}

// Not is SQL's NOT, which leaves NULL as NULL.
func Not(cond Value) Value { return apply(negation{}, []Value{cond}) }

type truthTest struct{}

func (truthTest) Apply(args []Bounds) Bounds {
	return truths(args[0].mayBeTrue(), args[0].mayBeFalse() || args[0].OrNull, false)
}

// IsTrue is SQL's IS TRUE: the condition as WHERE takes it, never NULL.
func IsTrue(cond Value) Value {
	if !cond.MayBeNull() {
		return cond
	}
	return apply(truthTest{}, []Value{cond})
}

type nullTest struct{}

func (nullTest) Apply(args []Bounds) Bounds { return truths(args[0].OrNull, !args[0].NoValue, false) }

// IsNull is SQL's IS NULL. It is false of a missing value, which had one.
func IsNull(v Value) Value { return apply(nullTest{}, []Value{v}) }

type choice struct{}

func (choice) Apply(args []Bounds) Bounds {
	result := nothing
	if args[0].mayBeTrue() {
		result = args[1]
	}
	if !args[0].mustBeTrue() {
		result = result.Hull(args[2])
	}
	return result
}

// If is CASE WHEN cond THEN then ELSE otherwise END.
func If(cond, then, otherwise Value) Value {
	switch {
	case cond.MustBeTrue():
		return then
	case !cond.MayBeTrue():
		return otherwise
	}
	return Derive(choice{}, cond, then, otherwise)
}

type firstValue struct{}

func (firstValue) Apply(args []Bounds) Bounds {
	if args[0].OrNull {
		return args[0].NotNull().Hull(args[1])
	}
	return args[0]
}

// Coalesce is v, or otherwise where v is NULL.
func Coalesce(v, otherwise Value) Value {
	switch b := v.Bounds(); {
	case !b.OrNull:
		return v
	case b.NoValue:
		return otherwise
	}
	return Derive(firstValue{}, v, otherwise)
}
