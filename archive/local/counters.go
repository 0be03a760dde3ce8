package local

import (
	"context"
	"maps"
	"sync"

	"lacuna/archive/internal/mvcc"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// sequenceLimitExceeded is PostgreSQL's sequence_generator_limit_exceeded.
const sequenceLimitExceeded sqlerr.Code = "2200H"

// Counters holds the sequences' values, outside transactions. Those that have changed
// are stored with the next commit, so no committed row has a value that could come again.
type Counters struct {
	mu      sync.Mutex
	values  map[catalog.ID]Counter
	changed map[catalog.ID]Counter
}

// Counter is the state of a sequence.
type Counter struct {
	Value  int64
	Called bool
}

func (c Counter) Encode() []byte {
	if c.Called {
		return mvcc.EncodeInts(c.Value, 1)
	}
	return mvcc.EncodeInts(c.Value, 0)
}

// get, set and restore need mu, unless the archive is being loaded.
func (c *Counters) get(sequence *catalog.Relation) Counter {
	if current, ok := c.values[sequence.ID]; ok || sequence.Counter == nil {
		return current
	}
	return Counter{Value: sequence.Counter.Start}
}

func (c *Counters) set(id catalog.ID, value Counter) {
	c.restore(id, value)
	if c.changed == nil {
		c.changed = map[catalog.ID]Counter{}
	}
	c.changed[id] = value
}

func (c *Counters) restore(id catalog.ID, value Counter) {
	if c.values == nil {
		c.values = map[catalog.ID]Counter{}
	}
	c.values[id] = value
}

func (c *Counters) takeChanged() map[catalog.ID]Counter {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := c.changed
	c.changed = nil
	return changed
}

// markChanged takes back counters that could not be stored.
func (c *Counters) markChanged(taken map[catalog.ID]Counter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range taken {
		c.set(id, c.values[id])
	}
}

func (c *Counters) forget(id catalog.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.values, id)
	delete(c.changed, id)
}

func notSequence(relation *catalog.Relation) error {
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not a sequence", relation.Name)
}

func (t *Txn) NextValue(_ context.Context, sequence *catalog.Relation) (int64, error) {
	c := &t.archive.Counters
	c.mu.Lock()
	defer c.mu.Unlock()
	next, err := c.get(sequence).Next(sequence)
	if err != nil {
		return 0, err
	}
	c.set(sequence.ID, next)
	t.counted.Store(true)
	return next.Value, nil
}

func (t *Txn) SetValue(_ context.Context, sequence *catalog.Relation, value int64, called bool) error {
	if err := CheckValue(sequence, value); err != nil {
		return err
	}
	t.archive.Counters.Set(sequence.ID, Counter{value, called})
	t.counted.Store(true)
	return nil
}

// CheckValue refuses a value that a sequence can't be set to.
func CheckValue(sequence *catalog.Relation, value int64) error {
	if declared := sequence.Counter; declared == nil {
		return notSequence(sequence)
	} else if value < declared.Min || value > declared.Max {
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "setval: value %d is out of bounds for sequence %q (%d..%d)", value, sequence.Name, declared.Min, declared.Max)
	}
	return nil
}

// Get returns a sequence's state.
func (c *Counters) Get(sequence *catalog.Relation) Counter {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.get(sequence)
}

// Set changes a sequence's state.
func (c *Counters) Set(id catalog.ID, value Counter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set(id, value)
}

// Next returns the state after this one (2200H at the sequence's end).
func (c Counter) Next(sequence *catalog.Relation) (Counter, error) {
	declared, next := sequence.Counter, c.Value
	if declared == nil {
		return c, notSequence(sequence)
	}
	if c.Called {
		next += declared.Increment
		switch rising := declared.Increment > 0; {
		case rising && (next > declared.Max || next < c.Value):
			if next = declared.Min; !declared.Cycle {
				return c, sqlerr.New(sequenceLimitExceeded, "nextval: reached maximum value of sequence %q (%d)", sequence.Name, declared.Max)
			}
		case !rising && (next < declared.Min || next > c.Value):
			if next = declared.Max; !declared.Cycle {
				return c, sqlerr.New(sequenceLimitExceeded, "nextval: reached minimum value of sequence %q (%d)", sequence.Name, declared.Min)
			}
		}
	}
	return Counter{next, true}, nil
}

// All returns the state of each sequence that has been used.
func (c *Counters) All() map[catalog.ID]Counter {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.values)
}

func (c *Counters) anyChanged() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.changed) > 0
}
