package rundir

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync"
)

// A block is: magic, CRC-32C of all that follows it, payload size, kind, payload.
const (
	blockMagic      = "\x89RPL"
	blockHeaderSize = 13
	maxBlockSize    = 1 << 20
)

type blockKind byte

// A reader skips kinds that it does not know.
const (
	headerBlock blockKind = 'H'
	namesBlock  blockKind = 'N'
	factsBlock  blockKind = 'F'
	commsBlock  blockKind = 'C'
	stateBlock  blockKind = 'S'
	// anchorBlock stands for a state that was thinned out, where events still need its anchor.
	anchorBlock blockKind = 'A'
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendBlock(out []byte, kind blockKind, parts ...[]byte) []byte {
	start := len(out)
	out = append(append(out, blockMagic...), 0, 0, 0, 0, 0, 0, 0, 0, byte(kind))
	for _, part := range parts {
		out = append(out, part...)
	}
	block := out[start:]
	binary.LittleEndian.PutUint32(block[8:], uint32(len(block)-blockHeaderSize))
	binary.LittleEndian.PutUint32(block[4:], crc32.Checksum(block[8:], castagnoli))
	return out
}

// A block is one that was read whole.
type block struct {
	kind    blockKind
	payload []byte
	offset  int64
}

func (b block) end() int64 { return b.offset + blockHeaderSize + int64(len(b.payload)) }

var blockReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, maxBlockSize) }}

// scanBlocks visits every whole block in a part of a file. After damage it goes on at the next one, so damage shows
// as a block that does not start where the previous one ended. A payload is valid only during the visit.
func scanBlocks(file io.ReaderAt, part span, visit func(block)) error {
	reader := blockReaders.Get().(*bufio.Reader)
	defer blockReaders.Put(reader)
	reader.Reset(io.NewSectionReader(file, part.start, part.end-part.start))
	for offset := part.start; ; {
		whole, err := peekBlock(reader)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		size := len(whole)
		if whole != nil {
			visit(block{blockKind(whole[blockHeaderSize-1]), whole[blockHeaderSize:], offset})
		} else {
			size = distanceToMagic(reader)
		}
		if size == 0 {
			return nil
		}
		offset += int64(size)
		_, _ = reader.Discard(size) // these bytes are buffered
	}
}

// peekBlock returns the block at the reader's position, or nil if no whole one starts there.
func peekBlock(reader *bufio.Reader) ([]byte, error) {
	header, err := reader.Peek(blockHeaderSize)
	if err != nil || string(header[:4]) != blockMagic {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(header[8:])) + blockHeaderSize
	if size > maxBlockSize {
		return nil, nil
	}
	block, err := reader.Peek(int(size))
	if err != nil || crc32.Checksum(block[8:], castagnoli) != binary.LittleEndian.Uint32(block[4:]) {
		return nil, err
	}
	return block, nil
}

// distanceToMagic says how many buffered bytes can be skipped, which is none only at the end.
func distanceToMagic(reader *bufio.Reader) int {
	buffered, _ := reader.Peek(reader.Buffered())
	if len(buffered) == 0 {
		return 0
	}
	if next := bytes.IndexByte(buffered[1:], blockMagic[0]); next >= 0 {
		return next + 1
	}
	return len(buffered)
}

func appendNumbers(out []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		out = binary.AppendUvarint(out, n)
	}
	return out
}

// numbers reads a payload of unsigned varints. Past its end it gives 0, and is marked bad.
type numbers struct {
	rest []byte
	bad  bool
}

func (n *numbers) next() uint64 {
	value, size := binary.Uvarint(n.rest)
	if size <= 0 {
		n.rest = nil
		n.bad = true
		return 0
	}
	n.rest = n.rest[size:]
	return value
}
