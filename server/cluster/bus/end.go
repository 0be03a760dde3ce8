package bus

import (
	"context"

	"lacuna/archive"
)

// End implements archive.Network.
func (b *Bus) End(ctx context.Context, log archive.Log) (uint64, error) {
	state, err := b.info(ctx, b.logStream(log), "")
	if err != nil {
		return 0, err
	}
	return state.LastSeq, nil
}
