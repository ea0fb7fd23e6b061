package launch

import (
	"fmt"
	"strings"
	"testing"
)

const (
	slurmTask = "SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_LOCALID=0 SLURM_NTASKS=2 SLURM_STEP_NUM_TASKS=2 "
	ompiRank  = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=3 PMIX_NAMESPACE=7 "
	torchRank = "TORCHELASTIC_RUN_ID=none RANK=5 LOCAL_RANK=2 WORLD_SIZE=6 LOCAL_WORLD_SIZE=3 MASTER_ADDR=a "
)

func envOf(text string) Env { return ParseEnv(strings.Fields(text)) }

func TestIdentify(t *testing.T) {
	for name, c := range map[string]struct {
		env, started string
		ancestors    []Ancestor
		want         string // launcher, rank, local rank, size
	}{
		"no launcher":       {env: "PATH=/bin"},
		"stale RANK":        {env: "RANK=3 WORLD_SIZE=4"},
		"batch script":      {env: "SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_NTASKS=4"},
		"srun --pty":        {env: slurmTask + "SLURM_PTY_PORT=1"},
		"salloc's shell":    {env: slurmTask + "SLURM_STEP_ID=4294967290"},
		"rank beyond size":  {env: "RANK=4 WORLD_SIZE=4 MASTER_ADDR=a"},
		"rank is no number": {env: "PMI_RANK=x PMI_SIZE=2"},
		"srun": {
			env: slurmTask + "PMI_RANK=1 PMI_SIZE=2 RANK=7 WORLD_SIZE=8 MASTER_ADDR=a", want: "srun 1 0 2",
		},
		"mpirun in a job":  {env: slurmTask + ompiRank, want: "openmpi 3 1 4"},
		"hydra in a job":   {env: slurmTask + "PMI_RANK=2 PMI_SIZE=4 MPI_LOCALRANKID=2", want: "hydra 2 2 4"},
		"hydra -pmi-port":  {env: "PMI_PORT=h:1 PMI_ID=2 MPI_LOCALRANKID=0", want: "hydra 2 0 -1"},
		"torchrun in srun": {env: slurmTask + torchRank, want: "torchrun 5 2 6"},
		"deepspeed": {
			env: slurmTask + "RANK=5 LOCAL_RANK=1 WORLD_SIZE=8 LOCAL_SIZE=4 CROSS_RANK=1", want: "deepspeed 5 1 8",
		},
		"horovod on gloo": {env: "HOROVOD_RANK=2 HOROVOD_LOCAL_RANK=0 HOROVOD_SIZE=3", want: "horovod 2 0 3"},
		"PALS": {
			env: "PALS_RANKID=9 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4 PALS_APID=x PMI_RANK=9 PMI_SIZE=12", want: "pals 9 1 12",
		},
		"MVAPICH": {
			env: "MV2_COMM_WORLD_RANK=6 MV2_COMM_WORLD_LOCAL_RANK=2 MV2_COMM_WORLD_SIZE=8 PMI_ID=6", want: "mvapich 6 2 8",
		},
		"Flux in Slurm": {
			env: slurmTask + "FLUX_TASK_RANK=7 FLUX_TASK_LOCAL_ID=3 FLUX_JOB_SIZE=8 PMI_RANK=7 PMI_SIZE=8", want: "flux 7 3 8",
		},
		"numbered by hand":  {env: "RANK=1 WORLD_SIZE=2 MASTER_ADDR=a", want: "env 1 -1 2"},
		"told by the outer": {env: torchRank + ompiRank + slurmTask, started: "srun", want: "srun 1 0 2"},
		"told by a daemon": {
			env: torchRank + ompiRank + slurmTask, ancestors: []Ancestor{{Name: "sh"}, {Name: "orted"}, {Name: "slurmstepd"}},
			want: "openmpi 3 1 4",
		},
		"told by a parent": {
			env: torchRank + ompiRank, ancestors: []Ancestor{{Name: "mpiexec", Env: envOf(torchRank)}}, want: "openmpi 3 1 4",
		},
		"agent under a step": {
			env: slurmTask + torchRank, ancestors: []Ancestor{{Name: "python", Env: envOf(slurmTask)}, {Name: "slurmstepd"}},
			want: "torchrun 5 2 6",
		},
	} {
		got := ""
		if id, found := Identify(envOf(c.env), c.ancestors, c.started); found {
			got = fmt.Sprint(id.Launcher, " ", id.Rank, id.LocalRank, id.Size)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestKeyIsTheLaunchsAndNotTheRanks(t *testing.T) {
	key := func(env string) string {
		id, _ := Identify(envOf(env), nil, "")
		return id.Key
	}
	for _, c := range []struct{ env, otherRank, otherLaunch string }{
		{slurmTask, "SLURM_PROCID=0", "SLURM_STEP_ID=1"},
		{ompiRank, "OMPI_COMM_WORLD_RANK=0", "PMIX_NAMESPACE=8"},
		{torchRank + "TORCHELASTIC_RUN_ID=a ", "RANK=0 TORCHELASTIC_RESTART_COUNT=1 MASTER_PORT=2", "TORCHELASTIC_RUN_ID=b"},
		{"PALS_RANKID=1 PALS_APID=a ", "PALS_RANKID=0", "PALS_APID=b"},
		{"FLUX_TASK_RANK=1 FLUX_JOB_ID=a ", "FLUX_TASK_RANK=0", "FLUX_JOB_ID=b"},
	} {
		if key(c.env) != key(c.env+c.otherRank) || key(c.env) == key(c.env+c.otherLaunch) {
			t.Errorf("wrong keys for %s", c.env)
		}
	}
}
