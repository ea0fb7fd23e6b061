package doctor

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rankprof/rankprof/internal/system/loader"
)

// Library is one library that a target needs, directly or not.
type Library struct {
	Target  string  `json:"target"`
	Needed  string  `json:"needed"`
	Path    *string `json:"path"`     // nil if it is missing
	FoundBy *string `json:"found_by"` // likewise
	// NeededBy is the first file that asks for it.
	NeededBy string `json:"needed_by"`
}

// Branch is a file and the libraries that it needs. Each library's own needs are shown once.
type Branch struct {
	Name, Path, Reason string
	Branches           []Branch
}

// shown drops the ".." that $ORIGIN leaves in a path, unless that leads to another file.
func (c *checkup) shown(path string) string {
	clean := filepath.Clean(c.system.Abs(path))
	if clean == path {
		return path
	}
	file, _ := c.system.Open(path)
	if same, _ := c.system.Open(clean); same == file {
		return clean
	}
	return path
}

// foundBy gives the rule, with its owner if that is not the one who asks.
func foundBy(link *loader.Link, asker *loader.Object) string {
	if link.Owner != nil && link.Owner != asker {
		return fmt.Sprintf("%s of %s", link.Rule, filepath.Base(link.Owner.Path))
	}
	return string(link.Rule)
}

// describe adds a process's libraries to the result. opened are those that it loads by dlopen.
func (c *checkup) describe(label string, process *loader.Process, opened ...*loader.Link) {
	c.result.Checked++
	listed := map[string]bool{}
	list := func(link *loader.Link, asker *loader.Object) {
		if key := fmt.Sprint(link.Name, link.Object == nil); !listed[key] {
			listed[key] = true
			library := Library{Target: label, Needed: link.Name, NeededBy: c.shown(asker.Path)}
			if link.Object != nil {
				library.Path = new(c.shown(link.Object.Path))
				library.FoundBy = new(string(link.Rule))
			}
			c.result.Libraries = append(c.result.Libraries, library)
		}
	}
	for _, link := range slices.Concat(process.Preloads, opened) {
		list(link, process.Main)
	}
	for _, o := range process.Objects {
		for _, link := range o.Links {
			list(link, o)
		}
	}
	if c.Tree {
		links := slices.Concat(process.Preloads, process.Main.Links, opened)
		c.result.Trees = append(c.result.Trees, Branch{Name: label, Branches: c.branches(links, process.Main)})
	}
}

func (c *checkup) branches(links []*loader.Link, asker *loader.Object) []Branch {
	var branches []Branch
	for _, link := range links {
		branch := Branch{Name: link.Name, Reason: foundBy(link, asker)}
		switch {
		case link.Err != nil:
			branch.Reason = fmt.Sprintf("%s: %v", link.Path, link.Err)
		case link.Object != nil:
			branch.Path = c.shown(link.Object.Path)
			if link.Object.Via == link {
				branch.Branches = c.branches(link.Object.Links, link.Object)
			}
		}
		branches = append(branches, branch)
	}
	return branches
}
