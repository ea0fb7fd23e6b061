package ingest

import (
	"slices"
	"strings"
	"unicode"

	"github.com/rankprof/rankprof/internal/base/redact"
)

// withoutSecrets is the way in for every command line that another tool, or an earlier summary, has stored.
func withoutSecrets(command []string) []string {
	command = startOf(command)
	// Most tools store one text, which their readers split at blanks. A quoted secret may have some in it.
	hasBlank := func(word string) bool { return word == "" || strings.ContainsFunc(word, unicode.IsSpace) }
	if len(command) > 0 && !slices.ContainsFunc(command, hasBlank) {
		command = strings.Fields(redact.Text(strings.Join(command, " ")))
	}
	return redact.Command(command)
}

// longestCommand bounds the search for secrets, which is slow. The longest training commands have half of it.
const longestCommand = 16 << 10

// startOf cuts only between words, since a part of a secret might not be recognised.
func startOf(command []string) []string {
	size := 0
	for i, word := range command {
		size += len(word) + 1
		if size > longestCommand {
			return append(command[:i:i], "...")
		}
	}
	return command
}
