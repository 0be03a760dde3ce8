package answer

import (
	"maps"
	"slices"

	"lacuna/archive"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/synopsis"
)

// Parts is an answer that is replaced some channels at a time.
type Parts struct {
	columns []types.Type
	rows    map[archive.ChannelID][]string
	bytes   int64
}

// NewParts returns an empty answer.
func NewParts(columns []types.Type) *Parts {
	return &Parts{columns: columns, rows: map[archive.ChannelID][]string{}}
}

// Replace gives some channels new rows, or with nil all channels, and returns the change. Owners has each row's channel.
func (p *Parts) Replace(channels []archive.Channel, rows *vector.Batch, owners []archive.ChannelID) *Bag {
	net := NewBag(p.columns)
	var replaced []archive.ChannelID
	if channels == nil {
		replaced = slices.Sorted(maps.Keys(p.rows))
	}
	for _, channel := range channels {
		replaced = append(replaced, channel.ID)
	}
	for _, id := range replaced {
		for _, row := range p.rows[id] {
			net.count(row, -1)
			p.bytes -= entryBytes + int64(len(row))
		}
		delete(p.rows, id)
	}
	for i, owner := range owners {
		net.key = synopsis.AppendRow(net.key[:0], rows, i)
		row := string(net.key)
		net.count(row, 1)
		p.rows[owner], p.bytes = append(p.rows[owner], row), p.bytes+entryBytes+int64(len(row))
	}
	return net
}

// Bytes estimates its memory.
func (p *Parts) Bytes() int64 { return p.bytes }
