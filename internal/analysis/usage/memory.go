package usage

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
)

type level struct{ unixNS, bytes int64 }

// A climb is steady growth to a peak at which the memory stayed.
type climb struct {
	from, to level
	// lasted is set if it went on to the end. At its limit, a process may linger while the kernel looks for pages.
	lasted bool
}

func (c *climb) String() string {
	ns := c.to.unixNS - c.from.unixNS
	return fmt.Sprintf("grew from %s to %s in %s (%s a second)", words.Bytes(c.from.bytes), words.Bytes(c.to.bytes),
		words.Duration(ns), words.Bytes(int64(float64(c.to.bytes-c.from.bytes)/float64(ns)*1e9)))
}

// finalClimb tries the last three quarters of the points, and then shorter ends.
func finalClimb(levels []level) *climb {
	const leastBytes, leastPoints = 32 << 20, 4
	if len(levels) < leastPoints {
		return nil
	}
	peak := slices.MaxFunc(levels, func(a, b level) int { return cmp.Compare(a.bytes, b.bytes) }).bytes
	top := slices.IndexFunc(levels, func(l level) bool { return l.bytes >= peak-peak/100 })
	if levels[len(levels)-1].bytes < peak-peak/10 {
		return nil
	}
	for count := max(leastPoints, 3*(top+1)/4); count >= leastPoints && count <= top+1; count /= 2 {
		part := levels[top+1-count : top+1]
		c := &climb{from: part[0], to: part[count-1], lasted: len(levels)-1-top <= 1+count/5}
		if growth := c.to.bytes - c.from.bytes; growth >= max(leastBytes, peak/6) && c.to.unixNS > c.from.unixNS &&
			isSteady(part) {
			return c
		}
	}
	return nil
}

// isSteady tells growth from one large allocation: each third of the time has a part in it.
func isSteady(part []level) bool {
	first := part[0]
	last := part[len(part)-1]
	before := 0
	for third := range int64(3) {
		end := first.unixNS + (last.unixNS-first.unixNS)*(third+1)/3
		i := sort.Search(len(part), func(i int) bool { return part[i].unixNS > end }) - 1
		i = min(max(i, before+1), len(part)-3+int(third))
		if part[i].bytes-part[before].bytes < (last.bytes-first.bytes)/12 {
			return false
		}
		before = i
	}
	return true
}

// memoryGrowth finds memory that grew until its rank was killed, or until it failed near the limit.
func memoryGrowth(run *model.Run, nodes []*node) []finding.Finding {
	f := finding.Finding{
		ID: finding.MemoryGrowth, Severity: finding.Warning,
		Fix: "Look for what each step allocates and keeps, such as a list of tensors or requests that are never completed. " +
			"If the growth is meant, ask for more memory (Slurm's --mem) or run fewer ranks a node.",
	}
	// A launcher kills the other ranks when one fails, whatever their memory does.
	isCollateral := slices.ContainsFunc(run.Ranks, func(r *model.Rank) bool {
		return r.Abort != nil || r.Exit.Failed() && r.Exit.Stopped == "" && !wasKilled(r)
	})
	for _, n := range nodes {
		var bytes int64
		for _, r := range n.ranks {
			bytes += r.lastBytes
		}
		for _, r := range slices.SortedStableFunc(slices.Values(n.ranks), func(a, b *rank) int {
			return cmp.Compare(b.lastBytes, a.lastBytes)
		}) {
			killed := wasKilled(r.Rank)
			isFull := r.memoryLimit > 0 && bytes >= r.memoryLimit/10*7
			isCause := r.climb != nil && (isFull && (killed || r.Exit.Failed()) || killed && r.climb.lasted && !isCollateral)
			if !isCause {
				continue
			}
			text := fmt.Sprintf("the memory of rank %d %s until it %s", r.Rank.Rank, r.climb, fate(killed))
			if r.memoryLimit > 0 {
				text += fmt.Sprintf("; the ranks on %s then held %s, of a limit of %s", n.name, words.Bytes(bytes),
					words.Bytes(r.memoryLimit))
			}
			addCase(&f, []*rank{r}, text)
		}
		for _, d := range n.watcher.devices {
			if d.climb == nil || d.TotalBytes == nil || d.climb.to.bytes < *d.TotalBytes/10*8 {
				continue
			}
			for _, r := range n.ranks {
				if killed := wasKilled(r.Rank); r.gpu == d.Address && (killed || r.Exit.Failed() && r.Exit.Stopped == "") {
					addCase(&f, []*rank{r}, fmt.Sprintf("the memory in use on GPU %s of %s %s, of %s, until rank %d %s",
						d.Address, n.name, d.climb, words.Bytes(*d.TotalBytes), r.Rank.Rank, fate(killed)))
				}
			}
		}
	}
	return ifAny(f)
}

func fate(killed bool) string {
	if killed {
		return "was killed"
	}
	return "failed"
}

// wasKilled counts a rank whose supervisor died with it, and one behind a shell.
func wasKilled(r *model.Rank) bool {
	const killedInShell = 128 + 9
	if r.Exit == nil {
		return !r.Living
	}
	return r.Exit.Signal == "SIGKILL" || r.Exit.Code == killedInShell
}
