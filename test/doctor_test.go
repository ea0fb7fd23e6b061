package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/doctor"
)

func doctorSandbox(t *testing.T) *sandbox {
	t.Helper()
	need.Commands(t, "gcc")
	return newSandbox(t)
}

// cc compiles C text. @ in the flags stands for the sandbox.
func (s *sandbox) cc(output, code, flags string) {
	s.Helper()
	s.check(os.MkdirAll(filepath.Dir(s.path(output)), 0o777))
	s.stdin = strings.NewReader(code)
	s.run("gcc -w -fPIC -x c - -x none -o %s -Wl,--no-as-needed,--allow-shlib-undefined %s", output,
		strings.ReplaceAll(flags, "@", s.dir))
	s.stdin = nil
}

// library builds one whose soname is its file's name.
func (s *sandbox) library(output, code, flags string) {
	s.Helper()
	s.cc(output, code, "-shared -Wl,-soname,"+filepath.Base(output)+" "+flags)
}

const emptyMain = "int main(void) { return 0; }"

// rocm makes a ROCm with the given, empty, libraries.
func (s *sandbox) rocm(root, version string, libraries ...string) {
	s.Helper()
	s.write(root+"/.info/version", version+"\n")
	for _, name := range libraries {
		s.library(root+"/lib/"+name, "", "")
	}
}

type diagnosis struct {
	doctor.Result
	sandbox *sandbox
	text    string
}

// doctor runs `SETTINGS rankprof doctor ARGUMENTS` with only the sandbox's bin folder on PATH, and checks the exit
// status.
func (s *sandbox) doctor(settings, arguments string) diagnosis {
	s.Helper()
	line := strings.ReplaceAll(fmt.Sprintf("env PATH=@/bin %s %s doctor %s", settings, rankprof, arguments), "@", s.dir)
	r := s.try("%s --format json", line)
	d := diagnosis{sandbox: s}
	if err := json.Unmarshal([]byte(r.stdout), &d.Result); err != nil {
		s.Fatalf("%v: %v", err, r)
	}
	d.text = s.expect(map[bool]string{true: "1", false: "0"}[finding.HasError(d.Findings)], "%s", line).stdout
	return d
}

// finds checks that the first finding has the id and severity, and says all the parts. It returns that finding.
func (d diagnosis) finds(severity finding.Severity, id finding.ID, parts ...string) finding.Finding {
	d.sandbox.Helper()
	if len(d.Findings) == 0 || d.Findings[0].ID != id || d.Findings[0].Severity != severity {
		d.sandbox.Fatalf("want %s [%s] first, but got:\n%s", severity, id, d.text)
	}
	f := d.Findings[0]
	if f.Fix == "" || len(f.Evidence) == 0 && id != finding.HorovodBuild {
		d.sandbox.Errorf("no fix or no evidence in:\n%s", d.text)
	}
	for _, part := range parts {
		d.sandbox.contains(strings.Join(append([]string{f.Summary, f.Fix}, f.Evidence...), "\n"),
			strings.ReplaceAll(part, "@/", d.sandbox.dir+"/"))
	}
	return f
}

func (d diagnosis) findsOnly(id finding.ID, parts ...string) finding.Finding {
	d.sandbox.Helper()
	if len(d.Findings) > 1 {
		d.sandbox.Errorf("want one finding, but got:\n%s", d.text)
	}
	return d.finds(finding.Error, id, parts...)
}

func (d diagnosis) findsNothing() {
	d.sandbox.Helper()
	if len(d.Findings) > 0 {
		d.sandbox.Errorf("want no finding, but got:\n%s", d.text)
	}
}

func (d diagnosis) findsNoError() {
	d.sandbox.Helper()
	if finding.HasError(d.Findings) || d.Checked == 0 && d.Inventory == nil {
		d.sandbox.Errorf("want no error, but got:\n%s", d.text)
	}
}

// firstCommand returns the first `export NAME=value` of a fix, as a setting for env.
func firstCommand(f finding.Finding) string {
	_, rest, _ := strings.Cut(f.Fix, "`export ")
	setting, _, _ := strings.Cut(rest, "`")
	return setting
}

