// Package filelock lets processes take turns. The kernel frees the lock of one that is killed.
package filelock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Lock is a held lock.
type Lock struct{ file *os.File }

// Take makes the file and its folder, and waits for its turn. waiting is called once, if it has to wait.
func Take(ctx context.Context, path string, waiting func()) (*Lock, error) {
	for told := false; ; {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o666)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err == nil {
			err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
			// The last holder may have deleted the file after we opened it.
			held, _ := file.Stat()
			if named, _ := os.Stat(path); err == nil && os.SameFile(held, named) {
				return &Lock{file}, nil
			}
			_ = file.Close()
			if err != nil && err != syscall.EWOULDBLOCK {
				return nil, fmt.Errorf("the file system cannot lock %s: %w", path, err)
			}
		}
		if !told {
			waiting()
			told = true
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Release lets the next one in.
func (l *Lock) Release() { _ = l.file.Close() }

// Delete releases the lock and leaves no file.
func (l *Lock) Delete() {
	_ = os.Remove(l.file.Name())
	l.Release()
}
