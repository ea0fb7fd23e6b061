package profiler

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rankprof/rankprof/internal/base/environ"
)

// Outlives reports whether a process that was given the profiler for a folder is still there after some patience.
// It will write its files when it ends.
func Outlives(folder string, patience time.Duration) bool {
	waiting, stop := context.WithTimeout(context.Background(), patience)
	defer stop()
	gone := make(chan struct{})
	// Reading about a process that is stuck in the kernel may block.
	go func() {
		// One look can miss a process that is just forking, or starting a program.
		for emptyLooks := 0; waiting.Err() == nil; time.Sleep(20 * time.Millisecond) {
			emptyLooks++
			if isInUse(folder) {
				emptyLooks = 0
			} else if emptyLooks == 2 {
				close(gone)
				return
			}
		}
	}()
	select {
	case <-gone:
		return false
	case <-waiting.Done():
		return true
	}
}

func isInUse(folder string) bool {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		env, _ := os.ReadFile(process + "/environ")
		if strings.Contains(environ.Get(strings.Split(string(env), "\x00"), undoVariable), folder) {
			return true
		}
	}
	return false
}
