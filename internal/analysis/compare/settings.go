package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/report"
)

// The facts of a run. Each is compared only if both runs tell it.
const (
	gpuFact      = "GPU"
	rankFact     = "ranks"
	gpusFact     = "GPUs a rank"
	profilerFact = "profiler"
)

var factOrder = []string{
	model.ROCmVersion, model.HIPVersion, model.RCCLVersion, gpuFact, "MPI", rankFact, "hosts", gpusFact, "CPUs a rank",
	"launcher", "program", profilerFact,
}

// maxValues bounds a variable that differs on every rank.
const maxValues = 64

// describe gathers the software and the settings of all ranks, whichever were chosen.
func (m *Run) describe(run *model.Run, rep *report.Report) {
	m.facts = map[string][]string{}
	tell := func(name string, fact any) {
		if value := fmt.Sprint(fact); value != "" && value != "0" {
			addValue(m.facts, name, value)
		}
	}
	tell(rankFact, len(rep.Ranks))
	tell("hosts", rep.Run.Hosts)
	tell("launcher", run.Launcher)
	for _, rank := range rep.Ranks {
		tell(gpusFact, scalar.OrZero(scalar.OrZero(rank.GPU).Devices))
	}
	for _, rank := range run.Ranks {
		tell("MPI", scalar.OrZero(rank.World).Library)
		tell("CPUs a rank", len(rank.CPUs))
		if len(rank.Command) > 0 {
			tell("program", words.Command(rank.Command...))
		}
		profile := scalar.OrZero(rank.Profile)
		for software, version := range profile.Versions {
			tell(software, version)
		}
		for _, agent := range profile.Agents {
			tell(gpuFact, cmp.Or(agent.Arch, agent.Product))
		}
		for _, library := range rank.Loaded {
			tell(model.ROCmVersion, library.ROCm)
		}
		m.libraries = append(m.libraries, rank.Loaded...)
	}
	tell(profilerFact, strings.Join(rep.Run.Formats, ", "))
	if !run.Foreign {
		m.readVariables(run)
		if m.facts[profilerFact] == nil {
			tell(profilerFact, "none")
		}
	}
}

func (m *Run) readVariables(run *model.Run) {
	m.variables = map[string][]string{}
	for _, rank := range run.Ranks {
		for _, setting := range rank.Env {
			name, value, isSetting := strings.Cut(setting, "=")
			if name == "LD_PRELOAD" {
				value = withoutProbe(value)
				isSetting = value != ""
			}
			if isSetting && !namesTheJob(name) {
				addValue(m.variables, name, value)
			}
		}
	}
}

func addValue(values map[string][]string, name, value string) {
	if i, found := slices.BinarySearch(values[name], value); !found {
		values[name] = lists.First(slices.Insert(values[name], i, value), maxValues)
	}
}

// withoutProbe drops our own library, which the ranks of a script inherit under a new path in each run.
func withoutProbe(preload string) string {
	paths := strings.FieldsFunc(preload, func(r rune) bool { return r == ':' || r == ' ' })
	return strings.Join(slices.DeleteFunc(paths, func(path string) bool { return strings.HasPrefix(path, "/proc/") }), ":")
}

// namesTheJob picks the variables by which launchers tell a job, a node or a rank who it is.
func namesTheJob(name string) bool {
	endings := []string{
		"_JOB_ID", "_STEP_ID", "_JOB_NAME", "_COMM_ID", "_RANK", "_HOSTNAME", "_RENDEZVOUS_ADDR", "_RENDEZVOUS_PORT", "_UUID",
	}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

func (m *Run) differsIn(other *Run, fact string) bool {
	return m.facts[fact] != nil && other.facts[fact] != nil && !slices.Equal(m.facts[fact], other.facts[fact])
}

func settingChanges(base, next *Run) []SettingChange {
	list := []SettingChange{}
	for _, name := range factOrder {
		if base.differsIn(next, name) {
			list = append(list, SettingChange{name, base.facts[name], next.facts[name]})
		}
	}
	if base.variables == nil || next.variables == nil {
		return list
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(base.variables)), maps.Keys(next.variables))
	for _, name := range lists.Set(names) {
		if b, n := base.variables[name], next.variables[name]; !slices.Equal(b, n) {
			list = append(list, SettingChange{name, append([]string{}, b...), append([]string{}, n...)})
		}
	}
	return list
}
