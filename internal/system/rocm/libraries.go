package rocm

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rankprof/rankprof/internal/base/lazy"
)

// Wheels rename their copies, as in librocm_smi64-f954cc49.so.7.
var libraryName = lazy.Regexp(`^(.*?)(?:-[0-9a-f]{8})*\.so(?:\.(\d+).*)?$`)

// SplitName returns "libamdhip64" and "6" for libamdhip64.so.6.4.60400. For a name of another form the stem is the
// name.
func SplitName(path string) (stem, major string) {
	name := filepath.Base(path)
	parts, isKnown := splitNames.Load(name)
	if !isKnown {
		parts = [2]string{name}
		if match := libraryName().FindStringSubmatch(name); match != nil {
			parts = [2]string(match[1:])
		}
		splitNames.Store(name, parts)
	}
	return parts.([2]string)[0], parts.([2]string)[1]
}

// splitNames spares the pattern, since doctor asks about every nearby library for each undefined symbol.
var splitNames sync.Map

var ownLibrary = lazy.Regexp(
	`^lib(amdhip64|hsa-runtime64|hsakmt|hsa-amd-aqlprofile64|amd_comgr|amd_smi|rocm_smi64|rocm-core|rccl|MIOpen|` +
		`hiprtc|hip(blas|blaslt|sparse|sparselt|solver|fft|rand|tensor)|roc(blas|sparse|solver|fft|rand|alution|tracer64|` +
		`tx64)|rocprofiler(64|64v2|-sdk|-register))$`)

// IsLibrary reports whether a file is one of ROCm's runtime or math libraries.
func IsLibrary(path string) bool {
	stem, _ := SplitName(path)
	return ownLibrary().MatchString(stem)
}

// releases runs from first to last, as major × 100 + minor.
type releases struct {
	name        string
	first, last int
}

var (
	rocm4, rocm5, rocm6 = releases{"4", 400, 499}, releases{"5", 500, 599}, releases{"6", 600, 699}
	from7               = releases{"7 or later", 700, math.MaxInt}
)

// releasesBySoname has only the numbers that point to releases. librocm_smi64.so.1, for one, does not:
// any build from source may have it.
var releasesBySoname = map[string]releases{
	"librocm_smi64.5": rocm5, "librocm_smi64.6": {"6.0", 600, 600}, "librocm_smi64.7": {"6.1 to 7.0", 601, 700},
	"libamdhip64.4": rocm4, "libamdhip64.5": rocm5, "libamdhip64.6": rocm6, "libamdhip64.7": from7,
	"libhiprtc.5": rocm5, "libhiprtc.6": rocm6, "libhiprtc.7": from7,
	"libamd_comgr.2": {"6.3 or earlier", 0, 603}, "libamd_comgr.3": {"6.4 or later", 604, math.MaxInt},
	"librocblas.4": rocm6, "librocblas.5": from7,
	"libhipblas.0": {"5.5 or earlier", 0, 505}, "libhipblas.1": {"5.6 or 5.7", 506, 507}, "libhipblas.2": rocm6,
	"libhipblas.3":   from7,
	"libhipblaslt.0": {"6 or earlier", 0, 699}, "libhipblaslt.1": from7,
	"librocsparse.0": rocm5, "librocsparse.1": {"6 or later", 600, math.MaxInt},
	"libhipsparse.0": rocm5, "libhipsparse.1": rocm6, "libhipsparse.4": from7,
	"librocprofiler-sdk.0": {"6.2 to 6.4", 602, 604}, "librocprofiler-sdk.1": from7,
}

func releasesOf(soname string) releases {
	stem, major := SplitName(soname)
	return releasesBySoname[stem+"."+major]
}

// ReleasesOf says which ROCm a soname belongs to, such as "6.0" or "7 or later", or "" if it does not tell.
func ReleasesOf(soname string) string { return releasesOf(soname).name }

// Ships reports whether a release has a library under this soname.
func Ships(v Version, soname string) bool {
	r := releasesOf(soname)
	release := v.Major*100 + v.Minor
	return r.first <= release && release <= r.last
}

// Profiler is one of AMD's profilers, through its changes of name.
type Profiler struct {
	Tool     string // its name for `rankprof install`
	Commands []string
	// Former and Current are the project's names before and from ROCm 6.3.
	Former, Current string
	marks           []string
}

// Profilers lists them.
var Profilers = []Profiler{
	{
		"systems", []string{"rocprof-sys-run", "rocprof-sys-avail", "omnitrace-run", "omnitrace-avail", "omnitrace"},
		"Omnitrace", "rocprofiler-systems", []string{"omnitrace", "rocprof-sys", "rocprofiler-systems", "rocprofsys"},
	},
	{
		"compute", []string{"rocprof-compute", "omniperf"},
		"Omniperf", "rocprofiler-compute", []string{"omniperf", "rocprof-compute", "rocprofiler-compute"},
	},
	{
		"rocprofv3", []string{"rocprofv3", "rocprofv2", "rocprof"}, "rocprofv3", "rocprofv3",
		[]string{"rocprofiler-sdk", "rocprofv3"},
	},
}

// ProfilerIn finds the profiler that a path or a line names, and says whether by its former name.
func ProfilerIn(text string) (found *Profiler, byFormerName bool) {
	text = strings.ToLower(text)
	for i, p := range Profilers {
		for _, mark := range p.marks {
			if strings.Contains(text, mark) {
				return &Profilers[i], p.Former != p.Current && mark == strings.ToLower(p.Former)
			}
		}
	}
	return nil, false
}

// Replacement tells how to get the profiler for a site's ROCm, which may be unknown.
func (p *Profiler) Replacement(site Version, byFormerName bool) string {
	command := "rankprof install " + p.Tool
	release := "the site's ROCm"
	if site.IsKnown() {
		// Packages are made for one patch level.
		command = command + " --rocm " + strings.TrimSuffix(site.String(), ".0")
		release = "ROCm " + site.Short()
	}
	switch {
	case p.Tool == "rocprofv3" && site.Before(6, 2, 0):
		return fmt.Sprintf("rocprofv3 begins with ROCm 6.2: on %s, use its own rocprof.", release)
	case !byFormerName || site.Before(6, 3, 0):
		return fmt.Sprintf("Get the build for %s: `%s`.", release, command)
	case site.IsKnown():
		return fmt.Sprintf("On %s, %s's successor is %s: `%s` gets it.", release, p.Former, p.Current, command)
	default:
		return fmt.Sprintf("From ROCm 6.3 on, %s's successor is %s: `%s` gets the right one.", p.Former, p.Current, command)
	}
}
