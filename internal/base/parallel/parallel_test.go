package parallel

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestNestedCallsShareOneBound(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(64))
	var lock sync.Mutex
	done := map[[2]int]int{}
	running := 0
	most := 0
	Each(20, func(i int) {
		Each(20, func(j int) {
			lock.Lock()
			done[[2]int{i, j}]++
			running++
			most = max(most, running)
			lock.Unlock()
			time.Sleep(time.Millisecond)
			lock.Lock()
			running--
			lock.Unlock()
		})
	})
	if len(done) != 400 || most < 2 || most > 16 {
		t.Errorf("%d of 400 were done, up to %d at once", len(done), most)
	}
}

func TestAPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if value := recover(); value != "seven" {
			t.Errorf("recovered %v", value)
		}
	}()
	Each(10, func(i int) {
		if i == 7 {
			panic("seven")
		}
	})
}
