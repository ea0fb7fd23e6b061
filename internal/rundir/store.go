package rundir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/base/words"
)

// A store is the file of a log, which stays within its room by giving way to thinned editions.
//
// An edition is written beside the log, and takes its place by a rename. So a kill or a full disk at any moment leaves
// a whole log, and the two files together must fit. Thinning begins a little before the log reaches its ceiling, and
// runs in the background. What is appended meanwhile is copied to the edition's end, and so takes room twice. Only
// blocks that would pass the ceiling wait for it. An edition is a fraction of the log, so the cost for each byte that
// is recorded is constant.
type store struct {
	path       string
	file       *os.File
	size, room int64
	limit      int64 // as the user gave it

	next *edition // nil unless one is being made
	// hasFailed is set once an edition could not be made in the background, and cannotThin once the last try has failed.
	hasFailed        bool
	cannotThin       error
	droppedLibraries bool
}

const editionEnding = ".new"

// editionBytes is a larger part of a small room, where the blocks that cannot be thinned out count for more.
func (s *store) editionBytes() int64 { return max(s.room/16, min(s.room/3, 256<<10)) }

func (s *store) slack() int64 { return s.room / 32 }

func (s *store) ceiling() int64 {
	if s.cannotThin != nil {
		return s.room
	}
	return s.room - s.editionBytes() - s.slack()
}

// isDue reports whether thinning should begin in the background.
func (s *store) isDue() bool {
	return s.next == nil && !s.hasFailed && s.cannotThin == nil && s.size > s.ceiling()-s.slack()
}

// fits takes up an edition that is ready, or that is needed to make room. The header always fits.
func (s *store) fits(blocks []byte) bool {
	fits := func() bool { return s.size == 0 || s.size+int64(len(blocks)) <= s.ceiling() }
	if s.next != nil && (s.next.isReady() || !fits()) {
		s.hasFailed = s.adopt() != nil
	}
	return fits()
}

// append returns the reason if it cannot.
func (s *store) append(blocks []byte) string {
	if !s.fits(blocks) {
		stop := fmt.Sprintf("the timeline stops at --max-size (%s), ", words.Bytes(s.limit))
		if s.cannotThin == nil || errors.Is(s.cannotThin, errTooSmall) {
			return stop + "which is too small to thin it out; totals are complete"
		}
		return stop + fmt.Sprintf("since it could not be thinned out (%v); totals are complete", regular.Cause(s.cannotThin))
	}
	_, err := s.file.WriteAt(blocks, s.size)
	if err != nil && s.next != nil {
		// The edition may have taken the last of the disk. Once it is done, there is more room either way.
		_ = s.file.Truncate(s.size)
		s.hasFailed = s.adopt() != nil
		_, err = s.file.WriteAt(blocks, s.size)
	}
	if err != nil {
		_ = s.file.Truncate(s.size) // a cut block would read as damage
		return fmt.Sprintf("the timeline stops where %s could not be written (%v)", filepath.Dir(s.path), regular.Cause(err))
	}
	s.size += int64(len(blocks))
	return ""
}

// An edition is one that is being made.
type edition struct {
	thinner
	logSize     int64 // when it began
	written     int64
	err         error
	done        chan struct{}
	isAbandoned atomic.Bool

	log    io.ReaderAt
	beyond []byte // blocks that follow the log's, and had no room in it
}

// begin starts to thin out the log, with further blocks after it.
func (s *store) begin(now Anchor, totals int, beyond []byte) {
	e := &edition{logSize: s.size, done: make(chan struct{}), log: s.file, beyond: beyond}
	e.thinner = thinner{source: e, size: s.size + int64(len(beyond)), limit: s.editionBytes(), now: now, totals: totals}
	s.next = e
	go func() {
		defer close(e.done)
		defer func() {
			if fault := recover(); fault != nil {
				e.err = fmt.Errorf("a fault in rankprof: %v", fault)
			}
		}()
		e.err = e.create(s.path + editionEnding)
	}()
}

func (e *edition) create(path string) error {
	file, err := createNew(path)
	if err != nil {
		return err
	}
	e.written, err = e.write(file)
	// Where blocks wait, the probe's rings would overflow during a sync. Closing tells of a full disk too.
	if err == nil && len(e.beyond) == 0 {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

// ReadAt reads the thinner's source.
func (e *edition) ReadAt(into []byte, offset int64) (count int, err error) {
	if e.isAbandoned.Load() {
		return 0, os.ErrClosed
	}
	if offset < e.logSize {
		count, err = e.log.ReadAt(into[:min(int64(len(into)), e.logSize-offset)], offset)
		if err != nil || count == len(into) {
			return count, err
		}
	}
	more, err := bytes.NewReader(e.beyond).ReadAt(into[count:], offset+int64(count)-e.logSize)
	return count + more, err
}

func (e *edition) isReady() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

// adopt waits for the edition, and puts it in the log's place. If that fails, the log is as it was.
func (s *store) adopt() (err error) {
	e := s.next
	s.next = nil
	<-e.done
	path := s.path + editionEnding
	var file *os.File
	defer func() {
		if err != nil {
			_ = file.Close()
			_ = os.Remove(path)
		}
	}()
	if e.err != nil {
		return e.err
	}
	if file, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return err
	}
	since, err := io.Copy(io.NewOffsetWriter(file, e.written), io.NewSectionReader(s.file, e.logSize, s.size-e.logSize))
	if err != nil {
		return err
	}
	if err = os.Rename(path, s.path); err != nil {
		return err
	}
	old := s.file
	if s.size > 1<<20 {
		go func() { _ = old.Close() }() // freeing a large file takes a while
	} else {
		_ = old.Close()
	}
	s.file = file
	s.size = e.written + since
	s.droppedLibraries = s.droppedLibraries || e.droppedLibraries
	return nil
}

// close gives up an edition that is under way, since the log has turned out to fit.
func (s *store) close() error {
	if s.next != nil {
		s.next.isAbandoned.Store(true)
		<-s.next.done
		s.next = nil
		_ = os.Remove(s.path + editionEnding)
	}
	s.cannotThin = os.ErrClosed
	return s.file.Close()
}
