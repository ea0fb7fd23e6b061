package ingest

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/rankprof/rankprof/internal/trace"
)

// process is the outlines that describe one process: its files of different kinds, and several views of the same
// records. The first is the richest.
type process []*processOutline

// Of two layouts with as many records, the earlier has more to say about them.
var layoutOrder = []string{"rocpd", "database", "JSON", "CSV", "Perfetto trace"}

func (p *processOutline) layoutPlace() int {
	if place := slices.Index(layoutOrder, p.layout); place >= 0 {
		return place
	}
	return len(layoutOrder)
}

func richestFirst(a, b *processOutline) int {
	return cmp.Or(cmp.Compare(b.counts[trace.Kernel], a.counts[trace.Kernel]),
		cmp.Compare(b.recordCount(), a.recordCount()))
}

func differ[T comparable](a, b, unknown T) bool { return a != b && a != unknown && b != unknown }

// areApart reports whether content or names show two outlines to be of different processes.
func areApart(a, b *processOutline) bool {
	return a.file == b.file || differ(a.pid, b.pid, 0) || differ(a.toldRank, b.toldRank, trace.None) ||
		differ(a.host, b.host, "") ||
		a.pass != b.pass || (a.toldRank == trace.None || b.toldRank == trace.None) && differ(a.rank, b.rank, trace.None) ||
		a.toldRank == trace.None && b.toldRank == trace.None && differ(a.number, b.number, trace.None)
}

// areContemporary tests two files with one stem, which a later run may have overwritten only in part.
// Records that follow each other in one process have rising correlation ids.
func areContemporary(a, b *processOutline) bool {
	if a.window.StartNS > b.window.StartNS {
		a, b = b, a
	}
	switch gap := time.Duration(distance(a.window, b.window)); {
	case a.window.IsZero() || b.window.IsZero(), gap == 0:
		return true
	case a.counts[trace.Kernel] > 0 && b.counts[trace.Kernel] > 0:
		return false
	case a.links != nil && b.links != nil && gap > time.Second:
		return b.links[0] > a.links[1] && gap < 24*time.Hour
	default:
		return gap < time.Hour
	}
}

func (p process) admits(other *processOutline) bool {
	return !slices.ContainsFunc(p, func(outline *processOutline) bool {
		return areApart(outline, other) || differ(outline.tool, other.tool, "")
	})
}

func (p process) window() (w trace.Interval) {
	for _, outline := range p {
		w.Extend(outline.window)
		w.Extend(outline.life)
	}
	return w
}

// first returns the first value that an outline knows.
func first[T comparable](p process, unknown T, value func(*processOutline) T) T {
	for _, outline := range p {
		if v := value(outline); v != unknown {
			return v
		}
	}
	return unknown
}

func (p process) host() string { return first(p, "", func(p *processOutline) string { return p.host }) }
func (p process) tool() string { return first(p, "", func(p *processOutline) string { return p.tool }) }

func (p process) counters() (names []string) {
	for _, outline := range p {
		if len(outline.counters) > len(names) {
			names = outline.counters
		}
	}
	return names
}

// groupProcesses keeps the order of the outlines, by each process's richest.
func groupProcesses(parts []*processOutline) []process {
	type stemKey struct {
		folder, stem string
		pid          int64 // 0 for the list of all
	}
	var processes []process
	byStem := map[stemKey][]int{}
	byFolder := map[string][]int{}
	byRecords := map[fingerprint][]int{}
	for _, p := range slices.SortedStableFunc(slices.Values(parts), richestFirst) {
		key := stemKey{folder: filepath.Dir(p.path), stem: p.stem}
		ownKey := stemKey{key.folder, key.stem, cmp.Or(p.pid, -int64(p.index)-1)}
		sameStem := byStem[key]
		// Trying each process of a large file for each of the others would take quadratic time.
		if len(p.outlines) > maxCandidates {
			sameStem = byStem[ownKey]
		}
		home := func(candidates []int, fits func(process) bool) []int {
			return slices.DeleteFunc(slices.Clone(candidates), func(i int) bool { return !fits(processes[i]) })
		}
		homes := home(byRecords[p.fingerprint], func(other process) bool { return other.isCopiedBy(p) })
		if len(homes) == 0 {
			homes = home(sameStem, func(other process) bool {
				return other.admits(p) && areContemporary(other.nearest(p), p)
			})
		}
		if len(homes) == 0 && p.rank == trace.None && p.number == trace.None && len(byFolder[key.folder]) == 1 {
			homes = home(byFolder[key.folder], func(other process) bool { return other.isCompletedBy(p) })
		}
		if len(homes) == 0 {
			homes = []int{len(processes)}
			processes = append(processes, nil)
			byFolder[key.folder] = append(byFolder[key.folder], homes[0])
		}
		i := homes[0]
		for _, k := range []stemKey{key, ownKey} {
			if len(processes[i]) == 0 || !slices.Contains(byStem[k], i) {
				byStem[k] = append(byStem[k], i)
			}
		}
		processes[i] = append(processes[i], p)
		if p.fingerprint.count > 0 && !slices.Contains(byRecords[p.fingerprint], i) &&
			len(byRecords[p.fingerprint]) < maxLookalikes {
			byRecords[p.fingerprint] = append(byRecords[p.fingerprint], i)
		}
	}
	position := make(map[*processOutline]int, len(parts))
	for i, p := range parts {
		position[p] = i
	}
	slices.SortFunc(processes, func(a, b process) int { return position[a[0]] - position[b[0]] })
	return processes
}

// maxLookalikes keeps a folder of thousands of copies of one file from taking quadratic time.
const maxLookalikes = 16

// isCopiedBy tests an outline that has the same records as one of the process's.
func (p process) isCopiedBy(other *processOutline) bool {
	return !slices.ContainsFunc(p, func(outline *processOutline) bool { return areApart(outline, other) })
}

// isCompletedBy tests a file that was renamed, in a folder with one process: it must add what the process lacks, from
// its time.
func (p process) isCompletedBy(other *processOutline) bool {
	own := p.window()
	if other.window.IsZero() {
		return p.admits(other) && other.counts[trace.Kernel] == 0 &&
			(other.kernels() == 0 || other.kernels() == p[0].kernels())
	}
	for kind := range trace.Kinds {
		if other.counts[kind] > 0 && first(p, 0, func(p *processOutline) int { return p.counts[kind] }) > 0 {
			return false
		}
	}
	return p.admits(other) && distance(own, other.window) < int64(time.Second)
}

// nearest is the outline that is closest in time to an outline; if that has kernels, one that has kernels too.
func (p process) nearest(to *processOutline) *processOutline {
	if to.counts[trace.Kernel] > 0 {
		return p[0]
	}
	return slices.MinFunc(p, func(a, b *processOutline) int {
		return cmp.Compare(distance(a.window, to.window), distance(b.window, to.window))
	})
}
