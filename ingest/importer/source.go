package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"lacuna/ingest/records"
)

// source is a file that can be read more than once.
type source struct {
	file *os.File
	size int64
	// path is empty if the bytes came from a pipe.
	path string
}

func openSource(path string, stdin io.Reader) (*source, error) {
	if path == "-" {
		return spool(stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		// The size is fixed here, so that every pass sees the same rows of a log that is still growing.
		return &source{file: file, size: info.Size(), path: path}, nil
	}
	defer func() { _ = file.Close() }() // It was only read.
	if err != nil {
		return nil, err
	}
	return spool(file)
}

// spool copies a pipe to a temporary file that has no name, and so can't be left behind.
func spool(pipe io.Reader) (*source, error) {
	file, err := os.CreateTemp("", "lacuna-import-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // Where an open file can't be removed, close tries again.
	s := &source{file: file}
	if s.size, err = io.Copy(file, pipe); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *source) close() {
	if err := s.file.Close(); s.path == "" && !errors.Is(err, os.ErrClosed) {
		_ = os.Remove(s.file.Name()) // It is usually gone already.
	}
}

// streamName is a file's name, without its extensions.
func streamName(path string) string {
	name := filepath.Base(path)
	if strings.EqualFold(filepath.Ext(name), ".gz") {
		name = name[:len(name)-len(".gz")]
	}
	return records.SnakeCase(strings.TrimSuffix(name, filepath.Ext(name)))
}

// progress shows how much of the file a pass has read: on one line of a terminal, or now and then in a log.
type progress struct {
	log         io.Writer
	interactive bool
	stage       string
	size        int64
	due         time.Time
	shown       bool
}

const (
	terminalInterval = 200 * time.Millisecond
	logInterval      = 5 * time.Second
)

func (p *progress) update(read int64) {
	now, interval := time.Now(), logInterval
	if p.interactive {
		interval = terminalInterval
	}
	if now.Before(p.due) {
		return
	}
	first := p.due.IsZero()
	if p.due = now.Add(interval); first {
		return
	}
	line := fmt.Sprintf("%s: %d%% of %.1f MB", p.stage, 100*read/max(p.size, 1), float64(p.size)/1e6)
	if p.shown = p.interactive; p.interactive {
		fmt.Fprintf(p.log, "\r\x1b[K%s", line)
	} else {
		fmt.Fprintln(p.log, line)
	}
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(p.log, "\r\x1b[K")
		p.shown = false
	}
}

func (p *progress) watch(ctx context.Context, source *io.SectionReader) io.ReadCloser {
	return &watchedReader{ctx: ctx, source: source, progress: p}
}

type watchedReader struct {
	ctx      context.Context
	source   *io.SectionReader
	progress *progress
	read     int64
}

func (r *watchedReader) Read(buffer []byte) (int, error) { return r.count(r.source.Read(buffer)) }

func (r *watchedReader) ReadAt(buffer []byte, offset int64) (int, error) {
	return r.count(r.source.ReadAt(buffer, offset))
}

func (r *watchedReader) count(n int, err error) (int, error) {
	r.read += int64(n)
	r.progress.update(min(r.read, r.Size()))
	return n, cmp.Or(r.ctx.Err(), err)
}

func (r *watchedReader) Size() int64  { return r.source.Size() }
func (r *watchedReader) Close() error { return nil }
