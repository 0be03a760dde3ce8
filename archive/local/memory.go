package local

import (
	"context"

	"lacuna/internal/memory"
)

const (
	// uncountedBytes spares a small transaction an account.
	uncountedBytes = 64 << 10
	// leastSpillBytes keeps a transaction under pressure from writing blocks of a few rows.
	leastSpillBytes = 2 << 20
)

// openAccounts counts the heads and the cache. Each keeps within its class by its own means, and so is never refused.
func (s *Storage) openAccounts() {
	open := func(class memory.Class) *memory.Holder {
		account := s.Options.Memory.Open(context.Background(), class, 0)
		s.accounts = append(s.accounts, account)
		return account.NewHolder()
	}
	s.headMemory = open(memory.Heads)
	s.store.CountCache(open(memory.Cache))
}

func (s *Storage) closeAccounts() {
	for _, account := range s.accounts {
		account.Close()
	}
}

// uncommitted is the memory of a transaction's writes.
type uncommitted struct {
	bytes   int64
	account *memory.Account
	holder  *memory.Holder
}

func (t *Txn) setMemory(bytes int64) {
	u := &t.uncommitted
	if u.bytes = max(bytes, 0); u.account == nil && bytes > uncountedBytes {
		u.account = t.archive.Options.Memory.Open(context.Background(), memory.Writes, 0)
		u.holder = u.account.NewHolder()
	}
	if u.account != nil {
		u.holder.Set(u.bytes)
	}
}

// isPressed reports whether a change of that size should go to blocks early, to leave room for other writes.
func (t *Txn) isPressed(bytes int64) bool {
	budget := t.archive.Options.Memory
	return bytes > leastSpillBytes && budget.Usage().Bytes[memory.Writes] > budget.Limit(memory.Writes)/2
}
