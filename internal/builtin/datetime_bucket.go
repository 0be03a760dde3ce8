package builtin

import (
	"time"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// date_trunc, date_bin and time_bucket all cut the clock on the wall into equal
// buckets, and differ in how they turn a bucket's start back into an instant.
//
// Going back through the zone is wrong for short buckets: when clocks go back, both
// 02:00 hours would become one. Keeping the reading's own offset is wrong for long
// ones: the same day would start at two instants. time_bucket promises more than
// date_trunc: it never gives an instant after its argument, and falls only with the
// date, where clocks go back across midnight.

// timeBucketOrigin is Monday 2000-01-03.
const timeBucketOrigin = types.Epoch2000 + 2*types.MicrosPerDay

// timeGrid is the buckets of one call, with the last bucket found.
type timeGrid struct {
	args [5]types.Value
	zone *time.Location
	// Buckets are months wide and origin is a month since year 0, or else both are in microseconds.
	months, micros, origin int64
	// shift is how long after the start of its month a bucket of months begins.
	shift int64
	// instant returns the result for a bucket that starts at local, given a time in it.
	instant func(g *timeGrid, local, ts int64) int64
	// align, if set, moves the origin once the zone is known.
	align func() error

	// Every time in [from, to) gives start.
	from, to, start int64
	period          timeZonePeriod
}

// timeZonePeriod is a stretch of time [from, to) in which a zone keeps one offset.
type timeZonePeriod struct{ from, to, offset int64 }

func (g *timeGrid) periodAt(ts int64) timeZonePeriod {
	if ts < g.period.from || ts >= g.period.to {
		g.period = timeZonePeriod{from: types.NegativeInfinity, to: types.Infinity, offset: types.OffsetAt(ts, g.zone)}
		from, to := time.UnixMicro(ts).In(g.zone).ZoneBounds()
		if !from.IsZero() {
			g.period.from = from.UnixMicro()
		}
		if !to.IsZero() {
			g.period.to = to.UnixMicro()
		}
	}
	return g.period
}

// localBucket returns the bucket's start on the wall, and how long it lasts after local.
func (g *timeGrid) localBucket(local int64) (start, remaining int64, err error) {
	if g.months == 0 {
		into := types.FloorMod(local, g.micros)
		if g.origin != 0 {
			if into -= types.FloorMod(g.origin, g.micros); into < 0 {
				into += g.micros
			}
		}
		if start = local - into; start > local || start < (types.JulianEpoch-1)*types.MicrosPerDay {
			return 0, 0, types.ErrTimestampRange()
		}
		return start, g.micros - into, nil
	}
	local -= g.shift
	year, month, _ := types.CivilFromDays(timestampToDate(local))
	index := int64(year*12 + month - 1)
	index -= types.FloorMod(index-g.origin, g.months)
	start, err = types.TimestampAt(types.DaysFromCivil(int(types.FloorDiv(index, 12)), int(types.FloorMod(index, 12))+1, 1), 0)
	daysLeft := types.DaysFromCivil(year, month, types.DaysInMonth(year, month)) + 1 - timestampToDate(local)
	return start + g.shift, daysLeft*types.MicrosPerDay - types.FloorMod(local, types.MicrosPerDay), err
}

func (g *timeGrid) floor(ts int64) (int64, error) {
	switch {
	case ts >= g.from && ts < g.to:
		return g.start, nil
	case !types.IsFinite(ts):
		return ts, nil
	}
	period := g.periodAt(ts)
	local, remaining, err := g.localBucket(ts + period.offset)
	if err != nil {
		return 0, err
	}
	start := g.instant(g, local, ts)
	if !types.ValidTimestamp(start) {
		return 0, types.ErrTimestampRange()
	}
	g.from, g.to, g.start = max(local-period.offset, period.from), min(ts+remaining, period.to), start
	return start, nil
}

func (g *timeGrid) withSameOffset(local, ts int64) int64 { return local - g.periodAt(ts).offset }

func (g *timeGrid) throughZone(local, _ int64) int64 { return types.FromLocal(local, g.zone) }

// firstShowing returns the first instant at which the clock shows local, or jumps past it.
func (g *timeGrid) firstShowing(local, _ int64) int64 {
	before := types.OffsetAt(local-types.MicrosPerDay, g.zone)
	if types.OffsetAt(local-before, g.zone) == before {
		return local - before
	}
	instant := types.FromLocal(local, g.zone)
	if types.ToLocal(instant, g.zone) != local {
		return g.periodAt(instant).from
	}
	return instant
}

// lastCrossing returns the last instant, up to ts, at which the clock reached or jumped past a bucket's start.
func (g *timeGrid) lastCrossing(local, ts int64) int64 {
	for {
		period := g.periodAt(ts)
		if local-period.offset >= period.from {
			return local - period.offset
		}
		ts = period.from - 1
		justBefore := types.ToLocal(ts, g.zone)
		if justBefore < local {
			return period.from
		}
		local = justBefore - types.FloorMod(justBefore-g.origin, g.micros)
	}
}

// timeGridMaker builds a grid from a call's arguments. The time, args[1], plays no part.
type timeGridMaker func(c *Call, args []types.Value) (*timeGrid, error)

func (build timeGridMaker) grid(c *Call, args []types.Value) (*timeGrid, error) {
	var key [5]types.Value
	copy(key[:], args)
	key[1] = types.Null
	zone, named := timeZoneOf(c, c.ResultType), len(args) > 2 && args[2].Rep() == types.RepString
	if g, ok := c.Memo.(*timeGrid); ok && g.args == key && (named || g.zone == zone) {
		return g, nil
	}
	g, err := build(c, args)
	switch {
	case err != nil:
		return nil, err
	case g.zone == nil && named:
		if g.zone, err = lookupTimeZone(args[2]); err != nil {
			return nil, err
		}
	case g.zone == nil:
		g.zone = zone
	}
	if g.align != nil {
		if err := g.align(); err != nil {
			return nil, err
		}
	}
	g.args, c.Memo = key, g
	return g, nil
}

func (build timeGridMaker) scalar(c *Call, args []types.Value) (types.Value, error) {
	g, err := build.grid(c, args)
	if err != nil {
		return types.Null, err
	}
	return timestampResult(g.floor(args[1].Int()))
}

func (build timeGridMaker) column(c *Call, args []types.Value, in, out *vector.Vector) error {
	g, err := build.grid(c, args)
	if err != nil {
		return err
	}
	starts := out.Ints[:len(in.Ints)]
	for i, ts := range in.Ints {
		if ts >= g.from && ts < g.to || out.IsNull(i) {
			starts[i] = g.start
		} else if starts[i], err = g.floor(ts); err != nil {
			return err
		}
	}
	return nil
}

func defineTimeGrid(name string, build timeGridMaker, args ...types.Type) *Function {
	return Define(name, args[1], build.scalar, args...).WithShape(Bucket).WithKernel(timeRunKernel(1, build.column))
}

func init() {
	for _, t := range timestampTypes {
		defineTimeGrid("date_trunc", dateTruncGrid, types.Text, t).stableIfZoned(t)
		defineTimeGrid("date_bin", dateBinGrid, types.Interval, t, t).WithShape(Bin)
	}
	defineTimeGrid("date_trunc", dateTruncGrid, types.Text, types.TimestampTZ, types.Text)
	Define("date_trunc", types.Interval, truncateInterval, types.Text, types.Interval)
}

func dateTruncGrid(c *Call, args []types.Value) (*timeGrid, error) {
	unit := types.LookupTimeUnit(args[0].Str())
	width := unit.Length()
	micros, _ := width.ApproximateMicros()
	switch {
	case micros == 0:
		return nil, truncationUnitError(args[0].Str(), c.ResultType)
	case unit < types.UnitDay:
		return &timeGrid{micros: micros, instant: (*timeGrid).withSameOffset}, nil
	case unit < types.UnitMonth:
		return &timeGrid{micros: micros, origin: timeBucketOrigin, instant: (*timeGrid).throughZone}, nil
	}
	g := &timeGrid{months: int64(width.Months), instant: (*timeGrid).throughZone}
	if unit >= types.UnitCentury {
		g.origin = 12 // The first century began in year 1.
	}
	return g, nil
}

func dateBinGrid(_ *Call, args []types.Value) (*timeGrid, error) {
	stride, origin := args[0].Duration(), args[2].Int()
	micros, fits := stride.ApproximateMicros()
	switch {
	case !types.IsFinite(origin):
		return nil, sqlerr.New(sqlerr.DatetimeFieldOverflow, "origin out of range")
	case stride.Months != 0:
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "timestamps cannot be binned into intervals containing months or years")
	case !fits:
		return nil, types.ErrIntervalRange()
	case micros <= 0:
		return nil, sqlerr.New(sqlerr.DatetimeFieldOverflow, "stride must be greater than zero")
	}
	return &timeGrid{zone: time.UTC, micros: micros, origin: origin, instant: (*timeGrid).withSameOffset}, nil
}

func truncationUnitError(name string, t types.Type) error {
	unit := types.LookupTimeUnit(name)
	return timeUnitError(name, t, unit == types.UnitWeek || unit >= types.UnitZone)
}

func truncateInterval(_ *Call, args []types.Value) (types.Value, error) {
	unit, d := types.LookupTimeUnit(args[0].Str()), args[1].Duration()
	switch width := unit.Length(); {
	case width.Months != 0:
		d = types.Duration{Months: d.Months - d.Months%width.Months}
	case unit == types.UnitDay:
		d.Micros = 0
	case width.Micros != 0:
		d.Micros -= d.Micros % width.Micros
	default:
		return types.Null, truncationUnitError(args[0].Str(), types.Interval)
	}
	return types.NewObject(d), nil
}
