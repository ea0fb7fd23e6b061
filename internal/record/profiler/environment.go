package profiler

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/environ"
)

// undoVariable holds what a profiler changed in the environment, so that a launcher which the program starts can be
// freed of it.
const undoVariable = "RANKPROF_PROFILER_CHANGES"

type change struct{ Was, Is *string }

// valueOrNil tells a variable that is not set from an empty one.
func valueOrNil(env []string, name string) *string {
	if value, isSet := environ.Lookup(env, name); isSet {
		return &value
	}
	return nil
}

func listEntries(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ':' || r == ' ' })
}

func addedEntries(before, after string) []string {
	return slices.DeleteFunc(listEntries(after), func(entry string) bool {
		return slices.Contains(listEntries(before), entry)
	})
}

// environ returns what the tool's own command needs. It calls other tools of its ROCm by name.
func (t Tool) environ(env []string) []string {
	if install, found := t.install(); found {
		env = install.Environ(env)
	}
	return environ.With(env, "PATH="+strings.TrimPrefix(environ.Get(env, "PATH")+":"+filepath.Dir(t.Path), ":"))
}

// Environ returns the environment of the tool's command.
func (t Tool) Environ(in Invocation, env []string) []string {
	return environ.With(t.environ(env), in.Settings...)
}

// isBookkeeping recognises what shells, Python and Python's version managers set for themselves on the way through a
// tool.
func isBookkeeping(name string) bool {
	return slices.Contains([]string{"_", "SHLVL", "PWD", "OLDPWD", "PATH", "LC_CTYPE"}, name) ||
		strings.HasPrefix(name, "PYENV_") || strings.HasPrefix(name, "BASH_FUNC_")
}

// Passed returns the settings that a tool's command made for its program: those in seen that differ from given.
func Passed(given, seen []string) (settings []string) {
	for _, setting := range seen {
		name, _, _ := strings.Cut(setting, "=")
		if !isBookkeeping(name) && (!slices.Contains(given, setting) || name == "LD_LIBRARY_PATH") {
			settings = append(settings, setting)
		}
	}
	return settings
}

// Load returns env with a profiler's settings, in a way that Unload can undo.
func Load(env, settings []string) []string {
	changes := map[string]change{}
	for _, setting := range settings {
		if name, value, _ := strings.Cut(setting, "="); !slices.Contains(env, setting) {
			changes[name] = change{valueOrNil(env, name), &value}
		}
	}
	text, _ := json.Marshal(changes)
	return environ.With(environ.With(env, settings...), undoVariable+"="+string(text))
}

// Unload returns env without an enclosing rank's profiler. What the program has changed since then stays.
func Unload(env []string) []string {
	var changes map[string]change
	if json.Unmarshal([]byte(environ.Get(env, undoVariable)), &changes) != nil {
		return env
	}
	env = environ.Without(env, undoVariable)
	for name, c := range changes {
		switch now := valueOrNil(env, name); {
		case now == nil || c.Is == nil:
		case *now == *c.Is && c.Was == nil:
			env = environ.Without(env, name)
		case *now == *c.Is:
			env = environ.With(env, name+"="+*c.Was)
		default:
			ours := listEntries(*c.Is)
			if c.Was != nil {
				ours = addedEntries(*c.Was, *c.Is)
			}
			kept := slices.DeleteFunc(strings.Split(*now, ":"), func(entry string) bool { return slices.Contains(ours, entry) })
			env = environ.Without(env, name)
			if len(kept) > 0 {
				env = append(env, name+"="+strings.Join(kept, ":"))
			}
		}
	}
	return env
}
