package test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/install"
)

// builtMirror is the folder in which testdata/install/mirror.sh has run.
var builtMirror = sync.OnceValues(func() (string, error) {
	folder := filepath.Join(workDir, "amd")
	build := exec.Command("bash", "-c", `mkdir "$0" && cd "$0" && umask 022 && "$1"`, folder, source("install/mirror.sh"))
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return folder, nil
})

// An installSite is a machine with ROCm 6.4.0's runtime in site, and a mirror on loopback.
type installSite struct {
	*sandbox
	amd, mirror, url string
	prefix           string // the default

	mutex    sync.Mutex
	requests []*http.Request
	// meddle may answer in the server's place.
	meddle func(w http.ResponseWriter, r *http.Request) (answered bool)
}

func newInstallSite(t *testing.T) *installSite {
	t.Helper()
	needLoopbackOnly(t)
	need.Commands(t, "gcc", "dpkg-deb", "apt-ftparchive", "rpmbuild", "createrepo_c", "gpg", "gpg-agent", "cpack",
		"/usr/bin/python3")
	s := &installSite{sandbox: newSandbox(t)}
	var err error
	s.amd, err = builtMirror()
	s.check(err)
	s.mirror, s.prefix = s.path("mirror"), s.path(".local/share/rankprof")
	s.env = append(s.env, "PATH="+filepath.Dir(rankprof)+":/usr/bin:/bin:/usr/sbin", "XDG_CACHE_HOME="+s.path("cache"),
		"ROCM_PATH="+s.path("site"),
		"PIP_CONFIG_FILE=/dev/null", "PIP_NO_INDEX=1", "PIP_FIND_LINKS="+s.path("wheels"))
	s.run("cp -a %[1]s/mirror %[1]s/key.asc .", s.amd)
	s.addROCm("site", "6.4.0", "rocm-core", "hsa-rocr")
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *installSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	s.requests = append(s.requests, r)
	meddle := s.meddle
	s.mutex.Unlock()
	if meddle == nil || !meddle(w, r) {
		http.FileServer(http.Dir(s.mirror)).ServeHTTP(w, r)
	}
}

func (s *installSite) meddleWith(part string, answer func(w http.ResponseWriter, r *http.Request) bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.meddle = func(w http.ResponseWriter, r *http.Request) bool {
		return answer != nil && strings.Contains(r.URL.Path, part) && answer(w, r)
	}
}

// downloads returns the GET requests since the last call whose path has a part.
func (s *installSite) downloads(part string) []*http.Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	requests := s.requests
	s.requests = nil
	return slices.DeleteFunc(requests, func(r *http.Request) bool {
		return r.Method != http.MethodGet || !strings.Contains(r.URL.Path, part)
	})
}

func (s *installSite) addROCm(root, version string, packages ...string) {
	s.Helper()
	s.run("mkdir -p %s", root)
	for _, name := range packages {
		s.run("cp -a %s/parts/%s/%s/. %s", s.amd, version, name, root)
	}
}

// line is the command, always with the local mirror. Later flags override these.
func (s *installSite) line(arguments string) string {
	return fmt.Sprintf("rankprof install --repo %s --key key.asc --os ubuntu:22.04 %s", s.url, arguments)
}

type installation struct {
	install.Result
	result
}

func (s *installSite) parse(r result) installation {
	s.Helper()
	outcome := installation{result: r}
	if err := json.Unmarshal([]byte(r.stdout), &outcome.Result); err != nil {
		s.Fatalf("%v: %v", err, r)
	}
	return outcome
}

func (s *installSite) install(format string, args ...any) installation {
	s.Helper()
	return s.parse(s.run("%s --format json", s.line(fmt.Sprintf(format, args...))))
}

func (i installation) ids() (ids []finding.ID) {
	for _, f := range i.Findings {
		ids = append(ids, f.ID)
	}
	return ids
}

func (i installation) packages(tool int) (names []string) {
	for _, p := range i.Tools[tool].Packages {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return names
}

// refuses checks that a line fails with one message that has a cure and the parts, and leaves the home's data as it
// was.
func (s *installSite) refuses(line string, id finding.ID, parts ...string) {
	s.Helper()
	before := s.snapshot(".local")
	outcome := s.parse(s.expect("1", "%s --format json", line))
	if len(outcome.Findings) != 1 || outcome.Findings[0].ID != id || outcome.Findings[0].Fix == "" {
		s.Fatalf("want only %s, with a fix, but %v", id, outcome.result)
	}
	f := outcome.Findings[0]
	s.contains(strings.Join(append(f.Evidence, f.Summary, f.Fix), "\n"), parts...)
	s.equal("the prefix after a failure", s.snapshot(".local"), before)
}

// snapshot lists all below a folder, with each file's and link's time.
func (s *installSite) snapshot(folder string) (lines []string) {
	_ = filepath.WalkDir(s.path(folder), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		line := strings.TrimPrefix(path, s.dir)
		if info, _ := entry.Info(); info != nil && !info.IsDir() {
			line += fmt.Sprint(" ", info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		lines = append(lines, line)
		return nil
	})
	return lines
}

// mirrored returns the one file of the mirror that matches a pattern.
func (s *installSite) mirrored(pattern string) string {
	s.Helper()
	matches, _ := filepath.Glob(filepath.Join(s.mirror, pattern))
	if len(matches) != 1 {
		s.Fatalf("%s matches %q", pattern, matches)
	}
	return matches[0]
}

func (s *installSite) deb(name string) string {
	return s.mirrored("apt/6.4/pool/main/*/" + name + "/*.deb")
}

func (s *installSite) checksum(path string) string {
	contents, err := os.ReadFile(path)
	s.check(err)
	return fmt.Sprintf("%x", sha256.Sum256(contents))
}

func (s *installSite) runsSystems(prefix, version string) {
	s.Helper()
	s.equal("the tool's output", s.run("'%s/bin/rocprof-sys-run' -- echo 'a  b'", prefix).stdout,
		"librocprof-sys.so on ROCm "+version+"\na  b\n")
}

// addWheel puts a Python package of one module in wheels.
func (s *installSite) addWheel(name, version, code, requires string) {
	s.Helper()
	info := name + "-" + version + ".dist-info/"
	metadata := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version)
	if requires != "" {
		metadata += "Requires-Dist: " + requires + "\n"
	}
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, entry := range [][2]string{
		{name + ".py", code}, {info + "METADATA", metadata}, {
			info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		}, {info + "RECORD", ""},
	} {
		writer, err := archive.Create(entry[0])
		s.check(err)
		_, err = writer.Write([]byte(entry[1]))
		s.check(err)
	}
	s.check(archive.Close())
	s.write(fmt.Sprintf("wheels/%s-%s-py3-none-any.whl", name, version), file.String())
}

// addWheels provides the package that the stand-in for rocprof-compute needs, and one that that needs.
func (s *installSite) addWheels(version string) {
	s.addWheel("standin_tables", version, "import standin_numbers\nVERSION = '"+version+" ' + standin_numbers.VERSION\n",
		"standin-numbers")
	s.addWheel("standin_numbers", version, "VERSION = '"+version+"'\n", "")
}
