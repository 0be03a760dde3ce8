package bus

import (
	"context"

	"lacuna/archive/cluster/network"
)

// End implements network.Network.
func (b *Bus) End(ctx context.Context, log network.Log) (uint64, error) {
	state, err := b.info(ctx, b.logStream(log), "")
	if err != nil {
		return 0, err
	}
	return state.LastSeq, nil
}
