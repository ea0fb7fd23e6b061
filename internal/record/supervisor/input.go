package supervisor

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// input is this process's stdin, for a command that runs several times and must read the same each time.
// A file is wound back. What comes from a pipe is kept in a nameless temporary file, and only as fast as the command
// takes it. A nil input is stdin as it is.
type input struct {
	start int64 // in a regular file
	// The rest is for a pipe.
	isPipe  bool
	spool   *os.File
	size    int64
	atEnd   bool
	fault   error // why the spool is not whole
	feed    int   // the write end of the running program's stdin, or none
	offset  int64
	pending []byte
	buffer  [64 << 10]byte
}

// newInput returns nil for a terminal or a device, which each run can have as it is.
func newInput() *input {
	info, err := os.Stdin.Stat()
	if err != nil || info.Mode()&os.ModeDevice != 0 || info.IsDir() {
		return nil
	}
	in := &input{feed: none}
	in.start, err = unix.Seek(unix.Stdin, 0, io.SeekCurrent)
	in.isPipe = err != nil
	if in.isPipe {
		in.spool, in.fault = os.CreateTemp("", "rankprof-stdin")
	}
	if in.spool != nil {
		in.fault = os.Remove(in.spool.Name())
	}
	return in
}

// begin returns the descriptor that is to be a program's stdin, or none for our own.
func (in *input) begin() int {
	if in == nil {
		return none
	}
	if !in.isPipe {
		_, _ = unix.Seek(unix.Stdin, in.start, io.SeekStart) // it has worked before
		return none
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		in.fault = err
		return none
	}
	_ = unix.SetNonblock(ends[1], true) // cannot fail
	in.feed = ends[1]
	in.offset = 0
	return ends[0]
}

// end says why a further run would not get the same input, if it would not.
func (in *input) end() string {
	if in == nil {
		return ""
	}
	in.stopFeeding()
	if in.fault == nil {
		return ""
	}
	return fmt.Sprintf("stdin could not be kept for another pass: %v", in.fault)
}

func (in *input) stopFeeding() {
	closeAll(in.feed)
	in.feed = none
	in.pending = nil
}

func (in *input) watched() unix.PollFd {
	switch {
	case in == nil || in.feed == none:
		return readable(none)
	case len(in.pending) > 0 || in.offset < in.size || in.atEnd:
		return writable(in.feed)
	}
	return readable(unix.Stdin)
}

// pump moves one piece on, if that takes no waiting.
func (in *input) pump() {
	if in == nil || in.feed == none || !isReady(in.watched(), 0) {
		return
	}
	switch {
	case len(in.pending) > 0:
		n, err := unix.Write(in.feed, in.pending)
		in.pending = in.pending[max(n, 0):]
		if err == unix.EPIPE {
			in.stopFeeding()
		}
	case in.offset < in.size:
		n, _ := in.spool.ReadAt(in.buffer[:min(in.size-in.offset, int64(len(in.buffer)))], in.offset)
		in.pending = in.buffer[:n]
		in.offset += int64(n)
	case in.atEnd:
		in.stopFeeding()
	default:
		in.readStdin()
	}
}

func (in *input) readStdin() {
	n, err := unix.Read(unix.Stdin, in.buffer[:])
	if n <= 0 {
		in.atEnd = err != unix.EAGAIN && err != unix.EINTR
		return
	}
	in.pending = in.buffer[:n]
	if in.fault == nil {
		_, in.fault = in.spool.WriteAt(in.pending, in.size)
	}
	if in.fault == nil {
		in.size += int64(n)
		in.offset = in.size
	}
}
