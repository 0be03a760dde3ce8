package archive

import (
	"cmp"
	"context"
	"math"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// Each read of many channels is here twice: as a spread snapshot asks it, and as the owner answers.

func (m *member) serveRead(ctx context.Context, request *message, reply func([]byte) error) error {
	p := m.lent.get(request.caller, request.uses, false).pin
	if p == nil {
		return m.forgotten()
	}
	return m.readPin(ctx, p, request, reply)
}

func (m *member) readPin(ctx context.Context, p *pin, request *message, reply func([]byte) error) error {
	c, err := p.state.streamFor(request)
	if err != nil {
		return err
	}
	in := &block.Input{Data: request.body}
	if request.op == opTally {
		return reply(m.tally(p, c, readFlag(in)).encode())
	}
	channels := c.readChannels(in)
	if err := in.Err(); err != nil {
		return err
	}
	snapshot, stream := m.archive.snapshotOf(p.state.with(c.only(channels))), c.def.relation
	switch request.op {
	case opAsk:
		return snapshot.answerAll(stream, channels, in, reply)
	case opScan:
		return snapshot.sendScan(stream, ScanSpec{Columns: readList(in), Channels: channels, From: in.Int(), To: in.Int()}, reply)
	case opNewest:
		times, err := snapshot.newestTimes(stream, in.Int())
		return cmp.Or(err, reply(encodeInts(times...)))
	case opChanges:
		earlier := m.lent.get(request.caller, uint64(in.Int()), false).pin
		if earlier == nil {
			return m.forgotten()
		}
		return changesBetween(earlier, c, c.readChannels(in), channels, func(deleted, inserted *vector.Batch) error {
			return reply(AppendBatch(block.AppendBytes(nil, AppendBatch(nil, deleted)), inserted))
		})
	}
	if m.archive.options.Work == nil {
		return sqlerr.New(sqlerr.InternalError, "the archive was given no way to run a part of a query")
	}
	return m.archive.options.Work(ctx, snapshot, stream, in.Data, reply)
}

// tally describes the part of a stream that is in one home.
type tally struct{ version, count, bytes int64 }

func (t tally) encode() []byte { return encodeInts(t.version, t.count, t.bytes) }

func (m *member) tally(p *pin, c *content, sized bool) tally {
	t := tally{version: int64(c.version)}
	if !sized && m.holdsJust(p) {
		t.count = c.count
		return t
	}
	for _, part := range c.parts.All() {
		if part.rows.Count() > 0 && slices.Contains(p.partitions, m.partitionOf(c.def.relation.ID, part.channel)) {
			t.count, t.bytes = t.count+part.rows.Count(), t.bytes+part.size(c.def.relation)
		}
	}
	return t
}

func (m *member) holdsJust(p *pin) bool {
	for partition, h := range p.state.place.partitions {
		if h != (holding{}) && !slices.Contains(p.partitions, partition) {
			return false
		}
	}
	return true
}

func (p *spread) tallyOf(h *home, stream catalog.ID, sized bool) (t tally, err error) {
	if h.why != nil {
		return t, new(*h.why)
	}
	if known, ok := h.tallies.Load(stream); ok && !sized {
		return known.(tally), nil
	}
	err = p.read(p.member.ctx, h, opTally, stream, appendFlag(nil, sized), func(frame []byte) error {
		in := block.Input{Data: frame}
		t = tally{in.Int(), in.Int(), in.Int()}
		h.tallies.Store(stream, t)
		return in.Err()
	})
	return t, err
}

// total sums a stream's tallies, as far as they can be had.
func (p *spread) total(stream catalog.ID, sized bool) (total tally, err error) {
	var homes []*home
	for _, h := range p.allHomes() {
		if !slices.Contains(homes, h) {
			homes = append(homes, h)
		}
	}
	tallies := make([]tally, len(homes))
	errs := inParallel(p.member.archive, homes, func(i int, h *home) (err error) {
		tallies[i], err = p.tallyOf(h, stream, sized)
		return err
	})
	for _, t := range tallies {
		total.count, total.bytes = total.count+t.count, total.bytes+t.bytes
	}
	return total, cmp.Or(errs...)
}

// planSpread adds the pieces of this node's channels to a scan, and a part for each other node.
func (s *snap) planSpread(scan *scanPlan, stream *catalog.Relation, spec ScanSpec) error {
	shares, err := s.divide(stream, spec.Channels)
	if err != nil {
		return err
	}
	for _, share := range shares {
		switch {
		case share.Unserved:
		case share.home.here == nil:
			scan.remote, scan.rows = append(scan.remote, share), scan.rows+math.MaxInt32
		default:
			c, err := share.local()
			if err != nil {
				return err
			}
			for i, local := range c.translate(share.Channels) {
				scan.add(share.Channels[i], c.rows(uint32(local.ID)))
			}
		}
	}
	scan.columns = spec.Columns
	return nil
}

func (s *scanPlan) readRemote(share Share, emit func(*vector.Batch) error) error {
	return share.read(share.spread.member.ctx, opScan, appendInts(appendList(nil, s.columns), s.from, s.to), func(frame []byte) error {
		batch, err := ReadBatch(frame, s.types)
		if err != nil {
			return err
		}
		return emit(batch)
	})
}

func (s *snap) sendScan(stream *catalog.Relation, spec ScanSpec, reply func([]byte) error) error {
	scan, err := s.Scan(stream, spec)
	if err != nil {
		return err
	}
	reader := scan.NewCursor()
	for part := 0; part < scan.Parts() && err == nil; part++ {
		err = reader.Read(part, nil, func(batch *vector.Batch) error { return reply(AppendBatch(nil, batch)) })
	}
	return err
}

// gatherNewest returns the times of each share's n newest readings.
func (s *snap) gatherNewest(stream *catalog.Relation, n int64) (times []int64, err error) {
	shares, err := s.divide(stream, s.Channels(stream))
	for i := 0; i < len(shares) && err == nil; i++ {
		if shares[i].Unserved {
			continue
		}
		err = shares[i].read(s.archive.member.ctx, opNewest, encodeInts(n), func(frame []byte) error {
			in := block.Input{Data: frame}
			for len(in.Data) > 0 {
				times = append(times, in.Int())
			}
			return in.Err()
		})
	}
	return times, err
}
