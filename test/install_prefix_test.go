package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/site/install"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

func TestInstallTwiceChangesNothing(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.install("systems rocprofv3")
	before := s.snapshot(".")
	s.downloads("")
	s.contains(s.run("%s", s.line("rocprofv3 omnitrace")).stdout, "Already installed: rocprofiler-sdk",
		"Already installed: rocprofiler-systems")
	s.equal("requests and files", []any{len(s.downloads("")), s.snapshot(".")}, []any{0, before})

	s.run("rm %s/bin/rocprof-sys-run", s.prefix)
	s.equal("status", s.install("systems").Tools[0].Status, install.Unchanged)
	s.runsSystems(s.prefix, "6.4.0")
	s.run("mv %s moved", s.prefix)
	root := *s.install("systems --prefix moved").Tools[0].Root
	s.runsSystems("moved", "6.4.0")
	s.run("rm %s/lib/libamd_smi.so.25", root)
	s.equal("findings", s.install("systems --prefix moved").ids(), []string{"broken-tool"})
	s.runsSystems("moved", "6.4.0")
	// A job may still be using what was replaced.
	s.run("test -e %s/bin/rocprof-sys-run", root)
	s.install("--remove rocprofv3 --prefix moved")
	s.expect("1", "test -e %s", root)
}

func TestInstallListsAndRemovesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.write("mine/bin/script", "mine")
	s.write("mine/modulefiles/app/1.0", "mine")
	s.run("ln -s script mine/bin/link")
	before := s.snapshot("mine")
	s.install("systems rocprofv3 --prefix mine")
	s.install("systems --prefix mine --rocm 6.4.1 --os rhel:8")
	s.install("systems")
	s.runsSystems("mine", "6.4.1")
	listed := func(arguments string) (lines []string) {
		for _, c := range s.install("--list %s", arguments).Tools {
			lines = append(lines, fmt.Sprint(c.Tool, " ", c.ROCm, " ", filepath.Base(*c.Prefix)))
		}
		return lines
	}
	s.equal("all", listed(""), []string{
		"systems 6.4.0 rankprof", "systems 6.4.1 mine", "rocprofv3 6.4.0 mine", "systems 6.4.0 mine",
	})
	s.equal("some", listed("systems --prefix mine --rocm 6.4.0"), []string{"systems 6.4.0 mine"})
	s.contains(s.run("%s", s.line("--list")).stdout, "rocprofv3  6.4.0  rocprofiler-sdk ")
	found, err := toolstore.Find(rocm.Rocprofv3, func(name string) string {
		return map[string]string{"HOME": s.dir}[name]
	})
	s.check(err)
	s.contains(s.run("env %s %s", words.Command(found[0].Environ(nil)...), found[0].Commands["rocprofv3"]).stdout,
		"on ROCm 6.4.0")

	s.refuses(s.line("--remove rocprofv3"), "not-installed", "--prefix "+s.path("mine"))
	s.contains(s.run("%s", s.line("--remove systems --prefix mine --dry-run")).stdout, "Would remove")
	s.contains(s.run("%s", s.line("--remove systems --prefix mine --rocm 6.4.1")).stdout,
		"Removed rocprofiler-systems 1.0.0.60401")
	s.runsSystems("mine", "6.4.0")
	s.run("bash -c 'rm mine/env.sh; echo mine >mine/env.sh'")
	s.install("--remove systems rocprofv3 --prefix mine")
	s.run("rm mine/env.sh")
	s.equal("what is left", s.snapshot("mine"), before)
	s.install("--remove omnitrace")
	s.equal("what is left by default", s.snapshot(".local/share/rankprof"), []string{"/.local/share/rankprof"})
	s.contains(s.run("%s", s.line("--list")).stdout, "Nothing is installed")
}

func TestInstallsEnvironmentLoadsInShellsAndBothModuleSystems(t *testing.T) {
	t.Parallel()
	need.Commands(t, "tclsh", "/usr/share/lmod/lmod/libexec/lmod")
	modules := "tclsh " + need.Tool(t, "environment-modules/usr/lib/x86_64-linux-gnu/modulecmd.tcl")
	s := newInstallSite(t)
	const prefix = `it's$HOME"[x]{y}*`
	s.install("systems --prefix %s", words.Command(prefix))
	s.install("systems --prefix %s --rocm 6.4.1 --os rhel:8", words.Command(prefix))
	s.env = append(s.env, "P="+s.path(prefix), "HOME="+s.path("colleague"))
	works := "rocprof-sys-run; python3 -Bc 'import rocprofsys'; " + s.line("--list") + " | grep -c systems\n"

	s.write("env.sh",
		`. "$P/env.sh"; once=$(env); . "$P/env.sh"; test "$once" = "$(env)"; `+
			`env | grep PATH= | grep -E '=:|::|:$' && exit 1; `+works)
	for _, shell := range []string{"bash", "dash"} {
		s.equal(shell, s.run("%s -eu env.sh", shell).stdout, "librocprof-sys.so on ROCm 6.4.1\n2\n")
	}
	// Neither system takes such a name in MODULEPATH.
	s.run(`bash -c 'mkdir modules; cp -rL "$P"/modulefiles/* modules'`)
	for name, command := range map[string]string{
		"Lmod": "/usr/share/lmod/lmod/libexec/lmod", "Environment Modules": modules,
	} {
		s.write("modules.sh", `module() { eval "$(`+command+` bash "$@")"; }
			before=$PATH; module use "$1"; module load rocprofiler-systems/rocm-6.4.0; `+works+`
			module unload rocprofiler-systems; test "$PATH ${PYTHONPATH-}${LD_LIBRARY_PATH-}" = "$before "`)
		s.equal(name, s.run("bash -e modules.sh %s", s.path("modules")).stdout, "librocprof-sys.so on ROCm 6.4.0\n2\n")
		s.install("systems")
		s.contains(s.run("bash -e modules.sh %s", s.path("colleague/.local/share/rankprof/modulefiles")).stdout,
			"on ROCm 6.4.0")
		s.install("--remove systems")
	}
}

