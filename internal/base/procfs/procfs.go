// Package procfs reads the kernel's small files in /proc and /sys, and the limits of control groups.
package procfs

import (
	"bytes"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// ReadFile returns as much as can be read of a file, which may vanish with its process.
// It takes half the system calls of os.ReadFile.
func ReadFile(path string) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	for text := []byte(nil); ; {
		text = slices.Grow(text, 512)
		n, _ := unix.Read(fd, text[len(text):cap(text)])
		if n <= 0 {
			return text
		}
		text = text[:len(text)+n]
	}
}

// ValueAfter returns the number that follows a key, or 0.
func ValueAfter(text []byte, key string) int64 {
	_, rest, _ := bytes.Cut(text, []byte(key))
	rest = bytes.TrimLeft(rest, " \t")
	n, _ := strconv.ParseInt(string(rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]), 10, 64)
	return n
}

// ReadNumber reads a file that holds one number.
func ReadNumber(path string) (int64, bool) {
	n, err := strconv.ParseInt(string(bytes.TrimSpace(ReadFile(path))), 10, 64)
	return n, err == nil
}
