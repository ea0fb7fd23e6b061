package install

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/site/pkgrepo"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// Options are the command's flags.
type Options struct {
	Tools                 []string
	ROCm, OS, Python, GPU string
	Prefix                string
	Repo, Key, Wheels     string
	From, SHA256          []string
	Lock                  string
	DryRun, Force         bool
	Adopt, NoCache        bool
	AllowUnverified       bool
	Getenv                func(string) string
	Progress              pkgrepo.Progress
}

// maxInput bounds a keyring, a lock file or os-release.
const maxInput = 16 << 20

var (
	checksumForm = lazy.Regexp(`^[0-9a-f]{64}$`)
	versionForm  = lazy.Regexp(`^\d{1,2}\.\d{1,2}(\.\d{1,2})?$`)
)

// prefix returns the folder to install in. It may not exist yet.
func (o Options) prefix() (string, error) {
	prefix := cmp.Or(o.Prefix, toolstore.DefaultPrefix(o.Getenv))
	if prefix == "" {
		return "", errors.New("HOME is not set, so there is no default prefix; name a folder with --prefix")
	}
	// A shell leaves the ~ of --prefix=~/x alone.
	if rest, found := strings.CutPrefix(prefix+"/", "~/"); found && o.Getenv("HOME") != "" {
		prefix = filepath.Join(o.Getenv("HOME"), rest)
	}
	prefix, err := filepath.Abs(prefix)
	if strings.ContainsFunc(prefix, func(r rune) bool { return r == ':' || r == ';' || r < ' ' }) {
		return "", fmt.Errorf(
			"the prefix %q cannot be put on a search path; name one without a colon, semicolon or control character", prefix)
	}
	if info, err := os.Stat(prefix); err == nil && !info.IsDir() {
		return "", fmt.Errorf("the prefix %s is a file; name a folder", prefix)
	}
	return prefix, err
}

// checkNoURL comes before any message that quotes an argument, since a URL may hold a password.
func (o Options) checkNoURL() error {
	isURL := func(value string) bool { return strings.Contains(value, "://") }
	for name, values := range map[string][]string{
		"a tool's name": o.Tools, "--from": o.From, "--sha256": o.SHA256, "--key": {o.Key}, "--wheels": {o.Wheels},
		"--lock": {o.Lock}, "--rocm": {o.ROCm}, "--os": {o.OS}, "--python": {o.Python}, "--gpu": {o.GPU},
		"--prefix": {o.Prefix},
	} {
		if slices.ContainsFunc(values, isURL) {
			return fmt.Errorf("%s cannot be a URL; only --repo takes one, so fetch any other file first", name)
		}
	}
	return nil
}

// checkForms finds the mistakes that show without a look at the machine.
func (o *Options) checkForms() error {
	if err := o.checkNoURL(); err != nil {
		return err
	}
	if _, err := requestsFor(o.Tools); err != nil {
		return err
	}
	if o.OS != "" {
		if _, err := parseOS(o.OS); err != nil {
			return err
		}
	}
	if _, isGPU := rocm.ParseTarget(o.GPU); o.GPU != "" && !isGPU {
		return fmt.Errorf("--gpu %q is no GPU; write one such as gfx942", o.GPU)
	}
	o.SHA256 = slices.Clone(o.SHA256)
	for n, sum := range o.SHA256 {
		o.SHA256[n] = strings.ToLower(strings.TrimSpace(sum))
		if !checksumForm().MatchString(o.SHA256[n]) {
			return fmt.Errorf("--sha256 %q is no checksum; write the 64 digits that sha256sum prints", sum)
		}
	}
	return nil
}

// openInputs reads or checks the files and folders that the flags name.
func (j *job) openInputs() (err error) {
	if j.Repo != "" {
		if j.mirror, err = j.client.Origin(j.Repo); err != nil {
			return fmt.Errorf("--repo %w; name what stands for %s", err, amdPackages)
		}
	}
	if j.Key != "" {
		file, err := regular.ReadFile(j.Key, maxInput)
		if err != nil {
			return fmt.Errorf("--key: %w; name a file that `gpg --export` wrote", err)
		}
		keys, err := pkgrepo.ParseKeys(file)
		if err != nil {
			return fmt.Errorf("--key %s: %w; write one with `gpg --export`", j.Key, err)
		}
		j.keys = &keys
	}
	for _, file := range j.From {
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("--from %s is no file; name a .deb, .rpm, .sh or .tar.gz", file)
		}
	}
	if info, err := os.Stat(j.Wheels); j.Wheels != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("--wheels %s is no folder", j.Wheels)
	}
	if j.Lock != "" {
		j.lock, err = readLock(j.Lock)
	}
	return err
}

// cacheFolder is "" if downloads are not to be kept, or have nowhere to be.
func (o Options) cacheFolder() string {
	switch {
	case o.NoCache:
		return ""
	case filepath.IsAbs(o.Getenv("XDG_CACHE_HOME")):
		return filepath.Join(o.Getenv("XDG_CACHE_HOME"), "rankprof/downloads")
	case filepath.IsAbs(o.Getenv("HOME")):
		return filepath.Join(o.Getenv("HOME"), ".cache/rankprof/downloads")
	}
	return ""
}
