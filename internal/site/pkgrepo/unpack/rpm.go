package unpack

import (
	"archive/tar"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"

	"github.com/sassoftware/go-rpmutils"
	"github.com/sassoftware/go-rpmutils/cpio"
)

func openRPM(stream io.Reader) (*archive, error) {
	p, err := rpmutils.ReadRpm(stream)
	if err != nil {
		return nil, err
	}
	id, err := p.Header.GetNEVRA()
	if err != nil {
		return nil, err
	}
	payload, err := p.PayloadReaderExtended()
	if err != nil {
		return nil, err
	}
	entries := &rpmEntries{payload: payload, unlinked: map[int][]string{}}
	return &archive{
		Label: Label{id.Name, id.Version + "-" + id.Release, id.Arch}, fromRoot: true, next: entries.next,
		close: func() error { return nil },
	}, nil
}

// rpmEntries reorders hard links: cpio has the contents with the last name, and tar with the first.
type rpmEntries struct {
	payload  rpmutils.PayloadReader
	unlinked map[int][]string // by inode
	links    []*tar.Header
}

func (r *rpmEntries) next() (*tar.Header, io.Reader, error) {
	if len(r.links) > 0 {
		link := r.links[0]
		r.links = r.links[1:]
		return link, nil, nil
	}
	for {
		file, err := r.payload.Next()
		if err != nil {
			return nil, nil, err
		}
		header := &tar.Header{Name: file.Name(), Mode: int64(file.Mode()), Linkname: file.Linkname(), Typeflag: tar.TypeChar}
		switch file.Mode() &^ 0o7777 {
		case cpio.S_ISDIR:
			header.Typeflag = tar.TypeDir
		case cpio.S_ISLNK:
			header.Typeflag = tar.TypeSymlink
		case cpio.S_ISREG:
			if r.payload.IsLink() {
				r.unlinked[file.Inode()] = append(r.unlinked[file.Inode()], file.Name())
				continue
			}
			header.Typeflag = tar.TypeReg
			header.Size = file.Size()
			for _, name := range r.unlinked[file.Inode()] {
				r.links = append(r.links, &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: file.Name()})
			}
			delete(r.unlinked, file.Inode())
		}
		return header, checked(r.payload, file), nil
	}
}

// checked compares a file with the header's digest, since nothing else notices damage to a payload.
func checked(contents io.Reader, file rpmutils.FileInfo) io.Reader {
	for _, sum := range []hash.Hash{sha256.New(), md5.New()} {
		if len(file.Digest()) == 2*sum.Size() {
			return io.MultiReader(io.TeeReader(contents, sum), digestCheck{sum, file})
		}
	}
	return contents
}

// A digestCheck is an empty reader that fails if what was read before it is wrong.
type digestCheck struct {
	sum  hash.Hash
	file rpmutils.FileInfo
}

func (d digestCheck) Read([]byte) (int, error) {
	if fmt.Sprintf("%x", d.sum.Sum(nil)) != d.file.Digest() {
		return 0, fmt.Errorf("%s does not have the digest that the package gives", d.file.Name())
	}
	return 0, io.EOF
}
