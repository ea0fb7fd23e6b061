package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// mayImport is the table of docs/architecture.md. A name stands for a folder and all below it. Every package may
// import from its own top folder, from base and from the types.
var mayImport = map[string][]string{
	"cli":      {"record", "read", "analysis", "present", "site", "system", "rundir"},
	"record":   {"rundir", "system"},
	"read":     {"rundir", "system"},
	"analysis": {"system", "read", "rundir"},
	"present":  {"analysis", "site", "system", "read/format"},
	"site":     {"system"},
	"system":   {},
	"rundir":   {},
	"base":     {},
	"model":    {},
	"trace":    {},
	"report":   {},
	"summary":  {},
	"finding":  {},
}

func TestPackagesImportOnlyWhatTheirFolderMay(t *testing.T) {
	const prefix = "github.com/rankprof/rankprof/internal/"
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../internal/...").Output()
	if err != nil || len(listing) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		top, _, _ := strings.Cut(strings.TrimPrefix(paths[0], prefix), "/")
		allowed, listed := mayImport[top]
		if !listed {
			t.Errorf("%s is in no known folder", paths[0])
		}
		allowed = append(slices.Clone(allowed), top, "base", "model", "trace", "summary", "report", "finding")
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, prefix)
			within := func(folder string) bool { return strings.HasPrefix(imported+"/", folder+"/") }
			if ours && !slices.ContainsFunc(allowed, within) {
				t.Errorf("%s may not import %s", paths[0], imported)
			}
		}
	}
}
