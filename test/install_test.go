package test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/site/install"
)

// onRocky returns a command that sees Rocky's /etc/os-release.
func (s *installSite) onRocky(command string) string {
	s.write("os-release", "NAME=\"Rocky Linux\"\nID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=\"9.1\"\n")
	s.write("on-rocky", `mount --bind os-release /etc/os-release && exec "$@"`)
	return "unshare -m sh on-rocky " + command
}

func TestInstallOnRockyAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	needRoot(t)
	asUser := s.onRocky(fmt.Sprintf("setpriv --reuid %d --regid %[1]d --clear-groups", nobody))
	r := s.run("%s rankprof install systems --repo %s --key key.asc", asUser, s.url)
	s.contains(r.stdout, "rocky:9.1", "Installed rocprofiler-systems 1.0.0.60400-47.el9 for ROCm 6.4.0", "/el9/6.4/main/",
		s.prefix+"/env.sh")
	s.contains(r.stderr, "fetching rocprofiler-systems-1.0.0.60400-47.el9.x86_64.rpm")
	s.contains(s.run("%s %s/bin/rocprof-sys-sample", asUser, s.prefix).stdout, "librocprof-sys.so on ROCm 6.4.0")
	s.expect("1", "test -e %s/script-ran", s.amd)
}

func TestInstallFromEachKindOfRepository(t *testing.T) {
	t.Parallel()
	for system, c := range map[string]struct{ rocm, place, ending string }{
		"debian:12": {"6.4.0", "/apt/6.4/pool/", ""}, "ubuntu:24.04": {"6.4.1", "/apt/6.4.1/pool/", ""},
		"almalinux:8.10": {"6.4.1", "/rhel8/6.4.1/main/", ""}, "opensuse-leap:15.6": {"6.4.0", "/zyp/6.4/main/", "6.4.0"},
	} {
		t.Run(system, func(t *testing.T) {
			s := newInstallSite(t)
			s.addROCm("site", c.rocm, "rocm-core", "hsa-rocr", "amd-smi-lib")
			outcome := s.install("systems rocprofv3 --os %s", system)
			s.equal("findings", outcome.ids(), nil)
			s.contains(outcome.Tools[0].Packages[0].URL, c.place)
			want := []string{
				"comgr" + c.ending, "rocprofiler-sdk" + c.ending, "rocprofiler-sdk-roctx" + c.ending,
				"rocprofiler-systems" + c.ending,
			}
			slices.Sort(want)
			s.equal("packages", outcome.packages(0), want)
			s.contains(strings.Join(outcome.packages(1), " "), "hsa-amd-aqlprofile")
			s.equal("downloads of a package that both need", len(s.downloads("rocprofiler-sdk-roctx")), 1)
			s.runsSystems(s.prefix, c.rocm)
			s.equal("rocprofv3", s.run("%s/bin/rocprofv3", s.prefix).stdout, "rocprofv3 on ROCm "+c.rocm+"\n")
			s.equal("links that lead out", s.run("find %s/.rankprof/tools -type l -lname '/*'", s.prefix).stdout, "")
			s.expect("1", "test -e %s/script-ran -o -e %s/etc", s.amd, *outcome.Tools[0].Root)
		})
	}
}

func TestInstallBringsTheRuntimeWhereThereIsNone(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	outcome := s.install("omniperf omnitrace --rocm 6.2 --dry-run")
	s.equal("products", []string{outcome.Tools[0].Product, outcome.Tools[1].Product}, []string{"omniperf", "omnitrace"})
	outcome = s.install("rocprofiler-systems --rocm 6.2 --repo mirror")
	s.equal("packages", outcome.packages(0), []string{"hsa-rocr", "omnitrace", "rocm-core"})
	s.equal("findings", outcome.ids(), []string{"other-rocm", "renamed"})
	s.contains(s.run("%s/bin/omnitrace-run", s.prefix).stdout, "libomnitrace.so on ROCm 6.2.0")
	// Only X.Y is given, and only a later patch level has a repository.
	s.run("rm -r site")
	s.equal("ROCm", s.install("systems --rocm 6.4 --os rhel:8").Tools[0].ROCm, "6.4.1")
	s.runsSystems(s.prefix, "6.4.1")
}

func TestInstallDryRunShowsTheChoiceAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	before := s.snapshot(".")
	r := s.run("%s", s.line("omnitrace --dry-run"))
	s.contains(r.stdout, "Would install rocprofiler-systems", "AMD's package for ROCm 6.4.0 and ubuntu:22.04",
		"site has: rocm-core, hsa-rocr", "400 KiB", s.url+"/apt/6.4/pool")
	s.contains(r.stderr, "omnitrace is called rocprofiler-systems")
	info, err := os.Stat(s.deb("rocprofiler-systems"))
	s.check(err)
	s.equal("size", s.install("systems --dry-run").Tools[0].Packages[0].Size, info.Size())
	s.equal("packages fetched", len(s.downloads(".deb")), 0)
	s.equal("files", s.snapshot("."), before)
}

