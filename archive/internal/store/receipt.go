package store

import (
	"errors"
	"io"
	"io/fs"

	"lacuna/archive/internal/disk"
)

// A database that has lost its last writes is a sound database of an earlier time, so only
// something outside it can tell. The receipt is a file with a copy of the last tally. It is written
// once the write is durable, and before that is acknowledged. So whichever version of it a crash
// leaves, the database must have got that far, and no commit needs to wait for it to be synced.
//
// An empty receipt marks a directory in which a first start has begun.

const receiptSuffix = "-receipt"

// readReceipt returns the zero tally if there is none, or if it is torn.
func readReceipt(database string) (tally, error) {
	file, err := disk.Open(database + receiptSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return tally{}, nil
	} else if err != nil {
		return tally{}, err
	}
	data := make([]byte, tallyBytes)
	if _, err = file.ReadAt(data, 0); errors.Is(err, io.EOF) {
		err = nil
	}
	t, _ := decodeTally(data)
	return t, errors.Join(err, file.Close())
}

// writeReceipt must be called with s.mu held. On a full disk the receipt stays behind,
// which is safe, so that deleting can go on.
func (s *Store) writeReceipt() error {
	file := s.receipt.Load()
	var err error
	if file == nil {
		file, err = disk.Create(s.path + receiptSuffix)
	}
	if err == nil {
		s.receipt.Store(file)
		_, err = file.WriteAt(s.tally.encode(), 0)
		s.receiptUnsynced.Store(true)
	}
	return unlessFull(err)
}

// SyncReceipt makes the receipt outlast a power cut. It holds up no writer.
func (s *Store) SyncReceipt() error {
	if !s.receiptUnsynced.Swap(false) {
		return nil
	}
	return s.failed(unlessFull(s.receipt.Load().Sync()))
}

func unlessFull(err error) error {
	if isFull(err) {
		return nil
	}
	return err
}
