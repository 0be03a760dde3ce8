package mvcc

import (
	"sync"
	"sync/atomic"

	"lacuna/archive"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/trie"
	"lacuna/internal/catalog"
	"lacuna/internal/ordered"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

// BytesPerChannel is about the memory that a channel with a new reading takes.
const BytesPerChannel = 640

// State is the whole archive at one moment. Everything that it reaches is immutable,
// and shared with the states before and after it.
type State struct {
	Commit   uint64
	Catalog  *Catalog
	Contents trie.Map[Content]
	Leases   trie.Map[Lease]
	Entries  Entries
	// Position is nil unless the archive follows an outside log.
	Position Position
	// Under is the committed state beneath a transaction's view, or nil.
	Under *State
	// hollow is whether Content leaves out the channels of streams.
	hollow bool
}

// Entries is the key-value area. No value is nil.
type Entries = ordered.Map[string, []byte]

// Position is how far a state has applied an outside log. It is immutable, and compared by identity.
type Position interface{ Encode() []byte }

// Content is one relation and its data.
type Content struct {
	Def *Definition
	// Parts holds a stream's channels by id, or a table's rows and then its
	// unique indexes by id.
	Parts           trie.Map[Part]
	Count, Channels int64
	Version         version
	// written sums the volume of all changes, so it tells how far two versions are apart.
	written int64
	// Listing is shared by the contents that have the same channels.
	Listing *Listing
	// whole is set if this has just some of its channels.
	whole *Content
}

// TableRows is the part that holds a table's rows.
const TableRows = 0

type Part struct {
	Rows    series.Series
	Channel *ChannelState
	version version
	// schedule is that of a channel, once a reader has needed it.
	schedule atomic.Pointer[schedule.Schedule]
}

// ChannelState is what a channel has besides its readings. Channels of several streams may share one.
type ChannelState struct {
	Key []types.Value
	// bound is the producer that last wrote to it by name, or 0.
	bound catalog.ID
	// longestResend bounds the time from any reading to its last resend.
	longestResend int64
	Deletions     schedule.Deletions
	Discarded     *schedule.Discarded
	Revisions     archive.Revisions
}

type Listing struct {
	once     sync.Once
	channels []archive.Channel
	// closed is whether the stream has no others, whatever it declares.
	closed bool
}

// Lease holds when a producer last said RENEW, and last wrote by name; 0 for never.
type Lease struct{ Renewed, Written int64 }

// version stamps what a write made. Sealing rearranges data and keeps its version, so
// equal versions mean equal rows.
type version uint64

var lastVersion atomic.Uint64

func NewVersion() version { return version(lastVersion.Add(1)) }

func NewContent(def *Definition) *Content {
	return &Content{Def: def, Version: NewVersion(), Listing: &Listing{}}
}

func (s *State) Content(id catalog.ID) *Content {
	c := s.Contents.Get(uint32(id))
	if s.hollow && c != nil && c.Def.Stream != nil {
		return c.Only(nil)
	}
	return c
}

// Rows returns the series of a part, which is empty if there is none.
func (c *Content) Rows(id uint32) series.Series { return c.Parts.Get(id).Series() }

func (p *Part) Series() series.Series { return *p.peek() }

// Peek is Rows without the copy.
func (c *Content) Peek(id uint32) *series.Series { return c.Parts.Get(id).peek() }

var noRows series.Series

func (p *Part) peek() *series.Series {
	if p == nil {
		return &noRows
	}
	return &p.Rows
}

func (p *Part) State() *ChannelState {
	if p == nil {
		return nil
	}
	return p.Channel
}

func (p *Part) SameVersion(other *Part) bool {
	return p == other || (p != nil && other != nil && p.version == other.version)
}

func (c *Content) AllParts() trie.Map[Part] {
	if c == nil {
		return trie.Map[Part]{}
	}
	return c.Parts
}

// Draft is a content being changed by one goroutine.
type Draft struct {
	Content
	edit *trie.Edit
	// Memory and Volume estimate what the changes hold in memory, and their size uncompressed.
	Memory, Volume int64
	// Relieve, if set, may spill the draft in the middle of a long change.
	Relieve func(*Draft) error
	Spilled bool
	// IsLogged is whether its one change is an insertion that is likely to be a record of the log. That sets Append, but for its contents, if it is one.
	IsLogged bool
	Append   *Append
}

func (c *Content) Draft() *Draft {
	d := &Draft{Content: *c, edit: &trie.Edit{}}
	d.Version = NewVersion()
	return d
}

// Finish ends the draft.
func (d *Draft) Finish() *Content { return new(d.Content) }

func (d *Draft) Set(id uint32, rows series.Series, channel *ChannelState) {
	d.put(id, &Part{Rows: rows, Channel: channel, version: d.Version})
}

func (d *Draft) put(id uint32, p *Part) {
	old := d.Parts.Get(id)
	if d.Def.Stream != nil || id == TableRows {
		d.Count += p.peek().Count() - old.peek().Count()
	}
	if old == nil && d.Def.Stream != nil {
		d.Listing, d.Channels = &Listing{}, d.Channels+1
	}
	d.Parts = d.Parts.Set(d.edit, id, p)
}

// NoteLastRow keeps a table from giving out the id of a row that it has.
func (c *Content) NoteLastRow() {
	if rows := c.Rows(TableRows); c.Def.Stream == nil && rows.Spans() > 0 {
		_, last, _ := rows.Bounds(rows.Spans() - 1)
		Raise(&c.Def.Registry.lastRow, last)
	}
}

// Apply removes rows from a part and adds others.
func (d *Draft) Apply(w *series.Worker, id uint32, removed, added series.Rows, channel *ChannelState) error {
	w.Grown = 0
	old := d.Parts.Get(id)
	rows, err := w.Apply(old.Series(), removed, added)
	if err != nil {
		return err
	}
	volume := series.Size(removed) + series.Size(added)
	d.Memory, d.Volume, d.written = d.Memory+w.Grown, d.Volume+volume, d.written+volume
	d.Set(id, rows, channel)
	return nil
}

// append is Apply for rows that follow all of a channel's part, and leave its state as it is.
func (d *Draft) append(w *series.Worker, id uint32, old *Part, added series.Rows) {
	w.Grown = 0
	d.Parts = d.Parts.Set(d.edit, id, &Part{Rows: w.Append(old.Rows, added), Channel: old.Channel, version: d.Version})
	volume := series.Size(added)
	d.Count, d.Memory, d.Volume, d.written = d.Count+int64(added.Len()), d.Memory+w.Grown, d.Volume+volume, d.written+volume
}
