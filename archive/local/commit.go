package local

import (
	"slices"

	"lacuna/archive/internal/group"
	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// One goroutine commits. It takes every transaction that is waiting, and merges each in
// turn into the latest state, failing only one that clashes. Then it writes the group's
// whole effect in one SQLite transaction, so with one fsync, and only after that
// publishes the state and answers. Hence:
//
//   - nothing is visible or acknowledged before it is durable;
//   - a commit is on disk whole or not at all;
//   - for each relation, its blocks plus its log records equal its published content.

func (a *Archive) commitBatch(batch []*group.Request[mvcc.WriteSet]) {
	err := a.Update(func(u *Update) error {
		states := []*mvcc.State{u.Before}
		for _, r := range batch {
			if r.Err = u.Merge(r.Value, nil); r.Err == nil {
				states = append(states, u.Next)
			}
		}
		if err := u.Publish(); err != nil {
			return err
		}
		for i, after := range states[1:] {
			a.feeds.announce(&a.Holds, states[i], after)
		}
		return nil
	})
	for _, r := range batch {
		if r.Err == nil && err != nil {
			r.Err = sqlerr.From(err)
		}
	}
}

// Update is a change to the latest state, made while no other can come between. Nothing of it is seen until Publish.
type Update struct {
	storage *Storage
	// Next begins as Before, and is replaced rather than changed.
	Before, Next *mvcc.State
	// Grown has an entry for every relation that differs between them, or is to be sealed.
	Grown map[catalog.ID]mvcc.Growth
	// hasSpace is set once the disk has been found to have room.
	hasSpace bool
}

// Update runs a change.
func (s *Storage) Update(change func(*Update) error) error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	u := &Update{storage: s, Before: s.Latest(), Next: s.Latest(), Grown: map[catalog.ID]mvcc.Growth{}}
	return group.Guard(&s.Options.Log, func() error { return change(u) })
}

// Apply runs a change, and publishes it.
func (s *Storage) Apply(change func(*Update) error) error {
	return s.Update(func(u *Update) error {
		if err := change(u); err != nil {
			return err
		}
		return u.Publish()
	})
}

// Revise publishes a change that needs no merging, which is made to a copy of the latest state.
func (s *Storage) Revise(change func(next *mvcc.State, grown map[catalog.ID]mvcc.Growth) error) error {
	return s.Apply(func(u *Update) error {
		u.Next = new(*u.Before)
		u.Next.Commit++
		return change(u.Next, u.Grown)
	})
}

// Merge adds a write set to Next, or returns why it clashes. Its checks see the result, or what show makes of that.
func (u *Update) Merge(w mvcc.WriteSet, show func(*mvcc.State) *mvcc.State) error {
	return group.Guard(&u.storage.Options.Log, func() (err error) {
		if err := u.admit(w); err != nil {
			return err
		}
		if w, err = w.Rebase(&u.storage.Env, u.Next); err != nil {
			return err
		}
		after, err := w.Over(u.Next)
		if err != nil {
			return err
		}
		if after.Commit++; len(w.Checks) > 0 {
			shown := after
			if show != nil {
				shown = show(after)
			}
			if err := w.Check(u.storage.View(shown)); err != nil {
				return err
			}
		}
		if u.Next = after; len(u.Grown) == 0 {
			u.Grown = make(map[catalog.ID]mvcc.Growth, w.Relations.Len())
		}
		for id, c := range w.Relations.All() {
			u.Grown[catalog.ID(id)] = u.Grown[catalog.ID(id)].Plus(mvcc.Growth{Bytes: max(c.Memory, c.Volume), MustSeal: c.MustSeal, Append: c.Append})
		}
		return nil
	})
}

func (u *Update) admit(w mvcc.WriteSet) error {
	for _, c := range w.Relations.All() {
		if c.Adds && !u.hasSpace {
			if err := u.storage.CheckSpace(0); err != nil {
				return err
			}
			u.hasSpace = true
		}
	}
	for key, value := range w.Expected {
		if !slices.Equal(u.Next.Entries.Get(key), value) {
			return mvcc.ConcurrentUpdate()
		}
	}
	return nil
}

// Publish makes Next durable, and then the latest.
func (u *Update) Publish() error {
	if u.Next == u.Before {
		return nil
	}
	return group.Guard(&u.storage.Options.Log, func() error { return u.storage.publish(u.Next, u.Grown, nil) })
}

// Reposition leaves the data as it was, at another position. That is in memory only, so it can't fail.
func (u *Update) Reposition(position mvcc.Position) {
	moved := *u.Before
	moved.Position = position
	u.storage.latest.Store(&moved)
}
