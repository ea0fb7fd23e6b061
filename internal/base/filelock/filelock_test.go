package filelock

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func withoutFlock(int, int) error { return syscall.ENOSYS }

func TestHoldersTakeTurnsWithAndWithoutFlock(t *testing.T) {
	for name, flock := range map[string]func(int, int) error{"flock": syscall.Flock, "lease": withoutFlock} {
		folder := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			var holders, waiters atomic.Int32
			var all sync.WaitGroup
			for range 3 {
				all.Go(func() {
					taker := taker{flock, lease{term: time.Second}, true}
					lock, err := taker.take(t.Context(), filepath.Join(folder, "lock"), func() { waiters.Add(1) })
					if err != nil {
						t.Error(name, err)
						return
					}
					if holders.Add(1) > 1 {
						t.Error(name, "has two holders")
					}
					time.Sleep(3 * time.Second)
					holders.Add(-1)
					lock.Delete()
				})
			}
			all.Wait()
			if left, _ := os.ReadDir(folder); len(left) > 0 || waiters.Load() != 2 {
				t.Errorf("%s: %d waited, and %v is left", name, waiters.Load(), left)
			}
		})
	}
}

func TestALivingHolderIsReportedWithAndWithoutFlock(t *testing.T) {
	for name, flock := range map[string]func(int, int) error{"flock": syscall.Flock, "lease": withoutFlock} {
		path := filepath.Join(t.TempDir(), "lock")
		synctest.Test(t, func(t *testing.T) {
			take := func() (*Lock, error) {
				taker := taker{flock: flock, lease: lease{term: LeaseTerm}}
				return taker.take(t.Context(), path, func() {})
			}
			for range 2 {
				lock, err := take()
				if err != nil {
					t.Fatal(name, err)
				}
				if _, err := take(); !errors.Is(err, ErrHeld) {
					t.Errorf("%s: the second got %v", name, err)
				}
				lock.Release()
			}
		})
	}
}

func TestTheLeaseOfAKilledHolderRunsOut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	if err := os.Mkdir(path+".lease", 0o777); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		taker := taker{withoutFlock, lease{term: 2 * time.Second}, false}
		soon, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := taker.take(soon, path, func() {}); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("before its end: %v", err)
		}
		lock, err := taker.take(t.Context(), path, func() {})
		if err != nil {
			t.Fatal(err)
		}
		lock.Release()
	})
}
