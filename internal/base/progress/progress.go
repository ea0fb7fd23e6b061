// Package progress keeps one line of a terminal up to date while a command works:
//
//	rankprof: analysing, pass 3: 812 of 10000; 1.20 GiB read; 12 s
//
// The command names its phases, and nothing below it has to report anything. Work that is shared among goroutines
// is counted by parallel.Each, and the kernel counts the bytes that are read and written, so the line also moves
// while one long file is read. The state is the process's, as the terminal is.
package progress

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankprof/rankprof/internal/base/procfs"
	"github.com/rankprof/rankprof/internal/base/words"
)

// interval is also the wait for the first line, so a quick command shows none.
const interval = 300 * time.Millisecond

const erase = "\r\x1b[K"

var line struct {
	sync.Mutex
	terminal io.Writer // nil while nothing is to be shown
	isDrawn  bool
	phase    string
	passes   int
	pass     *Pass // the outermost that is under way
}

// Start shows the phases that follow, until Stop.
func Start(terminal io.Writer) {
	line.Lock()
	defer line.Unlock()
	line.terminal = terminal
	start := time.Now()
	go func() {
		for range time.Tick(interval) {
			if !draw(time.Since(start)) {
				return
			}
		}
	}()
}

// Stop takes the line back for good.
func Stop() {
	Above(func() { line.terminal = nil })
}

// Above takes the line back while something else is written to the terminal.
func Above(write func()) {
	line.Lock()
	defer line.Unlock()
	if line.isDrawn {
		_, _ = io.WriteString(line.terminal, erase)
		line.isDrawn = false
	}
	write()
}

// Phase names what the command does from now on, in a word or two.
func Phase(name string) {
	line.Lock()
	defer line.Unlock()
	line.phase = name
	line.passes = 0
}

// A Pass goes through a known number of things, such as files or ranks.
type Pass struct {
	count int
	done  atomic.Int64
}

// Begin starts a pass. One that begins during another is a part of that, and is not shown.
func Begin(count int) *Pass {
	line.Lock()
	defer line.Unlock()
	pass := &Pass{count: count}
	if line.pass == nil && count > 1 {
		line.pass = pass
		line.passes++
	}
	return pass
}

// Step counts one thing as done.
func (p *Pass) Step() { p.done.Add(1) }

// End ends the pass, whether or not all is done.
func (p *Pass) End() {
	line.Lock()
	defer line.Unlock()
	if line.pass == p {
		line.pass = nil
	}
}

func draw(elapsed time.Duration) (goesOn bool) {
	counters := procfs.ReadFile("/proc/self/io")
	line.Lock()
	defer line.Unlock()
	if line.terminal != nil && line.phase != "" {
		text := describe(procfs.ValueAfter(counters, "rchar:"), procfs.ValueAfter(counters, "wchar:"), elapsed)
		// A line that wrapped could not be taken back, so wrapping is off while it is written.
		_, _ = io.WriteString(line.terminal, erase+"\x1b[?7l"+text+"\x1b[?7h")
		line.isDrawn = true
	}
	return line.terminal != nil
}

func describe(read, written int64, elapsed time.Duration) string {
	const notable = 1 << 20
	text := "rankprof: " + line.phase
	if pass := line.pass; pass != nil {
		text += fmt.Sprintf(", pass %d: %d of %d", line.passes, pass.done.Load(), pass.count)
	}
	if read >= notable {
		text += "; " + words.Bytes(read) + " read"
	}
	if written >= notable {
		text += "; " + words.Bytes(written) + " written"
	}
	return fmt.Sprintf("%s; %.0f s", text, elapsed.Seconds())
}
