package input

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	// maxZstdWindow is what the zstd command accepts without --long.
	maxZstdWindow = 1 << 27
	packedBuffer  = 64 << 10
)

// Decompress undoes gzip, zstd, xz or bzip2, whichever the stream starts with, and passes any other stream through.
func Decompress(source io.Reader) (content io.ReadCloser, isPacked bool, err error) {
	// This buffer is small, since a folder may hold very many small files. Larger reads go past it.
	buffered := bufio.NewReader(source)
	packed := func() io.Reader { return bufio.NewReaderSize(buffered, packedBuffer) }
	switch magic, _ := buffered.Peek(10); {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		reader, err := gzip.NewReader(packed())
		return io.NopCloser(reader), true, err
	case isZstd(magic):
		reader, err := zstd.NewReader(packed(), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, true, err
		}
		return reader.IOReadCloser(), true, nil
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ")):
		reader, err := xz.NewReader(packed())
		return io.NopCloser(reader), true, err
	// Text may start with BZh too, so the mark of the first block counts as well.
	case bytes.HasPrefix(magic, []byte("BZh")) && bytes.HasSuffix(magic, []byte("1AY&SY")):
		return io.NopCloser(bzip2.NewReader(packed())), true, nil
	}
	return io.NopCloser(buffered), false, nil
}

// pzstd starts a file with a frame that is to be skipped.
func isZstd(magic []byte) bool {
	return bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")) ||
		len(magic) >= 4 && magic[0]&0xf0 == 0x50 && string(magic[1:4]) == "\x2a\x4d\x18"
}
