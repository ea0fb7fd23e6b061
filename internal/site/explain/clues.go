package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

var rules = slices.Concat(loaderRules, gpuRules, communicationRules, profilerRules, buildRules)

var clues = []clue{
	{"module", matcher{"rocm/", `(?:^|[\s)])rocm/(?P<moduleROCm>\d+\.\d+[\d.]*)`}},
	{
		"profiled", matcher{
			"omnitrace|rocprof-sys|rocprofiler-systems", `(?P<tracer>omnitrace|rocprof-sys|rocprofiler-systems)`,
		},
	},
	{"cray", matcher{keys: "cray-mpich|libmpi_gtl|PrgEnv-"}},
	{"container", matcher{keys: "apptainer|singularity|docker|podman|container|enroot"}},
	{"noDriver", matcher{keys: "ROCk module is NOT"}},
	{"horovod", matcher{keys: "horovod"}},
	{"missingSource", matcher{keys: "Cannot find source file"}},
	{"torch", matcher{"+cu", `(?P<cudaTorch>\d+\.\d+\.\d+\S*\+cu\d+)`}},
	{
		"override", matcher{
			"HSA_OVERRIDE_GFX_VERSION", `HSA_OVERRIDE_GFX_VERSION[=:] ?['"]?(?P<overrideVersion>\d+\.\d+\.\d+)`,
		},
	},
	{
		"instinct", matcher{
			"Instinct|MI100|MI2|MI3", `\b(?P<product>MI\d{2,3}[AX]?)\b(?:.*\b(?P<productArch>gfx[0-9a-f]{3,4})\b)?`,
		},
	},
	{"gfx", matcher{"gfx", `(?i)(?:arch|name|device)\w*\W.*\b(?P<deviceArch>gfx[0-9a-f]{3,4})\b`}},
	{"unifiedMemory", matcher{keys: "unified_shared_memory|unified memory|hipMallocManaged|stdpar"}},
	{"rocrMask", matcher{"ROCR_VISIBLE_DEVICES", `ROCR_VISIBLE_DEVICES\W{1,4}\d`}},
	{"mask", matcher{"HIP_VISIBLE_DEVICES|CUDA_VISIBLE_DEVICES", `(?P<secondMask>(?:HIP|CUDA)_VISIBLE_DEVICES)\W{1,4}\d`}},
	{
		"plugin", matcher{
			"NET/Plugin",
			`Could not find:? (?P<pluginNotFound>\S+\.so)|(?P<pluginNotFound>lib[nr]ccl-net\S*\.so).*(?:No such file|not ` +
				`found)|No plugin found \((?P<pluginNotFound>[^)]+)`,
		},
	},
	{
		"pluginRejected", matcher{
			"NET/Plugin", `Failed to find ncclNetPlugin|lib(?:amdhip64|fabric)\S* cannot open|undefined symbol`,
		},
	},
}

var (
	rocmInPath  = lazy.Regexp(`rocm-(\d+\.\d+(?:\.\d+)?)/`)
	cudaLibrary = lazy.Regexp(
		`^lib(cu(da|dart|blas|blasLt|dnn|sparse|fft|rand|solver|pti)|nv(rtc|JitLink|ToolsExt|idia-ml)|c10_cuda|torch_cuda)\b`)
	torchSymbol = lazy.Regexp(`^_ZNK?(3c10|2at|5torch|6caffe2)`)
	condaInPath = lazy.Regexp(`conda|mamba|miniforge|/envs/`)
	dyninstsOwn = lazy.Regexp(
		`^lib(tbb|dyninst|symtabAPI|parseAPI|instructionAPI|boost_|omnitrace|rocprof-sys|common\.so|dw\.so|elf\.so)`)
)

func ifTrue(holds bool) string {
	if holds {
		return "yes"
	}
	return ""
}

// derive adds what follows from a message's values, by the facts that doctor also uses.
func (v values) derive(line string, installs []string) {
	site := rocm.ParseVersion(v["moduleROCm"])
	if !site.IsKnown() && len(installs) == 1 {
		site = rocm.ParseVersion(installs[0])
	}
	if site.IsKnown() {
		v["siteROCm"] = "ROCm " + site.Short()
	}
	if len(installs) > 1 {
		v["twoROCms"] = strings.Join(installs, " and ")
	}
	v["torchCommand"] = rocm.TorchCommand(site)
	v.deriveFromLibrary(line, site)
	v["cxx"] = ifTrue(strings.HasPrefix(v["version"], "GLIBCXX_") || strings.HasPrefix(v["version"], "CXXABI_"))
	v["glibc"], v["conda"] = ifTrue(strings.HasPrefix(v["version"], "GLIBC_")), ifTrue(
		condaInPath().MatchString(v["library"]))
	v["hostLibrary"], v["torchSymbol"] = ifTrue(strings.Contains(line, "/.singularity.d/libs/")), ifTrue(
		torchSymbol().MatchString(v["symbol"]))

	real := rocm.InstinctProcessor(v["product"])
	posed := cmp.Or(v["productArch"], v["arch"], v["deviceArch"])
	if version := rocm.ParseVersion(v["overrideVersion"]); version.IsKnown() {
		posed = rocm.ProcessorOf(version)
	} else if strings.HasPrefix(posed, "gfx9") {
		posed = "" // more likely what some code was built for
	}
	if real != "" && posed != "" && posed != real {
		v["posing"] = fmt.Sprintf("an %s (%s) pose as %s", v["product"], real, posed)
	}
}

func (v values) deriveFromLibrary(line string, site rocm.Version) {
	library := v["library"][strings.LastIndex(v["library"], "/")+1:]
	v["releases"], v["rocmLibrary"], v["cudaLibrary"] = rocm.ReleasesOf(library), ifTrue(rocm.IsLibrary(library)), ifTrue(
		cudaLibrary().MatchString(library))
	if site.IsKnown() && v["releases"] != "" {
		v["otherRelease"] = ifTrue(!rocm.Ships(site, library))
		if v["otherRelease"] == "" {
			v["releases"] = "" // the right ROCm is there, but is not found
		}
	}
	profiler := rocm.ProfilerIn(line)
	// Of ROCm's libraries, only the tracers are tied to this one; a program rarely links it.
	if profiler == nil && strings.HasPrefix(library, "librocm_smi64") {
		profiler = rocm.ProfilerIn(v["tracer"])
	}
	if profiler != nil {
		v["profiler"] = profiler.Title
		v["profilerFix"] = profiler.Replacement(site)
	}
	v["rewritten"] = ifTrue(dyninstsOwn().MatchString(library) &&
		(v["tracer"] != "" || strings.HasSuffix(v["file"], ".inst")))
}
