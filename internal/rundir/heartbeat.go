package rundir

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/base/regular"
)

// A Heartbeat changes whenever a rank's recorder writes, which it does at least every 0.75 s.
type Heartbeat struct {
	Bytes int64
	At    time.Time
}

// HeartbeatOf looks at a log and its reserve. It opens them, since only that makes NFS ask the server.
func HeartbeatOf(log string) (beat Heartbeat) {
	for _, path := range []string{log, log + reserveEnding} {
		file, err := regular.Open(path)
		if err != nil {
			continue
		}
		if info, err := file.Stat(); err == nil {
			beat.Bytes += info.Size()
			if info.ModTime().After(beat.At) {
				beat.At = info.ModTime()
			}
		}
		_ = file.Close()
	}
	return beat
}

// WriteLag is how long another node's writes to a file may take to show here.
func WriteLag(path string) time.Duration {
	var system unix.Statfs_t
	if unix.Statfs(path, &system) == nil && system.Type == unix.NFS_SUPER_MAGIC {
		return time.Minute // the writer's kernel holds pages back for 30 s
	}
	return 10 * time.Second
}

// IsThisMachine reports whether a header's machine is the one that runs this process.
func IsThisMachine(machine string) bool {
	name, _ := os.Hostname()
	return name == machine
}
