package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/system/loader"
)

var (
	traceFound   = regexp.MustCompile(`(?m)^\t(?:\S+ => )?(\S+) \(0x`)
	traceMissing = regexp.MustCompile(`(?m)^\t(\S+) => not found`)
	traceSymbol  = regexp.MustCompile(`(?m)^undefined symbol: ([^\s,]+)(?:, version \S+)?\t\((.*)\)`)
	traceVersion = regexp.MustCompile("(?m)[^k] version `(\\S+)' not found \\(required by (.*)\\)")
)

func sortedSet(facts []string) []string { return slices.Compact(slices.Sorted(slices.Values(facts))) }

func disagreement(ours, theirs []string) string {
	without := func(facts, others []string) []string {
		return slices.DeleteFunc(slices.Clone(facts), func(fact string) bool { return slices.Contains(others, fact) })
	}
	return fmt.Sprintf("only we say %q\nonly the loader says %q", without(ours, theirs), without(theirs, ours))
}

// loadersFacts reads what the real loader prints in its tracing mode.
func loadersFacts(system *loader.System, trace string) (facts []string) {
	if strings.Contains(trace, "error while loading shared libraries") {
		return []string{"fatal"}
	}
	for _, m := range traceFound.FindAllStringSubmatch(trace, -1) {
		if !strings.HasPrefix(m[1], "linux-vdso") && !strings.Contains(m[1], "ld-linux") {
			facts = append(facts, "loads "+system.Real(m[1]))
		}
	}
	for _, m := range traceMissing.FindAllStringSubmatch(trace, -1) {
		facts = append(facts, "lacks "+m[1])
	}
	for pattern, kind := range map[*regexp.Regexp]string{traceSymbol: "symbol", traceVersion: "version"} {
		for _, m := range pattern.FindAllStringSubmatch(trace, -1) {
			facts = append(facts, fmt.Sprint(kind, " ", m[1], " in ", system.Real(m[2])))
		}
	}
	return sortedSet(facts)
}

