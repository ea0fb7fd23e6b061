package telemetry

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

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
