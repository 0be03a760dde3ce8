package points

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// precisions has the spellings of both versions of InfluxDB's API.
var precisions = map[string]time.Duration{
	"": time.Nanosecond, "n": time.Nanosecond, "ns": time.Nanosecond,
	"u": time.Microsecond, "us": time.Microsecond, "µ": time.Microsecond,
	"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour,
}

// ParsePrecision returns the unit of a request's timestamps.
func ParsePrecision(name string) (time.Duration, error) {
	if unit, known := precisions[name]; known {
		return unit, nil
	}
	return 0, sqlerr.New(sqlerr.InvalidParameterValue, "invalid precision %q", name).WithHint("Use ns, us, ms, s, m or h.")
}

// ReadLines reads line protocol. A point with no timestamp is taken to be of now, cut to the unit.
func ReadLines(text []byte, unit time.Duration, now time.Time) *Batch {
	source := &lineSource{rest: text}
	r := lineReader{Batch: newBatch(), decoder: lineprotocol.NewDecoder(source), unit: unit, now: now.Truncate(unit).UnixMicro()}
	for r.decoder.Next() {
		line, content := source.line, source.current
		if err := r.readPoint(line); err != nil {
			r.reject(1, sqlplan.Reject{Line: line, Value: string(bytes.TrimSpace(content)), Cause: lineFault(err)})
		}
	}
	return r.Batch
}

func lineFault(err error) *sqlerr.Error {
	var syntax *lineprotocol.DecodeError
	if errors.As(err, &syntax) {
		return malformed("invalid line protocol at character %d: %w", syntax.Column, syntax.Err)
	}
	if known := (*sqlerr.Error)(nil); errors.As(err, &known) {
		return known
	}
	return malformed("invalid line protocol: %w", err)
}

// lineSource never gives more than one line at a time. The decoder does not say on
// which line a good point starts, but it reads only when it must, so this one knows.
type lineSource struct {
	line                  int64
	current, unread, rest []byte
}

func (s *lineSource) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		if len(s.rest) == 0 {
			return 0, io.EOF
		}
		end := bytes.IndexByte(s.rest, '\n') + 1
		if end == 0 {
			end = len(s.rest)
		}
		s.line++
		s.current, s.unread, s.rest = s.rest[:end], s.rest[:end], s.rest[end:]
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

type lineReader struct {
	*Batch
	decoder *lineprotocol.Decoder
	unit    time.Duration
	now     int64
	// tags and fields are reused from point to point.
	tags   []tag
	fields []field
}

func (r *lineReader) readPoint(line int64) error {
	measurement, err := r.decoder.Measurement()
	if err != nil {
		return err
	}
	name := r.intern(measurement)
	if err := checkText(name); err != nil {
		return err
	}
	if err := r.readTags(); err != nil {
		return err
	}
	if err := r.readFields(); err != nil {
		return err
	}
	p := point{line: line, tags: slices.Clone(r.tags), fields: slices.Clone(r.fields)}
	if p.time, p.nanos, err = r.readTime(); err == nil {
		r.add(name, p)
	}
	return err
}

func (r *lineReader) readTags() error {
	for r.tags = r.tags[:0]; ; {
		name, value, err := r.decoder.NextTag()
		if err != nil {
			return err
		} else if name == nil {
			return sortTags(r.tags)
		}
		r.tags = append(r.tags, tag{r.intern(name), r.intern(value)})
	}
}

func (r *lineReader) readFields() error {
	for r.fields = r.fields[:0]; ; {
		name, value, err := r.decoder.NextField()
		switch {
		case err != nil:
			return err
		case name == nil && len(r.fields) == 0:
			return malformed("the point has no field")
		case name == nil:
			return nil
		}
		f := field{name: r.intern(name)}
		if err := checkText(f.name); err != nil {
			return err
		}
		if f.of, f.value, err = fieldValue(value); err != nil {
			return err
		}
		r.fields = append(r.fields, f)
	}
}

func fieldValue(value lineprotocol.Value) (types.Type, types.Value, error) {
	switch value.Kind() {
	case lineprotocol.Float:
		return types.Float8, types.NewFloat(value.FloatV()), nil
	case lineprotocol.Int:
		return types.Int8, types.NewInt(value.IntV()), nil
	case lineprotocol.Uint:
		number, err := types.Parse(types.Numeric, strconv.FormatUint(value.UintV(), 10), nil)
		return types.Numeric, number, err
	case lineprotocol.Bool:
		return types.Bool, types.NewBool(value.BoolV()), nil
	}
	text := value.StringV()
	return types.Text, types.NewString(text), checkText(text)
}

func (r *lineReader) readTime() (micros int64, nanos int16, err error) {
	text, err := r.decoder.TimeBytes()
	if err != nil || text == nil {
		return r.now, 0, err
	}
	count, err := strconv.ParseInt(string(text), 10, 64)
	if limit := math.MaxInt64 / int64(r.unit); err != nil || count > limit || count < -limit {
		return 0, 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp %.40s is out of range", text).
			WithHint("Check the parameter precision.")
	}
	instant := time.Unix(0, count*int64(r.unit))
	return instant.UnixMicro(), int16(instant.Nanosecond() % 1000), nil
}
