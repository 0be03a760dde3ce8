package memory

// Holder is the part of an account that one operator or buffer has. It belongs to one goroutine.
// A call that fails or says no leaves it as it was.
type Holder struct {
	account *Account
	// taken is a little more than held, so that most calls need no lock.
	held, taken int64
	clears      int64
}

// NewHolder returns a holder with nothing in it.
func (a *Account) NewHolder() *Holder { return &Holder{account: a} }

// Held returns the bytes that the holder has.
func (h *Holder) Held() int64 { return h.held }

// lacks reports whether size is more than the holder has from its account.
func (h *Holder) lacks(size int64) bool {
	if h.account == nil {
		return false
	}
	if clears := h.account.clears.Load(); clears != h.clears {
		h.clears, h.taken = clears, 0
	}
	return size > h.taken
}

func spare(size int64) int64 { return min(size/32, 256<<10) }

// Grow takes more bytes, or gives some back if the number is negative. A statement may have to
// wait for them. It fails with 53200 if they cannot be had, or with the reason for a cancellation.
func (h *Holder) Grow(bytes int64) error { return h.Resize(h.held + bytes) }

// Resize is Grow to a given size.
func (h *Holder) Resize(size int64) error {
	if h.lacks(size) {
		got, err := h.account.take(size-h.taken, spare(size))
		if err != nil {
			return err
		}
		h.taken += got
	}
	h.Set(size)
	return nil
}

// TryResize is Resize for a holder that can do without, as by spilling. It says no if the account would pass
// its Share, or if others are waiting. A holder with little to spill gets the bytes as from Resize instead,
// unless the account is near its limit.
func (h *Holder) TryResize(size int64) (bool, error) {
	if h.lacks(size) {
		more := size + spare(size) - h.taken
		switch taken, share := h.account.offer(more); {
		case taken:
			h.taken += more
		case size > share/8:
			return false, nil
		}
	}
	err := h.Resize(size)
	return err == nil, err
}

// Set is Resize with no check, for memory that is in use whatever the budget says.
func (h *Holder) Set(size int64) {
	h.held = size
	if h.lacks(size) || size+2*spare(size) < h.taken {
		h.account.change(size + spare(size) - h.taken)
		h.taken = size + spare(size)
	}
}

// Release gives everything back. The holder can be used again.
func (h *Holder) Release() { h.Set(0) }
