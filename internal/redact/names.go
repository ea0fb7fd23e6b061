package redact

import (
	"slices"
	"strings"
	"unicode"
)

var (
	// A word that ends in one of these marks a secret wherever it stands in a name, as in PGPASSWORD or TOKEN_READ.
	secretEndings = []string{
		"token", "secret", "secrets", "password", "passwd", "passphrase", "apikey", "accesskey", "secretkey", "authkey",
		"credential", "credentials", "authorization", "cookie", "webhook", "jwt",
	}
	// These have other meanings too, and mark a secret only as a name's last word.
	secretLastWords = []string{"key", "pass", "pw", "auth", "cred", "creds", "sig", "signature", "pat", "dsn", "bearer"}
	// These say that a "key" is a secret.
	keyKinds = []string{"api", "access", "private", "license", "licence", "account", "wandb", "openai"}
	// Training scripts have many options about a text's tokens, and an option may only say where a secret is.
	harmlessWords = []string{
		"max", "min", "num", "per", "eos", "bos", "pad", "mask", "count", "length", "size", "type", "dispatcher", "loss",
		"file", "path", "dir", "sock", "stdin", "so",
	}
)

// isSecretName reports whether the value of a variable, an option or a key is to be hidden.
func isSecretName(name string) bool {
	words := wordsOf(name)
	if len(words) == 0 || hasAny(words, harmlessWords) {
		return false
	}
	last := words[len(words)-1]
	return namesSecret(words) || slices.Contains(secretLastWords, last) || last == "pwd" && name != "PWD"
}

// isClearlySecretName leaves out the names that are common words.
func isClearlySecretName(name string) bool { return namesSecret(wordsOf(name)) }

func namesSecret(words []string) bool {
	for _, word := range words {
		if slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) }) {
			return true
		}
	}
	return slices.Contains(words, "key") && hasAny(words, keyKinds)
}

func hasAny(words, wanted []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

// wordsOf splits HF_TOKEN2, --api-key, +wandb.api_key and apiKey into lower-case words. What is no name has none.
func wordsOf(name string) (words []string) {
	start, previous := 0, ' '
	for i, r := range name + "_" {
		isLetter := unicode.IsLetter(r)
		if !isLetter && !unicode.IsDigit(r) && !strings.ContainsRune("_-.+", r) {
			return nil
		}
		if unicode.IsLetter(previous) && (!isLetter || unicode.IsUpper(r) && unicode.IsLower(previous)) {
			words = append(words, strings.ToLower(name[start:i]))
			start = i
		}
		if !unicode.IsLetter(previous) {
			start = i
		}
		previous = r
	}
	return words
}
