package install

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankprof/rankprof/internal/base/environ"
	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/doctor"
	"github.com/rankprof/rankprof/internal/system/loader"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// A proof is what the checks found of a tool.
type proof struct {
	err error // nil if it works
	// missing has the sonames that are not found, or only in another ROCm.
	missing   []string
	warnings  []finding.Finding
	loadsROCm bool
}

// prove is the loader check, and for rocprof-compute, whose faults lie in Python's imports, a start with --version.
func (j *job) prove(ctx context.Context, install toolstore.Install) proof {
	result := j.checkLoading(install)
	if result.err != nil || install.Tool != rocm.Compute {
		return result
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	name := filepath.Base(commandsIn(productIn(install.Root, install.Tool), install.Root)[0])
	env := append(install.Environ(j.environ()), "PYTHONDONTWRITEBYTECODE=1")
	output, err := runQuietly(ctx, env, install.Commands[name], "--version")
	if err != nil {
		output = redact.Text(output)
		result.err = fail(pythonPackages, "`%s --version` fails: %s", name, cmp.Or(lastLines(output, 1)...)).Cure(
			"Its Python packages may be too new for it. Try an older --python, "+
				"or pin them in a file that PIP_CONSTRAINT names.", lastLines(output+"\n"+err.Error(), 6)...)
	}
	return result
}

// environ is the user's environment as a job for this ROCm would have it: without preloads and other ROCms.
func (j *job) environ() []string {
	folders := slices.DeleteFunc(filepath.SplitList(j.Getenv("LD_LIBRARY_PATH")), func(folder string) bool {
		root := j.files.Real(filepath.Dir(filepath.Clean(folder)))
		return toolstore.IsOurs(folder) || slices.ContainsFunc(j.inView, func(other rocm.Install) bool {
			return other.Root == root && other.Version != j.target.Version
		})
	})
	return append(environ.Without(os.Environ(), "LD_LIBRARY_PATH", "LD_PRELOAD", "HSA_TOOLS_LIB"),
		"LD_LIBRARY_PATH="+strings.Join(folders, ":"))
}

// checkLoading runs doctor on the main command and the core libraries, which must pass, and then on the rest.
// Doctor goes before the trial of `run`, since it also binds symbols, and tells more of each cause.
func (j *job) checkLoading(install toolstore.Install) (result proof) {
	p := productIn(install.Root, install.Tool)
	for _, path := range install.Commands {
		if p == nil || !isCommand(path) {
			return proof{err: fmt.Errorf("%s is gone", path)}
		}
	}
	commands := commandsIn(p, install.Root)
	core := commands[:1:1]
	for _, folder := range rocm.LibraryFolders(install.Root) {
		for _, library := range p.Libraries {
			core = append(core, below(folder, library+"*")...)
		}
		if install.Tool == rocm.Rocprofv3 {
			core = append(core, below(folder, "librocprofiler-sdk-roctx.so*")...)
		}
	}
	faults := j.askDoctor(install, core, &result)
	if interpreter := interpreterOf(commands[0]); interpreter != "" && install.Tool != rocm.Compute {
		if _, err := exec.LookPath(interpreter); err != nil {
			faults = append(faults, fail(brokenTool, "%s needs %s, which is missing", filepath.Base(commands[0]),
				interpreter).Cure("Load or install that.").Finding)
		}
	}
	if install.Tool == rocm.Rocprofv3 && j.lacksRoctx(install.Root) {
		result.missing = append(result.missing, roctx)
		faults = append(faults, fail(finding.MissingLibrary, "rocprofv3 needs %s in its own lib", roctx).Finding)
	}
	if len(faults) == 0 {
		faults = j.askRun(install, commands[0])
	}
	if len(faults) > 0 {
		for _, other := range faults[1:] {
			faults[0].Evidence = append(faults[0].Evidence, "also: "+other.Summary)
		}
		faults[0].Severity, faults[0].Fix = finding.Error, cmp.Or(j.cureForMissing(result.missing), faults[0].Fix)
		result.err = &finding.Failure{Finding: faults[0]}
		return result
	}
	j.checkTheRest(install, commands[1:], core, &result)
	return result
}

// askRun returns the fault for which `run` would refuse the tool.
func (j *job) askRun(install toolstore.Install, command string) []finding.Finding {
	getenv := environ.Getter(install.Environ(j.environ()))
	trial := rocm.Trial{Tool: install.Tool, Command: command, Root: install.Root, Getenv: getenv}
	if err := trial.Check(); err != nil {
		cause := inOwnTerms(install, err.Error())
		return []finding.Finding{fail(brokenTool, "%s cannot load: %s", install.Product, cause).Cure(builtElsewhere).Finding}
	}
	return nil
}

const builtElsewhere = "It was built for another system or ROCm than this one. " +
	"Check what --os and --rocm say, and run install where the jobs run."

// checkTheRest only warns, unless a file shows that the build is for another ROCm.
func (j *job) checkTheRest(install toolstore.Install, commands, core []string, result *proof) {
	faults := j.askDoctor(install, commands, result)
	// A whole ROCm has much that no profiler needs.
	if toolstore.IsOurs(install.Root) && install.ROCm.Compare(firstTheRock) < 0 {
		libraries := slices.DeleteFunc(below(install.Root, "lib/lib*.so*", "lib64/lib*.so*"), func(path string) bool {
			info, err := os.Lstat(path)
			return err != nil || !info.Mode().IsRegular() || slices.Contains(core, path)
		})
		// They may be plugins, which leave symbols to their host.
		faults = append(faults, slices.DeleteFunc(j.askDoctor(install, libraries, result), func(f finding.Finding) bool {
			return f.ID != finding.MissingLibrary
		})...)
	}
	for _, f := range faults {
		if n := slices.IndexFunc(result.missing, func(soname string) bool {
			return j.isOfAnotherROCm(soname) && strings.Contains(f.Summary, soname)
		}); n >= 0 {
			f.Severity = finding.Error
			f.Fix = j.cureForMissing(result.missing[n:])
			result.err = &finding.Failure{Finding: f}
			return
		}
		f.Severity = finding.Warning
		f.Fix = cmp.Or(j.cureForMissing(result.missing), f.Fix) + " The main command loads without that."
		result.warnings = append(result.warnings, f)
	}
}

func (j *job) isOfAnotherROCm(soname string) bool {
	return rocm.ReleasesOf(soname) != "" && !rocm.Ships(j.target.Version, soname)
}

// askDoctor returns the errors of some files, and notes what they load.
func (j *job) askDoctor(install toolstore.Install, paths []string, result *proof) (faults []finding.Finding) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return interpreterOf(path) != "" })
	if len(paths) == 0 {
		return nil
	}
	getenv := environ.Getter(install.Environ(j.environ()))
	checked, err := doctor.Run(doctor.Options{Targets: paths, OnlyLoader: true, Getenv: getenv})
	if err != nil {
		return []finding.Finding{
			fail(finding.DamagedInput, "%s", inOwnTerms(install, err.Error())).Cure("Fetch or copy it again.").Finding,
		}
	}
	files := loader.NewSystem("", getenv) // a new one, since it remembers what it has seen
	for _, library := range checked.Libraries {
		if library.Path == nil {
			result.missing = append(result.missing, library.Needed)
			continue
		}
		if !rocm.IsLibrary(library.Needed) || strings.HasPrefix(*library.Path, install.Root+"/") {
			continue
		}
		// Sonames stay the same through many releases, so that the loader would take any.
		owner := rocm.Of(files, *library.Path)
		result.loadsROCm = true
		if owner.Version.IsKnown() && owner.Version.Release() != install.ROCm.Release() &&
			!slices.Contains(result.missing, library.Needed) {
			result.missing = append(result.missing, library.Needed)
			faults = append(faults, fail(finding.MixedROCm, "%s would load %s of %s", filepath.Base(library.NeededBy),
				library.Needed, owner).Finding)
		}
	}
	for _, f := range checked.Findings {
		if f.Severity == finding.Error || f.ID == finding.DamagedInput {
			f.Summary = inOwnTerms(install, f.Summary)
			for n := range f.Evidence {
				f.Evidence[n] = inOwnTerms(install, f.Evidence[n])
			}
			f.Fix = builtElsewhere
			faults = append(faults, f)
		}
	}
	return faults
}

