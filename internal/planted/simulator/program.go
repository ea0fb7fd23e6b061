// Package simulator carries out an MPI program in simulated time, and gives the recording that rankprof would have
// made of it. It is for tests and benchmarks.
package simulator

import "github.com/rankprof/rankprof/internal/trace"

// Program is what each rank of a job does, and the machine on which it does so.
type Program struct {
	Ranks [][]Op
	// Comms has each communicator's members, rising. The first is the world.
	Comms [][]int
	// Tasks are what Deal hands out.
	Tasks []Op
	Machine
}

// Machine is all that decides a program's times and its recording, apart from the program.
type Machine struct {
	Seed                       uint64
	RanksPerHost, CoresPerRank int
	Network                    Network
	// InitNS and FinalizeNS are what those calls take after the last rank has entered them.
	InitNS, FinalizeNS int64
	// StartNS is when each rank starts.
	StartNS []int64
	// Taken is, for the ranks that have one, the share of their core that other processes take.
	Taken map[int]float64
	// Clocks has an entry for each host.
	Clocks []Clock
	// Kept is the share of the time for which the timeline has windows; 0 if it is whole.
	Kept float64
}

// Clock is how far a host's clock is ahead at the start, and how fast it gains.
type Clock struct {
	OffsetNS int64
	DriftPPM float64
}

// Network says how long transfers take between hosts. With the zero value they take no time.
type Network struct {
	LatencyNS int64
	NSPerByte float64
	// EagerBytes is the size from which a send waits for its receiver.
	EagerBytes int64
	// Trees is set if rooted collectives pass through a binomial tree, so that a rank can hold up those beyond it.
	Trees bool
}

// Op is one thing that a rank does. Peer and From are ranks of Comm.
type Op struct {
	Kind Kind
	// Function does it, and is called by Caller, which main calls. Caller may be "".
	Function, Caller string
	NS, Bytes        int64
	Comm             int
	// Peer is the other side or the root, and From the sender in a Sendrecv. Either may be Nobody.
	Peer, From, Tag int
	Path            string
	// ThreadNS is the work of each thread of a Region.
	ThreadNS []int64
	// FirstTask and TaskCount say what a Deal hands out.
	FirstTask, TaskCount int
}

// Ranks that stand for no single one.
const (
	Nobody = -1
	Anyone = -2
)

// Kind says what an Op does. Those of MPI have the call's name.
type Kind string

// The kinds of Op.
const (
	Compute Kind = "compute"
	Sleep   Kind = "sleep"
	Write   Kind = "write"
	Read    Kind = "read"
	Region  Kind = "region"
	// Deal answers each Ask with a task, which takes NS to prepare, and at last with none. The first rank of Comm deals.
	Deal Kind = "deal"
	Ask  Kind = "ask"
	// Listen starts a thread that receives one message, and Join waits for its end.
	Listen Kind = "listen"
	Join   Kind = "join"

	Init     Kind = "MPI_Init_thread"
	Finalize Kind = "MPI_Finalize"
	// Split makes Comm out of the world.
	Split      Kind = "MPI_Comm_split"
	Barrier    Kind = "MPI_Barrier"
	Allreduce  Kind = "MPI_Allreduce"
	Allgather  Kind = "MPI_Allgather"
	Alltoall   Kind = "MPI_Alltoall"
	Bcast      Kind = "MPI_Bcast"
	Reduce     Kind = "MPI_Reduce"
	Gather     Kind = "MPI_Gather"
	Iallreduce Kind = "MPI_Iallreduce"
	Send       Kind = "MPI_Send"
	Recv       Kind = "MPI_Recv"
	Sendrecv   Kind = "MPI_Sendrecv"
	Isend      Kind = "MPI_Isend"
	Irecv      Kind = "MPI_Irecv"
	// Waitall completes all of the thread's requests.
	Waitall Kind = "MPI_Waitall"
)

// A call is how the probe describes the Ops of one kind.
type call struct {
	class    trace.Class
	role     trace.Role
	hasBytes bool
}

var calls = map[Kind]call{
	Write:      {class: trace.ClassFile, hasBytes: true},
	Read:       {class: trace.ClassFile, hasBytes: true},
	Region:     {class: trace.ClassParallel},
	Init:       {class: trace.ClassInit},
	Finalize:   {class: trace.ClassFinalize},
	Split:      {class: trace.ClassCommunicator},
	Barrier:    {class: trace.ClassSynchronising},
	Allreduce:  {class: trace.ClassSynchronising, hasBytes: true},
	Allgather:  {class: trace.ClassSynchronising, hasBytes: true},
	Alltoall:   {class: trace.ClassSynchronising, hasBytes: true},
	Bcast:      {class: trace.ClassCollective, hasBytes: true},
	Reduce:     {class: trace.ClassCollective, hasBytes: true},
	Gather:     {class: trace.ClassCollective, hasBytes: true},
	Iallreduce: {trace.ClassNonBlocking, trace.RoleStartCollective, true},
	Send:       {trace.ClassPointToPoint, trace.RoleSend, true},
	Recv:       {trace.ClassPointToPoint, trace.RoleReceive, true},
	Sendrecv:   {trace.ClassPointToPoint, trace.RoleSend, true},
	Isend:      {trace.ClassPointToPoint, trace.RoleStartSend, true},
	Irecv:      {class: trace.ClassPointToPoint, hasBytes: true},
	Waitall:    {class: trace.ClassCompletion},
}

// Chance is a number from 0 up to 1 that looks random, and is the same for the same keys. So twins share their noise.
func Chance(seed uint64, keys ...int) float64 {
	x := seed
	for _, key := range keys {
		x = (x + uint64(key) + 1) * 0x9e3779b97f4a7c15
		x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
		x ^= x >> 29
	}
	return float64(x>>11) / (1 << 53)
}
