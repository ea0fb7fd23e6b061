package pkgrepo

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"pault.ag/go/debian/control"
	"pault.ag/go/debian/dependency"
	"pault.ag/go/debian/version"

	"github.com/rankprof/rankprof/internal/finding"
)

// AptIndex is the file by which an apt repository is recognised.
func AptIndex(repository Place, suite string) Place {
	return repository.Join("dists", suite, "InRelease")
}

// ReadApt reads the component main of a suite. The error is NotFound if there is no such suite.
func (c *Client) ReadApt(ctx context.Context, repository Place, suite string, trust Trust) (*Index, error) {
	index := &Index{Place: AptIndex(repository, suite), compare: compareDebian}
	text, err := c.readRelease(ctx, index, trust)
	if err != nil {
		return nil, err
	}
	var release struct {
		SHA256 []control.SHA256FileHash `delim:"\n" strip:"\n\r\t "`
		SHA512 []control.SHA512FileHash `delim:"\n" strip:"\n\r\t "`
	}
	if err := control.Unmarshal(&release, bytes.NewReader(text)); err != nil {
		return nil, damagedIndex(index.Place, err)
	}
	var lists []Package
	for _, ending := range []string{".gz", ".xz", ".zst", ".bz2", ""} {
		name := "main/binary-amd64/Packages" + ending
		list := Package{Place: index.Place.Join("..", name)}
		for _, file := range release.SHA256 {
			if file.Filename == name {
				list.SHA256 = file.Hash
			}
		}
		for _, file := range release.SHA512 {
			if file.Filename == name {
				list.sha512 = file.Hash
			}
		}
		lists = append(lists, list)
	}
	if text, err = c.readListed(ctx, index.Place, lists); err != nil {
		return nil, err
	}
	if index.Entries, err = parsePackages(repository, text); err != nil {
		return nil, damagedIndex(index.Place, err)
	}
	return index, nil
}

func (c *Client) readRelease(ctx context.Context, index *Index, trust Trust) (text []byte, err error) {
	file, err := c.Read(ctx, index.Place)
	if finding.Is(err, NotFound) {
		older, signer, olderErr := c.readSigned(ctx, index.Place.Join("../Release"), ".gpg", trust)
		if finding.Is(olderErr, NotFound) {
			return nil, err
		}
		index.Place = index.Place.Join("../Release")
		index.Signer = signer
		return older, olderErr
	} else if err != nil {
		return nil, err
	}
	keys, err := trust()
	if err == nil {
		text, index.Signer, err = keys.checkInline(index.Place, file)
	}
	return text, err
}

// parsePackages takes fields as text, so that one package's odd version or dependency does not spoil the list.
func parsePackages(repository Place, text []byte) ([]Entry, error) {
	reader, err := control.NewParagraphReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF"))), nil)
	if err != nil {
		return nil, err
	}
	paragraphs, err := reader.All()
	var entries []Entry
	for _, paragraph := range paragraphs {
		field := func(name string) string { return strings.TrimSpace(paragraph.Values[name]) }
		if field("Package") == "" || field("Filename") == "" {
			return nil, errors.New("its list has an entry without Package or Filename")
		}
		if architecture := field("Architecture"); architecture != "amd64" && architecture != "all" {
			continue
		}
		e := Entry{Package: Package{
			Name: field("Package"), Version: field("Version"), Place: repository.Join(field("Filename")),
			Size: sizeOf(field("Size"), 1), UnpackedSize: sizeOf(field("Installed-Size"), 1024), SHA256: field("SHA256"),
			sha512: field("SHA512"),
		}}
		e.Needs = append(relations(field("Pre-Depends")), relations(field("Depends"))...)
		for _, names := range relations(field("Provides")) {
			e.Provides = append(e.Provides, names...)
		}
		entries = append(entries, e)
	}
	return entries, err
}

// relations leaves out versions: a repository is for one ROCm, and its packages fit each other.
func relations(field string) (all [][]string) {
	parsed, err := dependency.Parse(field)
	if err != nil {
		return nil
	}
	for _, relation := range parsed.Relations {
		var names []string
		for _, possibility := range relation.Possibilities {
			names = append(names, possibility.Name)
		}
		all = append(all, names)
	}
	return all
}

func compareDebian(a, b string) int {
	first, _ := version.Parse(a)
	second, _ := version.Parse(b)
	return version.Compare(first, second)
}
