package probe

import (
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/trace"
)

// The actions that only MPI's rarer calls have.
const (
	freeWindow     action = "FREE_WINDOW" // or close a file
	meetNeighbours action = "MEET_NEIGHBOURS"
	endSplit       action = "END_SPLIT" // of a collective on a file
	expose         action = "EXPOSE"
	access         action = "ACCESS"
	endAccess      action = "END_ACCESS"
	endExposure    action = "END_EXPOSURE"
)

const (
	// amongNewMembers makes a call the first collective of the communicator that it makes.
	amongNewMembers  rule    = "AMONG_NEW_MEMBERS"
	toMeetNeighbours request = "NEIGHBOURS"
)

// withParts are the actions of calls that have parts, or make, start or cancel requests.
var withParts = []action{
	createRequest, startRequests, complete, receive, cancel, meetNeighbours, endSplit, expose, access, endAccess,
	endExposure,
}

// Local queries such as MPI_Comm_rank are left out: timing them would cost more than they do.
func mpiRows() []row {
	rows := slices.Concat(
		[]row{
			{names: "Init", signature: "..", class: trace.ClassInit, action: initialise},
			{names: "Init_thread", signature: "....", class: trace.ClassInit, action: initialise},
			{names: "Finalize", class: trace.ClassFinalize, action: finalize},
			{names: "Abort", signature: "..", class: trace.ClassFinalize, action: abort},
		},
		ofClass(trace.ClassPointToPoint, pointToPointRows),
		ofClass(trace.ClassCompletion, completionRows),
		withNonBlockingForms(collectiveRows),
		ofClass(trace.ClassCommunicator, communicatorRows),
		ofClass(trace.ClassOneSided, oneSidedRows),
		ofClass(trace.ClassIO, fileRows),
	)
	for i, r := range rows {
		rows[i].names = "MPI_" + strings.Join(strings.Fields(r.names), " MPI_")
	}
	return rows
}

func ofClass(class trace.Class, rows []row) []row {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].class = class
	}
	return rows
}

// withNonBlockingForms adds MPI_Ibcast and MPI_Bcast_init for MPI_Bcast.
func withNonBlockingForms(blocking []row) []row {
	var rows []row
	for _, r := range blocking {
		r.sequenced = true
		for name := range strings.FieldsSeq(r.names) {
			plain := r
			immediate := r
			persistent := r
			plain.names = name
			immediate.names = "I" + strings.ToLower(name)
			immediate.signature = r.signature + "o"
			immediate.class = trace.ClassNonBlocking
			immediate.role = trace.RoleStartCollective
			immediate.request = toJoin
			if !r.class.IsMatched() {
				plain.action = meetNeighbours
				plain.role = trace.RoleMeetNeighbours
				immediate.role = trace.RoleStartMeeting
				immediate.request = toMeetNeighbours
			}
			persistent.names = name + "_init"
			persistent.signature = r.signature + ".o"
			persistent.class = trace.ClassCommunicator
			persistent.action = createRequest
			persistent.request = immediate.request
			rows = append(rows, plain, immediate, persistent)
		}
	}
	return rows
}

var pointToPointRows = []row{
	{names: "Send Rsend", signature: ".ntpgc", role: trace.RoleSend},
	{names: "Bsend", signature: ".ntpgc", role: trace.RoleStartSend},
	{names: "Ssend", signature: ".ntpgc", role: trace.RoleSynchronousSend},
	{names: "Isend Irsend", signature: ".ntpgco", role: trace.RoleStartSend, request: toSend},
	{names: "Ibsend", signature: ".ntpgc.", role: trace.RoleStartSend},
	{names: "Issend", signature: ".ntpgco", role: trace.RoleStartSend, request: toSendSynchronously},
	{names: "Irecv", signature: ".ntpgco", request: toReceive},
	{names: "Recv", signature: ".ntpgcs", role: trace.RoleReceive},
	{names: "Sendrecv", signature: ".ntpg...PGcz", role: trace.RoleSend, action: receive},
	{names: "Isendrecv", signature: ".ntpg...PGco", role: trace.RoleStartSend, request: toReceive},
	{names: "Sendrecv_replace", signature: ".ntpgPGcz", role: trace.RoleSend, action: receive},
	{names: "Isendrecv_replace", signature: ".ntpgPGco", role: trace.RoleStartSend, request: toReceive},
	{names: "Probe", signature: "pgcs", role: trace.RoleProbe},
	{names: "Iprobe", signature: "pgc..", role: trace.RolePoll},
	{names: "Mprobe", signature: "pgc.s", role: trace.RoleReceive},
	{names: "Improbe", signature: "pgcf.z", role: trace.RolePoll, action: receive},
	{names: "Mrecv Imrecv", signature: ".nt.."},
	{names: "Send_init Rsend_init", signature: ".ntpgco", action: createRequest, request: toSend},
	{names: "Bsend_init", signature: ".ntpgco", action: createRequest, request: toSendBuffered},
	{names: "Ssend_init", signature: ".ntpgco", action: createRequest, request: toSendSynchronously},
	{names: "Recv_init", signature: ".ntpgco", action: createRequest, request: toReceive},
	{names: "Start", signature: "h", action: startRequests},
	{names: "Startall", signature: "nh", action: startRequests},
}

