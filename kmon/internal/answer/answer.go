// Package answer keeps what a continuous query makes of its joined rows, as they come and go.
package answer

import (
	"lacuna/internal/eval"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/graph"
)

// Changes receives rows that enter an answer, with sign 1, or leave it, with sign -1.
// The batch is valid until it returns.
type Changes func(rows *vector.Batch, sign int64) error

// Rows emits an answer as it once was. It may be called at any later time, from any goroutine.
type Rows func(emit func(*vector.Batch) error) error

// Answer is a query's current answer.
type Answer struct {
	// log is nil if rows never expire, and groups if there is no grouping. With neither,
	// bag has the rows, unless only their changes are wanted.
	log     *log
	groups  *groups
	bag     *Bag
	changes Changes
}

// New returns the answer over no rows. Changes may be nil.
func New(query *graph.Query, scope *eval.Scope, changes Changes) (a *Answer, err error) {
	a = &Answer{changes: changes}
	columns := graph.TypesOf(query.Row)
	if query.Expires() {
		a.log = newLog(columns)
	}
	if query.Grouping != nil {
		a.groups, err = newGroups(query.Grouping, scope, changes)
	} else if a.log == nil && changes == nil {
		a.bag = NewBag(columns)
	}
	return a, err
}

// Add takes values of the query's Row that were joined, or are so no more. If rows expire,
// expires has for each the time at which its first reading leaves its window.
func (a *Answer) Add(rows *vector.Batch, expires []int64, sign int64) error {
	if a.log != nil {
		a.log.add(rows, expires, sign)
	}
	return a.apply(rows, sign)
}

func (a *Answer) apply(rows *vector.Batch, sign int64) error {
	switch {
	case a.groups != nil:
		return a.groups.add(rows, sign)
	case a.changes != nil:
		return a.changes(rows, sign)
	case a.bag != nil:
		a.bag.Add(rows, sign)
	}
	return nil
}

// Settle ends a round of additions, and retracts the rows that have expired by now.
func (a *Answer) Settle(now int64) error {
	if a.log != nil {
		if err := a.log.expire(now, a.apply); err != nil {
			return err
		}
	}
	if a.groups != nil {
		return a.groups.settle()
	}
	return nil
}

// Freeze returns the settled answer, or nil if it is not kept.
func (a *Answer) Freeze() Rows {
	switch {
	case a.groups != nil:
		return a.groups.freeze()
	case a.log != nil:
		return a.log.freeze()
	case a.bag != nil:
		bag := a.bag.clone()
		return func(emit func(*vector.Batch) error) error { return bag.Send(1, emit) }
	}
	return nil
}

// Bytes estimates the answer's memory, with what retraction needs.
func (a *Answer) Bytes() (total int64) {
	if a.log != nil {
		total += a.log.bytes()
	}
	if a.groups != nil {
		total += a.groups.bytes()
	}
	if a.bag != nil {
		total += a.bag.Bytes()
	}
	return total
}
