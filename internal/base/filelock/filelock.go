// Package filelock lets processes take turns. The lock of one that is killed comes free by itself.
package filelock

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Lock is a held lock.
type Lock struct {
	path    string
	release func()
}

// A taker is one attempt to get a lock.
type taker struct {
	flock func(fd, how int) error
	lease lease
	// queues is set if it waits for a living holder.
	queues bool
}

// ErrHeld says that a living process has the lock.
var ErrHeld = errors.New("another process has the lock")

// errUndecided is for a lock of which only a later look can tell whether anyone holds it.
var errUndecided = errors.New("the lock may be free")

// Take makes the file and its folder, and waits for its turn. waiting is called once, if it has to wait.
func Take(ctx context.Context, path string, waiting func()) (*Lock, error) {
	t := taker{flock: syscall.Flock, lease: lease{term: LeaseTerm}, queues: true}
	return t.take(ctx, path, waiting)
}

// TakeIfFree is Take, but gives ErrHeld in place of waiting for a living holder. Where there is no flock,
// it still waits up to LeaseTerm to learn whether the holder lives.
func TakeIfFree(ctx context.Context, path string, waiting func()) (*Lock, error) {
	t := taker{flock: syscall.Flock, lease: lease{term: LeaseTerm}}
	return t.take(ctx, path, waiting)
}

func (t *taker) take(ctx context.Context, path string, waiting func()) (*Lock, error) {
	for told := false; ; told = true {
		release, err := t.try(path)
		if err == nil {
			return &Lock{path, release}, nil
		}
		if mayPass := errors.Is(err, errUndecided) || t.queues && errors.Is(err, ErrHeld); !mayPass {
			return nil, err
		}
		if !told {
			waiting()
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (t *taker) try(path string) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o666)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errUndecided // the last holder has just removed the folder
	} else if err != nil {
		return nil, err
	}
	err = t.flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	// The last holder may have deleted the file after we opened it.
	held, _ := file.Stat()
	if named, _ := os.Stat(path); err == nil && os.SameFile(held, named) {
		return func() { _ = file.Close() }, nil
	}
	_ = file.Close()
	switch {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return nil, ErrHeld
	case err == nil, errors.Is(err, syscall.EINTR):
		return nil, errUndecided
	}
	return t.lease.try(path + ".lease")
}

// Release lets the next one in.
func (l *Lock) Release() { l.release() }

// Delete releases the lock and leaves no file.
func (l *Lock) Delete() {
	_ = os.Remove(l.path)
	l.release()
}
