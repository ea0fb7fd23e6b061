package supervise

import (
	"slices"

	"github.com/rankprof/rankprof/internal/lazy"
)

// A run folder is often shared, so it keeps only the settings that explain a job's speed.
var (
	keptSettings = lazy.Regexp(`^(` +
		`(NCCL|RCCL|HSA|HIP|ROCM|ROCR|AMD|GPU|MIOPEN|ROCBLAS|OMP|MPICH|MPIR_CVAR|I_MPI|MV2|MVP|FI|UCX|HOROVOD|GLOO|TORCH_NCCL)_\w+` +
		`|OMPI_MCA_(btl|pml|mtl|coll|osc|io|mpi)(_\w+)?` +
		`|SLURM_(JOB_ID|STEP_ID|JOB_NAME|JOB_PARTITION|CLUSTER_NAME|NNODES|NTASKS|CPUS_PER_TASK|CPU_BIND_TYPE|MPI_TYPE|JOB_GPUS|STEP_GPUS)` +
		`|CUDA_VISIBLE_DEVICES|LD_LIBRARY_PATH|LD_PRELOAD|LOADEDMODULES|UENV_VIEW|UENV_MOUNT_LIST` +
		`)=`)
	secretSettings = lazy.Regexp(`(?i)^\w*(KEY|TOKEN|SECRET|PASS|CRED|AUTH|COOKIE)\w*=|://[^/]*@`)
)

func recordedSettings(env []string) []string {
	kept := slices.DeleteFunc(slices.Clone(env), func(setting string) bool {
		return !keptSettings().MatchString(setting) || secretSettings().MatchString(setting)
	})
	slices.Sort(kept)
	return kept
}
