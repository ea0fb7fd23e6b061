package probe

import (
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/environ"
)

const (
	sharedVariable = "RANKPROF_SHARED"
	// libraryVariable says which entry of LD_PRELOAD is ours.
	libraryVariable = "RANKPROF_PROBE"
	// examinedVariable tells the probe not to hand a process to rankprof a second time.
	examinedVariable = "RANKPROF_EXAMINED"
)

// Preload returns env with the settings that load the probe.
func (m *Memory) Preload(env []string) []string {
	env = Unload(env)
	// The user's own preloads stay first; AddressSanitizer otherwise insists on being first itself.
	env = extend(env, "LD_PRELOAD", m.libraryPath)
	env = extend(env, "ASAN_OPTIONS", "verify_asan_link_order=0")
	return append(env, sharedVariable+"="+m.path, libraryVariable+"="+m.libraryPath)
}

// Unload returns env without the probe, whose paths mean nothing on another node or in a later job.
func Unload(env []string) []string {
	library, loaded := environ.Lookup(env, libraryVariable)
	if !loaded {
		return env
	}
	env = retract(env, "LD_PRELOAD", library)
	env = retract(env, "ASAN_OPTIONS", "verify_asan_link_order=0")
	return environ.Without(env, libraryVariable, sharedVariable)
}

// Examined returns env for a process that the probe took for a launcher, and that is none.
func Examined(env []string) []string { return append(slices.Clone(env), examinedVariable+"=1") }

func extend(env []string, name, item string) []string {
	if value := environ.Get(env, name); value != "" {
		item = value + ":" + item
	}
	return environ.With(env, name+"="+item)
}

func retract(env []string, name, item string) []string {
	value := environ.Get(env, name)
	if !strings.Contains(value, item) {
		return env
	}
	value = strings.Trim(strings.Replace(value, item, "", 1), ": ")
	if value == "" {
		return environ.Without(env, name)
	}
	return environ.With(env, name+"="+value)
}
