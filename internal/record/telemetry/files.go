package telemetry

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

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
		text = slices.Grow(text, 256)
		n, _ := unix.Read(fd, text[len(text):cap(text)])
		if n <= 0 {
			return text
		}
		text = text[:len(text)+n]
	}
}

func list(folder string) (names []string) {
	fd, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	for entries := make([]byte, 2048); ; {
		n, _ := unix.ReadDirent(fd, entries)
		if n <= 0 {
			return names
		}
		_, _, names = unix.ParseDirent(entries[:n], -1, names)
	}
}

func numbersIn(words []string) (numbers []int) {
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// valueAfter returns the number that follows a key, or 0.
func valueAfter(text []byte, key string) int64 {
	_, rest, _ := bytes.Cut(text, []byte(key))
	rest = bytes.TrimLeft(rest, " \t")
	n, _ := strconv.ParseInt(string(rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]), 10, 64)
	return n
}

// readNumber reads a file that holds one number.
func readNumber(path string) (int64, bool) {
	n, err := strconv.ParseInt(string(bytes.TrimSpace(ReadFile(path))), 10, 64)
	return n, err == nil
}

// parseCPUs reads a list such as 0-3,8.
func parseCPUs(text []byte) (cpus []int) {
	const most = 8192 // the kernel's own limit
	for part := range strings.SplitSeq(strings.TrimSpace(string(text)), ",") {
		if ends := numbersIn(strings.Split(part, "-")); len(ends) > 0 {
			for cpu := ends[0]; cpu <= min(ends[len(ends)-1], most); cpu++ {
				cpus = append(cpus, cpu)
			}
		}
	}
	return cpus
}
