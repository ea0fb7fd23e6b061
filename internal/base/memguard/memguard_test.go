package memguard

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
)

// guardWithin gives the heap so many more bytes than it has now.
func guardWithin(t *testing.T, bytes int64) *guard {
	t.Cleanup(func() { debug.SetMemoryLimit(math.MaxInt64) })
	debug.FreeOSMemory()
	g := &guard{ownLimit: math.MaxInt64}
	g.heap.update()
	size := g.heap.used + bytes
	g.limits = func() []limit { return []limit{{"the node", 1 << 40}, {"the job", size - g.heap.used}} }
	return g
}

func TestItGivesUpWhileTheNextGrowthWouldFit(t *testing.T) {
	const size = 300 << 20
	g := guardWithin(t, size)
	var list []byte
	for {
		if _, exhausted := g.look(); exhausted != nil {
			if exhausted.name != "the job" || len(list) < size/5 {
				t.Errorf("%s is exhausted by %d bytes", exhausted.name, len(list))
			}
			return
		}
		longer := make([]byte, len(list)+len(list)/4+1<<20)
		if len(list)+len(longer) > size {
			t.Fatalf("it let %d bytes grow to %d", len(list), len(longer))
		}
		copy(longer, list)
		list = longer
	}
}

func TestGarbageIsCollectedAndNotRefused(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	g := guardWithin(t, 100<<20)
	for range 100 {
		runtime.KeepAlive(make([]byte, 4<<20))
		if _, exhausted := g.look(); exhausted != nil {
			t.Fatalf("%s is exhausted by garbage", exhausted.name)
		}
	}
}

func TestStopRestoresTheCollectorsLimit(t *testing.T) {
	const own = 1 << 50
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(own))
	Watch(func(limit string) { t.Errorf("%s is exhausted", limit) })()
	if got := debug.SetMemoryLimit(-1); got != own {
		t.Errorf("the limit is %d", got)
	}
}
