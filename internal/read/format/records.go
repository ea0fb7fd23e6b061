package format

import (
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/trace"
)

// TransferTrack puts a copy on the GPU that takes part in it, given the agents at its two ends.
func (p *Process) TransferTrack(direction, from, to string) trace.TrackID {
	device := from
	if direction == trace.HostToDevice {
		device = to
	}
	if direction == trace.HostToHost || device == "" {
		device = trace.AnyDevice
	}
	return p.Tracks.ID(trace.Track{Device: Device(device)})
}

// AddSpan appends a span. A range that PyTorch made for an operator or a step becomes one of those.
func (p *Process) AddSpan(interval trace.Timed, kind trace.Kind) *trace.Span {
	if name := p.Names.Value(interval.Name); kind == trace.Range || kind == trace.Operator {
		switch {
		case strings.HasPrefix(name, "ProfilerStep#"):
			kind = trace.Step
		case kind == trace.Range && (strings.HasPrefix(name, "aten::") || strings.HasPrefix(name, "autograd::")):
			// emit_nvtx adds ", seq = 12, op_id = 34".
			operator, _, _ := strings.Cut(name, ", ")
			kind = trace.Operator
			interval.Name = p.Names.ID(operator)
		}
	}
	p.Spans = append(p.Spans, trace.Span{Timed: interval, Kind: kind})
	return &p.Spans[len(p.Spans)-1]
}

// GridInWorkItems converts the grid of a launch call. Two of HIP's take work-items; all others take workgroups.
func GridInWorkItems(call string, grid, workgroup [3]int64) [3]int64 {
	if call != "hipExtModuleLaunchKernel" && call != "hipHccModuleLaunchKernel" {
		for axis := range grid {
			grid[axis] *= workgroup[axis]
		}
	}
	return grid
}

// ElementSize is the size in bytes of a type of PyTorch or RCCL, or 0 if it is not known.
func ElementSize(name string) int64 {
	name = strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(name), "c10::"), "nccl")
	switch name {
	case "byte", "char", "bool", "unsigned char", "signed char", "int8", "uint8":
		return 1
	case "half", "bfloat16", "float16", "short", "short int", "uint16":
		return 2
	case "float", "float32", "int", "int32", "uint32", "complexhalf":
		return 4
	case "double", "float64", "long", "long int", "int64", "uint64", "complexfloat":
		return 8
	case "complexdouble":
		return 16
	}
	if strings.HasPrefix(name, "float8") || strings.HasPrefix(name, "fp8") {
		return 1
	}
	return 0
}

// rcclTypeSizes is by the values of ncclDataType_t.
var rcclTypeSizes = []int64{1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1}

// MessageOfCall describes an RCCL call from its arguments. The type is a name or a number.
// Calls whose count is for one peer are left without a size, since the number of peers is not recorded.
func MessageOfCall(call string, count int64, elementType string) trace.Message {
	message := trace.Message{Operation: trace.OperationIn(call), Bytes: trace.None}
	size := ElementSize(elementType)
	if n, isNumber := Whole([]byte(elementType)); isNumber && n < int64(len(rcclTypeSizes)) {
		size = rcclTypeSizes[n]
	}
	if size > 0 && count > 0 && count < 1<<48 &&
		slices.Contains([]string{"allreduce", "broadcast", "reduce", "send", "recv"}, message.Operation) {
		message.Bytes = count * size
	}
	return message
}
