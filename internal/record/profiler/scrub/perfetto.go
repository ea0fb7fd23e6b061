package scrub

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rankprof/rankprof/internal/base/redact"
)

// The numbers of the fields that lead to a command, from Perfetto's perfetto_trace.proto.
const (
	tracePacket           = 1
	packetTrackDescriptor = 60
	trackProcess          = 3
	processCommandLine    = 2
)

// cleanPerfetto overwrites arguments where they stand. Each enclosing message states its length, so a cleaned
// argument is cut or padded to the length of the old one.
func cleanPerfetto(path string) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	source := bufio.NewReaderSize(file, 128<<10)
	var packet bytes.Buffer
	for {
		if more, err := readPacket(source, &packet); !more {
			return err
		}
		if !cleanPacket(packet.Bytes()) {
			continue
		}
		position, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		if _, err := file.WriteAt(packet.Bytes(), position-int64(source.Buffered()+packet.Len())); err != nil {
			return err
		}
	}
}

func readPacket(source *bufio.Reader, packet *bytes.Buffer) (more bool, err error) {
	var tag uint64
	for tag == 0 && err == nil { // Omnitrace writes a zero after each part
		tag, err = binary.ReadUvarint(source)
	}
	if err == nil && tag != protowire.EncodeTag(tracePacket, protowire.BytesType) {
		return false, errors.New("it is damaged")
	}
	var size uint64
	if err == nil {
		size, err = binary.ReadUvarint(source)
	}
	if err == nil {
		const longest = 64 << 20
		packet.Reset()
		_, err = io.CopyN(packet, source, int64(min(size, longest)))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return false, nil
	}
	return err == nil, err
}

// cleanPacket changes a packet's bytes, and reports whether it had to.
func cleanPacket(packet []byte) (changed bool) {
	for _, track := range members(packet, packetTrackDescriptor) {
		for _, process := range members(track, trackProcess) {
			places := members(process, processCommandLine)
			var args []string
			for _, place := range places {
				args = append(args, string(place))
			}
			clean := redact.Command(args)
			for i, place := range places {
				copy(place, append([]byte(clean[i]), bytes.Repeat([]byte(" "), len(place))...))
			}
			changed = changed || !slices.Equal(args, clean)
		}
	}
	return changed
}

// members returns the parts of a message that hold the strings or messages of one field.
func members(message []byte, wanted protowire.Number) (found [][]byte) {
	for {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return found
		}
		if number == wanted && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			found = append(found, value)
		}
		message = message[size:]
	}
}
