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
	"lacuna/internal/catalog"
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
	// byName also has the groups of earlier batches, emptied, since a sender brings the same measurements again and again.
	byName map[string]*group
	// kept is the room for points in all of those, and latest the group that was last asked for.
	kept   int
	latest *group
	// spareTags and spareFields are carved up among the points.
	spareTags   slab[tag]
	spareFields slab[field]
	// last is the point that was last added, and forms counts those given out.
	last  point
	forms int32
	rows  intake.Rows
	// unread has the points that could not be read.
	unread intake.Result
	// room is what is left of the batch's size, in bytes.
	room, size int64
}

// group is the points of one measurement or metric.
type group struct {
	name   string
	points []point
	// cutTimes is whether a point's time is finer than a microsecond, and untimed whether one has none.
	cutTimes, untimed bool
	// forms counts the runs of points that have the same names, and the losses.
	forms int32
	// form is that of the last point.
	form int32
	// losses have the tags and times from which readings may have been lost.
	losses []point

	// listed is whether it is among the batch's groups. The rest outlasts the batch.
	listed bool
	// next is the group that was last asked for after this one.
	next *group
	// shared and own are the streams that its name last found, in the shared schema and in a database's own.
	shared, own *catalog.Relation
	// kept is its part of the batch's.
	kept int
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
	// form is the same for points of a batch only if they have the same names.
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
	for i := 0; i < len(p.tags) && &p.tags[0] != &other.tags[0]; i++ {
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

const (
	// maxReusedBytes is the size of the largest batch whose memory is used again.
	maxReusedBytes = 16 << 20
	// Groups are kept while they have room for about as many points as a batch has, or for sparePoints. Each itself counts as groupPoints.
	sparePoints, groupPoints = 16 << 10, 2
)

// Release ends the use of a batch, and hands its memory on to a later one.
func (b *Batch) Release() {
	if b.size-b.room > maxReusedBytes {
		return
	}
	used := 0
	for _, g := range b.groups {
		clear(g.points)
		own := groupPoints + len(g.name)/pointBytes
		room := cap(g.points) + own
		used, b.kept = used+len(g.points)+own, b.kept+room-g.kept
		*g = group{name: g.name, points: g.points[:0], next: g.next, shared: g.shared, own: g.own, kept: room}
	}
	if b.kept > 4*used+sparePoints {
		b.byName, b.kept = map[string]*group{}, 0
	}
	clear(b.groups)
	b.rows.Forget()
	*b = Batch{groups: b.groups[:0], byName: b.byName, kept: b.kept, rows: b.rows, spareTags: b.spareTags.emptied(), spareFields: b.spareFields.emptied()}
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

// group tries the one that followed the latest before, since points come measurement by measurement, or round by round.
func (b *Batch) group(name string) (g *group) {
	if b.latest != nil {
		g = b.latest.next
	}
	if g == nil || g.name != name {
		if g = b.byName[name]; g == nil {
			g = &group{name: strings.Clone(name)}
			b.byName[g.name] = g
		}
		if b.latest != nil {
			b.latest.next = g
		}
	}
	if b.latest = g; !g.listed {
		b.groups, g.listed = append(b.groups, g), true
	}
	return g
}

// markLoss is never refused for want of room.
func (b *Batch) markLoss(name string, p point) {
	g := b.group(name)
	b.forms, g.forms = b.forms+1, g.forms+1
	p.form = b.forms
	g.losses = append(g.losses, p)
}

func (b *Batch) add(name string, p point) error {
	g := b.group(name)
	// The batch's last point is tried first, since the group's may have left the processor's cache.
	if p.form = b.last.form; p.form == 0 || !p.hasNamesOf(&b.last) {
		b.forms++
		p.form = b.forms
	}
	if p.form != g.form && g.form != 0 && p.hasNamesOf(&g.points[len(g.points)-1]) {
		p.form = g.form
	} else if p.form != g.form {
		g.form, g.forms = p.form, g.forms+1
	}
	b.last, g.points, g.cutTimes, g.untimed = p, append(g.points, p), g.cutTimes || p.nanos != 0, g.untimed || p.untimed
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
func checkSeries(name string, tags []tag) error { return checkName(name, checkTags(tags)) }

func checkName(name string, tagsFault error) error {
	if name == "" {
		return malformed("the metric has no name")
	} else if tagsFault != nil {
		return tagsFault
	}
	return checkText(name)
}

func checkTags(tags []tag) error {
	err := sortTags(tags)
	for i := 0; i < len(tags) && err == nil; i++ {
		if err = checkText(tags[i].name); err == nil {
			err = checkText(tags[i].value)
		}
	}
	return err
}

// sortTags is checkTags for text that is known to be valid.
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