// inOwnTerms spares the user the name of a folder that a failure deletes.
func inOwnTerms(install toolstore.Install, text string) string {
	if !toolstore.IsOurs(install.Root) {
		return text
	}
	return strings.ReplaceAll(text, install.Root, install.Product)
}

func (j *job) cureForMissing(sonames []string) string {
	if len(sonames) == 0 {
		return ""
	}
	soname := sonames[0]
	switch {
	case !rocm.IsLibrary(soname) && !strings.HasPrefix(soname, "libroc"):
		return fmt.Sprintf(
			"Load a module or install the system's package that has %s. If it has none, check that --os is right.", soname)
	case j.isOfAnotherROCm(soname):
		return fmt.Sprintf("%s belongs to ROCm %s, so this build is not for ROCm %s. %s", soname, rocm.ReleasesOf(soname),
			j.target.Version, j.bringTheRightOne())
	}
	return fmt.Sprintf(
		"Load ROCm %s or name its folder with --rocm, or bring its package %s too, with a --from for each file.",
		j.target.Version, packageOf(soname))
}

// interpreterOf returns the program that runs a script, or "" for any other file.
func interpreterOf(path string) string {
	file, err := regular.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	line, err := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
	line, isScript := strings.CutPrefix(line, "#!")
	fields := slices.DeleteFunc(strings.Fields(line), func(field string) bool {
		return filepath.Base(field) == "env" || field[0] == '-'
	})
	if !isScript || len(fields) == 0 || err != nil && !errors.Is(err, io.EOF) {
		return ""
	}
	return fields[0]
}
