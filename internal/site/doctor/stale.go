package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
)

const (
	// oneRound is how far apart the tasks of one srun may finish, on a busy file system.
	oneRound = 10 * time.Minute
	// oneSweep is how long it may take to reach all nodes with a job for each.
	oneSweep = 24 * time.Hour
)

// withoutStale sets aside the results that may describe how things were, and not how they are.
//
// A folder collects results over time, and each job replaces only those of its own nodes. After an
// upgrade the old ones may be the majority. So ages are counted back from the newest result, and only
// the latest round votes on what is usual. An earlier result of the same sweep stays unless time can
// explain why it differs: the latest round has overturned the majority, or no result as old as this one
// shows today's value. Anything older than a sweep is stale.
func withoutStale(nodes []nodeState) (current, stale []nodeState) {
	recent := where(nodes, func(n nodeState) bool { return n.age <= oneSweep })
	voters := latestRound(nodes)
	outdated := map[string]bool{}
	for _, topic := range topicsOf(recent) {
		usual := commonest(voters, topic)
		isOverturned := commonest(recent, topic) != usual
		var usualSince time.Duration
		for _, n := range recent {
			if n.facts[topic] == usual {
				usualSince = max(usualSince, n.age)
			}
		}
		for _, n := range recent {
			if n.facts[topic] != usual && n.age > oneRound && (isOverturned || n.age > usualSince+oneRound) {
				outdated[n.name] = true
			}
		}
	}
	isStale := func(n nodeState) bool { return n.age > oneSweep || outdated[n.name] }
	return slices.DeleteFunc(slices.Clone(nodes), isStale), where(nodes, isStale)
}

func latestRound(nodes []nodeState) []nodeState {
	return where(nodes, func(n nodeState) bool { return n.age <= oneRound })
}

func where(nodes []nodeState, holds func(nodeState) bool) []nodeState {
	return slices.DeleteFunc(slices.Clone(nodes), func(n nodeState) bool { return !holds(n) })
}

func staleResults(dir string, stale []nodeState) []finding.Finding {
	const shown = 8
	if len(stale) == 0 {
		return nil
	}
	f := finding.Finding{
		ID: "stale-result", Severity: finding.Warning,
		Summary: fmt.Sprintf("the old results of %s are left out of the comparison", words.List(namesOf(stale), shown)),
		Fix:     fmt.Sprintf("Run doctor on those nodes again, or delete their files from %s.", dir),
	}
	for _, n := range stale[:min(len(stale), shown)] {
		age := words.Duration(n.age.Nanoseconds())
		if days := int(n.age.Round(24*time.Hour).Hours() / 24); days > 1 {
			age = words.Count(days, "day")
		}
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s was checked %s before the newest result", n.name, age))
	}
	return []finding.Finding{f}
}