func TestHealthyThingsGetNoError(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("rankprof doctor")
	s.run("rankprof doctor %s bash", rankprof)
	for _, prefix := range []string{"hip", "torch", "horovod", "openmpi5"} {
		s.doctor("", need.Tool(t, prefix)).findsNoError()
	}
	d := s.doctor("", "--python "+need.Tool(t, "torch/bin/python")+" --import torch,numpy")
	d.findsNothing()
	if !slices.ContainsFunc(d.Libraries, func(l doctor.Library) bool {
		return l.Needed == "libtorch_cpu.so" && l.Path != nil
	}) {
		t.Errorf("PyTorch's libraries were not followed: %v", d.Libraries)
	}
	survey := s.doctor("ROCM_PATH="+need.Tool(t, "hip"), "--python "+need.Tool(t, "torch/bin/python"))
	s.equal("ROCm and torch in view", []any{survey.Inventory.ROCms[0].Path, len(survey.Inventory.Torch)},
		[]any{need.Tool(t, "hip"), 1})
}

func TestHundredFilesMissingOneLibraryAreOneFinding(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	s.library("gone/libgone.so.1", "int gone(void) { return 0; }", "")
	s.cc("prefix/lib/libuser0.so", "int f(void) { return gone(); }", "-shared gone/libgone.so.1")
	s.run("bash -c 'rm -r gone; for i in {1..99}; do cp prefix/lib/libuser0.so prefix/lib/libuser$i.so; done; " +
		"ln -s libuser0.so prefix/lib/libalias.so'")
	d := s.doctor("", "prefix")
	d.findsOnly(finding.MissingLibrary, "libgone.so.1", "100 files")
	s.equal("the first library", d.Libraries[0], doctor.Library{
		Target: s.path("prefix/lib/libuser0.so"), Needed: "libgone.so.1", NeededBy: s.path("prefix/lib/libuser0.so"),
	})
}

func TestPluginsAreExcusedAndOrdinaryLibrariesAreNot(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	const usesHost = "int f(void) { return host_api(); }"
	s.cc("p/lib/python3.12/site-packages/m/_m.cpython-312-x86_64-linux-gnu.so",
		"void *PyInit__m(void) { return PyModule_Create2(); }", "-shared")
	s.cc("p/lib/openmpi/mca_btl_x.so", usesHost, "-shared")
	s.library("p/lib/app/plugins/libfilter.so", usesHost, "")
	s.cc("p/bin/host", "int host_api(void) { return 0; }"+emptyMain, "-rdynamic")
	s.library("p/lib/libaddon.so", usesHost, "")
	s.doctor("", "p").findsNothing()

	s.library("p/lib/libordinary.so.1", usesHost, "")
	s.doctor("", "p").findsOnly(finding.UndefinedSymbol, "libordinary.so.1", "host_api")
	s.cc("p/lib/openmpi/mca_btl_x.so", usesHost, "-shared p/lib/libordinary.so.1 -Wl,-rpath,@/p/lib")
	s.doctor("", "p/lib/openmpi/mca_btl_x.so").findsOnly(finding.UndefinedSymbol, "libordinary.so.1: undefined")
	s.library("q/lib/apart/libapart.so.2", usesHost, "")
	s.doctor("", "q/lib/apart/libapart.so.2").findsOnly(finding.UndefinedSymbol, "host_api")
	s.library("r/lib/libsolver.so.1", "void *f(void) { return PyModule_Create2(); }", "")
	s.doctor("", "r").findsOnly(finding.UndefinedSymbol, "PyModule_Create2")
	s.doctor("", "p/lib/libaddon.so").findsOnly(finding.UndefinedSymbol, "libaddon.so")
}

func TestTreeShowsTheRules(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	s.library("a/libinner.so", "", "")
	s.library("b/libouter.so", "", "a/libinner.so")
	s.cc("app", emptyMain, "b/libouter.so -Wl,--disable-new-dtags,-rpath,'$ORIGIN/a'")
	s.contains(s.doctor("LD_LIBRARY_PATH=b", "--tree app").text,
		"|-- libouter.so => "+s.path("b/libouter.so")+" [LD_LIBRARY_PATH]\n|   |-- libinner.so => "+s.path("a/libinner.so")+
			" [RPATH of app]", "[ld.so.cache]")
	s.contains(s.doctor("", "--tree app").text, "libouter.so => not found")
}

