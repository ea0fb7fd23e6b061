// Package fatbin lists the GPU code in a .hip_fatbin section: clang's offload bundles, one for each
// source file. Sections can be gigabytes, so only their tables of contents are read.
package fatbin

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const (
	plainMagic      = "__CLANG_OFFLOAD_BUNDLE__"
	compressedMagic = "CCOB"
	alignment       = 4096
	maxEntries      = 1024
	maxIDSize       = 1024
)

// Bundles returns each bundle's targets, such as "gfx90a:xnack-". Bundles without GPU code are left out.
func Bundles(section *io.SectionReader) ([][]string, error) {
	var bundles [][]string
	for offset := int64(0); offset < section.Size(); {
		targets, size, err := readBundle(io.NewSectionReader(section, offset, section.Size()-offset))
		if err != nil {
			return bundles, fmt.Errorf("the bundle at offset %d of .hip_fatbin is malformed: %w", offset, err)
		}
		if len(targets) > 0 {
			bundles = append(bundles, targets)
		}
		offset += (max(size, 1) + alignment - 1) / alignment * alignment
	}
	return bundles, nil
}

// readBundle returns a size of 0 if there is no bundle here, or if its size is not recorded.
func readBundle(rest *io.SectionReader) (targets []string, size int64, err error) {
	var start [32]byte
	_, _ = rest.ReadAt(start[:], 0) // what is missing stays zero, and is no magic
	switch {
	case bytes.HasPrefix(start[:], []byte(plainMagic)):
		targets, size, err = readContents(bufio.NewReader(rest))
	case bytes.HasPrefix(start[:], []byte(compressedMagic)):
		targets, size, err = readCompressed(rest, start)
	}
	if err == nil && (size < 0 || size > rest.Size()) {
		err = errors.New("it reaches beyond the section")
	}
	return targets, size, err
}

func readCompressed(rest *io.SectionReader, header [32]byte) (targets []string, size int64, err error) {
	var headerSize int64
	switch version := binary.LittleEndian.Uint16(header[4:]); version {
	case 1:
		headerSize = 20
	case 2:
		headerSize = 24
		size = int64(binary.LittleEndian.Uint32(header[8:]))
	case 3:
		headerSize = 32
		size = int64(binary.LittleEndian.Uint64(header[8:]))
	default:
		return nil, 0, fmt.Errorf("it has version %d, and rankprof reads 1 to 3", version)
	}
	packed := bufio.NewReader(io.NewSectionReader(rest, headerSize, rest.Size()))
	var plain io.Reader
	if magic, _ := packed.Peek(4); string(magic) == "\x28\xb5\x2f\xfd" {
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
			zstd.WithDecoderMaxWindow(1<<31)); err == nil {
			defer decoder.Close()
			plain = decoder
		}
	} else {
		plain, err = zlib.NewReader(packed)
	}
	if err == nil {
		targets, _, err = readContents(plain)
	}
	return targets, size, err
}

func readContents(bundle io.Reader) (targets []string, end int64, err error) {
	var header struct {
		Magic [len(plainMagic)]byte
		Count uint64
	}
	if err := binary.Read(bundle, binary.LittleEndian, &header); err != nil {
		return nil, 0, err
	}
	if string(header.Magic[:]) != plainMagic || header.Count > maxEntries {
		return nil, 0, errors.New("its header is not a bundle's")
	}
	for range header.Count {
		var entry struct{ Offset, Size, IDSize uint64 }
		if err := binary.Read(bundle, binary.LittleEndian, &entry); err != nil {
			return nil, 0, err
		}
		if entry.IDSize > maxIDSize || entry.Offset|entry.Size >= 1<<60 {
			return nil, 0, errors.New("an entry is too large")
		}
		id := make([]byte, entry.IDSize)
		if _, err := io.ReadFull(bundle, id); err != nil {
			return nil, 0, err
		}
		end = max(end, int64(entry.Offset+entry.Size))
		if entry.Size > 0 {
			if target := targetOf(string(id)); target != "" {
				targets = append(targets, target)
			}
		}
	}
	return targets, end, nil
}

// targetOf reads an id such as hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-.
func targetOf(id string) string {
	if strings.Contains(id, "spirv") {
		return "amdgcnspirv"
	}
	if _, processor, found := strings.Cut(id, "-gfx"); found {
		return "gfx" + processor
	}
	return ""
}
