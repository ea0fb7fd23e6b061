package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// rows is the layout of docs/architecture.md, from the top.
var rows = [][]string{
	{"cli"},
	{"render", "export"},
	{"job", "recorder", "ingest", "analysis", "compare", "doctor", "explain", "install"},
	{
		"launch", "supervisor", "probe", "telemetry", "memguard", "sample", "symbols", "rundir", "pyenv", "format",
		"profiler", "scrub", "pkgrepo", "toolstore",
	},
	{"model", "finding", "eventcode", "words", "lazy", "redact", "regular", "parallel", "need", "elf", "loader", "fatbin", "rocm", "counters"},
}

func TestPackagesImportOnlyFromTheirRowAndBelow(t *testing.T) {
	const prefix = "github.com/rankprof/rankprof/internal/"
	rowOf := func(path string) int {
		name, _, _ := strings.Cut(strings.TrimPrefix(path, prefix), "/")
		return slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, name) })
	}
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../internal/...").Output()
	if err != nil || len(listing) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		if rowOf(paths[0]) < 0 {
			t.Errorf("%s is in no row", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, prefix) && rowOf(imported) < rowOf(paths[0]) {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
		}
	}
}
