package store

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"

	"lacuna/archive/internal/block"
)

// A blob's checksum cannot show that a row is missing, is under another key, or is an older
// version of itself, and SQLite's pages have none. So each write leaves a tally of all rows of
// the tables that a start reads whole. A write that appends to the log puts it in its last row
// there, which costs no further page; any other puts it in an entry.

// kindTally is the kind of that entry, which is not itself counted.
const kindTally = "tally"

type table uint8

const (
	entriesTable table = iota
	channelsTable
	manifestTable
	logTable
)

var tableNames = [...]string{"entries", "channels", "manifest", "log"}

type tally struct {
	// writes counts the transactions that changed these tables, the last at a time in seconds.
	writes uint64
	at     uint32
	// sums adds up the hashes of each table's rows.
	sums [len(tableNames)]uint32
}

const tallyBytes = 12 + 4*len(tableNames) + crc32.Size

func (t tally) encode() []byte {
	data := binary.LittleEndian.AppendUint64(make([]byte, 0, tallyBytes), t.writes)
	data = binary.LittleEndian.AppendUint32(data, t.at)
	for _, sum := range t.sums {
		data = binary.LittleEndian.AppendUint32(data, sum)
	}
	return block.AppendChecksum(data, 0)
}

func decodeTally(data []byte) (t tally, _ error) {
	if _, err := block.Verify(data, 0); err != nil || len(data) != tallyBytes {
		return t, block.ErrChecksum
	}
	t.writes, t.at = binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint32(data[8:])
	for i := range t.sums {
		t.sums[i] = binary.LittleEndian.Uint32(data[12+4*i:])
	}
	return t, nil
}

func (t tally) time() string { return time.Unix(int64(t.at), 0).UTC().Format(time.DateTime) + " UTC" }

// hashRow covers a row's other columns, and through the checksum at its end its blob.
func hashRow(name string, first, second int64, blob []byte) uint32 {
	data := binary.LittleEndian.AppendUint64([]byte(name), uint64(first))
	data = binary.LittleEndian.AppendUint64(data, uint64(second))
	return crc32.ChecksumIEEE(append(data, blob[max(0, len(blob)-crc32.Size):]...))
}

// hashes remembers what each row adds to its sum, so that replacing it takes no read.
type hashes struct {
	entries  map[string]uint32
	channels map[[2]uint32]uint32
	manifest map[int64]uint32
	// log has the sum for each key, whose rows are deleted together.
	log map[LogKey]uint32
}

func entryName(kind, key string) string { return kind + "\x00" + key }

// count notes that a row now has a hash, or with present false that it is gone.
func count[K comparable](tx *Tx, in table, rows map[K]uint32, key K, hash uint32, present bool) {
	old, was := rows[key]
	tx.undo = append(tx.undo, func() { put(rows, key, old, was) })
	put(rows, key, hash, present)
	tx.tally.sums[in] += rows[key] - old
}

func put[K comparable](rows map[K]uint32, key K, hash uint32, present bool) {
	if present {
		rows[key] = hash
	} else {
		delete(rows, key)
	}
}

// putTally ends a transaction that has changed something.
func (tx *Tx) putTally() {
	tx.tally.writes, tx.tally.at = tx.tally.writes+1, uint32(time.Now().Unix())
	if tx.lastLog != nil {
		tx.flushLog(tx.tally.encode())
	} else {
		tx.exec("INSERT OR REPLACE INTO entries VALUES (?, '', ?)", kindTally, tx.tally.encode())
	}
}

// recount reads the hashes of all rows, and their sums.
func (s *Store) recount() error {
	h := hashes{map[string]uint32{}, map[[2]uint32]uint32{}, map[int64]uint32{}, map[LogKey]uint32{}}
	s.hashes, s.tally = h, tally{}
	for in, query := range [...]string{
		entriesTable:  "SELECT kind || char(0) || key, 0, 0, substr(value, -4) FROM entries WHERE kind <> '" + kindTally + "' AND typeof(kind) || typeof(key) = 'texttext'",
		channelsTable: "SELECT '', relation, channel, substr(state, -4) FROM " + s.channelRows(),
		manifestTable: "SELECT coalesce(substr(pages, -4), ''), relation, block, substr(live, -4) FROM " + s.manifestRows(),
		logTable:      "SELECT '', relation, commit_number, substr(record, -4) FROM log",
	} {
		var name string
		var relation sql.NullInt64
		var number int64
		var end sql.RawBytes
		err := each(s.readers, query, nil, func(rows *sql.Rows) error {
			if err := rows.Scan(&name, &relation, &number, &end); err != nil {
				return err
			}
			hash := hashRow(name, relation.Int64, number, end)
			s.tally.sums[in] += hash
			switch table(in) {
			case entriesTable:
				h.entries[name] = hash
			case channelsTable:
				h.channels[[2]uint32{uint32(relation.Int64), uint32(number)}] = hash
			case manifestTable:
				if h.manifest[number] = hash; !relation.Valid {
					return damaged(errors.New("it is missing"), "block %d", number)
				}
			case logTable:
				h.log[LogKey(relation.Int64)] += hash
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// storedTally returns the tally of the last write.
func (s *Store) storedTally() (last tally, _ error) {
	const query = "SELECT (SELECT value FROM entries WHERE kind = ?) UNION ALL SELECT * FROM (SELECT tally FROM log WHERE tally NOTNULL ORDER BY id DESC LIMIT 1)"
	err := each(s.readers, query, []any{kindTally}, func(rows *sql.Rows) error {
		var data []byte
		if err := rows.Scan(&data); err != nil {
			return err
		}
		t, err := decodeTally(data)
		if err != nil {
			return damaged(err, "the tally of %q", s.path)
		}
		if t.writes >= last.writes {
			last = t
		}
		return nil
	})
	return last, err
}
