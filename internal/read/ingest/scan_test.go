package ingest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestManyFilesAreAnnouncedAndForgotten(t *testing.T) {
	dir := folderOf(t, map[string]string{
		"a_rank0.csv": kernels("k", second, 1), "z_rank1.csv": kernels("k", second, 2), "note": "hello\n",
	})
	for i := range filesAtOnce {
		if err := os.Link(filepath.Join(dir, "note"), filepath.Join(dir, fmt.Sprint("note", i))); err != nil {
			t.Fatal(err)
		}
	}
	// A file is read once, even if its second name is in a later batch.
	if err := os.Symlink("a_rank0.csv", filepath.Join(dir, "zz_rank2.csv")); err != nil {
		t.Fatal(err)
	}
	var told []int64
	r := &reading{Progress: &Progress{OnManyFiles: func(count int64) { told = append(told, count) }}}
	found := r.list([]string{dir}, false)
	if len(found.files) > 10 || len(found.visited) > 10 {
		t.Errorf("%d files and %d paths are held", len(found.files), len(found.visited))
	}
	r.survey(found, true)
	if len(found.outlines) != 2 || !slices.Equal(told, []int64{filesAtOnce + 4}) {
		t.Errorf("%d processes, and told of %v files", len(found.outlines), told)
	}
}

func TestAFileOfManyProcessesJoinsItsOtherViews(t *testing.T) {
	const count = maxCandidates + 1
	launches := "Domain,Function,Process_Id,Thread_Id,Start_Timestamp,End_Timestamp\n"
	dispatches := "Agent_Id,Kernel_Name,Process_Id,Start_Timestamp,End_Timestamp\n"
	for pid := 1001; pid <= 1000+count; pid++ {
		launches += fmt.Sprintf("HIP_RUNTIME_API,hipLaunchKernel,%d,1,10,%[1]d\n", pid)
		dispatches += fmt.Sprintf("2,k,%d,20,%[1]d\n", pid)
	}
	dir := folderOf(t, map[string]string{"all_hip_api_trace.csv": launches, "all_kernel_trace.csv": dispatches})
	run, err := Load([]string{dir}, "")
	if err != nil || len(run.Ranks) != count || len(run.Others) > 0 || len(run.Ranks[count-1].Profile.Files) != 2 {
		t.Errorf("%+v, %v", run, err)
	}
}
