package server

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"

	"lacuna/ingest/intake"
	"lacuna/internal/sqlerr"
)

// DefaultMaxBody is the most bytes that a request's body may have, before and after decompression.
const DefaultMaxBody = 32 << 20

// A body is held in memory until it is committed, so that a write can be tried
// again. The budget bounds all of them together; a request over it is told to wait.
const (
	// budgetBodies is the budget, in bodies of the largest size.
	budgetBodies = 4
	// maxRequests is how many requests with no body would use the budget up.
	maxRequests = 256
	// bodyTimeout is how long a sender may pause within a body.
	bodyTimeout = time.Minute
)

var (
	errOverloaded = sqlerr.New(sqlerr.InsufficientResources, "the server has too many requests in progress").
			WithHint("Nothing was stored. Send the request again.")
	errTooLarge  = errors.New("the body is too large")
	errMediaType = errors.New("unsupported media type")
)

type bodyBudget struct {
	maxBody int64
	used    atomic.Int64
}

func (b *bodyBudget) limit() int64 { return cmp.Or(b.maxBody, DefaultMaxBody) }

func (x *exchange) hold(size int64) error {
	budget := &x.server.data.budget
	if x.held += size; budget.used.Add(size) > budgetBodies*budget.limit() {
		x.release()
		return errOverloaded
	}
	return nil
}

func (x *exchange) release() {
	x.server.data.budget.used.Add(-x.held)
	x.held = 0
}

func (x *exchange) tooLarge() error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "%w: the limit is %d bytes, after decompression too", errTooLarge, x.server.data.budget.limit()).
		WithHint("Send smaller batches, use lacuna import, or raise --http-max-body.")
}

// body reads the whole body. It is unzipped if it is gzipped, whether or not a header says so.
func (x *exchange) body() ([]byte, error) {
	encoding := strings.ToLower(x.r.Header.Get("Content-Encoding"))
	if encoding != "" && encoding != "identity" && encoding != "gzip" && encoding != "x-gzip" {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "%w: Content-Encoding %q", errMediaType, encoding).WithHint("Send it plain, or with gzip.")
	}
	return x.readBody(func(raw io.Reader) (io.Reader, error) {
		buffered := bufio.NewReader(raw)
		if head, _ := buffered.Peek(len(intake.GzipMagic)); string(head) == intake.GzipMagic || strings.HasSuffix(encoding, "gzip") {
			return gzip.NewReader(buffered)
		}
		return buffered, nil
	})
}

// snappyBody reads a body in Snappy's block format.
func (x *exchange) snappyBody() ([]byte, error) {
	if encoding := x.r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "snappy") {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "%w: Content-Encoding %q", errMediaType, encoding).WithHint("Remote write takes snappy.")
	}
	block, err := x.readBody(func(raw io.Reader) (io.Reader, error) { return raw, nil })
	if err != nil {
		return nil, err
	}
	size, err := snappy.DecodedLen(block)
	if err == nil {
		if int64(size) > x.server.data.budget.limit() {
			return nil, x.tooLarge()
		}
		if err := x.hold(int64(size)); err != nil {
			return nil, err
		}
		block, err = snappy.Decode(nil, block)
	}
	if err != nil {
		return nil, sqlerr.New(sqlerr.BadCopyFileFormat, "the body is not in Snappy's block format: %w", err)
	}
	return block, nil
}

func (x *exchange) readBody(decode func(io.Reader) (io.Reader, error)) ([]byte, error) {
	limit := x.server.data.budget.limit()
	if x.r.ContentLength > limit {
		return nil, x.tooLarge()
	}
	if err := x.hold(limit * budgetBodies / maxRequests); err != nil {
		return nil, err
	}
	raw := &arrivingBody{source: http.MaxBytesReader(x.w, x.r.Body, limit), control: http.NewResponseController(x.w)}
	source, err := decode(raw)
	var body bytes.Buffer
	if err == nil {
		_, err = body.ReadFrom(&heldBody{source: io.LimitReader(source, limit+1), x: x})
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
		return nil, sqlerr.New(sqlerr.BadCopyFileFormat, "could not decompress the body: %w", err)
	}
	return body.Bytes(), raw.control.SetReadDeadline(time.Time{})
}

// arrivingBody gives up on a sender that stalls, and tells the network's faults from the data's.
type arrivingBody struct {
	source  io.Reader
	control *http.ResponseController
	err     error
}

func (b *arrivingBody) Read(p []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(bodyTimeout)) // if the socket is closed, the read says so
	n, err := b.source.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

// heldBody charges the budget for what it reads.
type heldBody struct {
	source io.Reader
	x      *exchange
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	return n, cmp.Or(b.x.hold(int64(n)), err)
}
