// Package redact takes tokens and passwords out of whatever rankprof stores or shows.
//
// A secret is recognised in four ways: by the name that it is given to (HF_TOKEN=x, --api-key x), by its
// place in a URL, by the prefix that its issuer gives it, and by being the value of a secret variable of
// this process. Hiding too much costs a detail of a report, so doubtful cases are hidden.
package redact

import (
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/rankprof/rankprof/internal/lazy"
)

// Mark stands where a secret stood. It needs no quoting in a shell, a URL or JSON.
const Mark = "REDACTED"

// Command returns a command line without its secrets.
func Command(args []string) []string {
	clean := slices.Clone(args)
	for i, arg := range args {
		name, _, isAssignment := strings.Cut(arg, "=")
		switch {
		case isSecretValue(args[:i], arg):
			clean[i] = Mark
		case isAssignment && isSecretName(name) && !isShellScript(args[:i]):
			clean[i] = Text(name) + "=" + Mark
		default:
			clean[i] = Text(arg)
		}
	}
	return clean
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
	case strings.HasPrefix(last, "-"):
		return isSecretName(last)
	case len(before) < 2:
		return false
	}
	switch before[len(before)-2] {
	case "-env", "-genv", "--env", "--genv", "--setenv": // Hydra and bubblewrap take a name and a value
		return isSecretName(last) && !strings.HasPrefix(arg, "-")
	case "wandb":
		return last == "login"
	}
	return false
}

// isShellScript reports whether the next argument is a whole script, as after `sh -c` or `bash -lc`.
func isShellScript(before []string) bool {
	return len(before) > 0 && scriptOption().MatchString(before[len(before)-1])
}

var (
	scriptOption    = lazy.Regexp(`^(-[a-z]{0,3}c|--wrap)$`)
	userAndPassword = lazy.Regexp(`^[^\s:/]*[^\s:/\d][^\s:/]*:[^/]`)
	// The second form is a password with a slash in it, which a port and a path must not be taken for.
	urlUser = lazy.Regexp(`://(?:[^/\s"']*|[^/\s:@"']+:\d*[^\d/\s"'@][^\s"'@]*)@(sha256:)?`)
	// Hugging Face, GitHub, GitLab, OpenAI and Anthropic, Slack, AWS, Weights & Biases, and JSON web tokens.
	issuedToken = lazy.Regexp(`\b(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}` +
		`|sk-[\w-]{32,}|xox[abprs]-[\w-]{20,}|A[KS]IA[A-Z0-9]{16}\b|wandb_v1_\w{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)`)
	namedValue    = lazy.Regexp(`(-{0,2}[A-Za-z][\w.-]*)(?:(?:\\?["'])?([ \t]*[=:][ \t]*|[ \t]+)|["'](,) ?)`)
	loginArgument = lazy.Regexp(`(\s(?:-u|--user)[ =]["']?)[^\s:/"']*[^\s:/"'\d][^\s:/"']*:[^\s/"'][^\s"']*` +
		`|(\bwandb login (?:--relogin )?)\w[^\s;&|"']*`)
	// An unquoted value ends at a blank, or where the next of several settings begins.
	value = lazy.Regexp(`^((?:(?i:bearer|basic|token)[ \t]+)?(?:\\"(?:[^"\\]|\\[^"])*\\"|"(?:[^"\\]|\\.)*"|'[^']*'))` +
		`|^((?:(?i:bearer|basic|token)[ \t]+)?["']?[^\s"']+?)(?:[,&;][\w.-]+=|[\s"']|$)`)
)

// Text returns free text without its secrets: a script, a URL, a message or a line of a log.
func Text(text string) string {
	for _, secret := range ownSecrets() {
		text = strings.ReplaceAll(text, secret, Mark)
	}
	text = issuedToken().ReplaceAllLiteralString(text, Mark)
	if strings.Contains(text, "://") {
		text = urlUser().ReplaceAllStringFunc(text, hideUser)
	}
	text = loginArgument().ReplaceAllString(text, "${1}${2}"+Mark)
	return hideNamedValues(text)
}

func hideUser(match string) string {
	if strings.HasSuffix(match, "@sha256:") { // an image's digest
		return match
	}
	return "://" + Mark + "@"
}

func hideNamedValues(text string) string {
	var clean strings.Builder
	for {
		found := namedValue().FindStringSubmatchIndex(text)
		if found == nil {
			return clean.String() + text
		}
		name, separator := text[found[2]:found[3]], "" // a comma, as in a printed list of arguments, is like a blank
		if found[4] >= 0 {
			separator = strings.TrimSpace(text[found[4]:found[5]])
		}
		clean.WriteString(text[:found[1]])
		text = text[found[1]:]
		if size := secretSize(name, separator, text); size > 0 {
			clean.WriteString(quotedLike(text[:size]))
			text = text[size:]
		}
	}
}

// secretSize says how many bytes at the start of rest are the secret value of a name, if any are.
func secretSize(name, separator, rest string) int {
	isOption := strings.HasPrefix(name, "-")
	switch {
	case separator == "" && (!isOption || strings.HasPrefix(rest, "--")):
		return 0
	case separator == ":" && (!isClearlySecretName(name) || strings.HasPrefix(rest, ":")):
		return 0 // prose and C++ have colons too
	case !isSecretName(name):
		return 0
	}
	found := value().FindStringSubmatchIndex(rest)
	if found == nil {
		return 0
	}
	return max(found[3], found[5])
}

// quotedLike returns the mark within a secret's own quotes, so that the JSON or the script around it stays whole.
func quotedLike(secret string) string {
	for _, quote := range []string{`\"`, `"`, `'`} {
		if len(secret) >= 2*len(quote) && strings.HasPrefix(secret, quote) && strings.HasSuffix(secret, quote) {
			return quote + Mark + quote
		}
	}
	return Mark
}

// ownSecrets lists the values of this process's secret variables, which a shell may have put anywhere on a line.
var ownSecrets = sync.OnceValue(func() []string { return secretValues(os.Environ()) })

func secretValues(env []string) (secrets []string) {
	const shortest = 8 // a shorter value would match by chance
	for _, setting := range env {
		name, value, _ := strings.Cut(setting, "=")
		if password := urlPassword(value); password != "" {
			value = password
		} else if !isSecretName(name) {
			continue
		}
		if len(value) >= shortest && value[0] != '/' && !strings.Contains(Mark, value) {
			secrets = append(secrets, value)
		}
	}
	// One may be a part of another.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

// urlPassword is for variables such as https_proxy, whose value a tool may print without its scheme.
func urlPassword(value string) string {
	if !strings.Contains(value, "@") {
		return ""
	}
	address, err := url.Parse(value)
	if err != nil {
		return ""
	}
	password, _ := address.User.Password()
	return password
}
