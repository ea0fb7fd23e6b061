package loader

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
)

// build runs a script in a new folder. `lib FILE SOURCE FLAGS` and `app SOURCE FLAGS` compile there.
func build(t *testing.T, script string) (dir string) {
	t.Helper()
	need.Commands(t, "gcc")
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	shell := exec.Command("sh", "-ec", `
		cc() { out=$1 source=$2; shift 2; mkdir -p "$(dirname $out)"; echo "$source" | gcc -w -x c - -x none -o $out "$@"; }
		lib() { cc "$@" -shared -fPIC -Wl,-soname,"$(basename $1)"; }
		app() { cc app "$@"; }
		`+script)
	shell.Dir = dir
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

func start(t *testing.T, dir, program, libraryPath string) *Process {
	t.Helper()
	system := NewSystem("", func(string) string { return "" })
	system.Dir = dir
	system.LibraryPath = libraryPath
	process, err := system.Start(filepath.Join(dir, program))
	if err != nil {
		t.Fatal(err)
	}
	return process
}

func linkTo(process *Process, name string) *Link {
	for _, o := range process.Objects {
		if i := slices.IndexFunc(o.Links, func(link *Link) bool { return link.Name == name }); i >= 0 {
			return o.Links[i]
		}
	}
	return nil
}

// Each copy of libf.so returns its folder's number, so the real loader's choice is the program's exit status.
func TestTheSearchOrderIsTheRealLoaders(t *testing.T) {
	dir := build(t, `
		for n in 1 2 3; do lib $n/libf.so "int f(void) { return $n; }"; done
		lib mid/libmid.so 'int f(void); int g(void) { return f(); }' 1/libf.so
		lib own/libmid.so 'int f(void); int g(void) { return f(); }' 1/libf.so -Wl,--enable-new-dtags,-rpath,$PWD/3
		direct='int f(void); int main(void) { return f(); }' indirect='int g(void); int main(void) { return g(); }'
		cc rpath "$direct" 1/libf.so -Wl,--disable-new-dtags,-rpath,'$ORIGIN/1'
		cc runpath "$direct" 1/libf.so -Wl,--enable-new-dtags,-rpath,'$ORIGIN/1'
		cc far-rpath "$indirect" mid/libmid.so -Wl,-rpath-link,1,--disable-new-dtags,-rpath,$PWD/1:$PWD/mid
		cc far-runpath "$indirect" mid/libmid.so -Wl,-rpath-link,1,--enable-new-dtags,-rpath,$PWD/1:$PWD/mid
		cc far-own "$indirect" own/libmid.so -Wl,--disable-new-dtags,-rpath,$PWD/1:$PWD/own
		mkdir broken foreign; yes | head -1000 >broken/libf.so
		cp 3/libf.so foreign; printf '\1' | dd of=foreign/libf.so bs=1 seek=4 conv=notrunc`)
	const fails = 127
	for _, c := range []struct {
		why, program, libraryPath string
		rule                      Rule
		status                    int
	}{
		{"RPATH comes before the variable", "rpath", "@/2", RPath, 1},
		{"the variable comes before RUNPATH", "runpath", "@/2", LibraryPath, 2},
		{"RUNPATH serves its owner", "runpath", "@/absent", RunPath, 1},
		{"RPATH serves what its owner brings in", "far-rpath", "", RPath, 1},
		{"RUNPATH does not", "far-runpath", "", "", fails},
		{"a RUNPATH turns inherited RPATHs off", "far-own", "", RunPath, 3},
		{"a file of another class is passed over", "runpath", "@/foreign;@/2", LibraryPath, 2},
		{"a broken file ends the search", "runpath", "@/broken:@/2", LibraryPath, fails},
	} {
		libraryPath := strings.ReplaceAll(c.libraryPath, "@", dir)
		link := linkTo(start(t, dir, c.program, libraryPath), "libf.so")
		status := fails
		if link.Object != nil {
			_, _ = fmt.Sscan(filepath.Base(filepath.Dir(link.Path)), &status)
		}
		program := exec.Command(filepath.Join(dir, c.program))
		program.Env = []string{"LD_LIBRARY_PATH=" + libraryPath}
		_ = program.Run()
		if actual := program.ProcessState.ExitCode(); status != c.status || actual != c.status || link.Rule != c.rule {
			t.Errorf("%s: got %+v, and the real loader ends with %d", c.why, link, actual)
		}
	}
}

func TestAnOlderLibraryLacksVersionsAndSymbols(t *testing.T) {
	dir := build(t, `
		echo 'V1 { global: f; }; V2 { global: g; } V1;' >new.map; echo 'V1 { global: f; };' >old.map
		lib new/libf.so 'void f(void) {} void g(void) {}' -Wl,--version-script,new.map
		lib old/libf.so 'void f(void) {}' -Wl,--version-script,old.map
		app 'void f(void), g(void); int main(void) { f(); g(); }' new/libf.so`)
	for folder, want := range map[string]string{"new": "[]", "old": "[V2 g]"} {
		process := start(t, dir, "app", filepath.Join(dir, folder))
		var lacks []string
		for _, missing := range process.MissingVersions(process.Main) {
			lacks = append(lacks, missing.Version)
		}
		undefined, err := process.Undefined(process.Main)
		for _, symbol := range undefined {
			name, _, _ := strings.Cut(symbol.String(), "@")
			lacks = append(lacks, name)
		}
		if got := fmt.Sprint(lacks); got != want || err != nil {
			t.Errorf("with the %s library: lacks %s, %v; want %s", folder, got, err, want)
		}
	}
}

func TestOnlyAGlobalDlopenServesLaterOnes(t *testing.T) {
	dir := build(t, `
		lib libhost.so 'void f(void) {}'
		lib libplugin.so 'void f(void); void g(void) { f(); }'
		app 'int main(void) {}'`)
	for isGlobal, want := range map[bool]int{true: 0, false: 1} {
		process := start(t, dir, "app", dir)
		process.Open("libhost.so", process.Main, isGlobal)
		undefined, err := process.Undefined(process.Open("libplugin.so", process.Main, false).Object)
		if len(undefined) != want || err != nil {
			t.Errorf("global %v: %v are undefined, %v", isGlobal, undefined, err)
		}
	}
}

func TestLinksStayWithinTheRoot(t *testing.T) {
	root := t.TempDir()
	if err := os.MkdirAll(root+"/opt/rocm-6/lib", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, target := range map[string]string{
		"opt/rocm": "/opt/rocm-6", "lib": "opt/rocm/lib", "up": "../../..", "host": "/proc", "loop": "loop",
	} {
		if err := os.Symlink(target, filepath.Join(root, name)); err != nil {
			t.Fatal(err)
		}
	}
	system := NewSystem(root, func(string) string { return "" })
	for path, want := range map[string]string{
		"/lib": "/opt/rocm-6/lib", "/lib/..": "/opt/rocm-6", "/up/opt": "/opt", "/host": "", "/loop": "",
	} {
		if got := system.Real(path); got != want {
			t.Errorf("%s leads to %q, want %q", path, got, want)
		}
	}
}

func TestTheCacheIsReadWholeOrCut(t *testing.T) {
	contents, err := os.ReadFile("/etc/ld.so.cache")
	need.That(t, err == nil, "glibc's ld.so.cache")
	whole := readCache(contents)
	if len(whole["libc.so.6"]) == 0 || filepath.Base(whole["libc.so.6"][0].path) != "libc.so.6" {
		t.Fatalf("libc is at %v", whole["libc.so.6"])
	}
	for size := 0; size < len(contents); size += 1 + size/8 {
		if cut := readCache(contents[:size]); len(cut) > len(whole) {
			t.Fatalf("%d bytes give %d libraries, and all give %d", size, len(cut), len(whole))
		}
	}
}
