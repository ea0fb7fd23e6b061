package explain

import "github.com/rankprof/rankprof/internal/finding"

var profilerRules = []rule{
	{
		id:      finding.MixedROCm,
		matcher: matcher{keys: "ERROR_CONFIGURATION_LOCKED|outside of valid rocprofiler configuration period"},
		what:    "rocprofiler-sdk is configured twice",
		causes: []cause{{
			text: "there are two copies of it in the process: the profiler's own, " +
				"and one that a wheel such as PyTorch's bundles",
			fix: "Run the rocprofv3 that comes with the wheel's ROCm, or use a PyTorch built for the site's.",
		}},
	},
	{
		id: "profiler-install", matcher: matcher{
			"aqlprofile",
			`aqlprofile.*(?:load failed|[Ff]ailed to load|[Cc]ould not (?:load|find)|not found)|[Ff]ailed to load.*aqlprofile`,
		},
		what: "the profiler cannot load libhsa-amd-aqlprofile64.so",
		causes: []cause{
			{
				text: "it comes in a package of its own, hsa-amd-aqlprofile",
				fix: "Get that package for this ROCm, and put its folder on LD_LIBRARY_PATH. " +
					"Without root, unpack it with dpkg -x or rpm2cpio.",
			},
		},
	},
	{
		id: "profiler-counters", matcher: matcher{
			keys: "exceeds the capabilities of the hardware|Input metrics out of HW limit",
		},
		what: "the profiler refuses the counters",
		causes: []cause{
			{
				text: "they are more than the hardware can collect in one pass",
				fix:  "Ask for fewer counters, or split them over several passes, with one `pmc:` line each in an input file.",
			},
		},
	},
	{
		id: "profiler-backend", matcher: matcher{
			"is not enabled in rocprof",
			`(?P<arch>gfx\w+) is not enabled in (?P<backend>rocprof\w*)(?:.*include: \['(?P<other>\w+))?`,
		},
		what: "Omniperf stops",
		causes: []cause{
			{
				text: "it has picked {backend}, which it does not support on {arch}",
				fix:  "`export ROCPROF={other|rocprofv2}`, or move to a newer rocprof-compute.",
			},
		},
	},
	{
		id: "no-kernels", matcher: matcher{
			"BeginNs|EndNs|_Timestamp", `KeyError: .*(?:BeginNs|EndNs|(?:Start|End)_Timestamp)`,
		},
		what: "Omniperf finds no time stamps",
		causes: []cause{{
			text: "a rank launched no GPU kernel, so the profiler wrote none for it",
			fix: "Let that rank launch a trivial kernel, or use a release that tolerates empty ranks. " +
				"All ranks must still be replayed.",
		}},
	},
}

const doctorForHorovod = "`rankprof doctor --build horovod` prints the whole command for this machine."

