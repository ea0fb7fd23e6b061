package test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A scriptWriter draws programs for testdata/actions.c. They must behave the same each time that they run, so it
// leaves out what is a race without rankprof too: a fork or a dlopen beside a thread that lists the loaded objects,
// and signals from outside to anything but the main thread of the first process.
type scriptWriter struct {
	*rand.Rand
	plugins []string
}

// A scope says what a block may do.
type scope struct {
	depth     int
	isTop     bool // the main thread of the first process
	isListing bool // another thread lists the loaded objects
}

// These are the signals that a program can catch, without those that a fault or a child raises.
var catchable = []int{1, 2, 3, 6, 10, 12, 13, 14, 15, 16, 18, 23, 24, 25, 26, 27, 28, 29, 30, 34, 35, 50, 64}

func oneOf[T any](w scriptWriter, choices ...T) T { return choices[w.IntN(len(choices))] }

// inheritance draws what the command starts with.
func (w scriptWriter) inheritance() string {
	var actions []string
	for range w.IntN(4) {
		actions = append(actions, oneOf(w,
			fmt.Sprint("ignore ", oneOf(w, catchable...)), fmt.Sprint("block ", oneOf(w, catchable...)),
			fmt.Sprint("ignore ", oneOf(w, 11, 17, 20, 21, 22)), fmt.Sprint("close ", w.IntN(3)),
			fmt.Sprint("dup ", 3+w.IntN(7)),
			fmt.Sprint("nofile ", oneOf(w, 22, 30, 64, 512)), fmt.Sprint("fsize ", oneOf(w, 0, 1, 16, 100)),
			fmt.Sprint("stack ", oneOf(w, 1, 64)), "memory 3000",
		))
	}
	return strings.Join(actions, " ")
}

func (w scriptWriter) program() string {
	last := oneOf(w, "", "", fmt.Sprint("exit ", w.IntN(256)), fmt.Sprint("raise ", oneOf(w, 6, 9, 11, 15, 34)))
	if w.IntN(4) == 0 {
		last = fmt.Sprintf("daemon [ %s [ %s ] ] %s", w.starter(), w.block(scope{depth: 2}), last)
	}
	// The loader's complaints are to count as output.
	return fmt.Sprintf("state signals dup 2 %s signals state %s", w.block(scope{isTop: true}), last)
}

func (w scriptWriter) block(in scope) string {
	actions := make([]string, 1+w.IntN(6-in.depth))
	for i := range actions {
		actions[i] = w.action(in)
	}
	return strings.Join(actions, " ")
}

func (w scriptWriter) starter() string {
	return oneOf(w, "spawn", "vfork", "system", "execv", "execle")
}

func (w scriptWriter) action(in scope) string {
	child := scope{depth: in.depth + 1}
	thread := scope{depth: in.depth + 1, isListing: in.isListing}
	switch kind := w.IntN(10); {
	case in.depth >= 3 || kind < 3:
		return w.simpleAction(in)
	case kind == 3 && in.isTop:
		return fmt.Sprint(oneOf(w, "to-process ", "to-group ", "queued "), oneOf(w, catchable...))
	case kind <= 4:
		return fmt.Sprintf("thread [ %s ]", w.block(thread))
	case kind == 5:
		noise := oneOf(w, "lookups", "listing", "calls")
		thread.isListing = in.isListing || noise == "listing"
		return fmt.Sprintf("%s [ %s ]", noise, w.block(thread))
	case kind == 6 && !in.isListing:
		return fmt.Sprintf("fork [ %s ]", w.block(child))
	case kind == 7 && !in.isListing:
		exec := oneOf(w, "execv", "execvpe", "execle", "exec-bare")
		return fmt.Sprintf("fork [ %s [ %s signals ] ]", exec, w.block(child))
	case kind == 8:
		return "nofile 40 exhausted [ thread [ call lookup cos ] ]"
	}
	return fmt.Sprintf("%s [ %s state ]", oneOf(w, "spawn", "vfork", "system"), w.block(child))
}

func (w scriptWriter) simpleAction(in scope) string {
	signal := oneOf(w, catchable...)
	actions := []string{
		"call", "jump", "lookup " + oneOf(w, "cos", "hipDeviceSynchronize", "MPI_Init", "execve", "absent"),
		fmt.Sprint("handle ", signal, " raise ", signal), fmt.Sprint(oneOf(w, "ignore ", "block ", "unblock "), signal),
		"signals", "state", "open", "read", "write", fmt.Sprint("close ", 3+w.IntN(7)), fmt.Sprint("dup ", 3+w.IntN(7)),
		fmt.Sprint("fsize ", w.IntN(2)),
	}
	if !in.isListing {
		actions = append(actions, "load "+oneOf(w, w.plugins...), "load "+oneOf(w, w.plugins...), "unload", "transfer")
	}
	return oneOf(w, actions...)
}
