package rundir

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/base/regular"
)

// A logFile reads parts of a log by the offsets that ReadLog found.
//
// The recorder of a running rank may put a thinned edition in the log's place, in which those offsets mean nothing.
// So the logs of running ranks are held open, as many as is safe. Any other is opened for each reading, and known again
// by the checksum of its header, which differs between editions.
type logFile struct {
	path    string
	edition uint32
	held    *os.File // closed by the collector; may be nil
}

// ErrReplaced says that the events which were asked for may no longer be in the log.
var ErrReplaced = errors.New("the running job has thinned it out since it was opened; try again")

// maxHeld leaves most descriptors for other uses.
var maxHeld = sync.OnceValue(func() int32 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // without it, none is held
	return int32(min(limit.Cur/4, 4096))
})

var heldFiles atomic.Int32

func (f *logFile) hold(file *os.File) bool {
	release := func(struct{}) { heldFiles.Add(-1) }
	if heldFiles.Add(1) > maxHeld() {
		release(struct{}{})
		return false
	}
	f.held = file
	runtime.AddCleanup(file, release, struct{}{})
	return true
}

func editionOf(file io.ReaderAt) uint32 {
	var checksum [4]byte
	_, _ = file.ReadAt(checksum[:], int64(len(blockMagic))) // what cannot be read has edition 0, and no blocks
	return binary.LittleEndian.Uint32(checksum[:])
}

func openSized(path string) (*os.File, int64, error) {
	file, err := regular.Open(path)
	if err != nil {
		return nil, 0, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

// use calls read with the edition that was indexed. Its errors name the file.
func (f *logFile) use(read func(io.ReaderAt) error) error {
	file := f.held
	// NFS drops a file that another node has replaced, even if it is open here.
	if file == nil || editionOf(file) != f.edition {
		var err error
		if file, err = regular.Open(f.path); err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if editionOf(file) != f.edition {
			return fmt.Errorf("%s: %w", f.path, ErrReplaced)
		}
	}
	if err := read(file); err != nil {
		return fmt.Errorf("%s: %w", f.path, regular.Cause(err))
	}
	return nil
}

// scanSpan is scanBlocks for a part that was whole when it was indexed.
func scanSpan(file io.ReaderAt, part span, visit func(block)) error {
	at := part.start
	err := scanBlocks(file, part, func(b block) {
		if b.offset == at {
			at = b.end()
			visit(b)
		}
	})
	if err == nil && at != part.end {
		return fmt.Errorf("it has changed at offset %d since it was opened", at)
	}
	return err
}

func scanSpans(file io.ReaderAt, parts spans, visit func(block)) error {
	for _, part := range parts {
		if err := scanSpan(file, part, visit); err != nil {
			return err
		}
	}
	return nil
}

// scanAnyEdition is for samples and telemetry, of which each edition tells the whole run.
func (f *logFile) scanAnyEdition(parts spans, visit func(block)) error {
	err := f.use(func(file io.ReaderAt) error { return scanSpans(file, parts, visit) })
	if errors.Is(err, ErrReplaced) {
		return scanFile(f.path, visit)
	}
	return err
}

func scanFile(path string, visit func(block)) error {
	file, err := regular.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return scanBlocks(file, span{0, math.MaxInt64}, visit)
}
