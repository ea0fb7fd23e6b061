package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/trace"
)

// member is what may become a rank: a process with its replays, or a workload folder.
type member struct {
	replays  []replay
	workload *workload
	lead     *part // the richest of its first process; a stand-in for a workload

	rank             int // model.None if it cannot be told
	source, evidence string
	// sure is set unless the rank is from a number that might count something else.
	sure         bool
	size         int
	tool, host   string
	window       window
	unixOffsetNS *int64
}

func memberOf(p process) *member {
	return &member{
		replays: []replay{{processes: []process{p}}}, lead: p[0], rank: trace.None, tool: p.tool(), host: p.host(),
		window:       p.window(),
		unixOffsetNS: p.unixOffset(nil), size: first(p, 0, func(p *part) int { return p.total }),
	}
}

func workloadMember(found foundWorkload, shared int) *member {
	lead := &part{
		file: &file{place: found.place}, naming: nameOf(found.path+"/.", shared), toldRank: trace.None,
		command: found.command,
	}
	if len(found.profile.Passes) > 0 {
		lead.summed[trace.Kernel] = found.profile.Passes[0].Kernels
	}
	return &member{
		replays: []replay{{processes: []process{{lead}}}}, workload: found.workload, lead: lead, rank: trace.None,
		tool: "rocprof-compute", host: found.host,
	}
}

func (m *member) process() process { return m.replays[0].processes[0] }

// tellRanks goes by content, then by a word such as rank3, then by a number at the end of a name.
// Such numbers are taken for ranks if the lowest is too low for a process id.
func tellRanks(members []*member) {
	var numbered []*member
	lowest := smallestPID
	for _, m := range members {
		p := m.process()
		pid := first(p, 0, func(p *part) int64 { return p.pid })
		if rank := first(p, trace.None, func(p *part) int { return p.toldRank }); rank != trace.None {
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

func withRankWord(p *part) *part {
	if p.rank == trace.None {
		return nil
	}
	return p
}

// joinReplays makes one member of the processes that are passes of one rank.
func joinReplays(members []*member) []*member {
	passOf := map[*member]string{}
	families := map[string][]*member{}
	for _, m := range members {
		if m.lead.pass != "" {
			passOf[m] = m.lead.pass
			families["in "+m.lead.passes] = append(families["in "+m.lead.passes], m)
		} else if m.workload == nil && len(m.process().counters()) > 0 {
			key := fmt.Sprint("running ", m.lead.sequence)
			families[key] = append(families[key], m)
		}
	}
	joined := map[*member]bool{}
	for key, family := range families {
		if strings.HasPrefix(key, "in ") || tellPassesByCounters(family, passOf) {
			joinFamily(family, passOf, joined)
		}
	}
	return slices.DeleteFunc(members, func(m *member) bool { return joined[m] })
}

// tellPassesByCounters finds replays that have no folders of their own: they run the same kernels
// with other counters, one after the other.
func tellPassesByCounters(family []*member, passOf map[*member]string) bool {
	names := map[string]string{}
	windows := map[string]window{}
	for _, m := range family {
		set := strings.Join(slices.Sorted(slices.Values(m.process().counters())), " ")
		if names[set] == "" {
			names[set] = m.lead.path
		}
		w := windows[set]
		w.join(m.window)
		passOf[m] = names[set]
		windows[set] = w
	}
	ordered := slices.SortedFunc(maps.Values(windows), func(a, b window) int { return cmp.Compare(a.first, b.first) })
	for i := 1; i < len(ordered); i++ {
		if ordered[i].gap(ordered[i-1]) == 0 {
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
func joinFamily(family []*member, passOf map[*member]string, joined map[*member]bool) {
	sizes := map[string]int{}
	for _, m := range family {
		sizes[passOf[m]]++
	}
	passes := slices.SortedFunc(maps.Keys(sizes), naturalOrder)
	isEven := slices.Min(slices.Collect(maps.Values(sizes))) == slices.Max(slices.Collect(maps.Values(sizes)))
	slices.SortStableFunc(family, func(a, b *member) int { return naturalOrder(passOf[a], passOf[b]) })
	owners := map[string]*member{}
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
