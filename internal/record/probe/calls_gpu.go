package probe

import (
	"strings"

	"github.com/rankprof/rankprof/internal/trace"
)

// A dim3 passed by value takes two words.
var hipRows = []row{
	{names: "hipDeviceSynchronize hipDeviceReset"},
	{
		names: `hipInit hipSetDevice hipGetDeviceCount hipFree hipHostFree hipFreeHost hipHostUnregister
			hipStreamCreate hipStreamDestroy hipStreamSynchronize hipStreamQuery
			hipEventCreate hipEventDestroy hipEventSynchronize hipEventQuery hipModuleUnload`,
		signature: ".",
	},
	{
		names: `hipFreeAsync hipStreamCreateWithFlags hipEventCreateWithFlags hipEventRecord hipGraphLaunch
			hipModuleLoad hipModuleLoadData hipStreamBeginCapture hipStreamEndCapture hipMemGetInfo`,
		signature: "..",
	},
	{names: "hipStreamWaitEvent hipStreamCreateWithPriority hipEventElapsedTime hipLaunchHostFunc", signature: "..."},
	{names: "hipGraphInstantiate hipModuleLoadDataEx", signature: "....."},
	{names: "hipMalloc hipMallocHost", signature: ".n"},
	{
		names:     "hipHostMalloc hipHostAlloc hipMallocManaged hipMallocAsync hipExtMallocWithFlags hipHostRegister",
		signature: ".n.",
	},
	{names: "hipMallocFromPoolAsync hipMemPrefetchAsync", signature: ".n.."},
	{names: "hipMallocPitch", signature: "..ny"},
	{names: "hipMemcpyHtoD hipMemcpyDtoH hipMemcpyDtoD hipMemset hipMemsetD8", signature: "..n"},
	{
		names:     "hipMemcpy hipMemcpyHtoDAsync hipMemcpyDtoHAsync hipMemcpyDtoDAsync hipMemsetAsync hipMemsetD8Async",
		signature: "..n.",
	},
	{names: "hipMemsetD32", signature: "..n", elementSize: 4},
	{names: "hipMemsetD32Async", signature: "..n.", elementSize: 4},
	{names: "hipMemcpyAsync hipMemcpyWithStream hipMemcpyToSymbol hipMemcpyFromSymbol", signature: "..n.."},
	{names: "hipMemcpyToSymbolAsync hipMemcpyFromSymbolAsync", signature: "..n..."},
	{names: "hipMemcpyPeer", signature: "....n"},
	{names: "hipMemcpyPeerAsync", signature: "....n."},
	{names: "hipMemcpy2D", signature: "....ny."},
	{names: "hipMemcpy2DAsync", signature: "....ny.."},
	{names: "hipLaunchKernel hipLaunchCooperativeKernel", signature: "........"},
	{names: "hipModuleLaunchCooperativeKernel", signature: ".........."},
	{names: "hipExtLaunchKernel hipModuleLaunchKernel", signature: "..........."},
	{names: "hipExtModuleLaunchKernel", signature: ".............."},
}

// An ncclUniqueId passed by value takes 16 words of the stack.
var withUniqueID = strings.Repeat(".", registerWords+16)

var ncclRows = []row{
	{names: "ncclGroupStart ncclGroupEnd"},
	{names: "ncclGetUniqueId", signature: "."},
	{names: "ncclCommInitRank ncclCommInitRankConfig", signature: withUniqueID, action: createComm},
	{names: "ncclCommInitAll", signature: "..."},
	{names: "ncclCommSplit", signature: "c....", sequenced: true},
	{names: "ncclCommFinalize", signature: "c"},
	{names: "ncclCommDestroy ncclCommAbort", signature: "c", action: freeComm},
	{names: "ncclAllReduce ncclReduceScatter", signature: "..nt.c.", sequenced: true},
	{names: "ncclAllGather ncclAllToAll ncclAlltoAll", signature: "..ntc.", sequenced: true},
	{names: "ncclAllToAllv", signature: ".......c.", sequenced: true},
	{names: "ncclBroadcast ncclGather ncclScatter", signature: "..ntrc.", sequenced: true},
	{names: "ncclBcast", signature: ".ntrc.", sequenced: true},
	{names: "ncclReduce", signature: "..nt.rc.", sequenced: true},
	{names: "ncclSend", signature: ".ntpc.", role: trace.RoleStartSend},
	{names: "ncclRecv", signature: ".ntpc."},
}

var roctxRows = []row{
	{names: "roctxMarkA", signature: "."},
	{names: "roctxRangePushA", signature: ".", action: pushRange},
	{names: "roctxRangePop", action: popRange},
	{names: "roctxRangeStartA", signature: ".", action: startRange},
	{names: "roctxRangeStop", signature: ".", action: stopRange},
}
