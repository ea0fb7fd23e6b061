// Package regular replaces files in one step, and opens a path only if it leads to a regular file.
// Opening a FIFO waits for a writer, and reading a device may never end.
package regular

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/rankprof/rankprof/internal/base/words"
)

// The causes of this package's own errors. They come within an fs.PathError, as the system's do.
var (
	ErrSpecial  = errors.New("not a regular file")
	ErrTooLarge = errors.New("too large")
)

// Check says what a file is, unless it is a regular one.
func Check(info fs.FileInfo) error {
	kind := "a socket"
	switch mode := info.Mode(); {
	case mode.IsRegular():
		return nil
	case mode.IsDir():
		kind = "a folder"
	case mode&fs.ModeNamedPipe != 0:
		kind = "a FIFO"
	case mode&fs.ModeDevice != 0:
		kind = "a device"
	}
	return fmt.Errorf("it is %s, %w", kind, ErrSpecial)
}

// Open is os.Open for a regular file.
func Open(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if err := Check(info); err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.Open(path)
}

// ReadFile is os.ReadFile for a regular file of up to limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > limit {
		cause := fmt.Errorf("it is %w: %s, and the limit is %s",
			ErrTooLarge, words.Bytes(info.Size()), words.Bytes(limit))
		return nil, &fs.PathError{Op: "read", Path: path, Err: cause}
	}
	// The kernel's files do not tell their size, so the limit is needed again.
	contents := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := contents.ReadFrom(io.LimitReader(file, limit)); err != nil {
		return nil, err
	}
	return contents.Bytes(), nil
}

// Cause takes the path out of an error, for a message that has named it already.
func Cause(err error) error {
	if failure, hasPath := errors.AsType[*fs.PathError](err); hasPath {
		return failure.Err
	}
	if failure, hasPaths := errors.AsType[*os.LinkError](err); hasPaths {
		return failure.Err
	}
	return err
}
