package duty

import (
	"context"
	"errors"
	"testing"

	"lacuna/archive"
	"lacuna/archive/local"
)

// shared is an archive that says that other processes use it.
type shared struct{ archive.Archive }

func (shared) Slot() (slot, slots int) { return 0, 2 }

func TestLaterTermFencesAnEarlierOne(t *testing.T) {
	store, err := local.Open(t.TempDir(), local.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var terms []*Term
	for range 2 {
		if err := serve(t.Context(), &Term{store: shared{store}, key: "duty/test"}, func(_ context.Context, term *Term) error {
			terms = append(terms, term)
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	for i, want := range []error{ErrDeposed, nil} {
		txn := terms[i].Begin()
		txn.Put("work", []byte("done"))
		if err := txn.Commit(t.Context()); !errors.Is(err, want) {
			t.Errorf("the commit of term %d gave %v, and should give %v", i, err, want)
		}
	}
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
}
