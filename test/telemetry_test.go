package test

import (
	"fmt"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/read/ingest"
	"github.com/rankprof/rankprof/internal/record/telemetry"
	"github.com/rankprof/rankprof/internal/trace"
)

// withDriverFiles stands in for amdgpu's files on a node with a busy MI250, an idle MI300, and one that the job may not
// use.
func (s *sandbox) withDriverFiles() {
	s.env = append(s.env, "RANKPROF_DRIVER_ROOT="+s.path("node"))
	for i, files := range []map[string]string{
		{"gpu_busy_percent": "90", "hwmon/hwmon3/power1_average": "300000000", "hwmon/hwmon3/temp1_input": "61000"},
		{"gpu_busy_percent": "0", "hwmon/hwmon4/power1_input": "130000000", "hwmon/hwmon4/temp2_input": "40000"},
		{"gpu_busy_percent": "0"},
	} {
		device := fmt.Sprintf("node/sys/devices/0000:c%d:00.0/", i)
		render := fmt.Sprint("renderD", 128+i)
		files["vendor"] = "0x1002"
		files["mem_info_vram_total"] = "68702699520"
		files["mem_info_vram_used"] = "1000000000"
		files["drm/"+render+"/dev"] = "226"
		for name, text := range files {
			s.write(device+name, text+"\n")
		}
		for _, name := range []string{fmt.Sprint("card", i), render} {
			s.write("node/sys/class/drm/"+name+"/dev", "226\n")
			s.run("ln -s %s node/sys/class/drm/%s/device", s.path(device), name)
		}
		node := fmt.Sprint("node/sys/class/kfd/kfd/topology/nodes/", i+1)
		s.write(node+"/gpu_id", fmt.Sprintln(5000+i))
		s.write(node+"/properties", fmt.Sprintln("simd_count 440\ndrm_render_minor", 128+i))
		if i < 2 {
			s.write("node/dev/dri/"+render, "")
		}
	}
}

func TestTelemetryOfRanksOnOneGPU(t *testing.T) {
	s := newSandbox(t)
	s.needMPI(mpich)
	s.withDriverFiles()
	cpu := telemetry.Affinity()[0]
	s.write("rank.sh", fmt.Sprintf(`taskset -p -c %d $$ >/dev/null
own=node/sys/class/kfd/kfd/proc/$$
mkdir -p $own && echo 500000000 >$own/vram_5000 && echo 4096 >$own/vram_5001
head -c 3000000 /dev/zero >/dev/null
for ((SECONDS = 0; SECONDS < 3; )); do :; done
`, cpu))
	s.run("rankprof run -o R -- mpirun.mpich -n 2 bash rank.sh")
	r := s.report("R")
	usage := r.Ranks[1].Usage
	s.equal("the usage", []any{
		usage.CPUs, usage.GPUs, usage.ReadBytes / 1e6, usage.WrittenBytes / 1e6, *usage.RunQueueNS > 300e6,
	}, []any{[]int{cpu}, []string{"0000:c0:00.0"}, 3, 3, true})
	s.contains(s.run("rankprof report R --format csv --table devices").stdout,
		",0000:c0:00.0,card0,90,1000000000,68702699520,300,61\n", ",0000:c1:00.0,card1,0,1000000000,68702699520,130,40\n",
		",0000:c2:00.0,card2,0,1000000000,68702699520,,\n")
	s.contains(r.finding(finding.SharedGPU).Summary, "ranks 0-1 share GPU 0000:c0:00.0",
		"1 GPU stands idle (0000:c1:00.0)")
	s.contains(r.text, "300 W")

	run, err := ingest.Load([]string{s.path("R")}, "")
	s.check(err)
	var recorded [2]*trace.Telemetry
	for i := range recorded {
		recorded[i], err = run.Ranks[i].Telemetry()
		s.check(err)
	}
	s.equal("GPUs that each rank recorded", []int{len(recorded[0].GPUs), len(recorded[1].GPUs)}, []int{3, 0})
	s.run("rankprof export R --to perfetto -o r.pftrace")
	if counters := s.decode("r.pftrace").counts["counter"]; counters < int64(2*len(recorded[0].Usage)+
		10*len(recorded[0].GPUs[0].Points)) {
		t.Errorf("the trace has only %d values of counters", counters)
	}
}

func TestMemoryThatGrowsUntilTheKill(t *testing.T) {
	need.Commands(t, "python3")
	s := newSandbox(t)
	s.write("leak.py",
		"import os, time\nkept = []\nfor _ in range(60):\n    kept.append(b'x' * (4 << 20))\n    time.sleep(0.04)\n"+
			"os.kill(os.getpid(), 9)\n")
	s.expect("killed", "rankprof run -o R -- python3 leak.py")
	s.contains(s.report("R").finding(finding.MemoryGrowth).Summary, "the memory of rank 0 grew from",
		"until it was killed")
}
