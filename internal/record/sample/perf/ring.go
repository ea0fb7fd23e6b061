package perf

import (
	"cmp"
	"encoding/binary"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

var le = binary.LittleEndian

const none = -1

type ring struct {
	cpu, fd int
	denseFD int // or none
	// awaited is a second descriptor, while a goroutine waits for the next sample.
	awaited atomic.Pointer[os.File]
	mapped  []byte
	control *unix.PerfEventMmapPage
	data    []byte
	read    uint64 // how far records have been found
}

func (r *ring) mapBytes(size int) error {
	mapped, err := unix.Mmap(r.fd, 0, os.Getpagesize()+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	if r.denseFD != none {
		if err := unix.IoctlSetInt(r.denseFD, unix.PERF_EVENT_IOC_SET_OUTPUT, r.fd); err != nil {
			_ = unix.Munmap(mapped)
			return err
		}
	}
	r.mapped = mapped
	r.control = (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapped[0]))
	r.data = mapped[os.Getpagesize():]
	return nil
}

// await gives the ring to Go's poller for just one sample, since that wakes for every sample while it has it.
func (r *ring) await(sampled chan<- struct{}) {
	if r.awaited.Load() != nil {
		return
	}
	fd, err := unix.FcntlInt(uintptr(r.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true) // cannot fail
	file := os.NewFile(uintptr(fd), "samples")
	r.awaited.Store(file)
	go func() {
		connection, _ := file.SyscallConn()
		calls := 0
		err := connection.Read(func(uintptr) (done bool) { // called before the wait, and after it
			calls++
			return calls > 1
		})
		_ = file.Close()
		r.awaited.Store(nil)
		if err == nil {
			select {
			case sampled <- struct{}{}:
			default:
			}
		}
	}()
}

func (r *ring) close() {
	_ = r.awaited.Load().Close()
	if r.mapped != nil {
		_ = unix.Munmap(r.mapped)
	}
	for _, fd := range []int{r.denseFD, r.fd} {
		if fd != none {
			// A process that was forked without exec still holds the descriptor.
			_ = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_DISABLE, 0)
			_ = unix.Close(fd)
		}
	}
}

// word never wraps around, since records are aligned to eight bytes.
func (r *ring) word(position uint64) uint64 { return le.Uint64(r.data[position%uint64(len(r.data)):]) }

// found is a record that is still in its ring.
type found struct {
	ring           *ring
	position, size uint64
	time           uint64
}

// find lists the ring's new records up to a time.
func (r *ring) find(list []found, until uint64) []found {
	if r.mapped == nil {
		return list
	}
	for head := atomic.LoadUint64(&r.control.Data_head); r.read < head; {
		header := r.word(r.read)
		f := found{ring: r, position: r.read, size: header >> 48}
		if f.size < 3*8 || f.size%8 != 0 || f.size > head-r.read {
			r.read = head
			break
		}
		// A sample's time follows its header and ids. Other records end with theirs.
		f.time = r.word(r.read + f.size - 8)
		if uint32(header) == unix.PERF_RECORD_SAMPLE {
			f.time = r.word(r.read + 16)
		}
		if f.time > until {
			break
		}
		list = append(list, f)
		r.read += f.size
	}
	return list
}

// Drain hands over what has happened, in order of time.
//
// A thread may map a library on a CPU whose ring has just been read, and run it on one that is read next.
// So all rings are read again, up to the latest time that the first round found.
func (e *Events) Drain(to Receiver) {
	e.found = e.found[:0]
	for _, r := range e.rings {
		e.found = r.find(e.found, math.MaxUint64)
	}
	if len(e.found) == 0 {
		return
	}
	byTime := func(a, b found) int { return cmp.Compare(a.time, b.time) }
	latest := slices.MaxFunc(e.found, byTime).time
	for _, r := range e.rings {
		e.found = r.find(e.found, latest)
	}
	slices.SortStableFunc(e.found, byTime)
	for _, f := range e.found {
		to.Reached(int64(f.time))
		e.deliver(e.bytesOf(f), f.ring.cpu, to)
	}
	for _, r := range e.rings {
		if r.mapped != nil {
			atomic.StoreUint64(&r.control.Data_tail, r.read)
		}
	}
}

func (e *Events) bytesOf(f found) []byte {
	data := f.ring.data
	start := f.position % uint64(len(data))
	if start+f.size <= uint64(len(data)) {
		return data[start : start+f.size]
	}
	e.scratch = append(append(e.scratch[:0], data[start:]...), data[:start+f.size-uint64(len(data))]...)
	return e.scratch
}