func TestInstalledToolsAreInDoctorsViewAndAreNoROCm(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.install("systems")
	s.contains(s.run("rankprof doctor").stdout, "rocprof-sys-run 1.0.0.60400", s.prefix+"/bin/rocprof-sys-run")
	s.write("sourced", `unset ROCM_PATH; . `+s.prefix+`/env.sh; exec "$@"`)
	s.equal("the ROCm after env.sh", s.parse(s.run("sh sourced %s", s.line("rocprofv3 --format json"))).Site.ROCmRoot,
		s.path("site"))
	s.contains(s.run("sh sourced rankprof doctor").stdout, "0 problems, 0 warnings")
	s.write(".local/share/rankprof/.rankprof/current/installs.json", "{")
	s.contains(s.run("rankprof doctor").stdout, "damaged-input", "installs.json")
	s.refuses(s.line("systems"), "damaged-input", "Delete")
}

func TestInstallLocksComputeWithItsPythonPackages(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.addWheels("1.0")
	s.write("random.py", "raise SystemExit('the working folder was imported')")
	s.install("compute systems --lock tools.lock")
	s.write("mine/standin_numbers.py", "VERSION = 'of PYTHONPATH'")
	s.equal("its output", s.run("env -u ROCM_PATH PYTHONPATH=mine %s/bin/rocprof-compute", s.prefix).stdout,
		"tables 1.0 1.0\nROCM_PATH "+s.path("site")+"\nthe program's python3 /usr/bin/python3\n")
	before := s.snapshot(".local")
	lock := s.read("tools.lock")
	s.contains(lock, "standin_numbers==1.0 --hash=sha256:"+
		s.checksum(s.path("wheels/standin_numbers-1.0-py3-none-any.whl")), s.checksum(s.deb("comgr")))
	s.equal("status", s.install("--lock tools.lock").Tools[0].Status, install.Unchanged)
	s.equal("the prefix", s.snapshot(".local"), before)

	// The world moves on: newer Python packages, no index, and another mirror.
	s.addWheels("2.0")
	s.run("rm -r cache mirror/apt/6.4/dists")
	s.install("--lock tools.lock --prefix again --repo mirror")
	s.contains(s.run("again/bin/rocprof-compute").stdout, "tables 1.0 1.0")
	s.runsSystems("again", "6.4.0")
	s.equal("the lock", s.read("tools.lock"), lock)

	s.refuses(s.line("--lock tools.lock --rocm 6.4.1"), "wrong-build", "tools.lock is for ROCm 6.4.0")
	s.refuses(s.line("--lock tools.lock --os rhel:9"), "wrong-build", "--rocm 6.4.0 --os ubuntu:22.04")
	s.refuses(s.line("rocprofv3 --lock tools.lock"), "wrong-build", "does not have rocprofv3")
	s.refuses(s.line("systems --lock tools.lock --from "+s.deb("comgr")), "bad-checksum", "rocprofiler-systems_")
	s.addWheel("standin_numbers", "1.0", "VERSION = 'changed'", "")
	s.refuses(s.line("compute --lock tools.lock --force"), "bad-checksum", "Python package")
	s.run("cp %s %s", s.deb("amd-smi-lib"), s.deb("comgr"))
	s.refuses(s.line("systems --lock tools.lock --force"), "bad-checksum", "comgr")
}

func TestInstallOmniperfFromSourceWithAPythonThatLacksEnsurepip(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.addROCm("site", "6.0.2", "rocm-core")
	// A Python as in Debian's and Ubuntu's images: pip is there, and ensurepip is not.
	s.run("bash -c %s",
		words.Command(
			`lib=$(python3 -c 'import os; print(os.path.dirname(os.__file__))')
			mkdir -p py/bin py/lib/${lib##*/} py/lib/python3/dist-packages
		cp -L /usr/bin/python3 py/bin; ln -s $lib/* py/lib/${lib##*/}; rm py/lib/*/ensurepip
		python3 -m zipfile -e /usr/share/python-wheels/pip-*.whl py/lib/python3/dist-packages`))
	s.expect("1", "py/bin/python3 -c 'import ensurepip'")
	s.refuses(s.line("omniperf --allow-unverified --python py"), "python-packages", "standin-tables", "--wheels")
	s.addWheel("standin_tables", "1.0", "raise ImportError('too new for it')", "")
	s.run("mv wheels broken")
	s.refuses(s.line("omniperf --allow-unverified --python py --wheels broken"),
		"python-packages", "omniperf --version", "too new for it")
	s.addWheels("2.0")
	outcome := s.install("omniperf --allow-unverified --python py")
	s.equal("version", outcome.Tools[0].Version, "2.0.1")
	s.contains(outcome.stdout, "collects counters with rocprof, and none is in view")
	s.equal("its output", strings.SplitN(s.run("%s/bin/omniperf profile", s.prefix).stdout, "\n", 2)[0], "tables 2.0 2.0")
}
