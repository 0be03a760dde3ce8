package archive

import (
	"errors"

	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

// The tests of a cluster are outside the package, since archivetest imports it.
var (
	Altered     = altered
	EmptyBatch  = emptyBatch
	FormatGaps  = formatGaps
	FormatRows  = formatRows
	StoreFormat = storeFormat
	ScanAll     = scanAll
)

// Crash closes the archive without sealing it.
func (a *Archive) Crash() error {
	a.closeOnce = func() error { return nil }
	if close(a.closing); a.member != nil {
		a.member.stop()
	}
	a.background.Wait()
	return errors.Join(a.store.Close(), a.lock.Close())
}

func (a *Archive) ApplyRetention() error { return a.applyRetention(true) }

func (a *Archive) PartitionOf(stream catalog.ID, key []types.Value) int {
	return partitionOf(stream, key, len(a.member.tending))
}

// Loans counts the pins and steps that the node holds.
func (a *Archive) Loans() (count int) {
	a.member.lent.mu.Lock()
	defer a.member.lent.mu.Unlock()
	for _, account := range a.member.lent.accounts {
		count += len(account.loans)
	}
	return count
}
