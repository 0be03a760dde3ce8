package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/snappy"

	"lacuna/ingest/records"
	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
)

// DefaultMaxBody is the most bytes that a request's body may have, before and after decompression.
const DefaultMaxBody = 32 << 20

// bodyTimeout is how long a sender may pause within a body.
const bodyTimeout = time.Minute

var (
	errTooLarge  = errors.New("the body is too large")
	errMediaType = errors.New("unsupported media type")
)

// bodyRoom is the largest body that leaves room for its points.
func bodyRoom(budget *memory.Budget) int64 { return budget.Limit(memory.Writes) / 4 }

func (x *exchange) tooLarge() error {
	flag := "--http-max-body"
	if x.server.maxBody == bodyRoom(x.server.Engine.Memory()) {
		flag = "--memory"
	}
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "%w: the limit is %d bytes, after decompression too", errTooLarge, x.server.maxBody).
		WithHint("Send smaller batches, use lacuna import, or raise %s.", flag)
}

// body reads the whole body. It is unzipped if it is gzipped, whether or not a header says so.
// If it cannot be decoded, what there is of it comes with the error, for lacuna.rejects.
func (x *exchange) body() ([]byte, error) {
	encoding := strings.ToLower(x.r.Header.Get("Content-Encoding"))
	if encoding != "" && encoding != "identity" && encoding != "gzip" && encoding != "x-gzip" {
		return x.refuseEncoding(encoding, "Send it plain, or with gzip.")
	}
	return x.readBody(records.Unzip)
}

// bodyBuffers spares each of a sender's requests the growing of a buffer.
var bodyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

const maxReusedBody = 4 << 20

func (x *exchange) newBuffer() *bytes.Buffer {
	if x.tally == nil {
		return new(bytes.Buffer)
	}
	buffer := bodyBuffers.Get().(*bytes.Buffer)
	x.buffers = append(x.buffers, buffer)
	return buffer
}

func (x *exchange) releaseBuffers() {
	for _, buffer := range x.buffers {
		if buffer.Reset(); buffer.Cap() <= maxReusedBody {
			bodyBuffers.Put(buffer)
		}
	}
}

func asSent(raw io.Reader) (io.Reader, error) { return raw, nil }

func (x *exchange) refuseEncoding(encoding, hint string) ([]byte, error) {
	raw, err := x.readBody(asSent)
	if err != nil {
		return nil, err
	}
	return raw, sqlerr.New(sqlerr.FeatureNotSupported, "%w: Content-Encoding %q", errMediaType, encoding).WithHint("%s", hint)
}

// snappyBody reads a body in Snappy's block format.
func (x *exchange) snappyBody() ([]byte, error) {
	if encoding := x.r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "snappy") {
		return x.refuseEncoding(encoding, "Remote write takes snappy.")
	}
	block, err := x.readBody(asSent)
	if err != nil {
		return nil, err
	}
	var body []byte
	size, err := snappy.DecodedLen(block)
	if err == nil {
		if int64(size) > x.server.maxBody {
			return nil, x.tooLarge()
		}
		if err := x.share.hold(int64(size)); err != nil {
			return nil, err
		}
		buffer := x.newBuffer()
		buffer.Grow(size)
		body, err = snappy.Decode(buffer.AvailableBuffer()[:size], block)
	}
	if err != nil {
		return block, sqlerr.New(sqlerr.BadCopyFileFormat, "the body is not in Snappy's block format: %w", err)
	}
	return body, nil
}

func (x *exchange) readBody(decode func(io.Reader) (io.Reader, error)) ([]byte, error) {
	limit := x.server.maxBody
	if x.r.ContentLength > limit {
		return nil, x.tooLarge()
	}
	control := http.NewResponseController(x.w)
	x.share.startUpload(control)
	raw := &arrivingBody{source: http.MaxBytesReader(x.w, x.r.Body, limit), share: x.share}
	source, err := decode(raw)
	body := x.newBuffer()
	if err == nil {
		_, err = body.ReadFrom(&heldBody{source: io.LimitReader(source, limit+1), share: x.share})
	}
	if overloaded := x.share.endUpload(); overloaded != nil {
		return nil, overloaded
	}
	var overLimit *http.MaxBytesError
	switch {
	case errors.Is(err, errOverloaded):
		return nil, err
	case errors.As(raw.err, &overLimit), int64(body.Len()) > limit:
		return nil, x.tooLarge()
	case raw.err != nil:
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "could not receive the body: %w", raw.err)
	case err != nil:
		return body.Bytes(), sqlerr.New(sqlerr.BadCopyFileFormat, "could not decompress the body: %w", err)
	}
	return body.Bytes(), control.SetReadDeadline(time.Time{})
}

// arrivingBody gives up on a sender that stalls, and tells the network's faults from the data's.
type arrivingBody struct {
	source io.Reader
	share  *share
	err    error
}

func (b *arrivingBody) Read(p []byte) (int, error) {
	b.share.extendDeadline()
	n, err := b.source.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

// heldBody charges the budget for what it reads.
type heldBody struct {
	source io.Reader
	share  *share
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	return n, cmp.Or(b.share.hold(int64(n)), err)
}
