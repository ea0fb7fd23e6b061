package test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/base/words"
)

// baseImage makes a root folder with a shell, a system's name and a ROCm, and nothing else.
func (s *installSite) baseImage(folder, system, version, rocm string, packages ...string) {
	s.Helper()
	s.write(folder+"/etc/os-release", fmt.Sprintf("ID=%s\nVERSION_ID=%s\n", system, version))
	s.addROCm(folder+"/opt/rocm-"+rocm, rocm, append(packages, "rocm-core", "hsa-rocr")...)
	s.run("bash -ec %s", words.Command(`cd `+folder+`; ln -s rocm-`+rocm+
		` opt/rocm; mkdir -p tmp dev proc sys var/tmp root usr/local/bin; touch etc/{hosts,resolv.conf,passwd,group}
		for program in /bin/{sh,env,rm}; do cp -L --parents $program $(ldd $program | grep -o '/[^ ]*') .; done`))
}

func (s *installSite) buildah() string {
	return fmt.Sprintf(
		"env TMPDIR=%[1]s BUILDAH_ISOLATION=chroot buildah --root %[1]s/store --runroot %[1]s/run --storage-driver vfs",
		s.dir)
}

func (s *installSite) buildImage(name, dockerfile string, flags ...string) result {
	s.Helper()
	s.write("Dockerfile", dockerfile)
	return s.try("%s bud --pull-never %s -t localhost/%s .", s.buildah(), strings.Join(flags, " "), name)
}

// inImage builds an image, and returns the words that run a command in it as an ordinary user.
func (s *installSite) inImage(name, dockerfile string) string {
	s.Helper()
	if r := s.buildImage(name, dockerfile); r.status != "0" {
		s.Fatal(r)
	}
	return s.buildah() + " run --user 1234 " +
		strings.TrimSpace(s.run("%s from --pull-never localhost/%s", s.buildah(), name).stdout) + " --"
}

// docs/recipes/dockerfile.md
func TestRecipeDockerfile(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	needRoot(t)
	need.Commands(t, "buildah")
	s.write(".dockerignore", "store\nrun\nbuildah*\n")
	s.baseImage("rocky", "rocky", "9.1", "6.4.0")
	s.baseImage("noble", "ubuntu", "24.04", "6.4.1")
	s.baseImage("complete", "ubuntu", "24.04", "7.12.0", "rocprofiler-systems", "rocprofiler-sdk", "amd-smi-lib", "comgr")
	for _, base := range []string{"rocky", "noble", "complete"} {
		s.equal(base, s.buildImage(base,
			fmt.Sprintf("FROM scratch\nCOPY %s /\nENV PATH=/bin:/usr/local/bin PYTHONPATH=/theirs\n", base)).status, "0")
	}

	// Lines written by hand for ROCm 6.0 still build when FROM has moved on, and leave a tool that does not load.
	s.addROCm("omnitrace", "6.0.2", "omnitrace")
	s.library("gone/librocm_smi64.so.6", "", "")
	s.library("omnitrace/lib/libomnitrace.so.1", "", "gone/librocm_smi64.so.6")
	inside := s.inImage("old",
		"FROM localhost/rocky\nCOPY omnitrace /opt/omnitrace\nENV LD_LIBRARY_PATH=/opt/omnitrace/lib:/opt/rocm/lib\n")
	s.contains(s.expect("1", "%s /opt/omnitrace/bin/omnitrace-run", inside).stderr, "librocm_smi64.so.6")

	lines := s.run("rankprof install systems --dockerfile --repo %s --key key.asc", s.url).stdout
	_, first, _ := strings.Cut(lines, "first: ")
	s.run("%s", strings.SplitN(first, "\n", 2)[0])
	s.install("systems --os ubuntu:24.04 --rocm noble/opt/rocm --lock tools.lock")
	locked := s.run("rankprof install --dockerfile --lock tools.lock --repo mirror").stdout
	const check = `for folder in $(IFS=:; echo $PYTHONPATH $LD_LIBRARY_PATH); do
		for file in rocprofsys/__init__.py librocprof-sys.so; do test -e $folder/$file && echo $file; done; done
		echo ${PYTHONPATH%%:*}; echo /root/.cache/* /opt/rankprof-input/repo/mirror/*; rankprof install --list --repo /opt
		rocprof-sys-run; cd /tmp; rankprof run --with systems --dry-run -- env 2>&1`
	for base, c := range map[string]struct{ lines, rocm string }{
		"rocky": {lines, "6.4.0"}, "noble": {locked, "6.4.1"}, "complete": {lines, "7.12.0"},
	} {
		inside := s.inImage("tools", "FROM localhost/"+base+"\n"+c.lines)
		s.contains(s.run("%s sh -c %s", inside, words.Command(check)).stdout, "rocprofsys/__init__.py\nlibrocprof-sys.so\n",
			"\n/theirs\n",
			"/root/.cache/* /opt/rankprof-input/repo/mirror/*", "systems  "+c.rocm, "librocprof-sys.so on ROCm "+c.rocm+"\n",
			"GPU profiler: rocprof-sys-run")
	}
	r := s.buildImage("tools", "FROM localhost/rocky\n"+locked)
	s.equal("a build whose lock is for another base succeeds", r.status == "0", false)
	s.contains(r.stderr, "wrong-build", "6.4.1")
}

