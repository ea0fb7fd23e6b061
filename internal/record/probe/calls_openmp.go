package probe

// What compilers call in an OpenMP runtime. GOMP_ is gcc's interface (libgomp_g.h), which LLVM's runtime has too.
// __kmpc_ is that of LLVM and Intel (kmp.h). In a signature, m is the function that a region or a task runs.
const (
	beginRegion action = "BEGIN_REGION"
	// The runtime reads the first word of this region's data.
	beginReducing action = "BEGIN_REDUCING"
	// The arguments of this region's function follow it, and their number precedes it.
	forkCall action = "FORK_CALL"
	// A condition comes between the function and its one argument.
	forkCallIf action = "FORK_CALL_IF"
	// The program itself runs a region of one thread between these two.
	beginSerial action = "BEGIN_SERIAL"
	endSerial   action = "END_SERIAL"
	// All of the team meet at a barrier. Only some threads may wait in the other calls.
	teamBarrier action = "TEAM_BARRIER"
	teamWait    action = "TEAM_WAIT"
	makeTask    action = "MAKE_TASK"
	runTasks    action = "RUN_TASKS" // makes tasks, and waits for them
)

var openMPRows = []row{
	{names: "GOMP_parallel", signature: "m...", action: beginRegion},
	{names: "GOMP_parallel_reductions", signature: "m...", action: beginReducing},
	{names: "GOMP_parallel_sections", signature: "m....", action: beginRegion},
	{
		names: `GOMP_parallel_loop_static GOMP_parallel_loop_dynamic GOMP_parallel_loop_guided
			GOMP_parallel_loop_nonmonotonic_dynamic GOMP_parallel_loop_nonmonotonic_guided`,
		signature: "m.......", action: beginRegion,
	},
	{
		names: `GOMP_parallel_loop_runtime GOMP_parallel_loop_nonmonotonic_runtime
			GOMP_parallel_loop_maybe_nonmonotonic_runtime`,
		signature: "m......", action: beginRegion,
	},
	{names: "__kmpc_fork_call", signature: "..m", action: forkCall},
	{names: "__kmpc_fork_call_if", signature: "..m..", action: forkCallIf},
	{names: "__kmpc_serialized_parallel", action: beginSerial},
	{names: "__kmpc_end_serialized_parallel", action: endSerial},
	{
		names: `GOMP_barrier GOMP_barrier_cancel GOMP_loop_end GOMP_loop_end_cancel GOMP_sections_end
			GOMP_sections_end_cancel __kmpc_barrier __kmpc_cancel_barrier __kmpc_copyprivate`,
		action: teamBarrier,
	},
	{
		names: `GOMP_single_copy_start GOMP_single_copy_end GOMP_workshare_task_reduction_unregister
			GOMP_taskwait GOMP_taskwait_depend GOMP_taskgroup_end
			__kmpc_copyprivate_light __kmpc_end_reduce __kmpc_omp_taskwait __kmpc_end_taskgroup`,
		action: teamWait,
	},
	{names: "__kmpc_reduce __kmpc_reduce_nowait", signature: ".......", action: teamWait},
	{names: "GOMP_task", signature: "m", action: makeTask},
	{names: "__kmpc_omp_task_alloc", signature: ".....m", action: makeTask},
	{names: "GOMP_taskloop GOMP_taskloop_ull", signature: "m..........", action: runTasks},
}
