package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
)

// Unknown is an Identity's number that the launcher does not give.
const Unknown = -1

// Identity is a process's place in a launch. All its numbers come from one launcher.
type Identity struct {
	Launcher  string // "" for a program that no launcher started
	Rank      int
	LocalRank int
	Size      int
	LocalSize int
	Restart   int    // how often the launcher has restarted the ranks
	Node      string // the launcher's name for the node, where it can be trusted
	// Key is equal on all ranks of one launch and, as far as the launcher allows, differs between launches.
	Key string
}

// Alone is the identity of a program that no launcher started.
func Alone() Identity { return Identity{Size: 1, LocalSize: 1} }

// Env is a process's environment.
type Env map[string]string

// ParseEnv reads NAME=value settings.
func ParseEnv(settings []string) Env {
	env := Env{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		env[name] = value
	}
	return env
}

// Ancestor is a parent, grandparent or further forebear of a process.
type Ancestor struct {
	ID   string // never repeats on a host
	Name string
	Args []string
	Env  Env // nil if it cannot be read
}

// Identify tells which rank a process is. Launchers nest, and each leaves its variables to the next,
// so the innermost one must be told apart: by started, the launcher that the outer run wrapped;
// else by the nearest ancestor that is a launcher; else by the order in which launchers usually nest.
func Identify(env Env, ancestors []Ancestor, started string) (Identity, bool) {
	candidates := slices.DeleteFunc(slices.Clone(families), func(f family) bool { return !f.present(env) })
	if wanted := slices.DeleteFunc(slices.Clone(candidates), func(f family) bool {
		return !listed(f.startedBy, started)
	}); len(wanted) > 0 {
		candidates = wanted
	}
	if len(candidates) == 0 {
		return Identity{}, false
	}
	for _, ancestor := range ancestors {
		if i := slices.IndexFunc(candidates, func(f family) bool { return listed(f.daemons, ancestor.Name) }); i >= 0 {
			return candidates[i].identity(env, ancestors), true
		}
		if i := slices.IndexFunc(candidates, func(f family) bool { return f.setBelow(ancestor, env) }); i >= 0 {
			return candidates[i].identity(env, ancestors), true
		}
	}
	return candidates[0].identity(env, ancestors), true
}

func (f family) present(env Env) bool {
	for name := range strings.FieldsSeq(f.marks) {
		if env[name] == "" {
			return false
		}
	}
	rank := env.number(f.rank)
	size := env.number(f.size)
	return rank != Unknown && (size == Unknown || rank < size) && (f.excluded == nil || !f.excluded(env))
}

// setBelow reports whether the family's variables were set between the ancestor and the process.
func (f family) setBelow(ancestor Ancestor, env Env) bool {
	if ancestor.Env == nil || f.weak {
		return false
	}
	return slices.ContainsFunc(strings.Fields(f.marks+" "+f.rank), func(name string) bool {
		return ancestor.Env[name] != env[name]
	})
}

func (f family) identity(env Env, ancestors []Ancestor) Identity {
	id := Identity{
		Launcher: f.name, Rank: env.number(f.rank), LocalRank: env.number(f.localRank),
		Size: env.number(f.size), LocalSize: env.number(f.localSize),
		Restart: max(0, env.number(f.restart)), Node: env[f.node],
	}
	parts := []string{f.name}
	for name := range strings.FieldsSeq(f.key) {
		parts = append(parts, env[name])
	}
	if f.moreKey != nil {
		parts = append(parts, f.moreKey(id, env, ancestors))
	}
	id.Key = digest(parts...)
	return id
}

// number returns the first of the named variables that holds a count.
func (e Env) number(names string) int {
	for name := range strings.FieldsSeq(names) {
		if n := number(e[name]); n != Unknown {
			return n
		}
	}
	return Unknown
}

func number(text string) int {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 0 {
		return Unknown
	}
	return int(n)
}

func decimal(n int) string { return strconv.Itoa(n) }

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:6])
}

// BatchJob names the scheduler's job in which a process runs, or is "". The tasks of a job array are one job.
func BatchJob(env Env) string {
	for _, name := range []string{"SLURM_ARRAY_JOB_ID", "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_ENCLOSING_ID"} {
		if id := env[name]; id != "" {
			return strings.TrimSpace(env["SLURM_CLUSTER_NAME"] + " " + id)
		}
	}
	return ""
}

// RankVariables lists the variables in which launchers give a process its rank.
func RankVariables() []string {
	var names []string
	for _, f := range families {
		names = append(names, f.rank)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
