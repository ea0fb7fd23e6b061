package rocm

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/system/loader"
)

// A Trial asks whether a profiler would load. `run` refuses one that fails it, and `install` keeps none that does.
type Trial struct {
	Tool, Command string
	// Root is the folder above the tool's bin.
	Root   string
	Getenv func(string) string
	// Program is the one to be profiled, if that is known, and Opens has the libraries that it would open later.
	Program string
	Opens   []string
}

// Check loads the tool's command, and then the program with the libraries that the tool puts into it. Nothing is run.
func (t Trial) Check() error {
	if front, err := loader.NewSystem("", t.Getenv).Start(t.Command); err == nil {
		if err := unloadable(front, front.Main); err != nil {
			return err
		}
	}
	system := loader.NewSystem("", t.Getenv)
	// Every tool adds its own folder to the search path.
	system.LibraryPath = strings.TrimPrefix(system.LibraryPath+":"+t.Root+"/lib", ":")
	process := StartAny(system, t.Program)
	if process == nil {
		return nil
	}
	var links []*loader.Link
	for _, p := range Generations(t.Tool) {
		for _, library := range p.Libraries {
			for _, folder := range LibraryFolders(t.Root) {
				if path := filepath.Join(folder, library); system.Stat(path) != nil {
					links = append(links, process.Open(path, process.Main, true))
				}
			}
		}
	}
	for _, path := range t.Opens {
		process.Open(path, process.Main, true)
	}
	return CheckLinks(process, links)
}

// StartAny starts a program or, if that is no ELF file, the shell in its place. It returns nil if neither is one.
func StartAny(system *loader.System, program string) *loader.Process {
	for _, path := range []string{program, "/bin/sh"} {
		if process, err := system.Start(path); err == nil {
			return process
		}
	}
	return nil
}

// CheckLinks finds what keeps libraries from loading, or from sharing the process with the ROCm that is in it.
func CheckLinks(process *loader.Process, links []*loader.Link) error {
	for _, link := range links {
		if link.Object == nil {
			return fmt.Errorf("%s is missing, or is no library", link.Name)
		}
		if err := unloadable(process, link.Object); err != nil {
			return err
		}
	}
	first := map[string]string{}
	for _, o := range process.Objects {
		stem, _ := SplitName(o.Path)
		if other := first[stem]; other != "" && IsLibrary(o.Path) && len(links) > 0 {
			return fmt.Errorf("it would bring a second ROCm into the process, with both %s and %s", other, o.Path)
		}
		first[stem] = o.Path
	}
	return nil
}

// unloadable names the first library or version that is missing among all that an object needs.
func unloadable(process *loader.Process, top *loader.Object) error {
	for queue, i := []*loader.Object{top}, 0; i < len(queue); i++ {
		o := queue[i]
		for _, link := range o.Links {
			switch {
			case link.Object == nil && ReleasesOf(link.Name) != "":
				return fmt.Errorf("%s needs %s of ROCm %s, which is not found", filepath.Base(o.Path), link.Name,
					ReleasesOf(link.Name))
			case link.Object == nil:
				return fmt.Errorf("%s needs %s, which is not found", filepath.Base(o.Path), link.Name)
			case !slices.Contains(queue, link.Object):
				queue = append(queue, link.Object)
			}
		}
		if missing := process.MissingVersions(o); len(missing) > 0 {
			return fmt.Errorf("%s needs version %s, which %s lacks", filepath.Base(o.Path), missing[0].Version,
				missing[0].Library.Path)
		}
	}
	return nil
}
