package install

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/base/regular"
)

// A system is a Linux distribution.
type system struct {
	id, version string
	// family is ubuntu, rhel or opensuse: the one whose builds suit it, in that one's numbering. It is "" if there is
	// none.
	family       string
	major, minor int
}

func (s system) String() string { return strings.TrimSuffix(s.id+":"+s.version, ":") }

var families = map[string]string{
	"ubuntu": "ubuntu", "debian": "ubuntu",
	"rhel": "rhel", "redhat": "rhel", "rocky": "rhel", "rockylinux": "rhel", "almalinux": "rhel", "alma": "rhel",
	"centos": "rhel", "ol": "rhel",
	"sles": "opensuse", "sles_hpc": "opensuse", "sle_hpc": "opensuse", "suse": "opensuse", "opensuse": "opensuse",
	"opensuse-leap": "opensuse",
}

var ubuntuSuites = map[int]string{18: "bionic", 20: "focal", 22: "jammy", 24: "noble", 26: "resolute"}

var systemVersion = lazy.Regexp(`^(\d{1,2})(?:(?:\.|-?sp)(\d{1,2}))?(?:\.\d+)*$`)

// newSystem takes the family from like, which is the id or that of a distribution that it derives from.
func newSystem(id, version, like string) system {
	s := system{id: id, version: version}
	match := systemVersion().FindStringSubmatch(version)
	if match == nil {
		return s
	}
	s.major, _ = strconv.Atoi(match[1])
	s.minor, _ = strconv.Atoi(match[2])
	s.family = families[like]
	switch {
	case like == "debian":
		// AMD has Debian 12 use its builds for Ubuntu 22.04, and 13 those for 24.04.
		s.major = 2*s.major - 2
		s.minor = 4
	case s.family == "ubuntu":
		s.major -= s.major % 2
		s.minor = 4
	}
	return s
}

func parseOS(text string) (system, error) {
	id, version, _ := strings.Cut(strings.ToLower(text), ":")
	s := newSystem(id, version, id)
	if s.family == "" {
		return s, fmt.Errorf(
			"--os %q is unknown; write ID:VERSION, such as rocky:9.4, with ubuntu, debian, rhel, rocky, almalinux, "+
				"sles or opensuse", text)
	}
	return s, nil
}

func thisSystem() (system, error) {
	text, err := regular.ReadFile("/etc/os-release", maxInput)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = regular.ReadFile("/usr/lib/os-release", maxInput)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return system{}, fmt.Errorf("%w; name the system with --os, such as rocky:9.4", err)
	}
	return readOSRelease(string(text)), nil
}

// readOSRelease follows os-release(5).
func readOSRelease(text string) system {
	values := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[name] = strings.ToLower(strings.Trim(value, `"'`))
	}
	id := cmp.Or(values["ID"], "linux")
	version := values["VERSION_ID"]
	for major, suite := range ubuntuSuites {
		if values["UBUNTU_CODENAME"] == suite {
			return system{id, version, "ubuntu", major, 4}
		}
	}
	// Only RHEL's and SUSE's derivatives share their numbering.
	likes := strings.Fields(values["ID_LIKE"])
	if n := slices.IndexFunc(likes, func(like string) bool {
		return families[like] != "" && families[like] != "ubuntu"
	}); n >= 0 && families[id] == "" {
		return newSystem(id, version, likes[n])
	}
	return newSystem(id, version, id)
}

// sharesBuildsWith reports whether AMD has the same packages for both.
func (s system) sharesBuildsWith(other system) bool {
	return s.family == other.family && s.major == other.major
}

// builds names the system for which the builds that suit this one are made, as --os takes it.
func (s system) builds() string {
	switch s.family {
	case "":
		return s.String()
	case "ubuntu":
		return fmt.Sprintf("ubuntu:%d.04", s.major)
	}
	return fmt.Sprintf("%s:%d.%d", s.family, s.major, s.minor)
}
