package sqlplan

import (
	"context"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/sqlplan/internal/distribute"
)

// serveShare is the archive's Options.Work: it runs part of another node's query on readings that this node holds.
func serveShare(ctx context.Context, snapshot archive.Snapshot, stream *catalog.Relation, work []byte, reply func([]byte) error) error {
	return distribute.Serve(ctx, snapshot, stream, work, reply)
}
