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
	rejectsPrefix = "rejects/"
	// maxRejectsBytes bounds a node's list, which is also held in memory.
	maxRejectsBytes = 16 << 20
	// rejectSegmentBytes is the size at which a segment is full. Each append writes the last one again.
	rejectSegmentBytes = 32 << 10
	maxRejectPayload   = 1 << 20
	maxRejectText      = 2 << 10
)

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
type Rejections struct {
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
	r.lines, r.size = append(r.lines, append(line, '\n')), r.size+len(line)+1
	for r.size > maxRejectsBytes {
		r.lines, r.size, r.dropped = r.lines[1:], r.size-len(r.lines[0]), r.dropped+1
	}
}

// RejectLog appends to lacuna.rejects. A server has one. It is safe for concurrent use.
type RejectLog struct {
	archive   *archive.Archive
	appending sync.Mutex
}

// NewRejectLog returns the way to append to the engine's lacuna.rejects.
func (e *Engine) NewRejectLog() *RejectLog { return &RejectLog{archive: e.archive} }

type rejectSegment struct {
	node  int
	first int64
	lines []byte
}

func (s rejectSegment) key() string {
	return fmt.Sprintf("%s%04d/%019d", rejectsPrefix, s.node, s.first)
}

func segmentOf(entry archive.Entry) rejectSegment {
	segment := rejectSegment{lines: entry.Value}
	_, _ = fmt.Sscanf(entry.Key, rejectsPrefix+"%d/%d", &segment.node, &segment.first) // key wrote it
	return segment
}

// own lists this node's segments, oldest first.
func (l *RejectLog) own() []archive.Entry {
	snapshot := l.archive.Snapshot()
	defer snapshot.Release()
	return snapshot.Entries(fmt.Sprintf("%s%04d/", rejectsPrefix, l.archive.Slot()))
}

// Dropped counts the rejections that have made way for newer ones on this node.
func (l *RejectLog) Dropped() int64 {
	if stored := l.own(); len(stored) > 0 {
		return segmentOf(stored[0]).first - 1
	}
	return 0
}

// Append makes rejections durable.
func (l *RejectLog) Append(ctx context.Context, rejections Rejections) error {
	if len(rejections.lines) == 0 {
		return nil
	}
	l.appending.Lock()
	defer l.appending.Unlock()
	if err := l.archive.Sync(ctx); err != nil {
		return err
	}
	stored, written := l.own(), []rejectSegment{{node: l.archive.Slot(), first: 1}}
	if len(stored) > 0 {
		written[0], stored = segmentOf(stored[len(stored)-1]), stored[:len(stored)-1]
		written[0].lines = slices.Clone(written[0].lines)
	}
	txn := l.archive.Begin()
	defer txn.Rollback()
	next, room := written[0].first+int64(bytes.Count(written[0].lines, []byte("\n"))), maxRejectsBytes
	if rejections.dropped > 0 {
		// All that is stored is older than what has been dropped already.
		txn.Put(written[0].key(), nil)
		next, room = next+rejections.dropped, 0
		written[0].first, written[0].lines = next, nil
	}
	for _, line := range rejections.lines {
		if len(written[len(written)-1].lines) >= rejectSegmentBytes {
			written = append(written, rejectSegment{node: l.archive.Slot(), first: next})
		}
		last := &written[len(written)-1]
		last.lines, next = append(last.lines, line...), next+1
	}
	for _, segment := range written {
		txn.Put(segment.key(), segment.lines)
		room -= len(segment.lines)
	}
	for _, entry := range slices.Backward(stored) {
		if room -= len(entry.Value); room < 0 {
			txn.Put(entry.Key, nil)
		}
	}
	return txn.Commit()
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
	for _, entry := range x.Snapshot().Entries(rejectsPrefix) {
		segment := segmentOf(entry)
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
