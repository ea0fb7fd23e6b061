package probe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/trace"
)

// A file's calls are counted under a few names, since each name costs every file room in the log.
const (
	reading  = "read"
	writing  = "write"
	syncing  = "sync"
	locking  = "lock"
	metadata = "metadata"
	// longFileCalls tallies the calls that are put into the timeline.
	longFileCalls = "(long calls on files)"
)

const (
	transfer    action = "TRANSFER"    // the result is a count of bytes
	openFile    action = "OPEN"        // the result is a descriptor
	openStream  action = "OPEN_STREAM" // the result is a FILE
	openFolder  action = "OPEN_FOLDER" // the result is a DIR
	closeFile   action = "CLOSE"       // the descriptor ends
	replaceFile action = "REPLACE"     // the descriptor may come to stand for something else; not timed
	closeMany   action = "CLOSE_MANY"  // so may any descriptor; not timed
	controlFile action = "CONTROL"     // timed only if its second argument asks for a lock
	confine     action = "CONFINE"     // the process may be about to limit its system calls; not timed
)

// Streams are timed where glibc hands their buffers to the kernel, in the _IO_file functions.
var posixRows = []row{
	{
		names:     `read __read_chk pread pread64 __pread_chk __pread64_chk readv preadv preadv64 preadv2 preadv64v2`,
		signature: "d", countsAs: reading, action: transfer,
	},
	{
		names:     "write pwrite pwrite64 writev pwritev pwritev64 pwritev2 pwritev64v2 sendfile sendfile64",
		signature: "d", countsAs: writing, action: transfer,
	},
	{names: "copy_file_range", signature: "..d", countsAs: writing, action: transfer},
	{names: "_IO_file_read", signature: "F", countsAs: reading, action: transfer},
	{names: "_IO_file_write", signature: "F", countsAs: writing, action: transfer},
	{names: "fsync fdatasync syncfs sync_file_range", signature: "d", countsAs: syncing},
	{names: "flock lockf lockf64", signature: "d", countsAs: locking},
	{names: "fcntl fcntl64", signature: "d", countsAs: locking, action: controlFile},

	{names: "open open64 __open_2 __open64_2 creat creat64", signature: "a", countsAs: metadata, action: openFile},
	{names: "openat openat64 __openat_2 __openat64_2", signature: "Da", countsAs: metadata, action: openFile},
	{
		names:     "mkstemp mkstemp64 mkostemp mkostemp64 mkstemps mkstemps64 mkostemps mkostemps64",
		signature: "a", countsAs: metadata, action: openFile,
	},
	{names: "fopen fopen64", signature: "a", countsAs: metadata, action: openStream},
	{names: "tmpfile tmpfile64", countsAs: metadata, action: openStream},
	{names: "opendir", signature: "a", countsAs: metadata, action: openFolder},
	{names: "close", signature: "d", countsAs: metadata, action: closeFile},
	{names: "_IO_file_close", signature: "F", countsAs: metadata, action: closeFile},
	{
		names:     "fstat fstat64 ftruncate ftruncate64 fallocate fallocate64 posix_fallocate posix_fallocate64",
		signature: "d", countsAs: metadata,
	},
	{names: "__fxstat __fxstat64", signature: ".d", countsAs: metadata},
	{
		names:     "stat stat64 lstat lstat64 access truncate truncate64 unlink remove rename mkdir rmdir",
		signature: "a", countsAs: metadata,
	},
	{names: "__xstat __xstat64 __lxstat __lxstat64", signature: ".a", countsAs: metadata},
	{names: "fstatat fstatat64 statx faccessat unlinkat renameat renameat2 mkdirat", signature: "Da", countsAs: metadata},
	{names: "__fxstatat __fxstatat64", signature: ".Da", countsAs: metadata},

	{names: "dup2 dup3", signature: ".d", action: replaceFile},
	{names: "fdopendir", signature: "d", action: replaceFile},
	{names: "freopen freopen64", signature: "..F", action: replaceFile},
	{names: "close_range closefrom", action: closeMany},
	{names: "prctl", action: confine},
}

func fileNames() []rundir.Name {
	return []rundir.Name{
		{Text: reading, Class: trace.ClassFile, HasBytes: true, OnlyLong: true},
		{Text: writing, Class: trace.ClassFile, HasBytes: true, OnlyLong: true},
		{Text: syncing, Class: trace.ClassFile, OnlyLong: true},
		{Text: locking, Class: trace.ClassFile, OnlyLong: true},
		{Text: metadata, Class: trace.ClassFile, OnlyLong: true},
		{Text: longFileCalls, Class: trace.ClassFile, IsTally: true},
	}
}

// fileNameBudget is how many names a rank's files may take. Each takes up to some 200 bytes of a log of limited size.
func fileNameBudget(logBytes int64) uint32 { return uint32(min(logBytes>>11, maxFileNames)) }

// fileCalls lists the positions of the calls on files among the symbols.
func fileCalls(symbols []Symbol) (positions []string) {
	for i, s := range symbols {
		if s.library == &files {
			positions = append(positions, fmt.Sprint(i))
		}
	}
	return positions
}

func fileCallList(symbols []Symbol) string {
	return "const uint16_t file_calls[FILE_CALL_COUNT] = {" + strings.Join(fileCalls(symbols), ", ") + "};\n"
}

func fileConstants(symbols []Symbol) map[string]any {
	// A long call takes 50 µs. The rate of the ticks is not known while a rank starts, and is 2 to 3 GHz.
	const longNS, longTicks = 50_000, 125_000
	return map[string]any{
		"FILE_CALL_COUNT": len(fileCalls(symbols)), "MAX_FILE_NAMES": maxFileNames,
		"LONG_FILE_CALL_NS": longNS, "LONG_FILE_CALL_TICKS": longTicks,
		"LONG_FILE_CALLS": slices.IndexFunc(fixedNames(), func(n rundir.Name) bool { return n.Text == longFileCalls }),
	}
}
