package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

// inImage gives the options for a root with a ROCm 6.2.4, a ROCm 6.4.1 that /opt/rocm leads to, and some profilers.
func inImage(t *testing.T, env map[string]string) Options {
	t.Helper()
	command := &fstest.MapFile{Data: []byte("#!/bin/sh\n"), Mode: 0o755}
	root := t.TempDir()
	err := os.CopyFS(root, fstest.MapFS{
		"opt/rocm-6.2.4/.info/version": {Data: []byte("6.2.4-139")}, "opt/rocm-6.2.4/bin/omniperf": command,
		"opt/rocm-6.4.1/.info/version": {Data: []byte("6.4.1-83")}, "opt/rocm-6.4.1/bin/rocprofv3": command,
		"opt/rocm": {Data: []byte("/opt/rocm-6.4.1"), Mode: os.ModeSymlink}, "tools/rocprof-sys-run": command,
	})
	if err != nil {
		t.Fatal(err)
	}
	return Options{Root: root, OnlyLoader: true, Getenv: func(name string) string { return env[name] }}
}

func TestTheInventoryFollowsTheSelectedROCm(t *testing.T) {
	for _, c := range []struct{ flag, rocmPath, want string }{
		{"", "", "6.4.1 6.2.4 rocprof-sys-run rocprofv3"},
		{"", "/opt/rocm-6.2.4", "6.2.4 6.4.1 rocprof-sys-run omniperf"},
		{"/opt/rocm", "/opt/rocm-6.2.4", "6.4.1 6.2.4 rocprof-sys-run rocprofv3"},
	} {
		options := inImage(t, map[string]string{"ROCM_PATH": c.rocmPath, "PATH": "/tools"})
		options.ROCm = c.flag
		result, err := Run(options)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, install := range result.Inventory.ROCms {
			got = append(got, *install.Version)
		}
		for _, profiler := range result.Inventory.Profilers {
			got = append(got, profiler.Name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAFolderWithoutROCmIsWrongUsage(t *testing.T) {
	options := inImage(t, nil)
	options.ROCm = "/tools"
	if _, err := Run(options); !strings.Contains(fmt.Sprint(err), "--rocm /tools holds no ROCm") {
		t.Errorf("got %v", err)
	}
}

func TestSavedNodesAreComparedAndADamagedOneIsNamed(t *testing.T) {
	dir := t.TempDir()
	for node, rocmPath := range map[string]string{"n1": "", "n2": "", "rack/n3": "/opt/rocm-6.2.4"} {
		result, err := Run(inImage(t, map[string]string{"ROCM_PATH": rocmPath}))
		if err == nil {
			_, err = SaveNode(dir, node, result)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "n4"+nodeFileEnding), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	result, err := CompareNodes(dir)
	if err != nil {
		t.Fatal(err)
	}
	says := func(text string) bool {
		return slices.ContainsFunc(result.Findings, func(f finding.Finding) bool {
			return strings.Contains(f.Summary, text)
		})
	}
	if !slices.Equal(result.Nodes, []string{"n1", "n2", "rack/n3"}) || !says("rack/n3") || !says("n4"+nodeFileEnding) {
		t.Errorf("got the nodes %v and %+v", result.Nodes, result.Findings)
	}
}

func TestHorovodsVerdictIsThatOfItsWorstObstacle(t *testing.T) {
	version := rocm.ParseVersion
	for _, c := range []struct {
		change         func(*toolchain)
		verdict, cause string
	}{
		{func(*toolchain) {}, willWork, ""},
		{func(c *toolchain) { c.mpicxx = "" }, unverified, "no mpicxx"},
		{func(c *toolchain) { c.rocm.Version = version("5.7.1") }, unverified, "the site has 5.7"},
		{func(c *toolchain) { c.rocm.Version = version("6.0.2") }, willFail, "the site has 6.0"},
		{func(c *toolchain) { c.gcc = version("13.2.0") }, willFail, "GCC 13"},
		{func(c *toolchain) { c.torch.HIP = rocm.Version{} }, willFail, "not a ROCm build"},
	} {
		chain := toolchain{
			mpicxx: "mpicxx", compiler: "g++", gcc: version("11.4.0"), cmake: version("3.22.1"), hasRCCL: true,
			rocm:  rocm.Install{Root: "/opt/rocm", Version: version("5.4.3")},
			torch: rocm.Torch{Name: "2.0.1", Version: version("2.0.1"), HIP: version("5.4.22803"), ROCm: version("5.4.2")},
		}
		c.change(&chain)
		found := chain.obstacles(lastHorovod)
		if verdictOf(found) != c.verdict || !strings.Contains(fmt.Sprint(found), c.cause) {
			t.Errorf("got %s for %v; want %s for %q", verdictOf(found), found, c.verdict, c.cause)
		}
	}
}

func TestTheNewestVersionIsOfTheSameFamilyAndGoesByNumbers(t *testing.T) {
	versions := []string{"GLIBCXX_3.4.9", "GLIBCXX_3.4.28", "CXXABI_1.3.12", "GLIBCXX_3.4", "GLIBC_4.0"}
	if got := newestLike(versions, "GLIBCXX_3.4.30"); got != "GLIBCXX_3.4.28" {
		t.Errorf("got %s", got)
	}
}
