// Package parallel shares work among a few goroutines.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// maxWorkers bounds open files and buffers, and spares a login node's other users.
const maxWorkers = 16

// Each calls work for every index below count, and returns when all have returned.
// A panic in work is raised again in the caller, where it can be recovered.
func Each(count int, work func(index int)) {
	var next atomic.Int64
	var fault atomic.Pointer[any]
	var workers sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0), maxWorkers) {
		workers.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					fault.Store(&value)
				}
			}()
			for index := int(next.Add(1)) - 1; index < count; index = int(next.Add(1)) - 1 {
				work(index)
			}
		})
	}
	workers.Wait()
	if value := fault.Load(); value != nil {
		panic(*value)
	}
}
