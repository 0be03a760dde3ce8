package archive

import (
	"maps"
	"sync"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// sequenceLimitExceeded is PostgreSQL's sequence_generator_limit_exceeded.
const sequenceLimitExceeded sqlerr.Code = "2200H"

// counters holds the sequences' values, outside transactions. Those that have changed
// are stored with the next commit, so no committed row has a value that could come again.
type counters struct {
	mu      sync.Mutex
	values  map[catalog.ID]counter
	changed map[catalog.ID]counter
}

type counter struct {
	value  int64
	called bool
}

func (c counter) encode() []byte {
	if c.called {
		return encodeInts(c.value, 1)
	}
	return encodeInts(c.value, 0)
}

// get, set and restore need mu, unless the archive is being loaded.
func (c *counters) get(sequence *catalog.Relation) counter {
	if current, ok := c.values[sequence.ID]; ok || sequence.Counter == nil {
		return current
	}
	return counter{value: sequence.Counter.Start}
}

func (c *counters) set(id catalog.ID, value counter) {
	c.restore(id, value)
	if c.changed == nil {
		c.changed = map[catalog.ID]counter{}
	}
	c.changed[id] = value
}

func (c *counters) restore(id catalog.ID, value counter) {
	if c.values == nil {
		c.values = map[catalog.ID]counter{}
	}
	c.values[id] = value
}

func (c *counters) takeChanged() map[catalog.ID]counter {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := c.changed
	c.changed = nil
	return changed
}

// markChanged takes back counters that could not be stored.
func (c *counters) markChanged(taken map[catalog.ID]counter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range taken {
		c.set(id, c.values[id])
	}
}

func (c *counters) forget(id catalog.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.values, id)
	delete(c.changed, id)
}

func notSequence(relation *catalog.Relation) error {
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not a sequence", relation.Name)
}

// NextValue advances a sequence (2200H at its end). No rollback undoes it. Like SetValue,
// it may be called from any goroutine.
func (t *openTxn) NextValue(sequence *catalog.Relation) (int64, error) {
	if sequence.Counter == nil {
		return 0, notSequence(sequence)
	}
	if m := t.archive.member; m != nil {
		return m.nextValue(sequence)
	}
	c := &t.archive.counters
	c.mu.Lock()
	defer c.mu.Unlock()
	next, err := c.get(sequence).next(sequence)
	if err != nil {
		return 0, err
	}
	c.set(sequence.ID, next)
	t.counted.Store(true)
	return next.value, nil
}

func (c counter) next(sequence *catalog.Relation) (counter, error) {
	declared, next := sequence.Counter, c.value
	if c.called {
		next += declared.Increment
		switch rising := declared.Increment > 0; {
		case rising && (next > declared.Max || next < c.value):
			if next = declared.Min; !declared.Cycle {
				return c, sqlerr.New(sequenceLimitExceeded, "nextval: reached maximum value of sequence %q (%d)", sequence.Name, declared.Max)
			}
		case !rising && (next < declared.Min || next > c.value):
			if next = declared.Max; !declared.Cycle {
				return c, sqlerr.New(sequenceLimitExceeded, "nextval: reached minimum value of sequence %q (%d)", sequence.Name, declared.Min)
			}
		}
	}
	return counter{next, true}, nil
}

// SetValue is setval. No rollback undoes it.
func (t *openTxn) SetValue(sequence *catalog.Relation, value int64, called bool) error {
	declared := sequence.Counter
	if declared == nil {
		return notSequence(sequence)
	}
	if value < declared.Min || value > declared.Max {
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "setval: value %d is out of bounds for sequence %q (%d..%d)", value, sequence.Name, declared.Min, declared.Max)
	}
	if m := t.archive.member; m != nil {
		return m.setValue(sequence, counter{value, called})
	}
	c := &t.archive.counters
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set(sequence.ID, counter{value, called})
	t.counted.Store(true)
	return nil
}

// LastValue returns a sequence's state, as SELECT from it shows.
func (s *snap) LastValue(sequence *catalog.Relation) (value int64, called bool) {
	if s.archive.member != nil {
		shared := s.archive.latest.Load().sharedCounter(sequence)
		return shared.value, shared.called
	}
	c := &s.archive.counters
	c.mu.Lock()
	defer c.mu.Unlock()
	current := c.get(sequence)
	return current.value, current.called
}

func (c *counters) all() map[catalog.ID]counter {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.values)
}

func (c *counters) anyChanged() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.changed) > 0
}
