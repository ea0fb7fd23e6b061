package redact

import (
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
)

var (
	scriptOption    = lazy.Regexp(`^(-[a-z]{0,3}c|--wrap)$`)
	userAndPassword = lazy.Regexp(`^[^\s:/]*[^\s:/\d][^\s:/]*:[^/]`)
	listedSetting   = lazy.Regexp(`[=,][A-Z][A-Z\d_]*=[^,="']*`)
	afterLogin      = lazy.Regexp(loginWords + `$`)
)

// Command returns a command line without its secrets.
func Command(args []string) []string {
	clean := slices.Clone(args)
	for i, arg := range args {
		switch {
		case isSecretValue(args[:i], arg):
			clean[i] = Mark
		case isShellScript(args[:i]):
			clean[i] = Text(arg)
		default:
			clean[i] = argument(arg)
		}
	}
	return clean
}

// argument knows, unlike Text, that a value ends only with the argument or at the next item of a list.
func argument(arg string) string {
	if name, value, isAssignment := strings.Cut(arg, "="); isAssignment && isSecret(name, value) {
		return Text(name) + "=" + Mark
	}
	return Text(listedSetting().ReplaceAllStringFunc(arg, func(item string) string {
		name, value, _ := strings.Cut(item[1:], "=")
		if strings.Contains(value, " ") && isSecret(name, value) {
			return item[:1] + name + "=" + Mark
		}
		return item
	}))
}

// isSecretValue reports whether the arguments before arg say that it is a secret.
func isSecretValue(before []string, arg string) bool {
	if len(before) == 0 || strings.HasPrefix(arg, "--") {
		return false
	}
	last := before[len(before)-1]
	switch {
	case last == "-u" || last == "--user":
		return userAndPassword().MatchString(arg)
	case strings.HasPrefix(last, "-") && isSecret(last, arg):
		return true
	case strings.HasPrefix(arg, "-"):
		return false
	}
	// of the words that a login takes before its secret
	const reach = 6
	// a name alone
	isPassedOn := len(before) > 1 && slices.Contains([]string{"-x", "-e", "-u", "unset"}, before[len(before)-2])
	return !isPassedOn && isSettingName(last) && isSecret(last, arg) ||
		afterLogin().MatchString(strings.Join(before[max(0, len(before)-reach):], " ")+" ") && !strings.Contains(arg, "://")
}

// isSettingName tells a name that has its value in the next word, as after -genv, setenv or --opts, from a word of
// prose.
func isSettingName(word string) bool {
	return strings.Contains(word, "_") && secrecyOf(word) == certain ||
		word == strings.ToUpper(word) && secrecyOf(word) >= unlessNumber
}

// isShellScript reports whether the next argument is a whole script, as after `sh -c` or `bash -lc`.
func isShellScript(before []string) bool {
	return len(before) > 0 && scriptOption().MatchString(before[len(before)-1])
}
