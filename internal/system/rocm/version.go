// Package rocm knows ROCm: its releases, its installs and its GPUs. doctor and explain share these facts.
package rocm

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/rankprof/rankprof/internal/base/lazy"
)

// Version is a release number. The zero Version is unknown.
type Version struct{ Major, Minor, Patch int }

var versionPattern = lazy.Regexp(`(\d{1,4})\.(\d{1,4})(?:\.(\d{1,9}))?`)

// ParseVersion reads the first X.Y or X.Y.Z in a text.
func ParseVersion(text string) Version {
	match := versionPattern().FindStringSubmatch(text)
	if match == nil {
		return Version{}
	}
	return Version{number(match[1]), number(match[2]), number(match[3])}
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// IsKnown reports whether the version was found.
func (v Version) IsKnown() bool { return v != Version{} }

// Release drops the patch level.
func (v Version) Release() Version { return Version{v.Major, v.Minor, 0} }

// Compare orders versions.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor), cmp.Compare(v.Patch, other.Patch))
}

// AtLeast is false for an unknown version.
func (v Version) AtLeast(major, minor, patch int) bool {
	return v.Compare(Version{major, minor, patch}) >= 0
}

// Before is false for an unknown version.
func (v Version) Before(major, minor, patch int) bool {
	return v.IsKnown() && !v.AtLeast(major, minor, patch)
}

// Short writes X.Y.
func (v Version) Short() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

func (v Version) String() string {
	if !v.IsKnown() {
		return "(version unknown)"
	}
	return fmt.Sprintf("%s.%d", v.Short(), v.Patch)
}

// MarshalText writes X.Y.Z, or nothing for an unknown version.
func (v Version) MarshalText() ([]byte, error) {
	if !v.IsKnown() {
		return nil, nil
	}
	return []byte(v.String()), nil
}

// UnmarshalText reads what MarshalText wrote.
func (v *Version) UnmarshalText(text []byte) error {
	*v = ParseVersion(string(text))
	if len(text) > 0 && !v.IsKnown() {
		return fmt.Errorf("%q is no version", text)
	}
	return nil
}
