package install

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/site/pkgrepo"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

const (
	imagePrefix = "/opt/rankprof"
	imageBinary = "/usr/local/bin/rankprof"
	imageInputs = "/opt/rankprof-input"
)

// Recipe is what a container's build must do. It holds nothing of this machine's ROCm or system, so any base image will
// do.
type Recipe struct {
	// Inputs are brought into the image; rankprof itself is the first.
	Inputs  []Input
	Command []string
	Prefix  string
	// Environment names no version either. Its paths may not exist in every image.
	Environment []toolstore.Setting
	// PrivateRepo is --repo without its secrets, if it has any. The build must then be given the whole
	// address in RepoVariable, and Command lacks the flag.
	PrivateRepo string
}

// RepoVariable names both the variable and the build secret.
const RepoVariable = "RANKPROF_REPO"

// Input is a file or folder of this machine's.
type Input struct {
	Path    string // absolute
	Context string // its path in a Docker build's context
	Image   string
	// InPlace says that it is in the working folder, taken for the context. Bulky ones should not stay in the image.
	InPlace, Bulky bool
}

// isPlain reports whether a path needs no quoting, which a Dockerfile's and a definition's instructions do not agree
// on.
func isPlain(path string) bool {
	path = path[:min(1, len(path))] + strings.ReplaceAll(path[min(1, len(path)):], "~", "") // as in AMD's 128~22.04
	return words.Command(path) == path && !strings.ContainsAny(path, ",:")
}

// RecipeFor turns the options into the same install in a container.
func RecipeFor(o Options) (*Recipe, error) {
	if err := o.checkForms(); err != nil {
		return nil, err
	}
	r := &Recipe{Prefix: filepath.Clean(cmp.Or(o.Prefix, imagePrefix)), Command: []string{imageBinary, "install"}}
	if !filepath.IsAbs(r.Prefix) || !isPlain(r.Prefix) {
		return nil, fmt.Errorf("--prefix %q will not do in an image; name an absolute path of letters, digits and ./_-",
			r.Prefix)
	}
	requests, _ := requestsFor(o.Tools)
	if len(requests) == 0 && o.Lock != "" {
		lock, err := readLock(o.Lock)
		if err != nil {
			return nil, err
		}
		for _, tool := range cmp.Or(lock, &lockFile{}).Tools {
			requests = append(requests, request{tool.Tool, tool.Tool})
		}
	}
	if len(requests) == 0 {
		return nil, errNoTool
	}
	for _, wanted := range requests {
		r.Command = append(r.Command, wanted.tool)
	}
	r.Command = append(r.Command, "--prefix", r.Prefix, "--adopt", "--no-cache")
	if o.Force {
		r.Command = append(r.Command, "--force")
	}
	if o.AllowUnverified {
		r.Command = append(r.Command, "--allow-unverified")
	}
	mirror, err := pkgrepo.ParseMirror(o.Repo)
	if err != nil {
		return nil, fmt.Errorf("--repo %w", err)
	}
	if mirror.HasSecret() {
		r.PrivateRepo = mirror.Origin
		o.Repo = ""
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	r.Inputs = []Input{{Path: self, Context: "rankprof", Image: imageBinary, InPlace: isSameFile(self, "rankprof")}}
	for _, flag := range []struct {
		name   string
		values []string
	}{
		{"rocm", []string{o.ROCm}}, {"os", []string{o.OS}}, {"python", []string{o.Python}}, {"gpu", []string{o.GPU}},
		{"sha256", o.SHA256},
		{"repo", []string{o.Repo}}, {"key", []string{o.Key}}, {"lock", []string{o.Lock}}, {"wheels", []string{o.Wheels}},
		{"from", o.From},
	} {
		for _, value := range flag.values {
			if err := r.pass(flag.name, value); err != nil {
				return nil, err
			}
		}
	}
	r.Environment = imageEnvironment(r.Prefix, slices.Contains(r.Command[:2+len(requests)], rocm.Systems))
	return r, nil
}

func isSameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// pass hands a flag on, with its file if that is on this machine. An absolute path that is not is the image's.
func (r *Recipe) pass(flag, value string) error {
	if value == "" {
		return nil
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' }) {
		return fmt.Errorf("--%s has a control character", flag)
	}
	if slices.Contains([]string{"repo", "key", "lock", "wheels", "from"}, flag) && !strings.Contains(value, "://") {
		path, _ := filepath.Abs(value)
		if _, err := os.Stat(path); err == nil {
			input := Input{Path: path, Context: filepath.Base(path), Bulky: flag != "key" && flag != "lock"}
			here, _ := os.Getwd()
			if inside, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(inside) {
				input.Context = inside
				input.InPlace = true
			}
			if !isPlain(input.Context) || !isPlain(filepath.Base(path)) {
				return fmt.Errorf("--%s %q will not do in an image; give it a name of letters, digits and ./_-~", flag, value)
			}
			input.Image = filepath.Join(imageInputs, flag, filepath.Base(path))
			r.Inputs = append(r.Inputs, input)
			value = input.Image
		} else if !filepath.IsAbs(value) {
			return fmt.Errorf("the file of --%s does not exist; name one that does, or its path in the image", flag)
		}
	}
	r.Command = append(r.Command, "--"+flag, value)
	return nil
}

func imageEnvironment(prefix string, hasSystems bool) []toolstore.Setting {
	settings := []toolstore.Setting{
		{Name: "PATH", How: toolstore.Prepend, Path: prefix + "/bin"},
		{Name: toolstore.PathVariable, How: toolstore.Prepend, Path: prefix},
	}
	if root := toolstore.InUse(prefix, rocm.Systems); hasSystems {
		settings = append(settings,
			toolstore.Setting{Name: "PYTHONPATH", How: toolstore.Append, Path: toolstore.PythonPath(prefix)},
			toolstore.Setting{Name: "LD_LIBRARY_PATH", How: toolstore.Append, Path: root + "/lib:/opt/rocm/lib"})
	}
	return settings
}
