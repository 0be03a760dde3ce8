package disk

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	scratchPrefix = ".lacuna-partial-"
	scratchLock   = "in-use"
)

// Scratch is a directory for files that are not yet whole. Its maker holds a lock in it,
// by which others tell whether it was abandoned.
type Scratch struct {
	Dir  string
	lock io.Closer
}

// NewScratch makes a Scratch in a directory, having removed those abandoned there.
func NewScratch(parent string) (*Scratch, error) {
	RemoveAbandoned(parent)
	for {
		s := &Scratch{Dir: filepath.Join(parent, scratchPrefix+rand.Text())}
		if err := Mkdir(s.Dir); err != nil {
			return nil, err
		}
		// Until it is locked, another process may take it for abandoned.
		err := s.claim()
		if err == nil {
			return s, nil
		} else if !errors.Is(err, ErrLocked) && !errors.Is(err, fs.ErrNotExist) {
			return nil, errors.Join(err, Remove(s.Dir))
		}
	}
}

func (s *Scratch) claim() (err error) {
	path := filepath.Join(s.Dir, scratchLock)
	if s.lock, err = Lock(path); err == nil && !Exists(path) {
		err = errors.Join(fs.ErrNotExist, s.lock.Close())
	}
	return err
}

// Close removes the directory. If it cannot, the next run will, so that is no reason to fail this one.
func (s *Scratch) Close() {
	_ = Remove(s.Dir)
	_ = s.lock.Close()
}

// RemoveAbandoned removes what killed processes have left in a directory, as far as it may.
func RemoveAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		s := &Scratch{Dir: filepath.Join(parent, entry.Name())}
		if entry.IsDir() && strings.HasPrefix(entry.Name(), scratchPrefix) && isOurs(entry) && s.claim() == nil {
			s.Close()
		}
	}
}
