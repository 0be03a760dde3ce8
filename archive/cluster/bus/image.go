package bus

import (
	"context"
	"io"

	"lacuna/archive/cluster/network"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// PutImage implements network.Network. An error from write is returned unchanged.
func (b *Bus) PutImage(ctx context.Context, log network.Log, at uint64, write func(io.Writer) error) error {
	s := b.logStream(log)
	state, err := b.info(ctx, s, "")
	if err != nil {
		return err
	}
	if state.LastSeq < at {
		return endsEarly(s, state.LastSeq, at)
	}
	image := object{log, imageChunks, at, newID()}
	w := b.newObjectWriter(ctx, image)
	var manifest []byte
	if err = write(w); err == nil {
		manifest, err = w.finish()
	}
	if err != nil {
		b.discard(image)
		return err
	}
	image.kind = imageManifest
	if _, err := b.store(ctx, b.objectSubject(image), manifest); err != nil {
		return err
	}
	return b.sweep(ctx, log)
}

// sweep removes what the newest image has made needless, whoever put it. An image that is
// still being put loses its chunks only if it is older, and then it is never opened.
func (b *Bus) sweep(ctx context.Context, log network.Log) error {
	held, err := b.inventory(ctx, log)
	newest, ok := held.newestImage()
	if !ok {
		return err
	}
	s := b.logStream(log)
	state, err := b.info(ctx, s, "")
	if err != nil {
		return err
	}
	// The last record stays, so that its writer can still learn that it arrived.
	keepFrom := min(newest.number+1, state.LastSeq)
	if keepFrom > max(state.FirstSeq, 1) { // to NATS, 0 would mean all
		if err := b.purge(ctx, s, jetstream.StreamPurgeRequest{Sequence: keepFrom}); err != nil {
			return err
		}
	}
	var group errgroup.Group
	group.SetLimit(window)
	for o := range held {
		if o.kind == recordChunks && o.number < keepFrom || o.kind != recordChunks && o.olderThan(newest) {
			group.Go(func() error { return b.remove(ctx, o) })
		}
	}
	return group.Wait()
}

// OpenImage implements network.Network. The reader fails if ctx ends, or if a newer image replaces this one.
func (b *Bus) OpenImage(ctx context.Context, log network.Log) (io.ReadCloser, uint64, error) {
	held, m, err := b.newestImage(ctx, log)
	if err != nil {
		return nil, 0, err
	}
	newest, ok := held.newestImage()
	if !ok {
		return nil, 0, network.ErrNoImage
	}
	return b.newObjectReader(ctx, m), newest.number, nil
}

// newestImage returns a log's objects and, if there are images among them, the newest one's manifest.
func (b *Bus) newestImage(ctx context.Context, log network.Log) (held inventory, m manifest, err error) {
	s := b.objectStream()
	err = b.retry(ctx, func(a attempt) error {
		if held, err = b.inventory(ctx, log); err != nil {
			return err
		}
		newest, ok := held.newestImage()
		if !ok {
			return nil
		}
		said, err := a.api("MSG.GET", s, map[string]string{"last_by_subj": b.objectSubject(newest)})
		if codeOf(err) == codeNoMessage {
			return passing{errRemoved} // for a newer one
		}
		message, err := said.message(err)
		if err == nil {
			m, err = decodeManifest(message.Data)
		}
		return err
	})
	return held, m, explain(ctx, err, "read", s)
}
