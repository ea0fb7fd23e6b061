package rundir

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// openRegular refuses pipes and devices, on which a reader could wait for ever.
func openRegular(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: errors.New("not a regular file")}
	}
	return file, nil
}

// withoutByteOrderMark skips what some editors put at the start of a file that they save.
func withoutByteOrderMark(file io.Reader) io.Reader {
	const mark = "\uFEFF"
	reader := bufio.NewReader(file)
	if start, _ := reader.Peek(len(mark)); string(start) == mark {
		_, _ = reader.Discard(len(mark))
	}
	return reader
}
