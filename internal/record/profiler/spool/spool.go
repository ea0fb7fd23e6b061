// Package spool keeps a profiled program away from the run folder, whose file system may stop answering.
//
// The program writes to a private folder on its node's own disk. The recorder moves each file to the run folder as
// soon as it is complete, so that a kill cannot take it, and removes it here only once it is safely there. The program
// never waits for the recorder, and needs nothing of it but this folder.
package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/base/words"
)

const (
	prefix = "rankprof-spool-"
	// room is some times what a bounded profiler writes. The program may need the same disk.
	room = 512 << 20
	// localPatience is how long a file system may take to say what kind it is. A local one takes microseconds.
	localPatience = 2 * time.Second
)

// A Spool is one rank's folder.
type Spool struct {
	// Folder has a name that no other user can know, so that none can put code in its place once it is removed.
	Folder string
	owned  *os.File // its parent, locked while this process lives
}

// New makes a spool in the first of some folders that is local and has room.
func New(candidates []string) (*Spool, error) {
	var faults []string
	for _, parent := range candidates {
		err := checkSoon(parent)
		if err == nil {
			var s *Spool
			if s, err = create(parent); err == nil {
				return s, nil
			}
		}
		faults = append(faults, parent+": "+err.Error())
	}
	const message = "the node has no temporary folder for its files (%s); set TMPDIR to a local one with %s free"
	return nil, fmt.Errorf(message, strings.Join(faults, "; "), words.Bytes(room))
}

func checkSoon(folder string) error {
	answer := make(chan error, 1)
	go func() { answer <- check(folder, room) }()
	select {
	case err := <-answer:
		return err
	case <-time.After(localPatience):
		return errors.New("it does not answer")
	}
}

func check(folder string, wantedBytes uint64) error {
	const zfsMagic = 0x2fc12fc1
	local := []uint32{
		unix.TMPFS_MAGIC, unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(folder, &disk); err != nil {
		return err
	}
	if !slices.Contains(local, uint32(disk.Type)) {
		return errors.New("it is not on a local disk")
	}
	// A tmpfs without a limit has no blocks at all.
	if free := disk.Bavail * uint64(disk.Bsize); disk.Blocks > 0 && free < wantedBytes {
		return fmt.Errorf("it has only %s free", words.Bytes(int64(free)))
	}
	return nil
}

// CheckSizeLimit finds a limit on the size of files, at which SIGXFSZ would end a program that its profiler writes in.
func CheckSizeLimit() error {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && limit.Cur < 16*room {
		return fmt.Errorf("`ulimit -f` allows only files of %s", words.Bytes(int64(limit.Cur)))
	}
	return nil
}

func create(parent string) (*Spool, error) {
	sweep(parent)
	outer, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	s := &Spool{Folder: filepath.Join(outer, rand.Text())}
	s.owned, err = lock(outer)
	if err == nil {
		err = os.Mkdir(s.Folder, 0o700)
	}
	if err != nil {
		s.Remove()
		return nil, err
	}
	return s, nil
}

func lock(folder string) (*os.File, error) {
	file, err := os.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// sweep removes what this user's killed recorders have left. A week is time enough to fetch a stranded trace.
func sweep(parent string) {
	const week = 7 * 24 * time.Hour
	folders, _ := filepath.Glob(filepath.Join(parent, prefix+"*"))
	for _, folder := range folders {
		var info unix.Stat_t
		isOwn := unix.Lstat(folder, &info) == nil && int(info.Uid) == os.Getuid()
		if !isOwn || time.Since(time.Unix(info.Mtim.Unix())) < week {
			continue
		}
		if file, err := lock(folder); err == nil {
			_ = os.RemoveAll(folder)
			_ = file.Close()
		}
	}
}

// Trouble says why files may be missing from the spool, if it sees a reason.
func (s *Spool) Trouble() error {
	if _, err := os.Stat(s.Folder); err != nil {
		return fmt.Errorf("its temporary folder in %s was removed while the job ran", s.parent())
	}
	if check(s.Folder, 1<<20) != nil {
		return fmt.Errorf("its temporary folder in %s was full; set TMPDIR to a local one with room", s.parent())
	}
	return nil
}

func (s *Spool) parent() string { return filepath.Dir(filepath.Dir(s.Folder)) }

// Remove deletes the spool with all that is in it.
func (s *Spool) Remove() {
	_ = os.RemoveAll(filepath.Dir(s.Folder))
	_ = s.owned.Close()
}
