package spool

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rankprof/rankprof/internal/base/regular"
)

const (
	pollInterval = 100 * time.Millisecond
	// retryInterval spares a full disk the same attempt ten times a second.
	retryInterval = 10 * time.Second
)

// A Mover takes a spool's files to their destination. Hidden ones are scratch files, and stay.
type Mover struct {
	Spool       *Spool
	Destination string
	// IsComplete reports whether a file will not be written any more, while the program still runs.
	IsComplete func(name string) bool
	// Prepare may change a file before it is moved.
	Prepare func(path string)

	ending   chan struct{}
	result   chan error
	progress meter
}

// Start begins to move files. Only the goroutine that it starts ever touches the destination.
func (m *Mover) Start() {
	m.ending = make(chan struct{})
	m.result = make(chan error, 1)
	go func() {
		defer func() {
			if fault := recover(); fault != nil {
				m.result <- fmt.Errorf("a fault in rankprof: %v", fault)
			}
		}()
		_ = os.MkdirAll(m.Destination, 0o777) // moveAll tries again, and tells
		for {
			pause := pollInterval
			if m.moveAll(m.IsComplete) != nil {
				pause = retryInterval
			}
			select {
			case <-time.After(pause):
			case <-m.ending:
				m.result <- m.moveAll(func(string) bool { return true })
				return
			}
		}
	}()
}

// Finish moves all that is left, and removes the spool. It gives up once nothing has moved for as long as patience.
// The files then stay in the spool. One that is still in use stays too, or its user would make it anew, open to all.
func (m *Mover) Finish(patience time.Duration, isInUse bool) error {
	close(m.ending)
	if len(m.files()) == 0 {
		patience = time.Second // only the empty destination is at stake
	}
	if err := m.wait(patience); err != nil && len(m.files()) > 0 {
		return fmt.Errorf("cannot move its files to the run folder (%w); they are in %s", err, m.Spool.Folder)
	}
	if !isInUse {
		m.Spool.Remove()
	}
	return nil
}

func (m *Mover) wait(patience time.Duration) error {
	for {
		before := m.progress.Load()
		select {
		case err := <-m.result:
			return err
		case <-time.After(patience):
			if m.progress.Load() == before {
				return errors.New("it does not answer")
			}
		}
	}
}

// files lists what is to be moved, by paths within the spool. A cleaner may remove the spool at any time.
func (m *Mover) files() (names []string) {
	_ = fs.WalkDir(os.DirFS(m.Spool.Folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch isHidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case !isHidden && entry.Type().IsRegular():
			names = append(names, name)
		}
		return nil
	})
	return names
}

func (m *Mover) moveAll(isComplete func(name string) bool) error {
	var failures []error
	for _, name := range m.files() {
		if isComplete(name) {
			failures = append(failures, m.move(name))
		}
	}
	return errors.Join(failures...)
}

func (m *Mover) move(name string) error {
	from := filepath.Join(m.Spool.Folder, name)
	to := filepath.Join(m.Destination, name)
	m.Prepare(from)
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	info, err := Copy(from, to, func(source *os.File) io.Reader { return io.TeeReader(source, &m.progress) })
	if err != nil {
		return err
	}
	m.removeIfSame(from, info)
	return nil
}

// removeIfSame spares a better file that the program has meanwhile put in the place of the one that was copied.
// Renaming first takes hold of whichever is there.
func (m *Mover) removeIfSame(path string, copied fs.FileInfo) {
	held := filepath.Join(m.Spool.Folder, ".moved")
	if err := os.Rename(path, held); err != nil {
		return // the spool is gone, and the file is safe
	}
	if now, err := os.Stat(held); err == nil && !os.SameFile(now, copied) {
		_ = os.Link(held, path) // which fails only if there is a still better one
	}
	_ = os.Remove(held)
}

// A meter counts the bytes that are written to it.
type meter struct{ atomic.Int64 }

func (m *meter) Write(data []byte) (int, error) {
	m.Add(int64(len(data)))
	return len(data), nil
}

// Copy makes or replaces a file in one step, so that a kill leaves either the old one or the new one. It gets what
// read gives of the source, and the source's mode. The result describes the source.
func Copy(from, to string, read func(source *os.File) io.Reader) (fs.FileInfo, error) {
	source, err := os.Open(from)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }()
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	return info, writeWhole(to, read(source), info.Mode())
}

func writeWhole(path string, content io.Reader, mode fs.FileMode) error {
	return regular.Replace(path, mode, func(file *os.File) error {
		_, err := io.Copy(file, content)
		return err
	})
}
