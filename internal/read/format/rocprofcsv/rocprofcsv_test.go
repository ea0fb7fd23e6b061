package rocprofcsv

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/input"
	"github.com/rankprof/rankprof/internal/read/format"
)

func read(text string) *format.File {
	in := input.From(strings.NewReader(text))
	defer in.Close()
	in.AsText()
	return Read(in, format.Options{Counters: func(string) bool { return true }})
}

func TestCountersOfWideAndLongTablesAreTheSame(t *testing.T) {
	for _, text := range []string{
		"Index,KernelName,gpu-id,grd,A,B,BeginNs,EndNs\n0,\"f(int, int)\",2,64,3,None,10,15\n1,g,2,64,1.5,7,20,27\n",
		"Dispatch_Id;Agent_Id;Kernel_Name;Counter_Name;Counter_Value;Start_Timestamp;End_Timestamp\n" +
			"1;Agent 2;f(int, int);A;1;10;15\n2;Agent 2;g;A;1,5;20;27\n1;Agent 2;f(int, int);A;2;10;15\n" +
			"2;Agent 2;g;B;7,0e+00;20;27\n",
	} {
		file := read(text)
		p := file.Processes[0]
		got := fmt.Sprintf("%s %d %v %v %q", p.Names.Value(p.Kernels[0].Name), p.Kernels[1].DurationNS(),
			p.Tracks.Value(p.Kernels[1].Track), p.Counters, file.AllProblems())
		if want := "f(int, int) 7 {2 } map[A:[3 1.5] B:[NaN 7]] []"; got != want {
			t.Errorf("got %s, want %s, from\n%s", got, want, text)
		}
	}
}
