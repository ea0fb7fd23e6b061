package explain

import "github.com/rankprof/rankprof/internal/finding"

const unsetOverride = "`unset HSA_OVERRIDE_GFX_VERSION`, and remove it from your shell's start-up files and " +
	"job scripts."

var (
	posingGPU = cause{
		given: "posing", id: finding.GFXOverride,
		text: "a stale HSA_OVERRIDE_GFX_VERSION makes {posing}, so it gets code for the wrong architecture",
		fix:  unsetOverride,
	}
	override = cause{
		hinted: "override", id: finding.GFXOverride, text: "HSA_OVERRIDE_GFX_VERSION makes the GPU pose as another",
		fix: unsetOverride, check: "`env | grep HSA_OVERRIDE` in the job",
	}
	cudaWheel = cause{
		given: "cudaTorch", id: finding.CUDABuild, text: "torch {cudaTorch} is a CUDA build, which cannot use AMD GPUs",
		fix: "Install the ROCm wheel, and pin it: `{torchCommand}`.",
	}
)

var gpuRules = []rule{
	{
		id: finding.CUDABuild,
		matcher: matcher{
			keys: "Found no NVIDIA driver|Torch not compiled with CUDA enabled|CUDA driver version is insufficient|The NVIDIA " +
				"driver on your system is too old",
		},
		what: "the program asks for NVIDIA's driver",
		causes: []cause{
			cudaWheel, {
				text: "a CUDA build (or a CPU build) was installed, as pip's default index gives, in place of the ROCm build",
				fix:  "Install the ROCm wheel, and pin it: `{torchCommand}`.",
			},
		},
	},
	{
		id: finding.GPUArchMismatch,
		matcher: matcher{
			keys: "hipErrorNoBinaryForGpu|Unable to find code object for all current devices|no kernel image is " +
				"available|invalid device function|" +
				"hipErrorInvalidDeviceFunction|No compatible code objects found|HSA_STATUS_ERROR_INVALID_ISA|is not compatible " +
				"with the current PyTorch",
		},
		what: "the program, or a library, has no code for this GPU",
		causes: []cause{
			posingGPU,
			{
				text: "it was built for other GPUs, or for the other xnack mode",
				fix: "Rebuild with --offload-arch for every GPU that the job can land on (CMAKE_HIP_ARCHITECTURES, " +
					"GPU_TARGETS, PYTORCH_ROCM_ARCH).",
				check: "`rankprof doctor --gpu GFX PROGRAM` names the file",
			},
			override,
		},
	},
	{
		id: finding.GPUArchMismatch,
		matcher: matcher{
			"TensileLibrary|Could not initialize Tensile",
			`(?P<library>rocBLAS|rocblaslt|hipBLASLt) (?:error|warning): ` +
				`(?:Cannot read|Could not (?:load|initialize))(?:.*GPU arch : (?P<arch>gfx\w+))?`,
		},
		what: "{library} cannot read its kernels for {arch|this GPU}",
		causes: []cause{
			posingGPU,
			{
				text: "this build has no kernels for that GPU, which is not supported by it",
				fix: "Use a build that has it in GPU_TARGETS. On a Radeon, HSA_OVERRIDE_GFX_VERSION with a listed relative " +
					"(11.0.0 for gfx110x, 10.3.0 for gfx103x) often works.",
				check: "whether the GPU is among the files in its library folder",
			},
			{
				text: "the library was copied without its folder of kernels", fix: "Point ROCBLAS_TENSILE_LIBPATH at that folder.",
				check: "whether the folder exists",
			},
		},
	},
	{
		id: finding.GPUAccess, matcher: matcher{
			"/dev/kfd|/dev/dri/render", `(?P<device>/dev/(?:kfd|dri/render\w+)).*(?:Permission denied|Operation not permitted)`,
		},
		what: "you may not open {device}",
		causes: []cause{
			{
				text: "your account is not in the group that owns it, usually render",
				fix: "Ask an administrator for `usermod -aG render YOU`, and log in again. " +
					"In Docker, add --group-add with that group's number.", check: "`ls -l {device}; id`",
			},
			{
				text: "the job did not ask for a GPU, so the scheduler locks the devices", fix: "Add --gpus to the job.",
				check: "`scontrol show job`",
			},
		},
	},
	{
		id: finding.GPUAccess, matcher: matcher{
			"/dev/kfd|ROCk module is NOT", `/dev/kfd.*No such (?:file|device)|ROCk module is NOT (?:loaded|live)`,
		},
		what: "there is no /dev/kfd",
		causes: []cause{
			{
				hinted: "container", text: "the container was started without the GPU's device files",
				fix: "Pass them in: `--bind /dev/kfd,/dev/dri` (or --rocm) for Apptainer, " +
					"`--device /dev/kfd --device /dev/dri` for Docker.", check: "`ls /dev/kfd` outside the container",
			},
			{
				hinted: "noDriver", text: "this node has no GPU, or its amdgpu driver is not loaded",
				fix: "Run on a GPU node; if this is one, tell the site.", check: "`rankprof doctor` on that node",
			},
		},
	},
	{
		id: finding.DeviceMasks,
		matcher: matcher{
			keys: "No HIP GPUs are available|hipErrorNoDevice|no ROCm-capable device|invalid device ordinal|No CUDA GPUs are " +
				"available|Please use HIP_VISIBLE_DEVICES instead",
		},
		what: "the process does not see the GPU that it asks for", yieldsTo: finding.GPUAccess,
		causes: []cause{
			cudaWheel,
			{
				given: "rocrMask secondMask",
				text: "both ROCR_VISIBLE_DEVICES and {secondMask} are set, and they stack: " +
					"the first renumbers its GPUs from 0, so the second selects nothing",
				fix: "Set only one of them: `unset {secondMask}`.",
			},
			{
				text: "the job has fewer GPUs than it uses, or none",
				fix:  "Ask for them (--gpus-per-node), and number them from 0 on each node.", check: "`srun rankprof doctor`",
			},
			{
				text: "two of ROCR_, HIP_ and CUDA_VISIBLE_DEVICES are set, and stack", fix: "Set only one of them.",
				check: "`env | grep VISIBLE_DEVICES` in the job",
			},
			{
				hinted: "container", id: finding.GPUAccess, text: "/dev/kfd or /dev/dri is missing or closed to you",
				fix:   "Bind them into the container (--bind or --device), and be in the render group.",
				check: "`rocminfo` in the job",
			},
		},
	},
	{
		id: "xnack", weight: mayBeHarmless, matcher: matcher{
			"xnack", `(?i)without xnack|requires? xnack|xnack.{0,30}(?:is (?:not enabled|disabled)|must be enabled)`,
		},
		what: "the program relies on unified memory",
		causes: []cause{
			{
				text: "the GPU runs with page-fault retry (XNACK) off",
				fix:  "`export HSA_XNACK=1`, on GPUs that support it; otherwise map the data explicitly.",
			},
		},
	},
	{
		id: "gpu-memory-fault", weight: symptom, matcher: matcher{
			keys: "Memory access fault by GPU|illegal memory access was encountered|" +
				"HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION|HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION",
		},
		what: "a kernel faulted",
		causes: []cause{
			posingGPU,
			{
				text:  "it reads or writes out of bounds, or through a freed pointer",
				fix:   "Run with `AMD_SERIALIZE_KERNEL=3 AMD_LOG_LEVEL=3`: the last kernel named is the one at fault.",
				check: "that run",
			},
			{
				hinted: "unifiedMemory", id: "xnack", text: "it uses a host pointer while XNACK is off",
				fix: "`export HSA_XNACK=1`.", check: "whether HSA_XNACK=1 cures it",
			},
			override,
		},
	},
	{
		id: "gpu-out-of-memory", weight: mayBeHarmless, matcher: matcher{
			keys: "HIP out of memory|hipErrorOutOfMemory|HIP error: out of memory|CUDA out of " +
				"memory|HSA_STATUS_ERROR_OUT_OF_RESOURCES",
		},
		what: "a GPU ran out of memory",
		causes: []cause{
			{
				text: "the problem or the batch is too large for it", fix: "Make it smaller, or use more GPUs.",
				check: "the sizes in the message",
			},
			{
				text: "several ranks use the same GPU", fix: "Choose the device by the local rank.",
				check: "`rocm-smi --showpids` during the job",
			},
		},
	},
	{
		id: "miopen-cache", weight: mayBeHarmless,
		matcher: matcher{
			"SQLite database|.ufdb|.ukdb|.udb",
			`(?:MIOpen|miopen).*(?:disk I/O error|database is locked|readonly database|unable to open ` +
				`database|malformed|[Uu]nwritable|Cannot open database|Permission denied)`,
		},
		what: "MIOpen cannot write its databases",
		causes: []cause{{
			text: "they are in the home folder, which is read-only, full, or shared by many ranks",
			fix: "For each rank: `export MIOPEN_USER_DB_PATH=/tmp/$USER-miopen-$SLURM_PROCID; " +
				"export MIOPEN_CUSTOM_CACHE_DIR=$MIOPEN_USER_DB_PATH`.",
		}},
	},
}
