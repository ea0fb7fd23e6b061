package symbols

import (
	"slices"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/trace"
)

// WantSite announces a site. One that many ranks share is looked at once.
func (t *Table) WantSite(site *rundir.Site) {
	if _, isKnown := t.sites.Load(site); isKnown {
		return
	}
	t.sites.Store(site, (*trace.Frame)(nil))
	for _, place := range site.Places {
		if place.Home.Function == "" {
			t.Want(place.Home.Library, []uint64{place.Offset})
		}
	}
}

// Site returns the innermost frame that is the program's own, or else the innermost.
func (t *Table) Site(site *rundir.Site) *trace.Frame {
	known, _ := t.sites.Load(site)
	if frame, _ := known.(*trace.Frame); frame != nil {
		return frame
	}
	var frames []*trace.Frame
	for _, place := range site.Places {
		if place.Home.Function == "" {
			frames = append(frames, t.Frames(place.Home.Library, place.Offset)...)
		} else {
			frames = append(frames, place.Frame())
		}
	}
	frame := frames[max(0, slices.IndexFunc(frames, func(f *trace.Frame) bool { return !isGlue(f) }))]
	t.sites.Store(site, frame)
	return frame
}

// glueFunction matches HIP's stubs for launching kernels, MPI's C++ binding, and wrappers of either library's calls.
var glueFunction = lazy.Regexp(`__device_stub__|^(MPI::|std::|MPI_[A-Z][a-z0-9_]+$|` +
	`hip(Malloc|Host|Memcpy|Memset|Launch|ExtLaunch)\w*(<|$))`)

var glueHeader = lazy.Regexp(`^/usr/include/|/include/(c\+\+|hip)/|/ompi/mpi/cxx/|/mpicxx\.h$`)

// isGlue reports whether a function was put into the program by a compiler or a library's header, to make its calls.
func isGlue(f *trace.Frame) bool {
	return !f.Python && (glueFunction().MatchString(f.Function) || glueHeader().MatchString(f.File))
}
