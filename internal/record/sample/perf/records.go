package perf

import (
	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/system/unwind"
)

// Receiver takes what the kernel reports.
type Receiver interface {
	// Reached gives the time of the report that follows.
	Reached(monotonicNS int64)
	// Sampled gets a sample that is valid only during the call.
	Sampled(sample *Sample)
	Mapped(pid int, mapping Mapping)
	// Started reports a new thread. It is a new process's if pid and parent differ.
	Started(pid, tid, parent int)
	// Named reports a thread's new name. After an exec, its process has lost its mappings and other threads.
	Named(pid, tid int, name string, exec bool)
	Exited(tid int)
	// Lost reports records of any kind that found a ring full.
	Lost(count int64)
}

// Sample is a thread at one moment of running its own code.
type Sample struct {
	PID, TID, CPU int
	// Count is the number of periods that it stands for; 0 if it is of the event that does not count now.
	Count     int64
	Registers unwind.Registers
	Stack     unwind.Copy
}

// Mapping is a range of executable memory.
type Mapping struct {
	Start, End, Offset uint64
	Device, Inode      uint64
	Path               string
}

// registerMask selects ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15; see asm/perf_regs.h.
const registerMask = 0xff01ff

// dwarfNumbers has DWARF's number for each of those.
var dwarfNumbers = [unwind.RegisterCount]int{0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15}

func (e *Events) deliver(record []byte, cpu int, to Receiver) {
	body := record[8:]
	id := func(index int) int { return int(int32(le.Uint32(body[4*index:]))) }
	word := func(index int) uint64 { return le.Uint64(body[8*index:]) }
	switch le.Uint32(record) {
	case unix.PERF_RECORD_SAMPLE:
		e.interrupts++
		sample := &e.sample
		*sample = Sample{PID: id(0), TID: id(1), CPU: cpu}
		if word(2) == uint64(e.interval()) {
			sample.Count = e.Stride()
		}
		if word(3) != unix.PERF_SAMPLE_REGS_ABI_64 {
			to.Lost(min(1, sample.Count))
			return
		}
		for i, number := range dwarfNumbers {
			sample.Registers.Set(number, word(4+i))
		}
		const sizeIndex = 4 + unwind.RegisterCount
		if reserved, stack := word(sizeIndex), body[8*(sizeIndex+1):]; reserved > 0 {
			sample.Stack.Bytes = stack[:le.Uint64(stack[reserved:])]
		}
		sample.Stack.Address, _ = sample.Registers.Get(unwind.RSP)
		to.Sampled(sample)
	case unix.PERF_RECORD_MMAP2:
		to.Mapped(id(0), Mapping{
			Start: word(1), End: word(1) + word(2), Offset: word(3),
			Device: unix.Mkdev(uint32(id(8)), uint32(id(9))), Inode: word(5), Path: unix.ByteSliceToString(body[64:]),
		})
	case unix.PERF_RECORD_FORK:
		to.Started(id(0), id(2), id(1))
	case unix.PERF_RECORD_COMM:
		to.Named(id(0), id(1), unix.ByteSliceToString(body[8:]), le.Uint16(record[4:])&unix.PERF_RECORD_MISC_COMM_EXEC != 0)
	case unix.PERF_RECORD_EXIT:
		to.Exited(id(2))
	case unix.PERF_RECORD_LOST:
		e.interrupts += int64(word(1))
		to.Lost(int64(word(1)))
	}
}
