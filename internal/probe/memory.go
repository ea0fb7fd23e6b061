// Package probe builds the C library that times calls inside a rank, and reads what it records.
package probe

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/rundir"
)

// Memory is the supervisor's side of the memory that it shares with a rank's processes.
// It and the library are anonymous files, reached through /proc: they need no disk, no
// descriptor in the program, and nobody to remove them after a kill.
type Memory struct {
	fd                int
	path, libraryPath string
	shared            *shared
	slots             []*slotReader
	names             []rundir.Name
	progress          []uint64 // as last read, by communicator
	commsRead         uint32
	wakesSeen         uint32
}

// Settings is what the probe must know to notice ranks that the program starts itself.
type Settings struct {
	Rank          int
	Executable    string   // rankprof
	Launchers     []string // command and module names
	RankVariables []string // NAME=value as the rank has them, with no value if unset
}

// NewMemory makes the shared memory, and makes the library loadable.
func NewMemory(library []byte, settings Settings) (*Memory, error) {
	libraryFD, err := anonymousFile("rankprof-probe.so")
	if err != nil {
		return nil, err
	}
	if n, err := unix.Write(libraryFD, library); n != len(library) {
		return nil, fmt.Errorf("copying the probe to memory (see `ulimit -f`): %w", cmp.Or(err, io.ErrShortWrite))
	}
	fd, err := anonymousFile("rankprof-shared")
	if err != nil {
		return nil, err
	}
	if err := unix.Ftruncate(fd, int64(slotOffset(maxSlots))); err != nil {
		return nil, fmt.Errorf("sizing shared memory (see `ulimit -f`): %w", err)
	}
	header, err := mapFile(fd, 0, firstSlotOffset)
	if err != nil {
		return nil, err
	}
	m := &Memory{
		fd: fd, path: procPath(fd), libraryPath: procPath(libraryFD),
		shared: (*shared)(unsafe.Pointer(&header[0])), names: callNames(),
	}
	if err := canExecute(m.libraryPath); err != nil {
		return nil, fmt.Errorf("programs cannot load the probe from %s: %w", m.libraryPath, err)
	}
	m.shared.magic = fingerprint()
	if hasSteadyTSC() {
		m.shared.useTsc = 1
	}
	putList(m.shared.executable[:], []string{settings.Executable})
	putList(m.shared.ownRank[:], []string{fmt.Sprint(settings.Rank)})
	putList(m.shared.launchers[:], settings.Launchers)
	putList(m.shared.rankVariables[:], settings.RankVariables)
	return m, nil
}

func anonymousFile(name string) (int, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		fd, err = unix.Open(os.TempDir(), unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	}
	if err != nil {
		return 0, fmt.Errorf("making shared memory: %w", err)
	}
	// A daemon can outlive us with our path in its environment. A rare descriptor number keeps
	// that path from naming a file of whoever gets our process id next.
	const rareDescriptor = 253
	if moved, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, rareDescriptor); err == nil {
		return moved, unix.Close(fd)
	}
	return fd, nil
}

func procPath(fd int) string {
	// /proc may number processes differently from our own namespace.
	pid, err := os.Readlink("/proc/self")
	if err != nil {
		pid = fmt.Sprint(os.Getpid())
	}
	return fmt.Sprintf("/proc/%s/fd/%d", pid, fd)
}

// canExecute tries what the loader will do, which would otherwise complain in every process.
func canExecute(path string) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	code, err := unix.Mmap(fd, 0, pageSize, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
	if err == nil {
		err = unix.Munmap(code)
	}
	return errors.Join(err, unix.Close(fd))
}

func mapFile(fd, offset, size int) ([]byte, error) {
	memory, err := unix.Mmap(fd, int64(offset), size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping shared memory: %w", err)
	}
	return memory, nil
}

// putList lays as many items as fit end to end, each closed by a zero, with an empty one last.
func putList(room []byte, items []string) {
	for _, item := range items {
		if len(item)+2 <= len(room) {
			room = room[copy(room, item)+1:]
		}
	}
}

// hasSteadyTSC trusts the time stamp counter if the kernel does.
func hasSteadyTSC() bool {
	source, err := os.ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource")
	return err == nil && strings.TrimSpace(string(source)) == "tsc" && canReadTSC
}

// Ticks reads the clock with which the probe stamps events.
func (m *Memory) Ticks() uint64 {
	if m.shared.useTsc != 0 {
		return readTSC()
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return uint64(now.Nano())
}

const (
	futexWait = 0
	futexWake = 1
)

// Wait returns when a ring is filling up, when Wake is called, or after the timeout.
func (m *Memory) Wait(timeout time.Duration) {
	limit := unix.NsecToTimespec(max(0, timeout.Nanoseconds()))
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&m.shared.wake)), futexWait,
		uintptr(m.wakesSeen), uintptr(unsafe.Pointer(&limit)), 0, 0)
	m.wakesSeen = atomic.LoadUint32(&m.shared.wake)
}

// Wake ends a Wait in another goroutine.
func (m *Memory) Wake() {
	atomic.AddUint32(&m.shared.wake, 1)
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&m.shared.wake)), futexWake, 1)
}
