package explain

import "github.com/rankprof/rankprof/internal/finding"

const doctorOnIt = "`rankprof doctor {file|PROGRAM}`, run with the job's modules"

var loaderRules = []rule{
	{
		id: finding.MissingLibrary,
		matcher: matcher{
			"cannot open shared object file",
			`(?:(?P<file>[^\s:]+): error while loading shared libraries: )?(?P<library>[^\s:'"(]+\.so[^\s:'"]*): ` +
				`cannot open shared object file`,
		},
		what: "{library} cannot be loaded",
		causes: []cause{
			{
				given: "profilerFix releases",
				text:  "this {profiler} was built for ROCm {releases}, and the job has {siteROCm|another ROCm}",
				fix:   "{profilerFix} Or load ROCm {releases}.",
			},
			{
				given: "profilerFix rocmLibrary",
				text:  "this {profiler} was built for a different ROCm than the job has, or that ROCm is not loaded",
				fix:   "Load the ROCm module. If it is loaded: {profilerFix}",
			},
			{
				given: "cray releases otherRelease",
				text: "the program, or Cray MPICH's GPU transport library (GTL), was built for ROCm {releases}, " +
					"and the job has {siteROCm}",
				fix: "Load ROCm {releases}, or a cray-mpich made for this major ROCm version and rebuild; " +
					"or relink without the GTL and set MPICH_GPU_SUPPORT_ENABLED=0. " + doctorOnIt + ", names the file.",
			},
			{
				given: "releases otherRelease", text: "something was built for ROCm {releases}, and the job has {siteROCm}",
				fix: "Load ROCm {releases}, or rebuild against this one. " + doctorOnIt + ", names the file.",
			},
			{
				given: "cudaLibrary", text: "that is NVIDIA's, so a CUDA build has been installed in place of a ROCm build",
				fix: "Install the package's ROCm build. For PyTorch: `{torchCommand}`.", id: finding.CUDABuild,
			},
			{
				given: "rewritten",
				text:  "a binary that Omnitrace or rocprof-sys has rewritten needs the libraries in the profiler's private folder",
				fix: "In the job, add PREFIX/lib/omnitrace (or PREFIX/lib/rocprofiler-systems) to LD_LIBRARY_PATH, " +
					"where PREFIX is the profiler's.",
			},
			{
				hinted: "releases", onlyIfHinted: true,
				text:  "something was built for ROCm {releases}, and the job has a different ROCm or none",
				fix:   "Load the ROCm that it was built for, with its lib folder on LD_LIBRARY_PATH, or rebuild against this one.",
				check: doctorOnIt,
			},
			{
				text: "its folder is not on the loader's search path in the job",
				fix:  "Load its module in the job script, or add its folder to LD_LIBRARY_PATH there.", check: doctorOnIt,
			},
			{
				text:  "it is not installed on the compute nodes, or only in another version",
				fix:   "Rebuild against what the nodes have.",
				check: "`srun rankprof doctor {file|PROGRAM} -o DIR`, then `rankprof doctor --nodes DIR`",
			},
		},
	},
	{
		id: finding.MissingLibrary, yieldsTo: finding.MissingLibrary,
		matcher: matcher{"tool lib", `Tool lib "(?P<file>[^"]*)" failed to load`},
		what:    "the ROCm runtime cannot load the tool {file}, does not say why, and runs on unprofiled",
		causes: []cause{
			{
				text: "the profiler was built for a different ROCm, and needs a library that this one lacks",
				fix:  "{profilerFix|Get a build of the tool for this ROCm.}", check: doctorOnIt,
			},
			{
				text: "HSA_TOOLS_LIB names a file that the nodes do not have", fix: "Correct it, or `unset HSA_TOOLS_LIB`.",
				check: "`srun ls {file}`",
			},
		},
	},
	{
		id: finding.UndefinedSymbol,
		matcher: matcher{
			"' not found (required by",
			"(?P<library>[^\\s:]+): version [`'](?P<version>[^']+)' not found \\(required by (?P<file>[^)]+)\\)",
		},
		what: "{file} needs {version}, which {library} lacks",
		causes: []cause{
			{
				given: "hostLibrary",
				text: "--rocm (or --nv) binds libraries from the host into the image, " +
					"and they need a newer system than the image has",
				fix: "Drop --rocm and use `--bind /dev/kfd,/dev/dri` with the image's own ROCm, " +
					"or use an image at least as new as the host.",
			},
			{
				given: "cxx conda", text: "conda's own libstdc++ is found first, and is too old",
				fix: "`conda install -c conda-forge libstdcxx-ng`, or make the system's newer one win with LD_PRELOAD.",
			},
			{
				given: "cxx", text: "that libstdc++ is older than the compiler that built it",
				fix: "Load the newer gcc module in the job, or put its libstdc++ first on LD_LIBRARY_PATH or in LD_PRELOAD. " +
					doctorOnIt + ", finds a copy that has it.",
			},
			{
				given: "glibc", text: "it was built on a newer system, and this glibc is too old",
				fix: "Use a build made for this system, rebuild it here, or run it in a newer container.",
			},
			{
				text: "two releases are mixed: that library is older or newer than the one it was built with",
				fix: "Use one release of both, and take others out of LD_LIBRARY_PATH. " + doctorOnIt +
					", finds a copy that has it.",
			},
		},
	},
	{
		id: finding.UndefinedSymbol,
		matcher: matcher{
			"undefined symbol|not defined in file",
			// A linker's "error: undefined symbol" names no file, and is another matter.
			`(?:lookup error: (?P<file>[^\s:]+)|(?P<file>[^\s:'"(]*(?:/|\.so)[^\s:'"(]*)|\wError): undefined symbol: ` +
				`(?P<symbol>[\w.$]+)|` +
				`(?P<file>[^\s:]+): symbol (?P<symbol>\w+),? version \S+ not defined in file`,
		},
		what: "{file|a library} has the undefined symbol {symbol}",
		causes: []cause{
			{
				given: "twoROCms", text: "pieces of two ROCm installs are mixed ({twoROCms})",
				fix: "Point ROCM_PATH, PATH, LD_LIBRARY_PATH and any Python bindings at one ROCm release. " + doctorOnIt +
					", shows which copy wins.",
			},
			{
				hinted: "torchSymbol", onlyIfHinted: true,
				text: "it was built for a different version of PyTorch, or with the other C++ ABI",
				fix: "Rebuild the package against the installed torch: `pip install --no-build-isolation --no-cache-dir " +
					"--force-reinstall --no-deps`.", check: "the torch version with which it was built",
			},
			{
				text: "another copy of a library wins, of an older or different ROCm or other release: " +
					"by the search path, by LD_PRELOAD, or because a wheel loaded it first",
				fix: "Make the matching copy win, and keep to one ROCm. " + doctorOnIt +
					" (for Python, with --python EXE --import A,B), names the copy that has the symbol.",
				check: "`rankprof doctor --tree {file|PROGRAM}` shows the copy that is loaded",
			},
			{
				text: "its DT_NEEDED entry for the library is missing, or is an absolute path",
				fix:  "Preload the library, or relink.", check: "`readelf -d {file|LIBRARY}`",
			},
			{
				text: "the symbol is not in the library's dynamic table, or has another version there",
				fix:  "Use a build that exports it.", check: "`nm -D`, not plain nm, on the copy that is loaded",
			},
		},
	},
}
