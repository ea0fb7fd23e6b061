package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/trace"
)

// A rankCandidate is what may become a rank: a process with its replays, or a workload folder.
type rankCandidate struct {
	replays  []replay
	workload *workload
	lead     *processOutline // the richest of its first process; a stand-in for a workload

	rank             int // model.None if it cannot be told
	source, evidence string
	// sure is set unless the rank is from a number that might count something else.
	sure         bool
	size         int
	tool, host   string
	window       trace.Interval
	unixOffsetNS *int64
}

func candidateOf(p process) *rankCandidate {
	return &rankCandidate{
		replays: []replay{{processes: []process{p}}}, lead: p[0], rank: trace.None, tool: p.tool(), host: p.host(),
		window:       p.window(),
		unixOffsetNS: p.unixOffset(nil), size: first(p, 0, func(p *processOutline) int { return p.total }),
	}
}

func workloadCandidate(found foundWorkload, shared int) *rankCandidate {
	lead := &processOutline{
		file: &file{place: found.place}, naming: nameOf(found.path+"/.", shared), toldRank: trace.None,
		command: found.command,
	}
	if len(found.profile.Passes) > 0 {
		lead.summed[trace.Kernel] = found.profile.Passes[0].Kernels
	}
	return &rankCandidate{
		replays: []replay{{processes: []process{{lead}}}}, workload: found.workload, lead: lead, rank: trace.None,
		tool: "rocprof-compute", host: found.host,
	}
}

func (m *rankCandidate) process() process { return m.replays[0].processes[0] }

// tellRanks goes by content, then by a word such as rank3, then by a number at the end of a name.
// Such numbers are taken for ranks if the lowest is too low for a process id.
func tellRanks(candidates []*rankCandidate) {
	var numbered []*rankCandidate
	lowest := smallestPID
	for _, m := range candidates {
		p := m.process()
		pid := first(p, 0, func(p *processOutline) int64 { return p.pid })
		if rank := first(p, trace.None, func(p *processOutline) int { return p.toldRank }); rank != trace.None {
			m.rank = rank
			m.source = "content"
			m.evidence = "the recording names its rank"
			m.sure = true
		} else if named := first(p, nil, withRankWord); named != nil {
			m.rank = named.rank
			m.source = "name"
			m.evidence = fmt.Sprintf("its path has %q", named.word)
			m.sure = true
		} else if number := m.lead.number; number != trace.None && (int64(number) != pid || pid == 0) {
			numbered = append(numbered, m)
			lowest = min(lowest, number)
		}
	}
	for _, m := range numbered {
		if lowest < smallestPID && m.lead.number < max(smallestPID*10, 4*len(numbered)) {
			m.rank = m.lead.number
			m.source = "name"
			m.evidence = fmt.Sprintf("its path has %q", m.lead.word)
			m.sure = lowest == 0
		}
	}
}

func withRankWord(p *processOutline) *processOutline {
	if p.rank == trace.None {
		return nil
	}
	return p
}

// joinReplays makes one candidate of the processes that are passes of one rank.
func joinReplays(candidates []*rankCandidate) []*rankCandidate {
	passOf := map[*rankCandidate]string{}
	families := map[string][]*rankCandidate{}
	for _, m := range candidates {
		if m.lead.pass != "" {
			passOf[m] = m.lead.pass
			families["in "+m.lead.passes] = append(families["in "+m.lead.passes], m)
		} else if m.workload == nil && len(m.process().counters()) > 0 {
			key := fmt.Sprint("running ", m.lead.sequence)
			families[key] = append(families[key], m)
		}
	}
	joined := map[*rankCandidate]bool{}
	for key, family := range families {
		if strings.HasPrefix(key, "in ") || tellPassesByCounters(family, passOf) {
			joinFamily(family, passOf, joined)
		}
	}
	return slices.DeleteFunc(candidates, func(m *rankCandidate) bool { return joined[m] })
}

// tellPassesByCounters finds replays that have no folders of their own: they run the same kernels
// with other counters, one after the other.
func tellPassesByCounters(family []*rankCandidate, passOf map[*rankCandidate]string) bool {
	names := map[string]string{}
	windows := map[string]trace.Interval{}
	for _, m := range family {
		set := strings.Join(slices.Sorted(slices.Values(m.process().counters())), " ")
		if names[set] == "" {
			names[set] = m.lead.path
		}
		w := windows[set]
		w.Extend(m.window)
		passOf[m] = names[set]
		windows[set] = w
	}
	ordered := slices.SortedFunc(maps.Values(windows), func(a, b trace.Interval) int {
		return cmp.Compare(a.StartNS, b.StartNS)
	})
	for i := 1; i < len(ordered); i++ {
		if distance(ordered[i], ordered[i-1]) == 0 {
			return false
		}
	}
	if len(names) == len(family) && len(names) > 1 {
		for _, m := range family {
			if m.source == "name" && m.lead.rank == trace.None {
				m.rank = trace.None
				m.source = "" // the number counts passes
			}
		}
	}
	return len(names) > 1
}

// joinFamily matches processes across passes by rank, or else by their order in each pass.
// If some are missing from a pass, the order is counted among those that use the same GPUs.
func joinFamily(family []*rankCandidate, passOf map[*rankCandidate]string, joined map[*rankCandidate]bool) {
	sizes := map[string]int{}
	for _, m := range family {
		sizes[passOf[m]]++
	}
	passes := slices.SortedFunc(maps.Keys(sizes), naturalOrder)
	isEven := slices.Min(slices.Collect(maps.Values(sizes))) == slices.Max(slices.Collect(maps.Values(sizes)))
	slices.SortStableFunc(family, func(a, b *rankCandidate) int { return naturalOrder(passOf[a], passOf[b]) })
	owners := map[string]*rankCandidate{}
	seen := map[string]int{}
	for _, m := range family {
		key := fmt.Sprint("rank ", m.rank)
		p := m.process()
		if m.rank == trace.None {
			key = ""
			if !isEven {
				key = m.lead.devices
			}
			seen[passOf[m]+" "+key]++
			key = fmt.Sprint(key, " ", seen[passOf[m]+" "+key])
		}
		joined[m] = owners[key] != nil
		if !joined[m] {
			owners[key] = m
			m.replays = make([]replay, len(passes))
			for i, pass := range passes {
				m.replays[i].name = pass
			}
		}
		r := &owners[key].replays[slices.Index(passes, passOf[m])]
		r.processes = append(r.processes, p)
	}
}
