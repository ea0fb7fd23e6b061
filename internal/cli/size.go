package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/base/words"
)

// byteSize is a flag such as 256M. All units are powers of 1024, as they are for Slurm.
type byteSize int64

var sizePattern = lazy.Regexp(`^([0-9]+(?:\.[0-9]+)?) ?(?:([KMGT])I?)?B?$`)

func (s *byteSize) Set(text string) error {
	match := sizePattern().FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return errors.New("write a size such as 64M or 2GiB")
	}
	size, _ := strconv.ParseFloat(match[1], 64)
	if match[2] != "" {
		size *= float64(int64(1024) << (10 * strings.Index("KMGT", match[2])))
	}
	if size < 1 || size >= 1<<62 {
		return errors.New("the size is out of range")
	}
	*s = byteSize(size)
	return nil
}

func (s *byteSize) String() string { return words.Bytes(int64(*s)) }

func (s *byteSize) Type() string { return "SIZE" }
