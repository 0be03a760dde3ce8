// Package points takes InfluxDB's line protocol, Prometheus's remote write, OTLP and Sparkplug B.
// All send points that name their own stream, tags and fields, and declare nothing ahead.
package points

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"

	"lacuna/ingest/intake"
	"lacuna/ingest/lineproto"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// Batch is the points of one request.
type Batch struct {
	// Hold, if set, is told of more bytes that the batch has taken. Its error fails the batch.
	Hold func(bytes int64) error
	held int64

	// source is the route or the topics.
	source string
	// groups are in the order in which their measurements first came.
	groups []*group
	byName map[string]*group
	// latest is the place of the group that was last asked for.
	latest int
	// spareTags and spareFields are carved up among the points.
	spareTags   slab[tag]
	spareFields slab[field]
	rows        intake.Rows
	// unread has the points that could not be read.
	unread intake.Result
	// room is what is left of the batch's size, in bytes.
	room, size int64
}

// group is the points of one measurement or metric.
type group struct {
	name   string
	place  int
	points []point
	// cutTimes is whether a point's time is finer than a microsecond, and untimed whether one has none.
	cutTimes, untimed bool
	// forms counts the runs of points, and of losses, that have the same names.
	forms int32
	// losses have the tags and times from which readings may have been lost.
	losses []point
}

type point struct {
	// line is the point's line, or else the number of its series, data point or message.
	line int64
	// text is the point as it was sent, if that was text.
	text string
	// time is in microseconds, and nanos is what it leaves off.
	time  int64
	nanos int16
	// untimed is whether time is only that of its arrival.
	untimed bool
	// form is the same for points of a group only if they have the same names.
	form int32
	// tags are sorted by name.
	tags   []tag
	fields []field
}

// hasNamesOf reports whether a point has the same tags, and fields of the same types, as another. Most have those of the one before.
func (p *point) hasNamesOf(other *point) bool {
	if len(p.tags) != len(other.tags) || len(p.fields) != len(other.fields) {
		return false
	}
	for i := range p.tags {
		if p.tags[i].name != other.tags[i].name {
			return false
		}
	}
	for i := range p.fields {
		if a, b := &p.fields[i], &other.fields[i]; a.name != b.name || a.of != b.of {
			return false
		}
	}
	return true
}

type tag struct{ name, value string }

type field struct {
	name  string
	of    types.Type
	value types.Value
}

// valueField holds the one value of a metric's sample.
const valueField = "value"

// integerField is a float8 if that holds it exactly, since one sender's whole number is another's fraction.
func integerField(name string, n int64) field {
	if n >= -1<<53 && n <= 1<<53 {
		return field{name, types.Float8, types.NewFloat(float64(n))}
	}
	return field{name, types.Int8, types.NewInt(n)}
}

// NewBatch starts a batch that may grow to size bytes. A few bytes of a body can stand for many, as when points share their tags.
func NewBatch(source string, size int64) *Batch {
	b := batches.Get().(*Batch)
	b.source, b.room, b.size = source, size, size
	return b
}

// batches spares a steady sender's requests the allocation of their points.
var batches = sync.Pool{New: func() any { return &Batch{byName: map[string]*group{}} }}

// maxReusedBytes is the size of the largest batch whose memory is used again.
const maxReusedBytes = 16 << 20

// Release ends the use of a batch, and hands its memory on to a later one.
func (b *Batch) Release() {
	if b.size-b.room > maxReusedBytes {
		return
	}
	for _, g := range b.groups {
		// The next batch's large groups may be in other places.
		if clear(g.points); cap(g.points) > 4*len(g.points)+16 {
			g.points = nil
		}
		*g = group{points: g.points[:0]}
	}
	clear(b.groups[len(b.groups):cap(b.groups)])
	clear(b.byName)
	b.rows.Forget()
	*b = Batch{groups: b.groups[:0], byName: b.byName, rows: b.rows, spareTags: b.spareTags.emptied(), spareFields: b.spareFields.emptied()}
	batches.Put(b)
}

// slab lets many points share an allocation. Its length is what has been given out.
type slab[T any] []T

func (s *slab[T]) carve(n int) []T {
	if cap(*s)-len(*s) < n {
		*s = make([]T, 0, max(n, 64, min(2*cap(*s), 64<<10)))
	}
	end := len(*s) + n
	*s = (*s)[:end]
	return (*s)[end-n : end : end]
}

func (s slab[T]) emptied() slab[T] {
	clear(s)
	return s[:0]
}

// What a point, and each of its tags and fields, takes in memory.
const pointBytes, partBytes = 96, 48

// charge returns an error once the batch has grown past its size.
func (b *Batch) charge(name string, p *point) error {
	b.room -= int64(pointBytes + len(name) + partBytes*(len(p.tags)+len(p.fields)))
	for _, t := range p.tags {
		b.room -= int64(len(t.name) + len(t.value))
	}
	if b.room < 0 {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "%w: its points take more than %d bytes once read", ErrTooLarge, b.size).
			WithHint("Send smaller batches, or raise --http-max-body.")
	}
	if unheld := b.size - b.room - b.held; unheld >= 64<<10 && b.Hold != nil {
		b.held += unheld
		return b.Hold(unheld)
	}
	return nil
}

