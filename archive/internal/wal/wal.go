// Package wal tells damage in SQLite's write-ahead log from a torn last write.
//
// The log is a header and then frames, of a page each. The last frame of a transaction is its
// commit frame. (https://sqlite.org/fileformat2.html#the_write_ahead_log)
//
//	header   magic | version | page size | restarts | salt, 8 bytes | checksum, 8 bytes
//	frame    page number | 0, or in a commit frame the database's pages | salt | checksum | page
//
// Each checksum continues from the one before. SQLite reads up to the first that is wrong, and
// drops the rest without a word, since a crash leaves just that: frames of the last transaction
// missing in any order, among stale ones.
//
// But a transaction is begun only once the one before is synced. So a whole commit frame, with a
// whole frame that continues from it, proves that all before them was once on disk. Less proves
// nothing: a torn transaction may have its commit frame, and a failed one may have left frames
// beyond it.
package wal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"

	"lacuna/archive/internal/disk"
)

const (
	// pageSize is SQLite's default, which every archive has.
	pageSize        = 4096
	headerSize      = 32
	frameHeaderSize = 24
	frameSize       = frameHeaderSize + pageSize
)

// Finding is what a log holds.
type Finding struct {
	// Sound is the length of the part that SQLite will replay.
	Sound int64
	// Damaged says that the frame or header at Offset is wrong, though it was once synced.
	Damaged bool
	Offset  int64
	// Lost counts the transactions that can be made out from there on.
	Lost int
}

// Inspect reads the log of a database, which a server may be writing.
func Inspect(database string) (Finding, error) {
	// A frame that is read while it is written looks damaged, but not twice.
	for last := (scan{}); ; {
		s, err := read(database)
		if errors.Is(err, fs.ErrNotExist) {
			return Finding{}, nil
		} else if err != nil || !s.Damaged || (last.Damaged && s.salt == last.salt && s.Offset == last.Offset) {
			return s.Finding, err
		}
		last = s
	}
}

type scan struct {
	Finding
	salt [8]byte
}

func read(database string) (s scan, _ error) {
	broken, afterCommit := false, false
	err := eachFrame(database, func(f frame) error {
		s.salt = f.salt
		if !broken && (!f.whole || !f.soundHeader) {
			if broken = true; f.soundHeader {
				s.Offset = f.offset
			}
		}
		s.Damaged = s.Damaged || (broken && afterCommit && f.whole)
		afterCommit = broken && f.whole && f.commits
		if !broken && f.commits {
			s.Sound = f.offset + frameSize
		} else if f.commits {
			s.Lost++
		}
		return nil
	})
	if err == nil && s.Damaged && s.Offset == 0 {
		s.Damaged, err = holdsNews(database)
	}
	return s, err
}

// holdsNews reports whether the database lacks something that is in the log. A header is
// overwritten, and so can be torn, only when it lacks nothing.
func holdsNews(database string) (news bool, err error) {
	file, err := disk.Open(database)
	if err != nil {
		return false, err
	}
	// Pages count once their transaction is proven, and are known if the database has any version of them.
	var unproven []uint32
	proven, known := map[uint32]bool{}, map[uint32]bool{}
	stored, afterCommit := make([]byte, pageSize), false
	err = eachFrame(database, func(f frame) error {
		if f.whole && afterCommit {
			for _, number := range unproven {
				proven[number] = true
			}
			unproven = nil
		}
		if afterCommit = f.whole && f.commits; !f.whole {
			return nil
		}
		unproven = append(unproven, f.number)
		_, err := file.ReadAt(stored, int64(f.number-1)*pageSize)
		// The database may have shrunk since.
		if errors.Is(err, io.EOF) || bytes.Equal(stored, f.page) {
			known[f.number], err = true, nil
		}
		return err
	})
	for number := range proven {
		news = news || !known[number]
	}
	return news, errors.Join(err, file.Close())
}

type frame struct {
	offset int64
	number uint32
	page   []byte
	// whole says that it has the log's salt, and a checksum that continues from the frame before.
	whole, commits bool
	// These are the log's.
	salt        [8]byte
	soundHeader bool
}

func eachFrame(database string, visit func(frame) error) (err error) {
	file, err := disk.Open(database + "-wal")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	in, data := bufio.NewReaderSize(file.Reader(), 32*frameSize), make([]byte, frameSize)
	if _, err := io.ReadFull(in, data[:headerSize]); err != nil {
		return unlessAtEnd(err)
	}
	// The magic number's last bit gives the order of the bytes that are summed.
	var order binary.ByteOrder = binary.LittleEndian
	if data[3]&1 == 1 {
		order = binary.BigEndian
	}
	stored, computed := storedSum(data[24:]), sum{}.over(data[:24], order)
	f := frame{offset: headerSize, page: data[frameHeaderSize:], salt: [8]byte(data[16:]), soundHeader: stored == computed}
	if !f.soundHeader {
		order = binary.NativeEndian
	}
	for ; ; f.offset += frameSize {
		if _, err := io.ReadFull(in, data); err != nil {
			return unlessAtEnd(err)
		}
		if !f.soundHeader && f.offset == headerSize {
			f.salt = [8]byte(data[8:])
		}
		salted, claimed := [8]byte(data[8:]) == f.salt, storedSum(data[16:])
		next := stored.over(data[:8], order).over(f.page, order)
		if next != claimed && salted {
			// What is wrong with the frame before may be its checksum.
			if other := computed.over(data[:8], order).over(f.page, order); other == claimed {
				next = other
			}
		}
		f.number, f.commits = binary.BigEndian.Uint32(data), salted && binary.BigEndian.Uint32(data[4:]) != 0
		f.whole, stored, computed = salted && next == claimed && f.number > 0, claimed, next
		if err := visit(f); err != nil {
			return err
		}
	}
}

func unlessAtEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

type sum [2]uint32

func storedSum(data []byte) sum {
	return sum{binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])}
}

func (s sum) over(data []byte, order binary.ByteOrder) sum {
	for ; len(data) > 0; data = data[8:] {
		s[0] += order.Uint32(data) + s[1]
		s[1] += order.Uint32(data[4:]) + s[0]
	}
	return s
}
