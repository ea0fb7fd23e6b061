package test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
)

// decoded is a trace as protoc prints it, with Perfetto's rules for slices and flows applied.
type decoded struct {
	processes []string
	// By category, and by name.
	counts, totalNS map[string]int64
	flows           int
}

type openSlice struct {
	category, name string
	ns             int64
}

// packetsOf gives each packet's values by their paths, such as "track_event.type".
func (s *sandbox) packetsOf(file string) (packets []map[string][]string) {
	need.Commands(s, "protoc")
	schema := cmp.Or(os.Getenv("RANKPROF_PERFETTO_SCHEMA"), source("trace.proto"))
	var path []string
	for line := range strings.Lines(s.run("protoc -I %s --decode=perfetto.protos.Trace %s < %s", filepath.Dir(schema),
		schema, file).stdout) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case key[0] >= '0' && key[0] <= '9':
			s.Fatalf("a field that the schema lacks, in %v: %s", path, line)
		case key == "packet":
			packets = append(packets, map[string][]string{})
		case value == "{":
			path = append(path, key+".")
		case key == "}":
			path = path[:max(0, len(path)-1)]
		default:
			key = strings.Join(path, "") + strings.TrimSuffix(key, ":")
			packets[len(packets)-1][key] = append(packets[len(packets)-1][key], strings.Trim(value, `"`))
		}
	}
	return packets
}

func (s *sandbox) decode(file string) decoded {
	d := decoded{counts: map[string]int64{}, totalNS: map[string]int64{}}
	names := map[string]string{}
	open := map[string][]openSlice{}
	latest := map[string]int64{}
	flowStarts := map[string]string{}
	flowEnds := map[string]string{}
	for _, p := range s.packetsOf(file) {
		one := func(key string) string { return strings.Join(p[key], "") }
		for _, table := range []string{"event_categories", "event_names"} {
			names[table+one("interned_data."+table+".iid")] = one("interned_data." + table + ".name")
		}
		if uuid := one("track_descriptor.uuid"); uuid != "" {
			d.processes = append(d.processes, p["track_descriptor.process.process_name"]...)
			latest[uuid] = 0
			continue
		}
		track := one("track_event.track_uuid")
		ns, _ := strconv.ParseInt(one("timestamp"), 10, 64)
		if before, isDescribed := latest[track]; !isDescribed || ns < before {
			s.Fatalf("an event out of order, or on an unknown track: %v", p)
		}
		latest[track] = ns
		switch one("track_event.type") {
		case "TYPE_SLICE_BEGIN":
			slice := openSlice{
				names["event_categories"+one("track_event.category_iids")], names["event_names"+one("track_event.name_iid")], ns,
			}
			for _, flow := range p["track_event.flow_ids"] {
				flowStarts[flow] = slice.category
			}
			for _, flow := range p["track_event.terminating_flow_ids"] {
				flowEnds[flow] += slice.category
			}
			open[track] = append(open[track], slice)
		case "TYPE_SLICE_END":
			slice := open[track][len(open[track])-1]
			for _, key := range []string{slice.category, slice.name} {
				d.counts[key]++
				d.totalNS[key] = d.totalNS[key] + ns - slice.ns
			}
			open[track] = open[track][:len(open[track])-1]
		case "TYPE_COUNTER":
			d.counts["counter"]++
		}
	}
	for track, slices := range open {
		s.equal("slices left open on track "+track, len(slices), 0)
	}
	for flow, from := range flowStarts {
		if to := flowEnds[flow]; from != "hip_api" || to != "kernel_dispatch" && to != "memory_copy" {
			s.Fatalf("flow %s leads from %q to %q", flow, from, to)
		}
	}
	s.equal("flows that end", len(flowEnds), len(flowStarts))
	d.flows = len(flowStarts)
	return d
}

func (s *sandbox) query(db, query string) string {
	s.Helper()
	need.Commands(s, "sqlite3")
	return strings.TrimSpace(s.run("sqlite3 %s \"%s\"", db, query).stdout)
}

