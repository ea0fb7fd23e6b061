// Package unpack takes the files out of packages and archives, and runs nothing that they hold.
package unpack

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rankprof/rankprof/internal/base/input"
	"github.com/rankprof/rankprof/internal/base/lazy"
)

// Label is what an archive says of itself. A plain tar file says nothing.
type Label struct{ Name, Version, Architecture string }

// An archive is any of the formats, seen as a tar file.
type archive struct {
	Label
	// fromRoot is for packages, whose paths start at the system's root.
	fromRoot bool
	next     func() (*tar.Header, io.Reader, error)
	close    func() error
}

var errUnknownFormat = errors.New("it is no .deb, .rpm, CPack installer or tar file")

// withArchive opens a file by its contents, whatever its name.
func withArchive(path string, use func(a *archive, size int64) error) (err error) {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() {
		_ = file.Close()
		// The readers of deb and rpm trust the offsets in a header.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("it is malformed (%v)", fault)
		}
	}()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var a *archive
	stream := bufio.NewReaderSize(file, 1<<16)
	switch magic, _ := stream.Peek(8); {
	case bytes.HasPrefix(magic, []byte("!<arch>\n")):
		a, err = openDeb(stream)
	case bytes.HasPrefix(magic, []byte("\xed\xab\xee\xdb")):
		a, err = openRPM(stream)
	case bytes.HasPrefix(magic, []byte("#!")):
		a, err = openInstaller(stream)
	default:
		a, err = openTar(stream)
	}
	if err != nil {
		return err
	}
	defer func() { _ = a.close() }()
	return use(a, info.Size())
}

// Inspect reads an archive's label.
func Inspect(path string) (label Label, err error) {
	err = withArchive(path, func(a *archive, _ int64) error {
		label = a.Label
		_, _, err := a.next()
		return err
	})
	return label, err
}

// tarEntries reads a stream to its end, since the compression's own checksum comes after the last entry.
func tarEntries(entries *tar.Reader, stream io.Reader) func() (*tar.Header, io.Reader, error) {
	const maxPadding = 16 << 20
	return func() (*tar.Header, io.Reader, error) {
		header, err := entries.Next()
		if err == io.EOF {
			if _, err := io.CopyN(io.Discard, stream, maxPadding); err != nil {
				return nil, nil, err
			}
		}
		return header, entries, err
	}
}

func openTar(packed io.Reader) (*archive, error) {
	stream, _, err := input.Decompress(packed)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(stream)
	const magicAt = 257
	if start, _ := buffered.Peek(magicAt + 5); len(start) <= magicAt || string(start[magicAt:]) != "ustar" {
		_ = stream.Close()
		return nil, errUnknownFormat
	}
	return &archive{next: tarEntries(tar.NewReader(buffered), buffered), close: stream.Close}, nil
}

// CPack's header names the file as it was made, whatever it is called now.
var installerName = lazy.Regexp(`^\s*toplevel="\$\{toplevel\}/([^"]+)"`)

// openInstaller skips the script of CPack's STGZ generator, which ends with a comment and a rule.
func openInstaller(stream *bufio.Reader) (*archive, error) {
	const maxLines = 20000 // it quotes the licence
	var name string
	for range maxLines {
		line, err := stream.ReadSlice('\n')
		if err != nil {
			break
		}
		if match := installerName().FindSubmatch(line); match != nil {
			name = string(match[1])
		}
		if magic, _ := stream.Peek(2); string(magic) == "\x1f\x8b" &&
			(strings.HasPrefix(string(line), "#") || len(line) == 1) {
			a, err := openTar(stream)
			if err == nil {
				a.Name = name
			}
			return a, err
		}
	}
	return nil, errUnknownFormat
}
