// Package anyfile tells a recording's format by its first bytes, and hands it to that format's reader.
package anyfile

import (
	"github.com/rankprof/rankprof/internal/base/input"
	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/read/format/chrometrace"
	"github.com/rankprof/rankprof/internal/read/format/jsonscan"
	"github.com/rankprof/rankprof/internal/read/format/perfetto"
	"github.com/rankprof/rankprof/internal/read/format/rccltests"
	"github.com/rankprof/rankprof/internal/read/format/rocprofcsv"
	"github.com/rankprof/rankprof/internal/read/format/sdkjson"
	"github.com/rankprof/rankprof/internal/read/format/sqlitedb"
	"github.com/rankprof/rankprof/internal/read/format/timemory"
)

type reader struct {
	recognises func(head []byte) bool
	read       func(*input.File, format.Options) *format.File
}

var (
	binaryReaders = []reader{{sqlitedb.Recognises, sqlitedb.Read}, {perfetto.Recognises, perfetto.Read}}
	textReaders   = []reader{
		{sdkjson.Recognises, sdkjson.Read},
		{timemory.Recognises, timemory.Read},
		{chrometrace.Recognises, chrometrace.Read},
		{rccltests.Recognises, rccltests.Read},
		{func(head []byte) bool { return !jsonscan.Starts(head) }, rocprofcsv.Read},
	}
)

// Read returns nil if the file is no recording.
func Read(in *input.File, options format.Options) *format.File {
	for _, r := range binaryReaders {
		if r.recognises(in.Head) {
			return r.read(in, options)
		}
	}
	if !in.AsText() {
		return nil
	}
	for _, r := range textReaders {
		if !r.recognises(in.Head) {
			continue
		}
		file := r.read(in, options)
		if file != nil {
			file.Note(in.Holes())
		}
		return file
	}
	return nil
}
