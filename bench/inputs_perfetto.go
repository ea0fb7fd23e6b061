package main

import (
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protowire"
)

// A protoField is one of a message's, with its number or its bytes.
type protoField struct {
	id     protowire.Number
	number uint64
	bytes  []byte
}

// rewritten copies a message of protocol buffers, and lets change have its numbers and nested messages on the way.
func rewritten(message []byte, change func(*protoField)) (out []byte) {
	for len(message) > 0 {
		id, kind, length := protowire.ConsumeField(message)
		must(protowire.ParseError(length))
		content := message[protowire.SizeTag(id):length]
		message = message[length:]
		out = protowire.AppendTag(out, id, kind)
		f := &protoField{id: id}
		switch kind {
		case protowire.VarintType:
			f.number, _ = protowire.ConsumeVarint(content)
			change(f)
			out = protowire.AppendVarint(out, f.number)
		case protowire.BytesType:
			f.bytes, _ = protowire.ConsumeBytes(content)
			change(f)
			out = protowire.AppendBytes(out, f.bytes)
		default:
			out = append(out, content...)
		}
	}
	return out
}

// within applies change to the fields at the end of a path of ids.
func within(change func(*protoField), path ...protowire.Number) func(*protoField) {
	if len(path) == 0 {
		return change
	}
	return func(f *protoField) {
		if f.id == path[0] {
			f.bytes = rewritten(f.bytes, within(change, path[1:]...))
		}
	}
}

// repeatPackets copies a Perfetto trace of rocprofv3 again and again, each time with later ids and times.
// The trace must be of one thread, and shorter than a minute.
func repeatPackets(folder string, times int, pattern string) {
	// From perfetto_trace.proto.
	const packet, timestamp, event, interned = 1, 8, 11, 12
	const annotation, nameID, unsigned = 4, 1, 3
	const annotationNames, name = 3, 2
	steps := map[string]uint64{"begin_ns": 60e9, "end_ns": 60e9, "corr_id": 1e6}
	trace := value(os.ReadFile(recording(pattern)))
	var id uint64
	names := map[uint64]string{}
	rewritten(trace, within(func(f *protoField) {
		if f.id == name {
			names[id] = string(f.bytes)
		}
		id = f.number
	}, packet, interned, annotationNames))
	must(os.Mkdir(folder, 0o700))
	file := value(os.Create(filepath.Join(folder, "results.pftrace")))
	for range times {
		value(file.Write(trace))
		trace = rewritten(trace, within(func(f *protoField) {
			if f.id == timestamp && f.number > 0 {
				f.number += steps["begin_ns"]
			}
		}, packet))
		trace = rewritten(trace, within(func(f *protoField) {
			switch f.id {
			case unsigned:
				f.number += steps[names[id]]
			case nameID:
				id = f.number
			}
		}, packet, event, annotation))
	}
	must(file.Close())
}
