package procfs

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// A Kept file of /proc stays open between readings, since finding it costs several times as much as reading it.
type Kept struct {
	Path string

	fd     int
	isOpen bool
}

// highestKept leaves half of the descriptors to others, however many threads are watched.
var highestKept = sync.OnceValue(func() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // cannot fail
	return int(min(limit.Cur/2, 2048))
})

// Read returns the file as it is now, in the buffer if that is large enough.
func (k *Kept) Read(buffer []byte) ([]byte, error) {
	if k.isOpen {
		if text, err := readWhole(k.fd, buffer); err == nil {
			return text, nil
		}
		k.Close() // its thread has ended, and the path may name another by now
	}
	var err error
	k.fd, err = unix.Open(k.Path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return buffer[:0], err
	}
	k.isOpen = true
	text, err := readWhole(k.fd, buffer)
	if err != nil || k.fd > highestKept() {
		k.Close()
	}
	return text, err
}

// readWhole mostly needs one call: the kernel fills the buffer, or about a page of it, unless the file ends first.
func readWhole(fd int, buffer []byte) ([]byte, error) {
	const halfAPage = 2048
	text := buffer[:0]
	for {
		text = slices.Grow(text, 64)
		room := text[len(text):cap(text)]
		n, err := unix.Pread(fd, room, int64(len(text)))
		if err != nil {
			return text[:0], err
		}
		text = text[:len(text)+n]
		if n < min(len(room), halfAPage) {
			return text, nil
		}
	}
}

// Close lets go of the descriptor. The file can be read again.
func (k *Kept) Close() {
	if k.isOpen {
		_ = unix.Close(k.fd)
		k.isOpen = false
	}
}
