package input

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// writerPatience is how long a named pipe may be without a writer. One that has a writer may be silent for any time.
const writerPatience = 2 * time.Second

// Open opens a regular file. It refuses any other, on which a reader could wait for ever.
// consumed, unless nil, is raised by each byte that is taken from the disk.
func Open(path string, consumed *atomic.Int64) (*File, error) { return open(path, 0, consumed) }

// OpenPipe is Open for a pipe that the user has named. One that no program writes to is empty.
func OpenPipe(path string, consumed *atomic.Int64) (*File, error) {
	return open(path, fs.ModeNamedPipe, consumed)
}

func open(path string, kind fs.FileMode, consumed *atomic.Int64) (*File, error) {
	// Without O_NONBLOCK, the opening itself of a named pipe waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().Type() != kind {
		err = &fs.PathError{Op: "open", Path: path, Err: NotRegular(info.Mode())}
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	if kind == fs.ModeNamedPipe {
		awaitWriter(file)
	}
	f := From(file, consumed)
	f.Path = path
	f.Packed = f.Packed || kind == fs.ModeNamedPipe
	f.closers = append(f.closers, func() { _ = file.Close() })
	return f, nil
}

// awaitWriter returns when there is something to read, or the patience is spent.
func awaitWriter(pipe *os.File) {
	descriptors := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLIN}}
	for deadline := time.Now().Add(writerPatience); time.Now().Before(deadline); {
		if _, err := unix.Poll(descriptors, int(time.Until(deadline).Abs().Milliseconds())); err != unix.EINTR {
			return
		}
	}
}

// NotRegular says what a file is instead.
func NotRegular(mode fs.FileMode) error {
	switch {
	case mode.IsDir():
		return errors.New("it is a folder")
	case mode&fs.ModeNamedPipe != 0:
		return errors.New("it is a pipe")
	case mode&fs.ModeSocket != 0:
		return errors.New("it is a socket")
	case mode&fs.ModeDevice != 0:
		return errors.New("it is a device")
	}
	return errors.New("it has changed its kind")
}
