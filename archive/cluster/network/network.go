// Package network is what a cluster needs of the world: replicated logs, their images, and calls between nodes.
package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// Log names a replicated log: a partition's, by its number from 0, or the catalog's.
type Log int

// CatalogLog holds the catalog, the channels' keys, the tables and the cluster's roster.
const CatalogLog Log = -1

func (l Log) String() string {
	if l == CatalogLog {
		return "the catalog"
	}
	return "partition " + strconv.Itoa(int(l))
}

// Network is what the nodes of a cluster share. It is safe for concurrent use. Each method
// rides out a short outage, and gives up with an *sqlerr.Error that a user can read.
//
// A log's records are numbered from 1, with none left out, and may be of any size. An image
// is the effect of a log's records up to some number, and stands in for them.
type Network interface {
	// Append makes a record durable as number after+1, if the log ends at after. If it
	// doesn't, the error is ErrOvertaken. The record is certainly not in the log after any
	// error but one of code 08007, after which it may be there, or may yet arrive.
	Append(ctx context.Context, log Log, after uint64, record []byte) error
	// Read returns some of the records from after+1 on, or ErrPurged. It returns none only
	// if every Append that succeeded before the call is at or before after.
	Read(ctx context.Context, log Log, after uint64) ([][]byte, error)
	// End returns the number of a log's last record, with the same promise.
	End(ctx context.Context, log Log) (uint64, error)
	// PutImage makes an image durable, and only then purges what it stands in for.
	PutImage(ctx context.Context, log Log, at uint64, write func(io.Writer) error) error
	// OpenImage returns a log's newest whole image, or ErrNoImage.
	OpenImage(ctx context.Context, log Log) (image io.ReadCloser, at uint64, err error)
	// Call has the process named by instance serve a request, and gives reply each frame of
	// the answer once, in order, on the caller's goroutine. Frames may be of any size, and are
	// reply's to keep. It returns nil only after the last; reply's error, unchanged; or one
	// that wraps ErrUnreachable, after which the request may or may not have been served.
	Call(ctx context.Context, instance string, request []byte, reply func(frame []byte) error) error
}

// The errors of a Network.
var (
	ErrOvertaken   = errors.New("another node has written to the log")
	ErrPurged      = errors.New("the log's records have been purged")
	ErrNoImage     = errors.New("the log has no image")
	ErrUnreachable = errors.New("it does not answer")
	// ErrUnsent is an ErrUnreachable after which the request has certainly not been served.
	ErrUnsent = fmt.Errorf("%w", ErrUnreachable)
)
