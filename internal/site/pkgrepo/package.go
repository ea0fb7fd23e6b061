// Package pkgrepo reads signed apt and rpm indexes, and fetches files from a server or a folder.
package pkgrepo

import (
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// A Place is a file or folder in a repository. A mirror has another Origin and the same Path.
type Place struct {
	Origin string `json:"origin"` // a URL or an absolute folder
	Path   string `json:"path"`
}

// Join goes further down.
func (p Place) Join(parts ...string) Place {
	return Place{p.Origin, path.Join(p.Path, path.Join(parts...))}
}

// IsLocal reports whether no server is needed.
func (p Place) IsLocal() bool { return filepath.IsAbs(p.Origin) }

func (p Place) String() string {
	if p.IsLocal() {
		return filepath.Join(p.Origin, p.Path)
	}
	return p.Origin + (&url.URL{Path: "/" + p.Path}).EscapedPath()
}

// Package is a file to install.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Place
	Size         *int64 `json:"size"`
	UnpackedSize *int64 `json:"unpacked_size"`
	// SHA256 is empty if the source publishes none, until the file has been fetched.
	SHA256 string `json:"sha256,omitempty"`
	sha512 string
}

// Stored gives the package as records and lock files keep it.
func (p Package) Stored() toolstore.Package {
	return toolstore.Package{
		Name: p.Name, Version: p.Version, Origin: p.Origin, Path: p.Path,
		Size: p.Size, UnpackedSize: p.UnpackedSize, SHA256: p.SHA256,
	}
}

// FromStored undoes Stored.
func FromStored(p toolstore.Package) Package {
	return Package{
		Name: p.Name, Version: p.Version, Place: Place{p.Origin, p.Path},
		Size: p.Size, UnpackedSize: p.UnpackedSize, SHA256: p.SHA256,
	}
}

// File is the name of the package's file.
func (p Package) File() string { return path.Base(p.Path) }

// HasChecksum reports whether fetching the package verifies it.
func (p Package) HasChecksum() bool { return p.SHA256 != "" || p.sha512 != "" }

// AMD ends a package's upstream version with major × 10000 + minor × 100 + patch.
var stamp = lazy.Regexp(`^[^-]*\.([5-9]|1\d)([01]\d)(0\d)(?:[-~]|$)`)

// BuiltFor reads the ROCm from a package's version, such as 1.0.0.60403-128~22.04. It may be unknown.
func BuiltFor(version string) rocm.Version {
	match := stamp().FindStringSubmatch(version)
	if match == nil {
		return rocm.Version{}
	}
	return rocm.ParseVersion(strings.Join(match[1:], "."))
}

func sizeOf(digits string, unit int64) *int64 {
	if n, err := strconv.ParseInt(digits, 10, 50); err == nil && n >= 0 {
		return new(n * unit)
	}
	return nil
}

// The kinds of failure that fetching has.
const (
	NotFound       finding.ID = "not-found"
	DownloadFailed finding.ID = "download-failed"
	BadChecksum    finding.ID = "bad-checksum"
	BadSignature   finding.ID = "bad-signature"
)
