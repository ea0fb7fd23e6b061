package metrics

import (
	"cmp"
	"math"
	"slices"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/system/counters"
	"github.com/rankprof/rankprof/internal/trace"
)

// A replay is one pass of one rank.
type replay struct {
	rank *model.Rank
	pass model.Pass
}

// A team is the replays whose counters describe the same dispatches: one rank's passes, or in a
// spread run, one rank for each pass.
type team []replay

// joined is a team's dispatches, a row each, with all their counters side by side.
type joined struct {
	counters.Frame
	kernels  trace.Table[trace.NameID, string]
	kernelOf []trace.NameID
	passes   []int             // in how many passes each row occurs
	recorded map[string]string // for each column that is a counter, its name in the recording
	target   string            // the GPU's architecture as recorded
	read     int               // passes that have dispatches
	failures []readFailure
}

type readFailure struct {
	rank int
	err  error
}

// join reads a team's passes. Where several have a counter or a duration, the first one's is taken;
// but the ranks of a spread run are equals, so their durations are averaged.
func join(t team, setup model.CounterSetup) *joined {
	j := &joined{Frame: counters.Frame{Columns: map[string][]float64{}}, recorded: map[string]string{}}
	var identities counters.Join
	var timed []int
	for _, r := range t {
		activity, err := r.pass.Read(func(string) bool { return true })
		if err != nil {
			j.failures = append(j.failures, readFailure{r.rank.Rank, err})
		}
		if activity == nil || err != nil && activity.Counters == nil || len(activity.Kernels) == 0 {
			continue
		}
		j.read++
		if j.GPU == nil {
			j.describeGPU(r.rank.Profile.Agents, activity.Tracks.Value(activity.Kernels[0].Track).Device, setup.Arch)
		}
		rows := identities.Add(activity)
		j.grow(identities.Len())
		timed = append(timed, make([]int, j.Rows-len(timed))...)
		durations := j.column("ns")
		for i, row := range rows {
			kernel := &activity.Kernels[i]
			j.passes[row]++
			if j.passes[row] == 1 {
				j.kernelOf[row] = j.kernels.ID(activity.Names.Value(kernel.Name))
				j.setShape(row, activity.Shapes.Value(kernel.Shape))
			}
			switch ns := float64(kernel.DurationNS()); {
			case ns <= 0:
			case timed[row] == 0:
				durations[row] = ns
				timed[row] = 1
			case setup.Spread != nil:
				timed[row]++
				durations[row] += (ns - durations[row]) / float64(timed[row])
			}
		}
		j.addCounters(activity, r.pass.Counters, rows)
	}
	return j
}

func (j *joined) describeGPU(agents []model.Agent, device, planned string) {
	at := slices.IndexFunc(agents, func(a model.Agent) bool { return a.Device == device })
	if at < 0 {
		at = max(0, slices.IndexFunc(agents, func(a model.Agent) bool { return counters.Architecture(a.Arch) != "" }))
	}
	var agent model.Agent
	if len(agents) > 0 {
		agent = agents[at]
	}
	agent.Arch = cmp.Or(agent.Arch, planned)
	j.GPU = counters.GPUOf(agent)
	j.target = agent.Arch
}

func missing(count int) []float64 { return slices.Repeat([]float64{math.NaN()}, count) }

func (j *joined) grow(rows int) {
	more := rows - j.Rows
	j.Rows = rows
	if more == 0 {
		return
	}
	j.kernelOf = append(j.kernelOf, make([]trace.NameID, more)...)
	j.passes = append(j.passes, make([]int, more)...)
	for name, column := range j.Columns {
		j.Columns[name] = slices.Concat(column, missing(more))
	}
}

func (j *joined) column(name string) []float64 {
	if j.Columns[name] == nil {
		j.Columns[name] = missing(j.Rows)
	}
	return j.Columns[name]
}

func (j *joined) setShape(row int, shape trace.Shape) {
	if shape.Grid[0] > 0 {
		j.column("grid")[row] = float64(counters.Size(shape.Grid))
		j.column("workgroup")[row] = float64(counters.Size(shape.Workgroup))
		j.column("lds")[row] = float64(shape.LDS)
		j.column("scratch")[row] = float64(shape.Scratch)
	}
	// Every kernel has some registers, so none means that they were not recorded.
	if shape.VGPR+shape.SGPR > 0 {
		j.column("vgprs")[row] = float64(shape.VGPR)
		j.column("sgprs")[row] = float64(shape.SGPR)
		if !j.GPU.NoAGPRs {
			j.column("agprs")[row] = float64(shape.AccumVGPR)
		}
	}
}

func (j *joined) addCounters(activity *trace.Activity, names []string, rows []int) {
	inOrder := len(rows) == j.Rows && slices.IsSorted(rows)
	for input, name := range counters.Inputs(names) {
		values := activity.Counters[name]
		earlier := j.Columns[input]
		_, isCounter := j.recorded[input]
		switch {
		case values == nil, earlier != nil && !isCounter:
			continue
		case earlier == nil && inOrder:
			j.Columns[input] = values
		case earlier == nil || slices.ContainsFunc(earlier, math.IsNaN):
			// The earlier column may be an activity's own, which must not change.
			merged := missing(j.Rows)
			copy(merged, earlier)
			for i, row := range rows {
				if math.IsNaN(merged[row]) {
					merged[row] = values[i]
				}
			}
			j.Columns[input] = merged
		}
		if j.recorded[input] == "" {
			j.recorded[input] = name
			if counters.Canonical(name) != input {
				j.recorded[input] = input
			}
		}
	}
}
