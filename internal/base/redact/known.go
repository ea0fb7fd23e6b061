package redact

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// learned replaces ownSecrets once Learn has added to them.
var learned atomic.Pointer[[]string]

func knownSecrets() []string {
	if secrets := learned.Load(); secrets != nil {
		return *secrets
	}
	return ownSecrets()
}

// Fingerprints describes the known secrets on a line, for a process that gets the line without the variables.
// A fingerprint is a length and a checksum of 24 bits, which is too little to give the secret away.
func Fingerprints(args []string) (prints []string) {
	line := strings.Join(args, " ")
	for _, secret := range knownSecrets() {
		if strings.Contains(line, secret) {
			prints = append(prints, fmt.Sprintf("%d-%d", len(secret), checksum([]byte(secret))))
		}
	}
	return prints
}

// Learn finds the secrets on a line by their fingerprints, and has them hidden from now on.
func Learn(prints, args []string) {
	secrets := slices.Clone(knownSecrets())
	line := []byte(strings.Join(args, " "))
	for _, fingerprint := range prints {
		var size, sum uint
		if _, err := fmt.Sscanf(fingerprint, "%d-%d", &size, &sum); err != nil || size == 0 {
			continue
		}
		for rest := line; uint(len(rest)) >= size; rest = rest[1:] {
			if checksum(rest[:size]) == sum && !slices.Contains(secrets, string(rest[:size])) {
				secrets = append(secrets, string(rest[:size]))
			}
		}
	}
	learned.Store(new(longestFirst(secrets)))
}

func checksum(text []byte) uint { return uint(crc32.ChecksumIEEE(text) >> 8) }

// ownSecrets lists the values of this process's secret variables, which a shell may have put anywhere on a line.
var ownSecrets = sync.OnceValue(func() []string { return secretValues(os.Environ()) })

func secretValues(env []string) (secrets []string) {
	const shortest = 8 // a shorter value would match by chance
	for _, setting := range env {
		name, value, _ := strings.Cut(setting, "=")
		if password := urlPassword(value); password != "" {
			value = password
		} else if !isSecret(name, value) {
			continue
		}
		if len(value) >= shortest && value[0] != '/' && !strings.Contains(Mark, value) {
			secrets = append(secrets, value)
		}
	}
	return longestFirst(secrets)
}

// longestFirst is for secrets of which one is a part of another.
func longestFirst(secrets []string) []string {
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
