package input

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/base/regular"
)

// writerPatience is how long a named pipe may be without a writer. One that has a writer may be silent for any time.
const writerPatience = 2 * time.Second

// Open opens a regular file. It refuses any other, on which a reader could wait for ever.
func Open(path string) (*File, error) { return open(path, 0) }

// OpenPipe is Open for a pipe that the user has named. One that no program writes to is empty.
func OpenPipe(path string) (*File, error) {
	return open(path, fs.ModeNamedPipe)
}

func open(path string, kind fs.FileMode) (*File, error) {
	// Without O_NONBLOCK, the opening itself of a named pipe waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().Type() != kind {
		err = &fs.PathError{Op: "open", Path: path, Err: cmp.Or(regular.Check(info), errors.New("it is no longer a pipe"))}
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	isPipe := kind == fs.ModeNamedPipe
	if isPipe {
		isReadable(file, writerPatience)
	}
	f := From(file)
	f.Path = path
	f.Packed = f.Packed || isPipe
	f.HadNoWriter = isPipe && len(f.Head) == 0 && !isReadable(file, 0)
	f.closers = append(f.closers, func() { _ = file.Close() })
	return f, nil
}

// isReadable waits until a pipe holds something, or a writer has come and gone.
func isReadable(pipe *os.File, patience time.Duration) bool {
	descriptors := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLIN}}
	deadline := time.Now().Add(patience)
	for {
		ready, err := unix.Poll(descriptors, int(max(0, time.Until(deadline).Milliseconds())))
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
