package archive

import (
	"context"
	"runtime"
	"time"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/store"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// pollInterval is how often a node's feed looks for commits. It gives those that it finds as one.
const pollInterval = 100 * time.Millisecond

func (a *Archive) pinnedSnapshot() *snap {
	snapshot := a.Snapshot()
	snapshot.Pin()
	return snapshot
}

func (f *Feed) poll(ctx context.Context) (Commit, error) {
	for {
		select {
		case <-time.After(pollInterval):
		case <-f.archive.closing:
			return Commit{}, store.ErrClosed()
		case <-ctx.Done():
			return Commit{}, ctx.Err()
		}
		if err := f.archive.Sync(ctx); err != nil {
			return Commit{}, err
		}
		commit := Commit{f.polled, f.archive.pinnedSnapshot()}
		before, after := commit.Before.spread.Load(), commit.After.spread.Load()
		if before.planned != after.planned || before.differs(after, func(a, b *home) bool { return a.commit != b.commit }) {
			f.polled = commit.After.variant(commit.After.data.Load(), false) // which the reader can't release
			return commit, nil
		}
	}
}

// differs reports whether some partition has changed hands, or else whether changed holds of its two homes.
func (p *spread) differs(later *spread, changed func(a, b *home) bool) bool {
	before := p.allHomes()
	for partition, h := range later.allHomes() {
		if old := before[partition]; (old.why == nil || h.why == nil) && (!old.sameNode(h) || changed(old, h)) {
			return true
		}
	}
	return false
}

func (c Commit) touchesSpread(stream *catalog.Relation) bool {
	before, after := c.Before.spread.Load(), c.After.spread.Load()
	old, current := c.Before.peek(stream), c.After.peek(stream)
	return before.differs(after, func(a, b *home) bool {
		if a.commit == b.commit {
			return false
		}
		was, err := before.tallyOf(a, stream.ID, false)
		is, laterErr := after.tallyOf(b, stream.ID, false)
		return err != nil || laterErr != nil || was.version != is.version
	}) || old.def != current.def || old.channels != current.channels
}

// spreadChanges has each owner compare its two pins. It fails if a partition has changed hands.
func (c Commit) spreadChanges(stream *catalog.Relation, emit func(deleted, inserted *vector.Batch) error) error {
	if c.Before.peek(stream).def.registry != c.After.peek(stream).def.registry {
		return lostTrack(stream)
	}
	type pair struct{ before, after *home }
	before, after := c.Before.spread.Load().allHomes(), c.After.spread.Load()
	homes, channels := after.allHomes(), map[pair]*[2][]Channel{}
	var pairs []pair
	for side, snapshot := range []*snap{c.Before, c.After} {
		for _, channel := range snapshot.Channels(stream) {
			partition := partitionOf(stream.ID, channel.Key, len(homes))
			p := pair{before[partition], homes[partition]}
			if channels[p] == nil {
				channels[p], pairs = new([2][]Channel), append(pairs, p)
			}
			channels[p][side] = append(channels[p][side], channel)
		}
	}
	for _, p := range pairs {
		if !p.before.sameNode(p.after) {
			return lostTrack(stream)
		}
	}
	for _, p := range pairs {
		share := Share{Channels: channels[p][1], spread: after, home: p.after, stream: stream.ID}
		if err := share.changesSince(p.before, channels[p][0], c.After.peek(stream).def, emit); err != nil {
			return err
		}
	}
	return nil
}

func (share Share) changesSince(earlier *home, had []Channel, def *definition, emit func(deleted, inserted *vector.Batch) error) error {
	if earlier.here != nil {
		c, err := share.local()
		if err != nil {
			return err
		}
		return changesBetween(earlier.here, c, c.translate(had), c.translate(share.Channels), emit)
	}
	defer runtime.KeepAlive(earlier)
	return share.read(share.spread.member.ctx, opChanges, appendChannels(encodeInts(int64(earlier.pin.id)), had), func(frame []byte) error {
		in := block.Input{Data: frame}
		deleted, err := ReadBatch(in.Bytes(), columnTypes(def.relation))
		if err != nil {
			return err
		}
		inserted, err := ReadBatch(in.Data, columnTypes(def.relation))
		if err != nil {
			return err
		}
		return emit(deleted, inserted)
	})
}

func changesBetween(earlier *pin, current *content, had, has []Channel, emit func(deleted, inserted *vector.Batch) error) error {
	old := earlier.state.content(current.def.relation.ID)
	if old == nil || old.def.registry != current.def.registry {
		return lostTrack(current.def.relation)
	}
	return emitChanges(current.def, old.only(had), current.only(has), emit)
}

func lostTrack(stream *catalog.Relation) error {
	return sqlerr.New(sqlerr.SystemError, "the changes to %q can't be followed, since it was emptied or a partition has changed hands", stream.Name)
}
