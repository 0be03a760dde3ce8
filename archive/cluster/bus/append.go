package bus

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"lacuna/archive/cluster/network"
	"lacuna/internal/sqlerr"
)

const (
	// idHeader tells a record from any other that was offered for its place.
	idHeader = "Lacuna-Record"
	// largeHeader marks a message that holds the manifest of its record.
	largeHeader = "Lacuna-Large"
)

// Append implements network.Network.
func (b *Bus) Append(ctx context.Context, log network.Log, after uint64, record []byte) error {
	s, id := b.logStream(log), newID()
	o := offer{stream: s, after: after, message: &nats.Msg{Subject: s.subject, Data: record, Header: nats.Header{
		jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(after, 10)},
		idHeader:                        {id},
	}}}
	large, body := len(record) > b.chunk, object{log, recordChunks, after + 1, id}
	if large {
		w := b.newObjectWriter(ctx, body)
		_, _ = w.Write(record) // finish reports the error
		manifest, err := w.finish()
		if err != nil {
			b.discard(body)
			return err
		}
		o.message.Data = manifest
		o.message.Header.Set(largeHeader, "1")
	}
	err := b.retry(ctx, o.try)
	if err == nil {
		return nil
	}
	if o.inDoubt {
		return sqlerr.New(sqlerr.TransactionResolutionUnknown, "the write may or may not have been stored: %v", explain(ctx, err, "write to", s)).
			WithHint("Look for it before you repeat it.")
	}
	if large {
		b.discard(body)
	}
	if errors.Is(err, network.ErrOvertaken) {
		return err
	}
	return explain(ctx, err, "write to", s)
}

// offer is a record for one place in a log. However often it is sent, the fence lets in at most one copy.
type offer struct {
	stream  stream
	after   uint64
	message *nats.Msg
	// inDoubt is set while a copy may have been stored, or may yet be.
	inDoubt bool
}

var errUnsettled = passing{errors.New("an earlier write to it is not yet settled")}

func (o *offer) try(a attempt) error {
	if err := a.ctx.Err(); err != nil {
		return err
	}
	if a.conn.IsClosed() {
		return nats.ErrConnectionClosed
	}
	_, err := a.exchange(o.message)
	switch code := codeOf(err); {
	case code == codeWrongLast:
		return o.settle(a)
	case errors.Is(err, errNoResponders):
		// Only a leader listens, so there is an election or there is no stream.
		if _, err := a.info(o.stream, ""); err != nil {
			return err
		}
	case unsent(err), isFull(err):
	case code == 0, code == codeStoreFailed: // the leader's disk may fail after the others have written
		o.inDoubt = true
	}
	return err
}

// settle finds out what has the record's place. The refusal does not say: the fence counts
// writes that the leader has only proposed, which may be ours, and may never be committed.
func (o *offer) settle(a attempt) error {
	info, err := a.info(o.stream, "")
	switch {
	case err != nil:
		return err
	case info.State.LastSeq < o.after:
		return endsEarly(o.stream, info.State.LastSeq, o.after)
	case info.State.LastSeq == o.after:
		return errUnsettled
	case !o.inDoubt:
		return network.ErrOvertaken
	}
	winner, err := a.get(o.stream, o.after+1)
	if err != nil {
		return err
	}
	o.inDoubt = false
	if winner.header(idHeader) != o.message.Header.Get(idHeader) {
		return network.ErrOvertaken
	}
	return nil
}

func endsEarly(s stream, last, known uint64) error {
	return sqlerr.New(sqlerr.DataCorrupted, "NATS stream %s ends at record %d, but this node has seen record %d", s.name, last, known).
		WithHint(lostDataHint)
}
