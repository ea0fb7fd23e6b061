package pkgrepo

import (
	"cmp"
	"context"
	"encoding/xml"
	"strings"

	"github.com/sassoftware/go-rpmutils"
)

// RPMIndex is the file by which an rpm repository is recognised.
func RPMIndex(repository Place) Place { return repository.Join("repodata/repomd.xml") }

// rpmFile is how both repomd.xml and primary.xml refer to a file.
type rpmFile struct {
	Checksum struct {
		Type  string `xml:"type,attr"`
		Value string `xml:",chardata"`
	} `xml:"checksum"`
	Location struct {
		Href string `xml:"href,attr"`
	} `xml:"location"`
}

func (f rpmFile) in(repository Place) Package {
	p := Package{Place: repository.Join(f.Location.Href)}
	switch sum := strings.TrimSpace(f.Checksum.Value); f.Checksum.Type {
	case "sha256":
		p.SHA256 = sum
	case "sha512":
		p.sha512 = sum
	}
	return p
}

type rpmName struct {
	Name string `xml:"name,attr"`
}

// plain turns libamd_smi.so.25()(64bit) into the soname.
func (n rpmName) plain() string {
	if name, _, _ := strings.Cut(n.Name, "("); strings.Contains(name, ".so") {
		return name
	}
	return strings.TrimSuffix(n.Name, "(x86-64)")
}

// alternatives also reads the simplest boolean dependency, (a or b >= 1).
func (n rpmName) alternatives() (names []string) {
	for choice := range strings.SplitSeq(strings.TrimPrefix(n.Name, "("), " or ") {
		name, _, _ := strings.Cut(choice, " ")
		if strings.HasPrefix(n.Name, "(") && !strings.Contains(name, "(") {
			name = strings.TrimRight(name, ")")
		}
		names = append(names, rpmName{name}.plain())
	}
	return names
}

type rpmPackage struct {
	rpmFile
	Name    string `xml:"name"`
	Arch    string `xml:"arch"`
	Version struct {
		Version string `xml:"ver,attr"`
		Release string `xml:"rel,attr"`
	} `xml:"version"`
	Size struct {
		Package   string `xml:"package,attr"`
		Installed string `xml:"installed,attr"`
	} `xml:"size"`
	Provides []rpmName `xml:"format>provides>entry"`
	Requires []rpmName `xml:"format>requires>entry"`
}

// ReadRPM reads an rpm repository. The error is NotFound if there is none.
func (c *Client) ReadRPM(ctx context.Context, repository Place, trust Trust) (*Index, error) {
	index := &Index{Place: RPMIndex(repository), compare: compareRPM}
	text, signer, err := c.readSigned(ctx, index.Place, ".asc", trust)
	if err != nil {
		return nil, err
	}
	var top struct {
		Data []struct {
			rpmFile
			Type string `xml:"type,attr"`
		} `xml:"data"`
	}
	if err := xml.Unmarshal(text, &top); err != nil {
		return nil, damagedIndex(index.Place, err)
	}
	var lists []Package
	for _, data := range top.Data {
		if data.Type == "primary" {
			lists = append(lists, data.in(repository))
		}
	}
	if text, err = c.readListed(ctx, index.Place, lists); err != nil {
		return nil, err
	}
	if index.Entries, err = parsePrimary(repository, text); err != nil {
		return nil, damagedIndex(index.Place, err)
	}
	index.Signer = signer
	return index, nil
}

func parsePrimary(repository Place, text []byte) (entries []Entry, err error) {
	var primary struct {
		Packages []rpmPackage `xml:"package"`
	}
	if err := xml.Unmarshal(text, &primary); err != nil {
		return nil, err
	}
	for _, p := range primary.Packages {
		if p.Arch != "x86_64" && p.Arch != "noarch" {
			continue
		}
		e := Entry{Package: p.in(repository)}
		e.Name = p.Name
		e.Version = p.Version.Version + "-" + p.Version.Release
		e.Size, e.UnpackedSize = sizeOf(p.Size.Package, 1), sizeOf(p.Size.Installed, 1)
		for _, provided := range p.Provides {
			e.Provides = append(e.Provides, provided.plain())
		}
		for _, required := range p.Requires {
			e.Needs = append(e.Needs, required.alternatives())
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func compareRPM(a, b string) int {
	versionA, releaseA, _ := strings.Cut(a, "-")
	versionB, releaseB, _ := strings.Cut(b, "-")
	return cmp.Or(rpmutils.Vercmp(versionA, versionB), rpmutils.Vercmp(releaseA, releaseB))
}
