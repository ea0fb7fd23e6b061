package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/system/loader"
)

// The runtime splits the list at spaces, and honours double quotes.
var toolEntry = lazy.Regexp(`"[^"]*"|\S+`)

// checkToolLibraries explains what the runtime only calls `Tool lib "..." failed to load`.
func (c *checkup) checkToolLibraries() {
	const variable = "HSA_TOOLS_LIB"
	for _, entry := range toolEntry().FindAllString(c.Getenv(variable), -1) {
		name := strings.Trim(entry, `"`)
		process, caller := c.runtimeProcess()
		if process == nil {
			return
		}
		symptom := fmt.Sprintf(
			"%s names it: the runtime prints only `Tool lib \"%s\" failed to load`, and runs on unprofiled", variable, name)
		loadedBefore := len(process.Objects)
		problemsBefore := len(c.order)
		link := process.Open(name, caller, false)
		if link.Object == nil {
			c.add(finding.Finding{
				ID: finding.MissingLibrary, Severity: finding.Error, Evidence: []string{symptom},
				Summary: fmt.Sprintf("%s names %s, which is missing or is no library", variable, name),
				Fix:     "Correct the path, or `unset " + variable + "`.",
			})
			continue
		}
		for _, o := range process.Objects[loadedBefore:] {
			c.checkObject(process, o)
		}
		c.checkOneROCm(process)
		for _, p := range c.order[problemsBefore:] {
			p.Evidence = slices.Insert(p.Evidence, 0, symptom)
		}
		if !link.Object.File.Exports("OnLoad") && len(c.order) == problemsBefore && !link.Object.IsIncomplete() {
			c.add(finding.Finding{
				ID: "tool-ignored", Severity: finding.Warning, Evidence: []string{variable + "=" + c.Getenv(variable)},
				Summary: fmt.Sprintf("%s has no OnLoad function, so the runtime drops it without a word", name),
				Fix:     "Name the profiler's tool library, or `unset " + variable + "`.",
			})
		}
	}
}

// runtimeProcess starts a process to open tools in: a target that loads the HSA runtime, or else any program.
func (c *checkup) runtimeProcess() (process *loader.Process, caller *loader.Object) {
	const enough = 50
	var paths []string
	for _, t := range c.scanned[:min(len(c.scanned), enough)] {
		if t.file.IsProgram() {
			paths = append(paths, t.path)
		}
	}
	for _, path := range append(paths, "/bin/sh") {
		candidate, err := c.system.Start(path)
		if err != nil {
			continue
		}
		if runtime := loadedLibrary(candidate, "libhsa-runtime64"); runtime != nil {
			return candidate, runtime
		}
		process = candidate
	}
	if process == nil {
		return nil, nil
	}
	for _, path := range c.siteLibraries() {
		if sameStem("libhsa-runtime64.so")(path) {
			if link := process.Open(path, process.Main, true); link.Object != nil {
				return process, link.Object
			}
		}
	}
	return process, process.Main
}
