package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"lacuna/internal/sqlerr"
)

// A NATS server whose store is full cannot lead, and without a leader nothing can be read or
// purged. So writes stop well before that: space is freed by storing a smaller image beside the old one.
const (
	// tightPercent is how full the store must be for the logs to be compacted whenever rows have gone.
	tightPercent = 60
	// addingPercent is how full it may be after a commit that adds rows.
	addingPercent = 70
	// storingPercent is the same for images and deletions.
	storingPercent = 90
	// unseenPercent is how far past those two the writes that NATS has yet to count may take it.
	unseenPercent = 5
	// smallBytes is the most that is stored whatever the room, if it adds no rows. It covers a DROP.
	smallBytes = 16 << 10
	// MeasureInterval is how often to call MeasureRoom.
	MeasureInterval = 250 * time.Millisecond
)

// room is what this node knows of JetStream's store, in bytes of one replica.
type room struct {
	mu sync.Mutex
	// size is 0 until the first measurement.
	size, measured int64
	// recent has the room that this node took after each of the last measurements, newest first. NATS may count it 1.5 s late.
	recent [7]int64
}

// TakeRoom is asked once for a whole commit, before any of it is written: Append itself refuses nothing.
// If it can't tell whether there is room until NATS has counted the latest writes, it waits for that.
func (b *Bus) TakeRoom(ctx context.Context, bytes int64, addsRows bool) error {
	percent := int64(storingPercent)
	if addsRows {
		percent = addingPercent
	} else if bytes <= smallBytes {
		return nil
	}
	for {
		peers, _ := b.Peers()
		if taken, err := b.room.take(bytes, percent, int64(len(peers))); taken || err != nil {
			return err
		}
		if sleep(ctx, MeasureInterval/5) != nil {
			return sqlerr.From(context.Cause(ctx))
		}
	}
}

// take supposes that each of the nodes has lately written as much as this one.
func (r *room) take(bytes, percent, nodes int64) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var unseen int64
	for _, taken := range r.recent {
		unseen += taken
	}
	switch {
	case r.size == 0:
	case r.measured+bytes > r.size/100*percent:
		return false, sqlerr.New(sqlerr.DiskFull, "the cluster's store in NATS has no room for this write").
			WithDetail("It needs up to %d kB. About %d of the store's %d MB are used, and the last %d%% are kept in reserve. Nothing was stored.",
				bytes/1e3+1, r.measured/1e6, r.size/1e6, 100-percent).
			WithHint("Free space with DROP, TRUNCATE, a shorter retention or small DELETEs. Or raise max_file_store on the NATS servers, and restart a node with the new --nats-store.")
	case r.measured+bytes+unseen*nodes > r.size/100*(percent+unseenPercent):
		return false, nil
	}
	r.recent[0] += bytes
	return true, nil
}

// ShortOfRoom reports whether the store is so full that space should be freed at once.
func (b *Bus) ShortOfRoom() bool {
	r := &b.room
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.size > 0 && r.measured > r.size/100*tightPercent
}

// MeasureRoom asks how much the account stores. Size is what a server may store, which NATS tells
// only its system account. If the account has a lower limit of its own, that holds.
func (b *Bus) MeasureRoom(ctx context.Context, size int64) error {
	account, err := attempt{ctx, b.conn, 2 * time.Second}.account()
	replicas := int64(b.options.Replicas)
	limit := account.Limits.MaxStore / replicas
	if tier, ok := account.Tiers[fmt.Sprint("R", replicas)]; ok {
		limit = tier.Limits.MaxStore
	}
	if limit > 0 {
		size = min(size, limit)
	}
	r := &b.room
	r.mu.Lock()
	defer r.mu.Unlock()
	copy(r.recent[1:], r.recent[:])
	if r.recent[0] = 0; err == nil {
		r.size, r.measured = size, int64(account.Store)/replicas
	}
	return err
}

func (a attempt) account() (jetstream.AccountInfo, error) {
	var said struct {
		jetstream.AccountInfo
		Error *jetstream.APIError `json:"error"`
	}
	data, err := a.request(&nats.Msg{Subject: "$JS.API.INFO"})
	if refusal := a.conn.LastError(); errors.Is(err, errTimeout) && errors.Is(refusal, nats.ErrPermissionViolation) {
		err = sqlerr.New(sqlerr.InsufficientPrivilege, "cannot learn how full NATS's store is: %w", refusal).
			WithHint("Let the NATS account publish to $JS.API.INFO.")
	}
	if err == nil {
		err = json.Unmarshal(data, &said)
	}
	if said.Error != nil {
		err = said.Error
	}
	return said.AccountInfo, err
}
