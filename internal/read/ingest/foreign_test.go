package ingest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/trace"
)

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const second = 1_000_000_000

// kernels is a rocprofv3 trace of two dispatches that take ns each.
func kernels(name string, start, ns int64) string {
	return fmt.Sprintf(
		"Agent_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n2,%[1]s,1,%d,%d\n2,%[1]s,2,%d,%d\n", name, start,
		start+ns, start+1000, start+1000+ns)
}

func counted(counter string, start, ns int64) string {
	return fmt.Sprintf(
		"Dispatch_Id,Agent_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n1,2,k,%s,5,%d,%d\n",
		counter, start, start+ns)
}

func torchTrace(rank int, ns int64) string {
	return fmt.Sprintf(
		`{"distributedInfo": {"rank": %d, "world_size": 4}, "traceEvents": [{"ph": "X", "cat": "kernel", "name": `+
			`"k", "ts": 5, "dur": %de-3}]}`, rank, ns)
}

// sketchOf gives each rank's number, source, passes and kernel time.
func sketchOf(t *testing.T, run *model.Run) string {
	t.Helper()
	var parts []string
	for _, rank := range run.Ranks {
		activity, err := rank.Profile.Passes[0].Read(nil)
		if err != nil {
			t.Fatal(err)
		}
		var ns int64
		for _, k := range activity.Kernels {
			ns += k.DurationNS()
		}
		parts = append(parts, fmt.Sprintf("%d %s x%d %dns", rank.Rank, rank.Source, len(rank.Profile.Passes), ns))
	}
	return fmt.Sprintf("%s; %d others, %d damaged", strings.Join(parts, ", "), len(run.Others), len(run.Damage))
}

func TestFolders(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"content before names": {
			map[string]string{"rank0.json": torchTrace(3, 30), "rank1.json": torchTrace(1, 10)},
			"1 content x1 10ns, 3 content x1 30ns; 0 others, 0 damaged",
		},
		"a word in a folder": {
			map[string]string{
				"rank10/n2/77001_kernel_trace.csv": kernels("k", 900*second, 2), "rank3/n1/77002_kernel_trace.csv": kernels("k",
					second, 1),
			},
			"3 name x1 2ns, 10 name x1 4ns; 0 others, 0 damaged",
		},
		"a number after the job's": {
			map[string]string{"out-5501234-0.csv": kernels("k", second, 1), "out-5501234-3.csv": kernels("k", second, 2)},
			"0 name x1 2ns, 3 name x1 4ns; 0 others, 0 damaged",
		},
		"hosts and pids": {
			map[string]string{
				"n1/77001_kernel_trace.csv": kernels("k", second, 1), "n1/77002_kernel_trace.csv": kernels("k", second, 2),
				"n2/55001_kernel_trace.csv": kernels("k", 900*second, 3),
			},
			"0 assumed x1 2ns, 1 assumed x1 4ns, 2 assumed x1 6ns; 0 others, 0 damaged",
		},
		"the same records on two ranks": {
			map[string]string{
				"rank0/kernel_trace.csv": kernels("k", second, 1), "rank1/kernel_trace.csv": kernels("k", second, 1),
			},
			"0 name x1 2ns, 1 name x1 2ns; 0 others, 0 damaged",
		},
		"views and strangers": {
			map[string]string{
				"a_kernel_trace.csv": kernels("k", second, 1), "copy of it.csv": kernels("k", second, 1), "notes.txt": "hello",
				"job.sh":             "",
				"a_kernel_stats.csv": "Name,Calls,TotalDurationNs\nk,2,2\n", "expected.json": `{"kernel_count": 9}`,
			},
			"0 assumed x1 2ns; 0 others, 0 damaged",
		},
		"two runs on one host": {
			map[string]string{
				"n1/77001_kernel_trace.csv": kernels("k", second, 1), "n1/77900_kernel_trace.csv": kernels("k", 900*second, 2),
			},
			"0 assumed x1 2ns; 1 others, 0 damaged",
		},
		"two unrelated programs": {
			map[string]string{"before.csv": kernels("k", second, 1), "other.csv": kernels("j", 900*second, 2)},
			"0 assumed x1 2ns; 1 others, 0 damaged",
		},
		"passes of two ranks": {
			map[string]string{
				"pmc_2/rank0/9001_counter_collection.csv":  counted("A", second, 1),
				"pmc_2/rank1/9002_counter_collection.csv":  counted("A", second, 2),
				"pmc_10/rank0/9003_counter_collection.csv": counted("B", 9*second, 7),
				"pmc_10/rank1/9004_counter_collection.csv": counted("B", 9*second, 8),
			},
			"0 name x2 1ns, 1 name x2 2ns; 0 others, 0 damaged",
		},
		"passes without folders": {
			map[string]string{
				"9001_counter_collection.csv": counted("A", second, 1), "9002_counter_collection.csv": counted("B", 2*second, 7),
			},
			"0 assumed x2 1ns; 0 others, 0 damaged",
		},
		"one rank's file is empty": {
			map[string]string{"rank0/1_kernel_trace.csv": kernels("k", second, 1), "rank1/2_kernel_trace.csv": ""},
			"0 name x1 2ns; 0 others, 1 damaged",
		},
	} {
		t.Run(name, func(t *testing.T) {
			run, err := Load([]string{folderOf(t, c.files)}, "")
			if err != nil {
				t.Fatal(err)
			}
			if got := sketchOf(t, run); got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestAnotherRecordingIsChosenByName(t *testing.T) {
	dir := folderOf(t, map[string]string{"before.csv": kernels("k", second, 1), "other.csv": kernels("j", 900*second, 2)})
	if run, err := Load([]string{dir}, "other.csv"); err != nil ||
		sketchOf(t, run) != "0 assumed x1 4ns; 1 others, 0 damaged" {
		t.Errorf("%v, %v", run, err)
	}
	if _, err := Load([]string{dir}, "third"); err == nil || !strings.Contains(err.Error(), "before.csv, other.csv") {
		t.Error(err)
	}
}

func TestATableWithoutNamesSaysWhatItLacks(t *testing.T) {
	path := filepath.Join(folderOf(t, map[string]string{"k.csv": "Agent_Id,Start_Timestamp,End_Timestamp\n2,1,2\n"}),
		"k.csv")
	if _, err := Load([]string{path}, ""); err == nil ||
		!strings.Contains(err.Error(), "k.csv has no column that names kernels") {
		t.Error(err)
	}
}

func TestUnrelatedBootClocksStartTogether(t *testing.T) {
	run, err := Load([]string{folderOf(t, map[string]string{
		"rank0/kernel_trace.csv": kernels("k", 50*second, 10), "rank1/kernel_trace.csv": kernels("k", 51*second, 10),
		"rank2/kernel_trace.csv": kernels("k", 9000*second, 10),
	})}, "")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, rank := range run.Ranks {
		for _, guess := range []bool{true, false} {
			timeline, err := rank.Timeline(model.TimelineOptions{Guess: guess})
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, fmt.Sprint(timeline.Coverage(trace.Kernel)[0].StartNS/second))
		}
	}
	if want := "50 50 51 51 50 9000"; strings.Join(got, " ") != want {
		t.Errorf("with and without a guess the ranks start at %v s, want %s", got, want)
	}
}
