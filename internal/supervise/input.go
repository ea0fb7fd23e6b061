package supervise

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// Input is this process's stdin, for a command that runs several times and must read the same each time.
// A file is wound back. What comes from a pipe is kept in a nameless file, and only as fast as the command takes it.
type Input struct {
	start int64    // in a regular file
	spool *os.File // nil for a regular file
	size  atomic.Int64
	fault atomic.Pointer[error]

	reading sync.Mutex
	atEnd   bool
}

// NewInput returns nil for a terminal or a device, which each run can have as it is.
func NewInput(spoolDir string) *Input {
	info, err := os.Stdin.Stat()
	if err != nil || info.Mode()&fs.ModeDevice != 0 || info.IsDir() {
		return nil
	}
	in := &Input{}
	if in.start, err = os.Stdin.Seek(0, io.SeekCurrent); err == nil {
		return in
	}
	if in.spool, err = os.CreateTemp(spoolDir, ".stdin"); err == nil {
		err = os.Remove(in.spool.Name())
	}
	if err != nil {
		in.spool = nil
		in.fault.Store(&err)
	}
	return in
}

// Err says why a further run would not get the same input.
func (in *Input) Err() error {
	if in == nil || in.fault.Load() == nil {
		return nil
	}
	return fmt.Errorf("stdin could not be kept for another pass: %w", *in.fault.Load())
}

// A feed is one run's pipe. The zero feed is stdin itself.
type feed struct {
	ends [2]int
	from *Input
}

func (in *Input) open() (f feed) {
	switch {
	case in == nil:
	case in.spool == nil:
		_, _ = os.Stdin.Seek(in.start, io.SeekStart) // it has worked before, or Err says so
	default:
		if err := syscall.Pipe2(f.ends[:], syscall.O_CLOEXEC); err != nil {
			in.fault.Store(&err)
			return feed{}
		}
		f.from = in
	}
	return f
}

func (f feed) descriptor() uintptr { return uintptr(f.ends[0]) }

func (f feed) descriptors() [2]uintptr {
	if f.from == nil {
		const none = ^uintptr(0)
		return [2]uintptr{none, none}
	}
	return [2]uintptr{uintptr(f.ends[0]), uintptr(f.ends[1])}
}

// started feeds the pipe until the input ends or its readers have.
func (f feed) started() {
	if f.from == nil {
		return
	}
	_ = syscall.Close(f.ends[0])
	go func() {
		pipe := os.NewFile(uintptr(f.ends[1]), "stdin")
		defer func() { _ = pipe.Close() }()
		buffer := make([]byte, 64<<10)
		for offset := int64(0); ; {
			n := f.from.readAt(buffer, offset)
			if _, err := pipe.Write(buffer[:n]); n == 0 || err != nil {
				return
			}
			offset += int64(n)
		}
	}()
}

func (in *Input) readAt(buffer []byte, offset int64) int {
	// An earlier run's feed may still be waiting for stdin, and must not hold up what is kept already.
	if offset >= in.size.Load() {
		in.reading.Lock()
		defer in.reading.Unlock()
	}
	if kept := in.size.Load() - offset; kept > 0 {
		n, _ := in.spool.ReadAt(buffer[:min(kept, int64(len(buffer)))], offset)
		return n
	}
	n := 0
	if !in.atEnd {
		n = readStdin(buffer)
	}
	if in.atEnd = n == 0; in.fault.Load() == nil {
		if _, err := in.spool.WriteAt(buffer[:n], offset); err != nil {
			in.fault.Store(&err)
		} else {
			in.size.Add(int64(n))
		}
	}
	return n
}

// readStdin also serves a pipe that another process has made non-blocking.
func readStdin(buffer []byte) int {
	for {
		n, err := unix.Read(0, buffer)
		if err != unix.EINTR && err != unix.EAGAIN {
			return max(n, 0)
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, -1)
	}
}
