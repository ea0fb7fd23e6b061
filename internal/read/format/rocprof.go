package format

import (
	"bytes"
	"slices"

	"github.com/rankprof/rankprof/internal/trace"
)

// BytesInCall finds a copy's size in the arguments of its call as rocprof prints them, or gives model.None.
func BytesInCall(call string, arguments []byte) int64 {
	var size []byte
	if _, rest, found := bytes.Cut(arguments, []byte("sizeBytes(")); found {
		size, _, _ = bytes.Cut(rest, []byte(")"))
	} else if parts := bytes.SplitN(arguments, []byte(", "), 6); len(parts) == 6 && call == "hsa_amd_memory_async_copy" {
		size = parts[4]
	}
	if n, ok := Whole(size); ok {
		return n
	}
	return trace.None
}

// SettleRocprofCopies mends two things in rocprof's records. With HIP and HSA both traced it may list a copy
// twice, the second time without a direction; and its kernel table may number devices in another way than its copies.
func (p *Process) SettleRocprofCopies() {
	undirected := func(t trace.Transfer) bool { return p.Names.Value(t.Name) == trace.UnknownDirection }
	if slices.ContainsFunc(p.Transfers, func(t trace.Transfer) bool {
		return !undirected(t) && p.Names.Value(t.Name) != trace.Fill
	}) {
		p.Transfers = slices.DeleteFunc(p.Transfers, undirected)
	}
	hasKernels := map[string]bool{}
	for i := range p.Kernels {
		hasKernels[p.Tracks.Value(p.Kernels[i].Track).Device] = true
	}
	for i := range p.Transfers {
		if t := &p.Transfers[i]; !hasKernels[p.Tracks.Value(t.Track).Device] {
			t.Track = p.Tracks.ID(trace.Track{Device: trace.AnyDevice})
		}
	}
}
