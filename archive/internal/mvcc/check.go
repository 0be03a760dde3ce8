package mvcc

import (
	"slices"

	"lacuna/archive/internal/series"
	"lacuna/internal/sqlerr"
	"lacuna/internal/vector"
)

// CheckIndexes holds each unique index of a table against its rows.
func (c *Content) CheckIndexes() error {
	r := c.readKeys()
	defer r.release()
	for _, index := range c.Def.Unique {
		var indexed int64
		sound := true
		err := eachDifference(&c.Def.Layout, series.Series{}, c.Rows(TableRows), func(_, rows *vector.Batch) error {
			for _, entry := range c.Def.entriesOf(index, series.All(rows)) {
				ids, err := r.candidates(index, entry.hash)
				if err != nil {
					return err
				}
				indexed, sound = indexed+1, sound && slices.Contains(ids, entry.id)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if !sound || indexed != c.Peek(uint32(index.ID)).Count() {
			return sqlerr.New(sqlerr.DataCorrupted, "index %q does not agree with table %q", index.Name, c.Def.Relation.Name).
				WithHint("Drop the index and create it again.")
		}
	}
	return nil
}