var completionRows = []row{
	{names: "Wait", signature: "hz", action: complete},
	{names: "Waitall", signature: "khz", action: complete},
	{names: "Waitany", signature: "khiz", action: complete},
	{names: "Waitsome", signature: "khuiz", action: complete},
	{names: "Test", signature: "hfz", action: complete, role: trace.RolePoll},
	{names: "Testall", signature: "khfz", action: complete, role: trace.RolePoll},
	{names: "Testany", signature: "khifz", action: complete, role: trace.RolePoll},
	{names: "Testsome", signature: "khuiz", action: complete, role: trace.RolePoll},
	{names: "Request_get_status", signature: "...", role: trace.RolePoll},
	{names: "Cancel", signature: "h", action: cancel},
	{names: "Request_free", signature: "h", action: freeRequest},
}

// The forms with arrays of counts do not synchronise: a rank that expects nothing may leave at once.
var collectiveRows = []row{
	{names: "Barrier", signature: "c", class: trace.ClassSynchronising},
	{names: "Allreduce Reduce_scatter_block", signature: "..nt.c", class: trace.ClassSynchronising},
	{names: "Allgather Alltoall", signature: "bnt.NTc", class: trace.ClassSynchronising},
	{names: "Bcast", signature: ".ntrc", class: trace.ClassCollective},
	{names: "Reduce", signature: "..nt.rc", class: trace.ClassCollective},
	{names: "Scan Exscan", signature: "..nt.c", class: trace.ClassCollective},
	{names: "Gather", signature: "bnt.NTrc", class: trace.ClassCollective},
	{names: "Gatherv", signature: "bnt.V.Trc", class: trace.ClassCollective, rule: ownEntry},
	{names: "Scatter", signature: ".nt.NTrc", class: trace.ClassCollective, rule: scatter},
	{names: "Scatterv", signature: ".v.t.NTrc", class: trace.ClassCollective, rule: scatter},
	{names: "Allgatherv", signature: "bnt.V.Tc", class: trace.ClassCollective, rule: ownEntry},
	{names: "Alltoallv", signature: "bv.t.V.Tc", class: trace.ClassCollective},
	{names: "Alltoallw", signature: "bv.w.V.Wc", class: trace.ClassCollective},
	{names: "Reduce_scatter", signature: "..vt.c", class: trace.ClassCollective, rule: localGroup},
	{names: "Neighbor_allgather Neighbor_alltoall", signature: ".nt...c", class: trace.ClassNonBlocking},
	{names: "Neighbor_allgatherv", signature: ".nt....c", class: trace.ClassNonBlocking},
	{names: "Neighbor_alltoallv", signature: ".v.t....c", class: trace.ClassNonBlocking, rule: neighbours},
	{names: "Neighbor_alltoallw", signature: ".v.w....c", class: trace.ClassNonBlocking, rule: neighbours},
}

var communicatorRows = []row{
	{names: "Comm_dup", signature: "co", action: createComm, sequenced: true},
	{
		names: "Comm_dup_with_info Comm_create Cart_sub Intercomm_merge", signature: "c.o", action: createComm,
		sequenced: true,
	},
	{names: "Comm_split", signature: "c..o", action: createComm, sequenced: true},
	{names: "Comm_split_type", signature: "c...o", action: createComm, sequenced: true},
	{names: "Cart_create Graph_create", signature: "c....o", action: createComm, sequenced: true},
	{names: "Intercomm_create", signature: "c....o", action: createComm, sequenced: true, rule: amongNewMembers},
	{names: "Dist_graph_create", signature: "c.......o", action: createComm, sequenced: true},
	{names: "Dist_graph_create_adjacent", signature: "c........o", action: createComm, sequenced: true},
	{names: "Comm_accept Comm_connect", signature: "...co", action: createComm, sequenced: true},
	{names: "Comm_spawn", signature: ".....co.", action: createComm, sequenced: true},
	{names: "Comm_spawn_multiple", signature: "......co.", action: createComm, sequenced: true},
	{names: "Comm_create_group", signature: "c..o", action: createComm, rule: amongNewMembers},
	{names: "Comm_create_from_group", signature: "....o", action: createComm, rule: amongNewMembers},
	starting(row{names: "Comm_idup", signature: "co.", action: duplicateLater}),
	starting(row{names: "Comm_idup_with_info", signature: "c.o.", action: duplicateLater}),
	// No library waits in MPI_Comm_free, and so programs leave it out on some ranks, or to a garbage collector.
	{names: "Comm_free", signature: "h", action: freeComm},
	{names: "Comm_disconnect", signature: "h", action: freeComm, sequenced: true},
}

