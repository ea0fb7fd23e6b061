package rocm

import (
	"math"
	"path/filepath"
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
