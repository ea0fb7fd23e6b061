//go:build !cgo

package supervisor

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The Go runtime aborts if it cannot get its addresses, memory, threads or descriptors. Under a limit that makes this
// likely, the job is started without it. These functions run before the runtime, and neither allocate nor grow their
// stack.

// tooLowLimit returns the end of a message, or nothing if rankprof has room.
//
//go:nosplit
func tooLowLimit() string {
	user, _ := raw(unix.SYS_GETUID, 0, 0, 0, 0)
	switch {
	case limitOn(unix.RLIMIT_AS) < 1400<<20:
		return "`ulimit -v` leaves no room for rankprof, which needs 1400 MiB\n"
	case limitOn(unix.RLIMIT_DATA) < 256<<20:
		return "`ulimit -d` leaves no room for rankprof, which needs 256 MiB\n"
	case limitOn(unix.RLIMIT_NOFILE) < 16:
		return "`ulimit -n` leaves no room for rankprof, which needs 16 descriptors\n"
	case user != 0 && limitOn(unix.RLIMIT_NPROC) < 16*(localRanks()+1):
		return "`ulimit -u` leaves no room for rankprof, which needs 16 threads for each rank on the node and 16 more\n"
	}
	return ""
}

//go:nosplit
func limitOn(resource uintptr) uint64 {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_, _ = raw(unix.SYS_GETRLIMIT, resource, uintptr(unsafe.Pointer(&limit)), 0, 0)
	return limit.Cur
}

var localSizeVariables = [...]string{
	"OMPI_COMM_WORLD_LOCAL_SIZE=", "MPI_LOCALNRANKS=", "PALS_LOCAL_SIZE=", "LOCAL_WORLD_SIZE=",
	"SLURM_STEP_TASKS_PER_NODE=",
}

//go:nosplit
func localRanks() uint64 {
	most := uint64(1)
	for _, name := range &localSizeVariables {
		index := findSetting(name)
		var ranks uint64
		for i := len(name); index != 0 && textAt(index)[i]-'0' <= 9; i++ {
			ranks = 10*ranks + uint64(textAt(index)[i]-'0')
		}
		most = max(most, ranks)
	}
	return most
}

// runPlainCommand starts what follows the dashes of `rankprof run`, and returns for any other line.
// nice(1) searches the PATH for us. Unlike env it takes a name with a "=", and unlike sh it keeps every variable.
//
//go:nosplit
func runPlainCommand(cause string) {
	const nice = "/usr/bin/nice\x00"
	if argumentCount < 2 || !startsWith(1, "run\x00") {
		return
	}
	for i := 2; i+1 < argumentCount && !startsWith(i, "--dry-run\x00"); i++ {
		if !startsWith(i, "--\x00") {
			continue
		}
		say("rankprof: the job runs unrecorded: ")
		say(cause)
		// Or else an outer run's probe would hand a launcher back to us.
		if index := findSetting("RANKPROF_SHARED="); index != 0 {
			arguments[index] = addressOf("RANKPROF_SHARED=\x00")
		}
		arguments[i-1] = addressOf(nice)
		arguments[i] = addressOf("-n0\x00")
		line := unsafe.Pointer(&arguments[i-1])
		environment := unsafe.Pointer(&arguments[argumentCount+1])
		_, _ = raw(unix.SYS_EXECVE, addressOf(nice), uintptr(line), uintptr(environment), 0)
		say("rankprof: cannot start the job: there is no /usr/bin/nice\n")
		_, _ = raw(unix.SYS_EXIT_GROUP, 126, 0, 0, 0)
	}
}

//go:nosplit
func say(text string) { _, _ = raw(unix.SYS_WRITE, 2, addressOf(text), uintptr(len(text)), 0) }

//go:nosplit
func addressOf(text string) uintptr { return uintptr(unsafe.Pointer(unsafe.StringData(text))) }

//go:nosplit
func textAt(index int) *[1 << 30]byte { return *(**[1 << 30]byte)(unsafe.Pointer(&arguments[index])) }

// findSetting returns 0 if there is none.
//
//go:nosplit
func findSetting(start string) (index int) {
	for i := argumentCount + 1; arguments[i] != 0; i++ {
		if startsWith(i, start) {
			return i
		}
	}
	return 0
}

//go:nosplit
func startsWith(index int, start string) bool {
	for i := range len(start) {
		if textAt(index)[i] != start[i] {
			return false
		}
	}
	return true
}