// starting makes a row that of a non-blocking collective.
func starting(r row) row {
	r.sequenced = true
	r.role = trace.RoleStartCollective
	r.request = toJoin
	return r
}

// MPI_Get_accumulate is sized by its result buffer, since MPI_NO_OP leaves the other undefined.
var oneSidedRows = []row{
	{names: "Win_create", signature: "....co", action: createWindow, sequenced: true},
	{names: "Win_allocate Win_allocate_shared", signature: "...c.o", action: createWindow, sequenced: true},
	{names: "Win_create_dynamic", signature: ".co", action: createWindow, sequenced: true},
	{names: "Win_free", signature: "h", action: freeWindow, sequenced: true},
	{names: "Put", signature: ".ntp...x", role: trace.RoleStartSend},
	{names: "Get", signature: ".ntp...x", role: trace.RoleFetch},
	{names: "Rput", signature: ".ntp...x.", role: trace.RoleStartSend},
	{names: "Rget", signature: ".ntp...x.", role: trace.RoleFetch},
	{names: "Accumulate", signature: ".ntp....x", role: trace.RoleStartSend},
	{names: "Raccumulate", signature: ".ntp....x.", role: trace.RoleStartSend},
	{names: "Get_accumulate", signature: "....ntp....x", role: trace.RoleFetch},
	{names: "Rget_accumulate", signature: "....ntp....x.", role: trace.RoleFetch},
	{names: "Fetch_and_op", signature: "..tp..x"},
	{names: "Compare_and_swap", signature: "...tp.x"},
	{names: "Win_fence", signature: ".x", sequenced: true},
	{names: "Win_lock_all", signature: ".x"},
	{names: "Win_lock", signature: ".p.x"},
	{names: "Win_unlock Win_flush Win_flush_local", signature: "px"},
	{names: "Win_unlock_all Win_flush_all Win_flush_local_all Win_sync", signature: "x"},
	{names: "Win_post", signature: "..x", action: expose},
	{names: "Win_start", signature: "..x", action: access},
	{names: "Win_complete", signature: "x", action: endAccess},
	{names: "Win_wait", signature: "x", action: endExposure},
	{names: "Win_test", signature: "xf", action: endExposure, role: trace.RolePoll},
}

var fileRows = []row{
	{names: "File_open", signature: "ca..o", action: createWindow, sequenced: true},
	{names: "File_close", signature: "h", action: freeWindow, sequenced: true},
	{names: "File_delete", signature: "a."},
	{names: "File_sync", signature: "x", sequenced: true},
	{names: "File_set_size File_preallocate File_set_info File_set_atomicity", signature: "x.", sequenced: true},
	{names: "File_set_view", signature: "x.....", sequenced: true},
	{names: "File_seek", signature: "x.."},
	{names: "File_seek_shared", signature: "x..", sequenced: true},
	{
		names: `File_read File_write File_read_shared File_write_shared
			File_iread File_iwrite File_iread_shared File_iwrite_shared`,
		signature: "x.nt.",
	},
	{names: "File_read_at File_write_at File_iread_at File_iwrite_at", signature: "x..nt."},
	{names: "File_read_all File_write_all File_read_ordered File_write_ordered", signature: "x.nt.", sequenced: true},
	{names: "File_read_at_all File_write_at_all", signature: "x..nt.", sequenced: true},
	starting(row{names: "File_iread_all File_iwrite_all", signature: "x.nto"}),
	starting(row{names: "File_iread_at_all File_iwrite_at_all", signature: "x..nto"}),
	// A library may do the work of a split collective in either half.
	{
		names:     "File_read_all_begin File_write_all_begin File_read_ordered_begin File_write_ordered_begin",
		signature: "x.nt", sequenced: true,
	},
	{names: "File_read_at_all_begin File_write_at_all_begin", signature: "x..nt", sequenced: true},
	{
		names: `File_read_all_end File_write_all_end File_read_at_all_end File_write_at_all_end
			File_read_ordered_end File_write_ordered_end`,
		signature: "x..", action: endSplit,
	},
}
