package install

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// This file has what the tools need beyond their declared dependencies, and what the loader check cannot see.

func (j *job) mentions(path, text string) bool {
	return bytes.Contains(j.files.ReadFile(path), []byte(text))
}

const roctx = "librocprofiler-sdk-roctx.so"

// lacksRoctx is for rocprofv3, which preloads that library from its own root and from nowhere else.
func (j *job) lacksRoctx(root string) bool {
	return j.mentions(root+"/bin/rocprofv3", roctx) && len(below(root, "lib*/"+roctx+"*")) == 0
}

// borrowRoctx copies the site's, which is why its package was not fetched.
func (j *job) borrowRoctx(root string) error {
	if j.target.Root == "" || !j.lacksRoctx(root) {
		return nil
	}
	for _, folder := range rocm.LibraryFolders(j.target.Root) {
		for _, path := range below(folder, roctx+"*") {
			contents, err := j.files.Read(path)
			if err == nil {
				err = toolstore.WriteFile(filepath.Join(root, "lib", filepath.Base(path)), string(contents))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// borrowEnumerator is for rocprof, which rocprof-compute drives, and which runs this command of rocminfo's from its own
// bin.
func (j *job) borrowEnumerator(root string) error {
	const name = "/bin/rocm_agent_enumerator"
	if j.target.Root == "" || !isCommand(root+"/bin/rocprof") || isCommand(root+name) || !isCommand(j.target.Root+name) {
		return nil
	}
	return toolstore.WriteFile(root+name, toolstore.Launcher(nil, j.target.Root+name))
}

// checkCollector warns if rocprof-compute has nothing to read counters with. It can still analyse.
func (j *job) checkCollector(install toolstore.Install) {
	if install.Tool != rocm.Compute || j.Getenv("ROCPROF") != "" {
		return
	}
	for _, folder := range append(filepath.SplitList(j.Getenv("PATH")), install.Root+"/bin", j.target.Root+"/bin") {
		if len(below(folder, "rocprof", "rocprofv[23]")) > 0 {
			return
		}
	}
	j.note(finding.Warning, installNote, "Before you profile, load a ROCm that has rocprof, or name one in ROCPROF.",
		"%s collects counters with rocprof, and none is in view", install.Product)
}

// provideLocale is for Omniperf 2 and its successor, which exit without en_US.UTF-8. Most images have only C.UTF-8,
// which serves.
func (v venv) provideLocale(ctx context.Context, install *toolstore.Install, script string) error {
	const name = "en_US.UTF-8"
	if !v.mentions(filepath.Join(filepath.Dir(v.files.Real(script)), "utils/utils.py"), name) {
		return nil
	}
	hasIt := func(environ []string) bool {
		_, err := runQuietly(ctx, environ, v.interpreter(), "-Ic", "import locale; locale.setlocale(locale.LC_ALL, '"+name+
			"')")
		return err == nil
	}
	if hasIt(os.Environ()) {
		return nil
	}
	folder := filepath.Join(v.folder, "locales")
	for _, plain := range below("/usr/lib/locale", "C.utf8", "C.UTF-8") {
		if err := os.CopyFS(filepath.Join(folder, name), os.DirFS(plain)); isFull(err) {
			return err
		}
	}
	if hasIt(append(os.Environ(), "LOCPATH="+folder)) {
		install.Environment = append(install.Environment, toolstore.Setting{
			Name: "LOCPATH", How: toolstore.Append, Path: folder,
		})
	} else {
		v.note(finding.Warning, installNote, "Make it with `localedef -i en_US -f UTF-8 DIR/"+name+"`, and set LOCPATH=DIR.",
			"%s will not profile without the locale %s, which this machine lacks", install.Product, name)
	}
	return nil
}

// pythonFolder returns where a root has the tracer's Python module, or "". Some builds have one for each Python.
func (j *job) pythonFolder(root string) string {
	for _, python := range []string{"python" + j.python.version, "python*"} {
		if modules := below(root, "lib*/"+python+"/site-packages/omnitrace",
			"lib*/"+python+"/site-packages/rocprofsys"); len(modules) > 0 {
			return filepath.Dir(modules[0])
		}
	}
	return ""
}

// checkBindings looks for the Python module, which is compiled for each minor version.
func (j *job) checkBindings(install toolstore.Install) {
	var versions []string
	for _, path := range below(install.Root, "lib*/python*/site-packages/omnitrace/libpy*.cpython-3*",
		"lib*/python*/site-packages/rocprofsys/libpy*.cpython-3*") {
		_, tag, _ := strings.Cut(filepath.Base(path), ".cpython-3")
		minor, _, _ := strings.Cut(tag, "-")
		if version := "3." + strings.TrimSuffix(minor, "m"); !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	if install.Tool == rocm.Systems && len(versions) > 0 && j.python.version != "" &&
		!slices.Contains(versions, j.python.version) {
		j.note(finding.Warning, pythonPackages, "Its commands work with any Python; for the module, use one of those.",
			"%s has its Python module for %s, and not for your %s", install.Product, strings.Join(versions, ", "),
			j.python.version)
	}
}

// checkToolsVariable warns of what is left of an earlier tracer: the runtime loads it into every process, beside the
// new one.
func (j *job) checkToolsVariable(install toolstore.Install) {
	for _, library := range strings.Fields(j.Getenv("HSA_TOOLS_LIB")) {
		profiler := rocm.ProfilerIn(filepath.Base(library))
		if profiler != nil && profiler.Tool == install.Tool && !strings.HasPrefix(library, install.Root+"/") {
			j.note(finding.Warning, installNote, "Take it out of your job script and shell set-up: `unset HSA_TOOLS_LIB`.",
				"HSA_TOOLS_LIB still names %s, which every rank would try to load", library)
		}
	}
}
