package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/install"
)

func TestInstallFromReleasesAndTarballs(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.addROCm("old", "6.0.2", "rocm-core", "hsa-rocr")
	s.env = append(s.env, "ROCM_PATH="+s.path("old"))
	installer := s.mirrored("omnitrace/releases/download/*/*rhel-9.2*")
	s.refuses(s.line("systems --os rocky:9.1 --sha256 "+strings.Repeat("0", 64)), "bad-checksum", s.checksum(installer))
	outcome := s.install("systems --os rocky:9.1")
	s.equal("findings", outcome.ids(), []string{"unverified"})
	s.contains(outcome.stdout, "rhel-9.2-ROCm-60000", "publishes no checksum", s.checksum(installer))
	s.contains(s.run("%s/bin/omnitrace-run", s.prefix).stdout, "libomnitrace.so on ROCm 6.0.2")
	s.equal("findings", s.install("systems --os rocky:9.1 --force --sha256 %s", s.checksum(installer)).ids(), nil)

	s.downloads("")
	outcome = s.install("systems rocprofv3 --rocm 7.12 --gpu gfx942")
	s.equal("downloads and roots", []any{len(s.downloads(".tar.gz")), outcome.Tools[0].Root},
		[]any{1, outcome.Tools[1].Root})
	s.install("--remove systems --rocm 7.12")
	s.equal("rocprofv3", s.run("%s/bin/rocprofv3", s.prefix).stdout, "rocprofv3 on ROCm 7.12.0\n")
	s.equal("root", s.install("systems --rocm 7.12").Tools[0].Root, outcome.Tools[1].Root)
	s.runsSystems(s.prefix, "7.12.0")
}

func TestInstallFromFiles(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	tool := " --from " + s.mirrored("el9/6.4/main/rocprofiler-systems-*")
	s.refuses(s.line("systems"+tool), finding.MissingLibrary, "libamd_smi.so.25", "amd-smi-lib", "--from")
	all := fmt.Sprintf("systems --from %s --from %s --from %s%s", s.deb("amd-smi-lib"), s.deb("rocprofiler-sdk"),
		s.deb("comgr"), tool)
	s.equal("version", s.install("%s", all).Tools[0].Version, "1.0.0.60400-47.el9")
	s.runsSystems(s.prefix, "6.4.0")
	s.equal("status", s.install("%s", all).Tools[0].Status, install.Unchanged)

	// Other names do not hide what they were built for.
	for pattern, says := range map[string]string{
		"omnitrace/*/*/*/*rhel-9.2*": "built for ROCm 6.0.0", "omnitrace/*/*/*/*ubuntu*": "without ROCm",
		"tarball/*":                              "built for ROCm 7.12.0",
		"rhel8/6.4.1/main/rocprofiler-systems-*": "built for ROCm 6.4.1",
		"apt/6.2/pool/main/o/omnitrace/*":        "built for ROCm 6.2.0",
		"apt/6.4/pool/main/c/comgr/*":            "holds no rocprof-sys-run",
	} {
		s.run("cp %s brought", s.mirrored(pattern))
		s.refuses(s.line("systems --from brought"), "wrong-build", says)
	}
	s.refuses(s.line("compute --from "+s.mirrored("omniperf/*/*/*/*")), "wrong-build", "omniperf 2.0.1")
	s.refuses(s.line("systems --from key.asc"), finding.DamagedInput, "key.asc", "no .deb")
	s.equal("requests", len(s.downloads("")), 0)
}

func TestInstallChecksWhatTheMainCommandDoesNotLoad(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.write("tool/bin/rocprof-sys-run", "#!/bin/sh\n")
	pack := func(file, needed string) string {
		s.library("gone/"+needed, "", "")
		s.library("tool/lib/libplugin.so", "", "gone/"+needed)
		s.run("tar czf %s -C tool .", file)
		return "systems --from " + file
	}
	s.refuses(s.line(pack("tool.tgz", "librocm_smi64.so.6")), finding.MissingLibrary, "belongs to ROCm 6.0")
	s.refuses(s.line(pack("tool-1.0-rhel-9.4-ROCm-60300.tgz", "libpapi.so.99")), "wrong-build", "ROCm 6.3")
	outcome := s.install("%s", pack("tool.tgz", "libpapi.so.99"))
	s.equal("status", outcome.Tools[0].Status, install.Installed)
	s.contains(outcome.stdout, `"missing-library"`, "libpapi.so.99")
}

func TestInstallLetsRocprofFindTheSitesEnumerator(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.write("site/bin/rocm_agent_enumerator", "#!/bin/sh\necho gfx90a\n")
	s.write("tool/bin/rocprof", "#!/bin/sh\nexec \"${0%/*}/rocm_agent_enumerator\"\n")
	s.write("tool/bin/rocprof-compute", "#!/bin/sh\nexec rocprof\n")
	s.run("tar cf tool.tar -C tool .")
	s.equal("findings", s.install("compute --from tool.tar --allow-unverified").ids(), []string{"unverified"})
	s.equal("its output", s.run("%s/bin/rocprof-compute", s.prefix).stdout, "gfx90a\n")
}

func TestInstallRefusesAPackageThatReachesOut(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.run("dpkg-deb -R %s tree", s.deb("rocprofiler-systems"))
	s.run("ln -s %s tree/opt/rocm-6.4.0/share", s.path("site"))
	s.run("dpkg-deb -b tree out.deb")
	s.refuses(s.line("systems --from out.deb"), "unsafe-archive", "leads outside the prefix")
}

func TestInstallUnpacksARealDebianPackage(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	real := need.Tool(t, "librocm-smi64-1/package.deb")
	s.write("main.c",
		"int rsmi_version_get(void *); int main(void) { struct { unsigned v[3]; char *build; } version; "+
			"return rsmi_version_get(&version); }")
	s.run("mkdir bin")
	s.run("gcc main.c -o bin/rocprof-sys-run %s", need.Tool(t, "librocm-smi64-1/usr/lib/librocm_smi64.so.1"))
	s.run("tar cf tool.tar bin")
	root := *s.install("systems --from tool.tar --from %s", real).Tools[0].Root
	s.run("%s/bin/rocprof-sys-run", s.prefix)
	s.run("diff -r --no-dereference -x bin %s %s", root, need.Tool(t, "librocm-smi64-1/usr"))
}
