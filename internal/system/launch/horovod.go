package launch

// From Horovod's runner/launch.py.
var horovod = grammar{
	getopt: true,
	flags: `h help v version cb check-build disable-cache verbose hierarchical-allreduce no-hierarchical-allreduce
		hierarchical-allgather no-hierarchical-allgather torus-allreduce no-torus-allreduce autotune
		no-autotune timeline-mark-cycles no-timeline-mark-cycles stall-check no-stall-check
		mpi-threads-disable no-mpi-threads-disable tcp log-with-timestamp log-without-timestamp
		prefix-timestamp prefix-output-with-timestamp log-hide-timestamp no-log-hide-timestamp gloo mpi jsrun`,
	values: `np num-proc start-timeout network-interface network-interfaces output-filename config-file p ssh-port
		i ssh-identity-file fusion-threshold-mb cycle-time-ms cache-capacity autotune-log-file
		autotune-warmup-samples autotune-steps-per-sample autotune-bayes-opt-max-samples
		autotune-gaussian-process-noise min-np min-num-proc max-np max-num-proc slots-per-host
		elastic-timeout reset-limit timeline-filename stall-check-warning-time-seconds
		stall-check-shutdown-time-seconds mpi-args binding-args num-nccl-streams thread-affinity
		gloo-timeout-seconds log-level H hosts hostfile host-discovery-script`,
	pairs: "blacklist-cooldown-range",
}

func parseHorovod(args []string, from int) (*Line, error) {
	return horovod.parse("horovod", args, from)
}
