package disktest

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"lacuna/archive/internal/disk"
)

const sectorSize = 512

// node is a file, or a directory if it has names.
type node struct {
	// data is on the medium, and changes are not yet.
	data    []byte
	changes []disk.Op
	// names is what the directory lists: the synced names, changed by links.
	names, synced map[string]*node
	links         []link
}

type link struct {
	name string
	to   *node
}

func newDirectory() *node { return &node{names: map[string]*node{}, synced: map[string]*node{}} }

func (n *node) sync() {
	for _, change := range n.changes {
		if change.Kind == disk.OpTruncate {
			n.resize(int(change.Offset))
		} else {
			n.write(int(change.Offset), change.Data)
		}
	}
	n.changes, n.links, n.synced = nil, nil, maps.Clone(n.names)
}

func (n *node) resize(size int) {
	n.data = append(n.data, make([]byte, max(0, size-len(n.data)))...)[:size]
}

func (n *node) write(offset int, data []byte) {
	n.resize(max(len(n.data), offset+len(data)))
	copy(n.data[offset:], data)
}

// settle puts some of a file's changes on the medium, and forgets the others. It shares SQLite's
// assumption that a write harms no byte outside its range.
func (n *node) settle(random *rand.Rand) {
	// With even odds a transaction would never be nearly whole, which is the case that is hard to judge.
	odds := []float64{0, 0.01, 0.1, 0.5, 1}[random.IntN(5)]
	for _, change := range n.changes {
		if change.Kind == disk.OpTruncate {
			if random.IntN(2) == 0 {
				n.resize(int(change.Offset))
			}
			continue
		}
		for offset, rest := int(change.Offset), change.Data; len(rest) > 0; {
			part := rest[:min(len(rest), sectorSize-offset%sectorSize)]
			if random.Float64() >= odds {
				n.write(offset, part)
			} else if random.IntN(2) == 0 {
				n.write(offset, torn(part, random))
			}
			offset, rest = offset+len(part), rest[len(part):]
		}
	}
	n.changes = nil
}

// torn returns the start of a sector's new bytes, or noise in their place.
func torn(part []byte, random *rand.Rand) []byte {
	if random.IntN(2) == 0 {
		return part[:random.IntN(len(part))]
	}
	noise := make([]byte, len(part))
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	return noise
}

// recover decides what a power cut leaves, and writes that to a path.
func (n *node) recover(path string, random *rand.Rand) error {
	if n.names == nil {
		n.settle(random)
		return os.WriteFile(path, n.data, 0o600)
	}
	for _, l := range n.links {
		if random.IntN(2) == 0 {
			n.synced[l.name] = l.to
		}
	}
	n.names, n.links = maps.Clone(n.synced), nil
	err := os.Mkdir(path, 0o700)
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		if child := n.names[name]; child != nil && err == nil {
			err = child.recover(filepath.Join(path, name), random)
		}
	}
	return err
}
