package explain

import "github.com/rankprof/rankprof/internal/finding"

var communicationRules = []rule{
	{
		id: finding.RCCLPlugin, matcher: matcher{
			"Error: network|Failed to initialize any NET plugin",
			`Error: network (?P<network>.+?) not found|Failed to initialize any NET plugin`,
		},
		what: "RCCL has no network {network|plugin}, which NCCL_NET demands",
		causes: []cause{
			{
				hinted: "pluginNotFound",
				text: "it looks for {pluginNotFound|its plugin}, and the file has another name or is off the search path (the " +
					"RCCL of ROCm 7.1 and 7.2 wants libnccl-net.so, others librccl-net.so)",
				fix: "`export NCCL_NET_PLUGIN=librccl-net.so` (ROCm 6.3 or later; " +
					"with aws-ofi-nccl 1.18 or later, `ofi` works too), with the plugin's folder on LD_LIBRARY_PATH.",
				check: "`rankprof doctor PROGRAM` tries the files that are present",
			},
			{
				hinted: "pluginRejected",
				text:   "the plugin is found, but was built for another ROCm or exports no version that this RCCL accepts",
				fix:    "Load or build aws-ofi-nccl 1.18 or later for this ROCm.",
				check:  "the lines with NET/Plugin under NCCL_DEBUG=INFO",
			},
			{
				text: "NCCL_NET is not the plugin's name for itself", fix: "`unset NCCL_NET`.",
				check: "\"Using network\" under NCCL_DEBUG=INFO without it",
			},
		},
	},
	{
		id: finding.RCCLScratch, weight: mayBeHarmless, matcher: matcher{keys: "HSA_NO_SCRATCH_RECLAIM=1 must be set"},
		what: "RCCL refuses to start",
		causes: []cause{
			{
				text: "scratch reclaim is on, which stops the job although the message reads like a hint",
				fix:  "`export HSA_NO_SCRATCH_RECLAIM=1` for every rank.",
			},
		},
	},
	{
		id: "rccl-ipc", matcher: matcher{
			"IpcGetMemHandle|IpcOpenMemHandle", `Ipc(?:Get|Open)MemHandle.*(?:fail|invalid|[Ee]rror)`,
		},
		what: "ranks cannot share GPU memory",
		causes: []cause{
			{
				text:  "HSA_ENABLE_IPC_MODE_LEGACY chooses a way that this kernel does not offer; many images set it to 1",
				fix:   "`export HSA_ENABLE_IPC_MODE_LEGACY=0`, inside the container if there is one.",
				check: "`env | grep HSA_ENABLE_IPC` in the job",
			},
			{
				text: "the node was booted without iommu=pt", fix: "Tell the site; until then, NCCL_P2P_DISABLE=1 works, slowly.",
				check: "`cat /proc/cmdline`",
			},
		},
	},
	{
		id: "rccl-network", matcher: matcher{
			keys: "no socket interface found|NET/Socket : no interface found|no usable listening interface",
		},
		what: "RCCL has no network interface to start over",
		causes: []cause{
			{
				text: "NCCL_SOCKET_IFNAME names one that this node does not have, or only loopback is up",
				fix:  "Set NCCL_SOCKET_IFNAME to one that all nodes have; `srun ip -br addr` lists them.",
			},
		},
	},
	{
		id: "shared-memory",
		matcher: matcher{
			"shared memory|posix_fallocate|/dev/shm",
			`Error while creating shared memory segment|posix_fallocate failed|failed to extend /dev/shm|insufficient shared ` +
				`memory|out of shared memory|/dev/shm.*No space left`,
		},
		what: "shared memory ran out",
		causes: []cause{
			{
				text: "/dev/shm is too small; a container gets only 64 MB by default",
				fix:  "Start the container with --shm-size=16g or --ipc=host.", check: "`df -h /dev/shm` in the job",
			},
			{text: "files of earlier jobs fill it", fix: "Remove your own.", check: "`ls -l /dev/shm`"},
		},
	},
	{
		id: finding.CrayGTL, matcher: matcher{keys: "GTL library is not linked"},
		what: "Cray MPICH aborts at its start",
		causes: []cause{{
			text: "GPU-aware MPI is on, but the program is not linked with the GPU transport library",
			fix: "Load craype-accel-amd-gfx90a (or your GPU's) and relink with -lmpi_gtl_hsa. " +
				"For a CPU-only program, `export MPICH_GPU_SUPPORT_ENABLED=0`.",
		}},
	},
	{
		id: finding.LauncherMismatch,
		matcher: matcher{
			keys: "not built with SLURM's PMI|direct launched using|PMI2_Init failed|No PMIx server was reachable|PMI_Init " +
				"failed|PMI_Init returned|" +
				"PMI server not found|Couldn't find the specified plugin name for mpi/|PMIX ERROR: UNREACHABLE",
		},
		what: "MPI cannot reach its launcher",
		causes: []cause{{
			text: "srun offers a process-management interface that this MPI does not use",
			fix: "Use `srun --mpi=pmix` for Open MPI, --mpi=pmi2 for MPICH, " +
				"or --mpi=cray_shasta on a Cray (`srun --mpi=list` shows what exists); or use the MPI's own mpirun.",
		}},
	},
	{
		id: "collective-timeout", weight: symptom, matcher: matcher{keys: "Watchdog caught collective operation timeout"},
		what: "a collective timed out",
		causes: []cause{
			{
				text:  "a rank never made the call: it is stuck, slow or on another path",
				fix:   "Run under `rankprof run`, and compare the ranks' call counts.",
				check: "which rank does not report the timeout",
			},
			{
				text: "the network between nodes does not work", fix: "Check NCCL_SOCKET_IFNAME and the network plugin.",
				check: "whether rccl-tests runs on the same nodes",
			},
		},
	},
	{
		id: "out-of-memory", matcher: matcher{
			"oom-kill|oom_kill|: Out Of Memory", `(?i)detected \d+ oom[-_]kill|task.* \d+: Out Of Memory`,
		},
		what: "the job was killed",
		causes: []cause{
			{
				text: "it exceeded its limit of host memory",
				fix:  "Ask for more (--mem), or run fewer ranks or data loaders a node.",
			},
		},
	},
	{
		id: "time-limit", weight: symptom, matcher: matcher{keys: "DUE TO TIME LIMIT"},
		what: "the job reached its time limit",
		causes: []cause{
			{
				text: "it needs more time", fix: "Ask for more (--time); `rankprof run` shows where the time goes.",
				check: "whether it printed progress to the end",
			},
			{
				text: "it hung", fix: "`rankprof run` records the call that each rank was in.",
				check: "the time of its last output",
			},
		},
	},
}
