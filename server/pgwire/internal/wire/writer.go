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
	// writing, if not nil, gives the result of a write that no one waited for.
	writing chan error
}

// NewWriter returns a Writer to destination.
func NewWriter(destination io.Writer) *Writer { return &Writer{destination: destination} }

// Send queues a message, and keeps none of its memory.
func (w *Writer) Send(message Message) { w.SendUntil(message, nil) }

// SendUntil is Send that stops waiting for a slow client when stop is closed. Nothing is lost by that.
func (w *Writer) SendUntil(message Message, stop <-chan struct{}) {
	if w.err != nil {
		return
	}
	w.pending, w.err = message.Encode(w.pending)
	if len(w.pending) >= flushBytes {
		w.flush(stop)
	}
}

// Flush sends what is queued.
func (w *Writer) Flush() { w.flush(nil) }

// await reports whether no write is under way, once that is so or stop is closed.
func (w *Writer) await(stop <-chan struct{}) bool {
	if w.writing != nil {
		select {
		case w.err = <-w.writing:
			w.writing = nil
		case <-stop:
		}
	}
	return w.writing == nil
}

func (w *Writer) flush(stop <-chan struct{}) {
	if w.err != nil || !w.await(stop) || w.err != nil || len(w.pending) == 0 {
		return
	}
	if stop == nil {
		_, w.err = w.destination.Write(w.pending)
	} else {
		// A deadline would be cheaper, but would leave half a message on the wire, and TLS broken.
		data, done := w.pending, make(chan error, 1)
		go func() {
			_, err := w.destination.Write(data)
			done <- err
		}()
		if w.writing = done; !w.await(stop) {
			w.pending = nil
		}
	}
	w.pending = w.pending[:0]
	if cap(w.pending) > maxIdleBytes {
		w.pending = nil
	}
}

// Err returns the error that stopped the Writer, if one has.
func (w *Writer) Err() error { return w.err }
