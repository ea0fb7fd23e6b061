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

// A taker has what differs between file systems.
type taker struct {
	flock func(fd, how int) error
	lease lease
}

// Take makes the file and its folder, and waits for its turn. waiting is called once, if it has to wait.
func Take(ctx context.Context, path string, waiting func()) (*Lock, error) {
	t := taker{syscall.Flock, lease{term: leaseTerm}}
	return t.take(ctx, path, waiting)
}

func (t *taker) take(ctx context.Context, path string, waiting func()) (*Lock, error) {
	for told := false; ; told = true {
		if release, err := t.try(path); err != nil {
			return nil, err
		} else if release != nil {
			return &Lock{path, release}, nil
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

// try returns nil if it is another's turn.
func (t *taker) try(path string) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o666)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // the last holder has just removed the folder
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
	if err == nil || err == syscall.EWOULDBLOCK || err == syscall.EINTR {
		return nil, nil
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
