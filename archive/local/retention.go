package local

import (
	"errors"
	"time"

	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

// retentionInterval is how often a stream's old readings are discarded. Each time
// rewrites the first run of every channel, so it is a share of the retention.
func retentionInterval(retention time.Duration) time.Duration { return min(retention/50, time.Hour) }

// HasRetention reports whether a relation discards its old readings.
func HasRetention(relation *catalog.Relation) bool {
	return relation != nil && relation.Kind == catalog.KindStream && relation.Stream.Retention > 0
}

// ApplyRetention discards the readings that each stream's retention has passed, unless that was done lately
// and force is false. Only may choose the channels. Publish is given each stream's update.
func (s *Storage) ApplyRetention(force bool, only func(stream catalog.ID, key []types.Value) bool, publish func(*Update) error) error {
	now := s.Env.Now()
	var errs []error
	for _, relation := range s.Latest().Catalog.Relations {
		if !HasRetention(relation) {
			continue
		}
		errs = append(errs, s.Update(func(u *Update) error {
			c := u.Before.Content(relation.ID)
			if c == nil || !HasRetention(c.Def.Relation) {
				return nil
			}
			h := s.head(relation.ID)
			if !force && now-h.retained < retentionInterval(c.Def.Stream.Retention).Microseconds() {
				return nil
			}
			h.retained = now
			d, err := s.View(u.Before).Expire(c, now, only)
			if err != nil || d.Parts == c.Parts {
				return err
			}
			u.Next, u.Grown[relation.ID] = u.Before.With(d.Finish()), mvcc.Growth{MustSeal: true}
			u.Next.Commit++
			return publish(u)
		}))
	}
	return errors.Join(errs...)
}
