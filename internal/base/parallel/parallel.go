// Package parallel shares work among a few goroutines.
package parallel

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rankprof/rankprof/internal/base/progress"
)

// maxHelpers is for all calls together, since they nest. It bounds open files and buffers, and spares a login node's
// other users.
var maxHelpers = sync.OnceValue(func() int64 {
	const most, filesOfOurOwn, filesEach = 15, 12, 3
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return most
	}
	return min(most, (int64(min(limit.Cur, 1<<20))-filesOfOurOwn)/filesEach)
})

var helpers atomic.Int64

// Each calls work for every index below count, and returns when all have returned.
// After a panic no further work is begun, and the first is raised again in the caller, where it can be recovered.
func Each(count int, work func(index int)) {
	pass := progress.Begin(count)
	defer pass.End()
	var next atomic.Int64
	var fault atomic.Pointer[any]
	takeAll := func() {
		defer func() {
			if value := recover(); value != nil {
				fault.CompareAndSwap(nil, &value)
				next.Store(int64(count))
			}
		}()
		for index := int(next.Add(1)) - 1; index < count; index = int(next.Add(1)) - 1 {
			work(index)
			pass.Step()
		}
	}
	var started sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0)) - 1 {
		if helpers.Add(1) > maxHelpers() {
			helpers.Add(-1)
			break
		}
		started.Go(func() {
			defer helpers.Add(-1)
			debug.SetPanicOnFault(true) // a mapped file may shrink meanwhile
			takeAll()
		})
	}
	takeAll()
	started.Wait()
	if value := fault.Load(); value != nil {
		panic(*value)
	}
}
