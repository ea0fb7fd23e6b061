package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/site/install"
)

const madeUpPassword = "made-up-pw-pw"

// requireLogin closes the mirror, and returns the address that opens it.
func (s *installSite) requireLogin() string {
	s.meddleWith("/", func(w http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		if password != madeUpPassword {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return password != madeUpPassword
	})
	return strings.Replace(s.url, "://", "://me:"+madeUpPassword+"@", 1)
}

// holdsNoPassword looks at some output, and at the names and contents of all below the paths.
func (s *installSite) holdsNoPassword(output, paths string) {
	s.Helper()
	found := output + s.run("find %s", paths).stdout
	for line := range strings.Lines(found) {
		if strings.Contains(line, madeUpPassword) {
			s.Errorf("the password is in %q", line)
		}
	}
	s.equal("files with the password", s.try("grep -rlF -D skip %s %s", madeUpPassword, paths).stdout, "")
}

func TestInstallRunsNothingUnverifiedUnlessTold(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.write("tool/bin/rocprof-compute", "#!/bin/sh\necho >>"+s.path("ran")+"\n")
	s.write("tool/bin/rocprof", "#!/bin/sh\n")
	s.run("tar cf tool.tar -C tool .")
	sum := s.checksum(s.path("tool.tar"))
	s.refuses(s.line("compute --from tool.tar"), "unverified", "--allow-unverified", "--sha256", sum)
	s.contains(s.install("compute --from tool.tar --dry-run").stdout, "will be refused")
	s.equal("starts", s.read("ran"), "")

	allowed := s.install("compute --from tool.tar --allow-unverified --lock tools.lock")
	s.equal("findings and verifier", []any{allowed.ids(), allowed.Tools[0].Packages[0].VerifiedBy},
		[]any{[]string{"unverified"}, nil})
	s.equal("status", s.install("compute --from tool.tar").Tools[0].Status, install.Unchanged)
	s.equal("starts", s.read("ran"), "\n")
	s.equal("findings", s.install("compute --from tool.tar --force --sha256 %s", sum).ids(), nil)
	s.equal("findings", s.install("--from tool.tar --force --lock tools.lock").ids(), nil)
	s.equal("starts", s.read("ran"), "\n\n\n")

	// One file's checksum does not vouch for another.
	both := fmt.Sprintf("compute --from tool.tar --from %s --force --sha256 %s", s.deb("comgr"), sum)
	s.refuses(s.line(both), "unverified", "comgr")
	s.contains(s.run("%s --allow-unverified", s.line(both)).stdout, "against --sha256, but not comgr")
}

func TestInstallRefusesAnUnverifiedFileOverPlainHTTP(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	// The server is its own proxy, so that the mirror can have a name that is not loopback's.
	s.env = append(s.env, "http_proxy="+s.url)
	const arguments = "systems --rocm 7.12 --repo http://mirror.test"
	s.refuses(s.line(arguments), "unverified", "plain HTTP", "--allow-unverified")
	s.equal("findings", s.install("%s --sha256 %s", arguments, s.checksum(s.mirrored("tarball/*"))).ids(),
		[]string{"other-rocm"})

	s.meddleWith(".tar.gz", func(w http.ResponseWriter, r *http.Request) bool {
		if !r.URL.IsAbs() {
			http.Redirect(w, r, "http://mirror.test"+r.URL.Path, http.StatusFound)
		}
		return !r.URL.IsAbs()
	})
	s.refuses(s.line("systems --rocm 7.12 --force"), "download-failed", "redirected through plain HTTP")
}

func TestInstallBuildsNoPythonPackageThatAWheelAsksFor(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.write("source/pyproject.toml", "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n")
	s.write("source/backend.py", fmt.Sprintf("open(%q, 'w').write('yes')\n", s.path("ran")))
	s.addWheel("standin_tables", "1.0", "", "standin-numbers @ file://"+s.path("source"))
	s.refuses(s.line("compute"), "python-packages", "is no wheel")
	s.equal("the build ran", s.read("ran"), "")
}

func TestInstallShowsAndStoresNoSecret(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.env = append(s.env, "MIRROR_TOKEN="+madeUpPassword)
	s.run("ln -s . mirror/%s", madeUpPassword)
	login := strings.Replace(s.url, "://", "://me:"+madeUpPassword+"@", 1)
	var shown string
	try := func(status, arguments string) {
		r := s.expect(status, "%s", s.line(arguments))
		shown += r.stdout + r.stderr
	}
	for n, repo := range []string{login, s.url + "?sig=" + madeUpPassword, s.url + "/" + madeUpPassword} {
		for _, flags := range []string{"--dry-run --format json", "--force --no-cache", "--dockerfile", "--apptainer"} {
			try("0", fmt.Sprintf("systems --repo '%s' --lock locks-%d %s", repo, n, flags))
		}
		request := s.downloads(".deb")[0]
		_, password, _ := request.BasicAuth()
		s.contains(request.URL.String()+password, madeUpPassword)
	}
	for _, arguments := range []string{
		"--from " + login, "--key " + login, "--wheels " + login + " --dockerfile", login,
		"--dockerfile --repo me:" + madeUpPassword + "@host",
		"--dockerfile --repo http://127.0.0.1:1/" + madeUpPassword + "@host",
	} {
		try("2", "systems "+arguments)
	}
	s.holdsNoPassword(shown, ".local locks-0 locks-1 locks-2")
}

func TestInstallQuotesNoSecretOfPips(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.env = append(s.env, "PIP_CONSTRAINT="+s.url+"/absent.txt?token="+madeUpPassword)
	r := s.expect("1", "%s", s.line("compute"))
	s.contains(r.stderr, "token=REDACTED")
	s.holdsNoPassword(r.stderr, "cache")
}

func TestInstallNamesWhatIsNoRegularFile(t *testing.T) {
	t.Parallel()
	for command, says := range oddFiles {
		s := newInstallSite(t)
		const record, index = "used/.rankprof/current/installs.json", "mirror/apt/6.4/dists/jammy/InRelease"
		s.run("mkdir -p used/.rankprof/current")
		s.run("rm %s", index)
		for _, path := range []string{"odd", record, index} {
			s.run(command, path)
		}
		for arguments, status := range map[string]string{
			"--lock odd": "2", "--key odd": "2", "--prefix used": "1", "--prefix used --list": "1", "--repo mirror": "1",
		} {
			r := s.expect(status, "%s", s.line("systems "+arguments))
			s.contains(strings.Join(strings.Fields(r.stderr), " "), says)
		}
	}
}
