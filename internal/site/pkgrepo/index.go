package pkgrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rankprof/rankprof/internal/base/input"
	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/finding"
)

// Entry is a package in an index.
type Entry struct {
	Package
	// Needs has one list of alternatives for each dependency.
	Needs [][]string
	// Provides are its further names. In an rpm index they include the sonames of its libraries.
	Provides []string
}

// Index is a repository's list of packages for x86-64, whose signature has been checked.
type Index struct {
	Place   Place
	Signer  string // a fingerprint
	Entries []Entry
	// compare orders versions by the package manager's rules.
	compare func(a, b string) int
}

// Trust returns the keys that may sign. It is asked only once an index has been found.
type Trust func() (Keys, error)

var twinEnding = lazy.Regexp(`\d{1,2}\.\d+\.\d+$`)

// PlainName drops the ROCm version from the name of a package's twin for side-by-side installs, such as comgr6.4.3.
func PlainName(name string) string { return twinEnding().ReplaceAllString(name, "") }

// Providers lists the packages that have a name, or else those that provide it. The best comes first.
func (x *Index) Providers(name string) []Entry {
	var named, providing []Entry
	for _, e := range x.Entries {
		if PlainName(e.Name) == PlainName(name) {
			named = append(named, e)
		} else if slices.Contains(e.Provides, name) {
			providing = append(providing, e)
		}
	}
	if len(named) == 0 {
		named = providing
	}
	// Variants such as -asan and -rpath have the longer names.
	slices.SortStableFunc(named, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), x.compare(b.Version, a.Version))
	})
	return named
}

// Check refuses an entry that could not be fetched safely.
func (x *Index) Check(e Entry) error {
	switch {
	case !e.HasChecksum():
		return finding.Fail(BadChecksum, "%s gives no SHA-256 or SHA-512 checksum for %s", x.Place,
			e.Name).Cure("Ask the mirror's owner to index it again with SHA-256.")
	case !filepath.IsLocal(e.Path):
		return damagedIndex(x.Place, fmt.Errorf("it places %s outside the repository", e.Name))
	}
	return nil
}

// readListed returns the first of the files that exists, verified and decompressed.
func (c *Client) readListed(ctx context.Context, index Place, files []Package) ([]byte, error) {
	err := damagedIndex(index, errors.New("it gives no SHA-256 or SHA-512 checksum of a list of packages for x86-64"))
	for _, listed := range files {
		if !listed.HasChecksum() || !filepath.IsLocal(listed.Path) {
			continue
		}
		var packed []byte
		if packed, err = c.Read(ctx, listed.Place); finding.Is(err, NotFound) {
			// The repository exists, so this must not pass for the lack of one.
			err = finding.Fail(DownloadFailed, "%v", err).Cure(incomplete)
			continue
		} else if err != nil {
			return nil, err
		}
		if err := listed.verify(bytes.NewReader(packed)); err != nil {
			return nil, err
		}
		var text []byte
		stream, _, err := input.Decompress(bytes.NewReader(packed))
		if err == nil {
			text, err = readBounded(stream)
			_ = stream.Close()
		}
		if err != nil {
			return nil, damagedIndex(listed.Place, err)
		}
		return text, nil
	}
	return nil, err
}

// readSigned returns a file that has its signature beside it.
func (c *Client) readSigned(
	ctx context.Context, place Place, ending string, trust Trust,
) (text []byte, signer string, err error) {
	if text, err = c.Read(ctx, place); err != nil {
		return nil, "", err
	}
	signature, err := c.Read(ctx, Place{place.Origin, place.Path + ending})
	if finding.Is(err, NotFound) {
		return nil, "", unsigned(place)
	} else if err != nil {
		return nil, "", err
	}
	keys, err := trust()
	if err == nil {
		signer, err = keys.checkDetached(place, text, signature)
	}
	return text, signer, err
}
