package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rankprof/rankprof/internal/finding"
)

// sendHalf starts a whole answer, and leaves it unfinished.
func (s *installSite) sendHalf(w http.ResponseWriter, r *http.Request) {
	contents, _ := os.ReadFile(filepath.Join(s.mirror, r.URL.Path))
	w.Header().Set("Content-Length", fmt.Sprint(len(contents)))
	_, _ = w.Write(contents[:len(contents)/2])
	w.(http.Flusher).Flush()
}

func TestInstallFailsWithOneMessageAndInstallsNothing(t *testing.T) {
	t.Parallel()
	const inRelease, repomd = "mirror/apt/6.4/dists/jammy/InRelease", "mirror/el9/6.4/main/repodata/repomd.xml"
	for name, c := range map[string]struct {
		damage, arguments string
		id                finding.ID
		says              string
	}{
		"404": {
			"rm mirror/apt/6.4/pool/main/a/amd-smi-lib/*", "", "not-found", "amd-smi-lib_1.0.0.60400-47~22.04_amd64.deb: 404",
		},
		"404 of a late one": {"rm mirror/apt/6.4/pool/main/c/comgr/*", "", "not-found", "404"},
		"404 of the list":   {"rm mirror/el9/6.4/main/repodata/*primary*", "--os rhel:9", "download-failed", "404"},
		"changed package": {
			"printf x | dd of=$(echo mirror/apt/6.4/pool/main/a/*/*) bs=1 seek=20 conv=notrunc", "", "bad-checksum",
			"amd-smi-lib",
		},
		"longer package": {
			"echo >>mirror/el9/6.4/main/comgr-1.0.0.60400-47.el9.x86_64.rpm", "--os rhel:9", "bad-checksum", "comgr",
		},
		"changed in a folder": {
			"echo >>$(echo mirror/zyp/6.4/main/comgr*)", "--os sles:15.6 --repo mirror", "bad-checksum", "SHA-512",
		},
		"changed list": {
			"echo | gzip >>mirror/apt/6.4/dists/jammy/main/binary-amd64/Packages.gz", "", "bad-checksum", "Packages.gz",
		},
		"changed InRelease":  {"sed -i s/^Date:/Day:/ " + inRelease, "", "bad-signature", "InRelease has a bad signature"},
		"unsigned InRelease": {"sed -i /^-----/d " + inRelease, "", "bad-signature", "no signature"},
		"changed repomd":     {"echo >>" + repomd, "--os rhel:9", "bad-signature", "repomd.xml has a bad signature"},
		"unsigned repomd":    {"rm " + repomd + ".asc", "--os rhel:9", "bad-signature", "no signature"},
		"another key":        {"cp ../amd/other.gpg key.asc", "", "bad-signature", "not by a trusted key"},
		"not AMD's key":      {"true", "--key ''", "bad-signature", "CA8BB4727A47B4D09B4EE8969386B48A1A693C5C"},
		"no key":             {"rm mirror/rocm.gpg.key", "--key ''", "bad-signature", "--key"},
		"would not load": {
			"gcc -shared -x c /dev/null -o site/lib/libhsa-runtime64.so.1", "", finding.UndefinedSymbol, "hsa_version",
		},
		"a command in my way": {
			"mkdir -p .local/share/rankprof/bin; touch .local/share/rankprof/bin/rocprof-sys-run", "", "install-failed",
			"did not put it there",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newInstallSite(t)
			s.write("damage.sh", c.damage)
			s.run("bash -e damage.sh")
			s.refuses(s.line("systems "+c.arguments), c.id, c.says)
		})
	}
}

func TestInstallOfSeveralToolsIsAllOrNothing(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.install("systems")
	s.write(".local/share/rankprof/bin/rocprof-compute", "mine")
	s.refuses(s.line("systems rocprofv3 compute --force"), "install-failed", "bin/rocprof-compute exists")
	s.runsSystems(s.prefix, "6.4.0")
}

func TestInstallRetriesResumesAndCaches(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	s.meddleWith("amd-smi-lib", func(w http.ResponseWriter, r *http.Request) bool { s.sendHalf(w, r); return true })
	r := s.expect("1", "%s", s.line("systems"))
	s.contains(r.stderr, "error [download-failed]", "amd-smi-lib", "cut short")
	s.equal("messages, output and files", []any{strings.Count(r.stderr, "error ["), r.stdout, s.snapshot(".local")},
		[]any{1, "", nil})

	var refused atomic.Bool
	s.meddleWith("amd-smi-lib", func(w http.ResponseWriter, _ *http.Request) bool {
		first := !refused.Swap(true)
		if first {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return first
	})
	s.downloads("")
	s.install("systems")
	info, _ := os.Stat(s.deb("amd-smi-lib"))
	requests := s.downloads("amd-smi-lib")
	s.equal("the second try's range", requests[1].Header.Get("Range"), fmt.Sprintf("bytes=%d-", info.Size()/2))
	s.runsSystems(s.prefix, "6.4.0")

	s.run("bash -c 'echo >>$(echo cache/rankprof/downloads/*comgr*)'")
	s.install("systems --prefix second")
	s.equal("downloads, with one damaged in the cache", len(s.downloads(".deb")), 1)
	s.run("rm -r cache")
	s.install("systems --prefix third --no-cache")
	s.equal("downloads that are kept", s.run("find . -name '*.deb' ! -path './mirror/*'").stdout, "")
}

func TestInstallOnAFullDisk(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ folder, options string }{
		"prefix": {".local", "size=40k"}, "cache": {"cache", "size=8k"},
		"inodes at the last step": {".local", "nr_inodes=45"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newInstallSite(t)
			s.run("mkdir %s", c.folder)
			s.check(syscall.Mount("tmpfs", s.path(c.folder), "tmpfs", 0, c.options))
			t.Cleanup(func() { _ = syscall.Unmount(s.path(c.folder), syscall.MNT_DETACH) })
			s.refuses(s.line("systems"), "disk-full", "the disk is full", s.path(c.folder))
			s.equal("partial downloads", s.run("find . -name '*.part*'").stdout, "")
		})
	}
}

func TestInstallUsesTheProxyAndKeepsPasswordsToItself(t *testing.T) {
	t.Parallel()
	s := newInstallSite(t)
	// The server is its own proxy. A loopback address is never proxied, so the mirror goes by a name for it.
	s.write("hosts", "127.0.0.1 mirror.test\n")
	s.write("named", `mount --bind hosts /etc/hosts && exec env "$@"`)
	mirror := strings.Replace(s.url, "127.0.0.1", "me:secret@mirror.test", 1)
	for _, variable := range []string{"http_proxy", "HTTP_PROXY", "ALL_PROXY"} {
		r := s.run("unshare -m sh named %s=%s %s", variable, s.url,
			s.line("systems --force --no-cache --lock "+variable+" --repo "+mirror))
		requests := s.downloads(".deb")
		s.equal("downloads", len(requests), 5)
		for _, request := range requests {
			_, password, _ := request.BasicAuth()
			s.equal("proxied, with the password", []any{request.URL.IsAbs(), password}, []any{true, "secret"})
		}
		s.equal("the password in the output", strings.Contains(r.stdout+r.stderr, "secret"), false)
		s.expect("1", "grep -r secret .local %s", variable)
	}
	s.run("unshare -m sh named http_proxy=%s no_proxy=mirror.test %s", s.url, s.line("rocprofv3 --repo "+mirror))
	s.equal("proxied despite no_proxy", s.downloads(".deb")[0].URL.IsAbs(), false)
}