func TestInstallSaysWhatTheSiteHas(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.addROCm("site", "6.4.0", "rocprofiler-systems", "rocprofiler-sdk", "comgr", "rocprofiler-compute")
	// It lacks amd-smi-lib, and rocprof-compute its Python packages.
	outcome := s.install("systems compute --dry-run")
	s.equal("findings", outcome.ids(), []string{"broken-tool", "broken-tool"})
	s.contains(outcome.stdout, "libamd_smi.so.25", "standin_tables")
	s.equal("packages", outcome.packages(0), []string{"amd-smi-lib", "rocprofiler-systems"})

	s.addROCm("site", "6.4.0", "amd-smi-lib")
	s.downloads("")
	s.contains(s.run("%s", s.line("systems")).stdout, "the site already has a working one",
		s.path("site/bin/rocprof-sys-run"))
	s.equal("requests and files", []any{len(s.downloads("")), s.snapshot(".local")}, []any{0, nil})

	site := s.snapshot("site")
	s.install("systems --adopt")
	s.runsSystems(s.prefix, "6.4.0")
	adopted := s.snapshot(".local")
	s.install("systems --adopt")
	s.equal("the prefix", s.snapshot(".local"), adopted)
	s.equal("status", s.install("systems --force").Tools[0].Status, install.Installed)
	s.install("--remove systems")
	s.equal("the site", s.snapshot("site"), site)

	// One on PATH that belongs to another ROCm works, but not for this one.
	s.run("mv site other")
	s.addROCm("site", "6.4.1", "rocm-core", "hsa-rocr")
	s.env = append(s.env, "PATH="+s.path("other/bin")+":"+workDir+"/bin:/usr/bin")
	s.equal("status", s.install("systems --os rhel:8 --dry-run").Tools[0].Status, install.Planned)
}

func TestInstallGoesByTheROCmThatTorchLoads(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.run("python3 -m venv --without-pip venv")
	torch := "venv/" + strings.TrimSpace(s.run("env -C venv sh -c 'echo lib/*/site-packages'").stdout) + "/torch"
	chosen := func() installation { return s.install("systems --python venv/bin/python --dry-run") }
	s.equal("ROCm without torch", chosen().Site.ROCm, "6.4.0")

	s.write(torch+"/__init__.py", "import torch._C\n")
	s.write(torch+"/version.py", "__version__ = '2.5.1+rocm6.2'\nhip = '6.2.41133-dd7f95766'\n")
	s.library(torch+"/lib/libamdhip64.so", "", "")
	s.cc(torch+"/_C.so", "", "-shared "+torch+"/lib/libamdhip64.so '-Wl,-rpath,$ORIGIN/lib'")
	s.equal("a wheel's own", []any{chosen().Site.ROCm, chosen().Tools[0].Product}, []string{"6.2.0", "omnitrace"})
	s.env = append(s.env, "PATH="+s.path("venv/bin")+":"+workDir+"/bin:/usr/bin")
	s.contains(s.run("%s", s.line("systems --dry-run")).stderr, "was built for 6.2", "--python")

	// Built for 6.2, but the loader gives it the site's.
	s.library("site/lib/libamdhip64.so.6", "", "")
	s.cc(torch+"/_C.so", "", "-shared site/lib/libamdhip64.so.6 -Wl,-rpath,@/site/lib")
	s.equal("the site's", []any{chosen().Site.ROCm, chosen().Site.ROCmRoot}, []string{"6.4.0", s.path("site")})

	s.write(torch+"/version.py", "__version__ = '2.5.1+cu124'\ncuda = '12.4'\n")
	s.cc(torch+"/_C.so", "", "-shared")
	s.refuses(s.line("systems --python venv/bin/python"), "no-rocm", "2.5.1+cu124", "--rocm")
}

