package points

import (
	"math"
	"strconv"
	"strings"
	"time"

	"lacuna/ingest/lineproto"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// AutoPrecision is the unit of timestamps whose size tells their unit, as in InfluxDB 3.
const AutoPrecision time.Duration = 0

// precisions has the spellings of all versions of InfluxDB's API.
var precisions = map[string]time.Duration{
	"n": time.Nanosecond, "ns": time.Nanosecond, "nanosecond": time.Nanosecond,
	"u": time.Microsecond, "us": time.Microsecond, "µ": time.Microsecond, "microsecond": time.Microsecond,
	"ms": time.Millisecond, "millisecond": time.Millisecond, "s": time.Second, "second": time.Second,
	"m": time.Minute, "h": time.Hour, "auto": AutoPrecision,
}

// ParsePrecision returns the unit of a request's timestamps.
func ParsePrecision(name string) (time.Duration, error) {
	if unit, known := precisions[name]; known {
		return unit, nil
	}
	return 0, sqlerr.New(sqlerr.InvalidParameterValue, "invalid precision %q", name).WithHint("Use ns, us, ms, s, m, h or auto.")
}

// ReadLines reads line protocol. A point with no timestamp is taken to be of now, cut to the unit.
func (b *Batch) ReadLines(text string, unit time.Duration, now time.Time) error {
	var parsed lineproto.Point
	var tags []tag
	// tagsRead is whether tags are those of parsed, and tagsErr is their fault.
	var tagsRead bool
	var tagsErr error
	stamp := timestamp{unit: unit}
	untimed := now.Truncate(unit).UnixMicro()
	for line := int64(1); text != ""; {
		piece := text[:lineproto.Length(text, true)]
		p := point{line: line, text: strings.TrimSpace(piece), time: untimed, untimed: true}
		text, line = text[len(piece):], line+int64(strings.Count(piece, "\n"))
		if lineproto.IsBlank(piece) {
			continue
		}
		err := parsed.Parse(piece)
		if tagsRead = tagsRead && parsed.SameTags; err == nil && !tagsRead {
			tags, tagsRead = b.spareTags.carve(len(parsed.Tags)), true
			for i, t := range parsed.Tags {
				tags[i] = tag{t.Name, t.Value}
			}
			tagsErr = sortTags(tags)
		}
		if err == nil {
			p.tags, p.fields = tags, b.spareFields.carve(len(parsed.Fields))
			err = p.read(&parsed, tagsErr, &stamp)
		}
		if err == nil {
			err = b.add(parsed.Measurement, p)
		} else {
			err = b.reject(parsed.Measurement, p, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var fieldTypes = [...]types.Type{lineproto.Float: types.Float8, lineproto.Int: types.Int8, lineproto.Uint: types.Numeric,
	lineproto.Bool: types.Bool, lineproto.String: types.Text}

func (p *point) read(parsed *lineproto.Point, tagsErr error, stamp *timestamp) error {
	for i, f := range parsed.Fields {
		// A zero may be an underflow, which a float8 refuses.
		if f.Float != 0 {
			p.fields[i] = field{f.Name, types.Float8, types.NewFloat(f.Float)}
			continue
		}
		value, err := types.Parse(fieldTypes[f.Kind], f.Text, nil)
		if err != nil {
			return err
		}
		p.fields[i] = field{f.Name, fieldTypes[f.Kind], value}
	}
	if tagsErr != nil || parsed.Time == "" {
		return tagsErr
	}
	if err := stamp.read(parsed.Time); err != nil {
		return err
	}
	p.untimed = false
	p.setTime(stamp.nanos)
	return nil
}

// timestamp is the last that was read. Points mostly have that of the one before.
type timestamp struct {
	unit  time.Duration
	text  string
	nanos int64
}

func (t *timestamp) read(text string) error {
	if text == t.text {
		return nil
	}
	unit := t.unit
	count, err := strconv.ParseInt(text, 10, 64)
	if unit == AutoPrecision {
		unit = time.Second
		for size := max(count, -count); size >= 5e9 && unit > time.Nanosecond; size /= 1000 {
			unit /= 1000
		}
	}
	if limit := math.MaxInt64 / int64(unit); err != nil || count > limit || count < -limit {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp %.40s is out of range", text)
	}
	t.text, t.nanos = text, count*int64(unit)
	return nil
}

func (p *point) setTime(nanos int64) {
	p.time, p.nanos = types.FloorDiv(nanos, 1000), int16(types.FloorMod(nanos, 1000))
}

// setMillis takes the times that line protocol can spell.
func (p *point) setMillis(millis int64) error {
	if limit := int64(math.MaxInt64 / time.Millisecond); millis > limit || millis < -limit {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp %d is out of range", millis)
	}
	p.time = millis * 1000
	return nil
}
