// Package beat wakes the recorder's goroutines together.
//
// Waking a process whose core the rank has been using costs about as much as the work that it wakes for. So all of
// the recorder's periodic work falls on one grid of time, which starts with the process: a ticker ticks at whole
// multiples of its interval, and tickers whose intervals divide each other share their wake-ups.
//
// The ticks come from timerfd(2), since Go's own timers count whole milliseconds and wake twice for the remainder.
package beat

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Step is the finest interval in common use. It is no divisor of a second's tenth or hundredth, so that the grid
	// does not keep step with a program's timers.
	Step = time.Second / 99
	// Interval is that of the work which is always done: just under a quarter of a second.
	Interval = 24 * Step
)

// The grid's origin, by Go's clock and then by the kernel's, so that a tick never comes before its time.
var origin, originNS = time.Now(), MonotonicNS()

// MonotonicNS reads the kernel's CLOCK_MONOTONIC.
func MonotonicNS() int64 {
	var now unix.Timespec
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

// Last returns the latest tick of an interval that is not after a time.
func Last(interval time.Duration, at time.Time) time.Time {
	return origin.Add(at.Sub(origin).Truncate(interval))
}

// A Ticker is like time.Ticker, but keeps to the grid.
type Ticker struct {
	C <-chan time.Time

	interval time.Duration
	timer    *os.File
	fd       int
	fallback *time.Ticker // where there is no descriptor to be had
}

// NewTicker starts a ticker.
func NewTicker(interval time.Duration) *Ticker {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		fallback := time.NewTicker(interval)
		return &Ticker{C: fallback.C, interval: interval, fallback: fallback}
	}
	ticks := make(chan time.Time, 1)
	t := &Ticker{C: ticks, timer: os.NewFile(uintptr(fd), "timer"), fd: fd}
	t.Reset(interval)
	go t.forward(ticks)
	return t
}

// forward reads past the runtime, whose monitor thread wakes for any system call that it is told of.
func (t *Ticker) forward(ticks chan<- time.Time) {
	timer, _ := t.timer.SyscallConn()
	var count uint64
	_ = timer.Read(func(fd uintptr) (done bool) { // until Stop
		if _, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&count)), 8); errno == 0 {
			select {
			case ticks <- time.Now():
			default:
			}
		}
		return false
	})
}

// Reset changes the interval. It costs nothing if that stays the same.
func (t *Ticker) Reset(interval time.Duration) {
	if interval == t.interval {
		return
	}
	t.interval = interval
	if t.fallback != nil {
		t.fallback.Reset(interval)
		return
	}
	next := Last(interval, time.Now()).Add(interval)
	t.set(next, interval)
}

// Once leaves the grid for a single tick at a time. Reset returns to it.
func (t *Ticker) Once(at time.Time) {
	t.interval = 0
	if t.fallback != nil {
		t.fallback.Reset(max(time.Until(at), time.Millisecond))
		return
	}
	t.set(at, 0)
}

func (t *Ticker) set(next time.Time, interval time.Duration) {
	times := unix.ItimerSpec{
		Value: unix.NsecToTimespec(originNS + int64(next.Sub(origin))), Interval: unix.NsecToTimespec(int64(interval)),
	}
	_ = unix.TimerfdSettime(t.fd, unix.TFD_TIMER_ABSTIME, &times, nil) // cannot fail
}

// Stop ends the ticks for good.
func (t *Ticker) Stop() {
	if t.fallback != nil {
		t.fallback.Stop()
		return
	}
	_ = t.timer.Close()
}