var buildRules = []rule{
	{
		id:      finding.HorovodBuild,
		matcher: matcher{"_hip.cc", `(?:^|Cannot find source file:\s+)(?P<file>\S+_hip\.cc)$`},
		what:    "CMake cannot find {file}",
		causes: []cause{{
			given: "missingSource horovod",
			text:  "up to 0.25, Horovod asks hipify for the wrong PyTorch files, so that one is never generated",
			fix: "Install Horovod 0.28.1 (0.26.0 has the fix, and later ones more for ROCm), " +
				"with HOROVOD_GPU=ROCM HOROVOD_GPU_OPERATIONS=NCCL. " + doctorForHorovod,
		}, {
			given: "missingSource", id: "hipify", text: "the build expects hipify to have generated it",
			fix: "Use a release of the package that is made for this PyTorch.",
		}},
	},
	{
		id: "cxx-standard", matcher: matcher{
			"C++17", `(?:C\+\+17 or later compatible compiler is required|You need C\+\+17 to compile PyTorch)`,
		},
		what: "PyTorch's headers do not compile",
		causes: []cause{
			{
				given: "horovod", id: finding.HorovodBuild,
				text: "torch 2.1 and later need C++17, which no release of Horovod uses",
				fix:  "Build Horovod's commit 3a31d933. " + doctorForHorovod,
			},
			{text: "torch 2.1 and later need C++17", fix: "Use a newer release of the package, or build it with -std=c++17."},
		},
	},
	{
		id: "cmake-hip", matcher: matcher{
			"hip_add_|FindHIP.cmake", `Unknown CMake command "(?i:hip_add_\w+)"|By not providing "FindHIP.cmake"`,
		},
		what: "CMake does not know HIP",
		causes: []cause{
			{
				given: "horovod", text: "Horovod looks for FindHIP.cmake in hip/cmake, and current ROCm has it in lib/cmake/hip",
				fix: "Get $ROCM_PATH/lib/cmake/hip onto CMAKE_MODULE_PATH. " + doctorForHorovod,
			},
			{
				text: "the build never loads FindHIP.cmake, which current ROCm has in lib/cmake/hip",
				fix:  "Configure with -DCMAKE_MODULE_PATH=$ROCM_PATH/lib/cmake/hip -DCMAKE_PREFIX_PATH=$ROCM_PATH.",
			},
		},
	},
	{
		id: "cxx-headers",
		matcher: matcher{
			"file not found|standard C++ header|-lstdc++",
			`'(?P<file>cmath|cstdlib|cstdint|cstddef|climits|limits|iostream|vector|string|algorithm|utility|new|type_traits|` +
				`array|complex|memory)' file not found|` +
				`Could not find standard C\+\+ header '(?P<file>\w+)'|(?:unable to find library|cannot find) (?P<file>-lstdc\+\+)`,
		},
		what: "the compiler lacks the C++ library's {file}",
		causes: []cause{{
			text: "ROCm's clang picks the newest GCC on the system, and that one's libstdc++ development files are " +
				"not installed",
			fix: "Name a complete GCC with --gcc-toolchain=DIR or --gcc-install-dir=DIR; `hipcc -v` shows its choice. " +
				"With root: install the matching libstdc++-N-dev.",
		}},
	},
	{
		id: "device-libs", matcher: matcher{keys: "cannot find ROCm device library"},
		what: "the compiler lacks the GPU's bitcode libraries",
		causes: []cause{
			{
				text:  "rocm-device-libs is not installed, or not where the compiler looks",
				fix:   "`export HIP_DEVICE_LIB_PATH=$ROCM_PATH/amdgcn/bitcode`, or get rocm-device-libs.",
				check: "`ls $ROCM_PATH/amdgcn/bitcode`",
			},
			{
				text: "this ROCm is too old for the GPU named", fix: "Use a newer ROCm.",
				check: "whether that folder has an oclc_isa_version file for it",
			},
		},
	},
	{
		id: "hip-platform", matcher: matcher{keys: "Must define exactly one of __HIP_PLATFORM"},
		what: "HIP's headers do not know the platform",
		causes: []cause{
			{
				text: "a host compiler includes them, and only hipcc defines the macro by itself",
				fix:  "Add -D__HIP_PLATFORM_AMD__ to CFLAGS and CXXFLAGS, or link hip::host in CMake.",
			},
		},
	},
	{
		id: "hipify",
		matcher: matcher{
			"cuda|cublas|cusparse|curand|cudnn",
			`fatal error: '?(?P<file>cu(?:da|blas|sparse|rand|dnn)[\w/]*\.h)'?:? (?:file not found|No such file)`,
		},
		what: "a source includes CUDA's {file}",
		causes: []cause{
			{
				text:  "it was not hipified: this PyTorch's hipify missed it, or the package has no ROCm port",
				fix:   "Build the package's ROCm branch that matches a current ROCm PyTorch.",
				check: "whether the file has a _hip or .hip twin",
			},
			{
				hinted: "cudaTorch", id: finding.CUDABuild, text: "the installed PyTorch is a CUDA build, so nothing is hipified",
				fix: "`{torchCommand}`.", check: "`rankprof doctor --python python3`",
			},
		},
	},
	{
		id: "hipify", matcher: matcher{
			"hipify", `hipify\w*\(\) got an unexpected keyword argument|cannot import name '\w+' from 'torch.utils.hipify|No ` +
				`module named 'torch.utils.hipify`,
		},
		what: "the build cannot hipify its sources",
		causes: []cause{
			{
				text: "the installed PyTorch version lacks a feature of hipify that the package uses",
				fix:  "Use versions of the package and of ROCm PyTorch that match; usually that means a newer torch.",
			},
		},
	},
}
