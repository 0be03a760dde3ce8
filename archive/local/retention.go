package local

import (
	"context"
	"errors"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

// retentionInterval is how often a stream's old readings are discarded. Each time
// rewrites the first run of every channel, so it is a share of the retention.
func retentionInterval(retention time.Duration) time.Duration { return min(retention/50, time.Hour) }

func hasRetention(relation *catalog.Relation) bool {
	return relation != nil && relation.Kind == catalog.KindStream && relation.Stream.Retention > 0
}

// expiry is the first time at which a catalog has a stream whose turn it is.
type expiry struct {
	declared uint64
	at       int64
}

// IsRetentionDue reports whether ApplyRetention may have something to do, even if it is not forced.
func (s *Storage) IsRetentionDue() bool {
	next := s.expiry.Load()
	return next == nil || next.declared != s.Latest().Catalog.Version() || s.Env.Now() >= next.at
}

// ApplyRetention discards the readings that each stream's retention has passed, unless that was done lately
// and force is false. Only may choose the channels. Commit makes each stream's change, as Apply does.
func (s *Storage) ApplyRetention(ctx context.Context, force bool, only func(stream catalog.ID, key []types.Value) bool, commit func(change func(*Update) error) error) error {
	if !force && !s.IsRetentionDue() {
		return nil
	}
	now := s.Env.Now()
	var errs []error
	declared := s.Latest().Catalog
	next := expiry{declared.Version(), catalog.Forever}
	defer s.expiry.Store(&next)
	for _, relation := range declared.Tagged(catalog.Expiring) {
		taken, last := s.takeTurn(relation, now, force)
		if next.at = min(next.at, last+retentionInterval(relation.Stream.Retention).Microseconds()); !taken {
			continue
		}
		hold, err := s.holdOf(ctx, declared, relation, now)
		if errs = append(errs, err); err != nil {
			continue
		}
		errs = append(errs, s.expire(declared, relation, &mvcc.Expiry{Now: now, Only: only, Hold: hold}, commit))
	}
	return errors.Join(errs...)
}

// expire commits the steps of a pass, and then seals the stream, which frees their room.
func (s *Storage) expire(declared *mvcc.Catalog, stream *catalog.Relation, pass *mvcc.Expiry, commit func(change func(*Update) error) error) (err error) {
	var changed, damaged bool
	step := func(u *Update) error {
		c := u.Before.Content(stream.ID)
		if c == nil || !hasRetention(c.Def.Relation) || !slices.Equal(rollupsOf(u.Before.Catalog, stream), rollupsOf(declared, stream)) {
			pass.Done = true
			return nil
		}
		d, err := s.View(u.Before).Expire(c, pass)
		if err != nil || d.Parts == c.Parts {
			return err
		}
		u.Next, changed = u.Before.With(d.Finish()), true
		u.Grown[stream.ID] = mvcc.Growth{Bytes: d.Volume, MustSeal: damaged || d.Volume > s.Options.HeadBytes/4}
		u.Next.Commit++
		return nil
	}
	for err == nil && !pass.Done {
		from := *pass
		// The log can't take readings that can't be read, but a seal can drop them.
		if err = commit(step); sqlerr.Is(err, sqlerr.DataCorrupted) && !damaged {
			*pass, damaged, err = from, true, nil
		} else if err == nil && !pass.Done {
			err = s.sealDue(false)
		}
	}
	if err == nil && changed {
		err = s.sealRelation(stream.ID)
	}
	return err
}

// takeTurn reports whether it is time to apply a stream's retention, which then counts as done, and returns when it last was.
func (s *Storage) takeTurn(stream *catalog.Relation, now int64, force bool) (taken bool, last int64) {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	if s.Latest().Content(stream.ID) == nil {
		return false, now
	}
	h := s.head(stream.ID)
	if !force && now-h.retained < retentionInterval(stream.Stream.Retention).Microseconds() {
		return false, h.retained
	}
	h.retained = now
	return true, now
}

func (s *Storage) HoldWith(holder archive.Holder) { s.holder.Store(&holder) }

func rollupsOf(declared *mvcc.Catalog, stream *catalog.Relation) []*catalog.Relation {
	return slices.DeleteFunc(declared.Tagged(catalog.RefersTo(stream.ID)), func(r *catalog.Relation) bool { return r.Rollup() == nil || r.Rollup().Root != stream.ID })
}

// holdOf returns nil for a stream that has no roll-up.
func (s *Storage) holdOf(ctx context.Context, declared *mvcc.Catalog, stream *catalog.Relation, now int64) (archive.Hold, error) {
	switch holder := s.holder.Load(); {
	case len(rollupsOf(declared, stream)) == 0:
		return nil, nil
	case holder != nil:
		return (*holder)(ctx, stream, mvcc.Cutoff(stream, now))
	}
	return func([]types.Value, archive.Outline) int64 { return -archive.Horizon }, nil
}
