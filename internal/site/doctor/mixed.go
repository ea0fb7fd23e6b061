package doctor

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/system/loader"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

// checkOneROCm looks for two copies of a ROCm library, and for libraries of two releases.
func (c *checkup) checkOneROCm(process *loader.Process) {
	var members []*loader.Object
	for _, o := range process.Objects {
		if !rocm.IsLibrary(o.Path) {
			continue
		}
		for _, earlier := range members {
			a := c.installOf(earlier.Path)
			b := c.installOf(o.Path)
			twice := sameStem(earlier.Path)(o.Path)
			if twice || a.Root != b.Root && a.Version.IsKnown() && b.Version.IsKnown() && a.Version != b.Version {
				severity := finding.Warning
				if twice || a.Version.Release() != b.Version.Release() {
					severity = finding.Error
				}
				pair := []string{a.Version.String(), b.Version.String()}
				slices.Sort(pair)
				c.report(fmt.Sprint("mixed ", severity, pair), c.shown(process.Main.Path), func() finding.Finding {
					return c.mixedROCm(process, earlier, o, severity)
				})
				break
			}
		}
		members = append(members, o)
	}
}

func (c *checkup) mixedROCm(
	process *loader.Process, first, second *loader.Object, severity finding.Severity,
) finding.Finding {
	f := finding.Finding{
		ID: finding.MixedROCm, Severity: severity,
		Summary: fmt.Sprintf("two ROCms in one process: %s loads %s of %s, and %s of %s", filepath.Base(process.Main.Path),
			filepath.Base(first.Path), c.installOf(first.Path), filepath.Base(second.Path), c.installOf(second.Path)),
		Fix: "Keep to one: unload the other's module, take it out of LD_LIBRARY_PATH and LD_PRELOAD, " +
			"and rebuild what was linked with it.",
	}
	for _, o := range []*loader.Object{first, second} {
		f.Evidence = append(f.Evidence, c.shown(o.Path)+" "+whyLoaded(o))
		if loadedByWheel(o) != "" {
			f.Fix = fmt.Sprintf(
				"%s brings its own ROCm. Use builds of the other packages for that release, or a %[1]s built for the site's.",
				loadedByWheel(o))
		}
	}
	return f
}

// loadedLibrary returns the process's first object of a name such as librccl, in any version.
func loadedLibrary(process *loader.Process, stem string) *loader.Object {
	for _, o := range process.Objects {
		if sameStem(stem + ".so")(o.Path) {
			return o
		}
	}
	return nil
}
