package test

import (
	"os"
	"testing"
)

func TestProgramsThatUseFilesBehaveAlike(t *testing.T) {
	t.Parallel()
	for way, bytes := range map[string]int64{
		"errors": 3, "handlers": 100_000, "leaving": 3, "threads": 24 * 400, "bare-fork": 3, "filtered": 3,
	} {
		t.Run(way, func(t *testing.T) {
			s := newSandbox(t)
			_, rep := s.behavesAlike(s.compile("gcc", "files_harm.c", "-pthread", "-w") + " " + way)
			s.equal("bytes", s.bytesByFile(rep)["file"], bytes)
		})
	}
}

// The tool's write ends in another call that the probe times, and its truncate has nothing to do with files.
func TestOtherDefinitionsOfFileFunctionsKeepTheirCalls(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("tool.c", `#include <dlfcn.h>
#include <sys/uio.h>
int wrapped;
ssize_t write(int fd, const void *data, size_t size) {
    wrapped += dlsym(RTLD_NEXT, "write") != 0;
    return writev(fd, &(struct iovec){(void *)data, size}, 1);
}`)
	s.write("own.c", "double truncate(double x) { return (long)x; }")
	s.write("main.c", `#include <fcntl.h>
#include <stdio.h>
double truncate(double);
long write(int, const void *, unsigned long);
extern int wrapped;
int main(void) {
    write(creat("file", 0644), "abc", 3);
    printf("%g %d\n", truncate(2.5), wrapped);
}`)
	s.run("gcc -D_GNU_SOURCE -shared -fPIC -o libtool.so tool.c")
	s.run("gcc -shared -fPIC -o libown.so own.c")
	for _, binding := range []string{"lazy", "now"} {
		s.check(os.RemoveAll(s.path("R")))
		s.run("gcc -o main main.c -L. -ltool -lown -Wl,-rpath,%s,-z,%s", s.dir, binding)
		output, rep := s.behavesAlike("./main")
		s.equal("output", output, "2 1\n")
		s.equal("bytes", s.bytesByFile(rep), map[string]int64{"file": 3})
	}
}