func TestRecipeDockerfileTakesALoginAsABuildSecret(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	needRoot(t)
	need.Commands(t, "buildah")
	s.write(".dockerignore", "store\nrun\nbuildah*\n")
	s.baseImage("rocky", "rocky", "9.1", "6.4.0")
	private := s.requireLogin()
	s.run("cp %s .", rankprof)
	lines := "FROM scratch\nCOPY rocky /\n" +
		s.run("./rankprof install systems --dockerfile --repo %s --key key.asc", private).stdout
	s.contains(s.buildImage("tools", lines).stderr, "RANKPROF_REPO")

	_, advice, _ := strings.Cut(lines, "`")
	flags, _, _ := strings.Cut(advice, "`")
	s.env = append(s.env, "RANKPROF_REPO="+private)
	build := s.buildImage("tools", lines, flags)
	s.equal("the build's status", build.status, "0")
	s.holdsNoPassword(build.String(), "Dockerfile store")
	container := strings.TrimSpace(s.run("%s from --pull-never localhost/tools", s.buildah()).stdout)
	s.contains(s.run("%s run %s -- rocprof-sys-run", s.buildah(), container).stdout, "librocprof-sys.so on ROCm 6.4.0")
}

func TestRecipeApptainerDefinition(t *testing.T) {
	t.Parallel()
	for _, isPrivate := range []bool{false, true} {
		s := newInstallSite(t)
		needRoot(t)
		apptainer := need.Tool(t, "apptainer/bin/apptainer")
		s.withTools("apptainer/bin/apptainer")
		s.baseImage("rocky", "rocky", "9.1", "6.4.0")
		repo := "mirror"
		if isPrivate {
			repo = s.requireLogin()
			s.env = append(s.env, "APPTAINERENV_RANKPROF_REPO="+repo)
		}
		sections := s.run("rankprof install systems --apptainer --repo %s --key key.asc", repo).stdout
		s.write("tools.def", "Bootstrap: localimage\nFrom: rocky\n\n"+sections)
		s.run("chown -R %[1]d:%[1]d .", nobody)
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		build := s.run("env APPTAINER_TMPDIR=%s %s build --ignore-fakeroot-command --sandbox image tools.def",
			s.dir, apptainer)
		s.holdsNoPassword(build.String(), "tools.def image")
		inside := apptainer + " -s exec --cleanenv --no-mount tmp,home,cwd,bind-paths --pwd / image"
		s.equal("its output", s.run("%s rocprof-sys-run", inside).stdout, "librocprof-sys.so on ROCm 6.4.0\n")
	}
}
