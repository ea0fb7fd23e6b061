package rocm

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// Wheels rename their copies, as in librocm_smi64-f954cc49.so.7.
var libraryName = regexp.MustCompile(`^(.*?)(?:-[0-9a-f]{8})*\.so(?:\.(\d+).*)?$`)

// SplitName returns "libamdhip64" and "6" for libamdhip64.so.6.4.60400. For a name of another form the stem is the name.
func SplitName(path string) (stem, major string) {
	name := filepath.Base(path)
	if match := libraryName.FindStringSubmatch(name); match != nil {
		return match[1], match[2]
	}
	return name, ""
}

var ownLibrary = regexp.MustCompile(`^lib(amdhip64|hsa-runtime64|hsakmt|hsa-amd-aqlprofile64|amd_comgr|amd_smi|rocm_smi64|rocm-core|rccl|MIOpen|` +
	`hiprtc|hip(blas|blaslt|sparse|sparselt|solver|fft|rand|tensor)|roc(blas|sparse|solver|fft|rand|alution|tracer64|tx64)|rocprofiler(64|64v2|-sdk|-register))$`)

// IsLibrary reports whether a file is one of ROCm's runtime or math libraries.
func IsLibrary(path string) bool {
	stem, _ := SplitName(path)
	return ownLibrary.MatchString(stem)
}

// releasesBySoname has only the numbers that point to releases. librocm_smi64.so.1, for one, does not:
// any build from source may have it.
var releasesBySoname = map[string]string{
	"librocm_smi64.5": "5", "librocm_smi64.6": "6.0", "librocm_smi64.7": "6.1 to 7.0",
	"libamdhip64.4": "4", "libamdhip64.5": "5", "libamdhip64.6": "6", "libamdhip64.7": "7 or later",
	"libhiprtc.5": "5", "libhiprtc.6": "6", "libhiprtc.7": "7 or later",
	"libamd_comgr.2": "6.3 or earlier", "libamd_comgr.3": "6.4 or later",
	"librocblas.4": "6", "librocblas.5": "7 or later",
	"libhipblas.0": "5.5 or earlier", "libhipblas.1": "5.6 or 5.7", "libhipblas.2": "6", "libhipblas.3": "7 or later",
	"libhipblaslt.0": "6 or earlier", "libhipblaslt.1": "7 or later",
	"librocsparse.0": "5", "librocsparse.1": "6 or later",
	"libhipsparse.0": "5", "libhipsparse.1": "6", "libhipsparse.4": "7 or later",
	"librocprofiler-sdk.0": "6.2 to 6.4", "librocprofiler-sdk.1": "7 or later",
}

// ReleasesOf says which ROCm a soname belongs to, such as "6.0" or "7 or later", or "" if it does not tell.
func ReleasesOf(soname string) string {
	stem, major := SplitName(soname)
	return releasesBySoname[stem+"."+major]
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
	{"rocprofv3", []string{"rocprofv3", "rocprofv2", "rocprof"}, "rocprofv3", "rocprofv3", []string{"rocprofiler-sdk", "rocprofv3"}},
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
	command, release := "rankprof install "+p.Tool, "the site's ROCm"
	if site.IsKnown() {
		command, release = command+" --rocm "+site.Short(), "ROCm "+site.Short()
	}
	switch {
	case !byFormerName || site.Before(6, 3, 0):
		return fmt.Sprintf("Get the build for %s: `%s`.", release, command)
	case site.IsKnown():
		return fmt.Sprintf("On %s, %s's successor is %s: `%s` gets it.", release, p.Former, p.Current, command)
	default:
		return fmt.Sprintf("From ROCm 6.3 on, %s's successor is %s: `%s` gets the right one.", p.Former, p.Current, command)
	}
}