// ErrTooLarge is in the error of a batch that has grown past its size.
var ErrTooLarge = errors.New("the batch is too large")

// group tries the latest and the next before the map, since points mostly come measurement by measurement, or round by round.
func (b *Batch) group(name string) *group {
	for _, g := range b.groups[b.latest:min(b.latest+2, len(b.groups))] {
		if g.name == name {
			b.latest = g.place
			return g
		}
	}
	g := b.byName[name]
	if g == nil {
		place := len(b.groups)
		if b.groups = slices.Grow(b.groups, 1)[:place+1]; b.groups[place] == nil {
			b.groups[place] = new(group)
		}
		g = b.groups[place]
		g.name, g.place, b.byName[name] = name, place, g
	}
	b.latest = g.place
	return g
}

// follow adds a point to the group's points or losses.
func (g *group) follow(points []point, p *point) []point {
	if last := len(points) - 1; last >= 0 && p.hasNamesOf(&points[last]) {
		p.form = points[last].form
	} else {
		g.forms++
		p.form = g.forms
	}
	return append(points, *p)
}

// markLoss is never refused for want of room.
func (b *Batch) markLoss(name string, p point) {
	g := b.group(name)
	g.losses = g.follow(g.losses, &p)
}

func (b *Batch) add(name string, p point) error {
	g := b.group(name)
	g.points, g.cutTimes, g.untimed = g.follow(g.points, &p), g.cutTimes || p.nanos != 0, g.untimed || p.untimed
	return b.charge(name, &p)
}

// reject notes a point that cannot be stored.
func (b *Batch) reject(name string, p point, cause error) error {
	b.unread.Reject(b.rejectOf(name, p, sqlplan.Reject{Value: cmp.Or(p.text, name), Cause: sqlerr.From(cause)}))
	return b.charge(name, &p)
}

func (b *Batch) rejectOf(name string, p point, reject sqlplan.Reject) intake.Reject {
	reject.Line = p.line
	return intake.Reject{Reject: reject, Source: b.source, Stream: name, Payload: p.payload(name)}
}

// payload is the point as it was sent, or else in line protocol, so that it can be sent again.
func (p point) payload(name string) string {
	if p.text != "" {
		return p.text
	}
	line := lineproto.Point{Measurement: name, Time: fmt.Sprintf("%d%03d", p.time, p.nanos)}
	for _, t := range p.tags {
		if t.value != "" {
			line.Tags = append(line.Tags, lineproto.Tag{Name: t.name, Value: t.value})
		}
	}
	for _, f := range p.fields {
		written := lineproto.Field{Name: f.name, Text: "null"}
		if !f.value.IsNull() {
			written.Text = types.Format(f.of, f.value, types.DefaultStyle())
			written.Kind = map[types.Type]lineproto.Kind{types.Int8: lineproto.Int, types.Numeric: lineproto.Uint,
				types.Text: lineproto.String, types.TimestampTZ: lineproto.String}[f.of]
		}
		line.Fields = append(line.Fields, written)
	}
	return line.String()
}

func malformed(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}

// checkText refuses what no name or text value can hold.
func checkText(text string) error {
	if !lineproto.IsText(text) {
		return sqlerr.New(sqlerr.CharacterNotInRepertoire, "%.100q is not valid UTF-8, or holds a zero byte", text)
	}
	return nil
}

// maxTagBytes is InfluxDB's limit on a whole series. A channel's tags stay in memory.
const maxTagBytes = 64 << 10

// checkSeries puts tags in order, and refuses a name or tags that cannot name a channel.
func checkSeries(name string, tags []tag) error {
	if name == "" {
		return malformed("the metric has no name")
	}
	err := sortTags(tags)
	for i := 0; i < len(tags) && err == nil; i++ {
		if err = checkText(tags[i].name); err == nil {
			err = checkText(tags[i].value)
		}
	}
	if err != nil {
		return err
	}
	return checkText(name)
}

// sortTags is checkSeries for text that is known to be valid.
func sortTags(tags []tag) error {
	if len(tags) > lineproto.MaxParts {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the series has more than %d tags", lineproto.MaxParts)
	}
	for i := 1; i < len(tags); i++ {
		if tags[i].name < tags[i-1].name {
			slices.SortFunc(tags, func(a, b tag) int { return strings.Compare(a.name, b.name) })
			break
		}
	}
	for i, t := range tags {
		if t.name == "" {
			return malformed("a tag has no name")
		} else if len(t.name)+len(t.value) > maxTagBytes {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "the tag %.100q has more than %d bytes", t.name, maxTagBytes)
		} else if i > 0 && t.name == tags[i-1].name {
			return malformed("%.100q is given twice", t.name)
		}
	}
	return nil
}

// identifier keeps a name as it was sent. One that is too long ends in a hash, and so stays distinct.
func identifier(name string) string {
	if len(name) <= types.MaxNameLength {
		return name
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // a hash never fails
	suffix := fmt.Sprintf("_%012x", hash.Sum64()>>16)
	return strings.ToValidUTF8(name[:types.MaxNameLength-len(suffix)], "") + suffix
}