func ourFacts(t *testing.T, system *loader.System, path string) (facts []string) {
	process, err := system.Start(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range process.Objects {
		if o != process.Main && !strings.Contains(o.Path, "ld-linux") {
			facts = append(facts, "loads "+system.Real(o.Path))
		}
		for _, link := range o.Links {
			if link.Err != nil {
				return []string{"fatal"}
			} else if link.Object == nil {
				facts = append(facts, "lacks "+link.Name)
			}
		}
		undefined, err := process.Undefined(o)
		if err != nil {
			t.Fatal(err)
		}
		for _, symbol := range undefined {
			facts = append(facts, fmt.Sprint("symbol ", symbol.Name, " in ", system.Real(o.Path)))
		}
		for _, missing := range process.MissingVersions(o) {
			facts = append(facts, fmt.Sprint("version ", missing.Version, " in ", system.Real(o.Path)))
		}
	}
	return sortedSet(facts)
}

func TestAgreesWithTheLoaderOnTheSystemsLibraries(t *testing.T) {
	t.Parallel()
	need.Commands(t, "ldd")
	paths, _ := filepath.Glob("/usr/lib/x86_64-linux-gnu/lib*.so.*")
	plugins, _ := filepath.Glob("/usr/lib/x86_64-linux-gnu/*/*.so")
	system := loader.NewSystem("", func(string) string { return "" })
	compared := 0
	for _, path := range append(paths, plugins...) {
		if info, _ := os.Lstat(path); !info.Mode().IsRegular() {
			continue
		} else if file, err := system.Open(path); err != nil || !file.Dynamic {
			continue
		}
		ldd := exec.Command("ldd", "-r", path)
		ldd.Env = []string{"PATH=/usr/bin:/bin"}
		trace, _ := ldd.CombinedOutput()
		if got, want := ourFacts(t, system, path), loadersFacts(system, string(trace)); !slices.Equal(got, want) {
			t.Errorf("%s:\n%s", path, disagreement(got, want))
		}
		compared++
	}
	need.That(t, compared > 100, "a Debian-like system's libraries")
}

// A layout is a program and copies of five libraries, scattered over folders with random search paths.
type layout struct {
	*sandbox
	*rand.Rand
}

var layoutFolders = []string{"a", "b", "c", "a/glibc-hwcaps/x86-64-v2", "b/tls", "c/x86_64", "lib/x86_64-linux-gnu"}

func pick[T any](l layout, choices ...T) T { return choices[l.IntN(len(choices))] }

func (l layout) searchPath(forms ...string) string {
	items := make([]string, 1+l.IntN(3))
	for i := range items {
		items[i] = pick(l, forms...) + pick(l, "a", "b", "c", "c/", "absent", "$LIB")
	}
	return strings.Join(items, ":")
}

// code and flags of a file that defines f<number>, in some version or not at all, and uses higher libraries.
func (l layout) source(number int) (code, flags string) {
	code = pick(l, "int f%d(void) { return 0; }", "int f%d(void) { return 1; }", "static int f%d(void) { return 0; }",
		`__attribute__((visibility("hidden"))) int f%d(void) { return 0; }`)
	code = fmt.Sprintf(code, number)
	for other := number + 1; other <= 5; other++ {
		if l.IntN(2) == 0 {
			flags += fmt.Sprintf(" %s%d.so", pick(l, "stubs/lib", "stubs/lib", "stubs/lib", "versioned/lib", "nameless/lib"),
				other)
		}
		if l.IntN(2) == 0 {
			code += fmt.Sprintf("%s int f%d(void); int use%[2]d_%d(void) { return f%[2]d(); }",
				pick(l, "", "", "__attribute__((weak))"), other, number)
		}
	}
	if l.IntN(4) > 0 {
		flags += fmt.Sprintf(" -Wl,--%s-new-dtags,-rpath,'%s'", pick(l, "enable", "disable", "disable"),
			l.searchPath("@/", "$ORIGIN/../", "${ORIGIN}/../", ""))
	}
	return code, flags + pick(l, "", "", " -Wl,--hash-style=sysv", " -Wl,-z,now")
}

func (l layout) build() {
	l.write("V1", "V1 { f*; };")
	l.write("V2", "V2 { f*; };")
	for number := 1; number <= 5; number++ {
		for range 1 + l.IntN(3) {
			path := fmt.Sprintf("%s/lib%d.so", pick(l, append(layoutFolders, "a", "b", "c")...), number)
			code, flags := l.source(number)
			soname := pick(l, number, number, number, number, 1+l.IntN(5))
			l.cc(path, code, fmt.Sprintf("-shared -nostdlib -Wl,-soname,lib%d.so -Wl,--version-script,%s %s", soname,
				pick(l, "V1", "V1", "V2"), flags))
			switch content := []byte(l.read(path)); l.IntN(16) {
			case 0:
				content[4] = 1 // a 32-bit file
				l.write(path, string(content))
			case 1:
				content[18] = 183 // for Arm
				l.write(path, string(content))
			case 2, 3:
				clear(content[40:48]) // without section headers
				clear(content[60:64])
				l.write(path, string(content))
			}
		}
	}
	code, flags := l.source(0)
	l.cc("bin/app", code+emptyMain,
		flags+" -Wl,--unresolved-symbols=ignore-all,--export-dynamic -Wl,--no-warn-search-mismatch")
	l.run("ln -s bin/app link")
}

func TestAgreesWithTheLoaderOnGeneratedLayouts(t *testing.T) {
	stubs := doctorSandbox(t)
	stubs.write("V1", "V1 { f*; };")
	for number := 1; number <= 5; number++ {
		code := fmt.Sprintf("int f%d(void) { return 0; }", number)
		stubs.library(fmt.Sprintf("stubs/lib%d.so", number), code, "-nostdlib")
		stubs.library(fmt.Sprintf("versioned/lib%d.so", number), code, "-nostdlib -Wl,--version-script,V1")
		stubs.cc(fmt.Sprintf("nameless/lib%d.so", number), code, "-shared -nostdlib -Wl,--version-script,V1")
	}
	kinds := map[string]int{}
	for seed := range uint64(layouts()) {
		l := layout{newSandbox(t), rand.New(rand.NewPCG(seed, 1))}
		l.run("cp -r %s/. .", stubs.dir)
		l.build()
		t.Chdir(l.dir)
		for range 4 {
			settings := map[string]string{
				"LD_LIBRARY_PATH": pick(l, "", l.searchPath(l.dir+"/", ""), l.searchPath("$ORIGIN/../")+";a"),
				"LD_PRELOAD":      pick(l, "", "", "lib3.so", l.path("b/lib2.so")+" lib4.so"),
			}
			program := pick(l, "bin/app", "./link")
			run := exec.Command(program)
			run.Env = []string{
				"LD_TRACE_LOADED_OBJECTS=1", "LD_WARN=1", "LD_BIND_NOW=1", "LD_LIBRARY_PATH=" + settings["LD_LIBRARY_PATH"],
				"LD_PRELOAD=" + settings["LD_PRELOAD"],
			}
			trace, _ := run.CombinedOutput()
			system := loader.NewSystem("", func(name string) string { return settings[name] })
			got := ourFacts(t, system, program)
			want := loadersFacts(system, string(trace))
			if lacksWhatItLoads(string(trace)) {
				isVersion := func(fact string) bool { return strings.HasPrefix(fact, "version") }
				got = slices.DeleteFunc(got, isVersion)
				want = slices.DeleteFunc(want, isVersion)
			}
			if !slices.Equal(got, want) {
				t.Errorf("seed %d, %s with %v:\n%s\n%s", seed, program, settings, disagreement(got, want), trace)
			}
			for _, fact := range want {
				kinds[strings.Fields(fact)[0]]++
			}
		}
	}
	if kinds["loads"] < 100 || kinds["lacks"] < 20 || kinds["symbol"] < 20 || kinds["version"] < 3 {
		t.Errorf("the layouts show too little: %v", kinds)
	}
}

// A real start ends at the first missing library. Tracing goes on, and checks no versions of that name even if it finds
// it later.
func lacksWhatItLoads(trace string) bool {
	return slices.ContainsFunc(traceMissing.FindAllStringSubmatch(trace, -1), func(m []string) bool {
		return strings.Count(trace, m[1]) > strings.Count(trace, m[1]+" => not found")
	})
}

func layouts() (count int) {
	if _, err := fmt.Sscan(os.Getenv("RANKPROF_LAYOUTS"), &count); err != nil {
		return 50
	}
	return count
}

func TestAgreesWithTheLoaderInAnotherRoot(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := doctorSandbox(t)
	s.run("mkdir -p root/lib64 root/usr/lib/x86_64-linux-gnu root/etc")
	s.run("cp /lib/x86_64-linux-gnu/libc.so.6 /lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 root/usr/lib/x86_64-linux-gnu")
	s.run("ln -s /usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 root/lib64")
	s.run("ln -s /usr/lib root/lib")
	s.run("ln -s /opt/v2 root/current")
	for _, path := range []string{
		"opt/v2/libcached.so.1", "opt/v2/glibc-hwcaps/x86-64-v2/libcached.so.1", "usr/lib/libpre.so",
	} {
		s.library("root/"+path, "", "")
	}
	s.write("root/etc/ld.so.conf", "/current\n")
	s.run("ldconfig -r root")
	s.library("root/usr/lib/libuncached.so.1", "", "")
	s.write("root/etc/ld.so.preload", "libpre.so\n")
	s.cc("root/app", emptyMain, "root/opt/v2/libcached.so.1 root/usr/lib/libuncached.so.1 -lm")

	run := exec.Command("/app")
	run.SysProcAttr = &syscall.SysProcAttr{Chroot: s.path("root")}
	run.Dir = "/"
	run.Env = []string{"LD_TRACE_LOADED_OBJECTS=1"}
	trace, err := run.CombinedOutput()
	s.check(err)
	system := loader.NewSystem(s.path("root"), func(string) string { return "" })
	want := loadersFacts(system, string(trace))
	s.equal("what is loaded", ourFacts(t, system, "/app"), want)
	s.contains(strings.Join(want, "\n"), "/opt/v2/glibc-hwcaps/x86-64-v2/libcached.so.1", "libpre.so", "libuncached.so.1",
		"lacks libm.so.6")
	for _, target := range []string{"/app", "root/app", "/"} {
		s.doctor("", "--root root "+target).findsOnly(finding.MissingLibrary, "/app needs libm.so.6")
	}
}
