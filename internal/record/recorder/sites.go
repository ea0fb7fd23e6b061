package recorder

import (
	"os"

	"github.com/rankprof/rankprof/internal/record/sample"
	"github.com/rankprof/rankprof/internal/rundir"
	"github.com/rankprof/rankprof/internal/system/symtab"
	"github.com/rankprof/rankprof/internal/trace"
)

// siteNotes gives the libraries of a rank's sites the identity that they have in its samples, and keeps their
// symbols.
type siteNotes struct {
	libraries map[trace.Library]trace.Library // by what the probe knows of them
	names     sample.SiteNames
}

func (r *recorder) nameOf(id trace.NameID) rundir.Name {
	name := r.memory.Name(id)
	if name.Site == nil {
		return name
	}
	for _, place := range name.Site.Places {
		if place.Home.Function == "" {
			place.Home.Library = r.identify(place.Home.Library)
			r.sites.names.Note(place)
		}
	}
	return name
}

func (r *recorder) identify(loaded trace.Library) trace.Library {
	library, isKnown := r.sites.libraries[loaded]
	if isKnown {
		return library
	}
	library = loaded
	library.Path = r.libraries.resolve(loaded.Path)
	if library.BuildID == "" {
		if file, err := os.Open(library.Path); err == nil {
			library.Stamp = symtab.Stamp(file)
			_ = file.Close() // it was not written
		}
	}
	if r.sites.libraries == nil {
		r.sites.libraries = map[trace.Library]trace.Library{}
	}
	r.sites.libraries[loaded] = library
	return library
}
