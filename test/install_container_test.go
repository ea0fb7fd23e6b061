package test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/need"
	"github.com/rankprof/rankprof/internal/words"
)

// baseImage makes a root folder with a shell, a system's name and a ROCm, and nothing else.
func (s *installSite) baseImage(folder, system, version, rocm string, packages ...string) {
	s.Helper()
	s.write(folder+"/etc/os-release", fmt.Sprintf("ID=%s\nVERSION_ID=%s\n", system, version))
	s.addROCm(folder+"/opt/rocm-"+rocm, rocm, append(packages, "rocm-core", "hsa-rocr")...)
	s.run("bash -ec %s", words.Command(`cd `+folder+`; ln -s rocm-`+rocm+` opt/rocm; mkdir -p tmp dev proc sys var/tmp root usr/local/bin; touch etc/{hosts,resolv.conf,passwd,group}
		for program in /bin/{sh,env,rm}; do cp -L --parents $program $(ldd $program | grep -o '/[^ ]*') .; done`))
}

func TestInstallInADockerfile(t *testing.T) {
	s := newInstallSite(t)
	needRoot(t)
	need.Commands(t, "buildah")
	buildah := fmt.Sprintf("env TMPDIR=%[1]s BUILDAH_ISOLATION=chroot buildah --root %[1]s/store --runroot %[1]s/run --storage-driver vfs", s.dir)
	s.baseImage("rocky", "rocky", "9.1", "6.4.0")
	s.baseImage("noble", "ubuntu", "24.04", "6.4.1")
	s.baseImage("complete", "ubuntu", "24.04", "7.12.0", "rocprofiler-systems", "rocprofiler-sdk", "amd-smi-lib", "comgr")
	lines := s.run("rankprof install systems --dockerfile --repo %s --key key.asc", s.url).stdout
	fromFolder := s.run("rankprof install systems --dockerfile --repo mirror --key key.asc").stdout
	_, first, _ := strings.Cut(lines, "first: ")
	s.run("%s", strings.SplitN(first, "\n", 2)[0])
	s.write(".dockerignore", "store\nrun\nbuildah*\n")

	for base, c := range map[string]struct{ lines, rocm string }{"rocky": {lines, "6.4.0"}, "noble": {fromFolder, "6.4.1"}, "complete": {lines, "7.12.0"}} {
		s.write("Dockerfile", fmt.Sprintf("FROM scratch\nCOPY %s /\nENV PATH=/bin:/usr/local/bin PYTHONPATH=/theirs\n", base))
		s.run("%s bud --pull-never -t localhost/%s .", buildah, base)
		s.write("Dockerfile", "FROM localhost/"+base+"\n"+c.lines)
		s.run("%s bud --pull-never -t localhost/tools .", buildah)
		container := strings.TrimSpace(s.run("%s from --pull-never localhost/tools", buildah).stdout)
		s.write("mirror/check", `for folder in $(IFS=:; echo $PYTHONPATH $LD_LIBRARY_PATH); do
			for file in rocprofsys/__init__.py librocprof-sys.so; do test -e $folder/$file && echo $file; done; done
			echo ${PYTHONPATH%%:*}; echo /root/.cache/* /opt/rankprof-input/repo/mirror/*; rankprof install --list --repo /opt`)
		inside := buildah + " run --user 1234 " + container + " -- "
		s.equal(base, s.run("%s rocprof-sys-run", inside).stdout, "librocprof-sys.so on ROCm "+c.rocm+"\n")
		s.contains(s.run("%s sh -c %s", inside, words.Command(s.read("mirror/check"))).stdout,
			"rocprofsys/__init__.py\nlibrocprof-sys.so\n", "\n/theirs\n", "/root/.cache/* /opt/rankprof-input/repo/mirror/*", "systems  "+c.rocm)
	}
}

func TestInstallInAnApptainerDefinition(t *testing.T) {
	s := newInstallSite(t)
	needRoot(t)
	apptainer := need.Tool(t, "apptainer/bin/apptainer")
	s.withTools("apptainer/bin/apptainer")
	s.baseImage("rocky", "rocky", "9.1", "6.4.0")
	sections := s.run("rankprof install systems --apptainer --repo mirror --key key.asc").stdout
	s.write("tools.def", "Bootstrap: localimage\nFrom: rocky\n\n"+sections)
	s.run("chown -R %[1]d:%[1]d .", nobody)
	s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	s.run("env APPTAINER_TMPDIR=%s %s -s build --ignore-fakeroot-command --sandbox image tools.def", s.dir, apptainer)
	s.equal("its output", s.run("%s -s exec --cleanenv --no-mount tmp,home,cwd,bind-paths --pwd / image rocprof-sys-run", apptainer).stdout, "librocprof-sys.so on ROCm 6.4.0\n")
}
