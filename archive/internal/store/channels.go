package store

import (
	"database/sql"

	"github.com/klauspost/compress/s2"

	"lacuna/archive/internal/block"
)

// GroupChannels is how many channels share a row. A row for each made SQLite most of the cost of a new channel, and of a start.
const GroupChannels = 128

// EncodeChannels returns the stored form of a group's states, in which nil stands for no channel. It returns nil if all are.
func EncodeChannels(states *[GroupChannels][]byte) []byte {
	var plain []byte
	end := 0
	for _, state := range states {
		if plain = block.AppendBytes(plain, state); state != nil {
			end = len(plain)
		}
	}
	if end == 0 {
		return nil
	}
	return s2.Encode(nil, plain[:end]) //nolint:staticcheck // the stored format is S2
}

// PutChannels stores what EncodeChannels made of the group that begins with a channel, or removes the group if that is nil.
func (tx *Tx) PutChannels(relation, first uint32, states []byte) {
	if id := int64(relation)<<25 | int64(first/GroupChannels); states == nil {
		tx.exec("DELETE FROM channels WHERE id = ?", id)
	} else {
		states = checksummed(states, int64(first))
		tx.exec("INSERT OR REPLACE INTO channels VALUES (?, ?)", id, states)
	}
	count(tx, channelsTable, tx.store.hashes.channels, [2]uint32{relation, first}, hashRow("", int64(relation), int64(first), states), states != nil)
}

// channelRows gives the rows of any format with the same columns.
func (s *Store) channelRows() string {
	if s.version < pagedVersion {
		return "channels"
	}
	return "(SELECT id >> 25 AS relation, id % (1 << 25) * 128 AS channel, states AS state FROM channels)"
}

// Channels reads every channel's key and state, in order.
func (s *Store) Channels(visit func(relation, channel uint32, state []byte) error) error {
	return s.describe(each(s.readers, "SELECT relation, channel, state FROM "+s.channelRows(), nil, func(rows *sql.Rows) error {
		var relation, channel uint32
		var stored []byte
		if err := rows.Scan(&relation, &channel, &stored); err != nil {
			return err
		}
		in := block.Input{}
		states, err := block.Verify(stored, int64(channel))
		if err == nil && s.version < pagedVersion {
			err = visit(relation, channel, states)
		} else if err == nil {
			in.Data, err = s2.Decode(nil, states)
		}
		for len(in.Data) > 0 && err == nil {
			if state := in.Bytes(); len(state) > 0 {
				err = visit(relation, channel, state)
			}
			if err == nil {
				err, channel = in.Err(), channel+1
			}
		}
		if err != nil {
			return damaged(err, "channel %d of relation %d", channel, relation)
		}
		return nil
	}))
}

// groupChannels replaces a table that has a row for each channel. Readers still see that one until the commit.
func (tx *Tx) groupChannels() {
	tx.exec("DROP TABLE channels")
	tx.exec(channelsSchema)
	tx.tally.sums[channelsTable], tx.store.hashes.channels = 0, map[[2]uint32]uint32{}
	var group [GroupChannels][]byte
	var owner, first uint32
	flush := func() {
		if states := EncodeChannels(&group); states != nil {
			tx.PutChannels(owner, first, states)
		}
		clear(group[:])
	}
	tx.Fail(tx.store.Channels(func(relation, channel uint32, state []byte) error {
		if relation != owner || channel-first >= GroupChannels {
			flush()
			owner, first = relation, channel-channel%GroupChannels
		}
		group[channel-first] = state
		return nil
	}))
	flush()
}
