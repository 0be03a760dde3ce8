// Package points takes InfluxDB's line protocol and Prometheus's remote write. Both
// send points that name their own stream, tags and fields, and declare nothing ahead.
package points

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"unicode/utf8"

	"lacuna/ingest/intake"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// Batch is the points of one request.
type Batch struct {
	// groups are in the order in which their measurements first came.
	groups []*group
	byName map[string]*group
	// unread counts the points that could not be read.
	unread sqlplan.Counts
	// texts holds each name and tag value once.
	texts map[string]string
}

// group is the points of one measurement or metric.
type group struct {
	name   string
	points []point
}

type point struct {
	// line is the point's line, or in remote write the number of its series.
	line int64
	// time is in microseconds, and nanos is what it leaves off.
	time  int64
	nanos int16
	// tags are sorted by name, and none is empty.
	tags   []tag
	fields []field
}

type tag struct{ name, value string }

type field struct {
	name  string
	of    types.Type
	value types.Value
}

func newBatch() *Batch { return &Batch{byName: map[string]*group{}, texts: map[string]string{}} }

func (b *Batch) intern(text []byte) string {
	held, ok := b.texts[string(text)]
	if !ok {
		held = string(text)
		b.texts[held] = held
	}
	return held
}

func (b *Batch) add(name string, p point) {
	g := b.byName[name]
	if g == nil {
		g = &group{name: name}
		b.byName[name], b.groups = g, append(b.groups, g)
	}
	g.points = append(g.points, p)
}

func (b *Batch) reject(count int64, reject sqlplan.Reject) {
	intake.Add(&b.unread, sqlplan.Counts{Rejected: count, Rejects: []sqlplan.Reject{reject}})
}

func malformed(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}

// checkText refuses what no name or text value can hold.
func checkText(text string) error {
	if !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0 {
		return sqlerr.New(sqlerr.CharacterNotInRepertoire, "%.100q is not valid UTF-8, or holds a zero byte", text)
	}
	return nil
}

// sortTags puts tags in order, and refuses those that cannot name a channel.
func sortTags(tags []tag) error {
	slices.SortFunc(tags, func(a, b tag) int { return strings.Compare(a.name, b.name) })
	for i, t := range tags {
		if i > 0 && t.name == tags[i-1].name {
			return malformed("%.100q is given twice", t.name)
		}
		for _, text := range []string{t.name, t.value} {
			if err := checkText(text); err != nil {
				return err
			}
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
