package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

type logged struct {
	commit uint64
	key    LogKey
	record string
}

func readLog(t *testing.T, s *Store) (all []logged) {
	t.Helper()
	must(t, s.Log(func(commit uint64, key LogKey, record []byte) error {
		all = append(all, logged{commit, key, string(record)})
		return nil
	}))
	return all
}

func countRows(t *testing.T, s *Store) (rows int) {
	t.Helper()
	must(t, s.logRows("", func(uint64, LogKey, []byte) error { rows++; return nil }))
	return rows
}

func TestTheLogHoldsWhatWasAppendedAndNotCleared(t *testing.T) {
	const keys = 20
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	s := open(t, dir)
	var want []logged
	for commit := range uint64(120) {
		next, fails := slices.Clone(want), random.IntN(6) == 0
		err := s.Write(func(tx *Tx) {
			for step := range random.IntN(40) {
				key := LogKey(1 + random.IntN(keys))
				switch record := fmt.Sprint(commit, ".", step); random.IntN(30) {
				case 0, 1:
					cleared := []LogKey{key, key + 1, key + 2, key + 3}
					tx.ClearLog(cleared...)
					next = slices.DeleteFunc(next, func(l logged) bool { return slices.Contains(cleared, l.key) })
				case 2:
					record += strings.Repeat(" ", maxSharedRecord)
					fallthrough
				default:
					tx.AppendLog(commit, key, []byte(record))
					next = append(next, logged{commit, key, record})
				}
			}
			if fails {
				tx.Fail(errors.New("a failure"))
			}
		})
		if !fails {
			must(t, err)
			want = next
		}
		if commit%25 == 24 {
			must(t, s.Close())
			s = open(t, dir)
		}
		if got := readLog(t, s); !slices.Equal(got, want) {
			t.Fatalf("after commit %d the log has %d records, which are not the %d that it should have", commit, len(got), len(want))
		}
	}
	must(t, s.Write(func(tx *Tx) {
		for key := range LogKey(keys) {
			tx.ClearLog(key + 1)
		}
	}))
	if rows := countRows(t, s); rows != 0 {
		t.Errorf("%d rows are left when all keys are cleared", rows)
	}
	must(t, s.Close())
}

func TestAQuietKeyIsNamedOnceItKeepsMuchVoidLog(t *testing.T) {
	const quiet = 1000
	s := open(t, t.TempDir())
	busy := []LogKey{1, 2, 3, 4, 5, 6, 7, 8, 9}
	for commit := range uint64(10) {
		must(t, s.Write(func(tx *Tx) {
			for _, key := range busy {
				tx.AppendLog(commit, key, make([]byte, 100))
			}
			if commit == 0 {
				tx.AppendLog(commit, quiet, []byte("once"))
			}
		}))
	}
	if rows, keys := countRows(t, s), s.Pinning(0); rows != 10 || keys != nil {
		t.Fatalf("10 writes took %d rows, and with nothing void %v are to be cleared", rows, keys)
	}
	must(t, s.Write(func(tx *Tx) { tx.ClearLog(busy...) }))
	if within, past := s.Pinning(10_000), s.Pinning(5000); within != nil || !slices.Equal(past, []LogKey{quiet}) {
		t.Fatalf("got %v within the limit and %v past it", within, past)
	}
	must(t, s.Write(func(tx *Tx) { tx.ClearLog(quiet) }))
	if rows := countRows(t, s); rows != 0 {
		t.Errorf("%d rows are left", rows)
	}
	must(t, s.Close())
}
