package wire

import "io"

const (
	// flushBytes is how much output gathers before it is sent unasked.
	flushBytes = 64 << 10
	// maxIdleBytes is the most memory that a Writer keeps after a large message.
	maxIdleBytes = 4 * flushBytes
)

// Message is anything that a server sends.
type Message interface {
	Encode(dst []byte) ([]byte, error)
}

// Writer gathers messages into few writes. After an error it sends nothing more,
// so a caller may send several messages and check once.
type Writer struct {
	destination io.Writer
	pending     []byte
	err         error
}

// NewWriter returns a Writer to destination.
func NewWriter(destination io.Writer) *Writer { return &Writer{destination: destination} }

// Send queues a message, and keeps none of its memory.
func (w *Writer) Send(message Message) {
	if w.err != nil {
		return
	}
	w.pending, w.err = message.Encode(w.pending)
	if len(w.pending) >= flushBytes {
		w.Flush()
	}
}

// Flush sends what is queued.
func (w *Writer) Flush() {
	if w.err != nil || len(w.pending) == 0 {
		return
	}
	_, w.err = w.destination.Write(w.pending)
	w.pending = w.pending[:0]
	if cap(w.pending) > maxIdleBytes {
		w.pending = nil
	}
}

// Err returns the error that stopped the Writer, if one has.
func (w *Writer) Err() error { return w.err }
