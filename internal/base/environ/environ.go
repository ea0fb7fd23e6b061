// Package environ reads and edits lists of NAME=value settings, such as os.Environ returns.
// No function changes the list that it is given.
package environ

import (
	"slices"
	"strings"
)

// Lookup returns a variable's value. Of several settings the first counts, as it does for getenv(3).
func Lookup(env []string, name string) (value string, isSet bool) {
	for _, setting := range env {
		if own, value, isValid := strings.Cut(setting, "="); isValid && own == name {
			return value, true
		}
	}
	return "", false
}

// Get returns "" for a variable that is not set.
func Get(env []string, name string) string {
	value, _ := Lookup(env, name)
	return value
}

// Getter returns a function like os.Getenv for the list.
func Getter(env []string) func(name string) string {
	return func(name string) string { return Get(env, name) }
}

// Without returns the list with all settings of some variables left out.
func Without(env []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(setting string) bool {
		name, _, isValid := strings.Cut(setting, "=")
		return isValid && slices.Contains(names, name)
	})
}

// With returns the list with further settings at its end, which replace those of the same variables.
func With(env []string, settings ...string) []string {
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		env = append(Without(env, name), setting)
	}
	return env
}
