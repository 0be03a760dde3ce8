package sqlplan

// lacuna.rejects holds what a sender will not send again and we did not store.
//
// It lies in the archive's key-value area, and so is logged, backed up and replicated
// with the catalog. Each node appends to a list of its own, so no two commits meet:
//
//	rejects/<node>/<number of its first rejection>   a segment: JSON, one rejection a line
//
// Numbers rise by 1 from 1, and whole segments are dropped from the old end. The first
// number that is left therefore counts the dropped.
//
// What we never store, such as a histogram, comes again with every request. It has a
// second list, unsupported/, so that it pushes no other rejection out.

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/pgcatalog"
)

const (
	// rejectSegmentBytes is the size at which a segment is full. Each append writes the last one again.
	rejectSegmentBytes = 32 << 10
	maxRejectPayload   = 1 << 20
	maxRejectText      = 2 << 10
)

// rejectList is a node's list. Its size in bytes is bounded, since it is also held in memory.
type rejectList struct {
	prefix string
	bytes  int
}

var rejectLists = [...]rejectList{{"rejects/", 16 << 20}, {"unsupported/", 4 << 20}}

// Rejection is a row of lacuna.rejects.
type Rejection struct {
	// Time is when it came, in microseconds.
	Time           int64
	Source, Stream string
	Code           sqlerr.Code
	Cause          string
	Payload        []byte
	// Size is that of the payload before it was cut. Add sets it.
	Size int
}

// Rejections gathers those of one write, in no more memory than lacuna.rejects has. A copy can be returned to.
type Rejections struct{ lists [len(rejectLists)]rejectLines }

type rejectLines struct {
	lines   [][]byte
	size    int
	dropped int64
}

// Add adds a rejection, which may push out the oldest.
func (r *Rejections) Add(rejection Rejection) {
	rejection.Size = len(rejection.Payload)
	rejection.Payload = rejection.Payload[:min(rejection.Size, maxRejectPayload)]
	for _, text := range []*string{&rejection.Source, &rejection.Stream, &rejection.Cause} {
		*text = strings.ReplaceAll((*text)[:min(len(*text), maxRejectText)], "\x00", `\x00`)
	}
	line, _ := json.Marshal(rejection) // these types always encode
	list := 0
	if rejection.Code == sqlerr.FeatureNotSupported {
		list = 1
	}
	r.lists[list].add(line, rejectLists[list].bytes)
}

func (r *rejectLines) add(line []byte, room int) {
	r.lines, r.size = append(r.lines, append(line, '\n')), r.size+len(line)+1
	for r.size > room {
		r.lines, r.size, r.dropped = r.lines[1:], r.size-len(r.lines[0]), r.dropped+1
	}
}

// RejectLog appends to lacuna.rejects. A server has one. It is safe for concurrent use.
type RejectLog struct {
	archive   archive.Archive
	slot      int
	appending sync.Mutex
}

// NewRejectLog returns the way to append to the engine's lacuna.rejects.
func (e *Engine) NewRejectLog() *RejectLog {
	slot, _ := e.archive.Slot()
	return &RejectLog{archive: e.archive, slot: slot}
}

type rejectSegment struct {
	node  int
	first int64
	lines []byte
}

func (list rejectList) key(s rejectSegment) string {
	return fmt.Sprintf("%s%04d/%019d", list.prefix, s.node, s.first)
}

func (list rejectList) segmentOf(entry archive.Entry) rejectSegment {
	segment := rejectSegment{lines: entry.Value}
	_, _ = fmt.Sscanf(entry.Key, list.prefix+"%d/%d", &segment.node, &segment.first) // key wrote it
	return segment
}

// own lists this node's segments, oldest first.
func (l *RejectLog) own(list rejectList) []archive.Entry {
	snapshot := l.archive.Stored()
	defer snapshot.Release()
	return snapshot.Entries(fmt.Sprintf("%s%04d/", list.prefix, l.slot))
}

// Dropped counts the rejections that have made way for newer ones on this node.
func (l *RejectLog) Dropped() (dropped int64) {
	for _, list := range rejectLists {
		if stored := l.own(list); len(stored) > 0 {
			dropped += list.segmentOf(stored[0]).first - 1
		}
	}
	return dropped
}

// Append makes rejections durable.
func (l *RejectLog) Append(ctx context.Context, rejections Rejections) error {
	for i, list := range rejectLists {
		if err := l.appendTo(ctx, list, rejections.lists[i]); err != nil {
			return err
		}
	}
	return nil
}

func (l *RejectLog) appendTo(ctx context.Context, list rejectList, rejections rejectLines) error {
	if len(rejections.lines) == 0 {
		return nil
	}
	l.appending.Lock()
	defer l.appending.Unlock()
	if err := l.archive.Sync(ctx); err != nil {
		return err
	}
	stored, written := l.own(list), []rejectSegment{{node: l.slot, first: 1}}
	if len(stored) > 0 {
		written[0], stored = list.segmentOf(stored[len(stored)-1]), stored[:len(stored)-1]
		written[0].lines = slices.Clone(written[0].lines)
	}
	txn := l.archive.Begin()
	defer txn.Rollback()
	next, room := written[0].first+int64(bytes.Count(written[0].lines, []byte("\n"))), list.bytes
	if rejections.dropped > 0 {
		// All that is stored is older than what has been dropped already.
		txn.Put(list.key(written[0]), nil)
		next, room = next+rejections.dropped, 0
		written[0].first, written[0].lines = next, nil
	}
	for _, line := range rejections.lines {
		if len(written[len(written)-1].lines) >= rejectSegmentBytes {
			written = append(written, rejectSegment{node: l.slot, first: next})
		}
		last := &written[len(written)-1]
		last.lines, next = append(last.lines, line...), next+1
	}
	for _, segment := range written {
		txn.Put(list.key(segment), segment.lines)
		room -= len(segment.lines)
	}
	for _, entry := range slices.Backward(stored) {
		if room -= len(entry.Value); room < 0 {
			txn.Put(entry.Key, nil)
		}
	}
	return txn.Commit(ctx)
}

func init() {
	pgcatalog.Define("lacuna", "rejects", `node int4, number int8, time timestamptz, source text, stream text,
		code text, cause text, payload text, bytes bytea, size int8`, rejectRows)
}

func rejectRows(env *builtin.Env, emit func([]types.Value) error) error {
	x := CallOf(env).x
	if err := x.session.CheckRole(RoleAdmin); err != nil {
		return err
	}
	var segments []rejectSegment
	for _, list := range rejectLists {
		for _, entry := range x.Snapshot().Entries(list.prefix) {
			segments = append(segments, list.segmentOf(entry))
		}
	}
	for _, segment := range segments {
		number := segment.first
		for line := range bytes.Lines(segment.lines) {
			var r Rejection
			if json.Unmarshal(line, &r) != nil {
				return sqlerr.New(sqlerr.DataCorrupted, "the stored list of rejects is damaged")
			}
			raw := types.NewString(string(r.Payload))
			payload, stream := raw, types.Null
			if types.CheckEncoding(string(r.Payload)) != nil {
				payload = types.Null
			}
			if r.Stream != "" {
				stream = types.NewString(r.Stream)
			}
			err := emit([]types.Value{types.NewInt(int64(segment.node)), types.NewInt(number), types.NewInt(r.Time), types.NewString(r.Source), stream,
				types.NewString(string(r.Code)), types.NewString(r.Cause), payload, raw, types.NewInt(int64(r.Size))})
			if err != nil {
				return err
			}
			number++
		}
	}
	return nil
}
