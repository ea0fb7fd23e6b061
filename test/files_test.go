package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
)

// ownFiles gives the report's files within the sandbox, by their paths from there.
func (s *sandbox) ownFiles(rep reported) map[string]report.FileTotal {
	files := map[string]report.FileTotal{}
	for _, file := range rep.Files {
		if path, isOwn := strings.CutPrefix(file.Path, s.dir+"/"); isOwn {
			files[path] = file
		}
	}
	return files
}

// bytesByFile leaves out the files that were neither read nor written.
func (s *sandbox) bytesByFile(rep reported) map[string]int64 {
	bytes := map[string]int64{}
	for path, file := range s.ownFiles(rep) {
		if file.Bytes > 0 {
			bytes[path] = file.Bytes
		}
	}
	return bytes
}

func (s *sandbox) recordFiles(line string) reported {
	s.Helper()
	s.check(os.RemoveAll(s.path("R")))
	s.run("rankprof run -o R -- %s", line)
	return s.report("R")
}

func (s *sandbox) sizeOf(name string) int64 {
	info, err := os.Stat(s.path(name))
	s.check(err)
	return info.Size()
}

func TestFilesThroughTheCLibrary(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{
		"lazy": "-Wl,-z,lazy", "fortified": "-O2 -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64 -fno-plt -Wl,-z,now",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			program := s.compile("gcc", "files.c", flags)
			rep := s.recordFiles(program + " posix >stdout")
			s.equal("bytes", s.bytesByFile(rep),
				map[string]int64{"plain": 750, "copy": 70, "a/same": 1, "b/same": 2, "stdout": 33})
			s.equal("calls on one file", s.ownFiles(rep)["plain"].Calls, 16)
			rank := rep.Ranks[0]
			s.equal("calls, threads and drops", []int64{int64(len(rank.Calls)), int64(rank.Threads), rank.DroppedEvents},
				[]int64{0, 0, 0})
			rep.finding(finding.NoCalls)

			s.equal("bytes of streams", s.bytesByFile(s.recordFiles(program+" streams >stdout")), map[string]int64{
				"text": 2 * (100_000 + 1<<16), "wide": 4, "unclosed": 15, "stdout": 6, "reopened": 9,
			})
			for _, file := range s.recordFiles(program + " not-files").Files {
				s.equal("bytes of "+file.Path, file.Bytes, 0)
			}
		})
	}
}

func TestFilesBehindReusedDescriptors(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	bytes := s.bytesByFile(s.recordFiles(s.compile("gcc", "files.c") + " reuse"))
	if bytes["unseen"] < 2000-256 {
		t.Errorf("a descriptor that came to be a file's has %d of its 2000 bytes", bytes["unseen"])
	}
	delete(bytes, "unseen")
	s.equal("bytes", bytes, map[string]int64{"first": 1, "second": 2, "third": 33, "forked": 4})
}

func TestManyFilesCountUnderPatternsAndFolders(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	program := s.compile("gcc", "files.c")
	sumOf := func(bytes map[string]int64) (sum int64) {
		for _, count := range bytes {
			sum += count
		}
		return sum
	}
	const all = (500+800+2000)*10 + 77
	bytes := s.bytesByFile(s.recordFiles(program + " many"))
	s.equal("all bytes", sumOf(bytes), all)
	s.equal("bytes", []int64{bytes["out.0.h5"], bytes["out.*.h5"], bytes["result"]}, []int64{10, (500 - 32) * 10, 77})
	if bytes["class*/image_*.jpeg"] < 6000 || bytes["hashed/*"] < 19000 || len(bytes) > 200 {
		t.Errorf("want most bytes under few names: %v", bytes)
	}

	s.run("rankprof run -o small --max-size 64K -- %s many", program)
	rep := s.report("small")
	var sum int64
	for _, file := range rep.Files {
		sum += file.Bytes
	}
	s.equal("all bytes in the smallest log", sum, all)
	rep.lacks(finding.PartialTimeline)
}