func TestInstallSaysWhatExistsWhenNothingFits(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.refuses(s.line("systems --os rocky:8.9"), "no-build", "404", "for rocky:8.9: 6.4.1",
		"for ROCm 6.4.0: ubuntu:22.04, rhel:9, sles:15")
	s.refuses(s.line("systems --rocm 6.3"), "no-build", "for ubuntu:22.04: 6.2, 6.4")
	s.meddleWith("/", func(w http.ResponseWriter, r *http.Request) bool {
		isFolder := strings.HasSuffix(r.URL.Path, "/")
		if isFolder {
			w.WriteHeader(http.StatusForbidden)
		}
		return isFolder
	})
	s.refuses(s.line("systems --rocm 6.3"), "no-build", "for ubuntu:22.04: 6.2, 6.4")
	s.meddleWith("", nil)
	s.refuses(s.line("rocprofv3 --rocm 6.1"), "no-build", "begins with 6.2")
	s.refuses(s.line("rocprofv3 --rocm 6.2"), "no-build", "no rocprofiler-sdk", "omnitrace 1.0.0.60200")
	s.refuses(s.line("systems --rocm 5.2 --os rhel:9.1"), "no-build", "5.4, 5.5, 5.6, 5.7, 6.0, 6.1", "ubuntu:20.04")
	s.refuses(s.line("systems --rocm 6.1 --os rhel:9.2"), "not-found", "404",
		"omnitrace-1.12.0-rhel-9.2-ROCm-60100-PAPI-OMPT-Python3.sh")
	s.refuses(s.line("systems --rocm 7.13"), "not-found", "gfx94X-dcgpu-7.12.0")
	s.refuses(s.line("systems --rocm 7.12 --gpu gfx950"), "not-found", "gfx950")
	// A well-signed repository of another ROCm, in this one's place.
	s.run("cp -a mirror/apt/6.4 mirror/apt/7.0")
	s.refuses(s.line("systems --rocm 7.0"), "no-build", "rocprofiler-systems 1.0.0.60400")
}

func TestInstallDoesWhatDoctorAndExplainAdvise(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.addROCm("site", "6.4.1", "rocm-core", "hsa-rocr")
	s.library("site/lib/librocm_smi64.so.7", "", "")
	s.library("old/librocm_smi64.so.6", "", "")
	s.library("tool/lib/libomnitrace.so", "", "old/librocm_smi64.so.6")
	s.write("job.log",
		"loading /opt/rocm-6.4.1/lib\nomnitrace-avail: error while loading shared libraries: librocm_smi64.so.6: "+
			"cannot open shared object file: No such file or directory\n")
	for _, adviser := range []string{"doctor tool", "explain job.log"} {
		advice := s.advice(s.expect("1", "rankprof %s", adviser).stdout)
		s.equal("advice", advice, "systems --rocm 6.4.1")
		s.install("%s --os rocky:8.10", advice)
		s.runsSystems(s.prefix, "6.4.1")
	}
	for command, want := range map[string]string{
		"rocprofv3": "rocprofiler-sdk", "omniperf": "rocprofiler-compute", "rocprof-sys-run": "rocprofiler-systems",
	} {
		s.write("job.log",
			command+": error while loading shared libraries: libamdhip64.so.5: cannot open shared object file: "+
				"No such file or directory\n")
		chosen := s.install("%s --os rocky:8.10 --dry-run",
			s.advice(s.expect("1", "rankprof explain job.log").stdout)).Tools[0]
		s.equal("what is advised for "+command, []any{chosen.Product, chosen.ROCm}, []string{want, "6.4.1"})
	}
}

func TestInstallGivesRocprofv3TheSitesRoctx(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.refuses(s.line("rocprofv3 --from "+s.deb("rocprofiler-sdk")+" --from "+s.deb("comgr")), "missing-library",
		"its package rocprofiler-sdk-roctx")
	s.addROCm("site", "6.4.0", "rocprofiler-sdk-roctx")
	s.equal("packages", s.install("rocprofv3").packages(0), []string{"comgr", "hsa-amd-aqlprofile", "rocprofiler-sdk"})
	s.run("%s/bin/rocprofv3", s.prefix)
}

func TestInstallRefusesWrongUsage(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.write("bad.lock", "{}")
	s.write("new.lock", `{"format": 2}`)
	for arguments, says := range map[string]string{
		"": "name a tool", "vtune": "no tool", "systems --os plan9:4": "ID:VERSION", "systems --os rocky": "ID:VERSION",
		"systems --rocm six":   "holds no ROCm",
		"systems --sha256 abc": "64 digits", "systems --key bad.lock": "no OpenPGP", "systems --from absent": "no file",
		"systems --prefix a:b":     "colon",
		"systems --prefix key.asc": "is a file", "systems --repo absent": "neither",
		"systems --python absent": "cannot be run", "systems --gpu x": "no GPU",
		"--lock bad.lock": "no lock file", "--lock new.lock": "newer rankprof", "systems --lock absent/x": "no such file",
		"--remove":        "name a tool",
		"--list --remove": "list", "--dockerfile": "name a tool", "systems --dockerfile --prefix 'a b'": "absolute",
	} {
		s.contains(s.expect("2", "%s", s.line(arguments)).stderr, says)
	}
	s.equal("files", s.snapshot(".local"), nil)
}