func TestDamagedAndUnsuitableTargets(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	s.library("lib/libgood.so", "", "")
	s.cc("app", emptyMain, "lib/libgood.so -Wl,-rpath,@/cut")
	s.write("cut/libgood.so", s.read("lib/libgood.so")[:5000])
	s.write("script", "#!/bin/sh\n")
	s.run("mkfifo pipe lib/libpipe.so")
	for _, target := range []string{"cut/libgood.so", "script", "pipe", "absent"} {
		s.contains(s.expect("2", "rankprof doctor %s", target).stderr, target)
	}
	s.doctor("", "cut lib").findsOnly(finding.DamagedInput, "@/cut/libgood.so", "cut short")
	s.doctor("", "app").findsOnly(finding.MissingLibrary, "the loader stops at @/cut/libgood.so")
	for _, arguments := range []string{
		"--gpu banana app", "--rocm lib app", "--root app", "--build apex", "--python absent", "--nodes lib", "--format csv",
	} {
		s.expect("2", "rankprof doctor %s", arguments)
	}
}

func TestJUnitKeepsPathsAsText(t *testing.T) {
	t.Parallel()
	need.Commands(t, "/usr/bin/python3")
	s := doctorSandbox(t)
	s.library("gone/libgone.so", "", "")
	s.cc("app", emptyMain, "gone/libgone.so")
	s.run("mv app '<a&b>\x01'")
	const show = `/usr/bin/python3 -c 'import sys, xml.etree.ElementTree as x; ` +
		`s = x.parse(sys.stdin).find("testsuite"); print(s.get("failures"), [f.get("message") for f in s.iter("failure")])'`
	s.stdin = strings.NewReader(s.expect("1", "rankprof doctor --format junit './<a&b>\x01'").stdout)
	s.contains(s.run("%s", show).stdout, "1 [", "<a&b>", "libgone.so")
	s.stdin = strings.NewReader(s.run("rankprof doctor --format junit /bin/sh").stdout)
	s.equal("a healthy result", s.run("%s", show).stdout, "0 []\n")
}

func TestNodesThatDiffer(t *testing.T) {
	s := slurmSandbox(t)
	s.rocm("rocm-n1", "6.4.0", "libamdhip64.so.6")
	s.rocm("rocm-n2", "7.0.2", "libamdhip64.so.7")
	s.cc("app", emptyMain, "rocm-n1/lib/libamdhip64.so.6")
	s.run("srun -N2 -n4 rankprof doctor -o alike /bin/sh")
	s.doctor("", "--nodes alike").findsNothing()
	s.expect("1", `srun -N2 -n2 sh -c 'LD_LIBRARY_PATH=$PWD/rocm-$SLURMD_NODENAME/lib rankprof doctor -o unlike ./app'`)
	s.write("unlike/n3.doctor.json", "{")
	d := s.doctor("", "--nodes unlike")
	d.finds(finding.Error, "node-differs", "n2: ", "--exclude=n2", "ROCm 7.0.2", "library libamdhip64.so.6: missing")
	s.contains(d.text, "on n2:", "n3.doctor.json")
}

func TestRunChecksAJobThatFailsBeforeItsFirstCall(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	s.needMPI(mpich)
	s.rocm("old", "6.0.2", "librocm_smi64.so.6")
	s.rocm("site", "6.4.0", "librocm_smi64.so.7")
	s.cc("app", emptyMain, "old/lib/librocm_smi64.so.6")
	s.cc("extension.so", "void *PyInit_extension(void) { return 0; }", "-shared old/lib/librocm_smi64.so.6")
	s.write("train.py", "import os\nimport extension\n")
	s.run("rm -r old")
	for _, line := range []string{
		"rankprof run -- mpirun.mpich -n 2 -genv LD_LIBRARY_PATH @/site/lib ./app",
		"mpirun.mpich -n 2 -genv LD_LIBRARY_PATH @/site/lib rankprof run -- ./app",
		"env LD_LIBRARY_PATH=@/site/lib rankprof run -- /usr/bin/python3 train.py",
	} {
		r := s.try("%s", strings.ReplaceAll(line, "@", s.dir))
		s.contains(strings.Join(strings.Fields(r.stderr), " "), "[missing-library]", "built for ROCm 6.0", "ROCm 6.4",
			"rankprof explain")
	}
	if r := s.try("rankprof run -- mpirun.mpich -n 2 %s segv", s.mpiProgram(mpich, "steps.c")); strings.Contains(r.stderr,
		"rankprof explain") {
		t.Errorf("this job made calls, but %v", r)
	}
}
