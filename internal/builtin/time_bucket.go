package builtin

import (
	"slices"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// The forms of time_bucket, and the names of their arguments, are TimescaleDB's.
func init() {
	names := func(more ...string) []string { return append([]string{"bucket_width", "ts"}, more...) }
	span, zoned := types.Interval, types.TimestampTZ
	for _, t := range timestampTypes {
		defineTimeGrid("time_bucket", timeBucketGrid, span, t).WithNames(names()...).stableIfZoned(t)
		defineTimeGrid("time_bucket", timeBucketGrid, span, t, t).WithNames(names("origin")...).stableIfZoned(t)
		defineTimeGrid("time_bucket", timeBucketGrid, span, t, span).WithNames(names("offset")...).stableIfZoned(t)
	}
	inZone := func(more ...types.Type) *Function {
		return defineTimeGrid("time_bucket", timeBucketGrid, append([]types.Type{span, zoned, types.Text}, more...)...)
	}
	inZone().WithNames(names("timezone")...)
	inZone(zoned).WithNames(names("timezone", "origin")...)
	inZone(span).WithNames(names("timezone", "offset")...)
	inZone(zoned, span).WithNames(names("timezone", "origin", "offset")...)

	Define("time_bucket", types.Date, bucketOfDate, span, types.Date).WithNames(names()...).WithShape(Bucket)
	Define("time_bucket", types.Date, bucketOfDate, span, types.Date, types.Date).WithNames(names("origin")...).WithShape(Bucket)
	Define("time_bucket", types.Date, bucketOfDate, span, types.Date, span).WithNames(names("offset")...).WithShape(Bucket)
	for _, t := range []types.Type{types.Int2, types.Int4, types.Int8} {
		Define("time_bucket", t, bucketOfInteger, t, t).WithNames(names()...).WithShape(Bin)
		Define("time_bucket", t, bucketOfInteger, t, t, t).WithNames(names("offset")...).WithShape(Bin)
	}
}

func errBucketWidth() error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "time_bucket's width must be greater than zero")
}

func timeBucketGrid(_ *Call, args []types.Value) (*timeGrid, error) {
	g, err := gridOfWidth(args[0].Duration())
	if err != nil {
		return nil, err
	}
	moves := slices.Clone(args[2:])
	g.align = func() (err error) {
		for i := 0; i < len(moves) && err == nil; i++ {
			switch moves[i].Rep() {
			case types.RepInt:
				err = g.startAt(moves[i].Int())
			case types.RepObject:
				err = g.moveBy(moves[i].Duration())
			}
		}
		return err
	}
	return g, nil
}

func gridOfWidth(width types.Duration) (*timeGrid, error) {
	micros, fits := width.ApproximateMicros()
	switch {
	case width.Sign() <= 0:
		return nil, errBucketWidth()
	case width.Months != 0 && (width.Days != 0 || width.Micros != 0):
		return nil, sqlerr.Unsupported("a time_bucket width that mixes months with days or time")
	case width.Months != 0:
		return &timeGrid{months: int64(width.Months), origin: 2000 * 12, instant: (*timeGrid).firstShowing}, nil
	case !fits:
		return nil, types.ErrIntervalRange()
	case micros%types.MicrosPerDay == 0:
		return &timeGrid{micros: micros, origin: timeBucketOrigin, instant: (*timeGrid).firstShowing}, nil
	}
	return &timeGrid{micros: micros, origin: timeBucketOrigin, instant: (*timeGrid).lastCrossing}, nil
}

// startAt makes a bucket start at origin, or with the month of origin if buckets are months wide.
func (g *timeGrid) startAt(origin int64) error {
	if !types.IsFinite(origin) {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "origin out of range")
	}
	if g.origin = types.ToLocal(origin, g.zone); g.months != 0 {
		year, month, _ := types.CivilFromDays(timestampToDate(g.origin))
		g.origin = int64(year*12 + month - 1)
	}
	return nil
}

// longestBucketOffset keeps a moved time far from overflow.
const longestBucketOffset = 365_000 * types.MicrosPerDay

// moveBy makes every bucket start later on the clock.
func (g *timeGrid) moveBy(offset types.Duration) error {
	micros, fits := types.Duration{Days: offset.Days, Micros: offset.Micros}.ApproximateMicros()
	switch {
	case !fits || micros > longestBucketOffset || micros < -longestBucketOffset:
		return types.ErrIntervalRange()
	case g.months != 0:
		g.origin, g.shift = g.origin+int64(offset.Months), micros
	case offset.Months != 0:
		return sqlerr.Unsupported("a time_bucket offset in months with a width that is not")
	default:
		g.origin += micros
	}
	return nil
}

func bucketOfDate(c *Call, args []types.Value) (types.Value, error) {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg.Rep() == types.RepInt {
			ts, err := dateToTimestamp(arg.Int())
			if err != nil {
				return types.Null, err
			}
			args[i] = types.NewInt(ts)
		}
	}
	start, err := timeGridMaker(timeBucketGrid).scalar(c, args)
	return types.NewInt(timestampToDate(start.Int())), err
}

func bucketOfInteger(c *Call, args []types.Value) (types.Value, error) {
	width, n, offset := args[0].Int(), args[1].Int(), int64(0)
	if width <= 0 {
		return types.Null, errBucketWidth()
	}
	if len(args) > 2 {
		offset = args[2].Int()
	}
	start := n - types.FloorMod(types.FloorMod(n, width)-types.FloorMod(offset, width), width)
	return CheckedInt(c.ResultType, start, start <= n)
}