func TestFilesOfOtherLanguages(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	need.Commands(t, "g++", "gfortran", "/usr/bin/python3")
	s.write("a.cpp", `#include <fstream>
int main() {
    { std::ofstream out("data"); for (int i = 0; i < 5000; i++) out << 1234567 << '\n'; }
    std::ifstream in("data");
    for (int n; in >> n;) {}
}`)
	s.write("a.f90", `character(8) :: line
open(10, file="data")
write(10, "(i7)") (1234567, i = 1, 5000)
close(10)
open(10, file="data")
read(10, "(a)") (line, i = 1, 5000)
end`)
	s.run("g++ -o cpp a.cpp")
	s.run("gfortran -o fortran a.f90")
	const python = `/usr/bin/python3 -c 'import asyncio, unittest; f = open("data", "w"); f.write("x" * 40000); f.close()
open("data").read()'`
	for _, line := range []string{"./cpp", "./fortran", python} {
		rep := s.recordFiles(line)
		s.equal("bytes of "+line, s.bytesByFile(rep), map[string]int64{"data": 80_000})
		if len(rep.Files) > 30 {
			t.Errorf("%s has a name for each module: %v", line, rep.Files)
		}
	}
}

func TestWaitingInMPIIOIsNotTheFiles(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	rep := s.recordFiles(fmt.Sprint(openMPI.run, " -n 2 ", s.mpiProgram(openMPI, "files_mpi.c"), " late"))
	var inCalls int64
	for _, site := range rep.Sites {
		if strings.HasPrefix(site.Call, "MPI_File_") {
			inCalls += site.TotalNS
		}
	}
	if onFile := s.ownFiles(rep)["first.bin"].TotalNS; onFile <= 0 || onFile > inCalls-1e9 {
		rep.fatalf("rank 0 waits for 2 s. The calls have %d ns, and the file %d", inCalls, onFile)
	}
}

func TestFilesThroughMPI(t *testing.T) {
	t.Parallel()
	withEachMPI(t, func(s *sandbox, m mpi) {
		rep := s.recordFiles(fmt.Sprint(m.run, " -n 2 ", s.mpiProgram(m, "files_mpi.c")))
		s.equal("bytes", s.bytesByFile(rep), map[string]int64{"first.bin": 2 * 8800, "second.bin": 2 * 8})
		s.equal("calls", s.ownFiles(rep)["first.bin"].Calls, 2*4)
		rep.isComplete(2).everyRankCalls("MPI_File_write_at_all", 2)
		for _, file := range rep.Files {
			if strings.Contains(file.Path, "ompi.") || strings.HasPrefix(file.Path, "/dev/") {
				s.Errorf("%s is MPI's own", file.Path)
			}
		}
	})
}

func TestFilesThroughHDF5(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	need.Commands(t, "h5pcc.openmpi")
	s.needMPI(openMPI)
	s.run("h5pcc.openmpi -shlib -DHDF5 -o program %s", source("files_mpi.c"))
	bytes := s.bytesByFile(s.recordFiles(openMPI.run + " -n 2 ./program"))
	for path, values := range map[string]int64{"all.h5": 16_000, "own0.h5": 8000, "own1.h5": 8000} {
		if bytes[path] <= values || bytes[path] > s.sizeOf(path)+1000 {
			t.Errorf("%s has %d bytes of values in %d, and %d were counted", path, values, s.sizeOf(path), bytes[path])
		}
	}
}

func TestLongCallsOnFilesAreInTheTimeline(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	need.Commands(t, "flock", "sqlite3")
	const token = "hf_abcdefghijklmnopqrstuvwxyzABCDEFGH"
	rep := s.recordFiles(fmt.Sprintf(
		`sh -c 'flock lock-%s sh -c "touch held; sleep 1" & until [ -e held ]; do sleep 0.01; done; flock lock-%[1]s true'`,
		token))
	s.equal("the first file", rep.Files[0].Path, s.path("lock-REDACTED"))
	s.expect("1", "grep -r %s R", token)
	s.run("rankprof export --to sqlite -o out.db R")
	longest := s.run(`sqlite3 out.db 'SELECT kind, name, duration_ns FROM calls ORDER BY 3 DESC LIMIT 1'`).stdout
	s.contains(longest, "file|lock "+s.path("lock-REDACTED"))
	if !slices.IsSortedFunc(rep.Files, func(a, b report.FileTotal) int { return int(b.TotalNS - a.TotalNS) }) {
		t.Errorf("the files are out of order: %v", rep.Files)
	}
}