func TestExportOfTwoRanksTraces(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("cp -r --no-preserve=mode %s/traces/nvidia-2ranks-nccl in", need.Recordings(t))
	r := s.report("in")
	count := r.Ranks[0].GPU.KernelCount + r.Ranks[1].GPU.KernelCount
	totalNS := *r.Ranks[0].GPU.KernelTotalNS + *r.Ranks[1].GPU.KernelTotalNS
	for range 2 { // the first export lies among the inputs of the second, which replaces it
		s.run("rankprof export in --to perfetto -o in/all.pftrace")
		s.run("rankprof export in --to sqlite -o in/all.db")
	}
	d := s.decode("in/all.pftrace")
	s.equal("the trace", []any{
		d.processes, d.counts["kernel_dispatch"], d.totalNS["kernel_dispatch"], d.totalNS["cudaLaunchKernel"],
	},
		[]any{[]string{"rank 0", "rank 1"}, count, totalNS, r.Calls[0].TotalNS})
	s.equal("the database", s.query("in/all.db", "SELECT COUNT(*), SUM(duration_ns) FROM kernels"),
		fmt.Sprint(count, "|", totalNS))
	const linked = "SELECT COUNT(*) FROM (SELECT * FROM (SELECT rank, launch_id FROM kernels UNION ALL SELECT rank, " +
		"launch_id FROM copies) w " +
		"JOIN calls c ON c.id = launch_id AND c.rank = w.rank AND c.name LIKE 'cuda%')"
	s.equal("links", s.query("in/all.db", linked), fmt.Sprint(d.flows))
	if int64(d.flows) < count {
		t.Errorf("%d flows for %d kernels", d.flows, count)
	}
	s.equal("the trace, read again", s.report("in/all.pftrace").Ranks[1].GPU, r.Ranks[1].GPU)
}

func TestExportOfOurOwnRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("rankprof run -o R -- %s -n 3 %s", mpich.run, s.mpiProgram(mpich, "steps.c"))
	s.run("rankprof export R --to perfetto -o r.pftrace --ranks 1-2")
	d := s.decode("r.pftrace")
	s.equal("the trace", []any{len(d.processes), d.processes[0][:10], d.counts["MPI_Allreduce"]},
		[]any{2, "rank 1 on ", 20})
	s.run("rankprof export R --to sqlite -o r.db")
	want := s.report("R").call(2, "MPI_Allreduce")
	s.equal("the database",
		s.query("r.db",
			"SELECT COUNT(*), SUM(bytes), (SELECT exit_code FROM ranks WHERE rank = 2) FROM calls WHERE rank = 2 AND name = "+
				"'MPI_Allreduce'"),
		fmt.Sprint(want.Calls, "|", *want.Bytes, "|0"))
	s.equal("telemetry", []any{d.counts["counter"] > 0, s.query("r.db", "SELECT COUNT(*) FROM telemetry WHERE rank > 0")},
		[]any{true, fmt.Sprint(d.counts["counter"])})

	s.contains(s.expect("2", "rankprof export R --to perfetto").stderr, "name the file to write with -o")
	s.contains(s.expect("2", "rankprof export R --to otf2 -o x").stderr, "perfetto")
	s.contains(s.expect("2", "rankprof export R --to sqlite -o no/x").stderr,
		"cannot write no/x: no such file or directory")
	s.contains(s.expect("2", "rankprof export R --to perfetto -o /dev/full").stderr, "no space left")
}

func TestExportOfCounters(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	dir := need.Recordings(t) + "/formats/rocprof1-counters-2ranks"
	s.run("rankprof export %s --to sqlite -o c.db", dir)
	counter := s.report(dir).Counters[0]
	s.equal("the mean",
		s.query("c.db",
			"SELECT printf('%.3f', AVG(value)), (SELECT COUNT(*) FROM kernels WHERE start_ns IS NULL) FROM counters WHERE "+
				"counter = '"+counter.Name+"'"),
		fmt.Sprintf("%.3f|2", *counter.DispatchMean))
	s.contains(s.run("rankprof export %s --to perfetto -o c.pftrace", dir).stderr,
		"ranks 0-1 has totals or kernels without times")
}
