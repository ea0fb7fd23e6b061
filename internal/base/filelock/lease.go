package filelock

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// LeaseTerm is how long the lease of a killed holder lasts: twice as long as NFS caches a file's attributes by default.
const LeaseTerm = 2 * time.Minute

// A lease is the lock where flock fails, as on Lustre with noflock, Cray's DVS, and NFS without lockd.
// It is a folder whose time its holder keeps changing. A waiter goes by its own clock, since nodes' clocks differ.
type lease struct {
	term        time.Duration
	seen, since time.Time
}

func (l *lease) try(folder string) (release func(), err error) {
	switch err := os.Mkdir(folder, 0o777); {
	case err == nil:
		return l.keep(folder), nil
	case !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	switch info, err := os.Stat(folder); {
	case err != nil:
	case !info.ModTime().Equal(l.seen):
		isRenewed := !l.seen.IsZero()
		l.seen = info.ModTime()
		l.since = time.Now()
		if isRenewed {
			return nil, ErrHeld
		}
	case time.Since(l.since) > l.term:
		_ = os.Remove(folder)
	}
	return nil, errUndecided
}

func (l *lease) keep(folder string) (release func()) {
	renewals := time.NewTicker(l.term / 20)
	done := make(chan struct{})
	go func() {
		for {
			select {
			case now := <-renewals.C:
				_ = os.Chtimes(folder, now, now)
			case <-done:
				return
			}
		}
	}()
	return func() {
		renewals.Stop()
		close(done)
		_ = os.Remove(folder)
	}
}
