package bus

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"lacuna/archive/cluster/network"

	"github.com/nats-io/nats.go/jetstream"
)

// object names a subject of the object stream, which holds what is too large for a message.
//
// The client's own object store would not do. It publishes an object's description before
// the chunks are acknowledged, looks it up on any replica, and fails in an election.
type object struct {
	log  network.Log
	kind string
	// number is a record's, or that of the last record that an image stands in for.
	number uint64
	id     string
}

// The kinds of object.
const (
	recordChunks  = "record"
	imageChunks   = "image"
	imageManifest = "manifest"
)

// newID is unique, and sorts by time, so that the later of two images at one number is the newer.
func newID() string { return fmt.Sprintf("%016x%s", time.Now().UnixNano(), rand.Text()[:16]) }

func (o object) olderThan(other object) bool {
	return o.number < other.number || o.number == other.number && o.id < other.id
}

func (b *Bus) objectSubject(o object) string {
	return b.subject("object.%s.%s.%d.%s", logName(o.log), o.kind, o.number, o.id)
}

// inventory counts the messages of each of a log's objects, whole or not.
type inventory map[object]uint64

func (b *Bus) inventory(ctx context.Context, log network.Log) (inventory, error) {
	prefix := b.subject("object.%s.", logName(log))
	state, err := b.info(ctx, b.objectStream(), prefix+">")
	if err != nil {
		return nil, err
	}
	held := inventory{}
	for subject, messages := range state.Subjects {
		if tokens := strings.Split(strings.TrimPrefix(subject, prefix), "."); len(tokens) == 3 {
			if number, err := strconv.ParseUint(tokens[1], 10, 64); err == nil {
				held[object{log, tokens[0], number, tokens[2]}] = messages
			}
		}
	}
	return held, nil
}

func (held inventory) newestImage() (newest object, ok bool) {
	for o := range held {
		if o.kind == imageManifest && (!ok || newest.olderThan(o)) {
			newest, ok = o, true
		}
	}
	return newest, ok
}

func (b *Bus) remove(ctx context.Context, o object) error {
	return b.purge(ctx, b.objectStream(), jetstream.StreamPurgeRequest{Subject: b.objectSubject(o)})
}

// discard removes an object that nothing refers to, without holding up the caller.
func (b *Bus) discard(o object) {
	go func() { _ = b.remove(b.life, o) }() // if this fails, a later image sweeps it up
}
